"""Kronecker-factored approximate curvature (Martens and Grosse, 2015), with a trust region.

A layer's block of the Fisher matrix is taken to be the Kronecker product of two small ones: the
second moments of its inputs, and those of a log-likelihood's gradient by its outputs.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trainer.networks.autograd import Pass
from trainer.networks.layers import Arrays, Layers

LOG_STD_FISHER = 2.0  # of a Gaussian's log standard deviation, exactly


class Kfac:
    """Natural gradient descent, whose steps keep within `max_kl` by its own Fisher matrix.

    A layer with no inputs must be a log_std, and come last.
    """

    DECAY = 0.95  # of the factors, at each step
    STEPS_PER_INVERSION = 10

    def __init__(self, networks: Sequence[Layers], max_kl: float, damping: float) -> None:
        self._max_kl, self._damping, self._steps = max_kl, damping, np.zeros(1, np.int64)
        self._values = [torch.from_numpy(m) for each in networks for m in each.matrices()]
        self._gradients = [torch.from_numpy(m) for n in networks for m in n.matrices(n.gradient)]
        self._factors = [
            [torch.zeros(size, size) for size in layer.shape]
            for layer in self._values
            if len(layer) > 1
        ]
        self._eigen: list[list[tuple[Tensor, Tensor]]] = []
        self._moves: list[Tensor] = []

    def update_factors(self, passes: Sequence[Pass], d_outputs: Sequence[Tensor]) -> None:
        """`d_outputs` is the gradient of each sample's log-likelihood, at a draw from the model."""
        share = max(1 - self.DECAY, 1 / (int(self._steps[0]) + 1))
        for factors, (x, _, window), d in zip(self._factors, passes, d_outputs, strict=True):
            samples = len(x)
            if window:  # each place is a sample (Grosse and Martens, 2016)
                x = functional.unfold(x, window.kernel, 1, window.pad, window.stride)
                x, d = x.mT.flatten(0, 1), d.flatten(2).mT.flatten(0, 1)
            x = functional.pad(x.detach(), (0, 1), value=1.0)  # the bias's input
            factors[0].lerp_((x.T @ x).cpu() / len(x), share)
            factors[1].lerp_((d.T @ d).cpu() / samples, share)

    def step(self, rate: float) -> None:
        """Clears the gradient too."""
        self._steps += 1
        if not self._eigen or self._steps[0] % self.STEPS_PER_INVERSION == 0:
            self._eigen = [list(map(_eigen, pair)) for pair in self._factors]
        naturals = [gradient / (LOG_STD_FISHER + self._damping) for gradient in self._gradients]
        for depth, ((of_inputs, inputs), (of_outputs, outputs)) in enumerate(self._eigen):
            curvature = torch.outer(of_inputs, of_outputs) + self._damping
            along_axes = inputs.T @ self._gradients[depth] @ outputs / curvature
            naturals[depth] = inputs @ along_axes @ outputs.T
        # A whole step d = F^-1 g would change the model by a KL divergence of d F d / 2.
        pairs = zip(naturals, self._gradients, strict=True)
        share = self._share(abs(sum(float((d * g).sum()) for d, g in pairs)) / 2, rate)
        self._moves = [share * natural for natural in naturals]
        for values, gradient, move in zip(self._values, self._gradients, self._moves, strict=True):
            values.sub_(move)
            gradient.zero_()

    def shorten(self, measured_kl: float) -> None:
        """Takes back as much of the last step as brings it within `max_kl`.

        The factors leave out how layers act together, and may promise far too small a change.
        """
        for values, move in zip(self._values, self._moves, strict=True):
            values.add_(move * (1 - self._share(measured_kl, 1.0)))

    def _share(self, kl: float, most: float) -> float:
        return min(math.sqrt(self._max_kl / kl), most) if kl else most

    def arrays(self) -> Arrays:
        return {"steps": self._steps} | {
            f"{depth}.{side}": factor.numpy()
            for depth, pair in enumerate(self._factors)
            for side, factor in zip(("inputs", "outputs"), pair, strict=True)
        }


def _eigen(factor: Tensor) -> tuple[Tensor, Tensor]:
    """In single precision it may not converge. A run that has diverged is reported elsewhere."""
    values, vectors = torch.linalg.eigh(factor.nan_to_num().double())
    return values.clamp(min=0).to(factor.dtype), vectors.to(factor.dtype)
