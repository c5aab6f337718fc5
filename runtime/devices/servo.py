"""A hobby servo. Its duty is a share of its speed, so its safe state is to stay where it is."""

import math
from collections.abc import Iterator
from typing import Annotated, Self

from msgspec import Meta

from firmware_protocol.protocol.wiring import Driver
from firmware_protocol.reference.reckoning import (
    LONGEST_SERVO_US,
    SERVO_FRAME_MS,
    SHORTEST_PULSE_US,
)
from runtime.config import Config
from runtime.config.values import Duty
from runtime.devices.actuator import Actuator, Response, Variation
from runtime.devices.pins import Pin, pin_name
from runtime.devices.reckoning import DutyCount

FOLLOWING_S = 0.01  # in simulation. The rest of its lag is counted with that of the ball's sensor
HORN_US_PER_RAD, HORN_US_PER_S = 600.0, 3000.0  # of a servo's own shaft; the second is an MG996R's
ALIKE_RATIOS = (0.85, 1.18)  # to the speed that a policy was trained for

Pulse = Annotated[float, Meta(ge=SHORTEST_PULSE_US, le=LONGEST_SERVO_US)]
PulsePerRad = Annotated[float, Meta(ge=100, le=10_000)]


class ServoPulses(Config, frozen=True):
    pin: Pin
    min_us: Pulse = 1000
    max_us: Pulse = 2000
    # Calibration measures these.
    level_us: Pulse | None = None  # at its joint's zero
    us_per_rad: PulsePerRad = HORN_US_PER_RAD  # of its joint, through any linkage

    def __post_init__(self) -> None:
        if not self.min_us < self.zero_us < self.max_us:
            raise ValueError("min_us, level_us and max_us must rise in that order")

    @property
    def zero_us(self) -> float:
        return self.level_us or (self.min_us + self.max_us) / 2


class Servo(Actuator, frozen=True, kw_only=True):
    KEY = "servo"

    servo: ServoPulses
    max_speed_rad_s: Annotated[float, Meta(ge=0.05, le=30)] | None = None
    max_rms_duty: Duty = 1.0  # its own electronics drive its motor
    max_slew_per_s: Annotated[float, Meta(ge=1, le=1000)] = 1000

    def __post_init__(self) -> None:
        if any(self.dead_bands):
            raise ValueError("a servo's duty has no dead band; delete dead_band_duty")

    @property
    def max_speed(self) -> float:
        return self.max_speed_rad_s or HORN_US_PER_S / self.servo.us_per_rad

    @property
    def imposes_motion(self) -> bool:
        return True

    @property
    def driver(self) -> Driver:
        pins, hz = {"pin": pin_name(self.servo.pin)}, 1000 // SERVO_FRAME_MS
        return Driver(self.KEY, "servo.h", pins, pwm=("pin",), pwm_hz=hz, servo=True)

    @property
    def stop_time_s(self) -> float:
        return 0.0

    def duty_count(self) -> DutyCount:
        return DutyCount.at(self.max_speed)

    def range_rad(self, travel_rad: float) -> tuple[float, float]:
        """As far as its pulses and its joint's travel both allow."""
        pulses, sign = self.servo, -1 if self.reversed else 1
        ends = (
            sign * (us - pulses.zero_us) / pulses.us_per_rad
            for us in (pulses.min_us, pulses.max_us)
        )
        low, high = sorted(math.copysign(min(abs(end), travel_rad / 2), end) for end in ends)
        return low, high

    def response(self, variation: Variation) -> Response:
        """The simulator takes these for each unit of inertia, as it does a stepper's."""
        damping = 1 / FOLLOWING_S
        thrust = self.max_speed * variation.strength_scale * damping
        return Response(0.0, 0.0, thrust, damping, damping, damping)

    def basis(self) -> dict[str, str | bool | float]:
        return {**super().basis(), "us_per_rad": self.servo.us_per_rad}

    def mismatches(self, trained: Self) -> Iterator[str]:
        yield from super().mismatches(trained)
        if not ALIKE_RATIOS[0] <= self.max_speed / trained.max_speed <= ALIKE_RATIOS[1]:
            yield "max_speed"
