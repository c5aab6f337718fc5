"""Actor-critic using a Kronecker-factored trust region (Wu et al., 2017): A2C, with K-FAC."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from runtime.config.values import Positive
from runtime.util import BadInput
from trainer.algorithms.learner import Algorithm, Metrics
from trainer.algorithms.on_policy import OnPolicy, OnPolicySettings, Samples
from trainer.networks.kfac import Kfac, factor_sizes, layers_of, recorded

MAX_LAYER_INPUTS = 4096  # a factor takes memory by their square, and time by their cube


class AcktrSettings(OnPolicySettings, frozen=True, kw_only=True):
    max_kl: Positive  # of one update
    damping: Positive  # added to the Fisher matrix's diagonal

    def __post_init__(self) -> None:
        if self.whiten:
            raise ValueError("whiten is for Adam, which ACKTR does not use; leave it out")


class Acktr(OnPolicy):
    """The actor, with any CNN, has one trust region, and the critic has another."""

    settings: AcktrSettings
    optimisers: Sequence[Kfac]

    def parameter_groups(self) -> list[list[nn.Parameter]]:
        return [list(self.actor.parameters()), list(self.critic.parameters())]

    def new_optimiser(self, parameters: list[nn.Parameter]) -> Kfac:
        settings, layers = self.settings, layers_of(self.actor, self.critic)
        if (widest := max(factor_sizes(layer)[0] - 1 for layer in layers)) > MAX_LAYER_INPUTS:
            raise BadInput(
                f"A layer would have {widest:,} inputs, and ACKTR's limit is "
                f"{MAX_LAYER_INPUTS:,}; shrink the observation, or use ppo."
            )
        return Kfac(parameters, layers, settings.learning_rate, settings.max_kl, settings.damping)

    def improve(self, samples: Samples) -> Metrics:
        """The loss is the mean of errors**2 / 2 - advantages * logs, less the weighted entropy."""
        actor, layers = self.actor, layers_of(self.actor, self.critic)
        with recorded(layers) as passes:
            heads, logs, values = self._forward(samples)

        # The actions are draws from the actor. The critic stands for a Gaussian of variance 1.
        noise = torch.randn(values.shape, generator=self.generator).to(self.device)
        outputs = [passes[layer][1] for layer in layers]
        d_outputs = torch.autograd.grad(logs.sum() + noise @ values, outputs, retain_graph=True)

        with torch.no_grad():
            errors, weights = values - samples.returns, -samples.advantages / len(values)
            d_heads = actor.gradient(heads, samples.actions, weights, -self.entropy_weight)
        torch.autograd.backward([heads, values], [d_heads, errors / len(values)])

        with torch.no_grad():
            for optimiser in self.optimisers:
                optimiser.update_factors(passes, dict(zip(layers, d_outputs, strict=True)))
                optimiser.step()
            _, new_logs, new_values = self._forward(samples)
            kls = [change.square().mean() / 2 for change in (new_logs - logs, new_values - values)]
            for optimiser, kl in zip(self.optimisers, kls, strict=True):
                optimiser.shorten(kl)
            kl = kls[0].clamp(max=self.settings.max_kl)
            return {"policy_loss": weights @ logs, "value_loss": errors.square().mean(), "kl": kl}

    def _forward(self, samples: Samples) -> tuple[Tensor, Tensor, Tensor]:
        """The actor's heads, its log probabilities of the actions, and the critic's values."""
        actor = self.actor
        features = actor.cnn(samples.observations) if actor.cnn else samples.observations
        heads = actor.body(features)
        values = self.critic.body(features if actor.cnn else samples.states)[:, 0]
        return heads, actor.log_probability(heads, samples.actions), values


ALGORITHM = Algorithm(
    Acktr, AcktrSettings, gym_steps=1_000_000,
    rig={
        "envs": 256, "rollout_steps": 16, "learning_rate": 0.25, "halving_steps": 1_500_000,
        "max_kl": 0.01, "damping": 0.01, "gae_lambda": 0.95, "entropy_weight": 0.005,
        "averaging": 0.1, "scale_by": "rewards", "actor_hidden": (32, 32),
        "critic_hidden": (64, 64),
    },
    vectors={
        "envs": 16, "halving_steps": 400_000, "discount": 0.99, "first_std": 0.7,
        "entropy_weight": 0.012, "entropy_halving_steps": 150_000, "scale_by": "returns",
        "actor_hidden": (64, 64),
    },
    images={
        "halving_steps": 5_000_000, "max_kl": 0.002, "entropy_halving_steps": None,
        "averaging": 0.3, "actor_hidden": (), "critic_hidden": (),
    },
)  # fmt: skip
