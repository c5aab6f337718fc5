"""What keeps an episode from starting: a joint that is not upright, or an ending that holds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firmware_protocol.onboard.motion import LET_GO_RAD, LET_GO_S
from runtime.rig import Task
from runtime.rig.schema.terms import End
from runtime.robot.robot import Robot
from runtime.task.conditions import Conditions
from runtime.task.state import Measured, TaskState, by_name, tilt_rad


class Obstacle(NamedTuple):
    joint: str | None
    wanted: str
    found: str = ""

    def __str__(self) -> str:
        return self.wanted + f"; it is at {self.found}" * bool(self.found)


def first_obstacle(
    robot: Robot, task: Task, held: Sequence[str], conditions: Conditions | None
) -> Obstacle | None:
    assert task.start_upright
    for name in held:
        tilt_deg = math.degrees(tilt_rad(np.array(robot.position(robot.names.index(name)))))
        if tilt_deg > (most_deg := task.start_upright.within_deg):
            wanted = f"the {name} to be within {most_deg:g} degrees of upright"
            return Obstacle(name, wanted, f"{tilt_deg:.0f}")
    if conditions and task.ends:
        holding = conditions.terminations_holding(_state(robot, task))[0]
        for end, holds in zip(task.ends, holding, strict=False):
            if holds and not end.goal:  # a goal sets out from where the rig is
                return _of_ending(end)
    return None


def wait_until_let_go(robot: Robot) -> None:
    """A controller of links would run the cart away from hands that still held them."""
    robot.forget_spans()
    give_up_s = robot.tick.time_s + LET_GO_S
    stillest = {
        j: max(LET_GO_RAD * robot.joints[j].counts_per_unit, robot.joints[j].sensor.FLICKER_COUNTS)
        for j in robot.settings.links
    }
    while robot.tick.time_s < give_up_s and all(robot.span(j) <= stillest[j] for j in stillest):
        robot.read()


def _of_ending(end: End) -> Obstacle:
    if end.function:
        return Obstacle(None, f"the ending {end.function} to stop holding")
    limit = f"{end.limit.key} = {getattr(end, end.limit.key):g}"
    wanted = f"the {end.joint} to come within its ending, {limit}"
    return Obstacle(None if end.limit.of_speed else end.joint, wanted)


def _state(robot: Robot, task: Task) -> TaskState:
    joints, motors = range(len(robot.names)), robot.settings.motors
    positions, speeds = (
        Measured(None, by_name(robot.names, np.array([[*map(measure, joints)]])))
        for measure in (robot.position, robot.speed)
    )
    goals = by_name(task.goals, np.array([[goal.default for goal in task.goals.values()]]))
    return TaskState(
        np.zeros(1), positions, speeds, goals, by_name(motors, np.zeros((1, len(motors))))
    )
