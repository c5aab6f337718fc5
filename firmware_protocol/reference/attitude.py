"""A body's pitch and heading from an IMU, by a complementary filter that tracks the gyro's bias.

The gyro is integrated. The accelerometer pulls that towards gravity, but only slowly during a run,
because it takes an acceleration of 1 m/s^2 for a tilt of 6 degrees. The filter has no branches on
its inputs, so the same lines serve the board (ints) and training (arrays of rigs).
"""

from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from firmware_protocol.protocol.integers import Ints, clip, wrap
from firmware_protocol.protocol.messages import ConfigureImu, Fault, Inertia

IMU_PERIOD_MS = 4
ONE_G = 8192  # at the range of 4 g
AXIS_SHIFT = 14
AXIS_ONE = 1 << AXIS_SHIFT
ANGLE_SHIFT = 16  # an angle has 2^32 to a turn, and a count is 2^16 of those
TURN_PER_RATE = 182  # in a millisecond, at the range of 500 degrees a second
RUNNING_PULL, RESTING_PULL = 20, 326  # towards gravity, with time constants of 4 s and 0.25 s
DRIFT_SHIFT = 10  # the bias follows four times as slowly again, so that the two do not ring
MAX_BIAS = 4000  # 60 degrees a second
REST_BAND, REST_SHIFT = 66, 8  # within a degree a second, for two to this power of readings
STALE_MS = 40  # for which no reading may be missing, or the same. Its noise changes every one
WAKING_MS = 250  # more, for the first
# A rig that was lifted has been set down after such a bump or tilt, once its wheels have stopped.
BUMP, TIPPED, SPINNING_DOWN_MS = ONE_G // 7, ONE_G // 4, 1000
WEIGHT_FILTER_SHIFT = 6


class ImuSample(NamedTuple):
    """What a port has read. A fault stands in place of the numbers."""

    values: Sequence[int] = (0,) * 6  # the specific force, and then the rate
    fault: Fault = Fault.NONE
    identity: int = 0


def sine(count: Ints) -> Ints:
    """Of 2^16 to a turn, times AXIS_ONE. Two parabolas, which are right to a thousandth."""
    count = wrap(count, 16)
    rough = count * (32768 - abs(count)) >> AXIS_SHIFT
    return rough * (12698 + (3686 * abs(rough) >> AXIS_SHIFT)) >> AXIS_SHIFT


class TiltFilter:
    """Forces and rates are along the body's axes. A positive pitch leans forwards."""

    def __init__(self) -> None:
        self.pitch: Ints = 0
        self.pitch_bias: Ints = 0  # with DRIFT_SHIFT
        self.heading: Ints = 0
        self.yaw_bias = 0
        self._pitch_step = self._heading_step = 0  # in each millisecond

    def sense(self, readings: Sequence[Ints], running: bool, elapsed_ms: int) -> None:
        forward, up, pitch_rate, yaw_rate = readings
        count = self.pitch >> ANGLE_SHIFT
        cosine = sine(count + AXIS_ONE)
        error = -(forward * cosine + up * sine(count)) >> AXIS_SHIFT
        upside_down = (up < -ONE_G // 2) & (cosine > 0)  # where that error vanishes too
        error = clip(error + upside_down * ONE_G, -ONE_G, ONE_G)
        most = MAX_BIAS * TURN_PER_RATE << DRIFT_SHIFT
        self.pitch_bias = clip(self.pitch_bias - error * elapsed_ms * running, -most, most)
        pull = error * (RUNNING_PULL if running else RESTING_PULL)
        self._pitch_step = pitch_rate * TURN_PER_RATE - (self.pitch_bias >> DRIFT_SHIFT) + pull
        self._heading_step = yaw_rate * TURN_PER_RATE - self.yaw_bias

    def advance(self, elapsed_ms: int) -> None:
        self.pitch = wrap(self.pitch + self._pitch_step * elapsed_ms, 32)
        self.heading = wrap(self.heading + self._heading_step * elapsed_ms, 32)


def is_sound(config: ConfigureImu) -> bool:
    axes, biases = (*config.forward, *config.left, *config.up), (config.pitch_bias, config.yaw_bias)
    return max(map(abs, axes)) <= AXIS_ONE and max(map(abs, biases)) <= MAX_BIAS


class Attitude(TiltFilter):
    """On the board, where it also turns the readings, and measures the bias at any rest."""

    def __init__(self) -> None:
        super().__init__()
        self._axes: Sequence[Sequence[int]] = [(0, 0, 0)] * 4
        self._anchors, self._sums, self._rested = [0, 0], [0, 0], 0
        self._stale_ms, self._error = -WAKING_MS, Fault.NO_SENSOR
        self._weight = 0  # the upward force, low-passed, as its offset is unknown
        self.carried_ms = 0  # from 1, since it was lifted
        self.last = Inertia(0, (0, 0, 0), (0, 0, 0))

    @property
    def fault(self) -> Fault:
        return self._error if self._stale_ms >= STALE_MS else Fault.NONE

    def configure(self, config: ConfigureImu) -> None:
        self._axes, self._rested = (config.forward, config.up, config.left, config.up), 0
        self._set_biases(config.pitch_bias * TURN_PER_RATE, config.yaw_bias * TURN_PER_RATE)

    def take(self, sample: ImuSample, running: bool) -> None:
        """Every IMU_PERIOD_MS."""
        self._error = sample.fault or Fault.FROZEN_SENSOR
        force, rate = tuple(sample.values[:3]), tuple(sample.values[3:])
        if sample.fault or (force, rate) == (self.last.force, self.last.rate):
            return
        self.last, self._stale_ms = Inertia(sample.identity, force, rate), 0
        pairs = zip(self._axes, (force, force, rate, rate), strict=True)
        readings = [clip(sum(map(mul, *pair)) >> AXIS_SHIFT, -32767, 32767) for pair in pairs]
        self._watch_for_rest(readings[2:], running)
        self.sense(readings, running, IMU_PERIOD_MS)
        is_down = abs(readings[0]) > TIPPED or abs(readings[1] - self._weight) > BUMP
        self._weight += readings[1] - self._weight >> WEIGHT_FILTER_SHIFT
        if running or (is_down and self.carried_ms == SPINNING_DOWN_MS):
            self.carried_ms = 0

    def step(self) -> None:
        """Every millisecond."""
        self._stale_ms = min(self._stale_ms + 1, STALE_MS)
        self.carried_ms += 0 < self.carried_ms < SPINNING_DOWN_MS
        if self._stale_ms < STALE_MS:
            self.advance(1)

    def _watch_for_rest(self, rates: list[int], running: bool) -> None:
        pairs = zip(rates, self._anchors, strict=True)
        moved = any(abs(rate - at) > REST_BAND or abs(rate) > MAX_BIAS for rate, at in pairs)
        if running or moved or not self._rested:
            self._anchors, self._sums, self._rested = rates, [0, 0], 0
        self._sums = [total + rate for total, rate in zip(self._sums, rates, strict=True)]
        self._rested += 1
        if self._rested == 1 << REST_SHIFT:
            self._set_biases(*(total * TURN_PER_RATE >> REST_SHIFT for total in self._sums))
            self._rested = 0

    def _set_biases(self, pitch: int, yaw: int) -> None:
        self.pitch_bias, self.yaw_bias = pitch << DRIFT_SHIFT, yaw
