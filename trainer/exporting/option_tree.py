"""The options agent as ONNX: it plans a tree, keeps it in its state, and walks its leaves.

A tree is the 2 ** depth + 1 cells at which its leaves begin and end, in order. So the middle one
is the root's waypoint. An option that is not split has its own start or end as its waypoint.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import onnx
from numpy.typing import NDArray
from onnx import helper

from trainer.exporting.graph import FLOAT, INT64, Graph
from trainer.networks import planner
from trainer.networks.mlp import Mlp
from trainer.networks.planner import AGENT, GOAL, Planner

PATIENCE = 2  # times `reach`: a leaf that takes more steps has failed, and it plans again
REMEMBERED = 8  # of the latest leaves that failed, which it plans around


class Tree(NamedTuple):
    cells: list[int]
    aim: int  # the index of the cell that the low-level policy is walking to


def tree_of(state: NDArray[Any]) -> Tree:
    """A state is the aim, the steps left to get there, the leaves that failed, and the tree."""
    return Tree(state[2 + REMEMBERED :].astype(int).tolist(), int(state[0]))


class _Builder:
    """Values are (batch, ...), and cells are int64."""

    def __init__(self, graph: Graph, actor: Planner, terrain: str, around: str) -> None:
        self.graph, self._actor, self._terrain, self._around = graph, actor, terrain, around

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.graph.node(operator, *operands, **attributes)[0]

    def part(self, rows: str, start: int, end: int = 1 << 30) -> str:
        return self("Slice", rows, [start], [end], [1])

    def rows_of(self, table: str, indices: str) -> str:
        """Each batch's own rows of its table."""
        return self("GatherND", table, self("Unsqueeze", indices, [-1]), batch_dims=1)

    def network(self, cells: str, count: int, *networks: Mlp) -> str:
        """From the views of (batch, count) cells to (batch, count, outputs)."""
        views = self.rows_of(self._terrain, self("Gather", self._around, cells))
        self.graph.last = self("Flatten", views, axis=2)
        self.graph.dense(*networks)
        return self("Reshape", self.graph.last, [-1, count, networks[-1].outputs])

    def place_in_view(self, starts: str, ends: str) -> tuple[str, str]:
        """As Planning's."""
        sight, width, inside, seen = self._actor.sight, [self._actor.width], [], []
        for operator in ("Div", "Mod"):
            offset = self("Sub", self(operator, ends, width), self(operator, starts, width))
            inside.append(self("Max", self("Min", offset, [sight]), [-sight]))
            seen.append(self("Equal", inside[-1], offset))
        place = self("Add", self("Mul", inside[0], [self._actor.side]), inside[1])
        return self("Add", place, [self._actor.side**2 // 2]), self("And", *seen)

    def leaf_number(self, starts: str, ends: str) -> str:
        return self("Add", self("Mul", starts, [self._actor.cells]), ends)

    def leaf_costs(self, cells: str, failed: str) -> str:
        """As Planning's, but for those that have failed."""
        actor = self._actor
        starts, ends = self("Unsqueeze", cells, [2]), self("Unsqueeze", cells, [1])
        (places, seen), numbers = self.place_in_view(starts, ends), self.leaf_number(starts, ends)
        logits = self.network(cells, actor.waypoints + 2, actor.trunk, actor.evaluator)
        surprise = self("Softplus", self("Neg", self("GatherElements", logits, places, axis=2)))
        steps = self("Add", self("Div", surprise, -math.log(actor.discount)), 1.0)
        over = self(
            "Mul", self("Relu", self("Sub", steps, actor.reach + 0.5)), planner.OVERREACH_COST
        )
        costs = self("Sum", steps, over, planner.LEAF_COST)
        for place in range(REMEMBERED):
            one = self("Unsqueeze", self.part(failed, place, place + 1), [2])
            seen = self("And", seen, self("Not", self("Equal", numbers, one)))
        costs = self("Where", seen, costs, planner.UNSEEN_COST)
        return self("Where", self("Equal", starts, ends), 0.0, costs)

    def plan(self, here: str, goal: str, failed: str) -> str:
        actor, ends = self._actor, self("Concat", here, goal, axis=1)
        if not actor.depth:
            return ends
        zeros = self("Mul", here, [0])
        logits = self.network(
            self("Add", zeros, list(range(actor.cells))), actor.cells, actor.generator
        )
        top = self.graph.node("TopK", self("Flatten", logits), [actor.waypoints], outputs=2)[1]
        cells = self("Concat", ends, top, axis=1)

        # A half is scored by the best tree that it could become, so the deepest are scored first.
        costs = [self.leaf_costs(cells, failed)]
        while len(costs) < actor.depth:
            halves = self(
                "Add", self("Unsqueeze", costs[-1], [3]), self("Unsqueeze", costs[-1], [1])
            )
            costs.append(self("ReduceMin", halves, axes=[2], keepdims=0))

        tree = self("Add", zeros, [0, 1])  # as indices into `cells`
        for table in reversed(costs):
            starts = self.part(tree, 0, -1)
            first = self.rows_of(table, starts)
            second = self.rows_of(self("Transpose", table, perm=[0, 2, 1]), self.part(tree, 1))
            imbalance = self("Mul", self("Abs", self("Sub", first, second)), planner.BALANCE)
            waypoints = self("ArgMin", self("Sum", first, second, imbalance), axis=2)
            pairs = self("Concat", self("Unsqueeze", starts, [2]), waypoints, axis=2)
            tree = self("Concat", self("Flatten", pairs), self.part(tree, -1), axis=1)
        return self("GatherElements", cells, tree, axis=1)

    def branch(self, result: str) -> onnx.GraphProto:
        output = helper.make_tensor_value_info(result, INT64, None)
        return helper.make_graph(self.graph.nodes, result, [], [output], self.graph.constants)


def plan_and_act(graph: Graph, actor: Planner) -> None:
    """From the last result, a batch of grids, to (batch, 1) actions."""
    graph.then("Reshape", [-1, actor.cells, actor.spaces.observation_shape[-1]])
    grids, size = graph.last, 2**actor.depth + 1
    graph.then("Slice", [0], [AGENT], [2])
    graph.then("Pad", [0, 0, 0, 0, 1, 0], 1.0)
    graph.then("Mul", 2.0)
    graph.then("Sub", 1.0)
    shared = actor, graph.last, graph.node("Identity", actor.around.tolist())[0]
    op, planning, keeping = (_Builder(g, *shared) for g in (graph, Graph("plan_"), Graph("keep_")))
    marks = (op("Gather", grids, [plane], axis=2) for plane in (AGENT, GOAL))
    here, goal = (op("ArgMax", mark, axis=1, keepdims=0) for mark in marks)

    state, edges = op("Cast", "state", to=INT64), (0, 1, 2, 2 + REMEMBERED, 2 + REMEMBERED + size)
    aim, left, failed, tree = (op.part(state, *pair) for pair in pairwise(edges))
    is_late = op("Equal", left, [0])
    # A new state is late too, with a leaf from cell 0 to itself, which is never walked.
    leaf = (op("GatherElements", tree, index, axis=1) for index in (op("Sub", aim, [1]), aim))
    longer = op("Concat", op.leaf_number(*leaf), op.part(failed, 0, -1), axis=1)
    failed = op("Where", is_late, longer, failed)

    is_stale = op("Or", is_late, op("Not", op("Equal", op.part(tree, -1), goal)))
    any_stale = op("Greater", op("ReduceMax", op("Cast", is_stale, to=FLOAT), keepdims=0), 0.0)
    planned = op(
        "If", any_stale,  # planning costs far more than walking
        then_branch=planning.branch(planning.plan(here, goal, failed)),
        else_branch=keeping.branch(keeping("Identity", tree)),
    )  # fmt: skip
    tree, aim = op("Where", is_stale, planned, tree), op("Where", is_stale, [0], aim)

    ahead = op("And", op("LessOrEqual", aim, list(range(size))), op("Not", op("Equal", tree, here)))
    next_aim = op("ArgMax", op("Cast", ahead, to=FLOAT), axis=1)
    goes_on = op("And", op("Not", is_stale), op("Equal", next_aim, aim))
    left = op("Where", goes_on, op("Sub", left, [1]), [PATIENCE * actor.reach])
    next_state = op("Concat", next_aim, left, failed, tree, axis=1)
    graph.keep(op("Cast", next_state, to=FLOAT), edges[-1])

    place = op.place_in_view(here, op("GatherElements", tree, next_aim, axis=1))[0]
    values = op.network(here, 1, actor.trunk, actor.body)
    by_goal = op("Transpose", op("Reshape", values, [0, actor.spaces.choices, -1]), perm=[0, 2, 1])
    graph.last = op("ArgMax", op.rows_of(by_goal, place), axis=2, keepdims=0)
