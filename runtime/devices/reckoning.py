"""What stands in for the sensor of a servo's joint, or of a wheel with no encoder."""

import math
from typing import Self

from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.wiring import Driver, Estimate
from firmware_protocol.reference.reckoning import DUTY_SUM_SHIFT
from runtime.devices.sensor import Sensor

FULL_COUNTS_PER_S = 1000 * FULL_DUTY / 2**DUTY_SUM_SHIFT


class DutyCount(Sensor, frozen=True):
    """The sum of its motor's duties. It cannot see a load, a slip or a jam."""

    KEY = "duty"

    @classmethod
    def at(cls, full_speed_rad_s: float) -> Self:
        return cls(counts_per_turn=math.tau * FULL_COUNTS_PER_S / full_speed_rad_s)

    @property
    def driver(self) -> Driver:
        return Driver(self.KEY, "", {}, estimate=Estimate.DUTY)
