"""Poise's own wrappers, which `--wrapper` knows by name as it does Gymnasium's."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import FrameStackObservation
from PIL import Image

from runtime.util import BadInput, suggestion

__all__ = ["FramePreprocessing", "JoypadSpace"]

Env = gymnasium.Env[Any, Any]
# An NES controller's buttons, from the lowest bit of its byte, with the key that plays each.
NES_KEYS = {
    "A": "x", "B": "z", "select": "tab", "start": "return",
    "up": "up", "down": "down", "left": "left", "right": "right",
}  # fmt: skip
MAX_SKIP, MAX_STACK, MAX_SIDE = 64, 64, 512


class JoypadSpace(gymnasium.ActionWrapper[Any, Any, int]):
    """Each action presses one set of an NES controller's buttons, such as ["right", "A"]."""

    def __init__(self, env: Env, actions: Sequence[Sequence[str]]) -> None:
        super().__init__(env)
        if env.action_space != Discrete(2 ** len(NES_KEYS)):
            raise BadInput(
                "JoypadSpace needs the 256 actions of an NES controller, and these are "
                f"{str(env.action_space)[:80]}; leave it out."
            )
        is_nested = isinstance(actions, list | tuple) and len(actions) > 0
        if not (is_nested and all(isinstance(each, list | tuple) for each in actions)):
            raise BadInput("JoypadSpace takes a list of lists, as in [['right'], ['right', 'A']].")
        self._sets = [set(map(_button, each)) - {"NOOP"} for each in actions]
        bits = {button: 1 << place for place, button in enumerate(NES_KEYS)}
        self._bytes = [sum(bits[button] for button in each) for each in self._sets]
        self.action_space = Discrete(len(actions))

    def action(self, action: int) -> int:
        return self._bytes[action]

    def get_keys_to_action(self) -> dict[tuple[str, ...], int]:
        return {tuple(sorted(map(NES_KEYS.__getitem__, s))): n for n, s in enumerate(self._sets)}


def _button(name: object) -> str:
    known = {button.lower(): button for button in (*NES_KEYS, "NOOP")}
    if (given := str(name)).lower() not in known:
        raise BadInput(f"An NES has no button {given[:20]!r}; {suggestion(given, known.values())}")
    return known[given.lower()]


class FramePreprocessing(FrameStackObservation[Any, Any]):
    """Atari's frames for any images: it repeats each action, and stacks small grey pictures."""

    def __init__(self, env: Env, size: int = 84, skip: int = 4, stack: int = 4) -> None:
        limits = {"size": (size, MAX_SIDE), "skip": (skip, MAX_SKIP), "stack": (stack, MAX_STACK)}
        for name, (value, most) in limits.items():
            if type(value) is not int or not 1 <= value <= most:
                raise BadInput(f"FramePreprocessing's {name} must be a whole number, 1 to {most}.")
        super().__init__(_GreyFrames(env, size, skip), stack)


class _GreyFrames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gymnasium's AtariPreprocessing reads Atari's emulator, and so serves no other."""

    def __init__(self, env: Env, size: int, skip: int) -> None:
        super().__init__(env)
        space, shape = env.observation_space, env.observation_space.shape or ()
        if space.dtype != np.uint8 or len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)):
            raise BadInput(
                "FramePreprocessing needs pictures of bytes, with any colours last, and the "
                f"observations are {str(space)[:80]}."
            )
        self._size, self._skip = size, skip
        self.observation_space = Box(0, 255, (size, size), np.uint8)
        if frames_per_s := env.metadata.get("render_fps"):
            self.metadata = env.metadata | {"render_fps": frames_per_s / skip}

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        frame, info = self.env.reset(**options)
        return self._shrunk([_grey(frame)]), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total, frames = 0.0, []
        for left in reversed(range(self._skip)):
            frame, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if left < 2 or terminated or truncated:
                frames.append(_grey(frame))  # now, as an emulator draws over its screen
            if terminated or truncated:
                break
        return self._shrunk(frames), total, terminated, truncated, info

    def _shrunk(self, frames: list[Any]) -> Any:
        """The brighter of two frames, as old consoles draw some things in every other one."""
        brightest = Image.fromarray(np.max(frames, axis=0))
        return np.asarray(brightest.resize((self._size, self._size), Image.Resampling.BOX))


def _grey(frame: Any) -> Any:
    plain = frame[..., 0] if frame.shape[2:] == (1,) else frame
    return np.array(Image.fromarray(plain).convert("L"))
