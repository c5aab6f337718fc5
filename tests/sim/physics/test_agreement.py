import numpy as np
import pytest

from benchmarks.harness.rigs import edited_rig
from runtime import BadInput, load_rig
from runtime.rig.templates import template_names
from sim.physics.model import build_model
from sim.physics.plant import Plant
from sim.physics.spec import warn_once

POLE, CART, END = 'name="pole" type="hinge"', 'name="cart" type="slide"', "</worldbody>"
TIED = '<joint joint="cart" coef="1"/>'
CONTACTS = {'<flag contact="disable"/>': ""}


@pytest.fixture(autouse=True)
def _warns_again():
    warn_once.cache_clear()


def pushed(rig):
    plant = Plant(rig, 1)
    plant.place(np.array([True]), np.array([[0.0, 3.0]]), np.array([[0.0, 20.0]]))
    plant.advance(plant.controls(np.full((1, 400, 1), 1000)))
    return plant.positions[0]


@pytest.mark.parametrize("name", template_names())
def test_a_template_agrees_with_itself(name, caplog):
    build_model(load_rig(name))
    assert not caplog.text


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"0 0 0.40": "0 0 -0.40"}, "'pole' hangs at 0, and rig.toml says pi"),
        ({"0 0 0.40": "0.4 0 0"}, "hangs at 1.57"),
        ({POLE: f'{POLE} ref="180"'}, "hangs at 0"),
        ({"<option": '<option gravity="0 0 9.81"'}, "hangs at 0"),
        ({"<option": '<option gravity="0 -9.81 0"'}, "gravity does not turn joint 'pole'"),
        ({"<flag": '<flag gravity="disable"'}, "gravity does not turn"),
        ({'body name="pole"': 'body name="pole" gravcomp="1"'}, "gravity does not turn"),
        ({POLE: f'{POLE} range="-80 80"'}, "'pole' has a range of -1.4 to 1.4 rad"),
        ({POLE: f'{POLE} range="90 270"'}, "'pole' has a range"),
    ],
)
def test_a_model_that_contradicts_rig_toml_is_refused(tmp_path, edits, message):
    with pytest.raises(BadInput, match=message):
        build_model(edited_rig(tmp_path, xml=edits))


@pytest.mark.parametrize(
    ("edits", "warning"),
    [
        ({"0 0 0.40": "0 0 -0.40", POLE: f'{POLE} ref="180"'}, ""),
        ({POLE: f'{POLE} range="-180 180"'}, ""),
        ({CART: f'{CART} range="0 0.2"'}, "gives way to rig.toml's travel_m"),
        ({CART: f'{CART} actuatorfrcrange="-1 1"'}, "force limit"),
        ({"<flag": '<flag actuation="disable"'}, 'actuation="disable"/> is ignored'),
        ({"<flag": '<flag constraint="disable"'}, 'constraint="disable"/> is ignored'),
        ({"<option": '<option actuatorgroupdisable="0"'}, ""),
        (CONTACTS | {END: f'<geom name="floor" type="plane" size="1 1 1"/>{END}'}, "'floor' and"),
        ({END: f'{END}<actuator><position joint="pole" kp="9"/></actuator>'}, "on 'pole' is left"),
        (
            {
                END: f'{END}<actuator><motor name="belt" joint="cart"/></actuator>'
                '<sensor><actuatorfrc actuator="belt"/></sensor>'
            },
            "",
        ),
    ],
)
def test_what_rig_toml_overrules_leaves_the_motion_alone(
    tmp_path, cartpole, caplog, edits, warning
):
    assert pushed(edited_rig(tmp_path, xml=edits)) == pytest.approx(pushed(cartpole), abs=1e-6)
    assert warning in caplog.text
    assert len(caplog.records) == bool(warning)


@pytest.mark.parametrize(
    ("edits", "warning"),
    [
        ({"<option": '<option gravity="0 0 -1"'}, "gravity is 1 m/s"),
        ({CART: f'{CART} stiffness="5"'}, "'cart' has a stiffness"),
        ({END: f'{END}<equality><joint name="lock" joint1="cart"/></equality>'}, "equality 'lock'"),
        (
            {END: f'{END}<tendon><fixed range="0 1">{TIED}</fixed></tendon>'},
            "tendon #0",
        ),
        (
            CONTACTS | {END: f'<geom name="lamp" pos="0 0 0.4" size="0.1"/>{END}'},
            "'lamp' and 'pole'",
        ),
    ],
)
def test_what_else_limits_or_drives_a_joint_is_named_once(tmp_path, caplog, edits, warning):
    rig = edited_rig(tmp_path, xml=edits)
    build_model(rig)
    build_model(rig)
    assert caplog.text.count(warning) == 1


def test_a_task_that_calls_hanging_upright_is_named(tmp_path, caplog):
    hanging = {'home = "gravity"': 'home = "gravity"\nhangs_at_rad = 0'}
    build_model(edited_rig(tmp_path, hanging, {"0 0 0.40": "0 0 -0.40"}))
    assert "'pole' hangs at 0, which a task calls upright" in caplog.text
