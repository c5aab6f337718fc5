"""The steps for a ball on a beam. Only the ball is sensed, so it shows what the servo does too."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from msgspec.structs import replace

from calibration.measurements.estimates import evenly
from calibration.measurements.rocking import ROLLING_M_S2, Response, response_of, rock
from calibration.procedure.calibrator import Calibrator, StepResult, once
from firmware_protocol.protocol.messages import Mode
from firmware_protocol.reference.angles import FULL_SCALE
from firmware_protocol.reference.ranging import CURVE_ONE
from runtime.devices.distance import DistanceSensor
from runtime.faults import RigFault
from runtime.motion import homing
from runtime.motion.jog import servo_duty
from runtime.rig.estimate_setup import range_configs
from runtime.robot.operator import named
from runtime.robot.robot import Robot

SEARCH_US = (40, 75, 120, 170, 230, 310, 400, 520, 700, 1000)  # either way from the middle
WATCHING_S, RESTING_S, LONGEST_ROLL_S = 0.9, 1.0, 8.0
MOVED_SHARE, RESTING_SHARE = 0.12, 0.02
RAMP_US_PER_S, FIRMLY = 45.0, 1.3
ROCKING_S = (7.0, 12.0)
MOST_NOISE_M = 0.02
NEVER_ROLLED = (
    "its reading did not change as the servo was sent each way. Check that the ball is on the "
    "beam, the servo's own supply and its common ground, and the sensor's wires"
)


def curve(calibrator: Calibrator) -> StepResult:
    _survey(calibrator)
    readings = [round(each) for each in _sensor(calibrator.robot).readings or ()]
    text = "it reads {} at the nearer end, {} in the middle and {} at the further".format(*readings)
    return StepResult({"readings": readings}, text)


def servo(calibrator: Calibrator) -> StepResult:
    robot, beam = calibrator.robot, calibrator.robot.driven[0]
    _survey(calibrator)
    _, found = (_refine(calibrator, seconds) for seconds in ROCKING_S)
    if math.isfinite(found.speed_rad_s):
        calibrator.learn_motor(
            0, max_speed_rad_s=round(found.speed_rad_s * found.gain / ROLLING_M_S2, 2)
        )
    motor = robot.settings.servos[0]
    low, high = map(math.degrees, motor.range_rad(robot.joints[beam].travel))
    if min(-low, high) < max(-low, high) / 2:
        calibrator.warn(
            f"The beam is level at {motor.servo.zero_us:.0f} us, near an end of the servo's "
            "pulses; refit its horn."
        )
    values = {"level_us": motor.servo.zero_us, "range_deg": [round(low, 1), round(high, 1)]}
    text = (
        f"level at {motor.servo.zero_us:.0f} us, tilting from {low:.0f} to {high:.0f} degrees at "
        f"{motor.max_speed:.1f} rad/s; readings are {1000 * found.lag_s:.0f} ms late"
    )
    return StepResult(values | {"max_speed_rad_s": round(motor.max_speed, 2)}, text)


STEPS = curve, servo


def _sensor(robot: Robot) -> DistanceSensor:
    sensor = robot.joints[robot.settings.balls[0]].distance_sensor
    assert sensor
    return sensor


def _learn_pulses(calibrator: Calibrator, level_us: float, us_per_rad: float) -> None:
    calibrator.learn_motor(0, servo={"level_us": round(level_us), "us_per_rad": round(us_per_rad)})


def _refine(calibrator: Calibrator, seconds: float) -> Response:
    """Rocks the ball by what is known so far, and adopts the level and scale that it finds."""
    robot = calibrator.robot
    (j,), (beam,), motor = robot.settings.balls, robot.driven, robot.settings.servos[0]
    homing.home(robot, calibrator.session.operator)  # which only tells the board of the zeros
    ticks, period_s, robot.phase = (
        rock(robot, seconds),
        1 / robot.settings.board.rate_hz,
        "calibrate",
    )
    paths = evenly([tick.number for tick in ticks], np.array([t.positions for t in ticks], float))
    found = response_of(paths[:, beam], paths[:, j], period_s, robot.joints[j].travel)
    if not found or found.gain <= 0 or found.noise_m > MOST_NOISE_M:
        problem = "it does not roll as the beam tilts. Clean the beam, and check the sensor's aim"
        raise RigFault("calibration", robot.names[j], problem)
    per_rad = motor.servo.us_per_rad
    level_us = motor.servo.zero_us + found.level_rad * (-per_rad if motor.reversed else per_rad)
    _learn_pulses(calibrator, level_us, per_rad * ROLLING_M_S2 / found.gain)
    calibrator.learn_sensor(j, lag_s=round(found.lag_s, 3), noise_m=round(found.noise_m, 4))
    return found


@once
def _survey(calibrator: Calibrator) -> None:
    """Rolls the ball from end to end. It gives two of the curve's marks, and the servo roughly."""
    robot, (j,) = calibrator.robot, calibrator.robot.settings.balls
    calibrator.session.confirm()
    beam = _RawBeam(calibrator)
    first_us, first = beam.find_a_slope()
    back_us, second = beam.ramp_until_it_rolls(first_us, -np.sign(first_us), first)
    again_us, first = beam.ramp_until_it_rolls(back_us, np.sign(first_us), second)
    level_us, slope_us = (back_us + again_us) / 2, max(abs(again_us - back_us), RAMP_US_PER_S / 2)
    acceleration = beam.acceleration(level_us - np.sign(first_us) * slope_us, first, second)
    # So far the slopes were slight, and a bow in the beam may have kept the ball from its stops.
    second, first = (
        beam.at_rest(level_us + way * np.sign(first_us) * FIRMLY * slope_us) for way in (-1, 1)
    )
    beam.send(level_us, 0.3)
    calibrator.ask("hold", j, to="centre")
    middle = beam.send(level_us, RESTING_S)
    calibrator.session.operator.ask("release", **named(robot.settings, robot.names[j]))
    if not 0.15 < beam.share(middle, first, second) < 0.85:
        problem = "in the middle it read as at an end. Hold it from behind, out of the sensor's way"
        raise RigFault("calibration", robot.names[j], problem)
    usual = _sensor(robot).marks(robot.joints[j].travel)
    is_first_near = (first < second) == (usual[0] < usual[2])
    readings = [first, middle, second][:: 1 if is_first_near else -1]
    calibrator.learn_sensor(j, readings=[round(each, 1) for each in readings])
    calibrator.learn_motor(0, reversed=bool(is_first_near == (first_us > 0)))
    _learn_pulses(
        calibrator,
        beam.middle_us + level_us,
        min(max(slope_us * ROLLING_M_S2 / acceleration, 300), 6000),
    )


