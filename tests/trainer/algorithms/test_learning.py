"""Every algorithm learns a toy task, resumes after kill -9, and keeps its tensors on its device."""

import csv
import multiprocessing
import sys
import time

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from tests.trainer.toys import CATCH, CORRIDOR, GLIDE, RECALL
from trainer import train
from trainer.envs.gym import GymVecEnv
from trainer.experience.rollout import Collector
from trainer.networks import autograd
from trainer.training.archive import load_arrays
from trainer.training.checkpoint import Checkpoint
from trainer.training.job import new_job

ON = {"envs": 16, "rollout_steps": 16, "epochs": 3, "batches": 2, "learning_rate": 3e-3}
RECURRENT = ON | {"learning_rate": 1.5e-3}  # any higher, and some seeds unlearn a sign
OFF = {"envs": 8, "batches": 6, "batch_size": 64, "warm_up_steps": 200, "learning_rate": 3e-3}
OFF |= {"actor_hidden": [32], "target_share": 0.1, "averaging": 0.2, "replay_size": 3000}
DQN = OFF | {"algo": "dqn", "exploration_steps": 2000}
SAC = OFF | {"algo": "sac", "critic_hidden": [32, 32], "discount": 0.9}
# The task, the settings, the most steps, and a return that neither chance nor greed gives.
CASES = {
    "ppo": (GLIDE, ON, 20_000, -4.5),
    "ppo on choices": (CORRIDOR, ON, 10_000, 0.9),
    "ppo on pixels": (CATCH, ON | {"clip": 0.2}, 30_000, 0.9),
    "a2c": (GLIDE, {"algo": "a2c", "learning_rate": 3e-3}, 40_000, -4.5),
    "acktr": (GLIDE, {"algo": "acktr"}, 20_000, -4.5),
    "acktr on choices": (CORRIDOR, {"algo": "acktr"}, 10_000, 0.9),
    "gru": (RECALL, RECURRENT | {"memory": "gru"}, 20_000, 0.99),
    "lstm": (RECALL, RECURRENT | {"memory": "lstm"}, 20_000, 0.99),
    "sac": (GLIDE, SAC, 6000, -4.5),
    "dqn": (CORRIDOR, DQN, 6000, 0.9),
    "dqn, dueling and prioritised": (
        CORRIDOR,
        DQN | {"dueling": True, "prioritised": True},
        6000,
        0.9,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_learns(tmp_path, case):
    task, settings, steps, goal = CASES[case]
    settings = settings | {"stop_at_return": goal, "steps": steps}
    untrained = settings | {"learning_rate": 1e-12, "steps": 1}
    assert train(task, tmp_path / "a", settings=untrained, progress=False).mean_return < goal
    result = train(task, tmp_path / "b", settings=settings, progress=False)
    assert result.solved is True
    assert result.mean_return >= goal


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize(
    "case", ["ppo", "a2c", "acktr", "gru", "lstm", "sac", "dqn, dueling and prioritised"]
)
def test_it_resumes_after_kill_9(tmp_path, case):
    task, settings, *_ = CASES[case]
    context = multiprocessing.get_context("forkserver")  # which imports the trainer only once
    context.set_forkserver_preload(["trainer.training.train"])
    options = {"settings": settings | {"steps": 10**9}, "progress": False}
    process = context.Process(target=train, args=(task, tmp_path), kwargs=options)
    process.start()
    try:
        while not (tmp_path / "policy.onnx").exists():
            assert process.is_alive()
            time.sleep(0.02)
    finally:
        process.kill()
        process.join()
    before, steps = stored_in(tmp_path), Checkpoint(tmp_path / "checkpoint.pt").progress.steps

    assert train(task, tmp_path, steps=steps, resume=True, progress=False).steps == steps
    np.testing.assert_equal(stored_in(tmp_path), before)
    later = train(task, tmp_path, steps=steps + 1, resume=True, progress=False).steps
    rows = csv.DictReader((tmp_path / "progress.csv").read_text().splitlines())
    assert [int(row["steps"]) for row in rows][-2:] == [steps, later]


def stored_in(folder):
    stored = load_arrays((folder / "checkpoint.pt").read_bytes())
    return stored["weights"], stored["optimisers"], stored["generator"], stored.get("replay", [])


class Imaginary(TorchFunctionMode):
    """Lets the meta device stand in for a GPU: it refuses mixed tensors, but has no numbers."""

    fetches = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.cpu and args[0].is_meta:
            self.fetches += 1
            return torch.zeros(args[0].shape, dtype=args[0].dtype)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (CATCH, {"batches": 1}),
        (CATCH, {"algo": "acktr"}),
        (CATCH, {"algo": "dqn", "batches": 1, "replay_size": 100}),
        (RECALL, {"memory": "lstm", "batches": 1}),
        (RECALL, {"memory": "gru", "batches": 1}),
        ("poise/Maze-v0", {"algo": "options", "batches": 1, "arguments": {"size": 5}}),
    ],
)
def test_no_tensor_is_left_off_the_device(monkeypatch, task, settings):
    job, _ = new_job([task], settings | {"rollout_steps": 2, "envs": 2})
    env = GymVecEnv(job.environment, 2, np.random.default_rng(0))
    # A mode doesn't reach into `backward`, where gradients are fetched.
    gradients = []
    monkeypatch.setattr(autograd, "_add_to", lambda gradient, leaf: gradients.append(leaf.grad))
    with Imaginary() as device:
        learner = job.algorithm.learner(job.learning, env.spaces, 0, "meta")
        learner.steps = 10_000
        learner.update(Collector(env, 2).collect(learner.explore))
    assert device.fetches
    assert {gradient.device.type for gradient in gradients} == {"meta"}
