"""Where a network keeps its numbers, and how they begin."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.util.arrays import Floats
from sim.compiling import compiled
from trainer.networks.products import Indices, Singles

RELU_GAIN = math.sqrt(2)
Arrays = dict[str, NDArray[Any]]


class Layers(NamedTuple):
    """Matrices of (inputs + 1, outputs), end to end. The last row of each is its bias.

    So a step of an optimiser is one loop, however many layers there are.
    """

    values: Singles
    gradient: Singles
    layout: Indices  # for each: where it begins, its rows and its columns

    def matrices(self, numbers: Singles | None = None) -> list[Singles]:
        """Views of the values, or of other numbers that are laid out as they are."""
        numbers = self.values if numbers is None else numbers
        return [matrix(numbers, self.layout, depth) for depth in range(len(self.layout))]

    def arrays(self) -> Arrays:
        return {str(depth): each for depth, each in enumerate(self.matrices())}


def matrix(numbers: Singles, layout: Indices, depth: int) -> Singles:
    first, rows, columns = layout[depth, 0], layout[depth, 1], layout[depth, 2]
    return numbers[first : first + rows * columns].reshape((rows, columns))


def zero_layers(shapes: Sequence[tuple[int, int]]) -> Layers:
    """Takes the inputs and outputs of each. One with no inputs is a plain row of parameters."""
    layout, size = [], 0
    for inputs, outputs in shapes:
        layout.append((size, inputs + 1, outputs))
        size += (inputs + 1) * outputs
    values = np.zeros(size, np.float32)
    return Layers(values, np.zeros_like(values), np.array(layout, np.int64).reshape(-1, 3))


def orthogonal_layers(
    shapes: Sequence[tuple[int, int]], gains: Sequence[float], rng: np.random.Generator
) -> Layers:
    layers = zero_layers(shapes)
    for each, gain in zip(layers.matrices(), gains, strict=True):
        weights = each[:-1] if len(each) > each.shape[1] else each[:-1].T
        orthonormalise(columns := rng.standard_normal(weights.shape))
        weights[:] = gain * columns
    return layers


@compiled
def orthonormalise(columns: Floats) -> None:
    """By Gram and Schmidt's method, from the last column to the first."""
    overlaps = np.empty(columns.shape[1])
    for i in range(len(overlaps) - 1, -1, -1):
        for j in range(i + 1):
            overlaps[j] = 0.0
        for k in range(len(columns)):
            own = columns[k, i]
            for j in range(i + 1):
                overlaps[j] += own * columns[k, j]
        square = overlaps[i]
        for k in range(len(columns)):
            share = columns[k, i] / square
            for j in range(i):
                columns[k, j] -= share * overlaps[j]
            columns[k, i] /= math.sqrt(square)


@compiled
def polyak_update(average: Singles, latest: Singles, share: float) -> None:
    new, kept = np.float32(share), np.float32(1 - share)
    for i in range(len(average)):
        average[i] = kept * average[i] + new * latest[i]


class Module:
    """A checkpoint holds its parts: the public attributes, or lists of them, that have `arrays`."""

    def arrays(self) -> Arrays:
        """Views, by their dotted names."""
        parts: dict[str, Any] = {}
        for name, part in vars(self).items():
            several = isinstance(part, list)
            parts |= {f"{name}.{n}": it for n, it in enumerate(part)} if several else {name: part}
        return {
            f"{name}.{key}": array
            for name, part in parts.items()
            if hasattr(part, "arrays") and not name.startswith("_")
            for key, array in part.arrays().items()
        }

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        copy_arrays(self.arrays(), arrays)


def shapes_of(arrays: Mapping[str, NDArray[Any]]) -> dict[str, tuple[int, ...]]:
    return {name: np.shape(array) for name, array in arrays.items()}


def copy_arrays(ours: Arrays, theirs: Mapping[str, NDArray[Any]]) -> None:
    if shapes_of(ours) != shapes_of(dict(theirs)):
        raise ValueError("its networks have other shapes")
    for name, array in ours.items():
        array[...] = theirs[name]
