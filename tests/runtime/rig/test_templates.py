from pathlib import Path

import numpy as np
import pytest

from runtime import BadInput, load_rig
from runtime.rig.board_setup import encoder_warnings, wiring_of
from runtime.rig.templates import copy_template, template_names
from sim.envs.batch import RigBatchEnv


@pytest.mark.parametrize("name", template_names())
def test_a_templates_encoders_are_within_the_boards_reach(name):
    assert encoder_warnings(load_rig(name).settings) == []


@pytest.mark.parametrize("name", ["cartpole", "furuta", "pendulum"])
def test_a_templates_pole_hangs_until_it_is_driven(name):
    rig = load_rig(name)
    episodes = RigBatchEnv(rig, "swingup", 8, np.random.default_rng(0))
    episodes.reset()
    for _ in range(100):
        assert not episodes.step(np.zeros((8, 1))).terminated.any()
    assert episodes.plant.positions[:, -1] == pytest.approx(np.pi, abs=0.3)
    for _ in range(5):
        episodes.step(np.ones((8, 1)))
    assert (episodes.plant.speeds[:, 0] > 0.3).all()


@pytest.mark.parametrize("name", template_names())
def test_the_manual_has_each_templates_wiring(name):
    wiring = wiring_of(load_rig(name).settings)
    joints = wiring.joints
    cells = [
        [f"`{name}`"],
        [f"{j.name} {', '.join(j.driver.pins.values())}" for j in joints if j.driver.pins]
        + [f"{j.name} SDA, SCL" for j in joints if j.driver.i2c_address],
        [f"{joints[m.joint].name} {', '.join(m.driver.pins.values())}" for m in wiring.motors],
        [f"{j.name} {j.min_switch}, {j.max_switch}" for j in joints if j.min_switch],
        [wiring.estop or ""],
    ]
    row = " | ".join("; ".join(cell) for cell in cells).replace("  ", " ")
    page = Path(__file__).parents[3] / "docs/reference/templates.md"
    assert f"| {row} |".replace("  ", " ") in page.read_text("utf-8")


def test_a_copy_that_was_cut_short_can_be_finished_but_not_made_again(tmp_path):
    copy_template("cartpole", tmp_path)
    (tmp_path / "rig.toml").unlink()  # as a full disk leaves it
    copy_template("cartpole", tmp_path)
    assert load_rig(tmp_path).settings == load_rig("cartpole").settings
    with pytest.raises(BadInput, match="exists already"):
        copy_template("cartpole", tmp_path)
