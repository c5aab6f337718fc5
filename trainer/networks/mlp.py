"""Linear layers with ReLUs between them, which a microcontroller can afford, and both passes.

The functions are for compiled code. They work on a chunk of samples that fits the processor's
cache, with a column for each. Here and in their callers, `d_x` is the gradient of the loss by x.
"""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sim.compiling import compiled
from trainer.networks.layers import RELU_GAIN, Arrays, Layers, matrix, orthogonal_layers
from trainer.networks.products import (
    LANES,
    NO_LEAST,
    ZERO,
    Indices,
    Singles,
    add_products,
    multiply,
)

CHUNK = 256
CACHE_LINE_BYTES = 64
NO_GRADIENT = np.zeros((0, 0), np.float32)  # for `d_inputs`, where nothing needs them


class Mlp(NamedTuple):
    layers: Layers
    units: Singles  # a row for each input of each layer, with ones for its bias; then the outputs
    d_units: Singles

    def __call__(self, inputs: Singles) -> Singles:
        """From (..., inputs) to (..., outputs)."""
        flat = np.ascontiguousarray(inputs, np.float32).reshape(-1, self.layers.layout[0, 1] - 1)
        outputs = np.empty((*inputs.shape[:-1], self.outputs), np.float32)
        _apply(self, flat, np.arange(len(flat)), outputs.reshape(len(flat), self.outputs))
        return outputs

    def __deepcopy__(self, memo: object) -> "Mlp":
        return _with_units(copy.deepcopy(self.layers))

    @property
    def outputs(self) -> int:
        return int(self.layers.layout[-1, 2])

    def arrays(self) -> Arrays:
        return self.layers.arrays()


def new_mlp(sizes: Sequence[int], last_gain: float, rng: np.random.Generator) -> Mlp:
    gains = [RELU_GAIN] * (len(sizes) - 2) + [last_gain]
    return _with_units(orthogonal_layers(list(pairwise(sizes)), gains, rng))


def _with_units(layers: Layers) -> Mlp:
    # Rows of a power of two would all compete for the same few places in the cache.
    ends, width = layers.layout[:, 1].cumsum(), CHUNK + LANES
    size = 2 * (ends[-1] + layers.layout[-1, 2]) * width
    spare = np.zeros(size + CACHE_LINE_BYTES, np.float32)
    first = -spare.ctypes.data % CACHE_LINE_BYTES // spare.itemsize
    units, d_units = spare[first : first + size].reshape(2, -1, width)
    units[ends - 1] = 1.0
    return Mlp(layers, units, d_units)


def load(units: Singles, inputs: Singles, rows: Indices) -> None:
    """Those rows of (samples, inputs) become the chunk's first units."""
    for column in range(len(rows)):
        row = np.uint64(rows[column])  # which spares a check of its sign
        for i in range(inputs.shape[1]):
            units[i, column] = inputs[row, i]


def forward(mlp: Mlp, count: int) -> Singles:
    """Returns (outputs, columns), of which the first `count` are the chunk's."""
    units, layout, columns = mlp.units, mlp.layers.layout, _whole_tiles(count)
    for depth in range(len(layout)):
        first, middle, end = span(layout, depth)
        weights, outputs = matrix(mlp.layers.values, layout, depth), units[middle:end]
        least = 0.0 if depth < len(layout) - 1 else NO_LEAST
        multiply(outputs, weights.T, units[first:middle], columns, least)
    return units[len(units) - layout[-1, 2] :]


def d_outputs_of(mlp: Mlp) -> Singles:
    """To be filled between `forward` and `backward`."""
    return mlp.d_units[len(mlp.d_units) - mlp.layers.layout[-1, 2] :]


def backward(mlp: Mlp, count: int, to_weights: bool, to_inputs: bool) -> None:
    """Adds to the gradient of the weights, or leaves that of the inputs in `d_units`, or both."""
    for depth in range(len(mlp.layers.layout) - 1, -1, -1):
        backward_layer(mlp, depth, count, to_weights, to_inputs or depth > 0)


def backward_layer(mlp: Mlp, depth: int, count: int, to_weights: bool, to_inputs: bool) -> None:
    units, layout, columns = mlp.units, mlp.layers.layout, _whole_tiles(count)
    first, middle, end = span(layout, depth)
    outputs, d_outputs = units[middle:end], mlp.d_units[middle:end]
    if depth < len(layout) - 1:
        for i in range(len(outputs)):
            for column in range(columns):
                d_outputs[i, column] *= np.float32(outputs[i, column] > ZERO)
    if to_weights:
        gradient = matrix(mlp.layers.gradient, layout, depth)
        add_products(gradient, units[first:middle], d_outputs, count)
    if to_inputs:
        weights = matrix(mlp.layers.values, layout, depth)
        multiply(mlp.d_units[first : middle - 1], weights, d_outputs, columns, NO_LEAST)


def add_d_inputs(mlp: Mlp, d_inputs: Singles, rows: Indices) -> None:
    """The reverse of `load`, for the encoder that made the inputs."""
    for i in range(d_inputs.shape[1]):
        for column in range(len(rows)):
            d_inputs[rows[column], i] += mlp.d_units[i, column]


def span(layout: Indices, depth: int) -> tuple[int, int, int]:
    """Among the units: where a layer's inputs begin, and where its outputs begin and end."""
    first = 0
    for earlier in range(depth):
        first += layout[earlier, 1]
    return first, first + layout[depth, 1], first + layout[depth, 1] + layout[depth, 2]


def _whole_tiles(count: int) -> int:
    """Columns never mix, so those beyond the chunk's may hold anything."""
    return (count + LANES - 1) // LANES * LANES


@compiled
def _apply(mlp: Mlp, inputs: Singles, every_row: Indices, outputs: Singles) -> None:
    for first in range(0, len(inputs), CHUNK):
        rows = every_row[first : first + CHUNK]
        load(mlp.units, inputs, rows)
        results = forward(mlp, len(rows))
        for i in range(len(results)):
            for column in range(len(rows)):
                outputs[first + column, i] = results[i, column]
