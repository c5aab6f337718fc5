"""Balancers in physics apart from the simulator, with a person's hands."""

import itertools

import numpy as np
import pytest

from benchmarks.harness.plants.balancer import random_balancer
from benchmarks.harness.plants.desk import BalancerRig
from benchmarks.harness.plants.scripted import scripted
from runtime import load_rig


def bench(tmp_path, drive):
    seed = next(n for n in itertools.count() if random_balancer(n).drive == drive)
    return BalancerRig(tmp_path, random_balancer(seed), seed)


@pytest.mark.parametrize("drive", ["encoders", "plain", "steppers"])
def test_the_imus_mounting_its_bias_and_the_balance_angle_are_found(tmp_path, drive):
    rig = bench(tmp_path, drive)
    truth = rig.plant.truth
    status, lines = scripted(rig, "calibrate", tmp_path)
    assert status == 0, lines[-1]
    imu = load_rig(tmp_path).settings.imu
    forward, _, up = np.transpose(truth.imu.axes)
    assert forward @ imu.forward * (-1 if truth.swapped else 1) > 0.99
    assert up @ imu.up > 0.99
    assert np.degrees(imu.gyro_bias_rad_s) == pytest.approx(truth.imu.bias_deg_s, abs=0.3)
    assert lines[-1]["steps"]["balance"]["stood_s"][-1] >= 4
    assert not any(rig.duties)


def test_a_robot_that_is_not_turned_over_is_told_so(tmp_path):
    rig = bench(tmp_path, "encoders")
    ask = rig.operator.ask
    rig.operator.ask = lambda what, **more: more.get("side") == "other" or ask(what, **more)
    status, lines = scripted(rig, "calibrate", tmp_path)
    assert status == 1
    assert "the same in two poses" in lines[-1]["error"]
    assert not load_rig(tmp_path).calibrated
