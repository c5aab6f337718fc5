"""Each goal's setpoint as the policy sees it: a ramp within the goal's speed limit."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from runtime.rig import Settings, Task
from runtime.signals import floats
from runtime.util.arrays import ALL, Floats, Integers, Reals, Rows

GOAL_RAMP_S = 0.2  # a goal takes this long to reach its full speed


def goal_weights(task: Task, settings: Settings) -> Floats:
    """(joints, goals): positions, or speeds, times these give what is to follow each goal."""
    weights = [goal.weights(settings.joints) for goal in task.goals.values()]
    shares = [[each.get(name, 0.0) for each in weights] for name in settings.joints]
    return np.array(shares).reshape(len(settings.joints), -1)


class RampLimits(NamedTuple):
    low: Reals
    high: Reals
    fastest: Reals
    step: Reals  # of speed, in one tick
    period_s: float

    @classmethod
    def of(cls, low: Reals, high: Reals, fastest: Reals, rate_hz: float) -> "RampLimits":
        period_s = 1 / rate_hz
        return cls(low, high, fastest, fastest * period_s / GOAL_RAMP_S, period_s)

    def advanced(
        self, maths: ModuleType, position: Reals, speed: Reals, wanted: Reals, before: Reals
    ) -> tuple[Reals, Reals]:
        """A goal's position and speed one tick later. `before` was wanted one tick earlier."""
        low, high, fastest, step, period_s = self

        def speed_to(place: Reals) -> Reals:
            """The most from which it can still stop there."""
            at_once = (place - position) / period_s
            safe = maths.sqrt(step * step / 4 + 2 * step * abs(at_once)) - step / 2
            most = maths.minimum(safe, fastest)
            return maths.clip(at_once, -most, most)

        pace = (wanted - before) / period_s
        best = maths.where(abs(pace) <= fastest, pace, 0.0) + speed_to(wanted)
        best = maths.clip(best, speed_to(low), speed_to(high))
        speed = speed + maths.clip(best - speed, -step, step)
        return position + speed * period_s, speed


class SetpointRamp:
    """Each goal as the policy sees it, (rigs, goals).

    It keeps up with a `wanted` place that moves within its speed limit, and sets out after one that
    jumps. So whatever a user does, the policy meets no move that it was not trained on.
    """

    def __init__(self, task: Task, settings: Settings, rigs: int = 1) -> None:
        counts_per_unit = np.array([[joint.counts_per_unit] for joint in settings.joints.values()])
        of_place = [not goal.of_speed for goal in task.goals.values()]  # a speed sets out from zero
        self._per_count = goal_weights(task, settings) / counts_per_unit * of_place
        low, high = np.array([goal.range for goal in task.goals.values()]).reshape(-1, 2).T
        fastest = np.array([goal.max_speed for goal in task.goals.values()])
        self._limits = RampLimits.of(low, high, fastest, settings.board.rate_hz)
        self.wanted, self._before, self.positions, self.speeds = np.zeros((4, rigs, len(low)))

    def reset(self, counts: Integers, rows: Rows = ALL) -> None:
        self.wanted[rows] = self.positions[rows] = counts[rows] @ self._per_count
        self._before[rows], self.speeds[rows] = np.inf, 0.0

    def advance(self) -> None:
        """By one tick."""
        if not self.wanted.size:
            return
        self.positions[:], self.speeds[:] = self._limits.advanced(
            np, self.positions, self.speeds, self.wanted, self._before
        )
        self._before[:] = self.wanted


class ScalarSetpointRamp:
    def __init__(self, task: Task, settings: Settings) -> None:
        rate_hz, goals = settings.board.rate_hz, task.goals.values()
        self._limits = [RampLimits.of(*goal.range, goal.max_speed, rate_hz) for goal in goals]
        self._batch = SetpointRamp(task, settings)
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
