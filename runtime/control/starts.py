"""How a task's episodes start and recover: on the rig, and in simulation."""

import logging
from typing import NamedTuple

import numpy as np

from firmware_protocol.onboard.motion import STEADY_S
from firmware_protocol.protocol.messages import CARRIED_BIT
from runtime.control.readiness import Obstacle, first_obstacle, wait_until_let_go
from runtime.motion import homing, recovery
from runtime.motion.grasp import grasp
from runtime.rig import Settings, Task
from runtime.robot.operator import Operator, named
from runtime.robot.robot import Robot
from runtime.task.conditions import Conditions
from runtime.util.arrays import Floats

START_SPREAD = 0.1  # of a joint's reach, or in radians
NEAR_GOAL_RAD = 0.25
FINGER_SPREAD_M = 0.001
PATIENCE_S = 2.0  # after which a wait says what it waits for


class StartRanges(NamedTuple):
    """Where simulated episodes start. Each array has an element for each joint."""

    rest: Floats
    spread: Floats  # about the rest, as homing or a safety reset leaves it
    widest: Floats  # in training, which also starts in mid motion
    fastest: Floats


class EpisodeStart:
    """From rest: each joint with ends is centred, and each free one hangs."""

    def __init__(self, task: Task, conditions: Conditions | None = None) -> None:
        self.task, self._conditions, self._held = task, conditions, list(task.held)
        self._details: dict[str, dict[str, str]] = {}  # of the requests for each held joint

    def home(self, robot: Robot, operator: Operator, by_hand: bool) -> None:
        """Before the first episode. `by_hand` never drives a motor."""
        homing.home(robot, operator, by_hand)

    def prepare(self, robot: Robot, operator: Operator, by_hand: bool) -> None:
        """Before each episode."""

    def wait_until_ready(self, robot: Robot, operator: Operator) -> None:
        """Once more, if the episode begins a while after `prepare`."""

    def cue(self, robot: Robot, operator: Operator) -> None:
        """Only if the board is armed at once afterwards."""

    def begin(self, operator: Operator) -> None:
        """At each episode's first tick, so it must not wait."""

    def recover(self, robot: Robot, check_zeros: bool = True) -> None:
        """After each episode, once the rig has been halted."""
        # An object between the fingers would pass for an end.
        recovery.recover(robot, check_zeros, check_ends=check_zeros and not self.task.grasp)

    def ranges(self, settings: Settings) -> StartRanges:
        joints = settings.joints.values()
        ranges = StartRanges(
            rest=np.array([j.rest for j in joints]),
            spread=START_SPREAD * np.array([j.reach if j.travel else 1.0 for j in joints]),
            widest=np.array([0.6 * j.reach if j.travel else np.pi for j in joints]),
            fastest=np.array([j.max_speed * (0.1 if j.travel else 0.15) for j in joints]),
        )
        for j, joint in enumerate(joints):
            if joint.hangs and abs(joint.hangs_at_rad) < NEAR_GOAL_RAD:  # its goal is to hang
                ranges.widest[j], ranges.fastest[j] = NEAR_GOAL_RAD, 0.1 * ranges.fastest[j]
            if joint.distance_sensor:  # a ball is wherever it has rolled to
                ranges.spread[j] = ranges.widest[j] = joint.travel / 2
            if joint.duty or joint.wheel_diameter_m or (joint.mpu6050 and not joint.is_pitch):
                ranges.spread[j] = ranges.widest[j] = ranges.fastest[j] = 0.0
        return ranges


class HeldUpright(EpisodeStart):
    """The operator holds joints upright, and lets go once the policy has them."""

    _released = False

    def prepare(self, robot: Robot, operator: Operator, by_hand: bool) -> None:
        super().prepare(robot, operator, by_hand)
        robot.phase, self._held = "waiting", list(self.task.held)
        self._details = {name: named(robot.settings, name) for name in self._held}
        for name in self._held:
            operator.ask("hold_upright", **self._details[name])
        self.wait_until_ready(robot, operator)

    def wait_until_ready(self, robot: Robot, operator: Operator) -> None:
        steady_s = hindered_s = robot.tick.time_s
        obstacle, told, self._released = None, set[str](), False

        def is_ready() -> bool:
            nonlocal obstacle, steady_s, hindered_s
            now_s, answered = robot.tick.time_s, operator.done()
            found = first_obstacle(robot, self.task, self._held, self._conditions)
            if robot.tick.state.inputs & CARRIED_BIT:
                found = Obstacle(None, "the robot to be set down, or tipped over and stood up")
            if not found:
                hindered_s = now_s
                return answered and now_s - steady_s >= STEADY_S
            steady_s, obstacle = now_s, found
            if answered and now_s - hindered_s >= PATIENCE_S and found.wanted not in told:
                told.add(found.wanted)
                hindered_s = now_s
                logging.getLogger(__name__).warning("Waiting for %s.", found)
                name = found.joint
                if name and name not in self._held and robot.settings.joints[name].hangs:
                    self._held.append(name)  # it would never get there by itself
                    operator.ask("hold_upright", joint=name)
            return False

        robot.wait_for_operator(is_ready, "hold_upright", lambda: obstacle)

    def cue(self, robot: Robot, operator: Operator) -> None:
        if robot.settings.links:  # they are let go first, and caught as they begin to fall
            self.begin(operator)
            wait_until_let_go(robot)

    def begin(self, operator: Operator) -> None:
        for name in () if self._released else self._held:
            operator.ask("release", **self._details.get(name, {"joint": name}))
        self._released = True

    def ranges(self, settings: Settings) -> StartRanges:
        assert self.task.start_upright
        rest, spread, widest, fastest = ranges = super().ranges(settings)
        held = list(map(list(settings.joints).index, self.task.held))
        rest[held], spread[held] = 0.0, np.radians(self.task.start_upright.within_deg)
        widest[held], fastest[held] = 3 * spread[held], 0.1 * fastest[held]
        return ranges


class Grasping(EpisodeStart):
    """The fingers have closed on the object."""

    def prepare(self, robot: Robot, operator: Operator, by_hand: bool) -> None:
        assert self.task.grasp
        if not by_hand:
            grasp(robot, operator, self.task.grasp)

    def ranges(self, settings: Settings) -> StartRanges:
        assert self.task.grasp
        rest, spread, widest, fastest = ranges = super().ranges(settings)
        fingers = [list(settings.joints).index(finger) for finger in self.task.grasp.fingers]
        rest[fingers], fastest[fingers] = np.array([0.5, -0.5]) * self.task.grasp.closed_m[0], 0.0
        spread[fingers] = widest[fingers] = FINGER_SPREAD_M
        return ranges


class GraspingThenHeld(HeldUpright, Grasping):
    """The fingers close first."""


def start_of(task: Task, conditions: Conditions | None = None) -> EpisodeStart:
    """On a rig, give the task's `conditions`, so that it waits while an ending holds."""
    if task.grasp:
        return (GraspingThenHeld if task.start_upright else Grasping)(task, conditions)
    return (HeldUpright if task.start_upright else EpisodeStart)(task, conditions)
