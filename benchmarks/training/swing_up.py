"""Time to 95% swing-up success on the randomised cart-pole, beside Stable-Baselines3's PPO.

Run from the repository's root: python -m benchmarks.training.swing_up

All train in the same batched environment, with the same physics step. Only Poise's trainer plays
failed episodes again. The clock runs from the building of the environments and the networks.
It stops for each test, which is of the deterministic policy on rigs that training never
drew, and comes whenever the time has grown by a twentieth.
"""

import copy
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from benchmarks.harness.scoring import print_heading, print_row
from runtime import load_rig
from sim.physics.plant import Plant
from trainer.envs.rigs import RigVecEnv
from trainer.evaluation.episodes import GOOD_RATE, Act, RigEvaluator, Stream
from trainer.networks.autograd import one_thread
from trainer.training.job import new_job
from trainer.training.train import new_run

SEEDS = range(100, 105)
RIG, TASK, TRAINING_EPISODE_S = load_rig("cartpole"), "swingup", 4.0
SCREENING, TEST = (24, 0.8), (512, GOOD_RATE)  # rigs, and the share that must succeed
FIRST_TEST_S, TEST_GROWTH = 0.5, 1.05
PATIENCE, TUNED_PATIENCE = 30, 8  # a peer is stopped at this many times Poise's seconds

# The best of a search by hand, on other seeds than these.
TUNED = {
    "envs": 256, "n_steps": 16, "batch_size": 1024, "n_epochs": 8, "learning_rate": 5e-3,
    "gamma": 0.98, "gae_lambda": 0.99, "clip_range": 0.25, "ent_coef": 0.015, "max_grad_norm": 1.0,
    "log_std_init": 0.0, "pi": [32, 32], "vf": [48, 48],
}  # fmt: skip


class Timing(NamedTuple):
    seconds: float
    steps: int
    reached: bool


class Stopwatch:
    def __init__(self, longest_s: float) -> None:
        self._started_s, self._due_s, self._longest_s = time.perf_counter(), FIRST_TEST_S, longest_s
        self.timing: Timing | None = None

    def is_over(self, act: Act, steps: int) -> bool:
        if (seconds := time.perf_counter() - self._started_s) >= self._due_s:
            reached = _succeeds(act, *SCREENING) and _succeeds(act, *TEST)
            if reached or seconds > self._longest_s:
                self.timing = Timing(seconds, steps, reached)
            self._started_s, self._due_s = time.perf_counter() - seconds, seconds * TEST_GROWTH
        return self.timing is not None


def _succeeds(act: Act, rigs: int, rate: float) -> bool:
    with torch.no_grad():
        played = RigEvaluator(act, RIG, TASK).play(rigs, [Stream.EVALUATION, 1], (1 - rate) * rigs)
        return sum(result.success for result in played) >= rate * rigs


def poise(seed: int, longest_s: float = 120, **keys: Any) -> Timing:
    watch = Stopwatch(longest_s)
    with closing(new_run(*new_job([RIG], {"seed": seed} | keys), Path(), None)) as run:
        run.review = lambda row, max_steps: None  # its own tests, for which the stopwatch's stand
        while not watch.is_over(run.learner.deployed, run.learner.steps):
            run.advance(10**9, lambda: False)
    return watch.timing


class SameEpisodes(VecEnv):
    """What Poise trains on, for Stable-Baselines3."""

    render_mode = None

    def __init__(self, envs: int, seed: int) -> None:
        self._env = RigVecEnv([RIG], TASK, envs, np.random.default_rng(seed), TRAINING_EPISODE_S)
        (self._episodes,) = self._env._batches
        shape = self._env.spaces.observation_shape
        super().__init__(envs, Box(-np.inf, np.inf, shape), Box(-1, 1, (1,)))

    def reset(self) -> np.ndarray:
        return self._episodes.observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions.astype(np.float64)

    def step_wait(self) -> tuple:
        step, infos = self._episodes.step(self._actions), [{}] * self.num_envs
        seen, ended = self._episodes.observe(), step.terminated | step.truncated
        for row in np.flatnonzero(ended):
            infos[row] = {
                "terminal_observation": seen[row],
                "TimeLimit.truncated": step.truncated[row],
            }
        if ended.any():
            self._episodes.reset(ended)
            seen = self._episodes.observe()
        return seen, step.rewards, ended, infos

    def get_attr(self, attr_name: str, indices: object = None) -> list:
        return [getattr(self, attr_name)] * self.num_envs

    def close(self, *args: object) -> None:
        pass

    set_attr = env_method = env_is_wrapped = close


