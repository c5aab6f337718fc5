"""Runs of ACKTR, of the options agent and of format 3, as first written. Never edit the samples."""

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from runtime import Policy
from trainer import train


@pytest.mark.parametrize(
    ("folder", "name", "arguments"),
    [
        ("algorithms/acktr", "Pendulum-v1", {}),
        ("algorithms/options", "poise/Maze-v0", {"size": 5}),
        ("8/ppo", "CartPole-v1", {}),
        ("8/sac", "Pendulum-v1", {}),
    ],
)
def test_a_run_acts_as_its_checkpoint_does_and_resumes(
    tmp_path, monkeypatch, folder, name, arguments
):
    monkeypatch.setattr("trainer.training.runs.gym.FINAL_STEPS", 1)
    run = shutil.copytree(Path(__file__).parent / folder, tmp_path / "run")
    stored, options = Policy(run), {"resume": True, "progress": False}
    train(name, run, steps=64, **options)  # which has no steps left, and only exports again
    env = gymnasium.make(name, **arguments)
    seen = np.array([env.reset(seed=seed)[0] for seed in range(30)])
    assert Policy(run).act(seen) == pytest.approx(stored.act(seen), abs=1e-5)
    assert train(name, run, steps=96, **options).steps == 96
