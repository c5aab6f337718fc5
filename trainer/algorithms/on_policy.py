"""What PPO, A2C and ACKTR share: an actor, a critic, and generalised advantage estimation."""

import math
from abc import abstractmethod
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.config.values import NonNegative, Positive, Share
from runtime.util.arrays import Flags
from trainer.algorithms.learner import Hidden, Learner, LearnerSettings, Metrics, Steps
from trainer.experience.rollout import Rollout
from trainer.networks.actors import Critic, RnnShape, StochasticActor, new_actor
from trainer.networks.layers import Arrays
from trainer.networks.normaliser import Normaliser
from trainer.networks.products import Singles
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
    """Each is (steps * envs, ...)."""

    states: NDArray[Any]  # as they were collected
    features: Singles  # for the actor's body
    critic_inputs: Singles
    episode_starts: Flags
    actions: Singles
    log_probabilities: Singles
    advantages: Singles
    returns: Singles


def advantages_of(
    rollout: Rollout, values: Singles, next_values: Singles, discount: float, gae_lambda: float
) -> Singles:
    """All are (steps, envs). A time limit cuts the trace, but keeps the value of where it came."""
    advantages = rollout.rewards + discount * next_values * ~rollout.terminated - values
    carried = np.float32(discount * gae_lambda) * ~rollout.ended
    for t in reversed(range(len(advantages) - 1)):
        advantages[t] += carried[t] * advantages[t + 1]
    return advantages


class OnPolicy(Learner):
    """The critic shares the actor's CNN encoder and RNN, as both need the same from them."""

    settings: OnPolicySettings
    actor: StochasticActor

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
        self.actor = actor = new_actor(spaces, settings.actor_hidden, self.rng, rnn)
        actor.set_std(settings.first_std)
        self._shares = bool(actor.encoders)
        sizes = 0 if actor.cnn else spaces.state_shape[0], actor.features * self._shares
        self.critic = Critic(*sizes, settings.critic_hidden, self.rng)
        self.reward_normaliser = Normaliser(1)
        # The RNN's state in each environment now, and where the present rollout began.
        shape = settings.envs, actor.rnn.state_size if actor.rnn else 0
        self._rnn_state = self._first_rnn_state = np.zeros(shape, np.float32)
        self._discounted = np.zeros(settings.envs, np.float32)

    @abstractmethod
    def improve(self, samples: Samples) -> Metrics:
        """The algorithm's own steps on one rollout."""

    def wait_for_critic(self) -> None:
        """`improve` may return while the critic still learns."""

    @property
    def entropy_weight(self) -> float:
        return self.decayed(self.settings.entropy_weight, self.settings.entropy_halving_steps)

    def arrays(self) -> Arrays:
        self.wait_for_critic()
        return super().arrays()

    def warm_start(self, stored: dict[str, Any]) -> None:
        super().warm_start(stored)
        self._keep_std_over(REOPENED_STD)  # it had all but stopped exploring

    def explore(self, observations: NDArray[Any], episode_starts: Flags) -> NDArray[Any]:
        encoded = self.actor.encode(observations[None], self._rnn_state, episode_starts[None])
        if encoded.rnn_states is not None:
            self._rnn_state = encoded.rnn_states[0]
        return self.actor.sample(self.actor.body(encoded.features[0]), self.rng)

    def learn(self, rollout: Rollout) -> Metrics:
        if self.steps == 0:  # harmless here, because a new actor ignores its input
            self._update_normalisers(rollout)
        samples, value_loss = self._samples(rollout)
        metrics = self.improve(samples) | {"value_loss": value_loss}
        if self.settings.least_std:
            self._keep_std_over(self.settings.least_std)
        self._update_normalisers(rollout)  # only now, as a ratio needs one normalisation
        self._first_rnn_state = self._rnn_state
        if not self.spaces.choices:
            metrics["action_std"] = float(np.exp(self.actor.log_std.values).mean())
        return metrics

    def _samples(self, rollout: Rollout) -> tuple[Samples, float]:
        """Also returns the mean square of the critic's errors on them."""
        actor, critic = self.actor, self.critic
        # Most steps led to the next, whose value is known. The others' are found apart.
        apart = rollout.ended.copy()
        apart[-1] = True
        next_states = rollout.next_states[apart][None]
        now = actor.encode(rollout.states, self._first_rnn_state, rollout.episode_starts)
        rnn_states = None if now.rnn_states is None else now.rnn_states[apart]
        then = actor.encode(next_states, rnn_states, np.zeros(next_states.shape[:2], bool))
        inputs = critic.inputs(rollout.states, now.features if self._shares else None)
        next_inputs = critic.inputs(next_states, then.features if self._shares else None)
        features, actions = _flat(now.features), _flat(rollout.actions)
        logs = actor.log_probability(actor.body(features), actions)

        self.wait_for_critic()
        values = critic.body(inputs)[..., 0]
        next_values = np.roll(values, -1, 0)
        next_values[apart] = critic.body(next_inputs).ravel()
        scaled = rollout._replace(rewards=self._scaled(rollout.rewards))
        gae_lambda = self.settings.gae_lambda
        advantages = advantages_of(scaled, values, next_values, self.discount, gae_lambda).ravel()
        samples = Samples(
            _flat(rollout.states),
            features,
            _flat(inputs),
            _flat(rollout.episode_starts),
            actions,
            logs,
            (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8),
            advantages + values.ravel(),
        )
        return samples, float(np.square(advantages).mean())

    def _keep_std_over(self, least: float) -> None:
        log_std = self.actor.log_std.values
        np.maximum(log_std, math.log(least), out=log_std)

    def _scaled(self, rewards: Singles) -> Singles:
        """So that values are of one size, whatever the weights of the task's rewards."""
        typical = self.reward_normaliser.root_mean_square
        if self.settings.scale_by == "returns":
            return (rewards / typical).clip(-10, 10)  # the first reward of a sparse task is vast
        return rewards * (1 - self.discount) / typical

    def _update_normalisers(self, rollout: Rollout) -> None:
        if not self.actor.cnn:
            self.actor.normaliser.update(rollout.states, self.signs)
            self.critic.normaliser.update(rollout.states, self.signs)
        signal = rollout.rewards.copy()
        if self.settings.scale_by == "returns":
            for row, starts in zip(signal, rollout.episode_starts, strict=True):
                row += self.discount * self._discounted * ~starts
                self._discounted = row
        self.reward_normaliser.update(signal[..., None])


def _flat(by_step: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(by_step).reshape(-1, *by_step.shape[2:])
