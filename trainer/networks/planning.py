"""How the options agent's networks score goals, and the ways to split one. It is in torch."""

import math

import torch
from torch import Tensor, nn

from trainer.networks.autograd import dense, on
from trainer.networks.planner import AGENT, LEAF_COST, OVERREACH_COST, UNSEEN_COST, Planner


class Planning:
    def __init__(self, planner: Planner) -> None:
        self._planner, self.around = planner, on(planner.device, planner.around)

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
        width, sight = self._planner.width, self._planner.sight
        down, right = ends // width - starts // width, ends % width - starts % width
        row, column = (each.clamp(-sight, sight) for each in (down, right))
        place = (row + sight) * self._planner.side + column + sight
        return place, (row == down) & (column == right)

    def values(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """The low-level policy's, (..., actions, goals), and the evaluator's, (..., goals)."""
        planner = self._planner
        hidden = dense(planner.trunk.layers, views).relu()
        values = dense(planner.body.layers, hidden).unflatten(-1, (planner.spaces.choices, -1))
        return values, dense(planner.evaluator.layers, hidden)

    def proposals(self, grids: Tensor) -> Tensor:
        """The generator's logit for each cell, (grids, cells)."""
        every = torch.arange(self._planner.cells, device=grids.device).expand(len(grids), -1)
        return dense(self._planner.generator.layers, self.views(grids, every))[..., 0]

    def leaf_costs(self, grids: Tensor, cells: Tensor) -> Tensor:
        """By the evaluator, of walking from each of (grids, cells) to each other with no split."""
        planner, starts, ends = self._planner, cells[:, :, None], cells[:, None]
        places, seen = self.place_in_view(starts, ends)
        hidden = dense(planner.trunk.layers, self.views(grids, cells)).relu()
        logits = dense(planner.evaluator.layers, hidden).gather(2, places)
        steps = 1 + nn.functional.softplus(-logits) / -math.log(planner.discount)
        costs = steps + LEAF_COST + OVERREACH_COST * (steps - planner.reach - 0.5).relu()
        return torch.where(seen, costs, UNSEEN_COST) * (starts != ends)
