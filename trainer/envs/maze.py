"""`poise/Maze-v0`: a new maze in every episode, with a start and a goal anywhere in it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down and left, as (row, column)
WALL, AGENT, GOAL = range(3)  # the planes of an observation
STEP_COST, MAX_SIZE, CELL_PIXELS = 0.001, 101, 24
FLOOR_RGB, PLANE_RGB = (245, 245, 240), ((60, 64, 76), (220, 60, 50), (40, 170, 90))


class Maze(gymnasium.Env[NDArray[np.uint8], int]):
    """One path joins any two cells. `size` counts the outer wall."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, size: int = 15, render_mode: str | None = None) -> None:
        if type(size) is not int or not 5 <= size <= MAX_SIZE or size % 2 == 0:
            raise ValueError(f"its size must be an odd number from 5 to {MAX_SIZE}")
        self._size, self.render_mode = size, render_mode
        self.observation_space = Box(0, 1, (size, size, 3), np.uint8)
        self.action_space = Discrete(len(MOVES))  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.uint8], dict[str, Any]]:
        super().reset(seed=seed)
        self._grid, self._steps = np.zeros((self._size, self._size, 3), np.uint8), 0
        self._grid[..., WALL] = walls = _walls(self._size, self.np_random)
        start, goal = self.np_random.choice(np.argwhere(walls == 0), 2, replace=False).tolist()
        self._place, self._goal = tuple(start), tuple(goal)
        self._grid[*start, AGENT] = self._grid[*goal, GOAL] = 1
        return self._grid.copy(), {}

    def step(self, action: int) -> tuple[NDArray[np.uint8], float, bool, bool, dict[str, Any]]:
        (row, column), (down, right) = self._place, MOVES[action]
        if not self._grid[row + down, column + right, WALL]:
            self._place = row + down, column + right
            self._grid[row, column, AGENT], self._grid[*self._place, AGENT] = 0, 1
        self._steps += 1
        there = self._place == self._goal
        late = not there and self._steps >= self._size**2  # over twice the longest path
        return self._grid.copy(), there - STEP_COST, there, late, {"is_success": there}

    def render(self) -> Any:
        return picture_of(self._grid)

    def get_keys_to_action(self) -> dict[tuple[str, ...], int]:
        return {(key,): action for action, key in enumerate(("up", "right", "down", "left"))}


def picture_of(grid: NDArray[Any]) -> NDArray[np.uint8]:
    """Its last two planes are the agent and the goal, and any before them count as walls."""
    picture = np.full((*grid.shape[:2], 3), FLOOR_RGB, np.uint8)
    picture[grid[..., :-2].any(-1)] = PLANE_RGB[WALL]
    picture[grid[..., -1] > 0], picture[grid[..., -2] > 0] = PLANE_RGB[GOAL], PLANE_RGB[AGENT]
    return picture.repeat(CELL_PIXELS, 0).repeat(CELL_PIXELS, 1)


def _walls(size: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Dug by a random depth-first search between the odd cells, which makes long corridors."""
    rooms = {(row, column) for row in range(1, size, 2) for column in range(1, size, 2)}
    walls, path = np.ones((size, size), np.uint8), [sorted(rooms)[rng.integers(len(rooms))]]
    while path:
        row, column = path[-1]
        rooms.discard((row, column))
        walls[row, column] = 0
        ways = [(r, c) for r, c in MOVES if (row + 2 * r, column + 2 * c) in rooms]
        if ways:
            down, right = ways[int(rng.random() * len(ways))]
            walls[row + down, column + right] = 0
            path.append((row + 2 * down, column + 2 * right))
        else:
            path.pop()
    return walls


gymnasium.register("poise/Maze-v0", f"{__name__}:Maze", reward_threshold=0.93)
