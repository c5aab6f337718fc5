import math

import mujoco
import numpy as np
import pytest

from benchmarks.harness.rigs import last_json, rig_folder
from calibration.measurements.kinematics import expected_response
from runtime import BadInput, load_rig
from runtime.cli import main
from runtime.rig.templates import TEMPLATES
from sim.drafting import draft
from sim.physics.model import build_model
from sim.render.scene import scene_of

TETRAHEDRON = "v 0 0 0\nv .02 0 0\nv 0 .02 0\nv 0 0 .02\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
INERTIA = '<inertia ixx="1e-3" iyy="1e-3" izz="1e-5" ixy="0" ixz="0" iyz="0"/>'
URDF = f"""<?xml version="1.0"?>
<robot name="cartpole" xmlns="http://example.org">
  <link name="rail"><collision><geometry><box size="1 0.02 0.02"/></geometry></collision></link>
  <link name="cart"><inertial><mass value="0.5"/>{INERTIA}</inertial>
    <collision><geometry><mesh filename="package://rig/meshes/cart.obj"/></geometry></collision>
  </link>
  <link name="pole"><inertial><origin xyz="0 0 -0.2"/><mass value="0.08"/>{INERTIA}</inertial>
    <collision><geometry><mesh filename="package://rig/meshes/pole.dae"/></geometry></collision>
  </link>
  <joint name="cart" type="prismatic"><parent link="rail"/><child link="cart"/>
    <limit lower="0" upper="0.6" effort="1" velocity="1"/><other:gear value="1"/></joint>
  <joint name="pole" type="revolute"><parent link="cart"/><child link="pole"/>
    <origin rpy="3.14159 0 3.14159"/><axis xyz="0 1 0"/><limit lower="-3.14" upper="3.14"/></joint>
</robot>"""


def package(folder, urdf=URDF):
    for name, text in (("meshes/cart.obj", TETRAHEDRON), ("urdf/rig.urdf", urdf)):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return folder / "urdf/rig.urdf"


@pytest.mark.parametrize(("axis", "sign"), [("0 1 0", 1), ("0 -1 0", -1)])
def test_a_urdf_is_a_rigs_model_with_or_without_mujoco(tmp_path, caplog, axis, sign):
    package(tmp_path, URDF.replace("0 1 0", axis))
    rig = load_rig(rig_folder(tmp_path, {'"model.xml"': '"urdf/rig.urdf"'}))
    model = build_model(rig)
    assert (model.nmesh, model.body("pole").mass, model.jnt_limited.tolist()) == (1, 0.08, [1, 0])
    assert "pole.dae, so it is left out" in caplog.text
    assert scene_of(rig).model.ngeom > model.ngeom
    data = mujoco.MjData(model)
    data.qpos[1], data.qfrc_applied[0] = math.pi, 1
    mujoco.mj_forward(model, data)
    assert expected_response(rig, "cart", "pole") == np.sign(data.qacc[1]) == sign


def test_a_draft_has_its_zeros_in_place_and_its_meshes_with_it(tmp_path, capsys):
    urdf = URDF.replace("3.14159 0 3.14159", "0 0 0").replace('joint name="pole', 'joint name="a-1')
    command = ["init", str(tmp_path / "rig"), "--model", str(package(tmp_path / "theirs", urdf))]
    assert main([*command, "--json"]) == 0
    assert "The zero of a_1 has moved to upright." in last_json(capsys.readouterr().out)["notes"]
    (tmp_path / "theirs").rename(tmp_path / "gone")
    rig = load_rig(tmp_path / "rig")
    joints, data = rig.settings.joints, mujoco.MjData(model := build_model(rig))
    assert (joints["cart"].travel, joints["a_1"].hangs) == (0.6, True)
    data.qpos = 0
    mujoco.mj_kinematics(model, data)
    assert data.body("pole").xipos == pytest.approx([0.3, 0, 0.2], abs=1e-5)
    assert model.nmesh == 1
    assert main([*command, "--template", "servo"]) == 2


@pytest.mark.parametrize("name", ["cartpole", "furuta", "pendulum", "reaction_wheel"])
def test_a_templates_model_is_drafted_as_that_kind_of_rig(tmp_path, name):
    draft(TEMPLATES / name / "model.xml", tmp_path)
    drafted, shipped = (load_rig(each).settings for each in (tmp_path, name))
    assert drafted.driven_joints == shipped.driven_joints
    for joint, theirs in shipped.joints.items():
        ours = drafted.joints[joint]
        assert (ours.unit, ours.rest, ours.swept) == (theirs.unit, theirs.rest, theirs.swept)


def test_a_second_link_is_in_line_with_the_first_however_it_was_drawn(tmp_path):
    link = '<body pos="0 0 {}"><joint axis="0 1 0"/><geom pos="0 0 {}" size="0.02"/>'
    bodies = link.format(0, -0.1) + link.format(-0.2, 0.9) + "</body></body>"
    (path := tmp_path / "model.xml").write_text(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>")
    draft(path, tmp_path)
    rig = load_rig(tmp_path)
    assert [joint.rest for joint in rig.settings.joints.values()] == [math.pi, 0]
    assert np.abs(build_model(rig).qpos0) == pytest.approx([math.pi, math.pi], abs=1e-4)
    assert bodies in path.read_text()


def test_a_draft_overwrites_nothing(tmp_path):
    (tmp_path / "rig.toml").write_text("mine")
    with pytest.raises(BadInput, match="exists already"):
        draft(TEMPLATES / "furuta/model.xml", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
