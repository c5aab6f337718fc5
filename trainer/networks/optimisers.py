"""Optimisers for networks so small that the bookkeeping of torch's would outweigh their sums."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

EPSILON = 1e-8


class Optimiser(ABC):
    """It moves its parameters into one tensor, and their gradients into another.

    So a step is a handful of operations, however many layers there are.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float) -> None:
        self.rate, self._parameters, self._steps = rate, list(parameters), 0
        self.values = self._parameters[0].new_zeros(sum(map(torch.numel, self._parameters)))
        self.gradient = torch.zeros_like(self.values)
        shares = self._parameters, self._split(self.values), self._split(self.gradient)
        for parameter, value, gradient in zip(*shares, strict=True):
            parameter.data, parameter.grad = value.copy_(parameter.detach()), gradient

    def step(self, max_norm: float = math.inf) -> None:
        """Clears the gradient too."""
        if max_norm < math.inf:
            norm = torch.linalg.vector_norm(self.gradient)
            self.gradient.mul_(norm.reciprocal_().mul_(max_norm).clamp_(max=1))
        self._steps += 1
        self._move()
        self.gradient.zero_()

    @abstractmethod
    def _move(self) -> None: ...

    @abstractmethod
    def stored(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, stored: dict[str, Any]) -> None: ...

    def _split(self, whole: Tensor) -> list[Tensor]:
        parts = whole.split([each.numel() for each in self._parameters])
        # A matrix lies by columns, so that a layer's bias follows it as one more.
        pairs = zip(parts, self._parameters, strict=True)
        return [x.view(p.shape[::-1]).T if p.ndim == 2 else x.view_as(p) for x, p in pairs]


class Adam(Optimiser):
    BETAS = (0.9, 0.999)

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float) -> None:
        super().__init__(parameters, rate)
        self._mean, self._square = torch.zeros_like(self.values), torch.zeros_like(self.values)

    def _move(self) -> None:
        self.values.sub_(self._adam_step(self.gradient))

    def _adam_step(self, gradient: Tensor) -> Tensor:
        """Written over the gradient."""
        self._mean.lerp_(gradient, 1 - self.BETAS[0])
        self._square.lerp_(gradient.square_(), 1 - self.BETAS[1])
        mean_bias, square_bias = (1 - beta**self._steps for beta in self.BETAS)
        rms = torch.sqrt(self._square, out=gradient).add_(EPSILON * square_bias**0.5)
        corrected_rate = self.rate * square_bias**0.5 / mean_bias
        return torch.div(self._mean, rms, out=gradient).mul_(corrected_rate)

    def stored(self) -> dict[str, Any]:
        """As torch's own Adam lays it out."""
        moments = zip(self._split(self._mean), self._split(self._square), strict=True)
        step = torch.tensor(float(self._steps))
        states = ({"step": step, "exp_avg": mean, "exp_avg_sq": square} for mean, square in moments)
        return {"state": dict(enumerate(states))}

    def restore(self, stored: dict[str, Any]) -> None:
        means, squares = self._split(self._mean), self._split(self._square)
        for index, state in stored["state"].items():
            self._steps = int(state["step"])
            means[index].copy_(state["exp_avg"])
            squares[index].copy_(state["exp_avg_sq"])


class WhitenedAdam(Adam):
    """Adam along the principal axes of each layer's inputs: a one-sided SOAP (Vyas et al., 2024).

    A rig's observations are strongly correlated, and plain Adam crawls along their differences.
    """

    BETAS = (0.9, 0.99)
    DECAY = 0.95  # of the gradients' covariance, at each step
    STEPS_PER_ROTATION = 16  # of the axes

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float) -> None:
        super().__init__(parameters, rate)
        self._rotated = torch.zeros_like(self.gradient)
        self._layers: list[_Layer] = []
        first = 0
        for weight, bias in itertools.pairwise(self._parameters):
            if weight.ndim == 2 and bias.shape == weight.shape[:1]:
                span, size = slice(first, first + weight.numel() + len(bias)), weight.shape[1] + 1
                wholes = self.gradient, self._rotated, self._mean
                gradient, rotated, mean = (whole[span].view(size, -1) for whole in wholes)
                axes = torch.eye(size, device=weight.device)
                self._layers.append(_Layer(gradient, rotated, mean, axes, torch.zeros_like(axes)))
            first += weight.numel()

    def _move(self) -> None:
        self._rotated.copy_(self.gradient)
        for gradient, rotated, mean, axes, covariance in self._layers:
            covariance.addmm_(gradient, gradient.T, beta=self.DECAY)
            if self._steps % self.STEPS_PER_ROTATION == 1 and covariance.isfinite().all():
                plain_mean = axes.T @ mean
                axes.copy_(torch.linalg.eigh(covariance.double()).eigenvectors.T)
                torch.mm(axes, plain_mean, out=mean)
            torch.mm(axes, gradient, out=rotated)
        self.gradient.copy_(self._adam_step(self._rotated))
        for gradient, rotated, _, axes, _ in self._layers:
            torch.mm(axes.T, rotated, out=gradient)
        self.values.sub_(self.gradient)

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"axes": [[each.axes, each.covariance] for each in self._layers]}

    def restore(self, stored: dict[str, Any]) -> None:
        super().restore(stored)
        for layer, (axes, covariance) in zip(self._layers, stored["axes"], strict=True):
            layer.axes.copy_(axes)
            layer.covariance.copy_(covariance)


class _Layer(NamedTuple):
    """The first three are (inputs + 1, outputs), and the others square."""

    gradient: Tensor
    rotated: Tensor
    mean: Tensor
    axes: Tensor  # in rows
    covariance: Tensor
