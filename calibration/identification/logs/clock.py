"""Another program's time stamps as seconds that only grow."""

import itertools
from typing import NamedTuple

import numpy as np

from calibration.identification.logs.log import GAP_SAMPLES
from runtime.util.arrays import Flags, Floats, Integers

TIME_UNITS_S = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "sec": 1, "seconds": 1}
TIME_UNITS_S |= {"millis": 1e-3, "micros": 1e-6, "\N{GREEK SMALL LETTER MU}s": 1e-6}
# Their ratio is 1,000, so that only one unit of time puts a log's rate between them.
SLOWEST_HZ, FASTEST_HZ = 5.5, 5500
# A counter of 16 or 32 bits, perhaps divided by a thousand or a million; half a day, or a day.
PERIODS = [2**bits / 1000**n for bits in (16, 32) for n in range(3)] + [43200, 86400, 86400e3]


class Clock(NamedTuple):
    """Each array has an element for each sample."""

    elapsed: Floats  # in the stamps' unit
    restarts: Flags  # whether it is the first of a new run
    usual_step: float


def strays(stamps: Floats) -> Flags:
    """Stamps that are out of line with both of their neighbours, as when digits were lost."""
    before, own, after = stamps[:-2], stamps[1:-1], stamps[2:]
    pause = _pause(np.diff(stamps))
    lone = (before <= after) & (after - before <= 2 * pause) & ((own < before) | (own > after))
    found = np.zeros(len(stamps), bool)
    found[1:-1] = lone
    if len(stamps) > 2:
        found[[0, -1]] = np.abs(np.diff(stamps)[[0, -1]]) > pause
    return found


def clock_of(stamps: Floats) -> Clock:
    """A clock that rolls over goes on. One that restarts goes on after a pause."""
    steps = np.diff(stamps)
    pause, lost = _pause(steps), np.zeros(len(steps))
    for period in PERIODS:
        rolled = (steps < -period / 2) & (steps + period >= 0) & (steps + period <= pause)
        lost[rolled] = period
    restarts = steps + lost < 0
    lost[restarts] = 2 * pause - steps[restarts]
    steps = (steps + lost)[~restarts]
    # Stamps may be coarser than the samples, so that most steps are 0.
    usual = np.minimum(steps, np.quantile(steps, 0.95) or pause).mean() if len(steps) else 0.0
    elapsed = stamps - stamps[0] + np.append(0, lost.cumsum())
    return Clock(elapsed, np.append(False, restarts), float(usual))


def likely_unit(usual_step: float, stated: str) -> str | None:
    """None if the rate would be of no use."""
    if stated in TIME_UNITS_S:
        return stated if 0 < usual_step * TIME_UNITS_S[stated] < 1 else None
    rates = (
        u for u, s in TIME_UNITS_S.items() if 1 / FASTEST_HZ < usual_step * s <= 1 / SLOWEST_HZ
    )
    return next(rates, None)


def sample_times(time_s: Floats, counts: Integers, positions: Floats) -> Floats:
    """Stamps may tell when a sample was taken, or only when it arrived. The motion shows which.

    `counts` numbers the samples, with gaps for any that were damaged.
    """
    steps_s, even_s = np.diff(time_s), time_s.copy()
    cuts = 1 + np.flatnonzero(steps_s > _pause(steps_s))
    for start, end in itertools.pairwise([0, *cuts, len(time_s)]):
        if end - start > 2:
            count = counts[start:end] - counts[start]
            spread = count - count.mean()
            even_s[start:end] = time_s[start] + count * (
                spread @ time_s[start:end] / (spread @ spread)
            )
    distinct = np.append(steps_s > 0, True)
    stamped = _roughness(time_s[distinct], positions[distinct])
    better = (np.diff(even_s) > 0).all() and _roughness(even_s, positions) < 0.7 * stamped
    return even_s if better else time_s


def _pause(steps: Floats) -> float:
    """A longer step than this is no ordinary one."""
    forwards = steps[steps > 0]
    return GAP_SAMPLES * float(np.quantile(forwards, 0.9, method="lower")) if len(forwards) else 0.0


def _roughness(time_s: Floats, positions: Floats) -> float:
    """How far samples lie from the line between their neighbours, over all the joints."""
    if len(time_s) < 3:
        return 0.0
    share = ((time_s[1:-1] - time_s[:-2]) / (time_s[2:] - time_s[:-2]))[:, None]
    off = np.abs(positions[1:-1] - positions[:-2] - share * (positions[2:] - positions[:-2]))
    return float(np.exp(np.log(np.quantile(off, 0.8, axis=0) + 1e-12).mean()))
