"""From the joints' counts to the observation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from runtime.rig import Settings
from runtime.signals.floats import clip
from runtime.signals.ramp import Ramp, advance, follower, goal_weights, ramps_of, restart
from runtime.signals.spec import GOAL_KINDS, JOINT_KINDS, Feature, PolicySpec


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


def add_frame(
    frames: list[float],
    ramps: Sequence[Ramp],
    weights: Sequence[Sequence[float]],
    counts_per_unit: Sequence[float],
    rate_hz: float,
    counts: Sequence[int],
    ticks: int,
    actions: Sequence[float],
) -> None:
    """Takes counts, from each joint's zero, and the actions that answered the last ones.

    They were sampled `ticks` after those, or 0 if they begin an episode. `weights` are by goal.
    """
    joints, goals = len(counts_per_unit), len(ramps)
    of_speeds, of_goals, of_actions = 3 * joints, 4 * joints, 4 * joints + 3 * goals
    width = of_actions + len(actions)
    for i in range(len(frames) - 1, width - 1, -1):
        frames[i] = frames[i - width]
    for j in range(joints):
        position = counts[j] / counts_per_unit[j]
        frames[of_speeds + j] = (position - frames[j]) * (rate_hz / ticks) if ticks else 0.0
        frames[j] = position
        frames[joints + j], frames[2 * joints + j] = math.sin(position), math.cos(position)
    for g, ramp in enumerate(ramps):
        if not ticks:
            restart(ramp, follower(weights[g], frames, 0))
        elif ramp.leash:
            lost = (ramp.position - follower(weights[g], frames, of_speeds)) * ticks / rate_hz
            ramp.error = clip(ramp.error + lost, -ramp.leash, ramp.leash)
        else:
            ramp.error = ramp.position - follower(weights[g], frames, 0)
        frames[of_goals + g], frames[of_goals + goals + g] = ramp.position, ramp.speed
        frames[of_goals + 2 * goals + g] = ramp.error
    for m, action in enumerate(actions):
        frames[of_actions + m] = clip(action, -1.0, 1.0) if ticks else 0.0
    if not ticks:  # as if it had always been so
        for i in range(width, len(frames)):
            frames[i] = frames[i - width]


class Observer:
    def __init__(self, spec: PolicySpec, settings: Settings) -> None:
        self.ramps, self._joints = ramps_of(spec.task, settings), len(settings.joints)
        self._columns, depth, width = frame_layout(spec, settings)
        self._frames = [0.0] * depth * width
        weights = goal_weights(spec.task, settings).T.tolist()
        scales = [joint.counts_per_unit for joint in settings.joints.values()]
        self._state = self._frames, self.ramps, weights, scales, settings.board.rate_hz

    @property
    def positions(self) -> list[float]:
        return self._frames[: self._joints]

    @property
    def speeds(self) -> list[float]:
        return self._frames[3 * self._joints : 4 * self._joints]

    @property
    def goals(self) -> list[float]:
        first = 4 * self._joints
        return self._frames[first : first + len(self.ramps)]

    def catch_up(
        self, counts: Sequence[int], ticks: int, actions: Sequence[float], wanted: Sequence[float]
    ) -> None:
        """As `update`, with the goals moved on by those ticks, and then given new setpoints."""
        for ramp in self.ramps:
            for _ in range(ticks):
                advance(ramp)
        self.update(counts, ticks, actions)
        self.aim(wanted)

    def update(self, counts: Sequence[int], ticks: int, actions: Sequence[float]) -> None:
        add_frame(*self._state, counts, ticks, actions)

    def aim(self, wanted: Sequence[float]) -> None:
        for g, place in enumerate(wanted):
            self.ramps[g].wanted = float(place)

    def observe(self) -> list[float]:
        return [self._frames[column] for column in self._columns]
