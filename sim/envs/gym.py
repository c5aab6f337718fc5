"""Rigs as Gymnasium environments."""

import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from msgspec.structs import asdict
from numpy.typing import ArrayLike, NDArray

from runtime.faults import fault_name
from runtime.rig import Randomise, Rig, load_rig, with_ranges
from runtime.signals.spec import GOAL_KINDS, Feature, PolicySpec
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats
from sim.envs.batch import RigBatchEnv
from sim.envs.options import checked_options, chosen_start, fixed_goals
from sim.physics.linearisation import speed_name
from sim.render.renderers import OffscreenRenderer, drawable
from sim.render.worker import Pose

MAX_RIGS = 1 << 16
FREE_TURN_RAD = 1e6
Observation = NDArray[np.float32]
Info = dict[str, Any]
Beginning = tuple[Observation, Info]


def make(
    rig: str | os.PathLike[str] | Rig,
    task: str | None = None,
    *,
    render_mode: str | None = None,
    nominal: bool = False,
) -> "RigEnv":
    """One rig, drawn anew for each episode. At an episode's end `info` has `is_success`.

    The `nominal` one is just as its files describe it, and nothing disturbs it.
    """
    if render_mode not in (None, "rgb_array"):
        raise BadInput(f'There is no render_mode {render_mode!r}; use "rgb_array", or None.')
    return RigEnv(_loaded(rig, nominal), task, render_mode)


def make_vec(
    rig: str | os.PathLike[str] | Rig, n: int, task: str | None = None, *, nominal: bool = False
) -> "RigVectorEnv":
    """`n` rigs in one MuJoCo batch. A rig resets on the step after its episode ends."""
    if not 1 <= n <= MAX_RIGS:
        raise BadInput(f"Cannot simulate {n} rigs at once; ask for 1 to {MAX_RIGS}.")
    return RigVectorEnv(_loaded(rig, nominal), n, task)


def _loaded(rig: str | os.PathLike[str] | Rig, nominal: bool) -> Rig:
    rig = load_rig(rig)
    delay_s = sum(rig.settings.randomise.delay_s) / 2  # as in its linearisation
    return with_ranges(rig, **asdict(Randomise(delay_s=(delay_s, delay_s)))) if nominal else rig


def spaces_for(rig: Rig, spec: PolicySpec) -> tuple[Space[Any], Space[Any]]:
    joints, motors, choices = rig.settings.joints, len(spec.outputs), spec.choices

    def bound(feature: Feature) -> float:
        """The guards end an episode far inside it."""
        if feature.kind in GOAL_KINDS:
            goal = spec.task.goals[feature.source]
            furthest = max(joints[name].travel or FREE_TURN_RAD for name in goal.joints)
            furthest = max(*map(abs, goal.range), goal.leash) if goal.of_speed else furthest
            return 2 * (goal.max_speed if feature.kind == "goal_speed" else furthest)
        if feature.kind == "position":
            return joints[feature.source].travel or np.pi
        return 10 * joints[feature.source].max_speed if feature.kind == "speed" else 1.0

    high = np.array([bound(feature) for feature in spec.features], np.float32)
    if not choices:
        return Box(-high, high), Box(-1.0, 1.0, (motors,), np.float32)
    return Box(-high, high), Discrete(choices) if motors == 1 else MultiDiscrete([choices] * motors)


def _start(episodes: RigBatchEnv, rng: np.random.Generator, options: Info | None) -> Observation:
    """The option `goals` holds goals in one place, and `state` says where the joints start."""
    task, given, start = episodes.spec.task, checked_options(options, ["goals", "state"]), None
    if "state" in given:
        start = chosen_start(episodes.settings, task, given["state"])
    episodes.goal_sampler.fixed[:] = fixed_goals(task, given)
    episodes.rng = rng
    episodes.reset(start=start)
    return episodes.observe()


