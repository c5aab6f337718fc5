"""`poise train --from`: a new run that begins as an earlier policy, and not at random."""

import copy
from collections.abc import Callable
from pathlib import Path

import numpy as np

from runtime.policy.compatibility import check_compatible
from runtime.policy.file import Policy, gym_metadata_of, metadata_of
from runtime.signals.spec import PolicySpec, spec_of
from runtime.sinks import Sink
from runtime.util import BadInput
from trainer.algorithms.off_policy import OffPolicy
from trainer.networks.layers import shapes_of
from trainer.quantising.distil import Demonstrations, Student
from trainer.training.checkpoint import Checkpoint
from trainer.training.options import Keys
from trainer.training.runs.rigs import RigRun
from trainer.training.runs.run import Run

SHAPE_KEYS = ("actor_hidden", "critic_hidden", "memory", "memory_size")
# The usual settings for a rig are made to leave a random policy quickly, and would undo a good one.
GENTLER: Keys = {"learning_rate": 1.5e-3, "entropy_weight": 0.002}
IMITATION_ROUNDS, IMITATED_STD = 6, 0.2
CRITIC_STEPS = 50_000  # a critic that began from nothing would wreck the actor with its guesses
SETTLED_COUNT = 10**12  # a normaliser that has seen so much no longer moves


class StartingPolicy:
    """Its run's networks are taken over where they fit. Otherwise the new actor imitates it."""

    def __init__(self, path: Path) -> None:
        self._path, self._policy = path, Policy(path)
        folder = path if path.is_dir() else path.parent
        is_of_run = path in (folder, folder / "policy.onnx") and (folder / "checkpoint.pt").exists()
        self._checkpoint = Checkpoint(folder / "checkpoint.pt") if is_of_run else None

    def usual_keys(self, given: Keys) -> Keys:
        """Those that make a run like its own, wherever the user gives none."""
        keys: Keys = {} if gym_metadata_of(self._policy) else {"task": self._policy.task}
        if self._checkpoint:
            job = self._checkpoint.job
            if str(given.get("algo", job.options.algo)).lower() == job.options.algo:
                keys |= {k: v for k, v in job.learning_keys.items() if k in SHAPE_KEYS and v}
                keys["algo"] = job.options.algo
        is_ppo = str(given.get("algo", keys.get("algo", "ppo"))).lower() == "ppo"
        return keys | GENTLER if is_ppo and "task" in keys else keys

    def take_up(self, run: Run, sink: Sink, stopped: Callable[[], bool]) -> None:
        if isinstance(run, RigRun):
            check_compatible(metadata_of(self._policy), run.rigs[0])
            run.began_well = True
        if self._checkpoint and self._sees_as(run) and self._has_shapes_of(run):
            self._checkpoint.restore(run.learner.warm_start)
            sink.on_message(f"Starting from the networks of {self._path}.")
        else:
            self._imitate(run, sink, stopped)
        run.progress.steps = run.learner.steps

    def _sees_as(self, run: Run) -> bool:
        if not isinstance(run, RigRun):
            return bool(gym_metadata_of(self._policy))
        ours, rig = metadata_of(self._policy).spec, run.rigs[0]
        theirs = spec_of(rig.settings, rig.task(run.job.options.task))
        same_motors = ours.order_for(rig.settings) == list(range(len(ours.outputs)))
        return same_motors and (ours.features, ours.choices) == (theirs.features, theirs.choices)

    def _has_shapes_of(self, run: Run) -> bool:
        assert self._checkpoint
        return shapes_of(self._checkpoint.weights) == shapes_of(run.learner.arrays())

    def _imitate(self, run: Run, sink: Sink, stopped: Callable[[], bool]) -> None:
        learner = run.learner
        if not isinstance(run, RigRun) or learner.actor.rnn:
            raise BadInput(
                f"{self._path} has no checkpoint.pt with networks like this run's, which a "
                "recurrent policy, or one for Gymnasium, needs to start from. Name a run's folder, "
                "and keep its algorithm, its layers and its observations."
            )
        rig, taught = run.rigs[0], metadata_of(self._policy).spec
        spec = spec_of(rig.settings, rig.task(run.job.options.task))
        if _kind(taught) != _kind(spec):
            raise BadInput(
                f"{self._path} has other goals, duty_levels or action_repeat than this task, so it "
                "cannot be imitated; keep those as they were, or train from nothing."
            )
        sink.on_message(f"Learning to imitate {self._path}.")
        teacher = Demonstrations(
            self._policy, spec, rig, np.random.default_rng(run.job.options.seed)
        )
        # Such an actor is held symmetric, so it must be so from the start.
        signs = None if isinstance(learner, OffPolicy) else learner.signs
        actor = copy.deepcopy(learner.actor)
        student = Student(actor, teacher, learner.rng, signs)
        for _ in range(IMITATION_ROUNDS):
            if not stopped():
                student.update()
        actor.normaliser.count.fill(SETTLED_COUNT)
        actor.set_std(IMITATED_STD)
        learner.actor.load(actor.arrays())
        while learner.steps < CRITIC_STEPS and not stopped():
            run.learn_once()
            learner.actor.load(actor.arrays())
        learner.deployed.load(actor.arrays())


def _kind(spec: PolicySpec) -> tuple[object, ...]:
    task = spec.task
    return list(task.goals), task.action_repeat, task.duty_levels, task.stepped
