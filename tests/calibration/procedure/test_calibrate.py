import json
import re
from dataclasses import replace

import pytest

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.plants.cartpole import Truth, random_truth
from benchmarks.harness.plants.rig import (
    HardRig,
    directions_agree,
    reversals_of,
    scale_error,
    user_folder,
)
from benchmarks.harness.plants.rotary import random_cabled_furuta, random_furuta, random_pendulum
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.rigs import REVERSED, last_json, rig_folder, two_motor_rig
from calibration.cli import STEP_NAMES
from calibration.procedure import steps
from runtime import load_rig
from runtime.cli import main
from tests.firmware_protocol.tools import require_tools
from tests.released.interface import assert_released_keys

GOOD = '{"format": 1, "motors": {"drive": {"reversed": false}}}'


def bench(tmp_path, truth, **options):
    return HardRig(tmp_path / "truth", truth, **options), user_folder(tmp_path / "rig", truth)


@pytest.mark.parametrize("seed", [0, 2, 4, 14])  # switches and stops, with either bridge
def test_an_unknown_rig_is_measured_gently(tmp_path, seed):
    truth = replace(random_truth(seed), electrical_s=2e-5)  # so that the true dead band is known
    hard, folder = bench(tmp_path, truth, seed=seed)
    status, lines = scripted(hard, "calibrate", folder)
    assert status == 0
    assert_released_keys("calibrate", lines[-1])
    rig = load_rig(folder)
    cart, pole = (joint.encoder for joint in rig.settings.joints.values())
    assert rig.calibrated
    assert reversals_of(folder) == truth.reversals
    assert cart.counts_per_m == pytest.approx(truth.counts_per_m, rel=0.005)
    assert pole.counts_per_turn == pytest.approx(truth.pole_counts, abs=2)
    friction_duty = 0.6 * truth.friction / truth.stall_n
    bands = [band + friction_duty for band in truth.dead_bands]
    assert rig.settings.motors["drive"].dead_bands == pytest.approx(bands, abs=0.045)
    assert lines[-1]["steps"]["link"]["median_ms"] == pytest.approx(truth.delay_ms, abs=1)
    assert hard.plant.hardest_impact_m_s < 0.3
    assert lines[:-1] == [
        {"ask": "slide", "joint": "cart", "to": "min"},
        {"ask": "slide", "joint": "cart", "to": "max"},
        {"ask": "slide", "joint": "cart", "to": "centre"},
        {"ask": "let_hang", "joint": "pole"},
        {"ask": "turn", "joint": "pole", "degrees": 360},
        {"ask": "confirm"},
    ]


def test_mix_ups_a_wide_dead_band_and_a_slow_bridge_are_named(tmp_path):
    truth = Truth(pulley_counts=3200, pole_counts=4800, dead_bands=(0.16, 0.27), delay_ms=17)
    hard, folder = bench(tmp_path, truth)
    status, lines = scripted(hard, "calibrate", folder)
    found = lines[-1]["steps"]
    assert status == 0
    assert "x2 mix-up" in found["scale"]["cart"]["mix_up"]
    assert "x4 mix-up" in found["scale"]["pole"]["mix_up"]
    assert found["motor"]["drive"]["dead_band_duty"] == pytest.approx([0.185, 0.295], abs=0.035)
    assert "slow USB bridge" in lines[-1]["warnings"][0]


def test_swapped_switches_set_the_directions(tmp_path):
    hard, folder = bench(tmp_path, Truth(travel_m=0.7))
    hard.operator.sides = {"min": 1, "centre": 0, "max": -1}
    hard.operator.reaches_the_stops = True
    status, lines = scripted(hard, "calibrate", folder, "--only", "direction")
    assert status == 0
    assert not any(reversals_of(folder))
    assert "the switches set directions" in lines[-1]["warnings"][0]


