"""What PPO, A2C and ACKTR share: an actor, a critic, and generalised advantage estimation."""

import math
from abc import abstractmethod
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from runtime.config.values import NonNegative, Positive, Share
from trainer.algorithms.learner import Hidden, Learner, LearnerSettings, Metrics, Steps
from trainer.experience.rollout import Rollout
from trainer.networks.actors import CategoricalActor, Critic, GaussianActor, RnnShape, new_actor
from trainer.networks.backprop import Backprop
from trainer.networks.layers import Normaliser
from trainer.networks.spaces import Spaces

REOPENED_STD = 0.3


class OnPolicySettings(LearnerSettings, frozen=True, kw_only=True):
    gae_lambda: Share
    entropy_weight: NonNegative
    critic_hidden: Hidden
    scale_by: Literal["rewards", "returns"]  # whichever is brought to a size near 1
    entropy_halving_steps: Steps | None = None  # its weight falls as the learning rate does
    first_std: Positive = 0.5  # of actions that are real numbers
    least_std: NonNegative = 0.0


class Samples(NamedTuple):
    """Each is (samples, ...), or (envs, steps, ...) for a recurrent actor."""

    observations: Tensor  # normalised, unless they are images
    states: Tensor  # normalised, for the critic; of no width if they are images
    episode_starts: Tensor
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor


def advantages_of(
    rollout: Rollout, values: Tensor, next_values: Tensor, discount: float, gae_lambda: float
) -> Tensor:
    """All are (steps, envs). A time limit cuts the trace, but keeps the value of where it came."""
    advantages = rollout.rewards + discount * next_values * ~rollout.terminated - values
    carried = discount * gae_lambda * ~rollout.ended
    for t in reversed(range(len(advantages) - 1)):
        advantages[t] += carried[t] * advantages[t + 1]
    return advantages


