"""Proximal policy optimisation (Schulman et al., 2017)."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from runtime.config.values import Positive
from sim.compiling import compiled
from trainer.algorithms import learner
from trainer.algorithms.learner import Count, Metrics, Width
from trainer.algorithms.on_policy import OnPolicy, OnPolicySettings, Samples
from trainer.networks.distributions import Distribution, set_d_heads, set_log_probabilities
from trainer.networks.encoders import RnnKind
from trainer.networks.mlp import (
    CHUNK,
    NO_GRADIENT,
    Mlp,
    add_d_inputs,
    backward,
    d_outputs_of,
    forward,
    load,
)
from trainer.networks.optimisers import Adam, step
from trainer.networks.products import Indices, Singles
from trainer.networks.spaces import Spaces


class PpoSettings(OnPolicySettings, frozen=True, kw_only=True):
    epochs: Count
    batches: Count  # in each epoch
    clip: Positive
    max_gradient_norm: Positive
    memory: RnnKind | None = None
    memory_size: Width = 32


class Schedule(NamedTuple):
    """The gradient steps of one update."""

    orders: Indices  # (epochs, samples)
    batch_size: int
    rate: float
    max_norm: float


class Ppo(OnPolicy):
    settings: PpoSettings
    optimisers: dict[str, Adam]

    def __init__(self, settings: PpoSettings, spaces: Spaces, seed: int, device: str = "cpu"):
        rnn = (settings.memory, settings.memory_size) if settings.memory else None
        super().__init__(settings, spaces, seed, device, rnn)
        actor, critic = self.actor, self.critic
        parts = {"actor.body": actor.body.layers, "critic.body": critic.body.layers}
        mirrors = {"actor.body": actor.mirror(self.signs), "critic.body": critic.mirror(self.signs)}
        parts |= {"actor.log_std": actor.log_std} | actor.encoders
        self.optimisers = self.new_optimisers(parts, mirrors)
        self.deploy()
        self._thread = ThreadPoolExecutor(1, "critic")
        self._critic_update: Future[None] | None = None

    def wait_for_critic(self) -> None:
        if self._critic_update:
            self._critic_update.result()

    def improve(self, samples: Samples) -> Metrics:
        # An RNN learns from each environment's steps in their order.
        schedule = self._schedule(self.settings.envs if self.actor.rnn else len(samples.actions))
        if self._shares:
            for order in schedule.orders:
                batches = np.split(order, range(0, len(order), schedule.batch_size)[1:])
                figures = [self._step_with_encoders(samples, rows, schedule) for rows in batches]
            return dict(zip(("policy_loss", "kl"), np.mean(figures, 0).tolist(), strict=True))
        # Most of the work is the critic's, and nothing needs it until after the next rollout.
        self._critic_update = self._thread.submit(self._train_critic, samples, schedule)
        return dict(zip(("policy_loss", "kl"), self._train_actor(samples, schedule), strict=True))

    def _schedule(self, count: int) -> Schedule:
        settings = self.settings
        orders = np.array([self.rng.permutation(count) for _ in range(settings.epochs)])
        batch_size = math.ceil(count / settings.batches)
        return Schedule(orders, batch_size, self.rate, float(settings.max_gradient_norm))

    def _step_with_encoders(
        self, samples: Samples, rows: Indices, schedule: Schedule
    ) -> tuple[float, float]:
        """On one batch, whose rows are environments if there is an RNN."""
        actor, first_state = self.actor, None
        if actor.rnn:
            first_state = self._first_rnn_state[rows]
            rows = np.arange(0, len(samples.actions), self.settings.envs)[:, None] + rows
        states, starts = samples.states[rows], samples.episode_starts[rows]
        encoded = actor.encode(states, first_state, starts, learning=True)
        batch = Samples._make([states, *(part[rows.ravel()] for part in samples[1:])])
        batch.features[:] = encoded.features.reshape(rows.size, -1)
        batch.critic_inputs[:, -actor.features :] = batch.features
        once = schedule._replace(orders=np.arange(rows.size)[None], batch_size=rows.size)
        d_features, d_inputs = np.zeros_like(batch.features), np.zeros_like(batch.critic_inputs)
        self._train_critic(batch, once, d_inputs)
        figures = self._train_actor(batch, once, d_features)
        encoded.backward(d_features + d_inputs[:, -actor.features :])
        for name in actor.encoders:
            step(self.optimisers[name], schedule.rate, schedule.max_norm)
        return figures

    def _train_actor(
        self, samples: Samples, schedule: Schedule, d_features: Singles = NO_GRADIENT
    ) -> tuple[float, float]:
        return train_actor(
            self.actor.body, self.actor.distribution,
            self.optimisers["actor.body"], self.optimisers["actor.log_std"], schedule,
            samples.features, samples.actions, samples.log_probabilities, samples.advantages,
            float(self.settings.clip), self.entropy_weight, d_features,
        )  # fmt: skip

    def _train_critic(
        self, samples: Samples, schedule: Schedule, d_inputs: Singles = NO_GRADIENT
    ) -> None:
        body, adam = self.critic.body, self.optimisers["critic.body"]
        train_critic(body, adam, schedule, samples.critic_inputs, samples.returns, d_inputs)


@compiled
def train_actor(
    body: Mlp,
    law: Distribution,
    adam: Adam,
    std_adam: Adam,
    schedule: Schedule,
    features: Singles,
    actions: Singles,
    old_logs: Singles,
    advantages: Singles,
    clip: float,
    entropy_weight: float,
    d_features: Singles,
) -> tuple[float, float]:
    """The loss is minus the mean of the clipped surrogates and of the weighted entropy.

    Returns the surrogates' part of that in the last epoch, and the KL divergence.
    """
    logs, d_logs = np.empty(CHUNK, np.float32), np.empty(CHUNK, np.float32)
    loss = kl = 0.0
    for epoch in range(len(schedule.orders)):
        loss = kl = 0.0
        for start in range(0, len(features), schedule.batch_size):
            batch = schedule.orders[epoch][start : start + schedule.batch_size]
            for first in range(0, len(batch), CHUNK):
                rows, share = batch[first : first + CHUNK], 1 / len(batch)
                load(body.units, features, rows)
                heads = forward(body, len(rows))
                set_log_probabilities(law, heads, actions, rows, logs)
                for column in range(len(rows)):
                    log_ratio = logs[column] - old_logs[rows[column]]
                    ratio, advantage = np.exp(log_ratio), advantages[rows[column]]
                    gain, clipped = ratio * advantage, min(max(ratio, 1 - clip), 1 + clip)
                    surrogate = min(gain, clipped * advantage)
                    is_free = (ratio == clipped) | (gain < clipped * advantage)
                    d_logs[column] = -share * gain * is_free  # a clipped ratio has no gradient
                    loss, kl = loss - surrogate, kl + ratio - 1 - log_ratio
                d_entropy = -share * entropy_weight
                set_d_heads(law, heads, actions, rows, d_logs, d_entropy, d_outputs_of(body))
                backward(body, len(rows), True, len(d_features) > 0)
                add_d_inputs(body, d_features, rows)
            step(adam, schedule.rate, schedule.max_norm)
            step(std_adam, schedule.rate, schedule.max_norm)
    return loss / len(features), kl / len(features)


@compiled
def train_critic(
    body: Mlp, adam: Adam, schedule: Schedule, inputs: Singles, returns: Singles, d_inputs: Singles
) -> None:
    """The loss is the mean square of its errors."""
    for epoch in range(len(schedule.orders)):
        for start in range(0, len(inputs), schedule.batch_size):
            batch = schedule.orders[epoch][start : start + schedule.batch_size]
            for first in range(0, len(batch), CHUNK):
                rows, share = batch[first : first + CHUNK], 1 / len(batch)
                load(body.units, inputs, rows)
                values, d_values = forward(body, len(rows)), d_outputs_of(body)
                for column in range(len(rows)):
                    d_values[0, column] = 2 * share * (values[0, column] - returns[rows[column]])
                backward(body, len(rows), True, len(d_inputs) > 0)
                add_d_inputs(body, d_inputs, rows)
            step(adam, schedule.rate, schedule.max_norm)


ALGORITHM = learner.Algorithm(
    Ppo, PpoSettings, gym_steps=1_000_000,
    rig={
        "envs": 256, "rollout_steps": 32, "epochs": 4, "batches": 4, "learning_rate": 6e-3,
        "halving_steps": 1_500_000, "gae_lambda": 0.95, "clip": 0.2, "entropy_weight": 0.005,
        "max_gradient_norm": 1.0, "averaging": 0.15, "scale_by": "rewards",
        "actor_hidden": (32, 32), "critic_hidden": (64, 64),
    },
    vectors={
        "envs": 16, "rollout_steps": 128, "epochs": 8, "batches": 8, "learning_rate": 8e-4,
        "halving_steps": 400_000, "discount": 0.996, "first_std": 0.7, "entropy_weight": 0.012,
        "entropy_halving_steps": 150_000, "scale_by": "returns", "actor_hidden": (64, 64),
        "critic_hidden": (128, 128), "memory_size": 64,
    },
    images={
        "envs": 8, "epochs": 4, "batches": 4, "learning_rate": 3e-4, "halving_steps": 5_000_000,
        "clip": 0.1, "discount": 0.99, "entropy_halving_steps": None, "averaging": 0.3,
        "actor_hidden": (), "critic_hidden": (),
    },
    # It is unrolled step by step, so its rollouts are wider and shorter.
    recurrent={
        "envs": 128, "rollout_steps": 32, "epochs": 4, "batches": 4, "learning_rate": 2e-3,
        "halving_steps": 300_000, "discount": 0.99, "averaging": 0.1, "entropy_halving_steps": None,
    },
    # It learns often and hard from short rollouts.
    quick={
        "envs": 192, "rollout_steps": 40, "growing_steps": 500_000, "epochs": 6, "whiten": True,
        "learning_rate": 4.5e-3, "halving_steps": 300_000, "averaging": 0.17, "clip": 0.25,
        "entropy_weight": 0.015, "first_std": 1.0, "least_std": 0.08, "gae_lambda": 0.94,
        "horizon_s": 1.4, "practice_s": 3.2,
    },
)  # fmt: skip
