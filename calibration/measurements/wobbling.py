"""Keeping a balancer up before anything is known of its body, by a controller that suits most.

A geared motor or a stepper holds a speed fairly well whatever it carries. So the controller asks
for an acceleration, sums that to a speed, and gives the duty for it. It wobbles, and is made to
wobble more, which is just what a fit needs.
"""

import math

import numpy as np

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.control.episode import Agent, EpisodeRunner, Terminated
from runtime.control.starts import HeldUpright
from runtime.faults import RigFault
from runtime.motion.recovery import halt
from runtime.rig import Task
from runtime.rig.schema.task import StartUpright
from runtime.rig.schema.terms import Reward, Success
from runtime.robot.operator import Operator
from runtime.robot.robot import Robot, Tick

# The acceleration, in m/s^2, for a unit of each of: the pitch, its rate, the speed and the way gone
GAINS = (17.0, 2.8, 3.5, 3.3)
MOTOR_LAG_S = 0.037  # these gave the most damping over models of many robots, from 0.3 to 1.5 kg
COASTING = (0.5, 0.06)  # such a bridge's duty is more a force: the speed's share, and that lag
OTHER_GAINS = (1.0, 0.65, 1.5, 0.42, 2.2)  # times those, in the order in which they are tried
TURNING_PER_S, TURNING_SHARE = 2.0, 0.06  # the second is the rims' speed for a rate of turn, in m
LETTING_GO_S, WITHIN_DEG = 0.6, 4.0
HOLD_S, PUSH_M_S, TWIST_RAD_S = (0.08, 0.5), 0.11, 1.6
# A motor that coasts rattles in its gears' play, so pushes grow until the pitch swings far more.
WANTED_RAD, WATCHED_S, BOOST_STEP, MOST_BOOST = 0.075, 1.5, 1.12, 6.0
MOST_FALLS = 8


class Wobble(Agent):
    """One episode of `seconds`, with random pushes of this `strength`."""

    phase = "waiting"  # until the hand has surely let go

    def __init__(
        self, robot: Robot, operator: Operator, gain: float, strength: float, seconds: float
    ) -> None:
        self._robot, self._operator, self._gain = robot, operator, gain
        self._strength, self._seconds = strength, seconds
        self._rng, self._period_s = (
            np.random.default_rng(robot.episode),
            1 / robot.settings.board.rate_hz,
        )
        assert robot.settings.pitch is not None
        self._pitch, name = robot.settings.pitch, robot.names[robot.settings.pitch]
        self._heading = robot.settings.heading
        alive, start = Reward(term="alive", weight=1), StartUpright(name, WITHIN_DEG)
        self._start = HeldUpright(Task(Success(joint=name), (alive,), start_upright=start))
        self.free_s, self.pitches_rad, self._boost = 0.0, list[float](), 1.0

    def prepare(self) -> None:
        self._start.prepare(self._robot, self._operator, by_hand=False)

    def begin(self, tick: Tick) -> None:
        self._start.begin(self._operator)
        self._began_s, self._until_s = tick.time_s, 2 * LETTING_GO_S
        self._speed = self._way = self._push = self._twist = self._rate = 0.0
        self._aim_rad, self._rims = self._robot.position(self._heading), [0.0, 0.0]

    def act(self, tick: Tick) -> list[int]:
        robot, elapsed_s = self._robot, tick.time_s - self._began_s
        if elapsed_s >= LETTING_GO_S:
            robot.phase, self.free_s = "excite", elapsed_s - LETTING_GO_S
            self.pitches_rad.append(robot.position(self._pitch))
        if self.free_s >= self._seconds:
            raise Terminated
        astray_rad = self._aim_rad - robot.position(self._heading)
        if elapsed_s >= self._until_s:
            self._until_s = elapsed_s + math.exp(self._rng.uniform(*np.log(HOLD_S)))
            self._push, self._twist = (self._strength * self._rng.uniform(-1, 1, 2)).tolist()
            if robot.motors[0].coasts_between_pulses:
                self._adjust_boost()
        state = robot.position(self._pitch), robot.speed(self._pitch), self._speed, self._way
        acceleration = self._gain * float(np.dot(GAINS, state))
        self._speed += acceleration * self._period_s
        self._way += self._speed * self._period_s
        turning = TURNING_SHARE * (TURNING_PER_S * astray_rad + TWIST_RAD_S * self._twist)
        speed = self._speed + PUSH_M_S * self._push * self._boost
        return [
            self._duty(m, speed + side * turning, acceleration) for m, side in enumerate((-1, 1))
        ]

    def _adjust_boost(self) -> None:
        swing_rad = np.std(self.pitches_rad[-round(WATCHED_S / self._period_s) :])
        boost = self._boost * (BOOST_STEP if swing_rad < WANTED_RAD else 1 / BOOST_STEP)
        self._boost = min(max(boost, 1.0), MOST_BOOST)

    def _duty(self, m: int, rim_m_s: float, acceleration: float) -> int:
        motor, joint = self._robot.motors[m], self._robot.joints[self._robot.driven[m]]
        per_m = 2 / (joint.wheel_diameter_m or 1)
        if stepper := self._robot.settings.steppers.get(m):
            most = stepper.max_acceleration / per_m * self._period_s
            duty = min(max((rim_m_s - self._rims[m]) / most, -1.0), 1.0)
            self._rims[m] += duty * most
        else:
            share, lag_s = COASTING if motor.coasts_between_pulses else (1.0, MOTOR_LAG_S)
            duty = (share * rim_m_s + lag_s * acceleration) * per_m / motor.free_speed
            band = motor.dead_bands[duty > 0]
            duty += min(max(5 * duty, -band), band)
        return round(FULL_DUTY * min(max(duty, -1.0), 1.0))

    def recover(self, reason: str) -> None:
        self._robot.clear()


def wobble(
    robot: Robot, operator: Operator, gain: float, strength: float, seconds: float
) -> tuple[Wobble, str]:
    """One try, which ends with the motors off. Gives it, and any guard that ended it."""
    agent = Wobble(robot, operator, gain, strength, seconds)
    reason = EpisodeRunner(robot).play(agent)
    halt(robot, check_encoders=False)
    agent.recover(reason)
    return agent, reason


def wobble_for(robot: Robot, operator: Operator, seconds: float) -> list[str]:
    """For so long in all, and more gently after each fall. Gives the guards that tripped."""
    assert robot.settings.imu
    falls: list[str] = []
    while True:
        agent, reason = wobble(
            robot, operator, robot.settings.imu.wobble_gain, 0.7 ** len(falls), seconds
        )
        falls, seconds = falls + [reason] * bool(reason), seconds - agent.free_s
        if not reason or seconds < 1:
            return falls
        if len(falls) == MOST_FALLS:
            problem = (
                "it keeps falling. Give it room on a floor with grip, and run `poise calibrate`"
            )
            raise RigFault("too_many_resets", reason, problem)
