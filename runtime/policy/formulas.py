"""The arithmetic of the signals, written once for training's arrays and the loop's floats.

`maths` is numpy for the first, and `runtime.policy.floats` for the second.
"""

from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from firmware_protocol.integers import FULL_DUTY

Reals: TypeAlias = Any  # a float, or an array of them

# Dead-band compensation sets in over this much of the action, so that zero stays zero and noise
# around it doesn't throw the duty from one edge of the band to the other.
COMPENSATION_RAMP = 0.02
GOAL_RAMP_S = 0.2  # a goal takes this long to reach its full speed
# A prod grows until the joint answers, so that it is no harder than need be.
PROD_ACTION_PER_MS = 0.003
MAX_PROD_ACTION = 0.4


def unrounded_duty(
    maths: ModuleType, action: Reals, max_duty: Reals, backwards: Reals, forwards: Reals
) -> Reals:
    """In thousandths. `backwards` and `forwards` are the dead band, and the action is finite."""
    action = maths.clip(action, -1.0, 1.0)
    band = maths.where(action < 0, backwards, forwards)
    onset = maths.clip(action / COMPENSATION_RAMP, -1.0, 1.0)
    return (band * onset + (max_duty - band) * action) * FULL_DUTY


def prod_action(maths: ModuleType, count: Reals, overdue_ms: Reals) -> Reals:
    """Towards the centre, for the motor of a joint at `count`."""
    inwards = maths.where(count > 0, -1.0, 1.0)
    return inwards * maths.minimum(overdue_ms * PROD_ACTION_PER_MS, MAX_PROD_ACTION)


class GoalLimits(NamedTuple):
    low: Reals
    high: Reals
    fastest: Reals
    step: Reals  # of speed, in one tick
    period_s: float

    @classmethod
    def of(cls, low: Reals, high: Reals, fastest: Reals, rate_hz: float) -> "GoalLimits":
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
