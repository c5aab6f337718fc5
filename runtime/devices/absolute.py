"""Sensors that read an angle, and not a change of it. The board makes counts of their readings."""

import math
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from msgspec.structs import force_setattr

from firmware_protocol.protocol.messages import BEND_POINTS
from firmware_protocol.protocol.wiring import Driver, Reading
from firmware_protocol.reference.angles import FULL_SCALE, MAX_TURN, USUAL_WIPER_TURN
from runtime.devices.pins import Pin, pin_name
from runtime.devices.sensor import RULER_SHARE, Sensor
from runtime.util.arrays import Reals

MAX_BEND_COUNTS = 127
BEND_READINGS = np.linspace(0, FULL_SCALE, BEND_POINTS)
Bend = Annotated[
    tuple[Annotated[int, Meta(ge=-MAX_BEND_COUNTS, le=MAX_BEND_COUNTS)], ...],
    Meta(min_length=BEND_POINTS, max_length=BEND_POINTS),
]
NO_BEND = (0,) * BEND_POINTS


class AbsoluteSensor(Sensor, frozen=True, kw_only=True):
    """Its readings go from 0 to 4095."""

    USUAL_TURN: ClassVar[int]

    bend_counts: Bend = NO_BEND  # added to the readings in BEND_READINGS, to straighten them

    def __post_init__(self) -> None:
        if not (self.counts_per_m or self.counts_per_turn):
            force_setattr(self, "counts_per_turn", float(self.USUAL_TURN))
        super().__post_init__()

    @property
    def turn(self) -> int:
        """The counts in a turn of its own shaft."""
        return self.USUAL_TURN

    def reading(self, count: Reals) -> Reals:
        """What it reads, not yet rounded, where the board's count is this, as wired."""
        angle = count % self.turn
        return angle - np.interp(angle, BEND_READINGS, self.bend_counts)


class As5600(AbsoluteSensor, frozen=True):
    """A magnetic encoder, on the board's I2C pins."""

    KEY, USUAL_TURN, FLICKER_COUNTS, NOISE_COUNTS = "as5600", FULL_SCALE, 3, 0.4

    @property
    def driver(self) -> Driver:
        return Driver("as5600", "as5600.h", {}, i2c_address=0x36, reading=Reading.ANGLE)

    def diagnose(self, span_counts: int) -> str | None:
        if span_counts > 4 * self.FLICKER_COUNTS:
            return None
        return (
            "its AS5600 answers, but its angle hardly changed. Check that the magnet turns with "
            "the joint, and that it is magnetised across its diameter"
        )

    def rounded_scale(self, measured: float, error: float) -> float:
        is_stated = abs(measured / self.scale - 1) <= (RULER_SHARE if self.counts_per_turn else 0)
        return self.scale if is_stated else super().rounded_scale(measured, error)


class Potentiometer(AbsoluteSensor, frozen=True):
    """One that turns without end has a gap in its track, so a turn is more than 4096 counts."""

    KEY, USUAL_TURN, FLICKER_COUNTS, NOISE_COUNTS = "potentiometer", USUAL_WIPER_TURN, 14, 2.0

    pin: Pin

    @property
    def driver(self) -> Driver:
        pins = {"pin": pin_name(self.pin)}
        return Driver(self.KEY, "potentiometer.h", pins, analog=("pin",), reading=Reading.WIPER)

    @property
    def turn(self) -> int:
        turn = round(self.counts_per_turn or 0)
        return turn if FULL_SCALE <= turn <= MAX_TURN else self.USUAL_TURN

    @property
    def gap_rad(self) -> float:
        return math.tau * (1 - FULL_SCALE / self.turn)

    def from_gap_rad(self, count: float) -> float:
        """How far a count, as wired, is from the nearer edge of the gap. 0 within it."""
        angle = count % self.turn
        return max(min(angle, FULL_SCALE - angle), 0) * math.tau / self.turn

    def diagnose(self, span_counts: int) -> str | None:
        if span_counts > 2 * self.FLICKER_COUNTS:
            return None
        return (
            f"its reading hardly changed. Check that the wiper goes to pin {self.pin}, the track's "
            "ends to the board's supply and ground, and that the shaft turns with the joint"
        )

    def explain_scale(self, measured: float) -> str | None:
        return None  # nothing on the part gives it


def is_direct(sensor: Sensor) -> bool:
    """Whether it is an absolute sensor that turns with its joint, through no gears."""
    return isinstance(sensor, AbsoluteSensor) and round(sensor.scale) == sensor.turn
