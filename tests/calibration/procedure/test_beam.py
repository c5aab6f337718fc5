"""Balls and beams in physics apart from the simulator."""

import itertools

import pytest

from benchmarks.harness.plants.ball_beam import random_ball_beam
from benchmarks.harness.plants.desk import BallBeamRig
from benchmarks.harness.plants.scripted import scripted
from benchmarks.rigs.desk import placed
from runtime import load_rig


def bench(tmp_path, sensor):
    seed = next(n for n in itertools.count() if random_ball_beam(n).sensor == sensor)
    return BallBeamRig(tmp_path / "rig", random_ball_beam(seed), seed)


@pytest.mark.parametrize("sensor", ["sharp", "hc_sr04"])
def test_an_unknown_beam_is_brought_up_and_places_its_ball(tmp_path, sensor):
    rig = bench(tmp_path, sensor)
    status, lines = scripted(rig, "bringup", tmp_path / "rig", "--out", tmp_path / "run")
    assert (status, lines[-1]["designed"]) == (0, True), lines[-1]
    errors_mm, within = placed(rig, tmp_path)
    assert within == "yes", errors_mm


def test_a_servo_without_power_is_named(tmp_path):
    rig = bench(tmp_path, "sharp")
    advance = rig.plant.advance
    rig.plant.advance = lambda pulse_us: advance(0)
    status, lines = scripted(rig, "calibrate", tmp_path / "rig")
    assert status == 1
    assert "servo's own supply" in lines[-1]["error"]
    assert not load_rig(tmp_path / "rig").calibrated
