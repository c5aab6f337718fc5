"""A policy's episodes on randomised rigs that training never drew."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
import onnx
from msgspec import structs
from numpy.typing import ArrayLike, NDArray

from runtime.policy.compatibility import check_compatible
from runtime.policy.file import Policy, metadata_of, model_of
from runtime.policy.network import Network
from runtime.rig import Rig
from runtime.signals.spec import PolicySpec
from runtime.util import Failure
from runtime.util.arrays import Flags
from sim.envs.batch import RigBatchEnv, RigStep
from sim.envs.step_size import coarse_step_ms
from trainer.evaluation.scores import MISSED, SUCCESS, EpisodeResult, Scores

MAX_BATCH = 1024
GOOD_RATE = 0.95
FINAL_EPISODES = 256
NOT_FINITE = "The policy gave an action that is not finite; train it again."

Act = Callable[[NDArray[np.float32]], ArrayLike]


class Stream(IntEnum):
    """Part of every seed, so that no choice of seeds can make these draw the same rigs."""

    TRAINING = 1
    EARLY_STOP = 2
    EVALUATION = 3
    MARGINS = 4


@dataclass(frozen=True)
class RigEvaluator:
    """A policy, and the rig and task on which it plays."""

    BASELINE_EPISODES = 256

    act: Act | None  # None for a policy that acts at random
    rig: Rig
    task: str
    reset: Callable[[], None] = lambda: None
    spec: PolicySpec | None = None
    coarse_ms: int | None = None  # a physics step longer than the model's own

    def shortened(self, judged_s: float = 0.5) -> Self:
        """Its episodes end that long after success is first judged."""
        task, settings = self.rig.task(self.task), self.rig.settings
        episode_s = max(term.from_s for term in task.successes) + judged_s
        tasks = settings.tasks | {self.task: structs.replace(task, episode_s=episode_s)}
        return replace(
            self, rig=structs.replace(self.rig, settings=structs.replace(settings, tasks=tasks))
        )

    def coarsened(self) -> Self:
        """With the longest physics step that its rig allows."""
        return replace(self, coarse_ms=coarse_step_ms(self.rig, self.task))

    def episodes(self, rigs: int, rng: np.random.Generator) -> RigBatchEnv:
        return RigBatchEnv(self.rig, self.task, rigs, rng, spec=self.spec, coarse_ms=self.coarse_ms)

    def actor(self, batch: RigBatchEnv) -> Act:
        return self.act or (lambda observations: batch.random_actions(batch.rng))

    def steps(self, batch: RigBatchEnv) -> Iterator[tuple[RigStep, Flags]]:
        """Plays one episode on each rig. With each step come the rows that were still playing."""
        batch.reset()
        self.reset()
        live, act = np.ones(batch.rigs, bool), self.actor(batch)
        while live.any():
            actions = np.asarray(act(batch.observe()))
            if not np.isfinite(actions[live]).all():
                raise Failure(NOT_FINITE)
            step = batch.step(np.where(live[:, None], actions, 0).astype(np.float64))
            yield step, live
            batch.retired |= step.terminated | step.truncated
            live = ~batch.retired

    def results(self, batch: RigBatchEnv, most_failures: float = np.inf) -> list[EpisodeResult]:
        """By row. It gives up after `most_failures`, and counts the unfinished as missed."""
        totals, ended = np.zeros(batch.rigs), dict[int, EpisodeResult]()
        lost = np.zeros(batch.rigs, bool)

        def result(row: int, termination: str) -> EpisodeResult:
            length_s = int(batch.ticks[row]) / self.rig.settings.board.rate_hz
            success, rms_duty = float(termination == SUCCESS), float(batch.rms_duty[row])
            return EpisodeResult(float(totals[row]), length_s, success, termination, rms_duty)

        for step, live in self.steps(batch):
            totals += step.rewards * live
            for row in np.flatnonzero(live & (step.terminated | step.truncated)).tolist():
                failure = step.termination_name(row) or MISSED
                ended[row] = result(row, SUCCESS if step.succeeded[row] else failure)
            lost |= live & (step.terminated | batch.strayed)
            if lost.sum() > most_failures:
                break
        return [ended.get(row) or result(row, MISSED) for row in range(batch.rigs)]

    def successes(self, batch: RigBatchEnv) -> Flags:
        """By row. It leaves off each episode as soon as that is lost."""
        succeeded = np.zeros(batch.rigs, bool)
        for step, live in self.steps(batch):
            succeeded |= step.succeeded & live
            batch.retired |= batch.strayed
        return succeeded

    def play(
        self, episodes: int, seed: Sequence[int], most_failures: float = np.inf
    ) -> Iterator[EpisodeResult]:
        rng = np.random.default_rng(seed)
        for first in range(0, episodes, MAX_BATCH):
            batch = self.episodes(min(MAX_BATCH, episodes - first), rng)
            results = self.results(batch, most_failures)
            most_failures -= sum(not result.success for result in results)
            yield from results

    def start(self, episodes: int, seed: Sequence[int]) -> Future[list[EpisodeResult]]:
        """As `play`, for one batch and in the background. It must play nothing else meanwhile."""
        # The batch is made here, as reading a model changes the working folder for a moment.
        return self._worker.submit(
            self.results, self.episodes(episodes, np.random.default_rng(seed))
        )

    @cached_property
    def _worker(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1)


def evaluator_for(
    graph: onnx.ModelProto, rig: Rig, task: str, spec: PolicySpec | None = None
) -> RigEvaluator:
    network = Network(graph.SerializeToString())
    return RigEvaluator(network, rig, task, network.reset, spec)


def evaluator_of(
    policy: Policy, rig: Rig | None = None, graph: onnx.ModelProto | None = None
) -> RigEvaluator:
    """On `rig`, or else on the rig that it was trained for. A `graph` stands in for its own."""
    metadata = metadata_of(policy)
    rig = rig or metadata.rig
    check_compatible(metadata, rig)
    order = metadata.spec.order_for(rig.settings)
    network = Network(graph.SerializeToString() if graph else model_of(policy))
    return RigEvaluator(
        lambda observations: network(observations)[:, order],
        rig,
        rig.task_name(policy.task),
        network.reset,
        metadata.spec,
    )


def evaluate_policy(
    policy: Policy, rig: Rig | None = None, episodes: int = FINAL_EPISODES, seed: int = 0
) -> Scores:
    return Scores(evaluator_of(policy, rig).play(episodes, [Stream.EVALUATION, seed]))


def start_final_scores(evaluators: Sequence[RigEvaluator]) -> Callable[[], Scores]:
    """Those that a policy file stores. What it gives waits for them."""
    playing = [each.start(FINAL_EPISODES, [Stream.EVALUATION, 0]) for each in evaluators]
    return lambda: Scores(result for each in playing for result in each.result())


def final_scores(evaluators: Sequence[RigEvaluator]) -> Scores:
    return start_final_scores(evaluators)()
