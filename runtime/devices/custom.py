"""Sensors and motors whose drivers are the user's own, in the rig's devices.cpp."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from msgspec import Meta

from firmware_protocol.protocol.messages import Fault
from firmware_protocol.protocol.wiring import CUSTOM, Driver
from runtime.devices.actuator import BRAKING_STOP_S, COASTING_STOP_S, Actuator, Response, Variation
from runtime.devices.pins import Pin, pin_name
from runtime.devices.sensor import Sensor

FLICKER_PER_NOISE = 6  # the range of a second's readings, in standard deviations


class CustomSensor(Sensor, frozen=True):
    KEY = CUSTOM

    noise_counts: Annotated[float, Meta(ge=0, le=100)] = 0.0  # their standard deviation at rest

    @property
    def FLICKER_COUNTS(self) -> int:  # type: ignore[override]
        return 1 + round(FLICKER_PER_NOISE * self.noise_counts)

    @property
    def NOISE_COUNTS(self) -> float:  # type: ignore[override]
        return self.noise_counts

    @property
    def driver(self) -> Driver:
        return Driver(CUSTOM, "", {})

    def explain_fault(self, fault: Fault) -> str:
        problem = "its read function in devices.cpp keeps giving false. Check the sensor's wires"
        return problem * (fault == Fault.ENCODER_ERRORS)

    def diagnose(self, span_counts: int) -> str | None:
        if span_counts > 2 * self.FLICKER_COUNTS:
            return None
        return "its counts hardly changed. Check its wires, and its read function in devices.cpp"

    def rounded_scale(self, measured: float, error: float) -> float:
        is_stated = abs(measured - self.scale) <= error
        return self.scale if is_stated else super().rounded_scale(measured, error)


class CustomMotor(Actuator, frozen=True):
    """A duty is a share of the supply's voltage, and a torque a share of the greatest."""

    KEY = CUSTOM

    custom: Literal["duty", "torque"]
    enable_pin: Pin | None = None  # high only while it is driven
    brakes: bool = True  # a duty motor that has no duty is shorted

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.takes_torque and self.free_speed:
            raise ValueError("a motor that takes a torque has no free speed; delete that key")

    @property
    def takes_torque(self) -> bool:
        return self.custom == "torque"

    @property
    def has_back_emf(self) -> bool:
        return not self.takes_torque

    @property
    def _brakes(self) -> bool:
        return self.brakes and not self.takes_torque

    @property
    def driver(self) -> Driver:
        pins = {} if self.enable_pin is None else {"enable": pin_name(self.enable_pin)}
        return Driver(CUSTOM, "", pins)

    @property
    def stop_time_s(self) -> float:
        return BRAKING_STOP_S if self._brakes and self.enable_pin is None else COASTING_STOP_S

    def response(self, variation: Variation) -> Response:
        thrust = self.stall * variation.strength_scale
        # The controller of one that takes a torque makes up for the back-EMF.
        damping = 0.0 if self.takes_torque else thrust / self.free_speed / variation.speed_scale
        least = damping * self.brakes
        return Response(*self.varied_bands(variation), thrust, damping, least, least)

    def basis(self) -> dict[str, str | bool | float]:
        return {**super().basis(), "custom": self.custom, "brakes": self._brakes}

    def mismatches(self, trained: Self) -> Iterator[str]:
        yield from super().mismatches(trained)
        if self.custom != trained.custom:
            yield "custom"

    def acts_like(self, trained: Self) -> bool:
        return self._brakes == trained._brakes
