"""Where a joint hangs, found while it still swings: a good bearing would take minutes to rest."""

import math

from firmware_protocol.onboard.motion import (
    AGREEMENT_RAD,
    LINK_FILLING_S,
    LINK_STAGE_S,
    LINK_STAGES,
    QUICKEST_SWING_S,
    REST_S,
)


class SwingCentre:
    """Feed it a joint's counts until it returns the count at which the joint would hang."""

    def __init__(self, counts_per_rad: float, count: int, time_s: float, flicker: int = 1) -> None:
        self._flicker = flicker
        self._turn = math.tau * counts_per_rad
        self._tolerance = max(1.0, AGREEMENT_RAD * counts_per_rad)
        self._turning_points: list[int] = []
        self._direction, self._turned_s = 0, time_s
        self._furthest = count  # in the present direction
        self._anchor, self._anchor_s = count, time_s
        self._resting_sum = self._resting_ticks = 0

    def update(self, count: int, time_s: float) -> float | None:
        if abs(count - self._anchor) > 2 * self._flicker:
            self._anchor, self._anchor_s = count, time_s
            self._resting_sum = self._resting_ticks = 0
        self._resting_sum += count
        self._resting_ticks += 1
        if time_s - self._anchor_s >= REST_S:
            return self._resting_sum / self._resting_ticks
        return self._from_swing(count, time_s)

    def _from_swing(self, count: int, time_s: float) -> float | None:
        shift = count - self._furthest
        if shift * self._direction > 0:
            self._furthest = count
        elif abs(shift) > self._flicker:
            if time_s - self._turned_s < QUICKEST_SWING_S:
                self._turning_points = []
            elif self._direction:
                self._turning_points = [*self._turning_points[-3:], self._furthest]
            self._turned_s = time_s
            self._direction, self._furthest = (1 if shift > 0 else -1), count
            return self._centre()
        return None

    def _centre(self) -> float | None:
        if len(self._turning_points) < 4:
            return None
        a, b, c, d = self._turning_points
        if max(a, b, c, d) - min(a, b, c, d) >= self._turn:
            return None  # it went over the top
        # These weights cancel a steady decay. Two estimates must agree, which a hand would upset.
        first, second = (a + 2 * b + c) / 4, (b + 2 * c + d) / 4
        return (first + second) / 2 if abs(first - second) <= self._tolerance else None


class LinkCentre(SwingCentre):
    """Links swing in several modes at once, so their turning points agree only by chance.

    But every mode is about the place of rest, and that is all that a low-pass filter leaves.
    """

    def __init__(self, counts_per_rad: float, count: int, time_s: float, flicker: int = 1) -> None:
        super().__init__(counts_per_rad, count, time_s, flicker)
        self._stages = [float(count)] * LINK_STAGES
        self._level, self._began_s = float(count), time_s
        self._level_s = self._last_s = time_s

    def _from_swing(self, count: int, time_s: float) -> float | None:
        share, smooth = -math.expm1((self._last_s - time_s) / LINK_STAGE_S), float(count)
        for i, stage in enumerate(self._stages):
            self._stages[i] = smooth = stage + share * (smooth - stage)
        self._last_s = time_s
        if abs(smooth - self._level) > self._tolerance / 2:
            self._level, self._level_s = smooth, time_s
        is_level = time_s >= max(self._level_s + REST_S, self._began_s + LINK_FILLING_S)
        return smooth if is_level else None
