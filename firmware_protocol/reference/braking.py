"""Reverse braking: a shorted motor hardly slows a load that it turns directly, so it is driven.

It begins whenever the board stops being armed, and needs no host.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from firmware_protocol.protocol.integers import FULL_DUTY, SPEED_SHIFT, clip, wrap
from firmware_protocol.protocol.messages import ConfigureGuards

BRAKE_WINDOW_MS = 16  # over which a speed is measured
LONGEST_BRAKING_MS = 3000
CALM_MS = 300  # a joint that a pole swings to and fro is never calm for so long
STILL_PARTS, CALM_PARTS = 100, 33  # one part in so many of the speed that earns full duty
STRONG_DUTY, RINGING_MS = 300, 150
MAX_HALVINGS = 8
MAX_WORK, WORK_SHIFT = 1 << 30, 4
# The duty is low-passed over 16 ms. A speed is measured late, so against the duty itself a load
# with little friction would seem to give work back whenever it is shaken.
RECENT_SHIFT = 4


@dataclass
class _Brake:
    """Of one motor. A `way` is the distance covered in a window."""

    count: int  # at the window's start
    fastest_way: int  # beyond which the push must be making it worse
    halvings: int = 0
    strong_duty: int = 0
    strong_ms: int = 0


class ReverseBraking:
    """Every sequence has an element for each motor, and counts and speeds are of its joint."""

    def __init__(self, configs: Sequence[ConfigureGuards]) -> None:
        self._configs, self.active = configs, False
        self._work, self._recent = [0] * len(configs), [0] * len(configs)
        self.targets = [0] * len(configs)

    def weigh(self, m: int, duty: int, speed: int, crossed: bool) -> None:
        """Sums the work done, as wired. `crossed`: one of the motor and encoder is reversed."""
        if not self._configs[m].brake_counts:
            return
        self._recent[m] += duty - (self._recent[m] >> RECENT_SHIFT)
        work = (self._recent[m] >> RECENT_SHIFT) * (speed >> WORK_SHIFT)
        self._work[m] = clip(self._work[m] + (-work if crossed else work), -MAX_WORK, MAX_WORK)

    def trusts(self, m: int, crossed: bool) -> bool:
        """A mechanism absorbs work on the whole. If it seems to give some, a sign is wrong."""
        work = -self._work[m] if crossed else self._work[m]
        return bool(self._configs[m].brake_counts) and work > 0

    def begin(self, counts: Sequence[int], speeds: Sequence[int]) -> None:
        self.active = any(config.brake_counts for config in self._configs)
        self._elapsed_ms = self._calm_ms = 0
        self._brakes = []
        for count, speed, config in zip(counts, speeds, self._configs, strict=True):
            way = speed * BRAKE_WINDOW_MS >> SPEED_SHIFT
            self._brakes.append(_Brake(wrap(count - way, 32), abs(way) + config.brake_counts // 2))

    def step(self, counts: Sequence[int], trusted: Sequence[bool]) -> None:
        """Every millisecond while it is active."""
        if self._elapsed_ms % BRAKE_WINDOW_MS == 0:
            for m, count in enumerate(counts):
                self.targets[m] = self._oppose(m, count) if trusted[m] else 0
        self._elapsed_ms += 1
        self._calm_ms += 1
        if self._calm_ms >= CALM_MS or self._elapsed_ms >= LONGEST_BRAKING_MS:
            self.active = False

    def _oppose(self, m: int, count: int) -> int:
        """It acts as a thick oil would."""
        brake, config = self._brakes[m], self._configs[m]
        moved, brake.count = wrap(count - brake.count, 32), count
        if abs(moved) > brake.fastest_way:
            self.active = False
            return 0
        if abs(moved) * CALM_PARTS > config.brake_counts:
            self._calm_ms = 0
        way = min(abs(moved) >> brake.halvings, config.brake_counts)
        if way * STILL_PARTS <= config.brake_counts:
            return 0
        effort = config.forwards_band if moved < 0 else config.backwards_band
        effort += way * FULL_DUTY // config.brake_counts
        duty = effort if moved < 0 else -effort
        if effort >= STRONG_DUTY:
            # Strong pushes both ways, so close together, come from too much gain.
            if duty * brake.strong_duty < 0 and self._elapsed_ms < brake.strong_ms + RINGING_MS:
                brake.halvings = min(brake.halvings + 1, MAX_HALVINGS)
            brake.strong_duty, brake.strong_ms = duty, self._elapsed_ms
        return duty
