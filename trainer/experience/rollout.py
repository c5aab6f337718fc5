"""Gathers experience from a batch of episodes into buffers that are allocated once."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.util.arrays import Flags
from trainer.envs.vec_env import VecEnv
from trainer.networks.products import Singles

MIN_RECENT = 20


class Rollout(NamedTuple):
    """Each is (steps, envs, ...). A state is an observation with any privileged one after it."""

    states: NDArray[Any]
    episode_starts: Flags
    actions: Singles
    rewards: Singles
    next_states: NDArray[Any]  # where the step led, before any reset
    terminated: Flags
    ended: Flags  # terminated, or out of time


class Collector:
    def __init__(self, env: VecEnv, steps: int) -> None:
        self._env, self._state = env, env.observe()
        # The return, length and success of the latest episodes that had no head start.
        self.recent = deque[tuple[float, int, float]](maxlen=max(env.size // 2 + 1, MIN_RECENT))
        self._totals, self._starts = np.zeros(env.size), np.ones(env.size, bool)
        self._whole = env.ticks == 0

        shape = (steps, env.size)
        states, next_states = np.zeros((2, steps, *self._state.shape), self._state.dtype)
        starts, terminated, ended = np.zeros((3, *shape), bool)
        actions, rewards = np.zeros((*shape, env.spaces.outputs), "f4"), np.zeros(shape, "f4")
        self._rollout = Rollout(states, starts, actions, rewards, next_states, terminated, ended)

    def collect(
        self, act: Callable[[NDArray[Any], Flags], NDArray[Any]], steps: int | None = None
    ) -> Rollout:
        """`act` takes states and episode starts. The next call overwrites the result."""
        env, rollout = self._env, Rollout._make(part[:steps] for part in self._rollout)
        states, starts, actions, rewards, next_states, terminated, ended = rollout
        for t in range(len(states)):
            states[t], starts[t] = self._state, self._starts
            actions[t] = act(states[t], starts[t])
            step = env.step(actions[t].astype(np.float64))
            ended[t] = self._starts = step.terminated | step.truncated
            next_states[t] = self._state = env.observe()
            rewards[t], terminated[t] = step.rewards, step.terminated
            self._totals += step.rewards
            if rows := self._starts.nonzero()[0].tolist():
                ticks = env.ticks
                for row in rows:  # which are too few for NumPy to be quicker
                    if self._whole[row]:
                        self.recent.append((self._totals[row], ticks[row], step.successes[row]))
                    self._totals[row], self._whole[row] = 0.0, True
                env.reset(self._starts)
                self._state = env.observe()
        return rollout
