"""Some of a batch's Gymnasium environments, in this process or in a child process."""

import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from runtime.util import Failure, PoiseError
from trainer.envs.gym_config import GymConfig, blaming, make_env

CLOSE_S = 5.0
USUAL_STEPS_PER_S = 30
_CHILD = (
    "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "  # the parent's
    "answers = os.dup(1); os.dup2(2, 1); "  # whatever an environment prints goes to stderr
    "sys.path[:] = sys.argv[1:]; from trainer.envs.gym_group import serve; serve(answers)"
)


class Description(NamedTuple):
    observation_space: Space[Any]
    action_space: Space[Any]
    reward_threshold: float | None
    ranges: dict[str, tuple[float, float]]  # of the scales that its physics takes


class Outcome(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    success: float  # 1 or 0, or NaN if the environment doesn't say


class EnvGroup:
    """Its environments go by their rows in the batch. A call is `send` and then `receive`."""

    def __init__(self, config: GymConfig, rows: Sequence[int]) -> None:
        self._blame = f"{' or '.join(config.ids)} failed"
        self.envs = {row: make_env(config, row) for row in rows}
        self._physics = {}
        if config.alters_physics or config.variant != "source":
            from trainer.envs.gym_physics import physics_of  # MuJoCo, which others do without

            self._physics = {row: physics_of(config, env) for row, env in self.envs.items()}

    def send(self, method: str, *arguments: Any) -> None:
        with blaming(self._blame):
            self._answer = getattr(self, method)(*arguments)

    def receive(self) -> Any:
        return self._answer

    def describe(self) -> dict[int, Description]:
        return {
            row: Description(
                env.observation_space,
                env.action_space,
                getattr(env.unwrapped.spec, "reward_threshold", None),
                self._physics[row].ranges if self._physics else {},
            )
            for row, env in self.envs.items()
        }

    def reset(self, starts: Mapping[int, tuple[int | None, dict[str, float]]]) -> dict[int, Any]:
        """Takes the seed of each row, and the scales of its physics."""
        for row, (_, scales) in starts.items():
            if scales:
                self._physics[row].scale(scales)
        return {row: self.envs[row].reset(seed=seed)[0] for row, (seed, _) in starts.items()}

    def step(self, actions: Mapping[int, Any]) -> dict[int, Outcome]:
        outcomes = {}
        for row, action in actions.items():
            seen, reward, terminated, truncated, info = self.envs[row].step(action)
            success = info.get("is_success", np.nan)
            outcomes[row] = Outcome(seen, _number(reward), terminated, truncated, success)
        return outcomes

    def render(self, row: int) -> Any:
        return self.envs[row].render()

    def step_s(self, row: int) -> float:
        """How long a step should take on a screen. Shimmy's render_fps is wrong, but not its dt."""
        env = self.envs[row]
        if type(env.unwrapped).__module__.startswith("shimmy"):
            return float(env.get_wrapper_attr("dt"))
        return 1 / (env.metadata.get("render_fps") or USUAL_STEPS_PER_S)

    def keys(self, row: int) -> dict[Any, Any] | None:
        """The action of each set of keys, if the environment has its own."""
        env = self.envs[row]
        has_keys = env.has_wrapper_attr("get_keys_to_action")
        return env.get_wrapper_attr("get_keys_to_action")() if has_keys else None

    def close(self) -> None:
        for env in self.envs.values():
            env.close()


class EnvProcess:
    """An EnvGroup that works between `send` and `receive`. It ends when its parent does.

    multiprocessing would run the caller's script again, or fork a process that has threads.
    """

    def __init__(
        self,
        config: GymConfig,
        rows: Sequence[int],
        variables: Mapping[str, str] = {},
        silent: bool = False,
    ) -> None:
        self._names = " or ".join(config.ids)
        self._process = subprocess.Popen(
            [sys.executable, "-c", _CHILD, *(str(Path(path).resolve()) for path in sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if silent else None,
            env={"OMP_NUM_THREADS": "1", **os.environ, **variables},
        )
        self._write((config, rows))

    def send(self, method: str, *arguments: Any) -> None:
        self._write((method, *arguments))

    def _write(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # it has ended, and `receive` will say why
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> Any:
        assert self._process.stdout
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError) as error:
            status = self._process.wait()
            raise Failure(f"The process of {self._names} crashed, with status {status}.") from error
        if isinstance(answer, PoiseError):
            raise answer
        return answer

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired, ValueError):
            self._process.communicate(timeout=CLOSE_S)  # which closes its input
        self._process.kill()
        self._process.wait()


def serve(answers_descriptor: int) -> None:
    """The child's whole life."""
    requests, group = sys.stdin.buffer, None
    warnings.simplefilter("ignore")  # the parent has made one too, and has shown them
    with suppress(EOFError, BrokenPipeError), os.fdopen(answers_descriptor, "wb") as answers:
        try:
            group = EnvGroup(*pickle.load(requests))
            while True:
                group.send(*pickle.load(requests))
                pickle.dump(group.receive(), answers)
                answers.flush()
        except PoiseError as error:
            pickle.dump(error, answers)
    if group:
        group.close()


def _number(reward: Any) -> float:
    """Rewards computed from an action are often arrays of one."""
    if isinstance(reward, float):  # as most are, which NumPy would be slow to find
        return reward
    if np.size(reward) != 1:
        raise ValueError(f"its reward has {np.size(reward)} numbers, where one is needed")
    return float(np.asarray(reward).item())
