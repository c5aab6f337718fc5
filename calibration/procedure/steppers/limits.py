"""The speed and acceleration at which a stepper loses no steps. The rig must be homed.

Runs get harder by degrees, first in acceleration and then in speed, until steps are lost.
"""

import math
from itertools import takewhile

import numpy as np
from msgspec.structs import replace

from calibration.measurements.estimates import evenly
from calibration.procedure.calibrator import Calibrator
from firmware_protocol.protocol.messages import Fault, Mode
from firmware_protocol.reference.board import RECOVERABLE
from runtime.devices.stepper import AMPLE, CAUTIOUS, Limits
from runtime.faults import RigFault
from runtime.motion import homing
from runtime.motion.braking import brake
from runtime.motion.jog import go_to
from runtime.motion.pole_response import calm_pole, pole_of, pole_terms
from runtime.rig.board_setup import STEPPER_SPEED_SHARE, reachable_speed
from runtime.robot.robot import Tick
from runtime.util.arrays import Floats

# Shares of the most that is tried
ACCELERATIONS, SPEEDS = (0.25, 0.4, 0.56, 0.75, 1.0), (0.3, 0.45, 0.57, 0.7, 0.85, 1.0)
USEFUL = Limits(0.7, 0.56)  # acceleration is given up, as far as the second, to reach the first
# Shares of the hardest that passed. The speeds are tried at the first, and the others are kept.
TRIED_ACCELERATION, KEPT_ACCELERATION, KEPT_SPEED = 0.9, 0.7, 0.9
CRUISE_S, AFTERWARDS_S = 0.05, 0.4
START_SHARE = -0.45  # of the reach, which leaves a stalled joint room to coast
SLIP_SHARE = 0.012  # of the travel: more than two visits to a switch differ by
LOST_SHARE, NOISE_MARGIN = 0.3, 4.0  # of the push that a pole should show; of its usual error


def find_limits(calibrator: Calibrator, m: int) -> tuple[Limits, str]:
    """Adopts them. Also gives what sensed the joint, or nothing if the limits are a guess."""
    robot, stated = calibrator.robot, calibrator.rig.settings.steppers[m]
    joint, runs = robot.joints[robot.driven[m]], _Runs(calibrator, m)
    reachable = reachable_speed(robot.settings, robot.settings.steppers[m])
    speed, acceleration = stated.limits_or(AMPLE if runs.judges else CAUTIOUS)
    speed = min(speed, reachable, STEPPER_SPEED_SHARE * joint.max_speed)
    most = Limits(speed, acceleration)
    kept = _search(runs, most) if runs.judges else most
    if not kept:
        problem = (
            f"it loses steps at only {ACCELERATIONS[0] * acceleration:.3g} {joint.unit}/s^2. "
            "Raise the driver's current, and look for what holds the joint back"
        )
        raise RigFault("lost_steps", list(robot.settings.motors)[m], problem)
    kept = Limits(math.floor(1000 * kept.speed) / 1000, round(kept.acceleration, 2))
    calibrator.learn_motor(m, **dict(zip(stated.limit_keys, kept, strict=True)))
    runs.calm(0.0)
    return kept, " and ".join(runs.judges)


def _search(runs: "_Runs", most: Limits) -> Limits | None:
    def passes(speed: float, acceleration: float) -> bool:
        return runs.passes(Limits(speed * most.speed, acceleration * most.acceleration))

    accelerations = list(takewhile(lambda share: passes(SPEEDS[0], share), ACCELERATIONS))
    if not accelerations:
        return None
    # A joint that stalls coasts, and with no sensor or switch nothing keeps it from its stop.
    speed, *faster = (share for share in SPEEDS if share <= USEFUL.speed or not runs.by_pole_alone)
    acceleration = accelerations[-1]
    while faster:
        if passes(faster[0], TRIED_ACCELERATION * accelerations[-1]):
            speed, acceleration = faster.pop(0), accelerations[-1]
        elif speed < USEFUL.speed and accelerations[-1] > USEFUL.acceleration:
            accelerations.pop()
        else:
            break
    return Limits(
        KEPT_SPEED * speed * most.speed, KEPT_ACCELERATION * acceleration * most.acceleration
    )


