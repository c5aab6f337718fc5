"""Each goal's setpoint as the policy sees it: a ramp within the goal's speed limit.

It keeps up with a `wanted` place that moves within that limit, and sets out after one that jumps.
So whatever a user does, the policy meets no move that it was not trained on.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runtime.rig import Settings, Task
from runtime.signals.floats import clip
from runtime.util.arrays import Floats

GOAL_RAMP_S = 0.2  # a goal takes this long to reach its full speed


@dataclass(slots=True)
class Ramp:
    low: float
    high: float
    fastest: float
    leash: float  # the most by which its joints may trail a goal of speed; 0 for a goal of place
    period_s: float
    wanted: float = 0.0
    before: float = math.inf  # what was wanted one tick earlier
    position: float = 0.0
    speed: float = 0.0
    error: float = 0.0  # by how far its joints trail it, or trail one that keeps its speed


def ramps_of(task: Task, settings: Settings) -> list[Ramp]:
    period_s = 1 / settings.board.rate_hz
    return [Ramp(*goal.range, goal.max_speed, goal.leash, period_s) for goal in task.goals.values()]


def goal_weights(task: Task, settings: Settings) -> Floats:
    """(joints, goals): positions, or speeds, times these give what is to follow each goal."""
    weights = [goal.weights(settings.joints) for goal in task.goals.values()]
    shares = [[each.get(name, 0.0) for each in weights] for name in settings.joints]
    return np.array(shares).reshape(len(settings.joints), -1)


def follower(weights: Sequence[float], values: Sequence[float], first: int) -> float:
    """What is to follow a goal. The joints' positions, or their speeds, begin at `first`."""
    total = 0.0
    for j, weight in enumerate(weights):
        if weight:  # another joint may be NaN
            total += weight * values[first + j]
    return total


def restart(ramp: Ramp, place: float) -> None:
    """A goal sets out from where its joints are, and a goal of speed from zero."""
    ramp.wanted = ramp.position = 0.0 if ramp.leash else place
    ramp.before, ramp.speed, ramp.error = math.inf, 0.0, 0.0


def advance(ramp: Ramp) -> None:
    """By one tick."""
    step = ramp.fastest * ramp.period_s / GOAL_RAMP_S  # of speed
    pace = (ramp.wanted - ramp.before) / ramp.period_s
    best = (pace if abs(pace) <= ramp.fastest else 0.0) + _speed_to(ramp, ramp.wanted, step)
    best = clip(best, _speed_to(ramp, ramp.low, step), _speed_to(ramp, ramp.high, step))
    ramp.speed += clip(best - ramp.speed, -step, step)
    ramp.position += ramp.speed * ramp.period_s
    ramp.before = ramp.wanted


def _speed_to(ramp: Ramp, place: float, step: float) -> float:
    """The most from which it can still stop there."""
    at_once = (place - ramp.position) / ramp.period_s
    most = min(math.sqrt(step * step / 4 + 2 * step * abs(at_once)) - step / 2, ramp.fastest)
    return clip(at_once, -most, most)
