"""Double deep Q-learning (van Hasselt et al., 2016), with dueling heads as an option."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.config.values import Share
from runtime.util import BadInput
from runtime.util.arrays import Flags
from sim.compiling import compiled
from trainer.algorithms.learner import Algorithm, Metrics, Steps
from trainer.algorithms.off_policy import OffPolicy, OffPolicySettings
from trainer.experience.replay_buffer import PrioritisedReplayBuffer, ReplayBuffer, Transitions
from trainer.networks.actors import CategoricalActor
from trainer.networks.layers import polyak_update
from trainer.networks.mlp import (
    CHUNK,
    NO_GRADIENT,
    Mlp,
    add_d_inputs,
    backward,
    backward_layer,
    d_outputs_of,
    forward,
    load,
    new_mlp,
    span,
)
from trainer.networks.optimisers import Adam, step
from trainer.networks.products import Indices, Singles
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


class Dqn(OffPolicy):
    """A whole action's value is the mean over its outputs."""

    settings: DqnSettings
    actor: CategoricalActor

    def __init__(self, settings: DqnSettings, spaces: Spaces, seed: int, device: str = "cpu"):
        super().__init__(settings, spaces, seed, device)
        self.actor = actor = CategoricalActor(spaces, settings.actor_hidden, self.rng)
        # The state's own value changes no choice, so the actor is deployed without it.
        sizes = (actor.features, *settings.actor_hidden)[-1], 1
        self.of_state = new_mlp(sizes, 0.01, self.rng) if settings.dueling else None
        kind = PrioritisedReplayBuffer if settings.prioritised else ReplayBuffer
        self.replay = kind(spaces, settings.replay_size, self.rng)
        parts = {"actor.body": actor.body.layers}
        parts |= {"of_state": self.of_state.layers} if self.of_state else {}
        self.optimisers = self.new_optimisers(parts | actor.encoders)
        self.deploy()
        self.target, self.target_of_state = copy.deepcopy((actor, self.of_state))

    @property
    def exploration(self) -> float:
        falling = 1 - self.steps / self.settings.exploration_steps
        return 1.0 if self.warming_up else max(falling, self.settings.final_exploration)

    def explore(self, observations: NDArray[Any], episode_starts: Flags) -> NDArray[Any]:
        explores = self.rng.random((len(observations), 1)) < self.exploration
        return np.where(explores, self.random_actions(len(observations)), self.actor(observations))

    def gradient_steps(self, batches: Transitions, weights: Singles) -> tuple[Singles, Metrics]:
        actor, target, settings = self.actor, self.target, self.settings
        share, errors = float(settings.target_share), np.empty_like(weights)
        encoded = actor.encode(batches.states, learning=True)
        d_features = np.zeros_like(encoded.features) if actor.cnn else NO_GRADIENT
        rows = np.arange(len(weights)).reshape(-1, settings.batch_size)
        loss = train(
            actor.body, self.of_state, target.body, self.target_of_state,
            self.optimisers["actor.body"], self.optimisers.get("of_state"),
            actor.distribution.sizes, rows, encoded.features, batches.actions, batches.rewards,
            batches.discounts, actor.encode(batches.next_states).features,
            target.encode(batches.next_states).features, weights, self.rate, share, errors,
            d_features,
        )  # fmt: skip
        if actor.cnn and target.cnn:
            encoded.backward(d_features)
            step(self.optimisers["actor.cnn"], self.rate, math.inf)
            polyak_update(target.cnn.layers.values, actor.cnn.layers.values, share)
        in_all = 1 - (1 - share) ** len(rows)
        polyak_update(target.normaliser.mean, actor.normaliser.mean, in_all)
        polyak_update(target.normaliser.variance, actor.normaliser.variance, in_all)
        return errors, {"value_loss": loss, "exploration": self.exploration}


