"""Soft actor-critic (Haarnoja et al., 2018), with two critics and a temperature that it tunes."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from runtime.rig.values import Positive
from trainer.algorithms.learner import Hidden, floats_of, follow
from trainer.algorithms.off_policy import OffPolicy, OffPolicySettings
from trainer.algorithms.replay import Replay, Transitions
from trainer.layers import Normaliser, mlp
from trainer.networks import SquashedActor
from trainer.spaces import Spaces


class SacSettings(OffPolicySettings, frozen=True, kw_only=True):
    critic_hidden: Hidden
    first_temperature: Positive
    target_entropy: float  # of each output


class TwinCritics(nn.Module):
    """Two networks, stacked so that one product serves both. Gives (2, samples)."""

    def __init__(self, inputs: int, hidden: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        twins = (mlp([inputs, *hidden, 1], 0.1, generator)[::2] for _ in range(2))
        pairs = list(zip(*twins, strict=True))
        self.weights = nn.ParameterList(torch.stack([a.weight.T, b.weight.T]) for a, b in pairs)
        self.biases = nn.ParameterList(torch.zeros(2, 1, a.out_features) for a, _ in pairs)

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        x = torch.cat([states, actions], -1).expand(2, -1, -1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, x.relu() if depth else x, weight)
        return x.squeeze(-1)


class Sac(OffPolicy):
    """With images, the critics train the actor's eyes and look through them."""

    settings: SacSettings
    actor: SquashedActor

    def __init__(self, settings: SacSettings, spaces: Spaces, seed: int, device: str = "cpu"):
        super().__init__(settings, spaces, seed, device)
        self.actor = actor = SquashedActor(spaces, settings.actor_hidden, self.generator)
        self.state_normaliser = Normaliser(0 if actor.eyes else spaces.state_shape[0])
        inputs = (actor.eyes.size if actor.eyes else spaces.state_shape[0]) + spaces.outputs
        self.critics = TwinCritics(inputs, settings.critic_hidden, self.generator)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.first_temperature)))
        self.replay = Replay(spaces, settings.replay_size, self.generator)
        self.to(device)
        self._acting = [*actor.body.parameters(), self.log_temperature]
        seeing = actor.eyes.parameters() if actor.eyes else ()
        self.assemble([*self.critics.parameters(), *seeing], self._acting)
        self._following = floats_of(self.targets), floats_of(self.critics)

    def explore(self, observations: Tensor, fresh: Tensor) -> Tensor:
        if self.warming_up:
            return self.random_actions(len(fresh))
        heads = self.actor.body(self.actor.sense(observations.to(self.device)))
        return self.actor.sample(heads, self.generator)

    def show(self, states: Tensor) -> None:
        self.actor.normaliser.update(self.observations(states))
        self.state_normaliser.update(states)

    def study(self, batch: Transitions, weights: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        actor, (of_critics, of_actor) = self.actor, self.optimisers
        temperature = self.log_temperature.detach().exp()
        with torch.no_grad():
            sensed, states = self._inputs(batch.next_states)
            actions, logs = actor.draw(actor.body(sensed), self.generator)
            later = self.targets(states, actions).amin(0) - temperature * logs
            targets = batch.rewards + batch.discounts * later
        sensed, states = self._inputs(batch.states)
        errors = self.critics(states, batch.actions) - targets
        value_loss = errors.square().mean()
        of_critics.zero_grad()
        value_loss.backward()
        of_critics.step()

        actions, logs = actor.draw(actor.body(sensed.detach()), self.generator)
        policy_loss = (temperature * logs - self.critics(states.detach(), actions).amin(0)).mean()
        spare_entropy = -logs.detach().mean() - self.settings.target_entropy * self.spaces.outputs
        of_actor.zero_grad()
        (policy_loss + self.log_temperature * spare_entropy).backward(inputs=self._acting)
        of_actor.step()
        follow(*self._following, self.settings.target_share)
        losses = {"policy_loss": policy_loss.detach(), "value_loss": value_loss.detach()}
        return errors.detach()[0], losses | {"temperature": temperature}

    def _inputs(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """For the actor's body, and for the critics."""
        sensed = self.actor.sense(self.observations(states))
        return sensed, sensed if self.actor.eyes else self.state_normaliser(states)
