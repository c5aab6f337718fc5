"""Steppers whose physics was written apart from the simulator's."""

from dataclasses import replace

import pytest

from benchmarks.harness.plants.rig import HardRig, directions_agree, sensed_reversals, user_folder
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.plants.stepper import random_stepper_cartpole, random_stepper_furuta
from runtime import load_rig

SWITCHED, WITH_ENCODER, BLIND = (random_stepper_cartpole(seed) for seed in (0, 6, 2))


def bench(tmp_path, truth):
    return HardRig(tmp_path / "truth", truth), user_folder(tmp_path / "rig", truth)


@pytest.mark.parametrize("truth", [SWITCHED, WITH_ENCODER], ids=["switches", "encoder"])
def test_its_direction_and_wrong_microsteps_are_found(tmp_path, truth):
    truth = replace(
        truth, stepper=replace(truth.stepper, entered_microsteps=2 * truth.stepper.microsteps)
    )
    hard, folder = bench(tmp_path, replace(truth, motor_reversed=True))
    assert scripted(hard, "calibrate", folder, "--only", "scale")[0] == 0
    assert directions_agree(folder, sensed_reversals(hard.plant.truth))
    found = load_rig(folder).settings.motors["drive"].scale
    assert found == pytest.approx(truth.stepper.steps_per_unit, rel=1e-4)
    assert hard.plant.hardest_impact_m_s == 0


def test_by_the_pole_alone_a_weak_motor_gets_limits_that_it_keeps(tmp_path):
    truth = replace(BLIND, stepper=replace(BLIND.stepper, torque_n_m=0.12, corner_rad_s=30))
    hard, folder = bench(tmp_path, truth)
    status, lines = scripted(hard, "calibrate", folder)
    found = lines[-1]["steps"]["motor"]["drive"]
    assert (status, found["judged_by"]) == (0, "the pole")
    assert hard.plant.slipped_ms  # so it did try too much
    assert {"ask": "slide", "joint": "cart", "to": "centre"} in lines[4:]  # and was homed again
    assert 0.3 < found["max_speed_m_s"] < 1

    hard.plant.slipped_ms = 0
    assert scripted(hard, "record", folder, "--out", tmp_path / "log.csv", "--seconds", 8)[0] == 0
    assert (hard.plant.slipped_ms, hard.plant.hardest_impact_m_s) == (0, 0)


def test_an_arm_with_no_sensor_is_not_tried_at_speeds_from_which_it_coasts_to_its_stop(tmp_path):
    hard, folder = bench(tmp_path, random_stepper_furuta(622))
    status, lines = scripted(hard, "calibrate", folder)
    assert (status, hard.plant.hardest_impact_m_s) == (0, 0)
    assert 4 < lines[-1]["steps"]["motor"]["drive"]["max_speed_rad_s"] < 7


@pytest.mark.parametrize("truth", [BLIND, WITH_ENCODER], ids=["by the pole", "by its encoder"])
@pytest.mark.parametrize(
    ("miswire", "message"),
    [(lambda rate: 0, "swapped wires among step = 9, dir = 7"), (abs, "DIR wire, dir = 7")],
    ids=["step", "dir"],
)
def test_a_wrong_wire_is_named(tmp_path, truth, miswire, message):
    hard, folder = bench(tmp_path, truth)
    follow = hard.plant.follow
    hard.plant.follow = lambda outputs, powered: follow([[miswire(outputs[0][0])]], powered)
    status, lines = scripted(hard, "calibrate", folder, "--only", "direction")
    assert status == 1
    assert message in lines[-1]["error"]
    assert hard.plant.hardest_impact_m_s == 0
