"""`poise quantise`: round a policy that fits its board, or else distil one that does."""

import dataclasses
from collections.abc import Iterator
from concurrent.futures import Future
from operator import ge
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from msgspec.structs import replace

from firmware_protocol.onboard.program import Program
from firmware_protocol.targets.budget import Shape
from runtime.embedding.checks import LEAST_SUCCESS_RATE, check_budget, what_would
from runtime.embedding.program import budget_of, program_of, replayed, shape_of
from runtime.policy.file import Policy, metadata_of, original_of
from runtime.policy.quantised import IntegerNetwork, Quantised
from runtime.rig import Rig, load_rig
from runtime.signals.spec import PolicySpec, spec_of
from runtime.sinks import LOG, Sink
from runtime.ui.html import Shown
from runtime.util import BadInput, Failure, write_atomically
from trainer.designing import CONTROLLER_NAMES
from trainer.evaluation.episodes import RigEvaluator, Stream, evaluator_of
from trainer.evaluation.scores import EpisodeResult, Scores
from trainer.exporting.graph import actor_graph
from trainer.exporting.policy_files import policy_file, replay_counts
from trainer.networks.actors import new_actor
from trainer.networks.spaces import spaces_of
from trainer.quantising.closed_loop import IntegerEvaluator, board_delay_ms, on_board
from trainer.quantising.dense import dense_of
from trainer.quantising.distil import Demonstrations, Student, learned_graph
from trainer.quantising.rounding import rounded

MAX_LOSS = 0.02  # of the rate of success
ENOUGH_LOSS, ROUGHER = 0.004, 1.15  # it stops trying within this, and this much more RMS duty
TEST_EPISODES, FINAL_EPISODES = 512, 1024
ROUNDS, FIRST_TEST, TEST_EVERY = 24, 2, 2
PATIENCE = 3  # tests with no gain, after which half of MAX_LOSS will do
RECURRENT_HISTORY = 3  # the readings that stand in for a recurrent policy's state
MAX_HISTORY = 4


@dataclasses.dataclass(frozen=True)
class QuantiseResult(Shown):
    policy: Path
    passed: bool
    episodes: int
    success_rate: float
    float_success_rate: float
    distilled: bool
    hidden: list[int]
    step_ms: float

    def summary(self) -> str:
        how = "Distilled" if self.distilled else "Rounded"
        what = (
            f"hidden layers of {' and '.join(map(str, self.hidden))}" if self.hidden else "integers"
        )
        text = (
            f"{how} to {what}: at most "
            f"{self.step_ms:g} ms a step. Wrote {self.policy}.\nOn {self.episodes:,} unseen "
            f"simulated rigs, with no link, it succeeds on {self.success_rate:.1%}, and the "
            f"original on {self.float_success_rate:.1%}."
        )
        if self.float_success_rate < LEAST_SUCCESS_RATE:
            return f"{text}\nThat is too little for a board; improve the original first."
        remedy = "try another --seed" if self.hidden else "design it with another --seed"
        return text if self.passed else f"{text}\nThat loses too much; {remedy}."


class _Candidate(NamedTuple):
    graph: onnx.ModelProto
    spec: PolicySpec
    integers: IntegerNetwork
    distilled: bool

    def program(self, rig: Rig) -> Program:
        return program_of(self.spec, self.integers, rig.settings)

    def replacing(self, original: RigEvaluator) -> RigEvaluator:
        rig = original.rig
        integers = IntegerEvaluator.of(self.program(rig), self.spec, rig, original.task)
        return dataclasses.replace(integers, coarse_ms=original.coarse_ms)


def quantise(
    path: Path, rig: str | Rig, out: Path, seed: int = 0, sink: Sink = LOG
) -> QuantiseResult:
    policy = Policy(path)
    if out.is_dir() or out.resolve() in (path.resolve(), (path / "policy.onnx").resolve()):
        raise BadInput(f"{out} is a folder, or the original; name a new file with --out.")
    rig, metadata = load_rig(rig), metadata_of(policy)
    designed = metadata.designed
    if not designed and metadata.provenance.get("algorithm") in CONTROLLER_NAMES:
        raise BadInput("Its gains are too great for a board's integers; design a gentler one.")
    delay_ms = designed.delay_ms if designed else board_delay_ms(metadata.rig.settings)
    original = evaluator_of(policy, on_board(rig, delay_ms), learned_graph(policy))
    seeds = [Stream.EVALUATION, seed]  # other rigs than those that choose it
    if designed:
        best = _Candidate(learned_graph(policy), metadata.spec, designed, distilled=False)
        check_budget(best.program(rig), rig)
        of_original = original.start(FINAL_EPISODES, seeds)
    else:
        original, test_seeds = original.coarsened(), [Stream.EARLY_STOP, seed]
        goal = original.start(TEST_EPISODES, test_seeds)
        of_original = original.start(FINAL_EPISODES, seeds)
        best = _best(_candidates(policy, rig, delay_ms, seed), original, goal, test_seeds, sink)

    final = Scores(best.replacing(original).play(FINAL_EPISODES, seeds))
    rate, float_rate = final.success_rate, Scores(of_original.result()).success_rate
    duties = replayed(best.program(metadata.rig), replay_counts(metadata.rig.settings))
    scores = FINAL_EPISODES, rate, float_rate
    stored = Quantised(best.integers, original_of(policy), best.distilled, duties, *scores)
    evaluation = final.stored(metadata.evaluation.get("solved"))
    extras = {"widened": metadata.widened, "motion": metadata.motion, "quantised": stored}
    data = policy_file(
        best.graph, metadata.rig, policy.task, evaluation, metadata.provenance, best.spec, **extras
    )
    write_atomically(out, data)
    hidden = [len(layer.biases) for layer in best.integers.layers[:-1]]
    step_ms = budget_of(rig.settings).step_ms(Shape.of(best.program(rig)))
    passed = rate >= max(float_rate - MAX_LOSS, LEAST_SUCCESS_RATE)
    return QuantiseResult(out, passed, *scores, best.distilled, hidden, step_ms)


