import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.ndimage import label

from runtime import BadInput
from trainer.envs.gym_config import GymConfig, make_env


def maze(**arguments):
    return make_env(GymConfig(("poise/Maze-v0",), arguments))


def test_each_seed_gives_a_maze_of_its_own_with_one_path_between_any_two_cells():
    check_env(maze().unwrapped, skip_render_check=True)
    grids = [maze().reset(seed=seed)[0] for seed in (*range(20), 0)]
    assert len({grid.tobytes() for grid in grids}) == 20
    for grid in grids:
        free = grid[..., 0] == 0
        steps = (free[1:] & free[:-1]).sum() + (free[:, 1:] & free[:, :-1]).sum()
        assert (label(free)[1], steps) == (1, free.sum() - 1)
        assert (grid[..., 1].sum(), grid[..., 2].sum(), grid.sum(-1).max()) == (1, 1, 1)


def test_walls_hold_and_time_runs_out():
    env = maze(size=5)
    env.reset(seed=1)
    steps = [env.step(0) for _ in range(25)]
    assert all(step[0].sum(-1).max() == 1 for step in steps)
    assert np.flatnonzero([step[3] for step in steps]).tolist() == [24]
    with pytest.raises(BadInput, match="odd number"):
        maze(size=14)
