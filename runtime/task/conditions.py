"""Whether a task's success terms hold, and whether one of its terminations has come."""

import math
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.rig import Rig
from runtime.rig.mjcf import joint_names, parse_model
from runtime.rig.schema.task import Task
from runtime.rig.schema.terms import End, Success
from runtime.signals.observation import Observer
from runtime.signals.ramp import follower, goal_weights
from runtime.task.functions import load_functions
from runtime.task.state import Measured, TaskState, by_name, tilt_rad
from runtime.task.values import ZERO, Values
from runtime.util import BadInput
from runtime.util.arrays import Flags

TERMINATIONS = ("", "episode_end", "drop", "grip_overload")
EPISODE_END, DROP, GRIP_OVERLOAD = 1, 2, 3
LET_GO_S = 0.5  # longer than it takes to close on the object
LET_GO_SHARE = 0.9  # of closed_m's lowest
OVERLOAD_S = 0.1
ROUNDING_S = 1e-9
Weights = Sequence[Sequence[float]]  # by goal, then by joint


class Shape(IntEnum):
    """What a term makes of the difference between two values."""

    SIGNED = 0
    SIZE = 1
    TILT = 2
    IS_ZERO = 3
    GOAL_ERROR = 4  # the second value is the first of those that follow the goal


@dataclass(slots=True)
class Term:
    """A success term holds up to its limit, and a termination beyond it."""

    shape: int
    first: int  # among the `Values`
    second: int = ZERO
    goal: int = 0
    limit: float = 0.0
    termination: int = 0  # an index into TERMINATIONS
    for_s: float = 0.0  # that the termination must hold


def measure(term: Term, values: Sequence[float], weights: Weights) -> float:
    if term.shape == Shape.GOAL_ERROR:
        return abs(values[term.first] - follower(weights[term.goal], values, term.second))
    difference = values[term.first] - values[term.second]
    if term.shape == Shape.TILT:
        return tilt_rad(difference)
    if term.shape == Shape.SIZE:
        return abs(difference)
    if term.shape == Shape.IS_ZERO:
        return 1.0 if difference == 0 else 0.0
    return difference


def holds(term: Term, values: Sequence[float], weights: Weights) -> bool:
    size = measure(term, values, weights)
    return size > term.limit if term.termination else size <= term.limit


def termination_due(
    ends: Sequence[Term],
    since_s: MutableSequence[float],
    values: Sequence[float],
    weights: Weights,
    time_s: float,
) -> int:
    """An index into TERMINATIONS. `since_s` is when each began to hold, or else infinity."""
    due = 0
    for e, end in enumerate(ends):
        since_s[e] = min(since_s[e], time_s) if holds(end, values, weights) else math.inf
        if time_s - since_s[e] >= end.for_s - ROUNDING_S:
            due = max(due, end.termination)
    return due


class Conditions:
    """A task's terms. `values` may have other functions too, and the goals in any order."""

    def __init__(self, rig: Rig, task: Task, values: Values | None = None) -> None:
        self._task, self._settings = task, rig.settings
        self.values = values = values or Values(rig, task.goals, functions_of(task))
        by_goal = dict(zip(task.goals, goal_weights(task, rig.settings).T.tolist(), strict=True))
        self.weights = [by_goal[name] for name in values.goals]
        self.successes = list(map(self._term, task.successes))
        self.ends = [
            replace(self._term(end), termination=EPISODE_END, for_s=end.for_s) for end in task.ends
        ]
        if grasp := task.grasp:
            first, second = map(values.position, grasp.fingers)
            least_m, most_m = LET_GO_SHARE * grasp.closed_m[0], grasp.closed_m[1]
            overload = replace(self.squeeze(), termination=GRIP_OVERLOAD, for_s=OVERLOAD_S)
            self.ends += [
                Term(Shape.SIGNED, first, second, limit=most_m, termination=DROP),
                Term(Shape.SIGNED, second, first, limit=-least_m, termination=DROP, for_s=LET_GO_S),
                replace(overload, limit=2 * grasp.max_grip_duty),
            ]

    def squeeze(self) -> Term:
        """Twice the duty with which the fingers grip."""
        assert self._task.grasp
        motor_of = {motor.joint: name for name, motor in self._settings.motors.items()}
        first, second = (self.values.duty(motor_of[finger]) for finger in self._task.grasp.fingers)
        return Term(Shape.SIGNED, first, second)

    def goal_error(self, name: str) -> Term:
        values = self.values
        followed = values.speed if self._task.goals[name].of_speed else values.position
        first_joint = followed(values.joints[0])
        return Term(Shape.GOAL_ERROR, values.goal(name), first_joint, values.goals.index(name))

    def from_zero(self, joint: str) -> Term:
        shape = Shape.SIZE if self._settings.joints[joint].travel else Shape.TILT
        return Term(shape, self.values.position(joint))

    def on_target(self, state: TaskState) -> Flags:
        """(rows, success terms), whatever the time."""
        return self._holding(self.successes, self._task.successes, state)

    def terminations_holding(self, state: TaskState) -> Flags:
        """(rows, terminations): whether each one's condition holds now, however briefly."""
        return self._holding(self.ends, self._task.ends, state)

    def _holding(
        self, terms: list[Term], written: Iterable[Success | End], state: TaskState
    ) -> Flags:
        rows = self.values.of(state, [each.function for each in written]).T
        found = (
            [holds(t, row, self.weights) for t in terms] for row in map(np.ndarray.tolist, rows)
        )
        return np.fromiter(found, (bool, (len(terms),)), len(rows))

    def _term(self, test: Success | End) -> Term:
        if test.function:
            shape = Shape.IS_ZERO if isinstance(test, Success) else Shape.SIZE
            return Term(shape, self.values.function(test.function))
        if test.joint is None:
            term = self.goal_error(test.goal or "")
        elif test.limit.of_speed:
            term = Term(Shape.SIZE, self.values.speed(test.joint))
        else:
            term = self.from_zero(test.joint)
        return replace(term, limit=test.limit.value)


