"""The signals of one rig, in plain floats: on arrays this small, NumPy's calls are all overhead.

Each class keeps the state of its namesake for a batch, and shares its formulas. The tests hold the
two equal, bit for bit.
"""

import math
from collections.abc import Sequence
from operator import getitem, mul, sub, truediv

import numpy as np

from runtime.policy import floats
from runtime.policy.formulas import GoalLimits, prod_action, unrounded_duty
from runtime.policy.interface import Interface, Output
from runtime.policy.prod import STILL_MS, UNANSWERED_MS, is_prodded
from runtime.policy.signals import Goals, action_levels, goal_weights, reading_layout
from runtime.rig.schema import Settings
from runtime.rig.task import Task


class SingleGoals:
    def __init__(self, task: Task, settings: Settings) -> None:
        rate_hz, goals = settings.board.rate_hz, task.goals.values()
        self._limits = [GoalLimits.of(*goal.range, goal.max_speed, rate_hz) for goal in goals]
        self._batch = Goals(task, settings)
        self.reset([0] * len(settings.joints))

    def reset(self, counts: Sequence[int]) -> None:
        self._batch.reset(np.array([counts]))  # as its matrix product may round in its own way
        self.positions: list[float] = self._batch.positions[0].tolist()
        self.speeds = [0.0] * len(self._limits)
        self.wanted, self._before = self.positions.copy(), [math.inf] * len(self._limits)

    def advance(self, ticks: int) -> None:
        for _ in range(ticks):
            for g, limits in enumerate(self._limits):
                self.positions[g], self.speeds[g] = limits.advanced(
                    floats, self.positions[g], self.speeds[g], self.wanted[g], self._before[g]
                )
            self._before = self.wanted


class SingleObserver:
    """Counts are taken from each joint's zero."""

    def __init__(self, interface: Interface, settings: Settings) -> None:
        self._counts_per_unit = [joint.counts_per_unit for joint in settings.joints.values()]
        self._rate_hz = settings.board.rate_hz
        self._weights = goal_weights(interface.task, settings).T.tolist()
        self.goals = SingleGoals(interface.task, settings)
        self._columns, self._depth, self._width = reading_layout(interface, settings)
        self._readings = [0.0] * self._depth * self._width  # end to end, newest first
        self.positions = self.speeds = [0.0] * len(settings.joints)

    def catch_up(
        self, counts: Sequence[int], ticks: int, actions: list[float], wanted: Sequence[float]
    ) -> None:
        """Takes a state that comes `ticks` after the last, or 0 if it is the first."""
        before, self.positions = self.positions, list(map(truediv, counts, self._counts_per_unit))
        if ticks:
            if self.goals.positions:
                self.goals.advance(ticks)
            per_s = self._rate_hz / ticks
            self.speeds = [moved * per_s for moved in map(sub, self.positions, before)]
            clipped = [floats.clip(action, -1.0, 1.0) for action in actions]
            self._readings = self._reading(clipped) + self._readings[: -self._width]
        else:
            self.goals.reset(counts)
            self.speeds = [0 * position for position in self.positions]
            self._readings = self._reading([0.0] * len(actions)) * self._depth
        self.goals.wanted = list(map(float, wanted))

    def observe(self) -> list[float]:
        return [self._readings[column] for column in self._columns]

    def _reading(self, actions: list[float]) -> list[float]:
        q, goals = self.positions, self.goals.positions
        reading = [*q, *map(math.sin, q), *map(math.cos, q), *self.speeds]
        if goals:
            followers = [sum(map(mul, q, weights)) for weights in self._weights]
            reading += [*goals, *self.goals.speeds, *map(sub, goals, followers)]
        return reading + actions


class SingleChooser:
    def __init__(self, interface: Interface) -> None:
        task, motors = interface.task, len(interface.outputs)
        self._choices, self._stepped = interface.choices, task.stepped
        self._tables = action_levels(interface).T.tolist()
        self._levels = [task.duty_levels.index(0) if task.stepped else 0] * motors
        self.actions = [0.0] * motors

    def choose(self, given: list[float]) -> None:
        """Raises ValueError if it is no action."""
        if not all(map(math.isfinite, given)):
            raise ValueError("an action is not a finite number")
        if not self._choices:
            self.actions = given
            return
        if not all(choice in range(self._choices) for choice in given):
            raise ValueError(f"an action is not a whole number from 0 to {self._choices - 1}")
        for m, table in enumerate(self._tables):
            level = self._levels[m] + given[m] - 1 if self._stepped else given[m]
            self._levels[m] = int(floats.clip(level, 0, len(table) - 1))
        self.actions = list(map(getitem, self._tables, self._levels))


class SingleProd:
    def __init__(self, settings: Settings) -> None:
        joints = enumerate(settings.joints.values())
        self._still_ms = {j: 0 for j, joint in joints if is_prodded(joint)}
        self._driven = [list(settings.joints).index(name) for name in settings.driven_joints]
        self._period_ms = settings.board.period_ms
        self._counts: Sequence[int] = [0] * len(settings.joints)

    @property
    def unanswered(self) -> list[int]:
        """The joints whose encoders a prod has shown to be dead."""
        return [j for j, ms in self._still_ms.items() if ms >= STILL_MS + UNANSWERED_MS]

    def update(self, counts: Sequence[int], ticks: int) -> None:
        """Takes a state that comes `ticks` after the last, or 0 if it is the first."""
        for j, still_ms in self._still_ms.items():
            still = counts[j] == self._counts[j]
            self._still_ms[j] = (still_ms + self._period_ms * ticks) * still
        self._counts = tuple(counts)

    def override(self, actions: list[float]) -> list[float]:
        """The actions, which are finite, or else the push that is due."""
        if (overdue_ms := max((0, *self._still_ms.values())) - STILL_MS) <= 0:
            return actions
        return [prod_action(floats, self._counts[j], overdue_ms) for j in self._driven]


def duty_of(output: Output, action: float) -> int:
    """In thousandths."""
    return round(unrounded_duty(floats, action, output.max_duty, *output.dead_band_duty))
