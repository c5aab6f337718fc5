"""An episode of the options agent as a GIF, with its tree of options drawn over the grid."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from runtime.policy.network import new_session
from trainer.envs.gym import GymVecEnv
from trainer.envs.gym_config import GymConfig
from trainer.envs.maze import CELL_PIXELS, picture_of
from trainer.evaluation.episodes import Stream
from trainer.evaluation.video import as_gif
from trainer.exporting.option_tree import Tree, tree_of

MOST_STEPS, FRAME_MS, LAST_FRAME_MS = 250, 160, 1000
LEVEL_PIXELS, MARGIN_PIXELS = 18, 14  # of the diagram under the grid
LEVEL_COLOURS = ("#7b3fbf", "#2f6fde", "#12a5b8", "#d9a400", "#e8772e", "#d1499b")
DONE, ACTIVE = "#c4c4c4", "#dc3c32"


class Option(NamedTuple):
    """From one cell of a tree to a later one, by their indices."""

    start: int
    end: int
    level: int
    halves: "tuple[Option, ...]"  # none, if it is a leaf

    def all(self) -> "Iterator[Option]":
        """Each parent before its halves."""
        yield self
        for half in self.halves:
            yield from half.all()


def options_of(cells: list[int], start: int, end: int, level: int = 0) -> Option:
    """A waypoint at an option's own start or end is no split, and is passed over."""
    if (middle := (start + end) // 2) == start or cells[start] == cells[end]:
        return Option(start, end, level, ())
    spans = [(a, b) for a, b in ((start, middle), (middle, end)) if cells[a] != cells[b]]
    if len(spans) == 1:
        return options_of(cells, *spans[0], level)
    return Option(start, end, level, tuple(options_of(cells, *s, level + 1) for s in spans))


def tree_gif(model: bytes, config: GymConfig, seed: int) -> bytes:
    session, frames = new_session(model), []
    state = np.zeros((1, session.get_inputs()[1].shape[1]), np.float32)
    with closing(GymVecEnv(config, 1, np.random.default_rng([Stream.EVALUATION, seed]))) as env:
        for _ in range(MOST_STEPS):
            actions, state = session.run(
                None, {"obs": np.float32(env.observations), "state": state}
            )
            frames.append(tree_picture(env.observe()[0], tree := tree_of(state[0])))
            step = env.step_rows(actions, [0])
            if step.terminated[0] or step.truncated[0]:
                break
        frames.append(tree_picture(env.observe()[0], tree))
    return as_gif(frames, [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS])


def tree_picture(grid: Any, tree: Tree) -> Image.Image:
    """Over the grid, each option is a line and each waypoint a dot. Below, they form a tree."""
    maze, levels = Image.fromarray(picture_of(grid)), len(tree.cells).bit_length()
    size = maze.width, maze.height + (levels - 1) * LEVEL_PIXELS + 2 * MARGIN_PIXELS
    picture = Image.new("RGB", size, "white")
    picture.paste(maze)
    draw, options = ImageDraw.Draw(picture), [*options_of(tree.cells, 0, len(tree.cells) - 1).all()]
    leaves = [option for option in options if not option.halves]

    def in_grid(index: int) -> tuple[float, float]:
        row, column = divmod(tree.cells[index], grid.shape[1])
        return (column + 0.5) * CELL_PIXELS, (row + 0.5) * CELL_PIXELS

    def in_diagram(option: Option) -> tuple[float, float]:
        places = [leaves.index(each) + 0.5 for each in option.all() if not each.halves]
        below = maze.height + MARGIN_PIXELS + option.level * LEVEL_PIXELS
        return float(np.mean(places)) * maze.width / len(leaves), below

    for option in options:
        is_done, is_active = option.end < tree.aim, option.start < tree.aim <= option.end
        colour = DONE if is_done else LEVEL_COLOURS[option.level % len(LEVEL_COLOURS)]
        colour = ACTIVE if is_active and not option.halves else colour
        if not is_done:
            draw.line([in_grid(option.start), in_grid(option.end)], colour, 4 if is_active else 1)
        for half in option.halves:
            width = 3 if half.start < tree.aim <= half.end else 1
            draw.line([in_diagram(option), in_diagram(half)], colour, width)
        _dot(draw, in_diagram(option), 4, colour)
        if option.halves and option.halves[0].end >= tree.aim:
            _dot(draw, in_grid(option.halves[0].end), max(8 - option.level, 4), colour)
    return picture


def _dot(draw: ImageDraw.ImageDraw, centre: tuple[float, float], radius: int, colour: str) -> None:
    x, y = centre
    draw.ellipse([x - radius, y - radius, x + radius, y + radius], colour, "white")
