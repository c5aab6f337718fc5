"""A batch of Gymnasium environments, shared out among one process or several."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats
from trainer.envs.adr import AdrSteps
from trainer.envs.gym_config import GymConfig, blaming
from trainer.envs.gym_group import Description, EnvGroup, EnvProcess
from trainer.envs.gym_physics import GymRandomiser
from trainer.envs.space_adapter import SpaceAdapter
from trainer.envs.vec_env import VecStep


class GymVecEnv:
    """With `adr_steps`, an episode counts as a success in so far as it nears `hold_return`.

    `processes` counts this one. It changes nothing but the speed.
    """

    def __init__(
        self,
        config: GymConfig,
        size: int,
        rng: np.random.Generator,
        adr_steps: AdrSteps | None = None,
        hold_return: float = 1.0,
        processes: int = 1,
    ) -> None:
        self.config, self.size, self._hold_return = config, size, hold_return
        self._blame = f"{' or '.join(config.ids)} failed"
        ours, *theirs = (range(first, size, processes) for first in range(min(processes, size)))
        self.local = EnvGroup(config, ours)
        # This process comes last, so that the others work while it does.
        self._groups: list[tuple[range, EnvGroup | EnvProcess]] = [(ours, self.local)]
        try:
            for rows in theirs:
                self._groups.insert(0, (rows, EnvProcess(config, rows)))
            self._describe(rng, adr_steps)
            self.restart(rng)
        except BaseException:
            self.close()
            raise

    def _describe(self, rng: np.random.Generator, adr_steps: AdrSteps | None) -> None:
        for _, group in self._groups:
            group.send("describe")
        by_row = {row: it for _, group in self._groups for row, it in group.receive().items()}
        self._described: list[Description] = [by_row[row] for row in range(self.size)]
        self.observation_space, self.action_space, *_ = self._described[0]
        self.adapter = SpaceAdapter(self.observation_space, self.action_space)
        self.spaces, ids = self.adapter.spaces, self.config.ids
        if odd := [
            n for n, it in zip(ids, self._described, strict=False) if not self._is_alike(it)
        ]:
            raise BadInput(f"{odd[0]} and {ids[0]} have different spaces; train them apart.")
        self._randomiser = GymRandomiser([it.ranges for it in self._described], rng, adr_steps)
        self.adr = self._randomiser.adr
        if not self.spaces.is_image:
            self.spaces = self.spaces._replace(privileged=self._randomiser.scales.shape[1])

        # As the environments give them.
        shape, kind = self.observation_space.shape or (), self.observation_space.dtype
        self.observations = np.zeros((self.size, *shape), kind)
        self.ticks, self.totals = np.zeros(self.size, np.int64), np.zeros(self.size)

    def _is_alike(self, env: Description) -> bool:
        its = SpaceAdapter(env.observation_space, env.action_space).spaces
        same_shape = env.observation_space.shape == self.observation_space.shape
        return its == self.spaces and same_shape and env.action_space == self.action_space

    @property
    def reward_threshold(self) -> float | None:
        """The registered one, unless a wrapper or an argument may change what a return means."""
        goals = [it.reward_threshold for it in self._described if it.reward_threshold is not None]
        altered = self.config.wrappers or self.config.arguments
        return None if altered or len(goals) < self.size else float(np.mean(goals))

    def restart(self, rng: np.random.Generator) -> None:
        """Begins again, as `rng` alone decides."""
        self._rng, seeds = rng, rng.integers(2**31, size=self.size).tolist()
        self._begin(
            {row: (seed, self._randomiser.draw(row, rng)) for row, seed in enumerate(seeds)}
        )

    def observe(self) -> NDArray[Any]:
        seen = self.adapter.observations(self.observations)
        return np.hstack([seen, self._randomiser.scales]) if self.spaces.privileged else seen

    def step(self, actions: Floats) -> VecStep:
        return self.step_rows(self.adapter.actions(actions), range(self.size))

    def step_rows(self, actions: NDArray[Any], rows: range | list[int]) -> VecStep:
        """With actions of the environments' own kind."""
        rewards, successes = np.zeros(self.size), np.full(self.size, np.nan)
        terminated, truncated = np.zeros((2, self.size), bool)
        actions = actions.astype(self.action_space.dtype, copy=False)
        given = actions.tolist() if actions.ndim == 1 else actions
        with blaming(self._blame):
            for row, outcome in self._call("step", {row: given[row] for row in rows}).items():
                self.observations[row], rewards[row], *ends, successes[row] = outcome
                terminated[row], truncated[row] = ends
                self.ticks[row] += 1
        seen = self.observations if self.observations.dtype.kind == "f" else 0
        if not (np.isfinite(rewards).all() and np.isfinite(seen).all()):
            raise BadInput(f"{self._blame}: it gave a number that is not finite; mend it.")
        self.totals += rewards
        return VecStep(rewards, terminated, truncated, successes)

    def reset(self, rows: Flags) -> None:
        scores = 1 - (self._hold_return - self.totals) / abs(self._hold_return)
        ended, draw = np.flatnonzero(rows).tolist(), self._randomiser.draw
        self._begin({row: (None, draw(row, self._rng, scores[row])) for row in ended})

    def _begin(self, starts: Mapping[int, tuple[int | None, dict[str, float]]]) -> None:
        with blaming(self._blame):
            for row, seen in self._call("reset", starts).items():
                self.observations[row], self.ticks[row], self.totals[row] = seen, 0, 0.0

    def _call(self, method: str, by_row: Mapping[int, Any]) -> dict[int, Any]:
        """Gives each group the arguments of its own rows, and gathers the answers by row."""
        asked = []
        for rows, group in self._groups:
            if share := {row: by_row[row] for row in rows if row in by_row}:
                group.send(method, share)
                asked.append(group)
        return {row: answer for group in asked for row, answer in group.receive().items()}

    def close(self) -> None:
        for _, group in self._groups:
            group.close()
