"""The options agent on unseen 15 by 15 mazes, beside its own low-level policy acting alone.

Run from the repository's root: python -m benchmarks.training.options
"""

import copy
import tempfile
from contextlib import closing
from pathlib import Path

import gymnasium
from gymnasium.wrappers import TransformReward

from benchmarks.harness.scoring import SEEDS, mean_return, print_heading, print_row, timed_training
from trainer.envs.space_adapter import SpaceAdapter
from trainer.training.checkpoint import Checkpoint
from trainer.training.runs.options import alone
from trainer.training.train import new_run

MAZE, EPISODES = "poise/Maze-v0", 300


def variants(out: Path, env: gymnasium.Env) -> list[bytes]:
    """The trained agent with a generator that has learned nothing, and with no tree at all."""
    checkpoint = Checkpoint(out / "checkpoint.pt")
    with closing(new_run(checkpoint.job, [], out, None)) as run:
        untrained = copy.deepcopy(run.planner.generator)
        checkpoint.restore(run.restore)
        guessing = copy.deepcopy(run.planner)
        guessing.generator = untrained
        graph = SpaceAdapter(env.observation_space, env.action_space).graph
        return [graph(each).SerializeToString() for each in (guessing, alone(run.planner))]


def main() -> None:
    print_heading("Seed", "Steps", "Seconds", "Solved", "Untrained generator", "Low level alone")
    env = TransformReward(gymnasium.make(MAZE), lambda reward: reward > 0)
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as out:
            result, seconds = timed_training(MAZE, out, algo="options", seed=seed)
            policies = result.policy, *variants(Path(out), env)
            rates = (f"{mean_return(policy, env, EPISODES):.1%}" for policy in policies)
            print_row(seed, f"{result.steps:,}", f"{seconds:.0f}", *rates)


if __name__ == "__main__":
    main()
