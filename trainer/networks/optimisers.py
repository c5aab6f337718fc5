"""Adam, which may work along the principal axes of each layer's inputs.

That is a one-sided SOAP (Vyas et al., 2024). A rig's observations are strongly correlated, and
plain Adam crawls along their differences.
"""

import math
from typing import NamedTuple

import numpy as np

from sim.compiling import compiled
from trainer.networks.layers import Arrays, Layers, matrix, orthonormalise, zero_layers
from trainer.networks.mirror import NO_MIRROR, Mirror, symmetrise
from trainer.networks.products import NO_LEAST, ONE, ZERO, Indices, Singles, add_products, multiply

EPSILON = 1e-8
MEAN_DECAY, SQUARE_DECAY, WHITENED_SQUARE_DECAY = 0.9, 0.999, 0.99
COVARIANCE_DECAY = 0.95
STEPS_PER_ROTATION, POWER_ITERATIONS = 16, 2  # of the axes
LEAST_VARIANCE = 1e-7  # along an axis, as a share of all: float32 holds no finer one


class Whitening(NamedTuple):
    """A square for each layer, or for none."""

    axes: Singles  # in rows, from the least variance to the most
    covariances: Singles  # of the gradients
    layout: Indices
    rotated: Singles  # room for the gradient along the axes


class Adam(NamedTuple):
    layers: Layers
    steps: Indices  # one number
    mean: Singles
    square: Singles
    whitening: Whitening
    mirror: Mirror

    def arrays(self) -> Arrays:
        if not len(self.mean):  # as for the log_std of choices
            return {}
        moments: Arrays = {"steps": self.steps, "mean": self.mean, "square": self.square}
        axes, covariances, *_ = self.whitening
        return moments | ({"axes": axes, "covariances": covariances} if len(axes) else {})


def new_adam(layers: Layers, whiten: bool = False, mirror: Mirror = NO_MIRROR) -> Adam:
    """With a mirror, it makes the layers symmetric and keeps them so."""
    squares = zero_layers([(rows - 1, rows) for rows in layers.layout[:, 1] if whiten])
    for axes in squares.matrices():
        np.fill_diagonal(axes, 1.0)
    mean, square, rotated = np.zeros((3, len(layers.values)), np.float32)
    whitening = Whitening(squares.values, squares.gradient, squares.layout, rotated)
    if len(mirror.twins):
        symmetrise(mirror, layers.values)
    return Adam(layers, np.zeros(1, np.int64), mean, square, whitening, mirror)


@compiled
def step(adam: Adam, rate: float, max_norm: float) -> None:
    """Clears the gradient too."""
    (values, gradient, layout), (axes, covariances, squares, rotated) = adam.layers, adam.whitening
    adam.steps[0] += 1
    symmetrise(adam.mirror, gradient)
    if max_norm < math.inf:
        _clip(gradient, max_norm)
    for depth in range(len(squares)):
        its_axes, covariance = matrix(axes, squares, depth), matrix(covariances, squares, depth)
        plain, along = matrix(gradient, layout, depth), matrix(rotated, layout, depth)
        _scale(covariance.reshape(-1), COVARIANCE_DECAY)
        add_products(covariance, plain, plain, plain.shape[1])
        if adam.steps[0] % STEPS_PER_ROTATION == 1:
            mean = matrix(adam.mean, layout, depth)
            multiply(along, its_axes.T, mean, plain.shape[1], NO_LEAST)
            _rotate(its_axes, covariance)
            multiply(mean, its_axes, along, plain.shape[1], NO_LEAST)
        multiply(along, its_axes, plain, plain.shape[1], NO_LEAST)
    if len(squares):
        _to_adam_step(rotated, adam.mean, adam.square, adam.steps[0], rate, WHITENED_SQUARE_DECAY)
    else:
        _to_adam_step(gradient, adam.mean, adam.square, adam.steps[0], rate, SQUARE_DECAY)
    for depth in range(len(squares)):
        plain, along = matrix(gradient, layout, depth), matrix(rotated, layout, depth)
        multiply(plain, matrix(axes, squares, depth).T, along, plain.shape[1], NO_LEAST)
    for i in range(len(values)):
        values[i] -= gradient[i]
        gradient[i] = ZERO
    symmetrise(adam.mirror, values)  # whitened steps stray a little


def _clip(gradient: Singles, max_norm: float) -> None:
    total = ZERO
    for i in range(len(gradient)):
        total += gradient[i] * gradient[i]
    if math.sqrt(total) > max_norm:
        _scale(gradient, max_norm / math.sqrt(total))


def _scale(numbers: Singles, factor: float) -> None:
    for i in range(len(numbers)):
        numbers[i] *= np.float32(factor)


def _to_adam_step(
    gradient: Singles, mean: Singles, square: Singles, steps: int, rate: float, decay: float
) -> None:
    root_bias = math.sqrt(1 - decay ** float(steps))
    corrected_rate = np.float32(rate * root_bias / (1 - MEAN_DECAY ** float(steps)))
    least, share = np.float32(EPSILON * root_bias), np.float32(1 - decay)
    for i in range(len(gradient)):
        mean[i] += (ONE - np.float32(MEAN_DECAY)) * (gradient[i] - mean[i])
        square[i] += share * (gradient[i] * gradient[i] - square[i])
        gradient[i] = corrected_rate * mean[i] / (np.sqrt(square[i]) + least)


def _rotate(axes: Singles, covariance: Singles) -> None:
    """Towards the eigenvectors, by orthogonal iteration: they have moved little since last time."""
    size, trace = len(axes), 0.0
    for i in range(size):
        trace += covariance[i, i]
    if not 0 < trace < math.inf:
        return
    turned, row = np.empty((size, size)), np.empty(size)
    for _ in range(POWER_ITERATIONS):
        for i in range(size):
            for j in range(size):
                row[j] = LEAST_VARIANCE * trace * axes[i, j]
            for k in range(size):
                along = np.float64(axes[i, k])
                for j in range(size):
                    row[j] += along * covariance[k, j]
            for j in range(size):
                turned[j, i] = row[j]
        orthonormalise(turned)
        for i in range(size):
            for j in range(size):
                axes[i, j] = turned[j, i]
