"""A hierarchy of options for reaching goals on a grid, learned with no map and no rewards.

The low-level policy and the evaluator learn from each step about every goal in sight (Kaelbling,
1993). The generator learns to propose the waypoints that the best splits go through.
"""

import copy
import math
from typing import Annotated, Any, Literal

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from runtime.config.values import Share
from runtime.util import BadInput
from runtime.util.arrays import Flags
from trainer.algorithms.learner import Algorithm, Metrics, PolyakAverage
from trainer.algorithms.off_policy import OffPolicy, OffPolicySettings
from trainer.experience.replay_buffer import ReplayBuffer, Transitions
from trainer.experience.rollout import Rollout
from trainer.networks.autograd import array_of, on, one_thread
from trainer.networks.optimisers import step
from trainer.networks.planner import AGENT, OVERREACH_COST, Planner
from trainer.networks.planning import Planning
from trainer.networks.products import Singles
from trainer.networks.spaces import Spaces

WALKING = ("trunk", "body", "evaluator")
MAX_CELLS = 64 * 64
TOLL = 0.3  # in steps, for each unit by which a waypoint's log probability is lower


class OptionsSettings(OffPolicySettings, frozen=True, kw_only=True):
    span_steps: Literal[1]
    sight: Annotated[int, Meta(ge=1, le=10)]  # in cells, each way
    reach: Annotated[int, Meta(ge=1, le=100)]  # the steps of the longest leaf
    waypoints: Annotated[int, Meta(ge=1, le=256)]  # that the generator proposes
    depth: Annotated[int, Meta(ge=0, le=8)]  # of the tree; at 0 the low-level policy acts alone
    final_exploration: Share

    def __post_init__(self) -> None:
        if not (self.actor_hidden and self.discount != 0):
            raise ValueError("options needs a layer in actor_hidden, and a discount above 0")

    def check_spaces(self, spaces: Spaces) -> None:
        *sides, planes = spaces.observation_shape
        is_grid = spaces.is_image and spaces.brightest == 1 and planes >= 3
        if not (is_grid and spaces.outputs == 1 and spaces.choices):
            raise BadInput(
                "options needs Discrete actions, and a grid of 0 and 1 whose planes are the walls, "
                "the agent and the goal, as in poise/Maze-v0; use ppo for anything else."
            )
        if sides[0] * sides[1] > MAX_CELLS:
            raise BadInput(f"options takes grids of up to {MAX_CELLS:,} cells; use a smaller one.")


