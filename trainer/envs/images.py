"""Which observations are images."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space

MIN_IMAGE_SIDE, MAX_COLOURS = 5, 4


def image_axes(space: Space[Any]) -> list[int]:
    """An image's axes, with its two sides first. Empty if the space is no image."""
    if not (isinstance(space, Box) and space.dtype == np.uint8 and 2 <= len(space.shape) <= 4):
        return []
    # Frames may be stacked in front, and colours behind.
    shape = space.shape
    last = len(shape) - 1 - (len(shape) > 2 and shape[-1] <= MAX_COLOURS)
    if min(shape[last - 1 : last + 1]) < MIN_IMAGE_SIDE:
        return []
    return [last - 1, last, *(axis for axis in range(len(shape)) if axis not in (last - 1, last))]
