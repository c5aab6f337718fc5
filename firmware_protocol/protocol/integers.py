"""Integer arithmetic as the chip does it.

`Ints` are Python ints (the board) or NumPy integer arrays (batched training) alike.
"""

from typing import Any, TypeAlias

Ints: TypeAlias = Any  # an int, or an array with one element for each simulated rig

FULL_DUTY = 1000  # duty is in thousandths
SPEED_SHIFT = 8  # speed is in 1/256 counts per millisecond


def wrap(value: Ints, bits: int) -> Ints:
    """The value as a two's-complement integer of this width holds it."""
    half = 1 << (bits - 1)
    return ((value + half) & (2 * half - 1)) - half


def clip(value: Ints, low: Ints, high: Ints) -> Ints:
    if isinstance(value, int):
        return low if value < low else high if value > high else value
    return value.clip(low, high)


def slewed(duty: int, target: int, most: int) -> int:
    """The duty after moving towards the target by no more than `most`."""
    return min(max(target, duty - most), duty + most)


class SpeedFilter:
    """Speed from the counts of each millisecond, smoothed over about four of them."""

    SHIFT = 2
    MAX_STEP = 2047  # beyond any encoder, and keeps speed times stop_ms within 32 bits

    def __init__(self) -> None:
        self._sum = 0  # holds the fraction, without which the output would stick short

    def update(self, step: int) -> int:
        step = clip(step, -self.MAX_STEP, self.MAX_STEP)
        self._sum += (step << SPEED_SHIFT) - (self._sum >> self.SHIFT)
        return self._sum >> self.SHIFT
