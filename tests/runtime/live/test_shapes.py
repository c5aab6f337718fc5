import mujoco
import numpy as np
import pytest
from msgspec.structs import replace

from runtime import load_rig
from runtime.live.shapes import bodies_of
from runtime.rig.templates import TEMPLATES

AWKWARD = """<mujoco><compiler eulerseq="zYx"/>
<default><geom type="box" size="0.1 0.2 0.3"/>
  <default class="rod"><geom type="capsule" size="0.02 0.1" zaxis="1 1 0"/></default></default>
<worldbody><geom euler="10 20 30"/><geom quat="1 2 3 4" type="ellipsoid"/>
  <body pos="1 2 3" axisangle="1 1 0 40" childclass="rod"><joint name="cart" type="slide"/><geom/>
    <body xyaxes="0 1 1 -1 0 0.5"><joint name="pole"/><geom fromto="0 0 0 0.1 0.2 -0.3"/>
      <geom type="sphere" pos="0 0 1"/></body></body></worldbody></mujoco>"""
URDF = """<robot><link name="base"/><link name="a"/>
<link name="b"><inertial><origin xyz="0 0 0.2"/><mass value="1"/></inertial></link>
<joint name="cart" type="prismatic"><parent link="base"/><child link="a"/></joint>
<joint name="pole" type="continuous"><parent link="a"/><child link="b"/></joint></robot>"""
NAMES = sorted(path.parent.name for path in TEMPLATES.glob("*/rig.toml"))


@pytest.mark.parametrize("name", [*NAMES, "awkward"])
def test_shapes_stand_where_mujoco_has_them(name, cartpole):
    rig = replace(cartpole, model_xml=AWKWARD) if name == "awkward" else load_rig(name)
    model = mujoco.MjModel.from_xml_string(rig.model_xml)
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    frames, geoms = [], iter(np.flatnonzero(model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE))

    def placed(outer, item):
        return outer[0] + outer[1] @ item["pos"], outer[1] @ item["rotation"]

    for body in bodies_of(rig):
        frames.append(placed(frames[body["parent"]] if frames else (0, np.eye(3)), body))
        for shape in body["shapes"]:
            (place, rotation), g = placed(frames[-1], shape), next(geoms)
            assert place == pytest.approx(data.geom_xpos[g])
            assert rotation.ravel() == pytest.approx(data.geom_xmat[g], abs=1e-9)
            assert shape["halves"][0] == pytest.approx(model.geom_size[g, 0])
            if shape["type"] != "sphere":
                last = 1 if shape["type"] in ("capsule", "cylinder") else 2
                assert shape["halves"][2] == pytest.approx(model.geom_size[g, last])
    assert next(geoms, None) is None


def test_a_urdf_is_drawn_as_rods_and_a_broken_model_not_at_all(cartpole):
    pole = bodies_of(replace(cartpole, model_xml=URDF))[-1]
    assert pole["joints"][0]["index"] == 1
    assert pole["shapes"][0]["halves"][2] == pytest.approx(0.2)
    for old, new in (
        ('pos="1 2 3"', 'pos="1 2"'),
        ("0.02 0.1", "a"),
        ("0.02 0.1", ""),
        ("zYx", "abc"),
    ):
        assert bodies_of(replace(cartpole, model_xml=AWKWARD.replace(old, new))) == []
