"""Proximal policy optimisation (Schulman et al., 2017)."""

import torch
from torch import Tensor, nn

from runtime.config.values import Positive
from trainer.algorithms import learner
from trainer.algorithms.learner import Count, Metrics, Width
from trainer.algorithms.on_policy import OnPolicy, OnPolicySettings, Samples
from trainer.networks.layers import RnnKind
from trainer.networks.mirror import Mirror, reflect
from trainer.networks.spaces import Spaces


class PpoSettings(OnPolicySettings, frozen=True, kw_only=True):
    epochs: Count
    batches: Count  # in each epoch
    clip: Positive
    max_gradient_norm: Positive
    memory: RnnKind | None = None
    memory_size: Width = 32


class Ppo(OnPolicy):
    settings: PpoSettings

    def __init__(self, settings: PpoSettings, spaces: Spaces, seed: int, device: str = "cpu"):
        rnn = (settings.memory, settings.memory_size) if settings.memory else None
        super().__init__(settings, spaces, seed, device, rnn)
        self._mirror, values = None, self.optimisers[0].values
        if self.signs is not None:
            self._mirror = Mirror(values, self._reflect)
            self._mirror.symmetrise(values)

    def parameter_groups(self) -> list[list[nn.Parameter]]:
        return [[*self.actor.parameters(), *self.critic.parameters()]]

    def improve(self, samples: Samples) -> Metrics:
        settings = self.settings
        for _ in range(settings.epochs):
            order = torch.randperm(len(samples.actions), generator=self.generator).to(self.device)
            shuffled = (part.index_select(0, order).chunk(settings.batches) for part in samples)
            batches = zip(order.chunk(settings.batches), *shuffled, strict=True)
            terms = [self._gradient_step(Samples(*parts), rows) for rows, *parts in batches]
        if self._mirror:  # whitened steps may stray a little from symmetry
            self._mirror.symmetrise(self.optimisers[0].values)
        surrogates, errors, log_ratios = map(torch.cat, zip(*terms, strict=True))  # last epoch's
        return {
            "policy_loss": -surrogates.mean(),
            "value_loss": errors.square().mean(),
            "kl": (log_ratios.expm1() - log_ratios).mean(),
        }

    def _gradient_step(self, batch: Samples, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The loss is the mean of errors**2 - surrogates, less the weighted entropy."""
        actor, settings, features = self.actor, self.settings, batch.observations
        if actor.cnn:
            features = actor.cnn(features)
        if actor.rnn:
            states = actor.rnn.unroll(features, self._first_rnn_state[rows], batch.episode_starts)
            features = actor.with_rnn_output(features, states).flatten(0, 1)
            batch = Samples(*(part.flatten(0, 1) for part in batch))
        with torch.inference_mode():
            heads, share, clip = self._actor_pass(features), 1 / len(features), settings.clip
            log_ratios = actor.log_probability(heads, batch.actions) - batch.log_probabilities
            ratios = log_ratios.exp()
            gains = ratios * batch.advantages
            surrogates = torch.minimum(gains, ratios.clamp(1 - clip, 1 + clip) * batch.advantages)
            errors = self._values(batch.states, features) - batch.returns

            d_logs = -share * gains * (gains == surrogates)  # a clipped ratio has no gradient
            d_heads = actor.gradient(heads, batch.actions, d_logs, -self.entropy_weight)
            d_actor = self._actor_pass.backward(d_heads)
            d_critic = self._critic_pass.backward(2 * share * errors[:, None])
        if self._shares:  # autograd takes it on through the RNN and the CNN
            d_shared = self._critic_pass.to_inputs(d_critic)[:, self._state_size :]
            features.backward(self._actor_pass.to_inputs(d_actor) + d_shared)
        with torch.inference_mode():
            if self._mirror:
                self._mirror.symmetrise(self.optimisers[0].gradient)
            self.optimisers[0].step(settings.max_gradient_norm)
        return surrogates, errors, log_ratios

    def _reflect(self) -> None:
        assert self.signs is not None
        reflect(self.actor.body, self.observations(self.signs), self.actor.mirrored)
        reflect(self.critic.body, self.signs, torch.clone)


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
    # Simulating costs more than learning, so it learns often and hard from short rollouts.
    quick={
        "envs": 192, "rollout_steps": 40, "growing_steps": 500_000, "epochs": 6, "whiten": True,
        "learning_rate": 4.5e-3, "halving_steps": 300_000, "averaging": 0.17, "clip": 0.25,
        "entropy_weight": 0.015, "first_std": 1.0, "least_std": 0.08, "gae_lambda": 0.98,
        "horizon_s": 1.4, "practice_s": 3.2,
    },
)  # fmt: skip
