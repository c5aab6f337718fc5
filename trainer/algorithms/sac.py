"""Soft actor-critic (Haarnoja et al., 2018), with two critics and a temperature that it tunes."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.config.values import NonNegative, Positive
from runtime.util import BadInput
from runtime.util.arrays import Flags
from sim.compiling import compiled
from trainer.algorithms.learner import Algorithm, Hidden, Metrics
from trainer.algorithms.off_policy import OffPolicy, OffPolicySettings
from trainer.experience.replay_buffer import ReplayBuffer, Transitions
from trainer.networks.actors import SquashedActor
from trainer.networks.distributions import draw_squashed, set_squashed_d_heads
from trainer.networks.layers import polyak_update, zero_layers
from trainer.networks.mlp import (
    CHUNK,
    NO_GRADIENT,
    Mlp,
    add_d_inputs,
    backward,
    d_outputs_of,
    forward,
    load,
    new_mlp,
)
from trainer.networks.normaliser import Normaliser
from trainer.networks.optimisers import Adam, step
from trainer.networks.products import Indices, Singles
from trainer.networks.spaces import Spaces

Twins = tuple[Mlp, ...]  # of critics


class SacSettings(OffPolicySettings, frozen=True, kw_only=True):
    critic_hidden: Hidden
    first_temperature: Positive
    target_entropy: float  # of each output
    caution: NonNegative = 0.0  # the weight of the squared distance from the deployed actions

    def check_spaces(self, spaces: Spaces) -> None:
        if spaces.choices:
            raise BadInput("SAC needs actions that are real numbers, not choices; use dqn or ppo.")


class Seen(NamedTuple):
    """Some states, as the networks take them. Each is (samples, ...)."""

    features: Singles  # for the actor's body
    states: Singles  # for the critics
    noise: Singles  # for a draw of the actor's


class Sac(OffPolicy):
    """With images, the critics train the actor's CNN encoder and share it."""

    settings: SacSettings
    actor: SquashedActor

    def __init__(self, settings: SacSettings, spaces: Spaces, seed: int, device: str = "cpu"):
        super().__init__(settings, spaces, seed, device)
        self.actor = actor = SquashedActor(spaces, settings.actor_hidden, self.rng)
        self.state_normaliser = Normaliser(0 if actor.cnn else spaces.state_shape[0])
        inputs = (actor.cnn.size if actor.cnn else spaces.state_shape[0]) + spaces.outputs
        sizes = inputs, *settings.critic_hidden, 1
        self.critics = [new_mlp(sizes, 0.1, self.rng) for _ in range(2)]
        self.targets = copy.deepcopy(self.critics)
        self.log_temperature = zero_layers([(0, 1)])
        self.log_temperature.values[:] = math.log(settings.first_temperature)
        self.replay = ReplayBuffer(spaces, settings.replay_size, self.rng)
        parts = {f"critics.{n}": critic.layers for n, critic in enumerate(self.critics)}
        parts |= {"actor.body": actor.body.layers, "log_temperature": self.log_temperature}
        self.optimisers = self.new_optimisers(parts | actor.encoders)
        self.deploy()

    def explore(self, observations: NDArray[Any], episode_starts: Flags) -> NDArray[Any]:
        if self.warming_up:
            return self.random_actions(len(observations))
        return self.actor.sample(self.actor.heads(observations), self.rng)

    def update_normalisers(self, states: Singles) -> None:
        super().update_normalisers(states)
        self.state_normaliser.update(states, self.signs)

    def gradient_steps(self, batches: Transitions, weights: Singles) -> tuple[Singles, Metrics]:
        actor, settings, errors = self.actor, self.settings, np.empty_like(weights)
        encoded = actor.encode(batches.states, learning=True)
        now = self._seen(batches.states, encoded.features)
        then = self._seen(batches.next_states, actor.encode(batches.next_states).features)
        usual = batches.actions  # which is not read without caution
        if settings.caution:
            usual = self.deployed.best(self.deployed.body(now.features))
        d_states = np.zeros_like(now.states) if actor.cnn else NO_GRADIENT
        adams = tuple(self.optimisers.values())[:4]
        figures = train(
            actor.body, tuple(self.critics), tuple(self.targets), adams,
            np.arange(len(weights)).reshape(-1, settings.batch_size), now, batches.actions,
            batches.rewards, batches.discounts, then, usual, self.rate, float(settings.caution),
            float(settings.target_entropy * self.spaces.outputs), float(settings.target_share),
            errors, d_states,
        )  # fmt: skip
        if actor.cnn:
            encoded.backward(d_states)
            step(self.optimisers["actor.cnn"], self.rate, math.inf)
        return errors, dict(zip(("policy_loss", "value_loss", "temperature"), figures, strict=True))

    def _seen(self, states: NDArray[Any], features: Singles) -> Seen:
        noise = self.rng.standard_normal((len(states), self.spaces.outputs), np.float32)
        return Seen(features, features if self.actor.cnn else self.state_normaliser(states), noise)


