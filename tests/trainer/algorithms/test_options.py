import io

import gymnasium
import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from runtime import BadInput, Policy
from runtime.cli import main
from runtime.policy.file import gym_metadata_of
from runtime.policy.network import new_session
from tests.trainer.toys import CATCH
from trainer import train
from trainer.envs.space_adapter import SpaceAdapter
from trainer.evaluation.tree_video import options_of
from trainer.exporting.option_tree import PATIENCE, tree_of
from trainer.networks.planner import BALANCE, Planner
from trainer.networks.planning import Planning
from trainer.training.job import new_job

MAZE = "poise/Maze-v0"
SMALL = {
    "algo": "options", "arguments": {"size": 7}, "sight": 2, "reach": 3, "waypoints": 12,
    "depth": 4, "actor_hidden": [48], "envs": 32, "batch_size": 64, "warm_up_steps": 1000,
    "learning_rate": 0.01, "stop_at_return": 0.95, "steps": 40_000,
}  # fmt: skip


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("maze")
    assert train(MAZE, out, settings=SMALL, progress=False).solved
    return out


def test_it_solves_mazes_that_its_low_level_policy_cannot(run):
    found = gym_metadata_of(Policy(run)).evaluation
    assert found["success_rate"] >= 0.95 > 0.8 > found["low_level_alone"]["success_rate"]

    events = EventAccumulator(str(run / "tensorboard")).Reload()
    for name, key in {"mean": "mean", "least": "min", "greatest": "max"}.items():
        logged = events.Scalars(f"final/{name}_return")[-1].value
        assert logged == pytest.approx(found["return"][key])
    assert events.Scalars("test_least_return")
    assert b"waypoints" in next(iter(events.PluginTagToContent("hparams").values()))
    assert Image.open(io.BytesIO(events.Images("episode")[0].encoded_image_string)).n_frames > 1

    assert main(["eval", str(run), "--episodes", "2", "--gif", str(run / "tree.gif")]) == 0
    assert Image.open(run / "tree.gif").n_frames > 1
    steps = gym_metadata_of(Policy(run)).provenance["steps"]
    assert train(MAZE, run, resume=True, progress=False).steps == steps


def test_its_graph_finds_the_cheapest_tree_and_plans_around_a_leaf_that_failed():
    env = gymnasium.make(MAZE, size=5)
    adapter, grid = (
        SpaceAdapter(env.observation_space, env.action_space),
        env.reset(seed=3)[0][None],
    )
    shape = {"sight": 1, "reach": 9, "waypoints": 15, "depth": 3, "discount": 0.8}
    planner = Planner(adapter.spaces, [8], np.random.default_rng(0), **shape)
    session = new_session(adapter.graph(planner).SerializeToString())
    state, trees = np.zeros((1, session.get_inputs()[1].shape[1]), np.float32), []
    for _ in range(PATIENCE * planner.reach + 2):  # in which the agent gets nowhere
        state = session.run(None, {"obs": np.float32(grid), "state": state})[1]
        trees.append(tree_of(state[0]))

    grids, cells, planning = torch.tensor(grid), trees[0].cells, Planning(planner)
    start, goal = (int(planning.cell_of(grids, plane)) for plane in (-2, -1))
    allowed = [start, goal, *planning.proposals(grids)[0].topk(15).indices.tolist()]
    costs = cheapest = planning.leaf_costs(grids, torch.tensor([allowed]))[0]
    for _ in range(planner.depth):
        cheapest = (cheapest[:, :, None] + cheapest).amin(1)
    path = list(map(allowed.index, cells))
    assert (cells[0], cells[-1], len(set(cells)) > 2) == (start, goal, True)
    assert abs(costs[path[:-1], path[1:]].sum() - cheapest[0, 1]) < 50 * BALANCE
    assert trees[-2] == trees[0]
    assert trees[-1].cells[trees[-1].aim] != cells[trees[0].aim]


def test_a_waypoint_at_an_options_own_end_is_no_split():
    root = options_of([1, 1, 1, 2, 3, 3, 4, 4, 4], 0, 8)
    spans = [(option.start, option.end, option.level) for option in root.all()]
    assert spans == [(0, 8, 0), (2, 4, 1), (2, 3, 2), (3, 4, 2), (5, 6, 1)]


@pytest.mark.parametrize("source", ["cartpole", "CartPole-v1", CATCH])
def test_it_is_only_for_grids(source):
    with pytest.raises(BadInput, match="as in poise/Maze-v0"):
        new_job([source], {"algo": "options"})
