import json
from itertools import cycle

import pytest

from benchmarks.harness.rigs import rig_folder, virtual_port
from calibration.procedure.adjustments import allow_reversals, ease_steppers, follow_chatter
from firmware_protocol.protocol.messages import Fault, Mode
from runtime import load_rig
from runtime.control.session import Session
from runtime.sinks import LOG


@pytest.mark.parametrize(("duty", "breakaway"), [(150, 0.25), (300, 0.35), (900, 0.25)])
def test_a_breakaway_is_raised_only_above_a_still_joints_chatter(tmp_path, duty, breakaway):
    folder, log = rig_folder(tmp_path), tmp_path / "trial.csv"
    measured = {"format": 2, "virtual": True, "motors": {"drive": {"breakaway_duty": 0.25}}}
    (folder / "calibration.json").write_text(json.dumps(measured))
    rig, signs = load_rig(folder), cycle((1, -1))
    session = Session(rig, virtual_port(rig, "jam"))
    with session.connected() as robot:
        session.record_to(log)
        for j in range(2):
            robot.set_zero(j, robot.tick.counts[j])
        robot.arm(Mode.RUN)
        robot.phase = "policy"
        for _ in range(20):
            robot.drive([duty * next(signs)])
            robot.read(tuple(Fault))
    assert follow_chatter(rig, log, LOG) == (breakaway > 0.25)
    assert load_rig(folder).settings.motors["drive"].breakaway == pytest.approx(breakaway)


@pytest.mark.parametrize(("stated", "breakaway"), [("", 0.41), ("breakaway_duty = 0.3", 0.3)])
def test_a_breakaway_that_lets_a_joint_reverse_is_adopted_unless_stated(
    tmp_path, stated, breakaway
):
    folder = rig_folder(tmp_path, {"rated_v = 12": f"{stated}\nrated_v = 12"})
    (folder / "calibration.json").write_text(json.dumps({"format": 2}))
    allow_reversals(load_rig(folder), {"drive": 0.405}, LOG)
    assert load_rig(folder).settings.motors["drive"].breakaway == breakaway


def test_a_stepper_that_lost_steps_is_eased(tmp_path):
    folder = rig_folder(tmp_path, template="stepper_cartpole")
    limits = {"max_speed_m_s": 1, "max_acceleration_m_s2": 10}
    measured = {"motors": {"drive": limits}, "parts": {"cart": "steps", "drive": "stepper"}}
    (folder / "calibration.json").write_text(json.dumps({"format": 2, **measured}))
    ease_steppers(load_rig(folder), LOG)
    motor = load_rig(folder).settings.motors["drive"]
    assert (motor.max_speed, motor.max_acceleration) == (0.8, 8)
