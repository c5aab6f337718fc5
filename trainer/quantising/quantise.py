"""`poise quantise`: round a policy that fits its board, or else distil one that does."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import onnx
import torch
from msgspec.structs import replace

from firmware_protocol.chips import CLOCK_HZ
from firmware_protocol.onboard.program import Program
from runtime.embedding.checks import LEAST_SUCCESS_RATE, what_would
from runtime.embedding.program import budget_of, program_of, replayed, shape_of
from runtime.errors import BadInput, Failure
from runtime.files import write_atomically
from runtime.policy.file import Policy, card_of, model_of, original_of
from runtime.policy.interface import Interface, interface_of
from runtime.policy.quantised import Integers, Quantised
from runtime.policy.signals import Floats
from runtime.rig import Rig
from trainer.evaluation import Evaluation, Player, Stream, evaluation_of, player_of
from trainer.graph import actor_graph
from trainer.networks import new_actor, one_thread
from trainer.policy_files import policy_file, replay_counts
from trainer.quantising.closed_loop import IntegerPlayer, board_delay_ms, on_board
from trainer.quantising.dense import dense_of
from trainer.quantising.distil import Rollouts, Student
from trainer.quantising.rounding import rounded
from trainer.spaces import spaces_of

MAX_LOSS = 0.02  # of the rate of success
ENOUGH_LOSS, ROUGHER = 0.004, 1.15  # it stops trying within this, and this much more RMS duty
TEST_EPISODES, FINAL_EPISODES = 512, 1024
ROUNDS, FIRST_TEST, TEST_EVERY = 24, 4, 2
RECURRENT_HISTORY = 3  # the readings that stand in for a recurrent policy's memory
MAX_HISTORY = 4


@dataclass(frozen=True)
class QuantiseResult:
    policy: Path
    passed: bool
    success_rate: float
    float_success_rate: float
    episodes: int
    distilled: bool
    hidden: list[int]
    step_ms: float

    def summary(self) -> str:
        how = "Distilled" if self.distilled else "Rounded"
        text = (
            f"{how} to hidden layers of {' and '.join(map(str, self.hidden))}: at most "
            f"{self.step_ms:g} ms a step. Wrote {self.policy}.\nOn {self.episodes:,} unseen "
            f"simulated rigs, with no link, it succeeds on {self.success_rate:.1%}, and the "
            f"original on {self.float_success_rate:.1%}."
        )
        if self.float_success_rate < LEAST_SUCCESS_RATE:
            return f"{text}\nThat is too little for a board; train the original further."
        return text if self.passed else f"{text}\nThat loses too much; try another --seed."


class _Candidate(NamedTuple):
    graph: onnx.ModelProto
    interface: Interface
    integers: Integers
    distilled: bool

    def program(self, rig: Rig) -> Program:
        return program_of(self.interface, self.integers, rig.settings)

    def player(self, rig: Rig, task: str) -> Player:
        return IntegerPlayer.of(self.program(rig), self.interface, rig, task)


def quantise(policy: Policy, rig: Rig, out: Path, seed: int = 0) -> QuantiseResult:
    card = card_of(policy)
    board = on_board(rig, board_delay_ms(card.rig.settings))
    original = player_of(policy, board)

    def judge(player: Player, episodes: int, stream: Stream) -> Evaluation:
        return evaluation_of(list(player.play(episodes, [stream, seed])))

    best, best_rate = None, -1.0
    with one_thread():
        goal = judge(original, TEST_EPISODES, Stream.EARLY_STOP)
        for candidate in _candidates(policy, rig, seed):
            test = judge(candidate.player(board, policy.task), TEST_EPISODES, Stream.EARLY_STOP)
            click.echo(
                f"Quantising: {test.success_rate:.1%}, against {goal.success_rate:.1%}", err=True
            )
            if test.success_rate >= best_rate:
                best, best_rate = candidate, test.success_rate
            calm = (test.rms_duty or 0) <= ROUGHER * (goal.rms_duty or 1)
            if calm and test.success_rate >= goal.success_rate - ENOUGH_LOSS:
                best = candidate
                break
    if best is None:
        raise Failure(
            "No network that fits the board could be put into integers; try another --seed."
        )

    # On other rigs than those that chose it.
    final = judge(best.player(board, policy.task), FINAL_EPISODES, Stream.EVALUATION)
    float_rate = judge(original, FINAL_EPISODES, Stream.EVALUATION).success_rate
    duties = replayed(best.program(card.rig), replay_counts(card.rig.settings))
    stored = Quantised(
        best.integers, original_of(policy), best.distilled, duties,
        FINAL_EPISODES, final.success_rate, float_rate,
    )  # fmt: skip
    evaluation = asdict(final) | {"solved": card.evaluation.get("solved")}
    data = policy_file(
        best.graph, card.rig, card.task, evaluation, card.provenance, card.widened,
        best.interface, stored, card.motion,
    )  # fmt: skip
    write_atomically(out, data)
    hidden = [len(layer.biases) for layer in best.integers.layers[:-1]]
    cycles = budget_of(rig.settings).step_cycles(shape_of(best.interface, hidden))
    passed = final.success_rate >= max(float_rate - MAX_LOSS, LEAST_SUCCESS_RATE)
    return QuantiseResult(
        out, passed, final.success_rate, float_rate, FINAL_EPISODES, best.distilled, hidden,
        round(1000 * cycles / CLOCK_HZ, 2),
    )  # fmt: skip


def _candidates(policy: Policy, rig: Rig, seed: int) -> Iterator[_Candidate]:
    """The policy itself if it fits, and then ever better students."""
    graph, interface = onnx.load_from_string(model_of(policy)), card_of(policy).interface
    rng, dense = np.random.default_rng([Stream.TRAINING, seed]), dense_of(graph)
    if dense and not any(budget_of(rig.settings).problems(shape_of(interface, dense.hidden))):
        observations = Rollouts(policy, interface, rig, rng).collect()[0].double().numpy()
        yield from _rounded(policy, graph, interface, observations, distilled=False)
    interface, hidden = _student_shape(policy, rig, recurrent=len(graph.graph.input) > 1)
    generator = torch.Generator().manual_seed(seed)
    actor = new_actor(spaces_of(interface), hidden, generator)
    student = Student(actor, Rollouts(policy, interface, rig, rng), generator)
    for rounds in range(1, ROUNDS + 1):
        student.study()
        if rounds >= FIRST_TEST and rounds % TEST_EVERY == 0:
            yield from _rounded(
                policy, actor_graph(student.actor), interface, student.observations, True
            )


def _rounded(
    policy: Policy,
    graph: onnx.ModelProto,
    interface: Interface,
    observations: Floats,
    distilled: bool,
) -> Iterator[_Candidate]:
    dense = dense_of(graph)
    if dense and (
        parts := rounded(dense, interface.features, observations, bool(interface.choices))
    ):
        delay_ms = board_delay_ms(card_of(policy).rig.settings)
        yield _Candidate(graph, interface, Integers(*parts, delay_ms), distilled)


def _student_shape(policy: Policy, rig: Rig, recurrent: bool) -> tuple[Interface, tuple[int, int]]:
    """With as much history as leaves room for a network. Raises BadInput if nothing fits."""
    card, budget = card_of(policy), budget_of(rig.settings)
    task = card.interface.task
    longest = min(max(task.history, RECURRENT_HISTORY * recurrent), MAX_HISTORY)
    for history in range(longest, 0, -1):
        features = interface_of(card.rig.settings, replace(task, history=history)).features
        interface = card.interface._replace(features=features)
        hidden = budget.largest_hidden(shape := shape_of(interface, (6, 4)))
        if hidden and (hidden[0] >= 12 or history == 1):
            return interface, hidden
    raise BadInput(
        f"Even the smallest network does not fit: {'; '.join(budget.problems(shape))}.\n"
        + what_would(shape, rig)
    )
