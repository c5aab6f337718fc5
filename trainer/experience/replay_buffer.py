"""Transitions to learn from again, in a ring that is allocated once."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.util import MIB
from trainer.experience.rollout import Rollout
from trainer.networks.products import Indices, Singles
from trainer.networks.spaces import Spaces

STORED_BYTES = 64 * MIB  # a checkpoint holds the newest transitions, up to this
PRIORITY_POWER, WEIGHT_POWER, MIN_PRIORITY = 0.6, 0.6, 1e-3


class Transitions(NamedTuple):
    """Each is (samples, ...). One transition may span several steps."""

    states: NDArray[Any]
    actions: Singles
    rewards: Singles  # discounted, and summed over those steps
    next_states: NDArray[Any]
    discounts: Singles  # of the next state's value: 0 after a failure, but not after a time limit


def transitions_of(rollout: Rollout, discount: float, n_steps: int) -> Transitions:
    """From each step its n-step return, cut short by the end of its episode or of the rollout."""
    rewards, next_states = rollout.rewards.copy(), rollout.next_states.copy()
    discounts, going = np.float32(discount) * ~rollout.terminated, ~rollout.ended
    for ahead in range(1, min(n_steps, len(rewards))):
        t, env = going[:-ahead].nonzero()
        rewards[t, env] += discounts[t, env] * rollout.rewards[t + ahead, env]
        next_states[t, env] = rollout.next_states[t + ahead, env]
        discounts[t, env] *= discount * ~rollout.terminated[t + ahead, env]
        going[t, env] = ~rollout.ended[t + ahead, env]
    parts = rollout.states, rollout.actions, rewards, next_states, discounts
    return Transitions(*(part.reshape(-1, *part.shape[2:]) for part in parts))


def transition_bytes(spaces: Spaces) -> int:
    state_bytes = math.prod(spaces.state_shape) * (1 if spaces.is_image else 4)
    return 2 * state_bytes + 4 * (spaces.outputs + 2)


class ReplayBuffer:
    is_uniform = True

    def __init__(self, spaces: Spaces, capacity: int, rng: np.random.Generator) -> None:
        self._capacity, self._rng = capacity, rng
        self._stored_rows = STORED_BYTES // transition_bytes(spaces)
        kind = np.uint8 if spaces.is_image else np.float32
        # Left unwritten, so that the system lends the memory only as it fills.
        states = np.empty((capacity, *spaces.state_shape), kind)
        self._ring = Transitions(
            states,
            np.empty((capacity, spaces.outputs), np.float32),
            np.empty(capacity, np.float32),
            np.empty_like(states),
            np.empty(capacity, np.float32),
        )
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def thin(self, count: int) -> None:
        """Keeps only so many, drawn at random."""
        kept, self._added = self[self.draw(count)[0]], 0
        self.add(kept)

    def add(self, new: Transitions) -> Indices:
        """Returns their rows."""
        count = min(len(new.rewards), self._capacity)
        rows = np.arange(self._added, self._added + count) % self._capacity
        for kept, part in zip(self._ring, new, strict=True):
            kept[rows] = part[len(part) - count :]
        self._added += count
        return rows

    def draw(self, count: int) -> tuple[Indices, Singles]:
        """Rows, and the weight of each in a loss."""
        return self._rng.integers(len(self), size=count), np.ones(count, np.float32)

    def __getitem__(self, rows: Indices) -> Transitions:
        return Transitions(*(part.take(rows, 0) for part in self._ring))

    def update_priorities(self, rows: Indices, errors: Singles) -> None:
        """Takes each row's latest temporal-difference error."""

    def newest(self) -> Transitions:
        first = self._added - min(len(self), self._stored_rows)
        return self[np.arange(first, self._added) % self._capacity]


class PrioritisedReplayBuffer(ReplayBuffer):
    """Draws more often what was last found most wrong (Schaul et al., 2016)."""

    is_uniform = False

    def __init__(self, spaces: Spaces, capacity: int, rng: np.random.Generator) -> None:
        super().__init__(spaces, capacity, rng)
        # A square of priorities with the sum of each line: a tree of two levels, so that NumPy
        # descends it in two steps.
        self._side = side = math.isqrt(capacity - 1) + 1
        self._priorities, self._sums = np.zeros((side, side)), np.zeros(side)
        self._highest = 1.0

    def add(self, new: Transitions) -> Indices:
        rows = super().add(new)
        self._set(rows, self._highest)  # so that each is soon seen once
        return rows

    def draw(self, count: int) -> tuple[Indices, Singles]:
        chances = self._rng.random((2, count, 1))
        lines = _pick(self._sums[None], chances[0])
        places = _pick(self._priorities[lines], chances[1])
        weights = self._priorities[lines, places] ** -WEIGHT_POWER  # undoes most of the bias
        return lines * self._side + places, (weights / weights.mean()).astype(np.float32)

    def update_priorities(self, rows: Indices, errors: Singles) -> None:
        priorities = (np.nan_to_num(np.abs(errors)) + MIN_PRIORITY) ** PRIORITY_POWER
        self._highest = max(self._highest, float(priorities.max()))
        self._set(rows, priorities)

    def _set(self, rows: Indices, priorities: Any) -> None:
        lines, places = np.divmod(rows, self._side)
        self._priorities[lines, places] = priorities
        self._sums[lines] = self._priorities[lines].sum(1)


def _pick(weights: NDArray[np.float64], chances: NDArray[np.float64]) -> NDArray[np.int64]:
    """A column for each chance from 0 to 1, in proportion to its weight."""
    sums = weights.cumsum(1)
    return (sums <= chances * sums[:, -1:]).sum(1)
