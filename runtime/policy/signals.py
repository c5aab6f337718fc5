"""From encoder counts to observation, and from action to duty.

These classes keep explicit state, take a leading batch axis and read no clock. The control loop
keeps the same state in plain floats (`single.py`), around the same formulas and layout.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.integers import FULL_DUTY
from runtime.policy.formulas import COMPENSATION_RAMP, GoalLimits, unrounded_duty
from runtime.policy.interface import GOAL_KINDS, JOINT_KINDS, Feature, Interface, Output
from runtime.rig.schema import Settings
from runtime.rig.task import Task

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Rows = Flags | slice
ALL = slice(None)


def goal_weights(task: Task, settings: Settings) -> Floats:
    """(joints, goals): positions times these give what is to follow each goal."""
    shares = [
        [goal.joints.count(name) / len(goal.joints) for goal in task.goals.values()]
        for name in settings.joints
    ]
    return np.array(shares).reshape(len(settings.joints), -1)


class Layout(NamedTuple):
    """A reading is all that can be known at one tick. Several lie end to end, newest first."""

    columns: list[int]  # where each feature is among them
    depth: int  # in readings
    width: int  # of one reading


def reading_layout(interface: Interface, settings: Settings) -> Layout:
    entries = [(kind, name) for kind in JOINT_KINDS for name in settings.joints]
    entries += [(kind, name) for kind in GOAL_KINDS for name in interface.task.goals]
    entries += [("action", name) for name in settings.motors]

    def column(feature: Feature) -> int:
        age = feature.ticks_ago - (feature.kind == "action")
        return age * len(entries) + entries.index((feature.kind, feature.source))

    columns = [column(feature) for feature in interface.features]
    return Layout(columns, max(columns) // len(entries) + 1, len(entries))


class Goals:
    """Each goal as the policy sees it, (rigs, goals).

    It keeps up with a `wanted` place that moves within its speed limit, and sets out after one that
    jumps. So whatever a user does, the policy meets no move that it was not trained on.
    """

    def __init__(self, task: Task, settings: Settings, rigs: int = 1) -> None:
        counts_per_unit = np.array([[joint.counts_per_unit] for joint in settings.joints.values()])
        self._per_count = goal_weights(task, settings) / counts_per_unit
        low, high = np.array([goal.range for goal in task.goals.values()]).reshape(-1, 2).T
        fastest = np.array([goal.max_speed for goal in task.goals.values()])
        self._limits = GoalLimits.of(low, high, fastest, settings.board.rate_hz)
        self.wanted, self._before, self.positions, self.speeds = np.zeros(
            (4, rigs, len(task.goals))
        )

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


class Observer:
    """Counts are taken from each joint's zero and have the shape (rigs, joints)."""

    def __init__(self, interface: Interface, settings: Settings, rigs: int = 1) -> None:
        self._counts_per_unit = np.array([j.counts_per_unit for j in settings.joints.values()])
        self._rate_hz = settings.board.rate_hz
        self._weights = goal_weights(interface.task, settings)
        self.goals = Goals(interface.task, settings, rigs)
        columns, depth, width = reading_layout(interface, settings)
        self._columns, self._readings = np.array(columns), np.zeros((rigs, depth, width))
        self._joints, self._motors = len(settings.joints), len(settings.motors)

    @property
    def positions(self) -> Floats:
        return self._readings[:, 0, : self._joints]

    @property
    def speeds(self) -> Floats:
        return self._readings[:, 0, 3 * self._joints : 4 * self._joints]

    def reset(self, counts: Integers, rows: Rows = ALL) -> None:
        self.goals.reset(counts, rows)
        positions, actions = counts / self._counts_per_unit, np.zeros((len(counts), self._motors))
        self._readings[rows] = self._reading(positions, 0 * positions, actions)[rows, None]

    def update(self, counts: Integers, ticks: Integers, actions: Floats, rows: Rows = ALL) -> None:
        """Takes counts sampled `ticks` after the last, and the actions that answered the last."""
        positions = counts / self._counts_per_unit
        speeds = (positions - self.positions) * (self._rate_hz / ticks[:, None])
        self._readings[rows, 1:] = self._readings[rows, :-1]
        self._readings[rows, 0] = self._reading(positions, speeds, np.clip(actions, -1, 1))[rows]

    def observe(self) -> NDArray[np.float32]:
        everything = self._readings.reshape(len(self._readings), -1)
        return everything.take(self._columns, axis=1).astype(np.float32)

    def _reading(self, q: Floats, speeds: Floats, actions: Floats) -> Floats:
        goals = self.goals.positions
        of_goals = [goals, self.goals.speeds, goals - q @ self._weights] if goals.size else []
        return np.concatenate([q, np.sin(q), np.cos(q), speeds, *of_goals, actions], axis=1)


class ActionMap:
    """Actions, (rigs, outputs) between -1 and 1, to thousandths of duty."""

    def __init__(self, outputs: tuple[Output, ...]) -> None:
        self._max_duty = np.array([output.max_duty for output in outputs])
        self._backwards, self._forwards = np.array([output.dead_band_duty for output in outputs]).T

    def __call__(self, actions: Floats) -> Integers:
        if not np.isfinite(actions).all():  # clipping would let NaN through, or make it full power
            raise ValueError("an action is not a finite number")
        duties = unrounded_duty(np, actions, self._max_duty, self._backwards, self._forwards)
        return np.rint(duties).astype(np.int64)

    def inverse(self, duties: Floats) -> Floats:
        """The actions, (duties, outputs), that give these shares of full duty."""
        knees = np.array([[-1.0], [-COMPENSATION_RAMP], [0.0], [COMPENSATION_RAMP], [1.0]])
        at_knees = self(knees).T / FULL_DUTY
        return np.column_stack([np.interp(duties, known, knees[:, 0]) for known in at_knees])


def action_levels(interface: Interface) -> Floats:
    """(levels, outputs): the actions that give the task's duty levels."""
    return ActionMap(interface.outputs).inverse(np.array(interface.task.duty_levels))


class Chooser:
    """From what a network gives, (rigs, outputs), to `actions`, which stand until its next turn."""

    def __init__(self, interface: Interface, rigs: int = 1) -> None:
        task, self._choices = interface.task, interface.choices
        self._table = action_levels(interface)
        self._rest = task.duty_levels.index(0) if task.stepped else None
        self.actions = np.zeros((rigs, len(interface.outputs)))
        self._levels = np.full(self.actions.shape, self._rest or 0)

    def reset(self, rows: Rows = ALL) -> None:
        self.actions[rows], self._levels[rows] = 0.0, self._rest or 0

    def choose(self, given: Floats, rows: Rows = ALL) -> None:
        """Raises ValueError if it is no action."""
        if not np.isfinite(given).all():
            raise ValueError("an action is not a finite number")
        if not self._choices:
            self.actions[rows] = given[rows]
            return
        if ((given < 0) | (given >= self._choices) | (given % 1 != 0)).any():
            raise ValueError(f"an action is not a whole number from 0 to {self._choices - 1}")
        levels = given.astype(np.int64)
        if self._rest is not None:  # down, stay or up
            levels = np.clip(self._levels + levels - 1, 0, len(self._table) - 1)
        self._levels[rows] = levels[rows]
        self.actions[rows] = np.take_along_axis(self._table, self._levels[rows], axis=0)
