"""One moment of a simulated rig, as far as a picture needs it."""

from typing import NamedTuple

from runtime.policy.signals import Floats
from sim.episodes import Episodes


class Pose(NamedTuple):
    qpos: Floats
    shapes: dict[str, Floats]  # the model's fields, as they were drawn for this rig
    to_goal: dict[str, float] | None = None  # by joint: the move that would take it there


def pose_of(episodes: Episodes) -> Pose:
    """Of the first rig of the batch."""
    plant, goals = episodes.plant, episodes.interface.task.goals.values()
    positions = dict(zip(plant.joint_names, plant.every_joint()[0][0], strict=True))
    to_goal = {
        joint: wanted - sum(positions[name] for name in goal.joints) / len(goal.joints)
        for goal, wanted in zip(goals, episodes.goals.positions[0], strict=True)
        for joint in goal.joints
    }
    return Pose(*plant.appearance(), to_goal)
