"""Learning from the rig's own transitions, with no simulator between them and the policy."""

import copy
import io
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from runtime.errors import BadInput, Failure, one_line
from runtime.files import read_bytes, write_atomically
from runtime.policy.file import card_of
from runtime.policy.interface import interface_of
from runtime.rig import Rig
from runtime.tables import convert
from trainer.algorithms.collector import Collector, Rollout
from trainer.algorithms.off_policy import OffPolicy
from trainer.algorithms.presets import ALGORITHMS
from trainer.finetuning.exploration import SmoothNoise, persistence
from trainer.finetuning.folder import Folder
from trainer.graph import actor_graph
from trainer.networks import GaussianActor
from trainer.policy_files import policy_file
from trainer.quantising.distil import Rollouts, Student
from trainer.runs.checkpoint import MAX_CHECKPOINT_BYTES
from trainer.spaces import spaces_of
from trainer.worlds.rigs import RigWorld

LEARNER_FORMAT = 1
IMITATION_ROUNDS, REHEARSAL_STEPS = 4, 120_000
SETTLED_COUNT = 10**12  # a normaliser that has seen so much no longer moves
MOST_BATCHES = 3000
# fmt: off
# Over each algorithm's settings for a rig. A sample costs far more here, so each is used more.
SETTINGS: dict[str, dict[str, Any]] = {
    "sac": {
        "batch_size": 256, "span_steps": 3, "warm_up_steps": 1, "learning_rate": 1e-3,
        "halving_steps": 30_000, "target_share": 0.01, "averaging": 1.0, "replay_size": 500_000,
        "first_temperature": 0.02, "target_entropy": -1.0, "batches": 24,
    },
    "ppo": {
        "epochs": 10, "batches": 4, "learning_rate": 2e-3, "halving_steps": 100_000,
        "gae_lambda": 0.9, "entropy_weight": 0.0, "averaging": 1.0,
    },
}
# fmt: on
TUNE: dict[str, Any] = {
    "utd": 2.0,
    "least": 500,
    "fresh": 0.3,
    "taught": 0.15,
    "caution": 1.0,
    "reh": 60_000,
    "sim": 0,
}


