import csv
import errno
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sim
from benchmarks.harness.rigs import (
    POISE,
    edited_rig,
    last_json,
    read_rows,
    run_policy,
    two_motor_rig,
    virtual_port,
)
from runtime import BadInput, Policy
from runtime.cli import main
from runtime.policy.compatibility import setpoints_for
from runtime.policy.file import metadata_of
from runtime.sinks import Sink
from tests.released.results import TESTS
from tests.trainer.brief import BRIEF
from trainer import train
from trainer.evaluation.scores import EpisodeResult, Scores
from trainer.training.checkpoint import Checkpoint, locked
from trainer.training.job import new_job
from trainer.training.runs import rigs
from trainer.training.train import new_run
from trainer.training.train import train as train_to_sink

UPDATE = 6 * 192 * 8  # the steps in a row of the log, while rollouts are at their shortest


@pytest.fixture
def briefly(tmp_path_factory, small_evaluation):
    short = edited_rig(tmp_path_factory.mktemp("short"), BRIEF)

    def trained(out, updates=1, rig=short, **kwargs):
        return train(rig, out, steps=updates * UPDATE, progress=False, **kwargs)

    return trained


def logged_steps(out):
    with (out / "progress.csv").open() as file:
        return [int(row["steps"]) for row in csv.DictReader(file)]


def test_one_seed_gives_one_file(tmp_path, briefly):
    files = [
        briefly(tmp_path / str(n), 2, seed=s).policy.read_bytes() for n, s in enumerate([1, 1, 2])
    ]
    assert files[0] == files[1] != files[2]


def test_a_run_resumes_with_its_own_task_and_logs(tmp_path, briefly):
    first = briefly(tmp_path, 2, task="balance", seed=3)
    assert first.solved is False
    assert first.steps == 2 * UPDATE
    with (tmp_path / "progress.csv").open("a") as file:
        file.write("999999,half a ro")  # as a crash after the checkpoint would leave it
    second = briefly(tmp_path, 4, resume=True)
    assert (second.steps, Policy(second.policy).task) == (4 * UPDATE, "balance")
    assert logged_steps(tmp_path) == list(range(UPDATE, second.steps + 1, UPDATE))
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("kl")] == logged_steps(tmp_path)


def test_the_balance_task_is_trained_until_it_is_solved(tmp_path):
    result = train("cartpole", tmp_path, task="balance", progress=False)
    assert result.solved is True
    assert result.success_rate >= 0.95


def test_resuming_restores_what_was_learned(tmp_path, trained_policy):
    (tmp_path / "checkpoint.pt").write_bytes(trained_policy.with_name("checkpoint.pt").read_bytes())
    resumed = train("cartpole", tmp_path, resume=True, progress=False)
    assert resumed.policy.read_bytes() == trained_policy.read_bytes()


def test_a_run_is_neither_overwritten_nor_resumed_as_another(tmp_path, briefly):
    out = tmp_path / "run"
    before = briefly(out, 1).policy.read_bytes()
    heavier = edited_rig(tmp_path / "rig", BRIEF, xml={"0.35": "0.7"})
    for kwargs, message in [
        ({}, "holds a run already; pass resume=True"),
        ({"resume": True, "seed": 1}, "another seed"),
        ({"resume": True, "task": "balance"}, "another task"),
        ({"resume": True, "rig": heavier}, "another model"),
    ]:
        with pytest.raises(BadInput, match=message):
            briefly(out, **kwargs)
    assert (out / "policy.onnx").read_bytes() == before


def test_a_folder_takes_one_training_at_a_time(tmp_path, briefly):
    with locked(tmp_path), ThreadPoolExecutor() as other:
        with pytest.raises(BadInput, match="training is using"):
            other.submit(briefly, tmp_path).result()
        assert briefly(tmp_path).steps == UPDATE  # as in a bringup, which holds the lock itself
        with pytest.raises(BadInput, match="training is using"):
            other.submit(briefly, tmp_path, 2, resume=True).result()


@pytest.mark.usefixtures("small_evaluation")
def test_a_closed_terminal_costs_no_checkpoint(tmp_path):
    class Closed(Sink):
        def on_progress(self, values):
            if values.get("steps") != UPDATE:  # the first row is always saved
                signal.raise_signal(signal.SIGTERM)
                raise OSError(errno.EIO, "Input/output error")

    result = train_to_sink(edited_rig(tmp_path, BRIEF), tmp_path, sink=Closed())
    assert result.interrupted
    assert Checkpoint(tmp_path / "checkpoint.pt").progress.steps == 2 * UPDATE


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named_and_the_run_can_be_tried_again(tmp_path, briefly, monkeypatch):
    (full := tmp_path / "events").symlink_to("/dev/full")
    with monkeypatch.context() as patch:
        patch.setattr("trainer.training.logs._new_events_file", lambda folder: full)
        with pytest.raises(BadInput, match="No space left"):
            briefly(tmp_path)
    assert briefly(tmp_path).steps == UPDATE


