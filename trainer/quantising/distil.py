"""A small plain network that learns to act as a policy does, on the states that it reaches itself.

Copying only the teacher's own episodes would leave it lost after its first slip. So from the second
round on the student drives, and the teacher says what it should have done. This is DAgger.
"""

from functools import partial

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from runtime.policy.file import Policy, metadata_of, model_of
from runtime.policy.network import Network
from runtime.rig import Rig, with_ranges
from runtime.signals.spec import PolicySpec
from runtime.util.arrays import Floats
from sim.envs.batch import RigBatchEnv
from trainer.designing.hand_over import without_hand_over
from trainer.evaluation.episodes import RigEvaluator
from trainer.networks.actors import Actor, CategoricalActor, GaussianActor, SquashedActor
from trainer.networks.mirror import Mirror, reflect
from trainer.networks.optimisers import Adam
from trainer.quantising.closed_loop import board_delay_ms, on_board

RIGS, EPISODE_S, KEPT_SAMPLES = 256, 4.0, 25_000  # in each round
UPDATES, BATCH = 1000, 512
LEARNING_RATES = (1e-2, 3e-4)  # at a round's start, falling with each round, and at its end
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
        self._batch = RigBatchEnv(rig, teacher.task, RIGS, rng, practice_s=EPISODE_S, spec=both)

    def collect(self, student: nn.Module | None = None) -> tuple[Tensor, Tensor]:
        """What the student sees, and what the teacher does. The teacher drives if nobody else."""
        seen, targets, rng, spec = [], [], self._rng, self._spec
        order = spec.order_for(self._rig.settings)

        def act(observations: NDArray[np.float32]) -> Floats:
            theirs, ours = np.split(observations, [len(spec.features)], axis=1)
            seen.append(ours)
            targets.append(self._teacher(theirs).reshape(RIGS, -1))
            with torch.no_grad():
                actions = student(torch.tensor(ours)).numpy() if student else targets[-1]
            if not spec.choices:
                noisy = rng.random(actions.shape) < NOISY_SHARE
                actions = actions + NOISE_STD * noisy * rng.standard_normal(actions.shape)
            return np.asarray(actions[:, order], float)

        evaluator = RigEvaluator(act, self._rig, self._task, self._teacher.reset)
        live = np.flatnonzero([rows for _, rows in evaluator.steps(self._batch)])
        kept = rng.permutation(live)[:KEPT_SAMPLES]
        return torch.tensor(np.vstack(seen)[kept]), torch.tensor(np.vstack(targets)[kept])


class Student:
    def __init__(
        self,
        actor: Actor,
        teacher: Demonstrations,
        generator: torch.Generator,
        signs: Tensor | None = None,
    ) -> None:
        """With `signs`, which say what a mirror does to each feature, it stays symmetric."""
        self.actor, self._teacher, self._generator = actor, teacher, generator
        self._optimiser = Adam(self.actor.body.parameters(), LEARNING_RATES[0])
        self._dataset: list[tuple[Tensor, Tensor]] = []
        self._signs, self._mirror = signs, None
        if signs is not None:
            assert isinstance(actor, GaussianActor | CategoricalActor)
            reflected = partial(reflect, actor.body, signs, actor.mirrored)
            self._mirror = Mirror(self._optimiser.values, reflected)

    @property
    def observations(self) -> Floats:
        return torch.cat([seen for seen, _ in self._dataset]).double().numpy()

    def update(self) -> None:
        """One round."""
        self._dataset.append(self._teacher.collect(self.actor if self._dataset else None))
        seen, targets = (torch.cat(parts) for parts in zip(*self._dataset, strict=True))
        if len(self._dataset) == 1:
            self.actor.normaliser.update(
                seen if self._signs is None else torch.cat([seen, seen * self._signs])
            )
        inputs = self.actor.normaliser(seen)
        first_rate = LEARNING_RATES[0] / len(self._dataset) ** 0.5
        for rate in np.linspace(first_rate, LEARNING_RATES[1], UPDATES).tolist():
            self._optimiser.rate = rate
            rows = torch.randint(len(inputs), (BATCH,), generator=self._generator)
            self._loss(self.actor.body(inputs[rows]), targets[rows]).backward()
            if self._mirror:
                self._mirror.symmetrise(self._optimiser.gradient)
            self._optimiser.step()

    def _loss(self, heads: Tensor, targets: Tensor) -> Tensor:
        if isinstance(self.actor, CategoricalActor):
            return -self.actor.log_probability(heads, targets).mean()
        targets = targets.clamp(-1, 1)
        if isinstance(self.actor, SquashedActor):
            heads = self.actor.best(heads)
        beyond = (targets.abs() == 1) & (heads * targets > 1)  # which is clipped, so no error
        clipped = torch.where(beyond, targets, heads)
        return nn.functional.smooth_l1_loss(clipped, targets, beta=CLOSE_ENOUGH)
