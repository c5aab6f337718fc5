"""The shapes and the weights of a CNN and of an RNN. `autograd` runs them, with torch."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from trainer.networks.layers import RELU_GAIN, Arrays, orthogonal_layers

RnnKind = Literal["gru", "lstm"]


class Window(NamedTuple):
    kernel: int
    stride: int
    pad: int


class CnnEncoder:
    """From images of bytes, (..., height, width, channels), to `size` features.

    A convolution's inputs are its channels, then rows, then columns. The last layer is linear.
    """

    # Channels, kernel and stride. The first is the network of Mnih et al. (2015), for Atari.
    LARGE = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
    MEDIUM = ((16, 4, 2), (32, 4, 2))
    SMALL = ((16, 3, 1), (32, 3, 1))

    def __init__(self, shape: Sequence[int], brightest: int, rng: np.random.Generator) -> None:
        self.brightest = brightest
        *sides, channels = shape
        plan = self.LARGE if min(sides) >= 64 else self.MEDIUM if min(sides) >= 16 else self.SMALL
        self.is_large = plan is self.LARGE
        self.size = 512 if self.is_large else 128
        pad, shapes = 0 if self.is_large else 1, []  # a small image has no edge to spare
        self.windows = [Window(kernel, stride, pad) for _, kernel, stride in plan]
        for outputs, kernel, stride in plan:
            shapes.append((channels * kernel**2, outputs))
            channels, sides = outputs, [(side + 2 * pad - kernel) // stride + 1 for side in sides]
        shapes.append((channels * math.prod(sides), self.size))
        self.layers = orthogonal_layers(shapes, [RELU_GAIN] * len(shapes), rng)

    def arrays(self) -> Arrays:
        return self.layers.arrays()


class Rnn:
    """A GRU or an LSTM. Its state is one row of numbers: an LSTM's output, and then its cell.

    Its layers lead to its gates, in torch's order, from its inputs and from its last output.
    """

    def __init__(self, kind: RnnKind, inputs: int, size: int, rng: np.random.Generator) -> None:
        self.kind, self.size = kind, size
        self.state_size, gates = (size, 3 * size) if kind == "gru" else (2 * size, 4 * size)
        self.layers = orthogonal_layers([(inputs, gates), (size, gates)], [1.0, 1.0], rng)
        # The second gate of both keeps the state, and begins mostly open.
        self.layers.matrices()[1][-1, size : 2 * size] = 1.0

    def arrays(self) -> Arrays:
        return self.layers.arrays()
