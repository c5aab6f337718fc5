"""Kronecker-factored approximate curvature (Martens and Grosse, 2015), with a trust region.

A layer's block of the Fisher matrix is taken to be the Kronecker product of two small ones: the
second moments of its inputs, and those of a log-likelihood's gradient by its outputs.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from trainer.networks.optimisers import Optimiser

Layer = nn.Linear | nn.Conv2d
Passes = dict[Layer, tuple[Tensor, Tensor]]  # each layer's inputs and outputs
LOG_STD_FISHER = 2.0  # of a Gaussian's log standard deviation, exactly


def layers_of(*networks: nn.Module) -> list[Layer]:
    return [each for network in networks for each in network.modules() if isinstance(each, Layer)]


@contextmanager
def recorded(layers: Iterable[Layer]) -> Iterator[Passes]:
    passes = Passes()

    def record(layer: Any, inputs: tuple[Tensor], outputs: Tensor) -> None:
        passes[layer] = inputs[0].detach(), outputs

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(record))
        yield passes


class Kfac(Optimiser):
    """Natural gradient descent, whose steps keep within `max_kl` by its own Fisher matrix.

    It takes those of `layers` whose weights it is given. Any other parameter must be a log_std.
    """

    DECAY = 0.95  # of the factors, at each step
    STEPS_PER_INVERSION = 10

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        layers: Iterable[Layer],
        rate: float,
        max_kl: float,
        damping: float,
    ) -> None:
        super().__init__(parameters, rate)
        self._max_kl, self._damping = max_kl, damping
        self._natural = torch.zeros_like(self.values)
        parts = zip(self._parameters, self._split(self._natural), strict=True)
        self._natural_of: dict[Tensor, Tensor] = dict(parts)
        self._factors = {
            layer: [self.values.new_zeros(size, size) for size in factor_sizes(layer)]
            for layer in layers
            if layer.weight in self._natural_of
        }
        self._eigen: dict[Layer, list[Any]] = {}

    def update_factors(self, passes: Passes, d_outputs: Mapping[Layer, Tensor]) -> None:
        """`d_outputs` is the gradient of each sample's log-likelihood, at a draw from the model."""
        share = max(1 - self.DECAY, 1 / (self._steps + 1))
        for layer, (of_inputs, of_outputs) in self._factors.items():
            x, d = passes[layer][0], d_outputs[layer]
            samples = len(x)
            if isinstance(layer, nn.Conv2d):  # each place is a sample (Grosse and Martens, 2016)
                shape: Any = layer.kernel_size, layer.dilation, layer.padding, layer.stride
                x = nn.functional.unfold(x, *shape).mT.flatten(0, 1)
                d = d.flatten(2).mT.flatten(0, 1)
            x = nn.functional.pad(x, (0, 1), value=1.0)  # the bias's input
            of_inputs.addmm_(x.T, x, beta=1 - share, alpha=share / len(x))
            of_outputs.addmm_(d.T, d, beta=1 - share, alpha=share / samples)

    def _move(self) -> None:
        if not self._eigen or self._steps % self.STEPS_PER_INVERSION == 0:
            self._eigen = {layer: list(map(_eigen, pair)) for layer, pair in self._factors.items()}
        torch.div(self.gradient, LOG_STD_FISHER + self._damping, out=self._natural)
        for layer, ((of_inputs, inputs), (of_outputs, outputs)) in self._eigen.items():
            assert layer.weight.grad is not None
            assert layer.bias is not None
            assert layer.bias.grad is not None
            gradient = torch.cat([layer.weight.grad.flatten(1), layer.bias.grad[:, None]], 1)
            curvature = torch.outer(of_outputs, of_inputs) + self._damping
            natural = outputs @ (outputs.T @ gradient @ inputs / curvature) @ inputs.T
            self._natural_of[layer.weight].copy_(natural[:, :-1].view(layer.weight.shape))
            self._natural_of[layer.bias].copy_(natural[:, -1])
        # A whole step d = F^-1 g would change the model by a KL divergence of d F d / 2.
        whole_kl = (self._natural @ self.gradient).abs() / 2
        self._natural *= (self._max_kl / whole_kl).sqrt().clamp(max=self.rate)
        self.values.sub_(self._natural)

    def shorten(self, measured_kl: Tensor) -> None:
        """Takes back as much of the last step as brings it within `max_kl`.

        The factors leave out how layers act together, and may promise far too small a change.
        """
        self.values.add_(self._natural * (1 - (self._max_kl / measured_kl).sqrt().clamp(max=1)))

    def stored(self) -> dict[str, Any]:
        return {"steps": self._steps, "state": list(self._factors.values())}

    def restore(self, stored: dict[str, Any]) -> None:
        self._steps = stored["steps"]
        for ours, theirs in zip(self._factors.values(), stored["state"], strict=True):
            for factor, values in zip(ours, theirs, strict=True):
                factor.copy_(values)


def factor_sizes(layer: Layer) -> tuple[int, int]:
    return layer.weight[0].numel() + 1, len(layer.weight)


def _eigen(factor: Tensor) -> tuple[Tensor, Tensor]:
    """In single precision it may not converge. A run that has diverged is reported elsewhere."""
    values, vectors = torch.linalg.eigh(factor.nan_to_num().double())
    return values.clamp(min=0).to(factor.dtype), vectors.to(factor.dtype)
