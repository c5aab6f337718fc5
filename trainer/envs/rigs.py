"""Training on one rig or on several, each drawn anew unless a failed episode is played again."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from runtime.rig import Rig
from runtime.signals.spec import spec_of
from runtime.util.arrays import Flags, Floats, Integers
from sim.envs.batch import RigBatchEnv, RigStep
from sim.envs.step_size import coarse_step_ms
from trainer.envs.adr import AdrSteps
from trainer.envs.rig_adr import RigAdr
from trainer.envs.vec_env import VecStep
from trainer.networks.spaces import spaces_of

# Prioritised level replay: once few episodes fail, those few have most to teach. This is the chance
# of each further turn, whatever came of the last, as a hard episode often succeeds by luck.
REPLAYED_SHARE = 0.9


class RigVecEnv:
    """Every rig is seen and driven through the first one's spec, as the policy file will."""

    def __init__(
        self,
        rigs: Sequence[Rig],
        task: str,
        size: int,
        rng: np.random.Generator,
        episode_s: float,
        adr_steps: AdrSteps | None = None,
    ) -> None:
        self.rigs, self.task, self.size = rigs, task, size
        self.spec = spec = spec_of(rigs[0].settings, rigs[0].task(task))
        self._rows = [slice(r[0], r[-1] + 1) for r in np.array_split(np.arange(size), len(rigs))]
        self._rng, self._episode_s = rng, episode_s
        self._succeeded, self._again = np.zeros((2, size), bool)
        # Ranges that widen would reach rigs for which a longer step was never tried.
        self.coarse_ms = [coarse_step_ms(rig, task) if adr_steps is None else None for rig in rigs]
        self._batches, self.adr = self._new_batches(), None
        if adr_steps is not None:
            self.adr = RigAdr(rigs[0].settings, self._batches[0].plant.domain, rng, adr_steps)
        self._start()
        # Rigs may differ in how many things are drawn, so privileged observations are padded.
        signs = [batch.mirror_signs() for batch in self._batches]
        widest = max(signs, key=len)
        alike = all(each == widest[: len(each)] for each in signs)
        mirror = alike and all(batch.rules.task.mirror for batch in self._batches)
        self.spaces = spaces_of(spec)._replace(
            privileged=len(widest) - len(spec.features),
            mirror_signs=tuple(widest) if mirror else None,
        )

    def use_own_steps(self) -> None:
        """From now on, and in new episodes, the physics steps are the models' own."""
        self.coarse_ms = [None] * len(self.rigs)
        self._batches = self._new_batches()
        self._start()

    def _new_batches(self) -> list[RigBatchEnv]:
        new = partial(RigBatchEnv, rng=self._rng, practice_s=self._episode_s, spec=self.spec)
        each = zip(self.rigs, self._rows, self.coarse_ms, strict=True)
        return [new(rig, self.task, int(r.stop - r.start), coarse_ms=ms) for rig, r, ms in each]

    def _start(self) -> None:
        for batch in self._batches:
            batch.reset()
            # Staggered, so that every rollout holds all stages of an episode.
            batch.ticks[:] = self._rng.integers(batch.rules.ticks, size=batch.rigs)

    @property
    def ticks(self) -> Integers:
        return np.concatenate([batch.ticks for batch in self._batches])

    def observe(self) -> NDArray[np.float32]:
        states = np.zeros((self.size, *self.spaces.state_shape), np.float32)
        for batch, rows in zip(self._batches, self._rows, strict=True):
            its = np.concatenate([batch.observe(), batch.true_state()], axis=1)
            states[rows, : its.shape[1]] = its
        return states

    def step(self, actions: Floats) -> VecStep:
        steps = [b.step(actions[rows]) for b, rows in zip(self._batches, self._rows, strict=True)]
        step = RigStep(*map(np.concatenate, zip(*steps, strict=True))) if steps[1:] else steps[0]
        self._succeeded = step.succeeded
        return VecStep(step.rewards, step.terminated, step.truncated, step.succeeded.astype(float))

    def reset(self, rows: Flags) -> None:
        again = (self._again | ~self._succeeded) & (self._rng.random(self.size) < REPLAYED_SHARE)
        if self.adr:  # which judges each of its ranges by new episodes
            again[:] = False
            self.adr.next_episodes(rows, self._succeeded)
        self._again[rows] = again[rows]
        for batch, its_rows in zip(self._batches, self._rows, strict=True):
            if rows[its_rows].any():
                batch.reset(rows[its_rows], again=again[its_rows])