@compiled
def train(
    body: Mlp,
    of_state: Mlp | None,
    target: Mlp,
    target_of_state: Mlp | None,
    adam: Adam,
    of_state_adam: Adam | None,
    sizes: Indices,
    batches: Indices,
    features: Singles,
    actions: Singles,
    rewards: Singles,
    discounts: Singles,
    next_features: Singles,
    target_features: Singles,
    weights: Singles,
    rate: float,
    target_share: float,
    errors: Singles,
    d_features: Singles,
) -> float:
    """Returns the last batch's loss: the weighted Huber loss of the temporal-difference errors."""
    values, next_values = np.empty(CHUNK, np.float32), np.empty(CHUNK, np.float32)
    best, loss, share = np.empty(actions.shape, np.float32), 0.0, 1 / batches.shape[1]
    for index in range(len(batches)):
        loss = 0.0
        for first in range(0, batches.shape[1], CHUNK):
            rows = batches[index][first : first + CHUNK]
            # One network chooses and the other values, or the maximum would overestimate.
            _choose(body, sizes, next_features, rows, best)
            _value(target, target_of_state, target_features, best, rows, next_values)
            _value(body, of_state, features, actions, rows, values)
            for column in range(len(rows)):
                row = rows[column]
                errors[row] = values[column] - rewards[row] - discounts[row] * next_values[column]
                slope = min(max(errors[row], -1.0), 1.0)
                loss += share * weights[row] * slope * (errors[row] - slope / 2)
                values[column] = share * weights[row] * slope
            _value_backward(body, of_state, rows, values)
            add_d_inputs(body, d_features, rows)
        step(adam, rate, math.inf)
        polyak_update(target.layers.values, body.layers.values, target_share)
        if of_state_adam is not None and target_of_state is not None:
            step(of_state_adam, rate, math.inf)
            polyak_update(target_of_state.layers.values, of_state_adam.layers.values, target_share)
    return loss


def _choose(body: Mlp, sizes: Indices, features: Singles, rows: Indices, best: Singles) -> None:
    load(body.units, features, rows)
    heads = forward(body, len(rows))
    for output in range(len(sizes)):
        first = output * len(heads) // len(sizes)
        for column in range(len(rows)):
            highest = first
            for head in range(first, first + sizes[output]):
                highest = head if heads[head, column] > heads[highest, column] else highest
            best[rows[column], output] = highest - first


def _value(
    body: Mlp,
    of_state: Mlp | None,
    features: Singles,
    actions: Singles,
    rows: Indices,
    values: Singles,
) -> None:
    """It leaves the part that each head has in its value where the heads' gradient goes."""
    load(body.units, features, rows)
    heads, parts, outputs = forward(body, len(rows)), d_outputs_of(body), actions.shape[1]
    choices = len(heads) // outputs
    of_mean = 0.0 if of_state is None else 1 / choices  # which dueling heads give up
    for column in range(len(rows)):
        values[column] = 0.0
        for output in range(outputs):
            for choice in range(choices):
                head, chosen = output * choices + choice, choice == actions[rows[column], output]
                parts[head, column] = (chosen - of_mean) / outputs
                values[column] += parts[head, column] * heads[head, column]
    if of_state is not None:
        layout, inputs = body.layers.layout, of_state.units
        hidden = body.units[span(layout, len(layout) - 1)[0] :]
        for i in range(of_state.layers.layout[0, 1] - 1):
            for column in range(len(rows)):
                inputs[i, column] = hidden[i, column]
        own = forward(of_state, len(rows))
        for column in range(len(rows)):
            values[column] += own[0, column]


def _value_backward(body: Mlp, of_state: Mlp | None, rows: Indices, d_values: Singles) -> None:
    d_heads, last = d_outputs_of(body), len(body.layers.layout) - 1
    for head in range(len(d_heads)):
        for column in range(len(rows)):
            d_heads[head, column] *= d_values[column]
    backward_layer(body, last, len(rows), True, True)
    if of_state is not None:
        d_hidden, d_own = body.d_units[span(body.layers.layout, last)[0] :], d_outputs_of(of_state)
        for column in range(len(rows)):
            d_own[0, column] = d_values[column]
        backward(of_state, len(rows), True, True)
        for i in range(of_state.layers.layout[0, 1] - 1):
            for column in range(len(rows)):
                d_hidden[i, column] += of_state.d_units[i, column]
    for depth in range(last - 1, -1, -1):
        backward_layer(body, depth, len(rows), True, True)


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