@compiled
def train(
    actor: Mlp,
    critics: Twins,
    targets: Twins,
    adams: tuple[Adam, ...],  # of each critic, the actor and the temperature
    batches: Indices,
    now: Seen,
    actions: Singles,
    rewards: Singles,
    discounts: Singles,
    then: Seen,
    usual: Singles,
    rate: float,
    caution: float,
    target_entropy: float,
    target_share: float,
    errors: Singles,
    d_states: Singles,
) -> tuple[float, float, float]:
    """Returns the last batch's losses of the actor and the critics, and its temperature."""
    log_temperature, share = adams[3].layers, 1 / batches.shape[1]
    logs, wanted = np.empty(CHUNK, np.float32), np.empty(CHUNK, np.float32)
    value = value_loss = entropy = temperature = 0.0
    for index in range(len(batches)):
        batch, temperature = batches[index], math.exp(log_temperature.values[0])
        value = value_loss = entropy = 0.0

        # The critics' loss is the mean square of their temporal-difference errors.
        for first in range(0, len(batch), CHUNK):
            rows = batch[first : first + CHUNK]
            _, one, other = _act_and_value(actor, targets, then, rows, logs)
            for column in range(len(rows)):
                soft_value = min(one[0, column], other[0, column]) - temperature * logs[column]
                wanted[column] = rewards[rows[column]] + discounts[rows[column]] * soft_value
            for critic in critics:
                load(critic.units, now.states, rows)
                load(critic.units[now.states.shape[1] :], actions, rows)
                values, d_values = forward(critic, len(rows)), d_outputs_of(critic)
                for column in range(len(rows)):
                    error = values[0, column] - wanted[column]
                    errors[rows[column]], d_values[0, column] = error, share * error
                    value_loss += share * error * error / 2
                backward(critic, len(rows), True, len(d_states) > 0)
                add_d_inputs(critic, d_states, rows)
        for twin in range(2):
            step(adams[twin], rate, math.inf)
            polyak_update(targets[twin].layers.values, critics[twin].layers.values, target_share)

        # The actor's is the mean of temperature * log probability - the lower Q value.
        for first in range(0, len(batch), CHUNK):
            rows = batch[first : first + CHUNK]
            heads, one, other = _act_and_value(actor, critics, now, rows, logs)
            d_one, d_other = d_outputs_of(critics[0]), d_outputs_of(critics[1])
            for column in range(len(rows)):
                d_one[0, column] = -share * (one[0, column] <= other[0, column])
                d_other[0, column] = -share - d_one[0, column]
                value += share * min(one[0, column], other[0, column])
                entropy -= share * logs[column]
            for critic in critics:
                backward(critic, len(rows), False, True)
            start = now.states.shape[1]
            drawn, d_drawn = critics[0].units[start:], critics[0].d_units[start:]
            d_more = critics[1].d_units[start:]
            for output in range(actions.shape[1]):
                for column in range(len(rows)):
                    d_drawn[output, column] += d_more[output, column]
                    if caution:
                        stray = math.tanh(heads[output, column]) - usual[rows[column], output]
                        d_drawn[output, column] += 2 * caution * share * stray
            d_log = share * temperature
            set_squashed_d_heads(heads, now.noise, rows, drawn, d_drawn, d_log, d_outputs_of(actor))
            backward(actor, len(rows), True, False)
        step(adams[2], rate, math.inf)

        # The temperature rises while the entropy is under its target.
        log_temperature.gradient[0] = entropy - target_entropy
        step(adams[3], rate, math.inf)
    return -temperature * entropy - value, value_loss, temperature


def _act_and_value(
    actor: Mlp, critics: Twins, seen: Seen, rows: Indices, logs: Singles
) -> tuple[Singles, Singles, Singles]:
    """The actor's heads, and each critic's values of a draw, whose log probabilities it sets."""
    load(actor.units, seen.features, rows)
    heads, (one, other) = forward(actor, len(rows)), critics
    load(one.units, seen.states, rows)
    draw_squashed(heads, seen.noise, rows, one.units[seen.states.shape[1] :], logs)
    ours, theirs = one.units, other.units
    for i in range(seen.states.shape[1] + seen.noise.shape[1]):
        for column in range(len(rows)):
            theirs[i, column] = ours[i, column]
    return heads, forward(one, len(rows)), forward(other, len(rows))


ALGORITHM = Algorithm(
    Sac, SacSettings, gym_steps=200_000,
    rig={
        "envs": 128, "rollout_steps": 8, "batches": 16, "batch_size": 512, "span_steps": 2,
        "replay_size": 300_000, "warm_up_steps": 4000, "learning_rate": 3e-3,
        "halving_steps": 300_000, "target_share": 0.03, "averaging": 0.1, "target_entropy": -2.0,
        "first_temperature": 0.02, "actor_hidden": (32, 32), "critic_hidden": (64, 64),
    },
    vectors={
        "envs": 4, "rollout_steps": 4, "batch_size": 256, "span_steps": 1,
        "replay_size": 1_000_000, "warm_up_steps": 1000, "learning_rate": 1e-3, "discount": 0.99,
        "target_share": 0.01, "target_entropy": -1.0, "batches": 8,
        "actor_hidden": (128, 128), "critic_hidden": (128, 128),
    },
    images={
        "batches": 4, "batch_size": 64, "span_steps": 3, "replay_size": 50_000,
        "learning_rate": 3e-4,
    },
    # Few dimensions are soon covered, by narrow networks that bear quicker rates.
    small={
        "rollout_steps": 8, "batches": 16, "batch_size": 128, "span_steps": 3,
        "warm_up_steps": 400, "learning_rate": 3e-3, "target_share": 0.03, "averaging": 0.3,
        "actor_hidden": (64, 64), "critic_hidden": (64, 64),
    },
)  # fmt: skip
