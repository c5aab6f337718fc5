"""Actor-critic using a Kronecker-factored trust region (Wu et al., 2017): A2C, with K-FAC."""

import numpy as np
import torch
from torch import Tensor

from runtime.config.values import Positive
from runtime.util import BadInput
from trainer.algorithms.learner import Algorithm, Metrics
from trainer.algorithms.on_policy import OnPolicy, OnPolicySettings, Samples
from trainer.networks.autograd import Pass, array_of, convolve, dense, on, threads_for
from trainer.networks.kfac import Kfac
from trainer.networks.products import Singles
from trainer.networks.spaces import Spaces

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
    optimisers: dict[str, Kfac]

    def __init__(self, settings: AcktrSettings, spaces: Spaces, seed: int, device: str = "cpu"):
        super().__init__(settings, spaces, seed, device)
        acting = [*self.actor.encoders.values(), self.actor.body.layers, self.actor.log_std]
        parts = {"actor": acting, "critic": [self.critic.body.layers]}
        widest = max(len(m) - 1 for part in parts.values() for n in part for m in n.matrices())
        if widest > MAX_LAYER_INPUTS:
            raise BadInput(
                f"A layer would have {widest:,} inputs, and ACKTR's limit is "
                f"{MAX_LAYER_INPUTS:,}; shrink the observation, or use ppo."
            )
        self.optimisers = {
            name: Kfac(networks, settings.max_kl, settings.damping)
            for name, networks in parts.items()
        }
        self.deploy()

    def improve(self, samples: Samples) -> Metrics:
        with threads_for(self.actor.cnn):
            return self._natural_step(samples)

    def _natural_step(self, samples: Samples) -> Metrics:
        """The loss is the mean of errors**2 / 2 - advantages * logs, less the weighted entropy."""
        actor, actions, count = self.actor, samples.actions, len(samples.actions)
        passes: dict[str, list[Pass]] = {"actor": [], "critic": []}
        results = self._forward(samples, passes)
        heads, values = map(array_of, results)

        # The actions are draws from the actor. The critic stands for a Gaussian of variance 1.
        d_heads = actor.gradient(heads, actions, np.ones(count, np.float32), 0.0)
        drawn = self._on_device(d_heads, self.rng.standard_normal(count, np.float32))
        outputs = [each.outputs for part in passes.values() for each in part]
        d_outputs = iter(torch.autograd.grad(results, outputs, drawn, retain_graph=True))
        actor.log_std.gradient[:] = 0.0

        errors, weights = values - samples.returns, samples.advantages / np.float32(-count)
        d_heads = actor.gradient(heads, actions, weights, -self.entropy_weight)
        torch.autograd.backward(results, self._on_device(d_heads, errors / count))

        logs = actor.log_probability(heads, actions)
        with torch.no_grad():
            for name, optimiser in self.optimisers.items():
                optimiser.update_factors(passes[name], [next(d_outputs) for _ in passes[name]])
                optimiser.step(self.rate)
            new_heads, new_values = map(array_of, self._forward(samples, {}))
        changes = actor.log_probability(new_heads, actions) - logs, new_values - values
        kls = [float(np.square(change).mean()) / 2 for change in changes]
        for optimiser, kl in zip(self.optimisers.values(), kls, strict=True):
            optimiser.shorten(kl)
        kl = min(kls[0], self.settings.max_kl)
        return {"policy_loss": float((weights * logs).sum()), "kl": kl}

    def _forward(self, samples: Samples, passes: dict[str, list[Pass]]) -> tuple[Tensor, Tensor]:
        """The actor's heads, and the critic's values."""
        if cnn := self.actor.cnn:
            features = inputs = convolve(cnn, on(self.device, samples.states), passes.get("actor"))
        else:
            features, inputs = self._on_device(samples.features, samples.critic_inputs)
        heads = dense(self.actor.body.layers, features, passes.get("actor"))
        return heads, dense(self.critic.body.layers, inputs, passes.get("critic"))[:, 0]

    def _on_device(self, *arrays: Singles) -> list[Tensor]:
        return [on(self.device, array) for array in arrays]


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
