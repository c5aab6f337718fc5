"""Where a joint hangs, found while it still swings: a good bearing would take minutes to rest."""

import math

import numpy as np

from firmware_protocol.onboard.motion import (
    AGREEMENT_RAD,
    LINK_FILLING_S,
    LINK_STAGE_S,
    LINK_STAGES,
    QUICKEST_SWING_S,
    REST_S,
)
from runtime.util.arrays import Floats

SMOOTHING_S = 0.3  # long enough to take out the counts' steps and a belt's ringing
WIDEST_RAD = 4.0  # from side to side
MOST_UNEXPLAINED = 0.2  # of the pole's acceleration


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


def centre_under_way(cart: Floats, pole_rad: Floats, rate_hz: float) -> float | None:
    """The angle at which a pole hangs, from its swing on a moving cart, if that shows it clearly.

    It is where gravity gives the pole no acceleration, by a fit of the pendulum's equation. Both
    paths are evenly sampled, and the cart's may be in any unit.
    """
    if len(pole_rad) < REST_S * rate_hz or np.ptp(pole_rad) > WIDEST_RAD:
        return None
    middle_rad = float(pole_rad.mean())
    sine, cosine = np.sin(pole_rad[1:-1] - middle_rad), np.cos(pole_rad[1:-1] - middle_rad)
    spin = pole_rad[2:] - pole_rad[:-2]
    signals = np.diff(pole_rad, 2), sine, cosine, np.diff(cart, 2) * cosine, spin
    window = np.hanning(round(SMOOTHING_S * rate_hz) + 3)
    rows = np.column_stack([np.convolve(signal, window, "valid") for signal in signals])
    # Each half must tell the same, which a hand would upset.
    whole, first, second = (_balance_rad(part) for part in (rows, *np.array_split(rows, 2)))
    return (
        middle_rad + whole
        if math.isfinite(whole) and abs(first - second) <= AGREEMENT_RAD
        else None
    )


def _balance_rad(rows: Floats) -> float:
    """Not a number unless the pole swings freely about it. One that is stuck upright does not."""
    accelerations, terms = rows[:, 0], rows[:, 1:]
    weights = np.linalg.lstsq(terms, accelerations)[0]
    unexplained = np.linalg.norm(accelerations - terms @ weights)
    swings = weights[0] < 0 and unexplained < MOST_UNEXPLAINED * np.linalg.norm(accelerations)
    return math.atan2(weights[1], -weights[0]) if swings else math.nan
