"""Rolling a ball to and fro on its beam, and what that motion shows of the servo."""

import math
from typing import NamedTuple

import numpy as np

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.control.episode import Agent, EpisodeRunner, Terminated
from runtime.motion.jog import servo_duty, tilt
from runtime.robot.robot import Robot, Tick
from runtime.util.arrays import Floats

ROLLING_M_S2 = 9.81 * 2 / 3  # for each radian, in a groove. A servo's scale is measured by this
RATE_RAD_S, DAMPING_RATIO, WATCHING_RAD_S = 2.2, 0.6, 8.0
HOLD_S, PUSH_M_S2, USED_SHARE = (0.25, 0.9), 0.55, 0.2  # the last is of the travel, either way
WINDOW_S, CLEAR_SHARE = 1.2, 0.46
LAGS_S = np.arange(0.0, 0.25, 0.005)
SLOWER_SHARES, CLEARLY_BETTER = (0.6, 0.35, 0.2), 0.9


class Rocking(Agent):
    """A loose loop keeps the ball off its stops, and random tilts are added to it."""

    phase = "excite"

    def __init__(self, robot: Robot, seconds: float) -> None:
        self._robot, self._left_s, self._rng = robot, seconds, np.random.default_rng(robot.episode)
        self._ball, self._beam = robot.settings.balls[0], robot.driven[0]

    def prepare(self) -> None:
        """The ball may be anywhere."""

    def begin(self, tick: Tick) -> None:
        self._end_s, self._until_s = tick.time_s + self._left_s, 0.0
        self._place, self._speed, self._push = self._robot.position(self._ball), 0.0, 1.0

    def act(self, tick: Tick) -> list[int]:
        robot, period_s = self._robot, 1 / self._robot.settings.board.rate_hz
        self._left_s = self._end_s - tick.time_s
        if self._left_s <= 0:
            raise Terminated
        if tick.time_s >= self._until_s:
            self._until_s = tick.time_s + self._rng.uniform(*HOLD_S)
            self._push = -math.copysign(self._rng.uniform(0.3, 1), self._push)
        surprise = robot.position(self._ball) - self._place
        rolling = ROLLING_M_S2 * robot.position(self._beam)
        self._place += (self._speed + 2 * WATCHING_RAD_S * surprise) * period_s
        self._speed += (rolling + WATCHING_RAD_S**2 * surprise) * period_s
        most = min(PUSH_M_S2, 2 * RATE_RAD_S**2 * USED_SHARE * robot.joints[self._ball].travel)
        wanted = most * self._push - RATE_RAD_S * (
            RATE_RAD_S * self._place + 2 * DAMPING_RATIO * self._speed
        )
        low, high = robot.settings.servos[0].range_rad(0.9 * robot.joints[self._beam].travel)
        tilt_rad = min(max(wanted / ROLLING_M_S2, 0.9 * low), 0.9 * high)
        return [round(FULL_DUTY * servo_duty(robot, self._beam, tilt_rad))]

    def recover(self, reason: str) -> None:
        self._robot.clear()


def rock(robot: Robot, seconds: float) -> list[Tick]:
    """Leaves the beam level."""
    with robot.tracing() as ticks:
        EpisodeRunner(robot).run(Rocking(robot, seconds))
    robot.disarm()
    robot.phase = "reset"
    tilt(robot, robot.driven[0], 0.0)
    return [tick for tick in ticks if tick.command is not None]


class Response(NamedTuple):
    """acceleration = gain * (tilt - level), where the tilt is late, and no faster than `speed`."""

    gain: float
    level_rad: float
    lag_s: float
    speed_rad_s: float
    noise_m: float  # what is left unexplained


def response_of(
    tilts_rad: Floats, places_m: Floats, period_s: float, travel_m: float
) -> Response | None:
    """From even samples. None if the ball was too seldom clear of its stops."""
    size = round(WINDOW_S / period_s)
    starts = range(round(LAGS_S[-1] / period_s) + 1, len(places_m) - size, size // 3)
    windows = np.array([np.arange(start, start + size) for start in starts])
    windows = windows[(np.abs(places_m[windows]) < CLEAR_SHARE * travel_m).all(axis=1)]
    if len(windows) < 4:
        return None
    times_s, fastest = (
        period_s * np.arange(len(places_m)),
        np.abs(np.diff(tilts_rad)).max() / period_s,
    )
    line = np.linalg.qr(np.vander(np.arange(size), 2)).Q

    def unforeseen(values: Floats) -> Floats:
        """By each window's own start and speed."""
        return (values[windows] - values[windows] @ line @ line.T).ravel()

    def best_at(speed_rad_s: float) -> Response:
        followed, found = tilts_rad.copy(), []
        for n in range(1, len(followed)):
            change = tilts_rad[n] - followed[n - 1]
            followed[n] = followed[n - 1] + min(
                max(change, -speed_rad_s * period_s), speed_rad_s * period_s
            )
        way = np.cumsum(np.cumsum(followed) * period_s) * period_s
        for lag_s in LAGS_S:
            late = np.interp(times_s - lag_s - period_s, times_s, way)  # two sums lead by a sample
            terms = np.column_stack([unforeseen(late), unforeseen(-(times_s**2) / 2)])
            (gain, pull), *_ = np.linalg.lstsq(terms, unforeseen(places_m))
            noise_m = float(np.std(unforeseen(places_m) - terms @ [gain, pull]))
            found.append(Response(*map(float, (gain, pull / gain, lag_s, speed_rad_s, noise_m))))
        return min(found, key=lambda each: each.noise_m)

    best, *slower = best_at(math.inf), *(best_at(share * fastest) for share in SLOWER_SHARES)
    slow = min(slower, key=lambda each: each.noise_m)
    return slow if slow.noise_m < CLEARLY_BETTER * best.noise_m else best