class Options(OffPolicy):
    settings: OptionsSettings
    actor: Planner

    def __init__(self, settings: OptionsSettings, spaces: Spaces, seed: int, device: str = "cpu"):
        super().__init__(settings, spaces, seed, device)
        self.actor = actor = Planner(
            spaces, settings.actor_hidden, self.rng, sight=settings.sight,
            reach=settings.reach, waypoints=settings.waypoints, depth=settings.depth,
            discount=self.discount,
        )  # fmt: skip
        self.replay = ReplayBuffer(spaces, settings.replay_size, self.rng)
        parts = {f"actor.{name}": getattr(actor, name).layers for name in (*WALKING, "generator")}
        self.optimisers = self.new_optimisers(parts)
        self.deploy()
        self.target = copy.deepcopy(actor)
        self._target_average = PolyakAverage(self.target, actor)
        self._online, self._target = Planning(actor), Planning(self.target)
        self._goals = torch.zeros(settings.envs, 1, dtype=torch.int64, device=device)
        self._ages = torch.zeros_like(self._goals)

    @one_thread()
    @torch.no_grad()
    def explore(self, observations: NDArray[Any], episode_starts: Flags) -> NDArray[Any]:
        """It practises leaves: each to a cell in sight that the evaluator takes to be in reach."""
        actor, grids = self._online, on(self.device, observations)
        here = actor.cell_of(grids, AGENT)
        values, estimates = (each[:, 0] for each in actor.values(actor.views(grids, here)))
        around = actor.around[here[:, 0]]
        luck = on(self.device, self.rng.random(around.shape, np.float32))
        near = estimates.sigmoid() > self.discount**self.settings.reach
        inside = around < self.actor.cells
        drawn = around.gather(1, ((luck + near) * inside).argmax(1, keepdim=True))
        is_over = (self._ages % self.settings.reach == 0) | (self._goals == here)
        is_over |= on(self.device, episode_starts[:, None])
        self._goals, self._ages = drawn.where(is_over, self._goals), self._ages * ~is_over + 1
        places = actor.place_in_view(here, self._goals)[0]
        best = array_of(values.argmax(1).gather(1, places))
        share = 1.0 if self.warming_up else self.settings.final_exploration
        explores = self.rng.random((len(grids), 1)) < share
        return np.where(explores, self.random_actions(len(grids)), best)

    @one_thread()
    def learn(self, rollout: Rollout) -> Metrics:
        for grids in (rollout.states, rollout.next_states):
            if (grids[..., AGENT].sum((-1, -2)) != 1).any():
                raise BadInput(
                    "options needs the agent in exactly one cell of the last plane but one."
                )
        metrics = super().learn(rollout)
        if not self.warming_up and self.settings.depth:
            grid = on(self.device, self.replay[self.replay.draw(1)[0]].states)
            metrics["policy_loss"] = self._update_generator(grid)
        return metrics

    def gradient_steps(self, batches: Transitions, weights: Singles) -> tuple[Singles, Metrics]:
        """Q-learning for the policy. The evaluator learns what that policy's own actions give."""
        actor, taken = self._online, on(self.device, batches.actions).long()
        states, next_states = on(self.device, batches.states), on(self.device, batches.next_states)
        here, there = (actor.cell_of(grids, AGENT) for grids in (states, next_states))
        values, estimates = (each[:, 0] for each in actor.values(actor.views(states, here)))
        with torch.no_grad():
            goals = actor.around[here[:, 0]]
            places, seen = actor.place_in_view(there, goals)
            next_values, next_estimates = self._target.values(actor.views(next_states, there))
            onwards = self.discount * (seen & (goals < self.actor.cells))
            value_targets, estimate_targets = (
                torch.where(goals == there, 1.0, onwards * each.gather(1, places).sigmoid())
                for each in (next_values[:, 0].amax(1), next_estimates[:, 0])
            )
        chosen = values.take_along_dim(taken[..., None], 1)[:, 0]
        is_own = (chosen == values.amax(1)).float()
        loss = cross_entropy(chosen, value_targets)
        (loss + cross_entropy(estimates, estimate_targets, is_own)).backward()
        for name in WALKING:
            step(self.optimisers[f"actor.{name}"], self.rate, math.inf)
        self._target_average.update(self.settings.target_share)
        errors = array_of((chosen.sigmoid() - value_targets).square().mean(1))
        return errors, {"value_loss": float(errors.mean())}

    def _update_generator(self, grid: Tensor) -> float:
        """Draws waypoints, splits each leaf that is too long, and makes those that served likelier.

        The tolls settle ties for its favourites, so that it comes to need only a few.
        """
        actor = self._online
        logs = actor.proposals(grid)[0].log_softmax(0)
        with torch.no_grad():
            gumbel = on(self.device, self.rng.gumbel(size=len(logs)).astype(np.float32))
            count = min(2 * self.actor.waypoints, self.actor.cells)
            cells = (logs + gumbel).topk(count).indices
            costs = actor.leaf_costs(grid, cells[None])[0]
            tolls = TOLL * (logs.max() - logs[cells])
            split_costs, waypoints = (costs[:, None] + costs.T + tolls).min(-1)
            served = (split_costs < costs.clamp(max=OVERREACH_COST)).flatten().float()
            uses = torch.zeros_like(tolls).index_add_(0, waypoints.flatten(), served)
        loss = -(uses @ logs[cells]) / uses.sum().clamp(min=1)
        loss.backward()
        step(self.optimisers["actor.generator"], self.rate, math.inf)
        return float(array_of(loss))


_DEFAULTS = {
    "envs": 64, "rollout_steps": 16, "batches": 16, "batch_size": 256, "span_steps": 1,
    "replay_size": 100_000, "warm_up_steps": 4000, "learning_rate": 3e-3,
    "halving_steps": 200_000, "target_share": 0.1, "averaging": 0.2, "discount": 0.8,
    "final_exploration": 0.4, "actor_hidden": (192, 192), "sight": 4, "reach": 5,
    "waypoints": 56, "depth": 5,
}  # fmt: skip
ALGORITHM = Algorithm(Options, OptionsSettings, 1_000_000, rig=_DEFAULTS, vectors={}, images={})
