"""Gymnasium tasks that are learned in a second or two, and only by a sound algorithm."""

import os

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

from benchmarks.harness.environments import Catch


class Corridor(gymnasium.Env):
    """Each step onwards costs a little, and only the far end pays: it takes foresight."""

    observation_space, action_space = Discrete(6, start=10), Discrete(2, start=1)

    def __init__(self, prize=1.0):
        self._prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._place = 10
        return self._place, {}

    def step(self, action):
        assert action in self.action_space
        onwards = action == 1 + self._place % 2
        self._place = self._place + 1 if onwards else max(self._place - 1, 10)
        there = self._place == 15
        return self._place, self._prize if there else -0.02 * onwards, there, False, {}


class Glide(gymnasium.Env):
    """A mass to be brought to rest at zero. A push shows only later, and 3 is no push."""

    observation_space, action_space = Box(-50, 50, (2,)), Box(2.0, 4.0, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._state = np.array([self.np_random.choice([-1, 1]), 0], np.float32)
        return self._state.copy(), {}

    def step(self, action):
        assert action in self.action_space
        self._state += [self._state[1], 0.2 * (action[0] - 3) - 0.3 * self._state[1]]
        return self._state.copy(), -abs(self._state[:1]), False, False, {}


class Recall(gymnasium.Env):
    """It shows one of four signs once, and asks for it three steps later."""

    observation_space, action_space = Box(0, 1, (4,)), Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._answer, self._age = int(self.np_random.integers(4)), 0
        return np.float32(np.arange(4) == self._answer), {}

    def step(self, action):
        self._age += 1
        over, right = self._age == 4, bool(action == self._answer)
        return np.zeros(4, np.float32), float(over and right), over, False, {"is_success": right}


class Broken(Glide):
    def __init__(self, how):
        self._how = how

    def step(self, action):
        if self._how == "crashes":
            os._exit(3)
        if self._how == "raises":
            raise KeyError("sensor")
        return self._state, float("nan"), False, False, {}


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=20)
gymnasium.register("Richer-v0", Corridor, max_episode_steps=20, kwargs={"prize": 3.0})
gymnasium.register("Glide-v0", Glide, max_episode_steps=15)
gymnasium.register("Recall-v0", Recall)
gymnasium.register("Broken-v0", Broken)
gymnasium.register("SmallCatch-v0", Catch, kwargs={"cells": 5, "pixels": 1})
CORRIDOR, RICHER, GLIDE, RECALL, BROKEN, CATCH = (
    f"{__name__}:{name}"
    for name in ("Corridor-v0", "Richer-v0", "Glide-v0", "Recall-v0", "Broken-v0", "SmallCatch-v0")
)


class Dials(gymnasium.Env):
    """Each of two dials, of unlike sizes, must be set as a part of the observation says."""

    observation_space = Dict(b=Tuple([Discrete(5), Box(0, 1, (1,))]), a=Discrete(2))
    action_space = MultiDiscrete([2, 5], start=[0, 10])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._wanted = a, b = self.np_random.integers([2, 5])
        self._seen = {"a": a, "b": (b, np.ones(1, np.float32))}
        return self._seen, {}

    def step(self, action):
        assert action in self.action_space
        return self._seen, float(np.mean(action - [0, 10] == self._wanted)), True, False, {}


class Console(gymnasium.Env):
    """It has the interface of nes-py: a byte of buttons, and one screen that it draws over."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 60}  # noqa: RUF012
    observation_space, action_space = Box(0, 255, (240, 256, 3), np.uint8), Discrete(256)

    def __init__(self, render_mode=None):
        self.render_mode, self.screen = render_mode, np.zeros((240, 256, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._frames = self._x = 0
        self.screen[:] = 0
        return self.screen, {}

    def step(self, action):
        """Right runs, and A with it runs faster. The runner is drawn in every other frame."""
        moved = (action >> 7) * (1 + (action & 1))
        self._frames, self._x, self.screen[:] = self._frames + 1, self._x + 4 * moved, 0
        self.screen[100:140, self._x : self._x + 32] = 255 * (self._frames % 2)
        return self.screen, float(moved), self._frames == 22, False, {}

    def render(self):
        return self.screen


gymnasium.register("Dials-v0", Dials)
gymnasium.register("ConsoleNoFrameskip-v0", Console)
DIALS, CONSOLE = f"{__name__}:Dials-v0", f"{__name__}:ConsoleNoFrameskip-v0"