class _Runs:
    def __init__(self, calibrator: Calibrator, m: int) -> None:
        self._calibrator, self._robot, self._m = calibrator, calibrator.robot, m
        self._j = j = self._robot.driven[m]
        self._joint = joint = self._robot.joints[j]
        self._pole = pole_of(self._robot.settings)
        self._sound: list[tuple[Floats, Floats]] = []  # the pole's motion, where no step was lost
        self._by_switch = bool(joint.steps) and joint.swept
        self.judges = [f"its {joint.sensor.KEY}"] * (not joint.steps)
        self.judges += ["its switches"] * self._by_switch
        self.judges += [] if self._pole is None else [f"the {self._robot.names[self._pole]}"]
        self.by_pole_alone = bool(joint.steps) and not self._by_switch

    def passes(self, limits: Limits) -> bool:
        """It leaves the rig homed, and at limits that have passed."""
        self.calm(START_SHARE * self._joint.reach * bool(self._joint.travel))
        before = self._robot.settings
        self._set(limits)
        if not (passed := self._keeps_step(limits)):
            self._robot.configure(before)
            self._home_again()
        return passed

    def calm(self, place: float) -> None:
        if self._joint.travel:
            go_to(self._robot, self._j, place)
        if self._sound:
            calm_pole(self._robot, self._m, self._fitted(self._sound)[0], place)

    def _set(self, limits: Limits) -> None:
        """Not through the calibration, which must hold only what has been proved."""
        settings, motor = self._robot.settings, self._robot.settings.steppers[self._m]
        tried = replace(motor, **dict(zip(motor.limit_keys, limits, strict=True)))
        motors = settings.motors | {list(settings.motors)[self._m]: tried}
        self._robot.configure(replace(settings, motors=motors))

    def _keeps_step(self, limits: Limits) -> bool:
        """Full duty up to the top speed. Then the board slows it down, as after a fault."""
        robot, motor = self._robot, self._robot.motors[self._m]
        with robot.tracing() as ticks:
            tick = robot.arm(Mode.RUN, RECOVERABLE)
            end_s = tick.time_s + limits.speed / limits.acceleration / motor.max_duty + CRUISE_S
            while tick.time_s < end_s and not tick.state.fault:
                robot.drive_motor(self._m, motor.max_duty)
                tick = robot.read(RECOVERABLE)
            brake(robot)
            robot.wait(AFTERWARDS_S, RECOVERABLE)
        tripped = robot.tick.state.fault != Fault.NONE  # by lost steps, or for want of room
        robot.clear()
        return not (tripped or self._pole_disagrees(ticks) or self._has_slipped())

    def _pole_disagrees(self, ticks: list[Tick]) -> bool:
        if self._pole is None:
            return False
        positions = np.array([tick.positions for tick in ticks], float)
        paths = evenly([tick.number for tick in ticks], positions)
        motion = pole_terms(paths[:, self._j], paths[:, self._pole], self._robot.settings)
        accelerations, terms = motion
        if self._sound:  # the first run is no harder than the jogs, which moved it
            weights, noise = self._fitted([*self._sound, motion])[0], self._fitted(self._sound)[1]
            push = np.abs(terms[:, 1:3] @ weights[1:3]).max()
            error = np.abs(accelerations - terms @ weights).max()
            if error > LOST_SHARE * push + NOISE_MARGIN * noise:
                return True
        self._sound.append(motion)
        return False

    @staticmethod
    def _fitted(motions: list[tuple[Floats, Floats]]) -> tuple[Floats, float]:
        """The weights of the pole's terms, and the RMS error that they leave."""
        accelerations, terms = map(np.concatenate, zip(*motions, strict=True))
        weights = np.linalg.lstsq(terms, accelerations)[0]
        return weights, float(np.sqrt(np.mean((accelerations - terms @ weights) ** 2)))

    def _has_slipped(self) -> bool:
        if not self._by_switch:
            return False
        robot, j, joint = self._robot, self._j, self._joint
        zero = robot.zeros[j] or 0
        robot.forget_zero(j)
        half_counts, reach_counts = robot.ends[j]
        found = homing.find_end(robot, j, -1, expected=zero - half_counts) + half_counts
        robot.set_zero(j, found, reach_counts)
        return abs(found - zero) > SLIP_SHARE * joint.travel * joint.counts_per_unit

    def _home_again(self) -> None:
        if self._by_switch:
            self._has_slipped()
        elif self.by_pole_alone and self._joint.travel:
            homing.centre_by_hand(self._robot, self._calibrator.session.operator, self._j)
