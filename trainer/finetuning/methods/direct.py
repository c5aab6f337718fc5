"""Learning from the rig's own transitions, with no simulator between them and the policy."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from runtime.config import convert
from runtime.policy.file import metadata_of
from runtime.rig import Rig
from runtime.signals.spec import spec_of
from runtime.util import BadInput, Failure, one_line, read_bytes, write_atomically
from trainer.algorithms import algorithm_of
from trainer.algorithms.off_policy import OffPolicy
from trainer.experience.rollout import Rollout
from trainer.exporting.graph import actor_graph
from trainer.exporting.policy_files import policy_file
from trainer.finetuning.folder import FinetuneFolder
from trainer.finetuning.methods.cloning import pretrain
from trainer.finetuning.methods.exploration import SmoothNoise, persistence
from trainer.networks.actors import GaussianActor
from trainer.networks.spaces import spaces_of
from trainer.training.archive import load_arrays, save_arrays
from trainer.training.checkpoint import MAX_CHECKPOINT_BYTES
from trainer.training.migration import from_torch

LEARNER_FORMAT = 2
LEAST_BATCHES, MOST_BATCHES = 500, 3000  # of SAC, in an update; else one for each new transition
SCRATCH_STD, PRETRAINED_STD = 0.3, 0.12  # of the noise
# fmt: off
# Over each algorithm's settings for a rig. A sample costs far more here, so each is used more.
FROM_SCRATCH: dict[str, dict[str, Any]] = {
    "sac": {
        "batch_size": 256, "span_steps": 3, "warm_up_steps": 1, "learning_rate": 1e-3,
        "halving_steps": 30_000, "target_share": 0.02, "averaging": 1.0, "replay_size": 500_000,
        "target_entropy": -1.0,
    },
    "ppo": {
        "epochs": 10, "learning_rate": 3e-3, "halving_steps": 30_000, "gae_lambda": 0.9,
        "entropy_weight": 0.0, "averaging": 1.0,
    },
}
# Over those, for a policy that has much to lose.
PRETRAINED: dict[str, dict[str, Any]] = {
    "sac": {"learning_rate": 3e-4, "caution": 0.5},
    "ppo": {"learning_rate": 3e-4},
}
# fmt: on


class Direct:
    """Its state is kept in the folder after every update."""

    def __init__(self, folder: FinetuneFolder, rig: Rig, seed: int) -> None:
        journal, self._folder, self._seed = folder.journal, folder, seed
        assert journal.algo
        self._path, pretrained = folder.path / "learner.pt", journal.start is not None
        # A policy file names the rig that its starting policy was trained for.
        metadata = metadata_of(folder.policy(0)) if pretrained else None
        self._rig, task = metadata.rig if metadata else rig, rig.task(journal.task)
        self._rig = replace(self._rig, virtual=rig.virtual)  # as the episodes that it learns from
        self._spec = metadata.spec if metadata else spec_of(rig.settings, task)
        self._step_s = self._spec.task.action_repeat / rig.settings.board.rate_hz
        self._std = PRETRAINED_STD if pretrained else SCRATCH_STD

        algorithm, spaces = algorithm_of(journal.algo), spaces_of(self._spec)
        keys = FROM_SCRATCH[journal.algo] | (PRETRAINED[journal.algo] if pretrained else {})
        settings = convert(algorithm.rig | keys, algorithm.settings)
        settings = settings.with_discount(self._rig, journal.task)
        # What a simulator misses is often lopsided, so a mirror helps only from scratch.
        if task.mirror and not pretrained:
            spaces = spaces._replace(mirror_signs=tuple(self._spec.mirror_signs))
        self._learner, self.learned = algorithm.learner(settings, spaces, seed, "cpu"), 0
        if self._path.exists():
            self._restore()
        elif pretrained:
            as_trained = replace(self._rig, folder=rig.folder)
            pretrain(self._learner, folder.policy(0), as_trained, self._std, seed)
            self._save()

    def noise(self, episode: int) -> SmoothNoise:
        motors = len(self._spec.outputs)
        return SmoothNoise(self._std, self._step_s, motors, f"{self._seed} {episode}")

    def learn(self) -> None:
        """From the recordings that it has not had yet."""
        learner, files = self._learner, self._folder.recordings[self.learned :]
        off_policy = isinstance(learner, OffPolicy)
        episodes = (e for f in files if off_policy or f.kind == "explore" for e in f.episodes)
        if rollouts := [r for episode in episodes if (r := episode.rollout(self._spec))]:
            rollout = Rollout(*map(np.concatenate, zip(*rollouts, strict=True)))
            if off_policy:
                batches = min(max(len(rollout.rewards), LEAST_BATCHES), MOST_BATCHES)
                learner.settings = replace(learner.settings, batches=batches)
            else:
                rollout = self._with_new_noise_only(rollout)
            metrics = learner.update(rollout) if len(rollout.rewards) > 1 else {}
            if not all(map(math.isfinite, metrics.values())):
                raise Failure("Learning diverged; check the task's rewards.")
        self.learned = len(self._folder.recordings)
        self._save()

    def write(self, path: Path) -> None:
        journal, learner = self._folder.journal, self._learner
        graph, algorithm = actor_graph(learner.actor), f"{journal.algo} on the rig"
        provenance = {"algorithm": algorithm, "seed": self._seed, "steps": learner.steps}
        data = policy_file(graph, self._rig, journal.task, {}, provenance, self._spec)
        write_atomically(path, data)

    def _with_new_noise_only(self, rollout: Rollout) -> Rollout:
        """PPO takes each action for an independent draw, and most of this noise is the last's."""
        actor, kept = self._learner.actor, persistence(self._step_s)
        assert isinstance(actor, GaussianActor)
        means = actor.heads(rollout.states)
        noise = rollout.actions - means.clip(-1, 1)
        drawn = noise - kept * np.roll(noise, 1, 0) * ~rollout.episode_starts[..., None]
        actor.set_std(self._std * math.sqrt(1 - kept**2))
        return rollout._replace(actions=means + drawn)

    def _save(self) -> None:
        counts = {"format": LEARNER_FORMAT, "steps": self._learner.steps, "learned": self.learned}
        save_arrays(self._path, self._learner.stored() | counts)

    def _restore(self) -> None:
        data = read_bytes(self._path, MAX_CHECKPOINT_BYTES)
        try:
            stored = load_arrays(data)
            if stored["format"] not in (1, LEARNER_FORMAT):
                raise ValueError(f"it has format {stored['format']}; upgrade Poise")
            self._learner.restore(from_torch(stored) if stored["format"] == 1 else stored)
            self._learner.steps, self.learned = int(stored["steps"]), int(stored["learned"])
        except Exception as error:  # zipfile, NumPy and torch have many
            raise BadInput(
                f"Cannot use {self._path} ({one_line(error, 60)}).\n"
                "Delete it, and learning starts again from the recordings."
            ) from error
