"""Brings each input of a network to a mean of 0 and a variance of 1."""

import numpy as np

from runtime.util.arrays import Floats
from sim.compiling import compiled
from trainer.networks.layers import Arrays
from trainer.networks.products import Singles

CLIP, MIN_VARIANCE = 5.0, 1e-6


class Normaliser:
    """Running mean and variance of all its batches. It takes the first `size` of wider inputs."""

    def __init__(self, size: int) -> None:
        self.mean, self.variance = np.zeros(size, np.float32), np.ones(size, np.float32)
        self.count = np.zeros((), np.int64)

    @property
    def scale(self) -> Singles:
        return 1 / np.sqrt(self.variance + MIN_VARIANCE)

    @property
    def root_mean_square(self) -> Singles:
        return np.sqrt(self.variance + self.mean**2 + MIN_VARIANCE)

    def update(self, batch: Singles, signs: Singles | None = None) -> None:
        """`batch` is (..., size). With `signs`, it takes in the batch's mirror image too."""
        flat, (mean, square) = self._flat(batch), np.zeros((2, len(self.mean)))
        _add_moments(flat, mean, square)
        if signs is not None:
            mean *= signs[: len(mean)] > 0
        self.count += (added := len(flat) * (1 if signs is None else 2))
        share, shift = added / int(self.count), mean - self.mean
        variance = np.maximum(square - mean**2, 0)
        self.mean += share * shift
        self.variance += share * (variance - self.variance + (1 - share) * shift**2)

    def __call__(self, x: Singles) -> Singles:
        flat = self._flat(x)
        result = np.empty((len(flat), len(self.mean)), np.float32)
        _normalise(flat, self.mean, self.scale, result)
        return result.reshape(*x.shape[:-1], len(self.mean))

    def arrays(self) -> Arrays:
        return {"mean": self.mean, "variance": self.variance, "count": self.count}

    def _flat(self, x: Singles) -> Singles:
        assert x.shape[-1] >= len(self.mean)  # compiled code checks no bounds
        return np.ascontiguousarray(x, np.float32).reshape(-1, x.shape[-1])


@compiled
def _add_moments(batch: Singles, mean: Floats, square: Floats) -> None:
    each = 1 / len(batch)
    for row in range(len(batch)):
        for i in range(len(mean)):
            share = each * batch[row, i]
            mean[i] += share
            square[i] += share * batch[row, i]


@compiled
def _normalise(x: Singles, mean: Singles, scale: Singles, result: Singles) -> None:
    clip = np.float32(CLIP)
    for row in range(len(x)):
        for i in range(len(mean)):
            z = (x[row, i] - mean[i]) * scale[i]
            result[row, i] = -clip if z < -clip else clip if z > clip else z