MISWIRED = {
    "cart's channel": (lambda c: (c[0] // 2 % 2, c[1]), "dead_channel", r"\(cart\).*one channel"),
    "pole's channel": (lambda c: (c[0], c[1] // 2 % 2), "dead_channel", r"\(pole\).*one channel"),
    "cart's plug": (lambda c: (0, c[1]), "dead_channel", r"\(cart\).*never counted"),
    "pole's plug": (lambda c: (c[0], 0), "dead_channel", r"\(pole\).*never counted"),
    "swapped": (lambda c: c[::-1], "swapped_encoders", "encoder of pole counted"),
}


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize(("miswire", "fault", "words"), MISWIRED.values(), ids=MISWIRED)
def test_a_miswired_encoder_is_named_before_any_motor_moves(tmp_path, seed, miswire, fault, words):
    hard, folder = bench(tmp_path, random_truth(seed), seed=seed, miswire=miswire)
    assert_fails_whole(hard, folder, fault, words)
    assert hard.driven_ms == 0


def assert_fails_whole(hard, folder, fault, words):
    (folder / "calibration.json").write_text(GOOD)
    status, lines = scripted(hard, "calibrate", folder)
    assert (status, lines[-1].get("fault")) == (1, fault)
    assert re.search(words, lines[-1]["error"])
    assert (folder / "calibration.json").read_text() == GOOD
    assert hard.duties == [0]


def test_no_motor_power_is_named(tmp_path):
    hard, folder = bench(tmp_path, Truth())
    hard.plant.powered = False
    assert_fails_whole(hard, folder, "no_motor_power", "no motor power")


def test_a_link_too_slow_to_drive_is_named(tmp_path):
    assert_fails_whole(*bench(tmp_path, Truth(delay_ms=70)), "slow_link", "slow USB bridge")


def test_a_slipping_belt_is_named(tmp_path):
    hard, folder = bench(tmp_path, Truth())
    hard.plant.slip = 0.03
    assert_fails_whole(hard, folder, "lost_counts", r"\(cart\).*Tighten")


def test_an_interrupt_leaves_the_last_calibration(tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(steps, "measure_curve", interrupt)
    assert_fails_whole(*bench(tmp_path, Truth()), None, "Interrupted")


def test_each_step_runs_alone_and_keeps_the_rest(tmp_path):
    truth = replace(random_truth(0), travel_m=0.6)
    hard, folder = bench(tmp_path, truth)
    names = list(steps.steps_for(load_rig(folder).settings))
    assert steps.STEP_NAMES == STEP_NAMES
    assert tuple(names) == STEP_NAMES[:8]
    assert scripted(hard, "calibrate", folder, "--only", "link")[0] == 0
    assert not load_rig(folder).calibrated
    assert hard.driven_ms == 0
    for done, step in enumerate(names[1:], 2):
        status, lines = scripted(hard, "calibrate", folder, "--only", step)
        assert (status, list(lines[-1]["steps"])) == (0, [step]), lines[-1]
        assert len(json.loads((folder / "calibration.json").read_text())["steps"]) == done
        assert reversals_of(folder) == truth.reversals
        assert load_rig(folder).calibrated
        found = load_rig(folder).settings.joints["cart"].counts_per_unit
        assert found == pytest.approx(truth.counts_per_m, rel=0.005), step


def test_the_virtual_port_can_stand_in_for_another_rig(tmp_path):
    truth, folder = rig_folder(tmp_path / "truth", REVERSED), rig_folder(tmp_path / "rig")
    (folder / "calibration.json").write_text("damaged")
    assert main(["calibrate", str(folder), "--port", f"virtual:rig={truth}", "--yes"]) == 0
    assert all(reversals_of(folder))


def test_a_rig_with_two_motors_is_measured(tmp_path, capsys):
    two_motor_rig(tmp_path)
    assert main(["calibrate", str(tmp_path), "--port", "virtual", "--yes", "--json"]) == 0
    found = last_json(capsys.readouterr().out)["steps"]
    assert [joint["counts_per_turn"] for joint in found["scale"].values()] == [2048, 400]
    assert not any(found["direction"]["reversed"].values())


def test_a_folder_that_cannot_be_written_is_found_before_anything_is_asked(tmp_path, monkeypatch):
    def read_only(**options):  # permissions would not stop root
        raise PermissionError(13, "Permission denied")

    hard, folder = bench(tmp_path, Truth())
    monkeypatch.setattr("tempfile.TemporaryFile", read_only)
    status, (result,) = scripted(hard, "calibrate", folder)
    assert (status, hard.driven_ms) == (2, 0)
    assert "calibration.json: Permission denied" in result["error"]


def test_a_template_is_never_written_to(capsys):
    assert main(["calibrate", "cartpole", "--port", "virtual", "--yes"]) == 2
    assert "poise init" in capsys.readouterr().err


def test_a_cart_far_heavier_than_the_template_never_meets_a_stop(tmp_path):
    hard, folder = bench(tmp_path, Truth(cart_kg=3.0, friction=0.5))
    assert scripted(hard, "calibrate", folder)[0] == 0
    assert load_rig(folder).settings.joints["cart"].stop_time_s > 0.2
    assert hard.plant.hardest_impact_m_s < 0.3


def test_a_soft_belt_does_not_stretch_the_scale(tmp_path):
    truth = Truth(switches=False, belt_n_m=2000, stall_n=40, travel_m=0.6)
    hard, folder = bench(tmp_path, truth)
    assert scripted(hard, "calibrate", folder, "--only", "scale")[0] == 0
    found = load_rig(folder).settings.joints["cart"].counts_per_unit
    assert found == pytest.approx(truth.counts_per_m, rel=0.007)


def test_a_joint_that_coasts_far_is_warned_of(tmp_path):
    hard, folder = bench(tmp_path, random_furuta(2))
    toml = folder / "rig.toml"
    toml.write_text(toml.read_text().replace("reverse_brake_rad_s =", "# reverse_brake_rad_s ="))
    status, lines = scripted(hard, "calibrate", folder)
    assert status == 0
    assert "reverse_brake_rad_s" in lines[-1]["warnings"][-1]
    assert load_rig(folder).settings.joints["arm"].stop_time_s > 0.4


@pytest.mark.parametrize("seed", [0, 609], ids=["direct", "geared, on an Uno"])
def test_a_furuta_is_measured_against_its_cable_and_keeps_a_short_stop(tmp_path, seed):
    """The second one's pole goes over the top, and drags the arm on against its brake."""
    truth, board = random_cabled_furuta(seed), {}
    if seed:
        require_tools()
        board = {"board": lambda wiring, boot: EmulatedBoard(wiring)}
    hard, folder = bench(tmp_path, truth, seed=seed, **board)
    assert scripted(hard, "calibrate", folder)[0] == 0
    assert reversals_of(folder) == truth.reversals
    assert scale_error(folder, truth) < 0.02  # the travel is entered to five degrees
    assert load_rig(folder).settings.joints["arm"].stop_time_s < 0.2
    assert hard.plant.hardest_impact_m_s < 0.3
    assert hard.now_ms < 150_000


def test_a_run_that_is_cut_short_teaches_no_long_stop(tmp_path):
    """This arm is braked while it gathers speed. With a long stop, it could hardly be recorded."""
    hard, folder = bench(tmp_path, random_furuta(903), seed=903)
    assert scripted(hard, "calibrate", folder)[0] == 0
    assert load_rig(folder).settings.joints["arm"].stop_time_s < 0.2


def test_a_free_arm_with_a_coarse_encoder_is_found_as_wired(tmp_path):
    free = {"counts_per_turn = 2048": "counts_per_turn = 480", 'home = "stop"': 'home = "here"'}
    toml = rig_folder(tmp_path, free, template="furuta") / "rig.toml"
    of_ends = r"(?m)^(travel_rad|reverse_brake|stop_time|.*term = .(offset|edge)).*$"
    toml.write_text(re.sub(of_ends, "", toml.read_text()))
    assert main(["calibrate", str(tmp_path), "--port", "virtual", "--yes"]) == 0
    assert not any(reversals_of(tmp_path))


@pytest.mark.parametrize("seed", [1, 2], ids=["geared", "direct"])
def test_a_pendulum_is_measured_and_recorded_despite_friction_and_gravity(tmp_path, seed):
    truth = random_pendulum(seed)
    hard, folder = bench(tmp_path, truth, seed=seed)
    assert scripted(hard, "calibrate", folder)[0] == 0
    assert directions_agree(folder, truth.reversals)
    assert scale_error(folder, truth) < 0.002
    band = sum(truth.dead_bands) / 2 + truth.drive.friction_n_m / truth.drive.stall_n_m
    found = load_rig(folder).settings.motors["drive"].dead_bands
    assert sum(found) / 2 == pytest.approx(band, abs=0.03)
    assert scripted(hard, "record", folder, "--out", tmp_path / "log.csv")[0] == 0
