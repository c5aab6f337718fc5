"""Double deep Q-learning (van Hasselt et al., 2016), with dueling heads as an option."""

import copy

import torch
from torch import Tensor, nn

from runtime.config.values import Share
from runtime.util import BadInput
from trainer.algorithms.learner import Algorithm, Metrics, Steps, floats_of, polyak_update
from trainer.algorithms.off_policy import OffPolicy, OffPolicySettings
from trainer.experience.replay_buffer import PrioritisedReplayBuffer, ReplayBuffer, Transitions
from trainer.networks.actors import CategoricalActor
from trainer.networks.layers import new_layer
from trainer.networks.spaces import Spaces


class DqnSettings(OffPolicySettings, frozen=True, kw_only=True):
    exploration_steps: Steps  # the share of random actions falls from 1 over these
    final_exploration: Share
    dueling: bool = False
    prioritised: bool = False

    def check_spaces(self, spaces: Spaces) -> None:
        if not spaces.choices:
            raise BadInput(
                "DQN needs discrete actions; use sac or ppo, or add "
                '--wrapper "DiscretizeAction(9)".'
            )


class QNetwork(nn.Module):
    """Gives (samples, outputs, choices). A whole action's value is the mean over its outputs."""

    def __init__(self, actor: CategoricalActor, dueling: bool, generator: torch.Generator) -> None:
        super().__init__()
        self.actor, last = actor, actor.body[-1]
        assert isinstance(last, nn.Linear)
        # The state's own value changes no choice, so the actor is deployed without it.
        sizes = last.in_features, 1
        self.of_state = new_layer(nn.Linear, sizes, 0.01, generator) if dueling else None

    def forward(self, observations: Tensor) -> Tensor:
        *layers, last = self.actor.body
        hidden = self.actor.encode(observations)
        for layer in layers:
            hidden = layer(hidden)
        values = last(hidden).unflatten(-1, (self.actor.spaces.outputs, -1))
        if self.of_state:
            return values - values.mean(-1, keepdim=True) + self.of_state(hidden)[..., None]
        return values


class Dqn(OffPolicy):
    settings: DqnSettings

    def __init__(self, settings: DqnSettings, spaces: Spaces, seed: int, device: str = "cpu"):
        super().__init__(settings, spaces, seed, device)
        self.actor = actor = CategoricalActor(spaces, settings.actor_hidden, self.generator)
        self.online = QNetwork(actor, settings.dueling, self.generator)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        kind = PrioritisedReplayBuffer if settings.prioritised else ReplayBuffer
        self.replay = kind(spaces, settings.replay_size, self.generator)
        self.assemble(list(self.online.parameters()))
        self._polyak_pairs = floats_of(self.target), floats_of(self.online)

    @property
    def exploration(self) -> float:
        falling = 1 - self.steps / self.settings.exploration_steps
        return 1.0 if self.warming_up else max(falling, self.settings.final_exploration)

    def explore(self, observations: Tensor, episode_starts: Tensor) -> Tensor:
        explores = torch.rand(len(observations), 1, generator=self.generator) < self.exploration
        best = self.actor(observations.to(self.device)).cpu()
        return torch.where(explores, self.random_actions(len(observations)), best)

    def gradient_step(self, batch: Transitions, weights: Tensor) -> tuple[Tensor, Metrics]:
        with torch.no_grad():
            observed_next = self.observations(batch.next_states)
            # One network chooses and the other values, or the maximum would overestimate.
            next_values = _value_of(self.actor(observed_next), self.target(observed_next))
            targets = batch.rewards + batch.discounts * next_values
        values = _value_of(batch.actions, self.online(self.observations(batch.states)))
        loss = (weights * nn.functional.huber_loss(values, targets, reduction="none")).mean()
        loss.backward()
        self.optimisers[0].step()
        polyak_update(*self._polyak_pairs, self.settings.target_share)
        metrics = {"value_loss": loss.detach(), "exploration": torch.tensor(self.exploration)}
        return values.detach() - targets, metrics


def _value_of(actions: Tensor, values: Tensor) -> Tensor:
    return values.gather(-1, actions.long()[..., None]).mean((-1, -2))


ALGORITHM = Algorithm(
    Dqn, DqnSettings, gym_steps=300_000,
    rig={
        "envs": 128, "rollout_steps": 8, "batches": 16, "batch_size": 512, "span_steps": 3,
        "replay_size": 300_000, "warm_up_steps": 4000, "learning_rate": 2e-3,
        "halving_steps": 500_000, "target_share": 0.03, "averaging": 0.1,
        "exploration_steps": 100_000, "final_exploration": 0.05, "actor_hidden": (64, 64),
    },
    vectors={
        "envs": 4, "batches": 8, "batch_size": 128, "replay_size": 100_000, "warm_up_steps": 1000,
        "learning_rate": 1e-3, "halving_steps": 100_000, "discount": 0.99, "target_share": 0.02,
        "averaging": 0.02, "exploration_steps": 15_000, "actor_hidden": (128, 128),
    },
    images={
        "batch_size": 32, "replay_size": 50_000, "learning_rate": 2e-4, "halving_steps": 5_000_000,
        "target_share": 0.005, "exploration_steps": 50_000, "actor_hidden": (),
    },
)  # fmt: skip