class Until(BaseCallback):
    def __init__(self, is_over: Callable[[], bool]) -> None:
        super().__init__()
        self._is_over, self._going = is_over, True

    def _on_rollout_start(self) -> None:
        self._going = not self._is_over()

    def _on_step(self) -> bool:
        return self._going


def _timed(watch: Stopwatch, model: PPO, normalised: Callable = copy.copy) -> Timing:
    def act(observations: np.ndarray) -> np.ndarray:
        return model.predict(normalised(observations), deterministic=True)[0]

    model.learn(10**9, Until(lambda: watch.is_over(act, model.num_timesteps)))
    return watch.timing


def tuned(seed: int, longest_s: float, **changes: Any) -> Timing:
    watch, keys = Stopwatch(longest_s), TUNED | changes
    env = VecNormalize(SameEpisodes(keys.pop("envs"), seed), gamma=keys["gamma"])
    policy = {
        "net_arch": {"pi": keys.pop("pi"), "vf": keys.pop("vf")},
        "activation_fn": torch.nn.ReLU,
        "log_std_init": keys.pop("log_std_init"),
        "optimizer_kwargs": {"fused": True},
    }
    model = PPO("MlpPolicy", env, seed=seed, device="cpu", policy_kwargs=policy, **keys)
    return _timed(watch, model, env.normalize_obs)


def defaults(seed: int, longest_s: float) -> Timing:
    """Eight environments, as in its examples; the number is no setting of its own."""
    watch = Stopwatch(longest_s)
    return _timed(watch, PPO("MlpPolicy", SameEpisodes(8, seed), seed=seed, device="cpu"))


def mujoco_share(own_step: bool) -> float:
    """Of the time that Poise takes to collect and learn."""
    spent_s, advance = [0.0], Plant.advance

    def timed_advance(plant: Plant, *arguments: Any) -> None:
        started_s = time.perf_counter()
        advance(plant, *arguments)
        spent_s[0] += time.perf_counter() - started_s

    with closing(new_run(*new_job([RIG], {}), Path(), None)) as run:
        run.review = lambda row, max_steps: None
        if own_step:
            run._env.use_own_steps()
        run.advance(10**9, lambda: False)  # which loads the compiled code
        Plant.advance, started_s = timed_advance, time.perf_counter()
        for _ in range(20):
            run.advance(10**9, lambda: False)
        Plant.advance = advance
    return spent_s[0] / (time.perf_counter() - started_s)


def main() -> None:
    shares = mujoco_share(own_step=False), mujoco_share(own_step=True)
    tuned(0, 0)  # like that, it leaves nothing for the timed runs to import
    ours, theirs = [], []
    for seed in SEEDS:  # alternately, to meet the same noise
        ours.append(poise(seed))
        theirs.append(tuned(seed, TUNED_PATIENCE * ours[0].seconds))
    ours_s = statistics.median(timing.seconds for timing in ours)
    print_heading("Trainer", "Seconds, by seed", "Median", "Steps, thousands", "Times Poise's")
    _print("Poise", ours, ours_s)
    _print("Stable-Baselines3, tuned", theirs, ours_s)
    untuned = []
    for seed in SEEDS:
        untuned.append(defaults(seed, PATIENCE * ours_s))
        if sum(not timing.reached for timing in untuned) > len(SEEDS) / 2:
            break  # the median is beyond the patience, whatever the rest would do
    _print("Stable-Baselines3, defaults", untuned, ours_s)
    print("MuJoCo takes {:.0%} of Poise's time, or {:.0%} with the model's step.".format(*shares))


def _print(name: str, timings: list[Timing], ours_s: float) -> None:
    median = sorted(timings)[len(SEEDS) // 2]
    if sum(not timing.reached for timing in timings) > len(SEEDS) / 2:
        median = min(timing for timing in timings if not timing.reached)
    each = ", ".join(f"{'' if t.reached else 'over '}{t.seconds:.2f}" for t in timings)
    figures = (
        f"{median.seconds:.2f}",
        f"{median.steps / 1000:.0f}",
        f"{median.seconds / ours_s:.1f}",
    )
    print_row(name, each, *(figure if median.reached else f"over {figure}" for figure in figures))


if __name__ == "__main__":
    with one_thread():
        main()
