"""SAC's time to a return of -200 on Pendulum-v1, beside Stable-Baselines3 and RLtools.

Run from the repository's root: python -m benchmarks.training.pendulum [WORD...]

A trainer is left out if its name has one of the words, as "Zoo" does for the slowest.
RLtools is left out unless it is installed: pip install "rltools[mkl]". Its compiling is not timed.
The clock stops for each test, which is of the deterministic policy over the same 50 episodes.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import gymnasium
import numpy as np
from stable_baselines3 import SAC

from benchmarks.harness.scoring import FIRST_SCORED_SEED, print_heading, print_row
from trainer.networks.autograd import one_thread
from trainer.training.job import new_job
from trainer.training.train import new_run

NAME, GOAL, SEEDS = "Pendulum-v1", -200, range(100, 105)
SCREENING, EPISODES, TEST_EVERY_STEPS, MOST_STEPS = 5, 50, 250, 30_000
# That is the RL Zoo's learning rate. It is also tried with smaller networks, tuned for this task.
ZOO = {"learning_rate": 1e-3}
SMALL = {"learning_rate": 3e-3, "tau": 0.02, "policy_kwargs": {"net_arch": [64, 64]}}

Act = Callable[[np.ndarray], np.ndarray]  # a batch of observations to actions from -1 to 1
Training = Iterator[tuple[int, Act]]  # after each round: the steps so far, and the policy


def rescaled() -> gymnasium.Env:
    return gymnasium.wrappers.RescaleAction(gymnasium.make(NAME), np.float32(-1), np.float32(1))


def poise(seed: int) -> Training:
    keys = {"algo": "sac", "seed": seed}
    with closing(new_run(*new_job([NAME], keys), Path(), None)) as run:
        run.review, run.ROW_STEPS = lambda row, max_steps: None, TEST_EVERY_STEPS
        while True:
            run.advance(MOST_STEPS, lambda: False)
            yield run.learner.steps, run.learner.deployed


def stable_baselines(seed: int, **keys: object) -> Training:
    model = SAC("MlpPolicy", rescaled(), seed=seed, device="cpu", **keys)
    while True:
        model.learn(TEST_EVERY_STEPS, reset_num_timesteps=False)
        yield model.num_timesteps, lambda seen: model.predict(seen, deterministic=True)[0]


def compiled_rltools() -> Callable[[int], Training]:
    os.environ["RL_TOOLS_IGNORE_TORCH_WARNING"] = "1"  # of two copies of MKL in one process
    import rltools

    seeds = [0]

    def seeded() -> gymnasium.Env:
        (env := rescaled()).reset(seed=seeds[0])
        return env

    module = rltools.SAC(seeded, enable_evaluation=False, STEP_LIMIT=MOST_STEPS)

    def training(seed: int) -> Training:
        seeds[0] = seed
        state = module.State(seed)
        for steps in range(1, MOST_STEPS + 1):
            state.step()
            if steps % TEST_EVERY_STEPS == 0:
                yield steps, lambda seen: np.array([state.action(each) for each in seen])

    return training


def mean_return(act: Act, episodes: int) -> float:
    envs = gymnasium.vector.SyncVectorEnv([rescaled] * episodes)
    (seen, _), total, over = envs.reset(seed=FIRST_SCORED_SEED), 0.0, False
    while not over:
        seen, rewards, _, truncated, _ = envs.step(np.clip(act(seen), -1, 1))
        total, over = total + rewards.mean(), truncated.any()
    return total


def time_to_goal(training: Training) -> tuple[float, int]:
    seconds, started_s = 0.0, time.perf_counter()
    for steps, act in training:
        seconds += time.perf_counter() - started_s
        is_near = mean_return(act, SCREENING) >= 2 * GOAL
        if steps >= MOST_STEPS or (is_near and mean_return(act, EPISODES) >= GOAL):
            break
        started_s = time.perf_counter()
    return seconds, steps


def main(*left_out: str) -> None:
    trainers = {
        "Poise": poise,
        "Stable-Baselines3, the RL Zoo's": lambda seed: stable_baselines(seed, **ZOO),
        "Stable-Baselines3, small": lambda seed: stable_baselines(seed, **SMALL),
    }
    if find_spec("rltools"):
        trainers["RLtools"] = compiled_rltools()
    trainers = {k: v for k, v in trainers.items() if not any(word in k for word in left_out)}
    print_heading("Trainer", "Seconds, by seed", "Median", "Steps", "Times Poise's")
    ours_s = None
    for name, trainer in trainers.items():
        list(islice(trainer(0), 3))  # so that no import or compiling is timed
        seconds, steps = zip(*(time_to_goal(trainer(seed)) for seed in SEEDS), strict=True)
        median_s = statistics.median(seconds)
        ours_s, each = ours_s or median_s, ", ".join(f"{s:.2f}" for s in seconds)
        steps = f"{statistics.median(steps):,}"
        print_row(name, each, f"{median_s:.2f}", steps, f"{median_s / ours_s:.1f}")


if __name__ == "__main__":
    with one_thread():
        main(*sys.argv[1:])
