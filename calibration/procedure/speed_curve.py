"""A motor's speed at each duty, and how soon it stops. The rig must be homed."""

import math
from collections.abc import Iterable

import numpy as np

from calibration.measurements import estimates, stopping
from calibration.procedure.calibrator import Calibrator
from firmware_protocol.protocol.messages import Mode
from firmware_protocol.reference.board import RECOVERABLE
from runtime.config.values import MAX_DEAD_BAND
from runtime.motion.jog import go_to
from runtime.rig.board_setup import jog_speed, stop_time_s
from runtime.robot.envelope import LIGHT_ARM_SHARE, SafetyEnvelope

STAIR_DUTY, STAIR_S = 0.015, 0.16
STAIRS_FROM = 0.03  # above the duty that starts it
LEVELS = (0.2, 0.4, 0.6, 0.8, 1.0)  # of the way from there to max_duty
LEG_S, LEAST_TICKS = 0.4, 4
RUN_UP = 0.75  # of the reach
STOP_MARGIN, MAX_STOP_S = 1.2, 1.0
STOPPED, BRISK = 0.01, 2.0  # times the jog speed

Points = list[tuple[float, float]]  # duty, and speed


def measure_curve(
    calibrator: Calibrator, m: int, starts: tuple[float, float], delay_s: float
) -> Points:
    """`starts` are duties that set the joint moving, backwards and forwards.

    The runs get faster by degrees, and each tells the travel guard how long the joint takes to
    stop. So one that is heavier than was thought is never sent at its ends.
    """
    legs = _Legs(calibrator, m, delay_s)
    most = list(calibrator.rig.settings.motors.values())[m].max_duty
    sides = ((1, starts[1]), (-1, starts[0]))
    if legs.joint.reverse_brake:
        calibrator.learn_motor(m, dead_band_duty=[min(start, MAX_DEAD_BAND) for start in starts])
        speed = stopping.reverse_brake(calibrator.robot, m, dict(sides), delay_s)
        calibrator.learn_joint(legs.j, **{f"reverse_brake_{legs.joint.unit}_s": round(speed, 2)})
    # Downwards, as the duty at which it stops is the one to compensate: more would make it chatter.
    # These come first, while a pole still hangs too quietly to disturb them.
    for direction, start in sides:
        stairs = np.arange(min(start + STAIRS_FROM, most), 0, -STAIR_DUTY)
        legs.run(direction, stairs, STAIR_S, BRISK * jog_speed(legs.joint))
    if legs.joint.travel:
        go_to(calibrator.robot, legs.j, -RUN_UP * legs.joint.reach)
        legs.may_fall = stopping.falls_back(calibrator.robot, legs.j)
    for level in LEVELS:
        for direction, start in sides:
            fastest = BRISK * max(legs.braked_from, jog_speed(legs.joint))
            legs.run(direction, [start + level * (most - start)], LEG_S, fastest)
    return sorted(legs.points)


class _Legs:
    def __init__(self, calibrator: Calibrator, m: int, delay_s: float) -> None:
        self._calibrator, self._robot = calibrator, calibrator.robot
        self._m, self._delay_s, self.j = m, delay_s, self._robot.driven[m]
        self.joint, self._envelope = self._robot.joints[self.j], SafetyEnvelope(self._robot)
        self._cruising = SafetyEnvelope(
            self._robot, LIGHT_ARM_SHARE if self.joint.reverse_brake else 1.0
        )
        self._least_ticks = LEAST_TICKS * self._envelope.stride_ticks
        self.points: Points = []
        self.braked_from = 0.0  # the highest speed so far
        self.may_fall = bool(self.joint.travel)  # towards its middle, by its weight or a spring

    def run(self, direction: int, efforts: Iterable[float], each_s: float, fastest: float) -> None:
        """Holds each duty in turn, until the joint stops, or must be braked."""
        self._robot.arm(Mode.RUN, RECOVERABLE)
        self._envelope.update()
        for effort in efforts:
            times_s, positions = self._hold(direction, effort, each_s, fastest)
            if len(times_s) < self._least_ticks:
                break
            speed = estimates.final_speed(times_s, positions)
            if abs(self._envelope.speeds[self.j]) < fastest:  # else it was far from settled
                self.points.append((round(float(direction * effort), 3), round(speed, 4)))
            if direction * speed < STOPPED * jog_speed(self.joint):
                break
        self._brake()

    def _hold(
        self, direction: int, effort: float, seconds: float, fastest: float
    ) -> tuple[list[float], list[float]]:
        robot = self._robot
        times_s, positions = [robot.tick.time_s], [robot.position(self.j)]
        while times_s[-1] < times_s[0] + seconds - 1e-6 or len(times_s) < self._least_ticks:
            # Once it has its speed, the speed itself says when the envelope is used up.
            self._cruising.update()
            if len(times_s) < self._least_ticks:
                cramped = self._envelope.most_duty(self.j, direction) < effort
            else:
                cramped = not self._cruising.most_duty(self.j, direction)
            if robot.tick.state.fault or cramped or abs(self._envelope.speeds[self.j]) >= fastest:
                break
            robot.drive_motor(self._m, direction * effort)
            times_s.append(robot.read(tolerate=RECOVERABLE).time_s)
            positions.append(robot.position(self.j))
            self._envelope.update()
        return times_s, positions

    def _brake(self) -> None:
        robot, j, joint = self._robot, self.j, self.joint
        speed, tripped = self._envelope.speeds[j], robot.tick.state.fault
        # A fall towards the middle says nothing of a stop at an end.
        telling = not self.may_fall or robot.position(j) * speed > 0
        # The board's own brake acts sooner than the host's, but reverse braking must arm again.
        late_s = -1 / robot.settings.board.rate_hz if joint.reverse_brake else self._delay_s
        distance = stopping.stopping_distance(robot, self._envelope, j)
        cramped = tripped or robot.tick.state.fault
        robot.clear()
        self.braked_from = max(self.braked_from, abs(speed) * telling)
        # A run that is cut short while it gathers speed would seem to take very long to stop.
        brisk = abs(speed) > max(jog_speed(joint), self.braked_from / BRISK)
        if joint.travel and telling and brisk:
            self._learn(estimates.stop_time_s(speed, distance, 0.0 if tripped else late_s))
        if joint.travel and (cramped or abs(robot.position(j)) > 0.9 * joint.reach):
            go_to(robot, j, math.copysign(RUN_UP * joint.reach, robot.position(j)))

    def _learn(self, stop_s: float) -> None:
        stop_s = min(STOP_MARGIN * stop_s, MAX_STOP_S)
        if stop_s > stop_time_s(self._robot.settings, self._robot.names[self.j]):
            self._calibrator.learn_joint(self.j, stop_time_s=round(stop_s, 3))
