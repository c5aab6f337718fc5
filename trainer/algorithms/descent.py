"""Gradient descent for networks so small that torch's bookkeeping would outweigh their sums."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

BETAS, EPSILON = (0.9, 0.999), 1e-8


class Adam:
    """It moves its parameters into one tensor, and their gradients into another.

    So a step is a handful of operations, however many layers there are.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float) -> None:
        self.rate, self._parameters, self._steps = rate, list(parameters), 0
        self.values = torch.cat([each.detach().flatten() for each in self._parameters])
        self.gradient, self._mean, self._square = (torch.zeros_like(self.values) for _ in range(3))
        shares = self._parameters, self._split(self.values), self._split(self.gradient)
        for parameter, value, gradient in zip(*shares, strict=True):
            parameter.data, parameter.grad = value, gradient

    def step(self, max_norm: float = math.inf) -> None:
        """Clears the gradient too."""
        gradient, self._steps = self.gradient, self._steps + 1
        if max_norm < math.inf:
            gradient.mul_((max_norm / gradient.norm()).clamp_(max=1))
        self._mean.lerp_(gradient, 1 - BETAS[0])
        self._square.lerp_(gradient.square_(), 1 - BETAS[1])
        of_mean, of_spread = 1 - BETAS[0] ** self._steps, (1 - BETAS[1] ** self._steps) ** 0.5
        spread = torch.sqrt(self._square, out=gradient).add_(EPSILON * of_spread)
        self.values.addcdiv_(self._mean, spread, value=-self.rate * of_spread / of_mean)
        gradient.zero_()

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

    def _split(self, whole: Tensor) -> list[Tensor]:
        parts = whole.split([each.numel() for each in self._parameters])
        return [part.view_as(each) for part, each in zip(parts, self._parameters, strict=True)]


class Backprop:
    """Both passes through linear layers with ReLUs between them, without autograd.

    A weight is (outputs, inputs), or (networks, inputs, outputs) for several side by side. A slope
    is the gradient of a loss with respect to what a layer gave. Make it after the optimiser.
    """

    def __init__(self, weights: Sequence[Tensor], biases: Sequence[Tensor]) -> None:
        single = weights[0].ndim == 2
        self._affine: Callable[..., Tensor] = torch.addmm if single else torch.baddbmm
        self._product: Callable[..., Tensor] = torch.mm if single else torch.bmm
        pairs = list(zip(weights, biases, strict=True))
        self._layers = [(w.detach().T if single else w.detach(), b.detach()) for w, b in pairs]
        self._transposed = [weight.mT for weight, _ in self._layers]
        self._gradients = [
            (w.grad.T if single else w.grad, b.grad.view(*b.shape[:-2], -1))
            for w, b in pairs
            if w.grad is not None and b.grad is not None
        ]
        self._inputs: list[Tensor] = []

    @classmethod
    def of(cls, body: nn.Sequential) -> "Backprop":
        layers = [layer for layer in body if isinstance(layer, nn.Linear)]
        return cls([layer.weight for layer in layers], [layer.bias for layer in layers])

    def __call__(self, x: Tensor) -> Tensor:
        """`x` is (samples, inputs), or (networks, samples, inputs)."""
        self._inputs, x = [], x.detach()
        for weight, bias in self._layers:
            self._inputs.append(x.relu_() if self._inputs else x)
            x = self._affine(bias, x, weight)
        return x

    def back(self, slopes: Tensor, learn: bool = True) -> Tensor:
        """Follows the last call, once. Sets the gradients if it is to `learn`.

        Returns the first layer's slopes, which `to_inputs` takes further.
        """
        for depth in reversed(range(len(self._layers))):
            x = self._inputs.pop()
            if learn:
                self._product(x.mT, slopes, out=self._gradients[depth][0])
                torch.sum(slopes, -2, out=self._gradients[depth][1])
            if depth:
                slopes = self._product(slopes, self._transposed[depth]).mul_(x.sign_())
        return slopes

    def to_inputs(self, slopes: Tensor) -> Tensor:
        return self._product(slopes, self._transposed[0])
