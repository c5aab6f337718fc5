"""A task of rig.toml, worked out on true state: how long it lasts, and what it pays."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from runtime.rig import Rig, Task
from runtime.rig.board_setup import stop_time_s
from runtime.rig.schema.terms import Reward
from runtime.task.conditions import Conditions, Shape, Term, holds, measure, termination_due
from runtime.task.state import TaskState
from runtime.task.values import ZERO, Values
from runtime.util.arrays import ALL, Flags, Floats, Integers, Reals, Rows
from sim.compiling import Records, per_rig, records

BALANCED_RAD, BALANCED_SHARE = 0.25, 0.1  # the usual widths of `balanced`; the share is of a reach
AT_GOAL_SHARE = 0.05  # of the goal's range
EDGE_FROM = 0.6  # of the reach: where the `edge` term begins


class Curve(IntEnum):
    """Of what a term measures, less its `centre` and over its `width`."""

    LINEAR = 0
    SQUARE = 1
    BUMP = 2
    UPRIGHT = 3
    EDGE = 4
    # These measure nothing.
    DUTY_CHANGE = 5
    SUCCESS = 6
    ALIVE = 7


@dataclass
class Payment:
    curve: int
    weight: float
    width: float = 1.0
    centre: float = 0.0
    speed: int = ZERO  # among the values; what is measured is taken `ahead_s` further at it
    ahead_s: float = 0.0


class Verdict(NamedTuple):
    rewards: Floats
    on_target: Flags  # (rows, success terms), whatever the time
    terminations: Integers  # indices into TERMINATIONS


class TaskRules:
    """`practice_s` is for training: episodes no longer than that."""

    def __init__(self, rig: Rig, task: Task, rigs: int, practice_s: float | None = None) -> None:
        self.task, self._settings = task, rig.settings
        self._values = Values(rig, task.goals, task.functions)
        self._conditions = conditions = Conditions(rig, task, self._values)
        paid = [pair for reward in task.rewards for pair in self._paid(reward)]
        self._tables = (
            records(Term, conditions.successes),
            records(Term, conditions.ends),
            records(Term, [term for term, _ in paid]),
            records(Payment, [payment for _, payment in paid]),
            np.reshape(conditions.weights, (-1, len(rig.settings.joints))),
        )
        self._since_s = np.full((rigs, len(conditions.ends)), np.inf)
        self.failure_reward = float(sum(r.weight for r in task.rewards if r.term == "failure"))
        length_s, from_s = task.episode_s, np.array([term.from_s for term in task.successes])
        if practice_s and practice_s < length_s:
            length_s, from_s = practice_s, np.minimum(from_s, 0.9 * practice_s)
        rate_hz = rig.settings.board.rate_hz
        self.ticks = round(length_s * rate_hz)
        self.from_ticks = np.rint(from_s * rate_hz)  # for each success term
        self.judged_from = int(self.from_ticks.max())

    def reset(self, rows: Rows = ALL) -> None:
        self._since_s[rows] = np.inf

    def judge(self, state: TaskState, changes: Floats) -> Verdict:
        """Takes the next tick of each rig; or, if there is one rig, any number of its ticks.

        `changes` are the duties' steps since the tick before, (rows, motors).
        """
        rows, terms = len(changes), len(self.from_ticks)
        found = Verdict(np.empty(rows), np.empty((rows, terms), bool), np.empty(rows, np.int64))
        changes = np.ascontiguousarray(changes)
        _judge(*found, *self._tables, self._since_s, state.time_s, self._values.of(state), changes)
        return found

    def _paid(self, reward: Reward) -> Iterator[tuple[Term, Payment]]:
        values, weight, nothing = self._values, reward.weight, Term(Shape.SIGNED, ZERO)
        if reward.function:
            yield (
                Term(Shape.SIGNED, values.function(reward.function)),
                Payment(Curve.LINEAR, weight),
            )
        elif reward.joint:
            yield self._of_joint(reward, reward.joint)
        elif reward.goal:
            error = self._conditions.goal_error(reward.goal)
            low, high = self.task.goals[reward.goal].range
            if reward.term == "at_goal":
                width = reward.width or AT_GOAL_SHARE * (high - low)
                yield error, Payment(Curve.BUMP, weight, width)
            else:
                yield error, Payment(Curve.LINEAR, weight, high - low)
        elif reward.term == "duty":
            for motor in values.motors:
                yield Term(Shape.SIGNED, values.duty(motor)), Payment(Curve.SQUARE, weight)
        elif reward.term == "grip" and (grasp := self.task.grasp):
            width, centre = 2 * (grasp.max_grip_duty - grasp.grip_duty), 2 * grasp.grip_duty
            yield self._conditions.squeeze(), Payment(Curve.BUMP, weight, width, centre)
        elif reward.term != "failure":
            yield nothing, Payment(Curve[str(reward.term).upper()], weight)

    def _of_joint(self, reward: Reward, name: str) -> tuple[Term, Payment]:
        joint, weight, speed = self._settings.joints[name], reward.weight, self._values.speed(name)
        position = Term(Shape.SIGNED, self._values.position(name))
        match reward.term:
            case "upright":
                return position, Payment(Curve.UPRIGHT, weight)
            case "balanced":
                width = reward.width or (
                    BALANCED_SHARE * joint.reach if joint.slides else BALANCED_RAD
                )
                return self._conditions.from_zero(name), Payment(Curve.BUMP, weight, width)
            case "offset":
                return position, Payment(Curve.SQUARE, weight, joint.reach)
            case "edge":  # of where it would stop, as the travel guard reckons it
                stop_s = stop_time_s(self._settings, name)
                return position, Payment(Curve.EDGE, weight, joint.reach, 0.0, speed, stop_s)
            case _:
                return Term(Shape.SIGNED, speed), Payment(Curve.SQUARE, weight, joint.max_speed)


def _paid_for(curve: int, x: float, changes: Floats, on_target: bool) -> float:
    if curve == Curve.LINEAR:
        return x
    if curve == Curve.SQUARE:
        return x * x
    if curve == Curve.BUMP:
        return math.exp(-x * x)
    if curve == Curve.UPRIGHT:
        return (1 + math.cos(x)) / 2
    if curve == Curve.EDGE:
        return (max(abs(x) - EDGE_FROM, 0.0) / (1 - EDGE_FROM)) ** 2
    if curve == Curve.DUTY_CHANGE:
        total = 0.0
        for change in changes:
            total += change * change
        return total
    return 1.0 if curve == Curve.ALIVE or on_target else 0.0


@per_rig
def _judge(
    rewards: Floats,
    on_target: Flags,
    terminations: Integers,
    successes: Records,
    ends: Records,
    measured: Records,
    payments: Records,
    weights: Reals,
    since_s: Floats,
    time_s: Floats,
    table: Reals,
    changes: Floats,
) -> None:
    for r in range(len(rewards)):
        values, all_hold, total = table[:, r], True, 0.0
        for s, term in enumerate(successes):
            on_target[r, s] = holds(term, values, weights)
            all_hold &= on_target[r, s]
        own_s = since_s[r % len(since_s)]
        terminations[r] = termination_due(ends, own_s, values, weights, time_s[r])
        for p, payment in enumerate(payments):
            x = measure(measured[p], values, weights) + payment.ahead_s * values[payment.speed]
            x = (x - payment.centre) / payment.width
            total += payment.weight * _paid_for(payment.curve, x, changes[r], all_hold)
        rewards[r] = total
