"""The arithmetic of calibration: numbers in and numbers out, with no prompt and no port."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from runtime.util.arrays import Floats

STILL_SHARE = 0.01  # of the highest speed
SURE_SIGMAS = 5.0


def response_sign(
    driven: ArrayLike, hanging: ArrayLike, stride: int, links: Sequence[ArrayLike] = ()
) -> int:
    """Which way a hanging joint accelerates when the driven one does; 0 if the data cannot tell.

    All are evenly sampled counts, of any scale. A cubic in the angle takes up the free swing, with
    the angles of any other `links`.
    """
    x, angle = np.asarray(driven, float), np.asarray(hanging, float)
    if len(x) < 20 * stride or not np.ptp(x) or not np.ptp(angle):
        return 0
    x, angle = x / np.ptp(x), (angle - angle.mean()) / np.ptp(angle)
    moves = (v[stride:] - v[:-stride] for v in (x, angle))
    push, response = (v[stride:] - v[:-stride] for v in moves)
    others = (link - link.mean() for link in np.asarray(links, float))
    swing = np.column_stack([np.vander(angle, 4), *others])[stride:-stride]
    push, response = (v - swing @ np.linalg.lstsq(swing, v)[0] for v in (push, response))
    correlation = push @ response / (np.linalg.norm(push) * np.linalg.norm(response) + 1e-30)
    independent_samples = len(push) / stride
    sure = abs(correlation) * np.sqrt(independent_samples / (1 - correlation**2 + 1e-12))
    return int(np.sign(correlation)) if sure > SURE_SIGMAS else 0


def evenly(ticks: Sequence[int], rows: ArrayLike) -> Floats:
    """With a row for every tick, the lost ones too."""
    every = np.arange(ticks[0], ticks[-1] + 1)
    return np.column_stack([np.interp(every, ticks, path) for path in np.asarray(rows, float).T])


def dead_bands(duties: ArrayLike, speeds: ArrayLike) -> tuple[float, float]:
    """The duty below which a motor stands still: backwards, then forwards, both positive.

    It is the threshold that best parts the still points from the moving ones, so the curve may have
    any shape, and a stray point does no harm. Raises ValueError if it never moved one way.
    """
    duty, speed = np.asarray(duties, float), np.asarray(speeds, float)
    moving = speed * np.sign(duty) > STILL_SHARE * np.percentile(np.abs(speed), 95)
    bands = []
    for side, name in ((duty < 0, "backwards"), (duty > 0, "forwards")):
        if not moving[side].any():
            raise ValueError(f"it never moved {name}")
        efforts = np.unique(np.abs(duty[side]))
        thresholds = (efforts + np.append(0.0, efforts[:-1])) / 2
        wrong = [((np.abs(duty[side]) > t) != moving[side]).sum() for t in thresholds]
        bands.append(float(thresholds[np.argmin(wrong)]))
    return bands[0], bands[1]


def final_speed(times_s: ArrayLike, positions: ArrayLike) -> float:
    """Over the last third of a move, by when it has all but settled."""
    time_s, position = np.asarray(times_s, float), np.asarray(positions, float)
    first = min(2 * len(time_s) // 3, len(time_s) - 2)
    return float((position[-1] - position[first]) / (time_s[-1] - time_s[first]))


def stop_time_s(speed: float, distance: float, delay_s: float) -> float:
    """Stopping distance over speed, from the distance covered after the host's command to brake."""
    return max(distance / speed - delay_s, 0.0)
