import mujoco
import numpy as np
import pytest
from msgspec.structs import replace

from calibration.measurements.kinematics import expected_response
from runtime import load_rig


def numbers(values):
    return " ".join(f"{value:.4f}" for value in values)


def random_model(rng):
    def placed():
        kind = rng.choice(["quat", "euler", "axisangle", "xyaxes", "zaxis"])
        size = {"quat": 4, "euler": 3, "axisangle": 4, "xyaxes": 6, "zaxis": 3}[kind]
        values = rng.normal(size=size) * (1 if angle == "radian" else 60)
        return f'pos="{numbers(rng.normal(size=3) / 10)}" {kind}="{numbers(values)}"'

    def vector():
        return numbers(rng.normal(size=3) / 5)

    angle = rng.choice(["radian", "degree"])
    return f"""<mujoco>
      <compiler angle="{angle}" eulerseq="{rng.choice(["xyz", "ZYX", "zXz"])}"/>
      <default><geom size="0.005"/>
        <default class="swinging"><joint axis="{vector()}"/></default></default>
      <worldbody><body {placed()}>
        <joint name="cart" type="{rng.choice(["slide", "hinge"])}" axis="{vector()}"/>
        <geom mass="0.001"/>
        <frame {placed()}><body {placed()} childclass="swinging">
          <joint name="pole" pos="{vector()}"/>
          <geom type="capsule" fromto="{vector()} {vector()}" mass="0.01"/>
          <body {placed()}><geom pos="{vector()}" mass="0.2"/></body>
        </body></frame>
      </body></worldbody></mujoco>"""


def test_it_agrees_with_mujoco_on_random_models(cartpole):
    rng, compared = np.random.default_rng(0), 0
    for _ in range(200):
        xml = random_model(rng)
        model = mujoco.MjModel.from_xml_string(xml)
        data, column = mujoco.MjData(model), np.zeros((2, 2))
        data.qpos[1] = np.pi
        mujoco.mj_forward(model, data)
        for j in range(2):
            mujoco.mj_mulM(model, data, column[j], np.eye(2)[j])
        if abs(column[0, 1]) > 0.15 * np.sqrt(column[0, 0] * column[1, 1]):
            compared += 1
            found = expected_response(replace(cartpole, model_xml=xml), "cart", "pole")
            assert found == -np.sign(column[0, 1]), xml
    assert compared > 100


@pytest.mark.parametrize(
    ("old", "new", "sign"),
    [
        ("", "", 1),
        ('axis="0 1 0"', 'axis="0 -1 0"', -1),
        ('axis="0 1 0"', 'axis="1 0 0"', 0),  # it swings across the rail
        ('axis="0 1 0"', 'axis="sideways"', 0),
        ('name="pole" type', 'name="elsewhere" type', 0),
    ],
)
def test_the_template_and_its_variants(cartpole, old, new, sign):
    rig = replace(cartpole, model_xml=cartpole.model_xml.replace(old, new))
    assert expected_response(rig, "cart", "pole") == sign


@pytest.mark.parametrize(("upper_m", "upper_kg"), [(0.5, 0.08), (0.15, 0.02), (0.6, 0.3)])
def test_an_elbow_bends_against_the_lower_link_as_mujoco_has_it(upper_m, upper_kg):
    rig, old = load_rig("double_pendulum"), '0.50" size="0.005" mass="0.08"'
    assert old in rig.model_xml
    xml = rig.model_xml.replace(old, f'{upper_m}" size="0.005" mass="{upper_kg}"')
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(xml))
    data.qpos[1], data.qfrc_applied[0] = np.pi, 10.0
    mujoco.mj_forward(model, data)
    rig = replace(rig, model_xml=xml)
    found = [expected_response(rig, "cart", link) for link in ("lower", "upper")]
    assert found == np.sign(data.qacc[1:]).tolist() == [1, -1]
