"""A narrower network that does nearly what a wide one does, by leaving out units."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from runtime.util.arrays import Floats
from trainer.quantising.dense import Dense

RIDGE = 1e-6  # of the number of samples; it settles units that are never active


def pruned(dense: Dense, hidden: Sequence[int], observations: Floats) -> list[Floats]:
    """Each layer as (inputs + 1, outputs). `hidden` has as many layers, and none is wider.

    Each keeps the units that best explain the next, whose weights are then fitted to those.
    """
    wide = np.clip((observations - dense.mean) * dense.scale, -dense.clip, dense.clip)
    narrow, layers = _with_ones(wide), []
    weights, biases = dense.layers[0]
    layer = np.vstack([weights.T, biases])
    for width, (before, after) in zip(hidden, pairwise(dense.layers), strict=True):
        wide = np.maximum(wide @ before[0].T + before[1], 0)
        units, wanted = _with_ones(np.maximum(narrow @ layer, 0)), wide @ after[0].T + after[1]
        kept, next_layer = _best_units(units, wanted, width)
        layers.append(layer[:, kept[:-1]])
        narrow, layer = units[:, kept], next_layer
    return [*layers, layer]


def _best_units(units: Floats, wanted: Floats, count: int) -> tuple[list[int], Floats]:
    """By backward elimination. The last unit is the bias's, and stays."""
    gram = units.T @ units + RIDGE * len(units) * np.eye(units.shape[1])
    kept, moments = list(range(units.shape[1])), units.T @ wanted
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        weights = inverse @ moments[kept]
        if len(kept) == count + 1:
            return kept, weights
        added_errors = np.square(weights).sum(axis=1) / inverse.diagonal()
        del kept[added_errors[:-1].argmin()]


def _with_ones(units: Floats) -> Floats:
    return np.column_stack([units, np.ones(len(units))])
