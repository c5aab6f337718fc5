"""An MPU6050, or one of its clones: a gyro and an accelerometer, on the board's I2C pins.

The board makes a pitch and a heading of them. Each is a joint, and the pitch's table describes the
part. The body's axes are forward, left and up, and a positive pitch leans forwards.
"""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import force_setattr

from firmware_protocol.protocol.messages import Fault
from firmware_protocol.protocol.wiring import Driver, Estimate
from firmware_protocol.reference.attitude import ANGLE_SHIFT, MAX_BIAS
from runtime.devices.sensor import Sensor
from runtime.util.arrays import Floats

COUNTS_PER_TURN = 1 << 32 - ANGLE_SHIFT
RATE_PER_RAD_S = math.degrees(65.5)
FILTER_DELAY_S = 0.005
IMU_LAG_S = FILTER_DELAY_S + 0.003  # with the wait on the bus, and for the next reading
KNOWN_IDENTITIES = (0x68, 0x70, 0x72, 0x98)  # WHO_AM_I: of an MPU6050, an MPU6500 and two clones

Component = Annotated[float, Meta(ge=-1, le=1)]
Axis = tuple[Component, Component, Component]
Bias = Annotated[float, Meta(ge=-MAX_BIAS / RATE_PER_RAD_S, le=MAX_BIAS / RATE_PER_RAD_S)]
Gain = Annotated[float, Meta(ge=0.1, le=10)]
Balance = Annotated[float, Meta(ge=-0.5, le=0.5)]

_EXPLANATIONS = {
    Fault.NO_SENSOR: (
        "the MPU6050 does not answer, or does not keep its settings. Check its power, its SDA and "
        "SCL wires, and its address, which is 0x69 if AD0 is high"
    ),
    Fault.FROZEN_SENSOR: (
        "the MPU6050's readings stopped changing. Its supply may dip when the motors start: check "
        "its wires, and fit a capacitor beside it"
    ),
}


class Mpu6050(Sensor, frozen=True, kw_only=True):
    KEY = "mpu6050"
    FLICKER_COUNTS: ClassVar[int] = 20

    measures: Literal["pitch", "heading"]
    address: Literal[0x68, 0x69] = 0x68
    falls_deg: Annotated[float, Meta(ge=10, le=80)] = 45.0
    # Calibration measures these. The axes are the body's, in the sensor's own.
    forward: Axis = (1.0, 0.0, 0.0)
    up: Axis = (0.0, 0.0, 1.0)
    gyro_bias_rad_s: tuple[Bias, Bias, Bias] = (0.0, 0.0, 0.0)
    balance_rad: Balance = 0.0  # the pitch, by those axes, at which it balances
    wobble_gain: Gain = 1.0  # of the plain controller that keeps it up while it is recorded

    def __post_init__(self) -> None:
        if (
            self.counts_per_m
            or self.reversed
            or self.counts_per_turn not in (None, COUNTS_PER_TURN)
        ):
            raise ValueError("an IMU has no counts to state or to reverse; delete that key")
        force_setattr(self, "counts_per_turn", float(COUNTS_PER_TURN))
        if np.linalg.norm(np.cross(self.up, self.forward)) < 0.9:
            raise ValueError("forward and up must have a length of 1, and be at right angles")

    @property
    def is_pitch(self) -> bool:
        return self.measures == "pitch"

    @property
    def is_absolute(self) -> bool:
        return self.is_pitch

    @property
    def driver(self) -> Driver:
        estimate = Estimate.PITCH if self.is_pitch else Estimate.HEADING
        return Driver(self.KEY, "mpu6050.h", {}, i2c_address=self.address, estimate=estimate)

    @property
    def axes(self) -> Floats:
        """Its rows are forward, left and up, of the body as it balances."""
        left = np.cross(self.up, self.forward)
        left, up = left / np.linalg.norm(left), np.divide(self.up, np.linalg.norm(self.up))
        forward, sin, cos = (
            np.cross(left, up),
            math.sin(self.balance_rad),
            math.cos(self.balance_rad),
        )
        return np.array([cos * forward + sin * up, left, cos * up - sin * forward])

    def explain_fault(self, fault: Fault) -> str:
        return _EXPLANATIONS.get(fault, "")
