import numpy as np
import pytest

from benchmarks.harness.rigs import TWO_MOTORS_TOML, two_motor_rig
from runtime import load_rig
from runtime.recording.reader import Recording
from runtime.recording.writer import RecordingWriter
from trainer.reporting.traces import thinned, traces_of


def test_thinning_keeps_every_spike():
    time_s = np.arange(720_001) / 200
    values = np.sin(time_s)
    values[:5000], values[[6001, 333_333, -1]] = np.nan, [7, -9, 5]
    kept_s, kept = thinned(time_s, values, 1200)
    assert len(kept) <= 2400
    assert kept_s[np.abs(kept) > 1].tolist() == time_s[[6001, 333_333, -1]].tolist()


def panels_of(path, rig, sign=1):
    """Joint number n stands at n + 2t, and each setpoint at 0.5."""
    joints, goals = rig.settings.joints, rig.task(None).goals
    RecordingWriter(path, rig.settings, {name: goal.unit for name, goal in goals.items()}).close()
    with path.open("a") as file:
        for tick in range(5):
            cells = [
                tick / 50,
                tick,
                "policy",
                1,
                *(sign * (n + tick / 25) for n in range(len(joints))),
            ]
            cells += [0] * (len(joints) + 2 * len(rig.settings.motors)) + [0.5] * len(goals)
            print(*cells, 3, "armed", "", 1, sep=",", file=file)
    return {
        f"{name} ({unit})": [line[0] for line in lines if line is not None]
        for name, unit, *lines, _ in traces_of(Recording(path), rig.settings)
    }


def test_a_setpoint_lies_over_its_joint_or_over_the_mean_of_several(tmp_path):
    assert panels_of(tmp_path / "s.csv", load_rig("servo"))["arm (rad)"] == [0, 0.5]
    gripper = panels_of(tmp_path / "g.csv", load_rig("gripper"))
    assert gripper["place (m)"] == [0.5, 0.5]
    assert gripper["right (m)"] == [1]


def test_a_pole_shows_its_signed_tilt_and_a_wheel_its_speed(tmp_path, cartpole):
    pole = panels_of(tmp_path / "c.csv", cartpole, sign=-1)["pole (deg from upright)"]
    assert pole == [pytest.approx(-57.3, abs=0.01)]
    two_motor_rig(tmp_path)
    (tmp_path / "rig.toml").write_text(TWO_MOTORS_TOML.replace('"here"', '"none"'))
    assert panels_of(tmp_path / "w.csv", load_rig(tmp_path))["wheel (rad/s)"] == [pytest.approx(2)]