class Direct:
    """A starting policy is first imitated, so that it may be of any algorithm."""

    def __init__(self, folder: Folder, rig: Rig, seed: int) -> None:
        journal, self._folder, self._seed = folder.journal, folder, seed
        assert journal.algo
        self._path, self._taught = folder.path / "learner.pt", journal.start is not None
        # A policy file names the rig that its starting policy was trained for.
        card = card_of(folder.policy(0)) if self._taught else None
        self._rig, task = card.rig if card else rig, rig.task(journal.task)
        self._interface = card.interface if card else interface_of(rig.settings, task)
        self._interface = self._interface.reordered(self._rig.settings)
        self._order = self._interface.order_for(rig.settings)
        self._turn_s = self._interface.task.action_repeat / rig.settings.board.rate_hz
        self._spread = TUNE["taught" if self._taught else "fresh"]

        algorithm, spaces = ALGORITHMS[journal.algo], spaces_of(self._interface)
        settings = convert(algorithm.rig | SETTINGS[journal.algo], algorithm.settings)
        settings = replace(settings, discount=1 - min(self._turn_s / settings.horizon_s, 0.5))
        if self._taught and journal.algo == "sac":
            settings = replace(settings, caution=TUNE["caution"])
        # What a simulator misses is often lopsided, so only a beginner is helped by a mirror.
        if task.mirror and not self._taught:
            spaces = spaces._replace(mirror_signs=tuple(self._interface.mirror_signs))
        self._learner, self.learned = algorithm.learner(settings, spaces, seed, "cpu"), 0
        if self._path.exists():
            self._restore()
        elif self._taught:
            self._prepare(rig)
            self._save()

    def noise(self, episode: int) -> SmoothNoise:
        return SmoothNoise(self._spread, self._turn_s, len(self._order), f"{self._seed} {episode}")

    def learn(self) -> None:
        """From the recordings that it has not had yet."""
        learner, takes = self._learner, self._folder.takes[self.learned :]
        off_policy = isinstance(learner, OffPolicy)
        episodes = (e for t in takes if off_policy or t.kind == "explore" for e in t.episodes)
        if rollouts := [r for episode in episodes if (r := episode.rollout(self._interface))]:
            rollout = Rollout(*map(torch.cat, zip(*rollouts, strict=True)))
            if off_policy:
                batches = max(round(TUNE["utd"] * len(rollout.rewards)), TUNE["least"])
                learner.settings = replace(learner.settings, batches=min(batches, MOST_BATCHES))
            else:
                rollout = self._with_fresh_noise_only(rollout)
            measures = learner.update(rollout) if len(rollout.rewards) > 1 else {}
            if not all(map(math.isfinite, measures.values())):
                raise Failure("Learning diverged; check the task's rewards.")
        self.learned = len(self._folder.takes)
        self._save()

    def write(self, path: Path) -> None:
        journal, learner = self._folder.journal, self._learner
        provenance = {
            "algorithm": f"{journal.algo} on the rig",
            "seed": self._seed,
            "steps": learner.steps,
        }
        graph = actor_graph(learner.actor)
        data = policy_file(graph, self._rig, journal.task, {}, provenance, None, self._interface)
        write_atomically(path, data)

    @torch.no_grad()
    def _with_fresh_noise_only(self, rollout: Rollout) -> Rollout:
        """PPO takes each action for an independent draw, and most of this noise is the last's."""
        actor, kept = self._learner.actor, persistence(self._turn_s)
        assert isinstance(actor, GaussianActor)
        means = actor.body(actor.sense(rollout.states))
        noise = rollout.actions - means.clamp(-1, 1)
        drawn = noise - kept * noise.roll(1, 0) * ~rollout.fresh[..., None]
        actor.set_spread(self._spread * math.sqrt(1 - kept**2))
        return rollout._replace(actions=means + drawn)

    def _prepare(self, rig: Rig) -> None:
        """The actor imitates the starting policy, and then the critic learns what that is worth.

        A critic that began from nothing would wreck the actor with its first guesses.
        """
        learner, task, rng = (
            self._learner,
            self._folder.journal.task,
            np.random.default_rng(self._seed),
        )
        rig = replace(self._rig, folder=rig.folder)
        rollouts = Rollouts(self._folder.policy(0), self._interface, rig, rng)
        student = Student(copy.deepcopy(learner.actor), rollouts, learner.generator)
        for _ in range(IMITATION_ROUNDS):
            student.study()
        student.actor.normaliser.count.fill_(SETTLED_COUNT)
        student.actor.set_spread(self._spread)

        settings = learner.settings
        world = RigWorld([rig], task, settings.envs, rng, settings.practice_s)
        collector = Collector(world, settings.rollout_steps)
        learner.actor.load_state_dict(student.actor.state_dict())
        while learner.steps < TUNE["reh"]:
            rollout = collector.collect(learner.explore)
            states, next_states = map(learner.observations, (rollout.states, rollout.next_states))
            learner.update(rollout._replace(states=states, next_states=next_states))
            learner.actor.load_state_dict(student.actor.state_dict())
        learner.steps = 1
        if isinstance(learner, OffPolicy):
            kept = learner.replay[learner.replay.draw(TUNE["sim"])[0]]
            learner.replay.clear()
            learner.replay.add(kept)

    def _save(self) -> None:
        counts = {"format": LEARNER_FORMAT, "steps": self._learner.steps, "learned": self.learned}
        torch.save(self._learner.stored() | counts, buffer := io.BytesIO())
        write_atomically(self._path, buffer.getvalue())

    def _restore(self) -> None:
        data = read_bytes(self._path, MAX_CHECKPOINT_BYTES)
        try:
            stored = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
            if stored["format"] != LEARNER_FORMAT:
                raise ValueError(f"it has format {stored['format']}; upgrade Poise")
            self._learner.restore(stored)
            self._learner.steps, self.learned = int(stored["steps"]), int(stored["learned"])
        except Exception as error:  # torch.load has no error of its own
            raise BadInput(
                f"Cannot use {self._path} ({one_line(error, 60)}).\n"
                "Delete it, and learning starts again from the recordings."
            ) from error
