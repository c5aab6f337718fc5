"""What Poise needs of anything that measures a joint's position."""

import math
from typing import Annotated, ClassVar

from msgspec import Meta

from firmware_protocol.protocol.messages import Fault
from firmware_protocol.protocol.wiring import Driver
from runtime.config import Config
from runtime.util.arrays import Reals

RULER_SHARE = 0.05  # how far a ruler's error may put a scale out


class Sensor(Config, frozen=True, kw_only=True):
    """Its C driver gives counts, which are in proportion to the position and go on past a turn."""

    KEY: ClassVar[str]  # in its joint's table
    FLICKER_COUNTS: ClassVar[int] = 1  # the range of its counts at rest
    NOISE_COUNTS: ClassVar[float] = 0.0  # their standard deviation, for training

    counts_per_m: Annotated[float, Meta(ge=100, le=1e7)] | None = None
    counts_per_turn: Annotated[float, Meta(ge=16, le=1e6)] | None = None
    reversed: bool = False

    def __post_init__(self) -> None:
        if (self.counts_per_m is None) == (self.counts_per_turn is None):
            raise ValueError("give counts_per_m if the joint slides, or else counts_per_turn")

    @property
    def scale_key(self) -> str:
        return "counts_per_m" if self.counts_per_m else "counts_per_turn"

    @property
    def scale(self) -> float:
        """As its key gives it: by the metre, or by the turn."""
        return getattr(self, self.scale_key)

    @property
    def counts_per_unit(self) -> float:
        """In a metre, or in a radian."""
        return self.counts_per_m or (self.counts_per_turn or 0) / math.tau

    @property
    def driver(self) -> Driver:
        raise NotImplementedError

    @property
    def is_absolute(self) -> bool:
        """Whether its counts are zero at its joint's zero, so that there is nothing to home."""
        return False

    @property
    def interrupts_per_count(self) -> float:
        return 0.0

    def simulate(self, position: Reals) -> Reals:
        """The counts, not yet rounded, at a position or at an array of them."""
        return position * self.counts_per_unit

    def explain_fault(self, fault: Fault) -> str:
        """Where the fault's usual explanation does not suit it."""
        return ""

    # Calibration measures any sensor in the same way, and asks it what the results mean.

    def diagnose(self, span_counts: int) -> str | None:
        """What is wrong, if a joint that surely moved has covered only these counts."""
        raise NotImplementedError

    def rounded_scale(self, measured: float, error: float) -> float:
        """The likeliest true scale within `error` of a measurement."""
        return round(measured, 1)

    def explain_scale(self, measured: float) -> str | None:
        """How a measured scale differs from this one, if by more than a ruler would explain."""
        ratio = measured / self.scale
        return f"{ratio:.2f} times what rig.toml gives" if abs(ratio - 1) > RULER_SHARE else None
