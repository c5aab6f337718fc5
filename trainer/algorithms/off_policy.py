"""What SAC and DQN share: a replay buffer, random steps to begin with, and mirrored batches."""

from abc import abstractmethod
from typing import Annotated, Any

import torch
from msgspec import Meta
from torch import Tensor

from trainer.algorithms.learner import Count, Fraction, Learner, LearnerSettings, Metrics, Steps
from trainer.experience.replay_buffer import ReplayBuffer, Transitions, transitions_of
from trainer.experience.rollout import Rollout
from trainer.networks.layers import Normaliser
from trainer.networks.spaces import Spaces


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

    def __init__(self, settings: OffPolicySettings, spaces: Spaces, seed: int, device: str) -> None:
        super().__init__(settings, spaces, seed, device)
        self.reward_normaliser = Normaliser(1)

    @property
    def warming_up(self) -> bool:
        return self.steps < self.settings.warm_up_steps

    def random_actions(self, count: int) -> Tensor:
        chances = torch.rand(count, self.spaces.outputs, generator=self.generator)
        sizes = torch.tensor(self.spaces.sizes or self.spaces.choices)
        return (chances * sizes).floor() if self.spaces.choices else 2 * chances - 1

    def update_normalisers(self, states: Tensor) -> None:
        self.actor.normaliser.update(self.observations(states))

    @abstractmethod
    def gradient_step(self, batch: Transitions, weights: Tensor) -> tuple[Tensor, Metrics]:
        """Returns each transition's error."""

    def learn(self, rollout: Rollout) -> Metrics:
        settings, metrics = self.settings, Metrics()
        self.replay.add(transitions_of(rollout, self.discount, settings.span_steps))
        self.reward_normaliser.update(rollout.rewards.reshape(-1, 1).to(self.device))
        if not self.spaces.is_image:
            self.update_normalisers(self.with_mirror_images(rollout.states.to(self.device)))
        for _ in range(0 if self.warming_up else settings.batches):
            rows, weights = self.replay.draw(settings.batch_size)
            errors, metrics = self.gradient_step(self._batch(rows), weights.to(self.device))
            self.replay.update_priorities(rows, errors)
        return metrics

    def _batch(self, rows: Tensor) -> Transitions:
        batch = Transitions(*(part.to(self.device) for part in self.replay[rows]))
        # Values are then at most near 10, whatever the weights of the task's rewards.
        batch.rewards.mul_(10 * (1 - self.discount) / self.reward_normaliser.root_mean_square)
        if self.signs is not None:  # half are seen in a mirror
            half = slice(len(rows) // 2)
            batch.states[half] *= self.signs
            batch.next_states[half] *= self.signs
            batch.actions[half] = max(self.spaces.choices - 1, 0) - batch.actions[half]
        return batch

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"replay": list(self.replay.newest())}

    def restore(self, stored: dict[str, Any]) -> None:
        super().restore(stored)
        self.replay.add(Transitions(*stored["replay"]))