class OnPolicy(Learner):
    """The critic shares the actor's CNN encoder and RNN, as both need the same from them."""

    settings: OnPolicySettings
    actor: GaussianActor | CategoricalActor

    def __init__(
        self,
        settings: OnPolicySettings,
        spaces: Spaces,
        seed: int,
        device: str = "cpu",
        rnn: RnnShape | None = None,
    ) -> None:
        if rnn:  # no pairing of its units makes a gated cell symmetric
            spaces = spaces._replace(mirror_signs=None)
        super().__init__(settings, spaces, seed, device)
        self.actor = actor = new_actor(spaces, settings.actor_hidden, self.generator, rnn)
        actor.set_std(settings.first_std)
        self._shares = bool(actor.cnn or actor.rnn)
        self._state_size = 0 if actor.cnn else spaces.state_shape[0]
        sizes = self._state_size, actor.features * self._shares
        self.critic = Critic(*sizes, settings.critic_hidden, self.generator)
        self.reward_normaliser = Normaliser(1)
        self.to(device)
        self.assemble(*self.parameter_groups())
        self._actor_pass, self._critic_pass = Backprop.of(actor.body), Backprop.of(self.critic.body)
        # The RNN's state in each environment now, and where the present rollout began.
        shape = settings.envs, actor.rnn.state_size if actor.rnn else 0
        self._rnn_state = self._first_rnn_state = torch.zeros(shape, device=device)
        self._discounted = torch.zeros(settings.envs, device=device)

    @abstractmethod
    def parameter_groups(self) -> list[list[torch.nn.Parameter]]:
        """Each gets an optimiser."""

    @abstractmethod
    def improve(self, samples: Samples) -> Metrics:
        """The algorithm's own steps on one rollout."""

    @property
    def entropy_weight(self) -> float:
        return self.decayed(self.settings.entropy_weight, self.settings.entropy_halving_steps)

    def warm_start(self, stored: dict[str, Any]) -> None:
        super().warm_start(stored)
        if isinstance(self.actor, GaussianActor):  # it had all but stopped exploring
            self.actor.log_std.data.clamp_(min=math.log(REOPENED_STD))

    def explore(self, observations: Tensor, episode_starts: Tensor) -> Tensor:
        actor = self.actor
        features = actor.encode(observations.to(self.device))
        if actor.rnn:
            kept = ~episode_starts[:, None].to(self.device)
            self._rnn_state = actor.rnn(features, self._rnn_state * kept)
            features = actor.with_rnn_output(features, self._rnn_state)
        return actor.sample(self._actor_pass(features), self.generator)

    def learn(self, rollout: Rollout) -> Metrics:
        settings, actor = self.settings, self.actor
        # A CNN or an RNN is costly, and most steps led to the next, whose value is known.
        apart = rollout.ended | (not self._shares)
        apart[-1] = True
        rollout = Rollout(*(part.to(self.device) for part in rollout))
        if self.steps == 0:  # harmless here, because a new actor ignores its input
            self._update_normalisers(rollout)
        metrics = self.improve(self._samples(rollout, apart.nonzero(as_tuple=True)))
        if isinstance(actor, GaussianActor) and settings.least_std:
            actor.log_std.data.clamp_(min=math.log(settings.least_std))
        self._update_normalisers(rollout)  # only now, as a ratio needs one normalisation
        self._first_rnn_state = self._rnn_state
        if isinstance(actor, GaussianActor):
            metrics["action_std"] = actor.log_std.detach().exp().mean()
        return metrics

    @torch.no_grad()
    def _samples(self, rollout: Rollout, apart: tuple[Tensor, ...]) -> Samples:
        """`apart` indexes the steps whose next states are valued on their own."""
        actor, observations = self.actor, self.observations(rollout.states)
        features = encoded = actor.encode(observations)
        next_features = actor.encode(self.observations(rollout.next_states[apart]))
        if actor.rnn:
            by_env = features.swapaxes(0, 1), self._first_rnn_state, rollout.episode_starts.T
            rnn_states = actor.rnn.unroll(*by_env).swapaxes(0, 1)
            features = actor.with_rnn_output(features, rnn_states)
            next_rnn_states = actor.rnn(next_features, rnn_states[apart])
            next_features = actor.with_rnn_output(next_features, next_rnn_states)
        states, next_states = map(self._for_critic, (rollout.states, rollout.next_states[apart]))
        values = self._values(states, features)
        next_values = values.roll(-1, 0)
        next_values[apart] = self._values(next_states, next_features)

        scaled = rollout._replace(rewards=self._scaled(rollout.rewards))
        gae_lambda = self.settings.gae_lambda
        advantages = advantages_of(scaled, values, next_values, self.discount, gae_lambda)
        samples = Samples(
            observations if actor.cnn else encoded,
            states,
            rollout.episode_starts,
            rollout.actions,
            actor.log_probability(actor.body(features), rollout.actions),
            (advantages - advantages.mean()) / (advantages.std() + 1e-8),
            advantages + values,
        )
        return Samples(*(p.swapaxes(0, 1) if actor.rnn else p.flatten(0, 1) for p in samples))

    def _for_critic(self, states: Tensor) -> Tensor:
        if self.actor.cnn:
            return torch.zeros(*states.shape[:-3], 0, device=self.device)
        return self.critic.normaliser(states)

    def _values(self, states: Tensor, features: Tensor) -> Tensor:
        inputs = torch.cat([states, features], -1) if self._shares else states
        return self._critic_pass(inputs.flatten(0, -2)).view(inputs.shape[:-1])

    def _scaled(self, rewards: Tensor) -> Tensor:
        """So that values are of one size, whatever the weights of the task's rewards."""
        typical = self.reward_normaliser.root_mean_square
        if self.settings.scale_by == "returns":
            return (rewards / typical).clamp(-10, 10)  # the first reward of a sparse task is vast
        return rewards * (1 - self.discount) / typical

    def _update_normalisers(self, rollout: Rollout) -> None:
        if not self.actor.cnn:
            states = self.with_mirror_images(rollout.states)
            self.actor.normaliser.update(self.observations(states))
            self.critic.normaliser.update(states)
        signal = rollout.rewards.clone()
        if self.settings.scale_by == "returns":
            for row, starts in zip(signal, rollout.episode_starts, strict=True):
                self._discounted = row.add_(self.discount * self._discounted * ~starts)
        self.reward_normaliser.update(signal.reshape(-1, 1))
