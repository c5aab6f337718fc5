"""Rests for the motors, as learning drives them far harder and longer than balancing does."""

import math

from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.reference.guards import HEAT_SHIFT
from runtime.rig import Settings
from runtime.robot.robot import Tick

# Duty is averaged as the board's overload guard does it, and again over a time that suits a case.
WINDING_S, CASE_S = 2**HEAT_SHIFT / 1000, 60.0
# Shares of max_rms_duty. An episode starts under the first two, and a reset under the last.
RESTED_SHARES, HOT_SHARE = {WINDING_S: 0.55, CASE_S: 0.75}, 0.7
STOPPING_S = 0.15


class DutyBudget:
    def __init__(self, settings: Settings) -> None:
        self._limits = [FULL_DUTY * motor.max_rms_duty for motor in settings.motors.values()]
        self._heats = {span_s: [0.0] * len(self._limits) for span_s in RESTED_SHARES}
        self._time_s = 0.0

    @property
    def is_rested(self) -> bool:
        return all(max(self._heats[span_s]) <= share**2 for span_s, share in RESTED_SHARES.items())

    @property
    def is_hot(self) -> bool:
        """Even a reset might be too much."""
        return max(self._heats[WINDING_S]) >= HOT_SHARE**2

    @property
    def is_spent(self) -> bool:
        """The board might end the run with a fault before the motor could be stopped."""
        pairs = zip(self._heats[WINDING_S], self._limits, strict=True)
        return any(h + STOPPING_S / WINDING_S * (FULL_DUTY / limit) ** 2 >= 1 for h, limit in pairs)

    def note(self, tick: Tick) -> None:
        elapsed_s, self._time_s = tick.time_s - self._time_s, tick.time_s
        for span_s, heats in self._heats.items():
            share = -math.expm1(-elapsed_s / span_s)
            for m, (duty, limit) in enumerate(zip(tick.state.duties, self._limits, strict=True)):
                heats[m] += share * ((duty / limit) ** 2 - heats[m])
