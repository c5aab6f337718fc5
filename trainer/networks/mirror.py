"""Mirror symmetry, for a task that looks the same with every joint and motor reversed.

Hidden units come in pairs, the first with the last and so on, that swap when the input is
mirrored. So each sample teaches both sides, and the network stays a plain one to export.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sim.compiling import compiled
from trainer.networks.layers import Layers
from trainer.networks.products import Indices, Singles


class Mirror(NamedTuple):
    """Where each number of a network goes in its mirror image, and with what sign."""

    twins: Indices
    signs: Singles


NO_MIRROR = Mirror(np.zeros(0, np.int64), np.zeros(0, np.float32))


def mirror_of(layers: Layers, signs: Singles, mirrored: Callable[[Indices], Indices]) -> Mirror:
    """`signs` says what mirroring does to each input: -1 or 1. `mirrored` does it to outputs."""
    # Reflecting only moves numbers and changes signs, so numbering them shows where each goes.
    images = []
    for depth, (first, rows, columns) in enumerate(layers.layout):
        numbers = 1 + first + np.arange(rows * columns).reshape(rows, columns)
        weights = numbers[-2::-1] if depth else numbers[:-1] * signs[:, None].astype(np.int64)
        image = np.vstack([weights, numbers[-1]])
        images.append(mirrored(image) if depth == len(layers.layout) - 1 else image[:, ::-1])
    whole = np.concatenate(images, axis=None)
    return Mirror(np.abs(whole) - 1, np.sign(whole).astype(np.float32))


@compiled
def symmetrise(mirror: Mirror, numbers: Singles) -> None:
    """Averages a network's values, or its gradient, with their mirror image."""
    twins, signs = mirror
    for i in range(len(twins)):
        twin = twins[i]
        if twin >= i:
            mean = np.float32(0.5) * (numbers[i] + signs[i] * numbers[twin])
            numbers[i], numbers[twin] = mean, signs[i] * mean