def functions_of(task: Task) -> list[str]:
    """Those of its conditions. Its rewards may have others."""
    tests: tuple[Success | End, ...] = (*task.successes, *task.ends)
    return [test.function for test in tests if test.function]


def unmeasured(rig: Rig, task: Task, terms: Iterable[Success | End]) -> Iterator[str]:
    """A sentence for each function that reads a joint which only the simulator knows."""
    kinds = {t.function: "end" if isinstance(t, End) else "success" for t in terms if t.function}
    for name, function in load_functions(rig, kinds).items():
        modelled = joint_names(parse_model(rig.model_path, rig.model_xml))
        joints, goals, motors = (
            by_name(names, np.zeros((1, len(names))))
            for names in (rig.settings.joints, task.goals, rig.settings.motors)
        )
        measured = Measured(modelled, joints)
        with suppress(BadInput):  # which is raised again where the function is used
            function(TaskState(np.zeros(1), measured, measured, goals, motors))
        if measured.missed:
            yield (
                f"No sensor gives {' or '.join(sorted(measured.missed))}, so on a rig the task's "
                f"{kinds[name]} {name} reads NaN and cannot work. Give it a sensor in rig.toml, "
                "or use only joints that have one"
            )


class EpisodeJudge:
    """Judges a run tick by tick. `goals` names them in the observer's order."""

    def __init__(self, rig: Rig, task: Task, goals: Iterable[str]) -> None:
        self._task, self._values = task, Values(rig, goals, functions_of(task))
        self._terms = Conditions(rig, task, self._values)
        self._modelled = joint_names(parse_model(rig.model_path, rig.model_xml))
        self.reset()

    def reset(self) -> None:
        self._since_s = [math.inf] * len(self._terms.ends)

    def termination(self, time_s: float, observer: Observer, duties: Sequence[int]) -> str:
        """Its name, if one has come. Call it once for each tick, with the last command."""
        if not (ends := self._terms.ends):
            return ""
        row = self._row(self._task.ends, time_s, observer, duties)
        return TERMINATIONS[termination_due(ends, self._since_s, row, self._terms.weights, time_s)]

    def on_target(self, time_s: float, observer: Observer, duties: Sequence[int]) -> bool:
        """Whether every success term holds."""
        row = self._row(self._task.successes, time_s, observer, duties)
        return all(holds(term, row, self._terms.weights) for term in self._terms.successes)

    def _row(
        self,
        written: Iterable[Success | End],
        time_s: float,
        observer: Observer,
        duties: Sequence[int],
    ) -> list[float]:
        values, shares = self._values, [duty / FULL_DUTY for duty in duties]
        if not values.functions:
            return [0.0, *observer.positions, *observer.speeds, *observer.goals, *shares]
        state = TaskState(  # in arrays, as the user's functions are promised
            np.array([time_s]),
            Measured(self._modelled, by_name(values.joints, np.array([observer.positions]))),
            Measured(self._modelled, by_name(values.joints, np.array([observer.speeds]))),
            by_name(values.goals, np.array([observer.goals])),
            by_name(values.motors, np.array([shares])),
        )
        return values.of(state, [each.function for each in written])[:, 0].tolist()
