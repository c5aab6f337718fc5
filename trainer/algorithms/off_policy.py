"""What SAC and DQN share: a replay buffer, random steps to begin with, and mirrored batches."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from trainer.algorithms.learner import Count, Fraction, Learner, LearnerSettings, Metrics, Steps
from trainer.experience.replay_buffer import ReplayBuffer, Transitions, transitions_of
from trainer.experience.rollout import Rollout
from trainer.networks.normaliser import Normaliser
from trainer.networks.optimisers import Adam
from trainer.networks.products import Singles
from trainer.networks.spaces import Spaces

DRAWN_NUMBERS = 1 << 17  # of states, at once: enough to hide Python's cost, and still in the cache


class OffPolicySettings(LearnerSettings, frozen=True, kw_only=True):
    replay_size: Annotated[int, Meta(ge=1, le=10**8)]
    warm_up_steps: Steps  # random ones, before any learning
    batch_size: Count
    batches: Count  # after each rollout
    span_steps: Count  # the n of the n-step return, within a rollout
    target_share: Fraction  # Polyak averaging of the target network, each batch


class OffPolicy(Learner):
    settings: OffPolicySettings
    replay: ReplayBuffer
    optimisers: dict[str, Adam]

    def __init__(self, settings: OffPolicySettings, spaces: Spaces, seed: int, device: str) -> None:
        super().__init__(settings, spaces, seed, device)
        self.reward_normaliser = Normaliser(1)

    @property
    def warming_up(self) -> bool:
        return self.steps < self.settings.warm_up_steps

    def random_actions(self, count: int) -> NDArray[Any]:
        chances, spaces = self.rng.random((count, self.spaces.outputs)), self.spaces
        sizes = np.array(spaces.sizes or spaces.choices)
        return np.floor(chances * sizes) if spaces.choices else 2 * chances - 1

    def update_normalisers(self, states: Singles) -> None:
        self.actor.normaliser.update(states, self.signs)

    @abstractmethod
    def gradient_steps(self, batches: Transitions, weights: Singles) -> tuple[Singles, Metrics]:
        """One for each `batch_size` of them. Returns each transition's error."""

    def learn(self, rollout: Rollout) -> Metrics:
        settings, metrics = self.settings, Metrics()
        self.replay.add(transitions_of(rollout, self.discount, settings.span_steps))
        self.reward_normaliser.update(rollout.rewards[..., None])
        at_once = 1  # as a CNN's features change with each step, and so do priorities
        if not self.spaces.is_image:
            self.update_normalisers(rollout.states)
            if self.replay.is_uniform:
                at_once = max(DRAWN_NUMBERS // (settings.batch_size * rollout.states.shape[-1]), 1)
        for done in range(0, 0 if self.warming_up else settings.batches, at_once):
            count = min(at_once, settings.batches - done)
            rows, weights = self.replay.draw(count * settings.batch_size)
            errors, metrics = self.gradient_steps(self._for_learning(self.replay[rows]), weights)
            self.replay.update_priorities(rows, errors)
        return metrics

    def _for_learning(self, drawn: Transitions) -> Transitions:
        # Values are then at most near 10, whatever the weights of the task's rewards.
        drawn.rewards[:] *= 10 * (1 - self.discount) / self.reward_normaliser.root_mean_square
        if self.signs is not None:  # half are seen in a mirror
            drawn.states[1::2] *= self.signs
            drawn.next_states[1::2] *= self.signs
            drawn.actions[1::2] = max(self.spaces.choices - 1, 0) - drawn.actions[1::2]
        return drawn

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"replay": list(self.replay.newest())}

    def restore(self, stored: dict[str, Any]) -> None:
        super().restore(stored)
        self.replay.add(Transitions(*stored["replay"]))