def _true_state(episodes: RigBatchEnv) -> dict[str, Floats]:
    names, (positions, speeds) = episodes.plant.joint_names, episodes.plant.every_joint()
    return dict(zip([*names, *map(speed_name, names)], [*positions.T, *speeds.T], strict=True))


def _as_actions(actions: ArrayLike, episodes: RigBatchEnv) -> Floats:
    return np.asarray(actions, np.float64).reshape(episodes.rigs, episodes.motors)


class RigEnv(gymnasium.Env[Observation, ArrayLike]):
    def __init__(self, rig: Rig, task: str | None, render_mode: str | None = None) -> None:
        self._episodes = RigBatchEnv(rig, task, 1, self.np_random)
        self.observation_space, self.action_space = spaces_for(rig, self._episodes.spec)
        self.feature_names = [feature.name for feature in self._episodes.spec.features]
        self._started = False
        steps_per_s = rig.settings.board.rate_hz / self._episodes.spec.task.action_repeat
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": steps_per_s}
        self.render_mode, self._rig = render_mode, rig
        self._pictures: OffscreenRenderer | None = None

    @property
    def true_state(self) -> dict[str, float]:
        """The position and speed of each joint of the model, free of any sensor's errors."""
        return {name: float(values[0]) for name, values in _true_state(self._episodes).items()}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> Beginning:
        super().reset(seed=seed)
        observations, self._started = _start(self._episodes, self.np_random, options), True
        return observations[0], {}

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, Info]:
        if not self._started:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        step = self._episodes.step(_as_actions(action, self._episodes))
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        info: Info = {}
        if terminated or truncated:
            fault = fault_name(step.faults[0]) if step.faults[0] else None
            info = {"is_success": bool(step.succeeded[0]), "fault": fault}
        return self._episodes.observe()[0], float(step.rewards[0]), terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._pictures = self._pictures or OffscreenRenderer(drawable(self._rig))
        return self._pictures.take(pose_of(self._episodes))

    def close(self) -> None:
        if self._pictures:
            self._pictures.close()
        self._pictures = None


class RigVectorEnv(VectorEnv[Observation, ArrayLike, Any]):
    def __init__(self, rig: Rig, n: int, task: str | None) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = n
        self._episodes = RigBatchEnv(rig, task, n, self.np_random)
        self.single_observation_space, self.single_action_space = spaces_for(
            rig, self._episodes.spec
        )
        self.observation_space = batch_space(self.single_observation_space, n)
        self.action_space = batch_space(self.single_action_space, n)
        self.feature_names = [feature.name for feature in self._episodes.spec.features]
        self._ended: Flags | None = None

    @property
    def true_state(self) -> dict[str, Floats]:
        return _true_state(self._episodes)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> Beginning:
        super().reset(seed=seed)
        observations = _start(self._episodes, self.np_random, options)
        self._ended = np.zeros(self.num_envs, bool)
        return observations, {}

    def step(self, actions: ArrayLike) -> tuple[Observation, Floats, Flags, Flags, Info]:
        if self._ended is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        step, live = self._episodes.step(_as_actions(actions, self._episodes)), ~self._ended
        if self._ended.any():
            self._episodes.reset(self._ended)
        terminated, truncated = step.terminated & live, step.truncated & live
        self._ended = terminated | truncated
        info: Info = {}
        if self._ended.any():
            info = {"is_success": step.succeeded & live, "_is_success": self._ended.copy()}
        return self._episodes.observe(), step.rewards * live, terminated, truncated, info


def pose_of(episodes: RigBatchEnv) -> Pose:
    """Of the first rig of the batch."""
    plant, goals = episodes.plant, episodes.spec.task.goals.values()
    positions = dict(zip(plant.joint_names, plant.every_joint()[0][0], strict=True))
    to_goal = {
        joint: wanted - sum(positions[name] for name in goal.joints) / len(goal.joints)
        for goal, wanted in zip(goals, episodes.host.goals[0], strict=True)
        for joint in goal.joints
        if not goal.of_speed
    }
    return Pose(*plant.appearance(), to_goal)
