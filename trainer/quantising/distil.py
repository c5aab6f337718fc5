"""A small plain network that learns to act as a policy does, on the states that it reaches itself.

Copying only the teacher's own episodes would leave it lost after its first slip. So from the second
round on the student drives, and the teacher says what it should have done. This is DAgger.
"""

import math

import numpy as np
import onnx
from numpy.typing import NDArray

from runtime.policy.file import Policy, metadata_of, model_of
from runtime.policy.network import Network
from runtime.rig import Rig, with_ranges
from runtime.signals.spec import PolicySpec
from runtime.util.arrays import Floats
from sim.compiling import compiled
from sim.envs.batch import RigBatchEnv
from sim.envs.step_size import coarse_step_ms
from trainer.designing.hand_over import without_hand_over
from trainer.evaluation.episodes import RigEvaluator
from trainer.networks.actors import Actor, CategoricalActor, SquashedActor, StochasticActor
from trainer.networks.distributions import Distribution, set_d_heads
from trainer.networks.mirror import NO_MIRROR
from trainer.networks.mlp import CHUNK, Mlp, backward, d_outputs_of, forward, load
from trainer.networks.normaliser import MIN_VARIANCE
from trainer.networks.optimisers import Adam, new_adam, step
from trainer.networks.products import Indices, Singles
from trainer.quantising.closed_loop import board_delay_ms, on_board
from trainer.quantising.dense import Dense
from trainer.quantising.pruning import pruned

RIGS, EPISODE_S, KEPT_SAMPLES = 256, 4.0, 25_000  # in each round
UPDATES, BATCH = 1000, 512
LEARNING_RATES = (5e-3, 3e-4)  # at a round's start, falling with each round, and at its end
FAILURE_WEIGHT = (
    30  # a small network cannot copy everything, so it attends to what led to a failure
)
MOST_WHITENED = 100  # inputs of a layer: the cost grows with their cube
NOISY_SHARE, NOISE_STD = 0.05, 0.3  # of the actions, and their noise: these show the way back
CLOSE_ENOUGH = 0.05  # an error beyond this counts only by its size, as at a switch between swings


def learned_graph(policy: Policy) -> onnx.ModelProto:
    """A student has no memory, so it could not copy the filter that a policy hands over to."""
    return without_hand_over(onnx.load_from_string(model_of(policy)))


class Demonstrations:
    """Training episodes, with a board's delay and a host's, seen as a teacher and a student do."""

    def __init__(self, teacher: Policy, student: PolicySpec, rig: Rig, rng: np.random.Generator):
        self._teacher = Network(learned_graph(teacher).SerializeToString())
        self._task, self._spec, self._rng = teacher.task, metadata_of(teacher).spec, rng
        trained = metadata_of(teacher).rig.settings
        board = on_board(rig, board_delay_ms(trained)).settings
        delays_s = *trained.randomise.delay_s, *board.randomise.delay_s
        self._rig = rig = with_ranges(rig, delay_s=(min(delays_s), max(delays_s)))
        both = self._spec._replace(features=self._spec.features + student.features)
        coarse_ms = coarse_step_ms(rig, teacher.task)
        self._batch = RigBatchEnv(
            rig, teacher.task, RIGS, rng, practice_s=EPISODE_S, spec=both, coarse_ms=coarse_ms
        )

    def collect(self, student: Actor | None = None) -> tuple[Singles, Singles]:
        """What the student sees, and what the teacher does. The teacher drives if nobody else."""
        seen, targets, rng, spec = [], [], self._rng, self._spec
        order = spec.order_for(self._rig.settings)

        def act(observations: NDArray[np.float32]) -> Floats:
            theirs, ours = np.split(observations, [len(spec.features)], axis=1)
            seen.append(ours)
            targets.append(self._teacher(theirs).reshape(RIGS, -1))
            actions = student(ours) if student else targets[-1]
            if not spec.choices:
                noisy = rng.random(actions.shape) < NOISY_SHARE
                actions = actions + NOISE_STD * noisy * rng.standard_normal(actions.shape)
            return np.asarray(actions[:, order], float)

        evaluator = RigEvaluator(act, self._rig, self._task, self._teacher.reset)
        live, failed = [], np.zeros(RIGS, bool)
        for outcome, rows in evaluator.steps(self._batch):
            live.append(rows)
            failed |= rows & outcome.terminated
        weights = (np.array(live) * np.where(failed, FAILURE_WEIGHT, 1.0)).ravel()
        kept = rng.choice(len(weights), KEPT_SAMPLES, p=weights / weights.sum())
        return np.vstack(seen)[kept], np.vstack(targets, dtype=np.float32)[kept]


