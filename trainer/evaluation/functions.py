"""A user's control function on simulated rigs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.policy.function import ControlFunction, FunctionController
from runtime.rig import Rig
from runtime.util.arrays import Floats
from sim.envs.batch import RigBatchEnv
from trainer.evaluation.episodes import Act, RigEvaluator
from trainer.evaluation.scores import EpisodeResult

FUNCTION_EPISODES = 50


@dataclass(frozen=True)
class FunctionEvaluator(RigEvaluator):
    """It plays one rig at a time, as a function may keep its memory anywhere, and so only once."""

    function: ControlFunction | None = None

    @classmethod
    def of(cls, function: ControlFunction, rig: Rig) -> Self:
        return cls(np.asarray, rig, function.task, function.reset, function.spec, function=function)

    def episodes(self, rigs: int, rng: np.random.Generator) -> RigBatchEnv:
        return RigBatchEnv(
            self.rig, self.task, rigs, rng, spec=self.spec, probed=False, coarse_ms=self.coarse_ms
        )

    def actor(self, batch: RigBatchEnv) -> Act:
        if not (self.act and self.function):
            return super().actor(batch)
        controller = FunctionController(self.function, self.function.duties)
        fullest = [FULL_DUTY * output.max_duty for output in batch.spec.outputs]
        actions = np.zeros((1, batch.motors))

        def act(observations: object) -> Floats:
            if batch.host.seen[0]:  # else the state was lost on its way
                counts, goals = batch.seen_counts[0].tolist(), batch.host.wanted[0].tolist()
                actions[0] = np.divide(
                    controller(int(batch.ticks[0]), counts, goals, counts), fullest
                )
            return actions

        return act

    def play(
        self, episodes: int, seed: Sequence[int], most_failures: float = np.inf
    ) -> Iterator[EpisodeResult]:
        if not self.act:  # the baseline, which acts at random
            yield from super().play(episodes, seed, most_failures)
            return
        batch = self.episodes(1, np.random.default_rng(seed))
        for _ in range(episodes):
            yield from self.results(batch)
