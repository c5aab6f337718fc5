"""The options agent's networks, which `planning` runs.

A grid is (height, width, planes) of 0 and 1. Its last two planes mark the agent and the goal, and
the others are terrain. A cell goes by its number, row after row.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from trainer.networks.actors import Actor
from trainer.networks.layers import RELU_GAIN
from trainer.networks.mlp import new_mlp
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
        self.spaces, self.cnn, self.rnn = spaces, None, None  # it has no encoders
        self.sight, self.reach, self.depth, self.discount = sight, reach, depth, discount
        self.height, self.width, planes = spaces.observation_shape
        self.cells, self.side = self.height * self.width, 2 * sight + 1
        self.waypoints, goals = min(waypoints, self.cells), self.side**2
        inputs = goals * (planes - 2)
        self.trunk = new_mlp([inputs, *hidden], RELU_GAIN, rng)  # which a ReLU follows
        self.body = new_mlp([hidden[-1], goals * spaces.choices], 0.1, rng)
        self.evaluator = new_mlp([hidden[-1], goals], 0.1, rng)
        self.generator = new_mlp([inputs, GENERATOR_HIDDEN, 1], 0.1, rng)
        # The cells of each cell's view. Beyond the edge is one more cell, which is all terrain.
        numbers = np.arange(self.cells).reshape(self.height, self.width)
        padded = np.pad(numbers, sight, constant_values=self.cells)
        views = sliding_window_view(padded, (self.side, self.side))
        self.around = views.reshape(self.cells, goals).copy()
