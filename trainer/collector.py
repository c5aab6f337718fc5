"""Gathers experience from a batch of episodes into buffers that are allocated once."""

from collections import deque
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from runtime.policy.signals import Flags
from sim.episodes import Episodes


class Rollout(NamedTuple):
    """Each is (ticks, rigs, ...). A state is an observation with the true state beside it."""

    observations: Tensor
    states: Tensor
    actions: Tensor
    rewards: Tensor
    next_states: Tensor  # where the step led, before any reset
    terminated: Tensor
    ended: Tensor  # terminated, or out of time


class Finished(NamedTuple):
    total_reward: float
    ticks: int
    succeeded: bool


class Collector:
    """`turn_over` is told which episodes have ended and which succeeded, before they are reset."""

    def __init__(
        self,
        episodes: Episodes,
        ticks: int,
        turn_over: Callable[[Flags, Flags], None] | None = None,
    ) -> None:
        self._episodes, self._turn_over = episodes, turn_over
        episodes.reset()
        # Staggered, so that every rollout holds all stages of an episode.
        episodes.ticks[:] = episodes.rng.integers(episodes.rules.ticks, size=episodes.rigs)
        self._state = self._look()
        self.observation_size = episodes.observe().shape[1]
        self.state_size = self._state.shape[1]
        self.recent: deque[Finished] = deque(maxlen=episodes.rigs // 2 + 1)
        self._totals = np.zeros(episodes.rigs)
        self._whole = episodes.ticks == 0  # a staggered episode would distort the figures

        shape = (ticks, episodes.rigs)
        states = torch.zeros(*shape, self.state_size)
        self._rollout = Rollout(
            observations=states[..., : self.observation_size],
            states=states,
            actions=torch.zeros(*shape, episodes.motors),
            rewards=torch.zeros(shape),
            next_states=torch.zeros_like(states),
            terminated=torch.zeros(shape, dtype=torch.bool),
            ended=torch.zeros(shape, dtype=torch.bool),
        )

    @torch.no_grad()
    def collect(self, act: Callable[[Tensor], Tensor]) -> Rollout:
        """The next call overwrites what this returns."""
        episodes = self._episodes
        # NumPy views of the same memory, which are quicker to write to.
        arrays = SimpleNamespace(**{k: v.numpy() for k, v in self._rollout._asdict().items()})
        for t in range(len(arrays.states)):
            arrays.states[t] = self._state
            self._rollout.actions[t] = act(self._rollout.observations[t])
            step = episodes.step(np.asarray(arrays.actions[t], np.float64))
            ended = step.terminated | step.truncated
            arrays.next_states[t] = self._state = self._look()
            arrays.rewards[t], arrays.terminated[t] = step.rewards, step.terminated
            arrays.ended[t] = ended
            self._totals += step.rewards
            if ended.any():
                self.recent.extend(
                    Finished(self._totals[i], episodes.ticks[i], step.succeeded[i])
                    for i in np.flatnonzero(ended & self._whole)
                )
                self._totals[ended], self._whole[ended] = 0.0, True
                if self._turn_over:
                    self._turn_over(ended, step.succeeded)
                episodes.reset(ended)
                self._state = self._look()
        return self._rollout

    def _look(self) -> NDArray[np.float32]:
        true_state = self._episodes.true_state().astype(np.float32)
        return np.concatenate([self._episodes.observe(), true_state], axis=1)
