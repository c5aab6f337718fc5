"""Sensors of distance, for a ball on a beam. A joint's position grows away from its sensor.

Three readings give the curve: at each end of the joint's travel, and in the middle.
"""

from typing import Annotated, ClassVar

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import force_setattr

from firmware_protocol.protocol.messages import Fault
from firmware_protocol.protocol.wiring import Driver, Estimate
from firmware_protocol.reference.angles import FULL_SCALE
from firmware_protocol.reference.ranging import ECHO_US, PING_MS
from runtime.devices.pins import Pin, pin_name
from runtime.devices.sensor import Sensor
from runtime.util.arrays import Reals

COUNTS_PER_M = 10_000
SOUND_M_S = 343.0

Reading = Annotated[float, Meta(ge=1, le=FULL_SCALE - 1)]
Readings = tuple[Reading, Reading, Reading]
Noise = Annotated[float, Meta(ge=0, le=0.05)]
Lag = Annotated[float, Meta(ge=0, le=0.3)]


class DistanceSensor(Sensor, frozen=True, kw_only=True):
    UPDATE_S: ClassVar[float]
    SMOOTHING: ClassVar[int]  # these three are as in ConfigureRange
    LOST_MS: ClassVar[int]
    JUMP_M: ClassVar[float]
    OVERREACH_M: ClassVar[float]  # a reading from so far beyond a stop is not of the ball
    NEAREST_M: ClassVar[float]  # the usual distance to the nearer end

    # Calibration measures these.
    readings: Readings | UnsetType = UNSET
    noise_m: Noise = 0.002  # a standard deviation
    lag_s: Lag = 0.07  # by which its readings trail the commands, with the servo's share

    def __post_init__(self) -> None:
        if self.counts_per_turn or self.reversed or self.counts_per_m not in (None, COUNTS_PER_M):
            raise ValueError(
                "a distance sensor has no counts to state or to reverse; delete that key"
            )
        force_setattr(self, "counts_per_m", float(COUNTS_PER_M))
        if (
            self.readings
            and (self.readings[0] - self.readings[1]) * (self.readings[1] - self.readings[2]) <= 0
        ):
            raise ValueError("the middle one of its readings must lie between the others")

    @property
    def is_absolute(self) -> bool:
        return True

    @property
    def NOISE_COUNTS(self) -> float:  # type: ignore[override]
        return self.noise_m * COUNTS_PER_M

    def usual_reading(self, distance_m: float) -> float:
        raise NotImplementedError

    def marks(self, travel_m: float) -> tuple[float, float, float]:
        """Its readings at the nearer end, the middle and the further end."""
        near, middle, far = (
            self.usual_reading(self.NEAREST_M + n * travel_m / 2) for n in range(3)
        )
        return self.readings or (near, middle, far)

    def curve(self, travel_m: float) -> tuple[float, float, float]:
        """The middle, gain and bend of: place = gain * r / (1 + bend * r), r = reading - middle."""
        near, middle, far = self.marks(travel_m)
        bend = -(1 / (near - middle) + 1 / (far - middle)) / 2
        return middle, travel_m / 2 * (1 / (far - middle) + bend), bend

    def reading(self, position_m: Reals, travel_m: float) -> Reals:
        middle, gain, bend = self.curve(travel_m)
        return middle + position_m / (gain - bend * position_m)


class SharpIr(DistanceSensor, frozen=True, kw_only=True):
    """A GP2Y0A21 or a GP2Y0A41. The board reads it each millisecond, through supply noise."""

    KEY, UPDATE_S, SMOOTHING, LOST_MS = "sharp_ir", 0.038, 3, 60
    JUMP_M, OVERREACH_M, NEAREST_M = 0.015, 0.06, 0.1

    pin: Pin

    @property
    def driver(self) -> Driver:
        pins = {"pin": pin_name(self.pin)}
        return Driver(
            "potentiometer", "potentiometer.h", pins, analog=("pin",), estimate=Estimate.RANGE
        )

    def usual_reading(self, distance_m: float) -> float:
        return FULL_SCALE / 5 * 0.32 / (distance_m + 0.04)

    def explain_fault(self, fault: Fault) -> str:
        return (fault == Fault.OUT_OF_RANGE) * (
            "the infrared sensor sees no ball on the beam. Check the ball, the sensor's power, "
            f"and its wire to pin {self.pin}"
        )


class HcSr04(DistanceSensor, frozen=True, kw_only=True):
    KEY, UPDATE_S, SMOOTHING, LOST_MS = "hc_sr04", PING_MS / 1000, 0, 500
    JUMP_M, OVERREACH_M, NEAREST_M = 0.055, 0.018, 0.04

    trigger: Pin
    echo: Pin

    @property
    def driver(self) -> Driver:
        pins = {"trigger": pin_name(self.trigger), "echo": pin_name(self.echo)}
        return Driver(self.KEY, "hc_sr04.h", pins, edges=("echo",), estimate=Estimate.RANGE)

    def usual_reading(self, distance_m: float) -> float:
        return 2e6 * distance_m / SOUND_M_S / ECHO_US

    def explain_fault(self, fault: Fault) -> str:
        wires = f"the sensor's power, and its wires to pins {self.trigger} and {self.echo}"
        return {
            Fault.NO_SENSOR: f"the HC-SR04 does not answer. Check {wires}",
            Fault.OUT_OF_RANGE: f"the HC-SR04 hears no ball on the beam. Check the ball, {wires}",
        }.get(fault, "")
