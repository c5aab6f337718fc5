"""Behaviour cloning: a learner made ready to improve a policy, in that policy's simulator.

Its actor imitates the policy, whatever algorithm made that. Its critic then learns what the actor
is worth: one that began from nothing would wreck the actor with its first guesses.
"""

import copy

import numpy as np
from msgspec.structs import replace

from runtime.policy.file import Policy, metadata_of
from runtime.rig import Rig
from trainer.algorithms.learner import Learner
from trainer.algorithms.off_policy import OffPolicy
from trainer.envs.rigs import RigVecEnv
from trainer.experience.rollout import Collector
from trainer.quantising.distil import Demonstrations, Student
from trainer.training.starting_policy import SETTLED_COUNT

IMITATION_ROUNDS = 4
# SAC's actor is held at first. Then it settles where its critic has it, or it would move there on
# the rig, all at once.
HELD_STEPS, STEPS = 50_000, 130_000
SAC_SETTINGS = {"halving_steps": 60_000, "target_share": 0.05, "batches": 32}
KEPT_TRANSITIONS = 8000  # they remind it of the states that the rig's few episodes never reach


def pretrain(learner: Learner, policy: Policy, rig: Rig, std: float, seed: int) -> None:
    settings, rng = learner.settings, np.random.default_rng(seed)
    demonstrations = Demonstrations(policy, metadata_of(policy).spec, rig, rng)
    student = Student(copy.deepcopy(learner.actor), demonstrations, learner.rng)
    for _ in range(IMITATION_ROUNDS):
        student.update()
    student.actor.normaliser.count.fill(SETTLED_COUNT)
    student.actor.set_std(std)

    off_policy = isinstance(learner, OffPolicy)
    learner.settings = replace(settings, learning_rate=3e-3, **SAC_SETTINGS if off_policy else {})
    env = RigVecEnv([rig], policy.task, settings.envs, rng, settings.practice_s)
    collector = Collector(env, settings.rollout_steps)
    learner.actor.load(student.actor.arrays())
    while learner.steps < STEPS:
        rollout = collector.collect(learner.explore)
        # No privileged observation, as the rig has none to give.
        seen = slice(learner.spaces.observation_shape[0])
        states, next_states = rollout.states[..., seen], rollout.next_states[..., seen]
        learner.update(rollout._replace(states=states, next_states=next_states))
        if learner.steps < HELD_STEPS or not off_policy:
            learner.actor.load(student.actor.arrays())
    learner.settings, learner.steps = settings, 1
    if isinstance(learner, OffPolicy):
        learner.replay.thin(KEPT_TRANSITIONS)