def _best(
    tries: Iterator[_Candidate],
    original: RigEvaluator,
    its_results: Future[list[EpisodeResult]],
    seeds: list[int],
    sink: Sink,
) -> _Candidate:
    """The first that is as good as the original, or else the most successful."""
    best, best_rate, misses = None, 0.0, 0
    for candidate in tries:
        goal = Scores(its_results.result())
        if misses >= PATIENCE and best_rate >= goal.success_rate - MAX_LOSS / 2:
            break
        misses += 1
        least = min(best_rate, goal.success_rate - ENOUGH_LOSS)
        most_failures = round((1 - least) * TEST_EPISODES)
        test = Scores(candidate.replacing(original).play(TEST_EPISODES, seeds, most_failures))
        if test.success_rate < least:  # it may have been cut short, so its rate says no more
            sink.on_message(f"Quantising: under {least:.1%}, against {goal.success_rate:.1%}")
            continue
        sink.on_message(f"Quantising: {test.success_rate:.1%}, against {goal.success_rate:.1%}")
        calm = (test.rms_duty or 0) <= ROUGHER * (goal.rms_duty or 1)
        if calm and test.success_rate >= goal.success_rate - ENOUGH_LOSS:
            return candidate
        if test.success_rate >= best_rate:
            misses *= test.success_rate == best_rate
            best, best_rate = candidate, test.success_rate
    if best is None:
        raise Failure("No network that fits the board survives rounding; try another --seed.")
    return best


def _candidates(policy: Policy, rig: Rig, delay_ms: int, seed: int) -> Iterator[_Candidate]:
    """The policy itself if it fits, and then ever better students."""
    graph, spec = learned_graph(policy), metadata_of(policy).spec
    rng, dense = np.random.default_rng([Stream.TRAINING, seed]), dense_of(graph)
    if dense and not any(budget_of(rig.settings).problems(shape_of(spec, dense.hidden, delay_ms))):
        observations = Demonstrations(policy, spec, rig, rng).collect()[0].astype(np.float64)
        if parts := rounded(dense, spec.features, observations, bool(spec.choices)):
            yield _Candidate(graph, spec, IntegerNetwork(*parts, delay_ms), distilled=False)
    spec, hidden = _student_shape(policy, rig, delay_ms, recurrent=len(graph.graph.input) > 1)
    generator = np.random.default_rng(seed)
    actor = new_actor(spaces_of(spec), hidden, generator)
    is_alike = dense and spec == metadata_of(policy).spec and len(dense.hidden) == len(hidden)
    wider = dense if dense and is_alike and all(map(ge, dense.hidden, hidden)) else None
    student = Student(actor, Demonstrations(policy, spec, rig, rng), generator, wider=wider)
    for rounds in range(1, ROUNDS + 1):
        student.update()
        if rounds >= FIRST_TEST and rounds % TEST_EVERY == 0:
            dense = dense_of(graph := actor_graph(actor))
            assert dense
            if parts := rounded(dense, spec.features, student.observations, bool(spec.choices)):
                yield _Candidate(graph, spec, IntegerNetwork(*parts, delay_ms), distilled=True)


def _student_shape(
    policy: Policy, rig: Rig, delay_ms: int, recurrent: bool
) -> tuple[PolicySpec, tuple[int, int]]:
    """With as much history as leaves room for a network. Raises BadInput if nothing fits."""
    metadata, budget = metadata_of(policy), budget_of(rig.settings)
    task = metadata.spec.task
    longest = min(max(task.history, RECURRENT_HISTORY * recurrent), MAX_HISTORY)
    for history in range(longest, 0, -1):
        features = spec_of(metadata.rig.settings, replace(task, history=history)).features
        spec = metadata.spec._replace(features=features)
        hidden = budget.largest_hidden(shape := shape_of(spec, (6, 4), delay_ms))
        if hidden and (hidden[0] >= 12 or history == 1):
            return spec, hidden
    raise BadInput(
        f"Even the smallest network does not fit: {'; '.join(budget.problems(shape))}.\n"
        + what_would(shape, rig)
    )
