"""Proximal policy optimisation, with generalised advantage estimation."""

import copy
from collections.abc import Callable, Sequence
from operator import attrgetter

import torch
from torch import Tensor, nn

from runtime.policy.interface import Interface
from runtime.tables import Table
from trainer.collector import Rollout
from trainer.mirror import symmetrise
from trainer.networks import Critic, GaussianActor, Normaliser, new_actor


class PpoSettings(Table, frozen=True):
    rigs: int = 256
    rollout_ticks: int = 32
    epochs: int = 4
    batches: int = 4
    learning_rate: float = 6e-3
    halving_steps: int = 1_500_000  # the learning rate has halved by then, and falls ever slower
    horizon_s: float = 1.0  # sets the discount, so that it means the same at any control rate
    gae_lambda: float = 0.95
    clip: float = 0.2
    entropy_weight: float = 0.005
    max_gradient_norm: float = 1.0
    practice_s: float = 4.0  # short episodes spend more of their time on the hard part: the start
    averaging: float = 0.15  # the deployed actor's step towards the learning one, each update
    actor_hidden: tuple[int, ...] = (32, 32)
    critic_hidden: tuple[int, ...] = (64, 64)


def advantages_of(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    ended: Tensor,
    discount: float,
    gae_lambda: float,
) -> Tensor:
    """All are (ticks, rigs). A time limit cuts the trace, but keeps the value of where it came."""
    advantages = rewards + discount * next_values * ~terminated - values
    carried = discount * gae_lambda * ~ended
    for t in reversed(range(len(advantages) - 1)):
        advantages[t] += carried[t] * advantages[t + 1]
    return advantages


class Ppo(nn.Module):
    def __init__(
        self,
        settings: PpoSettings,
        interface: Interface,
        state_size: int,
        rate_hz: float,
        seed: int,
        mirror_signs: Sequence[float] | None = None,
    ) -> None:
        """A state begins with its observation. `mirror_signs` has a sign for each of its parts."""
        super().__init__()
        self.settings = settings
        self.generator = torch.Generator().manual_seed(seed)
        self.actor = new_actor(interface, settings.actor_hidden, self.generator)
        self.critic = Critic(state_size, settings.critic_hidden, self.generator)
        self._signs = None if mirror_signs is None else torch.tensor(mirror_signs).float()
        self._observation_size = len(interface.features)
        self._symmetrise(lambda parameter: parameter)
        self.reward_normaliser = Normaliser(1)
        self._learned = [*self.actor.parameters(), *self.critic.parameters()]
        self.optimiser = torch.optim.Adam(self._learned, settings.learning_rate, fused=True)
        # A running average of the actor's weights is steadier than the actor, so it is deployed.
        self.deployed = copy.deepcopy(self.actor).requires_grad_(False)
        self._discount = 1 - min(interface.task.action_repeat / (settings.horizon_s * rate_hz), 0.5)

    def explore(self, observations: Tensor) -> Tensor:
        return self.actor.sample(self.actor.heads(observations), self.generator)

    def _show(self, rollout: Rollout) -> None:
        """Updates the normalisers."""
        states = rollout.states.flatten(0, 1)
        if self._signs is not None:
            states = torch.cat([states, states * self._signs])
        self.actor.normaliser.update(states[:, : self._observation_size])
        self.critic.normaliser.update(states)
        self.reward_normaliser.update(rollout.rewards.reshape(-1, 1))

    def update(self, rollout: Rollout, steps_so_far: int) -> dict[str, float]:
        settings, actor, critic = self.settings, self.actor, self.critic
        for group in self.optimiser.param_groups:
            group["lr"] = settings.learning_rate / (1 + steps_so_far / settings.halving_steps)
        if steps_so_far == 0:  # harmless here, because a new actor ignores its input
            self._show(rollout)
        samples = self._samples(rollout)
        measures = []
        for _ in range(settings.epochs):
            order = torch.randperm(len(samples[0]), generator=self.generator)
            batches = (part[order].chunk(settings.batches) for part in samples)
            for observations, states, actions, old, advantages, returns in zip(
                *batches, strict=True
            ):
                heads = actor.body(observations)
                log_ratio = actor.log_probability(heads, actions) - old
                ratio = log_ratio.exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
                value_loss = nn.functional.mse_loss(critic.body(states).squeeze(-1), returns)
                entropy = actor.entropy(heads)

                self.optimiser.zero_grad()
                (policy_loss + value_loss - settings.entropy_weight * entropy).backward()
                self._symmetrise(attrgetter("grad"))
                nn.utils.clip_grad_norm_(self._learned, settings.max_gradient_norm, foreach=True)
                self.optimiser.step()
                kl = (ratio - 1 - log_ratio).mean()
                measures.append(torch.stack([policy_loss, value_loss, kl]).detach())
        self._show(rollout)  # only now: the ratio must compare policies with one normalisation
        self._average(settings.averaging if steps_so_far else 1.0)
        means = torch.stack(measures).mean(0).tolist()
        named = dict(zip(("policy_loss", "value_loss", "kl"), means, strict=True))
        if isinstance(actor, GaussianActor):
            named["action_std"] = actor.log_std.detach().exp().mean().item()
        return named

    def _symmetrise(self, part: Callable[[Tensor], Tensor]) -> None:
        if self._signs is not None:
            symmetrise(
                self.actor.body, self._signs[: self._observation_size], self.actor.mirrored, part
            )
            symmetrise(self.critic.body, self._signs, torch.positive, part)

    def _average(self, share: float) -> None:
        pairs = zip(
            self.deployed.state_dict().values(), self.actor.state_dict().values(), strict=True
        )
        for average, latest in pairs:
            if average.is_floating_point():
                average.lerp_(latest, share)

    @torch.no_grad()
    def _samples(self, rollout: Rollout) -> list[Tensor]:
        """Normalised observations and states, actions, log probabilities, advantages, returns."""
        # Scaled so that values are near 1, whatever the weights of the task's rewards.
        seen = self.reward_normaliser
        typical = (seen.variance + seen.mean**2 + seen.MIN_VARIANCE).sqrt()
        rewards = rollout.rewards * (1 - self._discount) / typical
        values = self.critic(rollout.states)
        advantages = advantages_of(
            rewards,
            values,
            self.critic(rollout.next_states),
            rollout.terminated,
            rollout.ended,
            self._discount,
            self.settings.gae_lambda,
        )
        observations = self.actor.normaliser(rollout.observations)
        samples = [
            observations,
            self.critic.normaliser(rollout.states),
            rollout.actions,
            self.actor.log_probability(self.actor.body(observations), rollout.actions),
            (advantages - advantages.mean()) / (advantages.std() + 1e-8),
            advantages + values,
        ]
        return [part.flatten(0, 1) for part in samples]
