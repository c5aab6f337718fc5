import csv
import json
import os
import signal
from dataclasses import replace

import pytest

from benchmarks.harness.plants.cartpole import Truth
from benchmarks.harness.plants.rig import HardRig
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.plants.success import successes
from benchmarks.harness.rigs import (
    WatchedRig,
    edited_rig,
    last_json,
    read_rows,
    rig_folder,
    run_policy,
    virtual_port,
    write_policy,
)
from firmware_protocol.protocol.messages import Status
from runtime import Policy
from runtime.cli import main
from runtime.link import ports
from runtime.policy.file import metadata_of
from runtime.recording.reader import Recording
from sim.virtual.options import parse_options
from sim.virtual.port import VirtualPort
from trainer.finetuning.methods import cloning, direct, refit

HEAVY = replace(Truth(), pole_m=0.55, tip_kg=0.1)
PLACED = {'home = "switch"': 'home = "here"'}  # which saves the sweep from end to end


def lasting(task, seconds):
    return {f"{task}]\nepisode_s = 10": f"{task}]\nepisode_s = {seconds}"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def recording_names(out):
    return [path.stem.partition("-")[2] for path in sorted(out.glob("recordings/*.csv"))]


@pytest.fixture
def finetune(capsys, monkeypatch):
    """Runs the command on a port of the test's own, and gives its status and result."""
    monkeypatch.setattr(VirtualPort, "virtual", False)  # each stands for a real rig

    def run(port, *words):
        monkeypatch.setattr(ports, "SerialPort", lambda name, baud: port)
        words += ("--port", "bench", "--uncalibrated") if port else ()
        status = main(["finetune", *map(str, words), "--yes", "--json"])
        return status, last_json(capsys.readouterr().out)

    return run


def test_a_changed_rig_is_restored_across_interruptions(
    tmp_path, trained_policy, finetune, monkeypatch
):
    """And on the way, on a desktop with no port."""
    monkeypatch.setattr(refit, "STEPS", 230_000)
    monkeypatch.setattr(refit, "FINAL_EPISODES", 32)
    run, out = trained_policy.parent, tmp_path / "out"
    folder = rig_folder(tmp_path / "rig", lasting("swingup", 7))
    hard, before = HardRig(tmp_path / "truth", HEAVY), contents(run) | contents(folder)
    command = run, "--rig", folder, "--out", out

    def ctrl_c(*given):
        assert hard.state.status == Status.DISARMED
        os.kill(os.getpid(), signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr("trainer.finetuning.finetune.refit", ctrl_c)
        status, result = finetune(hard.replug(), *command)
    assert (status, result["error"], result["starting_success_rate"]) == (1, "Interrupted.", 0)
    assert recording_names(out) == ["trial-0", "excite"]

    log = tmp_path / "laptop.csv"
    words = "run", run, "--rig", folder, "--uncalibrated", "--seconds", 10, "--log", log
    assert "finetune" in scripted(hard, *words)[1][-1]["drift"]
    status, result = finetune(None, *command, "--recording", log, "--recording", log)
    assert status == 0
    assert result["improved"] is False
    assert len(recording_names(out)) == 3
    assert (out / "policy.onnx").read_bytes() == trained_policy.read_bytes()
    assert metadata_of(Policy(result["candidate"])).rig.identified

    status, result = finetune(hard.replug(), *command)
    assert status == 0
    assert result["improved"] is True
    assert result["candidate"] is None
    assert recording_names(out)[3:] == ["trial-1"] * 2
    assert result["rig_seconds"] < 120
    for recorded in map(Recording, out.glob("recordings/*")):
        homed = recorded.in_phase("policy", "excite", "reset")
        assert abs(recorded["cart_m"][homed]).max() < HEAVY.travel_m / 2
    assert all(successes(hard, out, folder, 2))
    assert contents(run) | contents(folder) == before
    assert finetune(object(), *command) == (0, result)  # nothing is left to do, so nothing opens


def test_balance_is_learned_from_nothing_across_an_unplug(tmp_path, finetune, monkeypatch):
    monkeypatch.setattr("trainer.finetuning.finetune.PROMISING", 3)
    rig, out = edited_rig(tmp_path / "rig", PLACED | lasting("balance", 2)), tmp_path / "out"
    command = "--algo", "sac", "--task", "balance", "--rig", tmp_path / "rig", "--out", out
    status, result = finetune(virtual_port(rig, "unplug@20"), *command)
    assert (status, result["fault"], result["policy"]) == (1, "unplugged", None)
    finished = contents(out / "recordings")
    assert len(finished) > 4

    status, result = finetune(port := virtual_port(rig), *command)
    assert status == 0
    assert result["success_rate"] == 1
    assert result["episodes"] >= 6
    assert result["rig_seconds"] < 240
    assert finished.items() <= contents(out / "recordings").items()
    homed_ms = port.rig.armed_at_ms
    assert max(map(abs, port.rig.position_log[homed_ms:])) < 0.77 / 2


@pytest.mark.parametrize("algo", ["sac", "ppo"])
def test_a_worse_candidate_never_replaces_a_good_policy(
    tmp_path, balance_policy, finetune, monkeypatch, algo
):
    monkeypatch.setattr(cloning, "IMITATION_ROUNDS", 0)  # so its candidates know nothing
    monkeypatch.setattr(cloning, "STEPS", 1)
    monkeypatch.setattr(direct, "MOST_BATCHES", 5)
    rig = edited_rig(tmp_path / "rig", PLACED | lasting("balance", 3))
    command = "--algo", algo, "--rig", tmp_path / "rig", "--out", tmp_path / "out", "--minutes", 1
    status, result = finetune(virtual_port(rig), balance_policy, *command)
    assert status == 0
    assert result["improved"] is False
    assert result["rig_seconds"] <= 60
    assert "trial-1" in recording_names(tmp_path / "out")
    assert (tmp_path / "out/policy.onnx").read_bytes() == balance_policy.read_bytes()


@pytest.mark.parametrize(
    ("option", "fault"),
    [("freeze=pole@1", "frozen_encoder"), ("jam@1", "stall"), ("estop@1", "estop")],
)
def test_a_fault_ends_it_with_the_motor_off(tmp_path, trained_policy, finetune, option, fault):
    port = virtual_port(edited_rig(tmp_path / "rig", PLACED), option)
    status, result = finetune(port, trained_policy, "--rig", tmp_path / "rig", "--out", tmp_path)
    assert (status, result["fault"], result["episodes"]) == (1, fault, 0)
    assert port.rig.off_at_ms() - port.rig.injected_at_ms < 1500


def test_a_person_lets_go_before_the_random_motion_which_is_redone_if_cut_short(
    tmp_path, balance_policy, finetune, monkeypatch
):
    rig = edited_rig(tmp_path / "rig", PLACED | lasting("balance", 1))
    command = balance_policy, "--rig", tmp_path / "rig", "--out", tmp_path / "out"
    monkeypatch.setattr(
        "trainer.finetuning.finetune.refit", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    port, asked = virtual_port(rig, "unplug@6"), []
    port.ask = lambda what, ask=port.ask, **details: (asked.append(what), ask(what, **details))
    assert finetune(port, *command)[1]["fault"] == "unplugged"
    assert asked[-3:] == ["hold_upright", "release", "let_hang"]
    assert finetune(virtual_port(rig), *command)[1]["error"] == "Interrupted."
    assert recording_names(tmp_path / "out") == ["trial-0", "excite", "excite"]


def test_recordings_that_cannot_serve_are_refused(tmp_path, finetune):
    cartpole = edited_rig(tmp_path / "rig", PLACED)
    policy, log = write_policy(tmp_path / "policy.onnx", cartpole), tmp_path / "log.csv"
    run_policy(Policy(policy), cartpole, virtual_port(cartpole), seconds=1, log=log)
    rows = read_rows(log)
    for column, drop, message in [
        ("drive_command", True, "no column drive_command"),
        ("drive_command", False, "--on-board"),
        ("pole_rad", False, "no rows in which"),
    ]:
        with log.open("w", newline="") as file:
            names = [name for name in rows[0] if not (drop and name == column)]
            writer = csv.DictWriter(file, names, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(row | {column: ""} for row in rows)
        words = policy, "--rig", tmp_path / "rig", "--out", tmp_path / "out", "--recording", log
        assert message in finetune(None, *words)[1]["error"]


def test_a_hard_worked_motor_is_rested_before_the_board_must_stop_it(
    tmp_path, trained_policy, finetune, monkeypatch
):
    rig = edited_rig(tmp_path / "rig", PLACED | {"max_rms_duty = 0.6": "max_rms_duty = 0.26"})
    port = VirtualPort(WatchedRig(rig, 0, parse_options("", rig.settings).faults))
    command = "--rig", tmp_path / "rig", "--out", tmp_path / "out"
    monkeypatch.setattr(
        "trainer.finetuning.collector.move_for_a_fit", lambda *_: signal.raise_signal(2)
    )
    result = finetune(port, trained_policy, *command)[1]
    assert (result["fault"], result["starting_success_rate"]) == (None, 0)
    trial, rest = map(Recording, sorted(tmp_path.glob("out/recordings/*")))
    assert list(trial.faults().values())[-1] == "overload"
    assert not trial.has_status(Status.FAULT)[trial.in_phase("policy", "reset")].any()
    assert (rest["drive_duty"] == 0).sum() * rest.period_s > 5


def test_bad_input_is_refused_before_anything_is_written(tmp_path, cartpole, finetune):
    run, out, other = tmp_path / "run", tmp_path / "out", tmp_path / "other"
    for folder in (run, other):
        folder.mkdir()
        write_policy(folder / "policy.onnx", cartpole)
    (notes := tmp_path / "notes.csv").write_text("time_s,tick\n1,2\n")
    for words, message in [
        (["--out", out], "Name the RUN"),
        ([run, "--out", run], "never changed"),
        ([run, "--out", run / "inner"], "never changed"),
        ([run, "--out", other], "no fine-tuning"),
        ([run, "--out", out, "--minutes", "nan"], "--minutes"),
        ([run, "--out", out, "--task", "balance"], "trained for the task swingup"),
        ([run, "--out", out, "--recording", notes], "no recording of Poise's"),
        ([run, "--out", out, "--recording", notes, "--algo", "ppo"], "its own exploring"),
        ([tmp_path / "none", "--out", out], "Cannot read"),
    ]:
        before = contents(tmp_path)
        status, result = finetune(None, *words, "--rig", "cartpole")
        assert status == 2, message
        assert message in result["error"], message
        assert contents(tmp_path) == before, message

    out.mkdir()
    journal = {"format": 1, "start": "another", "task": "swingup", "algo": None}
    for text, message in [(journal, "another policy"), (journal | {"format": 2}, "upgrade")]:
        (out / "finetune.json").write_text(json.dumps(text))
        assert message in finetune(None, run, "--rig", "cartpole", "--out", out)[1]["error"]
