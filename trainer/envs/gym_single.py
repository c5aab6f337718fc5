"""One Gymnasium environment to look at. It draws in a child process, as OpenGL may crash."""

import os
import sys
from typing import Any

import numpy as np
from msgspec.structs import replace

from runtime.util import PoiseError
from sim.render.renderers import CannotRender
from trainer.envs.gym_config import GymConfig
from trainer.envs.gym_group import Description, EnvGroup, EnvProcess, Outcome


class SingleEnv:
    def __init__(self, group: EnvGroup | EnvProcess) -> None:
        self._group, self.close = group, group.close

    def describe(self) -> Description:
        return self._call("describe")[0]

    def reset(self, seed: int) -> Any:
        return self._call("reset", {0: (seed, {})})[0]

    def step(self, action: Any) -> Outcome:
        return self._call("step", {0: action})[0]

    def render(self) -> Any:
        return self._call("render", 0)

    def step_s(self) -> float:
        return self._call("step_s", 0)

    def keys(self) -> dict[Any, Any] | None:
        return self._call("keys", 0)

    def _call(self, method: str, *arguments: Any) -> Any:
        self._group.send(method, *arguments)
        return self._group.receive()


def rendered_env(config: GymConfig) -> SingleEnv:
    """With the OpenGL that MUJOCO_GL names, or else the first that works. Raises CannotRender."""
    config = replace(config, arguments=config.arguments | {"render_mode": "rgb_array"})
    must_choose = sys.platform == "linux" and not os.environ.get("MUJOCO_GL")
    causes = []
    for backend in [{"MUJOCO_GL": name} for name in ("egl", "osmesa")] * must_choose + [{}]:
        quiet = {"PYGAME_HIDE_SUPPORT_PROMPT": "1", "SDL_AUDIODRIVER": "dummy"}
        env = SingleEnv(EnvProcess(config, [0], backend | quiet, silent=True))
        try:
            env.reset(0)
            if np.shape(env.render())[2:] == (3,):
                return env
            causes.append("It gives no picture with render_mode='rgb_array'.")
        except PoiseError as error:
            causes.append(str(error))
        env.close()
        if "gl" not in causes[-1].lower() and "crashed" not in causes[-1]:
            raise CannotRender(f"{config.ids[0]} cannot be drawn. {causes[-1]}")
    remedy = " On Linux, try: sudo apt install libosmesa6" * must_choose
    raise CannotRender(f"{config.ids[0]} cannot be drawn. {causes[-1]}{remedy}")