class _RawBeam:
    """Its pulses are in microseconds from their middle, and its ball in the sensor's readings."""

    def __init__(self, calibrator: Calibrator) -> None:
        robot = self._robot = calibrator.robot
        (self._ball,), (self._beam,) = robot.settings.balls, robot.driven
        pulses = robot.settings.servos[0].servo
        self.middle_us, self._most_us = (
            (pulses.min_us + pulses.max_us) / 2,
            (pulses.max_us - pulses.min_us) / 2,
        )
        self._us_per_rad = 2 * self._most_us / robot.joints[self._beam].travel  # so it has them all
        calibrator.learn_motor(0, reversed=False)
        _learn_pulses(calibrator, self.middle_us, self._us_per_rad)
        near, _, far = _sensor(robot).marks(robot.joints[self._ball].travel)
        self._span = abs(far - near)
        raw = {
            "middle": 0,
            "gain": CURVE_ONE,
            "bend": 0,
            "low": 1,
            "high": FULL_SCALE - 1,
            "steep": 0,
        }
        robot.configure_estimate(
            replace(range_configs(robot.settings)[0], jump=round(self._span / 5), **raw)
        )
        homing.home(robot, calibrator.session.operator)
        robot.phase = "calibrate"

    def _readings(self, pulse_us: float) -> Iterator[int]:
        """At each tick, as the servo is sent there, for at most LONGEST_ROLL_S."""
        robot = self._robot
        end_s = robot.arm(Mode.CREEP).time_s + LONGEST_ROLL_S
        while robot.tick.time_s < end_s:
            robot.drive_motor(0, servo_duty(robot, self._beam, pulse_us / self._us_per_rad))
            yield robot.read().counts[self._ball]

    def _watch(self, pulse_us: float, seconds: float) -> list[int]:
        ticks = round(seconds * self._robot.settings.board.rate_hz)
        readings = list(islice(self._readings(pulse_us), ticks))
        self._robot.disarm()
        return readings

    def send(self, pulse_us: float, seconds: float) -> float:
        """Gives the median reading over the second half of that time."""
        readings = self._watch(pulse_us, seconds)
        return float(np.median(readings[len(readings) // 2 :]))

    def _apart(self, reading: float, other: float) -> float:
        """As a share of the travel, roughly. An infrared sensor's far readings are crowded."""
        if _sensor(self._robot).driver.analog:
            return abs(reading - other) / max(reading, other, 1)
        return abs(reading - other) / self._span

    def _unrest(self, reading: float, other: float) -> float:
        """Likewise, but near such a sensor a ball that hardly stirs changes its reading much."""
        apart = self._apart(reading, other)
        if _sensor(self._robot).driver.analog:
            return apart * min(self._span / 3 / max(reading, other, 1), 1)
        return apart

    def _has_rolled(self, reading: float, since: float) -> bool:
        return self._apart(reading, since) > MOVED_SHARE

    def at_rest(self, pulse_us: float) -> float:
        """Once it has stopped bouncing. Stray echoes lie beyond the quantiles."""
        reading = self.send(pulse_us, RESTING_S / 2)
        for _ in range(round(LONGEST_ROLL_S / RESTING_S)):
            before, readings = reading, self._watch(pulse_us, RESTING_S)
            low, reading, high = np.quantile(readings, (0.15, 0.5, 0.85)).tolist()
            if max(self._unrest(low, high) / 2, self._unrest(reading, before)) < RESTING_SHARE:
                return reading
        raise self._fault("its reading never settles. Check the sensor's aim, and its supply")

    def find_a_slope(self) -> tuple[float, float]:
        """Ever further each way, as the ball may be against either stop. Gives where it ends."""
        start = self.at_rest(0.0)
        for pulse_us in (way * min(us, self._most_us) for us in SEARCH_US for way in (1, -1)):
            if self._has_rolled(self.send(pulse_us, WATCHING_S), start):
                return pulse_us, self.at_rest(pulse_us)
        raise self._fault(NEVER_ROLLED)

    def ramp_until_it_rolls(self, pulse_us: float, way: float, since: float) -> tuple[float, float]:
        """Gives the pulse at which it had set out, and where it ends."""
        while abs(pulse_us := pulse_us + way * RAMP_US_PER_S / 5) <= self._most_us:
            has_left = self._has_rolled(self.send(pulse_us, 0.2), since)  # or it was a stray echo
            if has_left and self._has_rolled(reading := self.at_rest(pulse_us), since):
                return pulse_us, reading
        raise self._fault("it rolls one way only. Refit the horn, so that level is near its middle")

    def share(self, reading: float, start: float, end: float) -> float:
        """Of the way from one reading to another. An infrared sensor's falls with the distance."""
        power = -1 if _sensor(self._robot).driver.analog else 1
        at, start, end = (max(each, 1) ** power for each in (reading, start, end))
        return float((at - start) / (end - start))

    def acceleration(self, pulse_us: float, start: float, end: float) -> float:
        """Of a roll from rest, by the time from an eighth of the travel to the middle."""
        ticks = 0
        for reading in self._readings(pulse_us):
            share = self.share(reading, start, end)
            ticks = (ticks + 1) * (share > 1 / 8)
            if share > 1 / 2 and ticks > 3:  # and so not a stray echo
                self._robot.disarm()
                seconds = ticks / self._robot.settings.board.rate_hz
                return self._robot.joints[self._ball].travel / 4 / seconds**2
        raise self._fault(NEVER_ROLLED)

    def _fault(self, problem: str) -> RigFault:
        return RigFault("calibration", self._robot.names[self._ball], problem)
