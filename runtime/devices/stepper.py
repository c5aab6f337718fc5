"""A stepper motor behind a STEP and DIR driver. Its duty is a share of its greatest acceleration.

Its safe state is to slow down at that acceleration, and then to hold.
"""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple, Self

from msgspec import Meta

from firmware_protocol.protocol.wiring import Driver
from runtime.config import Config
from runtime.config.values import Duty
from runtime.devices.actuator import Actuator, Response, Variation
from runtime.devices.pins import Pin, pin_name
from runtime.devices.sensor import RULER_SHARE, Sensor

MICROSTEP_RATIOS = tuple(2.0**power for power in range(-5, 6))
ALIKE_RATIOS = (0.85, 1.18)  # to the limits that a policy was trained for
REACTION_S = 0.005

WHEEL_M_S, WHEEL_M_S2 = 1.0, 10.0  # where rig.toml gives none: about all that a tyre can grip

StepsPerM = Annotated[float, Meta(ge=100, le=1e7)]
StepsPerTurn = Annotated[float, Meta(ge=16, le=1e6)]
Speed = Annotated[float, Meta(ge=0.01, le=1000)]
Acceleration = Annotated[float, Meta(ge=0.1, le=10_000)]


class Limits(NamedTuple):
    speed: float
    acceleration: float


# Where rig.toml gives none: those before a calibration, and the most that one tries.
CAUTIOUS = {"m": Limits(0.7, 7.0), "rad": Limits(6.0, 60.0)}
AMPLE = {"m": Limits(1.3, 16.0), "rad": Limits(11.0, 130.0)}


class StepperDriver(Config, frozen=True):
    step: Pin
    dir: Pin
    enable: Pin | None = None
    steps_per_m: StepsPerM | None = None  # pulses, so microsteps count
    steps_per_turn: StepsPerTurn | None = None
    enable_high: bool = False
    pulse_us: Annotated[int, Meta(ge=2, le=20)] = 5

    def __post_init__(self) -> None:
        if (self.steps_per_m is None) == (self.steps_per_turn is None):
            raise ValueError("give steps_per_m if the joint slides, or else steps_per_turn")


class Stepper(Actuator, frozen=True, kw_only=True):
    KEY = "stepper"

    stepper: StepperDriver
    max_speed_m_s: Speed | None = None
    max_speed_rad_s: Speed | None = None
    max_acceleration_m_s2: Acceleration | None = None
    max_acceleration_rad_s2: Acceleration | None = None
    max_rms_duty: Duty = 1.0  # it draws as much current at rest

    def __post_init__(self) -> None:
        other = "rad" if self.unit == "m" else "m"
        for key, right in zip(self._limit_keys(other), self.limit_keys, strict=True):
            if getattr(self, key):
                raise ValueError(f"{key} disagrees with {self.scale_key}; use {right}")
        if any(self.dead_bands):
            raise ValueError("a stepper has no dead band; delete dead_band_duty")

    @property
    def unit(self) -> str:
        return "m" if self.stepper.steps_per_m else "rad"

    @property
    def scale_key(self) -> str:
        return "steps_per_m" if self.unit == "m" else "steps_per_turn"

    @property
    def scale(self) -> float:
        return getattr(self.stepper, self.scale_key)

    @property
    def steps_per_unit(self) -> float:
        return self.scale if self.unit == "m" else self.scale / math.tau

    @staticmethod
    def _limit_keys(unit: str) -> tuple[str, str]:
        return f"max_speed_{unit}_s", f"max_acceleration_{unit}_s2"

    @property
    def limit_keys(self) -> tuple[str, str]:
        return self._limit_keys(self.unit)

    def limits_or(self, usual: dict[str, Limits]) -> Limits:
        pairs = zip(self.limit_keys, usual[self.unit], strict=True)
        return Limits(*(getattr(self, key) or default for key, default in pairs))

    @property
    def max_speed(self) -> float:
        return self.limits_or(CAUTIOUS).speed

    @property
    def max_acceleration(self) -> float:
        return self.limits_or(CAUTIOUS).acceleration

    @property
    def imposes_motion(self) -> bool:
        return True

    @property
    def driver(self) -> Driver:
        wired = self.stepper
        given = {"step": wired.step, "dir": wired.dir, "enable": wired.enable}
        pins = {role: pin_name(pin) for role, pin in given.items() if pin is not None}
        return Driver(self.KEY, "", pins, steps=True, options=(+wired.enable_high, wired.pulse_us))

    @property
    def stop_time_s(self) -> float:
        return min(self.max_speed / self.max_acceleration / 2 + REACTION_S, 1.0)

    def response(self, variation: Variation) -> Response:
        """The simulator takes a stepper's force for the acceleration that it imposes."""
        return Response(0.0, 0.0, self.max_acceleration, 0.0, 0.0, 0.0)

    def basis(self) -> dict[str, str | bool | float]:
        return {**super().basis(), self.scale_key: self.scale}

    def mismatches(self, trained: Self) -> Iterator[str]:
        yield from super().mismatches(trained)
        low, high = ALIKE_RATIOS
        if not low <= self.max_acceleration / trained.max_acceleration <= high:
            yield "max_acceleration"
        if self.max_speed < low * trained.max_speed:
            yield "max_speed"

    def rounded_scale(self, measured: float, tolerance: float = RULER_SHARE) -> float:
        """Pulleys and gears are exact, so it is most likely only the microsteps that are wrong."""
        nearest = min(MICROSTEP_RATIOS, key=lambda r: abs(math.log(r * self.scale / measured)))
        near = abs(nearest * self.scale / measured - 1) <= tolerance
        return nearest * self.scale if near else round(measured, 1)

    def step_count(self) -> "StepCount":
        wired = self.stepper
        scales = {"counts_per_m": wired.steps_per_m, "counts_per_turn": wired.steps_per_turn}
        return StepCount(reversed=self.reversed, **scales)


class StepCount(Sensor, frozen=True):
    """Stands in for the sensor of a stepper's joint that has none. It cannot see lost steps."""

    KEY = "steps"

    @property
    def driver(self) -> Driver:
        return Driver(self.KEY, "steps.h", {}, steps=True)

    def explain_scale(self, measured: float) -> str | None:
        if (ratio := measured / self.scale) in MICROSTEP_RATIOS and ratio != 1:
            return f"the driver makes {ratio:g} times the microsteps that rig.toml supposes"
        return super().explain_scale(measured)