@pytest.mark.parametrize("run", ["3/run", "8/sac"])
def test_a_damaged_weight_is_not_exported(tmp_path, run, capsys):
    path = TESTS / "stored" / run / "checkpoint.pt"
    data = bytearray(path.read_bytes())
    biases = Checkpoint(path).weights["actor.body.0"][-1]
    data[data.index(biases.tobytes()) + 2] ^= 0x40
    (tmp_path / "checkpoint.pt").write_bytes(data)
    assert main(["export", str(tmp_path), "--out", str(tmp_path / "p.onnx")]) == 2
    assert "is damaged" in capsys.readouterr().err
    assert not (tmp_path / "p.onnx").exists()


@pytest.mark.usefixtures("small_evaluation")
def test_the_summary_says_which_test_decided(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(rigs, "TEST_GAP_STEPS", 1)
    monkeypatch.setattr(rigs, "TEST_EPISODES", 8)
    command = ["train", edited_rig(tmp_path, BRIEF).folder, "--out", str(tmp_path)]
    assert main(command) == 0
    decided = "passed at 9,216 steps: 100.0% success on 8 other rigs, with a spread of cart of"
    assert decided in capsys.readouterr().out
    assert main(command) == 2
    assert "pass --resume," in capsys.readouterr().err


@pytest.mark.usefixtures("small_evaluation")
def test_what_fails_with_the_model_s_own_step_is_trained_on_with_that(tmp_path, monkeypatch):
    monkeypatch.setattr(rigs, "TEST_EPISODES", 8)
    run = new_run(*new_job([edited_rig(tmp_path, BRIEF)], {}), tmp_path, None)
    assert (run.passes_test(), run._env.coarse_ms) == (True, [20])
    failed = Scores([EpisodeResult(0.0, 1.0, 0.0, "travel")])
    run._appraised[0] = run._appraised[0]._replace(scores=failed)
    assert (run.passes_test(), run._env.coarse_ms) == (False, [None])
    assert "the model's own time step" in run.last_test
    assert run.advance(1, lambda: True)["steps"] > 0


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_checkpoint_is_never_unpickled(tmp_path, briefly):
    (tmp_path / "checkpoint.pt").write_bytes(pickle.dumps(Marker(tmp_path / "ran"), protocol=2))
    with pytest.raises(BadInput, match="is no checkpoint"):
        briefly(tmp_path, resume=True)
    assert not (tmp_path / "ran").exists()


def test_a_rig_with_two_motors_is_learned_too(tmp_path):
    result = train(two_motor_rig(tmp_path), tmp_path / "run", steps=100 * UPDATE, progress=False)
    assert result.solved
    assert result.rms_duty < 0.2  # though duty costs nothing, and one motor does not matter
    assert Policy(result.policy).act([0.0] * 9).shape == (2,)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
@pytest.mark.usefixtures("small_evaluation")
def test_a_stopped_run_leaves_a_policy_and_resumes(tmp_path, name):
    rig = edited_rig(tmp_path / "rig", BRIEF).folder
    command = [POISE, "train", rig, "--out", tmp_path, "--stop-at", "1e9", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "policy.onnx").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        stdout = process.communicate()[0]
    steps = metadata_of(Policy(tmp_path)).provenance["steps"]
    if name == "SIGINT":
        result = last_json(stdout)
        assert process.returncode == 1
        assert result["interrupted"] is True
        assert result["steps"] == steps
    more = steps + UPDATE  # the signal may have cut a row short
    assert train(rig, tmp_path, steps=more, resume=True, progress=False).steps == more


@pytest.mark.parametrize("stepped", ["false", "true"])
def test_a_policy_learns_on_duty_levels_and_drives_only_those(tmp_path, stepped):
    levels = [-0.5, -0.35, -0.2, -0.1, 0, 0.1, 0.2, 0.35, 0.5]
    edits = {"history = 3": f"duty_levels = {levels}\nstepped = {stepped}", "deg = 5,": "deg = 12,"}
    rig = edited_rig(
        tmp_path / "rig", edits | {"episode_s = 10": "episode_s = 4"}, template="servo"
    )
    result = train(rig, tmp_path / "run", steps=160_000, progress=False)
    assert result.success_rate > 0.8
    policy, env, log = Policy(result.policy), sim.make(rig), tmp_path / "log.csv"
    assert policy.act(env.reset(seed=0)[0]) in env.action_space
    (setpoints := setpoints_for(policy, rig)).schedule(["1.0"])
    outcome = run_policy(policy, rig, virtual_port(rig), seconds=3, log=log, setpoints=setpoints)
    commands = {float(row["drive_command"]) for row in read_rows(log) if row["goal_angle_rad"]}
    assert outcome.upright_s > 2
    assert len(commands) > 2
    assert commands <= set(levels)
