"""A balancer and a ball and beam, as they were stored from simulated rigs. Never edit a sample."""

from pathlib import Path

import pytest

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.emulator.chip import Chip, flash_of
from benchmarks.harness.plants.balancer import random_balancer
from benchmarks.harness.plants.ball_beam import random_ball_beam
from benchmarks.harness.plants.desk import BalancerRig, BallBeamRig
from benchmarks.harness.plants.scripted import scripted
from runtime import Policy, load_rig
from runtime.policy.file import metadata_of
from tests.firmware_protocol.tools import require_tools

STORED = Path(__file__).with_name("7")


def run(rig, name, *flags):
    folder = STORED / name
    result = scripted(rig, "run", folder / "policy.onnx", "--rig", folder / "rig", *flags)[1][-1]
    assert (result["fault"], result["resets"]) == (None, [])


@pytest.mark.parametrize("name", ["balancer", "ball_beam"])
def test_its_folder_opens_whole(name):
    rig = load_rig(STORED / name / "rig")
    trained = metadata_of(Policy(STORED / name / "policy.onnx")).rig.settings
    assert rig.calibrated
    assert rig.identified
    assert (rig.settings.joints, rig.settings.motors) == (trained.joints, trained.motors)


def test_the_balancer_still_drives_through_its_firmware(tmp_path):
    require_tools()
    rig = BalancerRig(tmp_path, random_balancer(702), 702)
    flash = flash_of((STORED / "balancer/uno.hex").read_text())
    rig.replug(lambda wiring, boot: EmulatedBoard(wiring, Chip("atmega328p", flash)))
    run(rig, "balancer", "--seconds", 3, "--goal", "speed=0.2")
    assert abs(rig.plant.travelled_m) > 0.25


def test_the_ball_still_goes_to_its_goal(tmp_path):
    rig = BallBeamRig(tmp_path, random_ball_beam(701), 701)
    run(rig, "ball_beam", "--seconds", 6, "--goal", "place=0.06")
    assert rig.plant.ball_m == pytest.approx(0.06, abs=0.01)
