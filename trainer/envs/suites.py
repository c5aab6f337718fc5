"""The suites that Poise knows by their ids, and what each needs before it can be trained on."""

import warnings
from contextlib import suppress
from typing import Any

import gymnasium
from gymnasium import wrappers
from gymnasium.spaces import Box, Dict, Tuple

import trainer.envs.maze  # noqa: F401  (which registers it)
from runtime.util import BadInput
from runtime.util.extras import needing_extra
from trainer.envs.images import image_axes

Env = gymnasium.Env[Any, Any]
ATARI_STICKY_SHARE, ATARI_FRAMES, ATARI_STEPS = 0.25, 4, 27_000  # as Machado et al. (2018)
ATARI_STEPS_PER_S = 15
DM_CONTROL, MINIGRID = ("dm_control/",), ("MiniGrid-", "BabyAI-")  # how their ids begin
MINIGRID_HIGHEST_CODE = 10


def own_module(name: str) -> str:
    """The module in front of an id, unless Poise would import it for that id anyway."""
    module, _, name = name.rpartition(":")
    known = {"shimmy": DM_CONTROL, "minigrid": MINIGRID}
    return "" if name.startswith(known.get(module, ())) else module


def make_registered(name: str, arguments: dict[str, Any]) -> Env:
    with needing_extra(name):
        _import_suite(name)
    with suppress(gymnasium.error.Error):
        if str(gymnasium.spec(name).entry_point).startswith("ale_py"):
            return _atari(name, arguments)
    return gymnasium.make(name, **{"disable_env_checker": True} | arguments)


def _import_suite(name: str) -> None:
    if name.startswith(DM_CONTROL):
        with warnings.catch_warnings(action="ignore"):  # that there is no display
            import dm_control  # noqa: F401  (without it, shimmy silently registers nothing)
            import shimmy  # noqa: F401
    elif name.startswith(MINIGRID):
        import minigrid  # noqa: F401
    elif name.startswith("ALE/") or ("NoFrameskip" in name and name not in gymnasium.registry):
        import ale_py
        import cv2  # noqa: F401  (the preprocessing needs it)

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def _atari(name: str, arguments: dict[str, Any]) -> Env:
    plain = {"frameskip": 1, "obs_type": "grayscale", "disable_env_checker": True}
    options: dict[str, Any] = plain | arguments
    sticky = options.get("repeat_action_probability", ATARI_STICKY_SHARE)
    steps = options.pop("max_episode_steps", ATARI_STEPS)
    options["repeat_action_probability"] = 0.0  # the wrapper's job, which must not be done twice
    env: Env = wrappers.StickyAction(gymnasium.make(name, **options), sticky)
    env = wrappers.FrameStackObservation(wrappers.AtariPreprocessing(env), ATARI_FRAMES)
    env.metadata = env.metadata | {"render_fps": ATARI_STEPS_PER_S}
    return wrappers.TimeLimit(env, steps)


def with_array_observations(env: Env) -> Env:
    """A Dict or a Tuple is flattened, unless all that it holds is one image."""
    space = env.observation_space
    if not isinstance(space, Dict | Tuple):
        return env
    parts: dict[Any, Any] = dict(space.items() if isinstance(space, Dict) else enumerate(space))
    if {"image", "mission"} <= parts.keys():
        return _MiniGridView(env)
    if len(parts) == 1 and image_axes(parts[key := next(iter(parts))]):
        return wrappers.TransformObservation(env, lambda seen: seen[key], parts[key])
    with suppress(NotImplementedError):
        if space.is_np_flattenable:
            return wrappers.FlattenObservation(env)
    raise BadInput(
        f"The observations, {str(space)[:80]}, have a part that is no fixed list of numbers; "
        "leave that out with a wrapper, such as FilterObservation."
    )


class _MiniGridView(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Only the image, which turns with the agent, as in MiniGrid's own baselines."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        assert isinstance(env.observation_space, Dict)
        self.observation_space = space = env.observation_space["image"]
        # It declares 255 for codes as for pixels, and a CNN would then see next to nothing.
        if self.reset(seed=0)[0].max() <= MINIGRID_HIGHEST_CODE:
            self.observation_space = Box(0, MINIGRID_HIGHEST_CODE, space.shape, space.dtype.type)  # type: ignore[union-attr]

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(**options)
        return seen["image"], info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        success = {"is_success": terminated and float(reward) > 0}
        return seen["image"], reward, terminated, truncated, success | info

    def get_keys_to_action(self) -> dict[str, int]:
        """Turn left, turn right, go forward, pick up, drop and toggle."""
        return {key: n for n, key in enumerate(("left", "right", "up", "p", "d", "space"))}
