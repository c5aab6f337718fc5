"""SAC on dm_control's cart-pole swing-up, and PPO on MiniGrid's DoorKey, with their defaults.

Run from the repository's root: python -m benchmarks.training.suites [dm_control] [minigrid]
"""

import sys
import tempfile

import gymnasium
from gymnasium.wrappers import FlattenObservation, TransformObservation, TransformReward

from benchmarks.harness.scoring import SEEDS, mean_return, print_heading, print_row, timed_training

SWING_UP, DOOR_KEY = "shimmy:dm_control/cartpole-swingup-v0", "MiniGrid-DoorKey-5x5-v0"


def swing_up(seed: int, out: str) -> tuple:
    settings = {"stop_at_return": 800, "stop_episodes": 10}
    result, seconds = timed_training(
        SWING_UP, out, algo="sac", seed=seed, steps=200_000, settings=settings
    )
    score = mean_return(result.policy, FlattenObservation(gymnasium.make(SWING_UP)), 20)
    return (
        "cartpole-swingup",
        "SAC",
        seed,
        f"{result.steps:,}",
        f"{seconds:.0f}",
        f"{score:.0f}",
        "-",
    )


def door_key(seed: int, out: str) -> tuple:
    result, seconds = timed_training(DOOR_KEY, out, seed=seed, settings={"stop_at_return": 0.95})
    env = gymnasium.make(DOOR_KEY)
    env = TransformObservation(env, lambda seen: seen["image"], env.observation_space["image"])
    score = mean_return(result.policy, env, 100)
    rate = mean_return(result.policy, TransformReward(env, lambda reward: reward > 0), 100)
    figures = f"{result.steps:,}", f"{seconds:.0f}", f"{score:.3f}", f"{rate:.0%}"
    return "DoorKey-5x5", "PPO", seed, *figures


def main(*suites: str) -> None:
    print_heading("Environment", "Algorithm", "Seed", "Steps", "Seconds", "Return", "Success")
    for suite in suites or ("dm_control", "minigrid"):
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as out:
                print_row(*{"dm_control": swing_up, "minigrid": door_key}[suite](seed, out))


if __name__ == "__main__":
    main(*sys.argv[1:])
