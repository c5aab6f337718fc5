"""A task of rig.toml, worked out on true state: where it starts, what it pays, when it is won."""

import math

import numpy as np

from runtime.policy.signals import Flags, Floats
from runtime.rig.board_setup import joint_configs
from runtime.rig.schema import Settings
from runtime.rig.task import Reward

BALANCED_RAD = 0.25  # the width of the `balanced` reward
EDGE_FROM = 0.6  # of the reach: where the `edge` term begins
START_SPREAD = 0.1  # of a joint's reach, or in radians
ANYWHERE_SHARE, NEAR_GOAL_SHARE = 0.3, 0.3


def tilt_rad(angle_rad: Floats) -> Floats:
    """The distance from upright, whatever the number of turns."""
    return np.abs((angle_rad + np.pi) % (2 * np.pi) - np.pi)


class TaskRules:
    """`practice_s` is for training: episodes no longer than that, which start from anywhere."""

    def __init__(self, settings: Settings, name: str, practice_s: float | None = None) -> None:
        self.task, self._varied = settings.tasks[name], practice_s is not None
        self._joints = list(settings.joints.values())
        self._stop_s = [config.stop_ms / 1000 for config in joint_configs(settings)]
        self._index = {name: index for index, name in enumerate(settings.joints)}
        self.failure_reward = sum(r.weight for r in self.task.rewards if r.term == "failure")
        length_s, judged_from_s = self.task.episode_s, self.task.success.from_s
        if practice_s and practice_s < length_s:
            length_s, judged_from_s = practice_s, min(judged_from_s, 0.9 * practice_s)
        self.ticks = round(length_s * settings.board.rate_hz)
        self.judged_from = round(judged_from_s * settings.board.rate_hz)

    def start(self, rng: np.random.Generator, rigs: int) -> tuple[Floats, Floats]:
        """Positions and speeds. After a safety reset a pole may be anywhere in its swing."""
        joints, upright = self._joints, self.task.start_upright
        rest = np.array([j.hangs_at_rad if j.home == "gravity" else 0.0 for j in joints])
        spread = START_SPREAD * np.array([j.reach if j.travel else 1.0 for j in joints])
        widest = np.array([0.6 * j.reach if j.travel else np.pi for j in joints])
        fastest = np.array([j.max_speed * (0.1 if j.travel else 0.15) for j in joints])
        if upright:
            held = self._index[upright.joint]
            rest[held], spread[held] = 0.0, np.radians(upright.within_deg)
            widest[held], fastest[held] = 3 * spread[held], 0.1 * fastest[held]
        place, pace = rng.uniform(-1, 1, (2, rigs, len(joints)))
        chance = rng.random((rigs, 1)) if self._varied else np.ones((rigs, 1))
        anywhere = chance < ANYWHERE_SHARE + NEAR_GOAL_SHARE
        stillness = rng.random((rigs, 1)) ** 2  # many rigs come out of homing almost at rest
        positions = rest + place * np.where(anywhere, widest, spread * stillness)
        speeds = pace * fastest * anywhere
        if not upright:  # catching is learned far sooner from starts that need only a catch
            near, goal = chance[:, 0] < NEAR_GOAL_SHARE, self._index[self.task.success.joint]
            positions[near, goal] = place[near, goal] * BALANCED_RAD
            speeds[near, goal] *= 0.2
        return positions, speeds

    def reward(self, positions: Floats, speeds: Floats, duties: Floats, changes: Floats) -> Floats:
        """`duties` are the commands, from -1 to 1, and `changes` their steps since the last."""
        total = np.zeros(len(positions))
        for reward in self.task.rewards:
            if reward.term == "failure":
                continue
            if reward.joint is None:
                term = np.square(duties if reward.term == "duty" else changes).sum(axis=1)
            else:
                j = self._index[reward.joint]
                term = self._joint_term(reward, j, positions[:, j], speeds[:, j])
            total += reward.weight * term
        return total

    def _joint_term(self, reward: Reward, j: int, position: Floats, speed: Floats) -> Floats:
        match reward.term:
            case "upright":
                return np.asarray(1 + np.cos(position)) / 2
            case "balanced":
                return np.exp(-np.square(tilt_rad(position) / BALANCED_RAD))
            case "offset":
                return np.square(position / self._joints[j].reach)
            case "edge":
                # Of where it would stop, as the travel guard reckons it.
                stops_at = np.abs(position + speed * self._stop_s[j]) / self._joints[j].reach
                return np.square(np.maximum(stops_at - EDGE_FROM, 0) / (1 - EDGE_FROM))
            case _:
                return np.square(speed / self._joints[j].max_speed)

    def on_target(self, positions: Floats) -> Flags:
        success = self.task.success
        return tilt_rad(positions[:, self._index[success.joint]]) <= math.radians(
            success.within_deg
        )

    def ended(self, positions: Floats) -> Flags:
        if (end := self.task.end) is None:
            return np.zeros(len(positions), bool)
        return tilt_rad(positions[:, self._index[end.joint]]) > math.radians(end.beyond_deg)