class Student:
    def __init__(
        self,
        actor: Actor,
        teacher: Demonstrations,
        rng: np.random.Generator,
        signs: Singles | None = None,
        wider: Dense | None = None,
    ) -> None:
        """With `signs`, which say what a mirror does to each feature, it stays symmetric.

        It begins as what is left of a `wider` network, which has its inputs and its depth.
        """
        self._wider = wider
        self.actor, self._teacher, self._rng, self._signs = actor, teacher, rng, signs
        mirror = actor.mirror(signs) if isinstance(actor, StochasticActor) else NO_MIRROR
        whiten = actor.body.layers.layout[:, 1].max() <= MOST_WHITENED
        self._adam = new_adam(actor.body.layers, whiten, mirror)
        self._dataset: list[tuple[Singles, Singles]] = []

    @property
    def observations(self) -> Floats:
        return np.vstack([seen for seen, _ in self._dataset], dtype=np.float64)

    def update(self) -> None:
        """One round."""
        actor = self.actor
        self._dataset.append(self._teacher.collect(actor if self._dataset else None))
        seen, targets = map(np.vstack, zip(*self._dataset, strict=True))
        if len(self._dataset) == 1:
            self._begin(seen)
        first_rate = LEARNING_RATES[0] / len(self._dataset) ** 0.5
        rates = np.linspace(first_rate, LEARNING_RATES[1], UPDATES)
        batches = self._rng.integers(len(seen), size=(UPDATES, BATCH))
        law = actor.distribution if isinstance(actor, CategoricalActor) else None
        inputs, squashed = actor.normaliser(seen), isinstance(actor, SquashedActor)
        imitate(actor.body, law, squashed, self._adam, inputs, targets, batches, rates)

    def _begin(self, seen: Singles) -> None:
        normaliser, layers = self.actor.normaliser, self.actor.body.layers.matrices()
        if not (wider := self._wider):
            normaliser.update(seen, self._signs)
            return
        normaliser.mean[:] = wider.mean
        normaliser.variance[:] = np.maximum(wider.scale**-2 - MIN_VARIANCE, 0)
        hidden = [layer.shape[1] for layer in layers[:-1]]
        for layer, values in zip(layers, pruned(wider, hidden, seen.astype(float)), strict=True):
            layer[:] = values


@compiled
def imitate(
    body: Mlp,
    choices: Distribution | None,
    squashed: bool,
    adam: Adam,
    inputs: Singles,
    targets: Singles,
    batches: Indices,
    rates: Floats,
) -> None:
    """The loss is the cross entropy of choices, or else the smooth L1 loss of the actions."""
    d_logs = np.empty(CHUNK, np.float32)
    for column in range(CHUNK):
        d_logs[column] = -1 / batches.shape[1]
    for index in range(len(batches)):
        for first in range(0, batches.shape[1], CHUNK):
            rows = batches[index][first : first + CHUNK]
            load(body.units, inputs, rows)
            heads, d_heads = forward(body, len(rows)), d_outputs_of(body)
            if choices is not None:
                set_d_heads(choices, heads, targets, rows, d_logs, 0.0, d_heads)
            else:
                share = 1 / (batches.shape[1] * targets.shape[1])
                for output in range(len(heads)):
                    for column in range(len(rows)):
                        slope = 0.0  # of a squashed actor's log_std
                        if output < targets.shape[1]:
                            target = targets[rows[column], output]
                            slope = _slope(heads[output, column], target, squashed)
                        d_heads[output, column] = share * slope
            backward(body, len(rows), True, False)
        step(adam, rates[index], math.inf)


def _slope(head: float, target: float, squashed: bool) -> float:
    action, target = math.tanh(head) if squashed else head, min(max(target, -1.0), 1.0)
    if abs(target) == 1 and action * target > 1:  # which is clipped, so no error
        return 0.0
    slope = min(max((action - target) / CLOSE_ENOUGH, -1.0), 1.0)
    return slope * (1 - action * action) if squashed else slope
