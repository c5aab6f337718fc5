"""From the joints' counts to the observation."""

import math
from collections.abc import Sequence
from operator import mul, sub, truediv
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.rig import Settings
from runtime.signals import floats
from runtime.signals.ramp import ScalarSetpointRamp, SetpointRamp, goal_weights
from runtime.signals.spec import GOAL_KINDS, JOINT_KINDS, Feature, PolicySpec
from runtime.util.arrays import ALL, Floats, Integers, Reals, Rows


class FrameLayout(NamedTuple):
    """A frame is all that can be known at one tick. Several lie end to end, newest first."""

    columns: list[int]  # where each feature is among them
    depth: int  # in frames
    width: int  # of one frame


def frame_layout(spec: PolicySpec, settings: Settings) -> FrameLayout:
    entries = [(kind, name) for kind in JOINT_KINDS for name in settings.joints]
    entries += [(kind, name) for kind in GOAL_KINDS for name in spec.task.goals]
    entries += [("action", name) for name in settings.motors]

    def column(feature: Feature) -> int:
        age = feature.ticks_ago - (feature.kind == "action")
        return age * len(entries) + entries.index((feature.kind, feature.source))

    columns = [column(feature) for feature in spec.features]
    return FrameLayout(columns, max(columns) // len(entries) + 1, len(entries))


def lagged(maths: ModuleType, lag: Reals, way: Reals, moved: Reals, leash: Reals) -> Reals:
    """The error of a goal of speed: by how far its joints trail one that keeps that speed."""
    return maths.clip(lag + way - moved, -leash, leash)


class Observer:
    """Counts are taken from each joint's zero and have the shape (rigs, joints)."""

    def __init__(self, spec: PolicySpec, settings: Settings, rigs: int = 1) -> None:
        self._counts_per_unit = np.array([j.counts_per_unit for j in settings.joints.values()])
        self._rate_hz = settings.board.rate_hz
        self._weights = goal_weights(spec.task, settings)
        self.goals = SetpointRamp(spec.task, settings, rigs)
        self._leashes = np.array([goal.leash for goal in spec.task.goals.values()])
        self._lags = np.zeros((rigs, len(self._leashes)))
        columns, depth, width = frame_layout(spec, settings)
        self._columns, self._frames = np.array(columns), np.zeros((rigs, depth, width))
        self._joints, self._motors = len(settings.joints), len(settings.motors)

    @property
    def positions(self) -> Floats:
        return self._frames[:, 0, : self._joints]

    @property
    def speeds(self) -> Floats:
        return self._frames[:, 0, 3 * self._joints : 4 * self._joints]

    def reset(self, counts: Integers, rows: Rows = ALL) -> None:
        self.goals.reset(counts, rows)
        self._lags[rows] = 0.0
        positions, actions = counts / self._counts_per_unit, np.zeros((len(counts), self._motors))
        self._frames[rows] = self._frame(positions, 0 * positions, actions)[rows, None]

    def update(self, counts: Integers, ticks: Integers, actions: Floats, rows: Rows = ALL) -> None:
        """Takes counts sampled `ticks` after the last, and the actions that answered the last."""
        positions = counts / self._counts_per_unit
        speeds = (positions - self.positions) * (self._rate_hz / ticks[:, None])
        if self._leashes.any():
            ways = self.goals.positions * (ticks[:, None] / self._rate_hz)
            moved = ((positions - self.positions)[..., None] * self._weights).sum(axis=1)
            self._lags[rows] = lagged(np, self._lags, ways, moved, self._leashes)[rows]
        self._frames[rows, 1:] = self._frames[rows, :-1]
        self._frames[rows, 0] = self._frame(positions, speeds, np.clip(actions, -1, 1))[rows]

    def observe(self) -> NDArray[np.float32]:
        everything = self._frames.reshape(len(self._frames), -1)
        return everything.take(self._columns, axis=1).astype(np.float32)

    def _frame(self, q: Floats, speeds: Floats, actions: Floats) -> Floats:
        goals = self.goals.positions
        of_goals = []
        if goals.size:
            errors = np.where(self._leashes, self._lags, goals - q @ self._weights)
            of_goals = [goals, self.goals.speeds, errors]
        return np.concatenate([q, np.sin(q), np.cos(q), speeds, *of_goals, actions], axis=1)


class ScalarObserver:
    """Counts are taken from each joint's zero."""

    def __init__(self, spec: PolicySpec, settings: Settings) -> None:
        self._counts_per_unit = [joint.counts_per_unit for joint in settings.joints.values()]
        self._rate_hz = settings.board.rate_hz
        self._weights = goal_weights(spec.task, settings).T.tolist()
        self.goals = ScalarSetpointRamp(spec.task, settings)
        self._leashes = [goal.leash for goal in spec.task.goals.values()]
        self._lags = [0.0] * len(self._leashes)
        self._columns, self._depth, self._width = frame_layout(spec, settings)
        self._frames = [0.0] * self._depth * self._width  # end to end, newest first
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
            if any(self._leashes):
                self._lag_behind(list(map(sub, self.positions, before)), ticks / self._rate_hz)
            clipped = [floats.clip(action, -1.0, 1.0) for action in actions]
            self._frames = self._frame(clipped) + self._frames[: -self._width]
        else:
            self.goals.reset(counts)
            self._lags = [0.0] * len(self._lags)
            self.speeds = [0 * position for position in self.positions]
            self._frames = self._frame([0.0] * len(actions)) * self._depth
        self.goals.wanted = list(map(float, wanted))

    def observe(self) -> list[float]:
        return [self._frames[column] for column in self._columns]

    def _lag_behind(self, moves: list[float], elapsed_s: float) -> None:
        for g, (weights, leash) in enumerate(zip(self._weights, self._leashes, strict=True)):
            way, moved = self.goals.positions[g] * elapsed_s, sum(map(mul, moves, weights))
            self._lags[g] = lagged(floats, self._lags[g], way, moved, leash)

    def _frame(self, actions: list[float]) -> list[float]:
        q, goals = self.positions, self.goals.positions
        frame = [*q, *map(math.sin, q), *map(math.cos, q), *self.speeds]
        if goals:
            followers = [sum(map(mul, q, weights)) for weights in self._weights]
            errors = map(
                floats.where, map(bool, self._leashes), self._lags, map(sub, goals, followers)
            )
            frame += [*goals, *self.goals.speeds, *errors]
        return frame + actions
