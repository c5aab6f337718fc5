"""The options agent's networks, and how they score the ways to split a goal.

A grid is (height, width, planes) of 0 and 1. Its last two planes mark the agent and the goal, and
the others are terrain. A cell goes by its number, row after row.
"""

import math
from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn

from trainer.networks.actors import Actor
from trainer.networks.layers import mlp
from trainer.networks.spaces import Spaces

AGENT, GOAL = -2, -1
GENERATOR_HIDDEN = 32
LEAF_COST = 1.0  # in steps, so that a goal is split only where that helps
OVERREACH_COST = 100.0  # for each step by which a leaf is expected to be longer than `reach`
UNSEEN_COST = 1e4  # of a leaf whose end is out of sight from its start
BALANCE = 1e-3  # of splits that cost the same, the one with equal halves wins


class Planner(Actor):
    """Each network takes a view: the terrain within `sight` cells of one cell.

    The low-level policy, `body`, and the evaluator answer for every goal in that view at once.
    Each gives the logit of discount ** (steps to the goal - 1).
    """

    def __init__(
        self,
        spaces: Spaces,
        hidden: Sequence[int],
        rng: Generator,
        *,
        sight: int,
        reach: int,
        waypoints: int,
        depth: int,
        discount: float,
    ) -> None:
        nn.Module.__init__(self)  # it has none of an Actor's encoders
        self.spaces, self.eyes, self.memory = spaces, None, None
        self.sight, self.reach, self.depth, self.discount = sight, reach, depth, discount
        self.height, self.width, planes = spaces.observation_shape
        self.cells, self.side = self.height * self.width, 2 * sight + 1
        self.waypoints, goals = min(waypoints, self.cells), self.side**2
        inputs = goals * (planes - 2)
        self.trunk = mlp([inputs, *hidden], math.sqrt(2), rng).append(nn.ReLU())
        self.body = mlp([hidden[-1], goals * spaces.choices], 0.1, rng)
        self.evaluator = mlp([hidden[-1], goals], 0.1, rng)
        self.generator = mlp([inputs, GENERATOR_HIDDEN, 1], 0.1, rng)
        # The cells of each cell's view. Beyond the edge is one more cell, which is all terrain.
        numbers = torch.arange(self.cells).view(self.height, self.width)
        padded = nn.functional.pad(numbers, (sight,) * 4, value=self.cells)
        around = padded.unfold(0, self.side, 1).unfold(1, self.side, 1).reshape(self.cells, goals)
        self.around: Tensor = nn.Buffer(around, persistent=False)

    def best(self, heads: Tensor) -> Tensor:
        return heads.argmax(-1)

    def sample(self, heads: Tensor, generator: Generator) -> Tensor:
        return self.best(heads)

    @staticmethod
    def cell_of(grids: Tensor, plane: int) -> Tensor:
        """(grids, 1)"""
        return grids[..., plane].flatten(1).argmax(1, keepdim=True)

    def views(self, grids: Tensor, cells: Tensor) -> Tensor:
        """From (grids, cells) to (grids, cells, inputs), each -1 or 1."""
        terrain = nn.functional.pad(grids[..., :AGENT].flatten(1, 2), (0, 0, 0, 1), value=1)
        rows = torch.arange(len(grids), device=grids.device)[:, None, None]
        return 2.0 * terrain[rows, self.around[cells]].flatten(2) - 1

    def place_in_view(self, starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        """Each end's place in its start's view, or the nearest there, and whether it is seen."""
        down, right = (
            ends // self.width - starts // self.width,
            ends % self.width - starts % self.width,
        )
        row, column = (each.clamp(-self.sight, self.sight) for each in (down, right))
        place = (row + self.sight) * self.side + column + self.sight
        return place, (row == down) & (column == right)

    def values(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """The low-level policy's, (..., actions, goals), and the evaluator's, (..., goals)."""
        hidden = self.trunk(views)
        return self.body(hidden).unflatten(-1, (self.spaces.choices, -1)), self.evaluator(hidden)

    def proposals(self, grids: Tensor) -> Tensor:
        """The generator's logit for each cell, (grids, cells)."""
        every = torch.arange(self.cells, device=grids.device).expand(len(grids), -1)
        return self.generator(self.views(grids, every))[..., 0]

    def leaf_costs(self, grids: Tensor, cells: Tensor) -> Tensor:
        """By the evaluator, of walking from each of (grids, cells) to each other with no split."""
        starts, ends = cells[:, :, None], cells[:, None]
        places, seen = self.place_in_view(starts, ends)
        logits = self.evaluator(self.trunk(self.views(grids, cells))).gather(2, places)
        steps = 1 + nn.functional.softplus(-logits) / -math.log(self.discount)
        costs = steps + LEAF_COST + OVERREACH_COST * (steps - self.reach - 0.5).relu()
        return torch.where(seen, costs, UNSEEN_COST) * (starts != ends)
