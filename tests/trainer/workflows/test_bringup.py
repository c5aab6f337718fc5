import json
import shutil
from dataclasses import replace

import pytest

from benchmarks.harness.plants.cartpole import random_truth
from benchmarks.harness.plants.rig import HardRig, user_folder
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.rigs import read_rows, rig_folder, virtual_port
from calibration import excitation
from runtime import Policy, load_rig
from runtime.cli import main
from runtime.policy.file import metadata_of
from tests.released.results import TESTS
from trainer.evaluation import episodes
from trainer.workflows import bringup


def interrupt(*args, **kwargs):
    raise KeyboardInterrupt


def asked(lines):
    return [line["ask"] for line in lines[:-1]]


def test_an_unknown_rig_balances_across_interruptions(tmp_path, monkeypatch):
    truth = replace(random_truth(0), pole_m=0.27)
    hard, folder = HardRig(tmp_path / "truth", truth), user_folder(tmp_path / "rig", truth)
    command = ["bringup", folder, "--out", tmp_path / "run"]

    def stopped_at(name):
        with monkeypatch.context() as patch:
            patch.setattr(bringup, name, interrupt)
            status, lines = scripted(hard, *command)
        assert status == 1
        assert lines[-1]["passed"] is False
        assert hard.duties == [0]
        return lines[-1]["stage"], asked(lines)

    by_hand = ["slide"] * 3 + ["let_hang", "turn"]
    assert stopped_at("record_on") == ("record", [*by_hand, "confirm"])
    calibration = (folder / "calibration.json").read_bytes()
    assert stopped_at("train_for_trial") == ("train", ["confirm"])
    recording = (tmp_path / "run/excitation.csv").read_bytes()

    monkeypatch.setattr(bringup, "identify", interrupt)  # it is done, and must not be done again
    status, lines = scripted(hard, *command)
    assert (status, asked(lines), lines[-1]["fault"]) == (0, ["confirm"], None)
    assert lines[-1]["upright_s"] >= 5
    assert 10 < lines[-1]["rig_seconds"] < 30
    assert (folder / "calibration.json").read_bytes() == calibration
    assert (tmp_path / "run/excitation.csv").read_bytes() == recording
    assert metadata_of(Policy(tmp_path / "run")).rig.settings == load_rig(folder).settings
    assert hard.plant.hardest_impact_m_s < 0.3

    # Another travel changes the scale, so nothing that was measured still stands.
    toml = folder / "rig.toml"
    toml.write_text(toml.read_text().replace(f"= {truth.travel_m}", "= 0.5"))
    assert stopped_at("run_steps") == ("calibrate", [])


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """The rig and run of a bringup that has only its trial left to do."""
    monkeypatch.setattr(episodes, "FINAL_EPISODES", 64)
    stored = shutil.copytree(TESTS / "stored/4", tmp_path / "stored")
    return str(stored / "rig"), stored / "run"


def test_a_trial_that_misses_is_learned_from_and_tried_again(trained, monkeypatch):
    (folder, out), options = trained, iter(["shove@6", ""])
    monkeypatch.setattr(bringup, "open_port", lambda port, rig: virtual_port(rig, next(options)))
    monkeypatch.setattr(bringup, "USUAL_STEPS", 40_000)
    first_policy, first_fit = (out / "policy.onnx").read_bytes(), load_rig(folder).physics
    result = bringup.Bringup(folder, "virtual", out).run()
    assert (result.passed, result.trials, result.error) == (True, 2, None)
    assert len(list(out.glob("trial*.csv"))) == len(list(out.glob("policy*.onnx"))) == 2
    assert (out / "policy.onnx").read_bytes() != first_policy
    assert load_rig(folder).physics != first_fit
    assert metadata_of(Policy(out)).rig.physics == load_rig(folder).physics


def test_a_design_takes_the_place_of_slow_learning(trained, monkeypatch):
    folder, out = trained
    for name in ("checkpoint.pt", "policy.onnx"):
        (out / name).unlink()
    monkeypatch.setattr(bringup, "USUAL_STEPS", 1)
    result = bringup.Bringup(folder, "virtual", out).run()
    assert (result.passed, result.designed) == (True, True)
    assert (out / "checkpoint.1.pt").exists()  # what was learned is kept


def test_it_gives_up_after_its_last_trial(trained, monkeypatch):
    monkeypatch.setattr(bringup, "MAX_TRIALS", 1)
    result = bringup.Bringup(trained[0], "virtual:shove@6", trained[1]).run()
    assert (result.passed, result.stage) == (False, "trial")
    assert "missed its goal" in result.error


@pytest.mark.parametrize("unplugged", [False, True])
def test_the_trial_is_on_the_port_of_the_recording_if_that_lasts(tmp_path, monkeypatch, unplugged):
    monkeypatch.setattr(episodes, "FINAL_EPISODES", 16)
    ports, closed = [], []

    def open_port(name, rig):
        ports.append(port := virtual_port(rig))
        port.close = lambda: closed.append(port)
        return port

    def identify(*args, identify=bringup.identify, **options):
        assert (closed, ports[0].rig.duties) == ([], [0])
        ports[0].rig.plugged_in = not unplugged
        return identify(*args, **options)

    monkeypatch.setattr(bringup, "open_port", open_port)
    monkeypatch.setattr(bringup, "identify", identify)
    folder, out = str(rig_folder(tmp_path / "rig")), tmp_path / "run"
    result = bringup.Bringup(folder, "virtual", out, controller="lqg").run()
    assert (result.passed, result.trials, len(ports)) == (True, 1, 1 + unplugged)
    assert set(closed) == set(ports)
    assert result.upright_s > 6  # though the recording left the pole swinging
    rows = [row for row in read_rows(out / "trial.csv") if row["phase"] == "homing"]
    counts = [int(row["cart_counts"]) for row in rows]
    assert (max(counts) - min(counts) > 0.7 * 20_000) == unplugged


def test_a_poor_fit_stops_it_before_training(tmp_path, monkeypatch):
    truth = random_truth(1)
    hard, folder = HardRig(tmp_path / "truth", truth), user_folder(tmp_path / "rig", truth)

    def excite_with_a_hand_on_the_pole(robot, seconds, excite=excitation.excite):
        def meddle():
            # Not in a safety reset, where a pole that is held still reads as a dead encoder.
            if robot.phase == "excite" and robot.tick.number % 5 == 0:
                hard.plant.spin = 6 * hard.operator._rng.uniform(-1, 1)

        with robot.after_each_read(meddle):
            excite(robot, seconds)

    monkeypatch.setattr(excitation, "excite", excite_with_a_hand_on_the_pole)
    status, lines = scripted(hard, "bringup", folder, "--out", tmp_path / "run")
    assert (status, lines[-1]["stage"]) == (1, "identify")
    assert "poor" in lines[-1]["error"]
    assert not (tmp_path / "run/policy.onnx").exists()
    assert not (folder / "identified.json").exists()
    assert list(json.loads((tmp_path / "run/bringup.json").read_text())["done"]) == ["calibrate"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("policy.onnx", "someone's", "no bringup's"),
        ("bringup.json", "{", "is not JSON"),
        ("bringup.json", '{"format": 3}', "upgrade Poise"),
    ],
)
def test_a_folder_that_it_cannot_go_on_in_is_left_alone(tmp_path, capsys, name, text, message):
    (tmp_path / name).write_text(text)
    folder = rig_folder(tmp_path / "rig")
    assert main(["bringup", str(folder), "--port", "virtual", "--out", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / name).read_text() == text
