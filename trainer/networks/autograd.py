"""Layers as torch runs them, on any device, for what has no backward pass of its own.

The weights stay in NumPy, and `backward` adds to their gradient there. Importing torch takes
seconds, so only what needs this file imports it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from runtime.util import BadInput, one_line
from trainer.networks.encoders import CnnEncoder, Rnn, Window
from trainer.networks.layers import Layers
from trainer.networks.products import Singles


class Pass(NamedTuple):
    """Through one layer, before any ReLU."""

    inputs: Tensor
    outputs: Tensor
    window: Window | None = None  # of a convolution


def check_device(device: str) -> None:
    try:
        torch.ones(1, device=device).item()
    except Exception as error:  # torch has several for this
        raise BadInput(
            f"torch cannot use the device {device!r} ({one_line(error, 80)}); use cpu, or install "
            "a build of torch for it."
        ) from error


@contextmanager
def one_thread() -> Iterator[None]:
    """Small networks gain nothing from more, and one keeps sums in a fixed order."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def threads_for(cnn: CnnEncoder | None) -> Any:
    return nullcontext() if cnn and cnn.is_large else one_thread()


def on(device: str | torch.device, array: NDArray[Any]) -> Tensor:
    return torch.from_numpy(array).to(device)


def array_of(tensor: Tensor) -> NDArray[Any]:
    return tensor.detach().cpu().contiguous().numpy()


def dense(layers: Layers, x: Tensor, passes: list[Pass] | None = None) -> Tensor:
    """As an Mlp."""
    for depth, (weight, bias) in enumerate(_leaves(layers, x.device)):
        inputs = x.relu() if depth else x
        x = functional.linear(inputs, weight.T, bias)
        if passes is not None:
            passes.append(Pass(inputs, x))
    return x


def convolve(cnn: CnnEncoder, images: Tensor, passes: list[Pass] | None = None) -> Tensor:
    # The channels stay last in memory, which a CPU convolves faster.
    x = images.flatten(0, -4).permute(0, 3, 1, 2) / cnn.brightest
    leaves = _leaves(cnn.layers, x.device)
    for window, (weight, bias) in zip([*cnn.windows, None], leaves, strict=True):
        if window:
            kernels = weight.T.reshape(len(bias), -1, window.kernel, window.kernel)
            outputs = functional.conv2d(x, kernels, bias, window.stride, window.pad)
        else:
            outputs = torch.addmm(bias, x := x.flatten(1), weight)
        if passes is not None:
            passes.append(Pass(x, outputs, window))
        x = outputs.relu()
    return x.unflatten(0, images.shape[:-3])


def unroll(rnn: Rnn, inputs: Tensor, state: Tensor, starts: Tensor) -> Tensor:
    """The state after each of (steps, envs), cleared before each that starts an episode."""
    (of_inputs, input_bias), (of_state, state_bias) = _leaves(rnn.layers, inputs.device)
    weights, states = (of_inputs.T, of_state.T, input_bias, state_bias), []
    for now, kept in zip(inputs, ~starts[..., None], strict=True):
        if rnn.kind == "gru":
            state = torch.gru_cell(now, state * kept, *weights)
        else:
            state = torch.cat(torch.lstm_cell(now, (state * kept).chunk(2, -1), *weights), -1)
        states.append(state)
    return torch.stack(states)


def encode(
    cnn: CnnEncoder | None,
    rnn: Rnn | None,
    device: str,
    learning: bool,
    inputs: NDArray[Any],
    *past: Any,
) -> tuple[Singles, Singles | None, Callable[[Singles], None]]:
    """The fields of an actor's `Encoded`. `past` is an RNN's first state, and episode starts."""
    with threads_for(cnn), torch.set_grad_enabled(learning):
        features, states = convolve(cnn, on(device, inputs)) if cnn else on(device, inputs), None
        if rnn:
            states = unroll(rnn, features, *(on(device, part) for part in past))
            # The body sees the present directly, so that the RNN need hold only the past.
            features = torch.cat([features, states[..., : rnn.size]], -1)

    def backward(d_features: Singles) -> None:
        with threads_for(cnn):
            features.backward(on(device, d_features).reshape(features.shape))

    return array_of(features), None if states is None else array_of(states), backward


def _leaves(layers: Layers, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    """Each layer's weight, (inputs, outputs), and its bias."""

    def leaf(values: Singles, gradient: Singles) -> Tensor:
        tensor = on(device, values)
        if torch.is_grad_enabled():
            tensor.requires_grad_().register_post_accumulate_grad_hook(partial(_add_to, gradient))
        return tensor

    pairs = zip(layers.matrices(), layers.matrices(layers.gradient), strict=True)
    return [(leaf(values[:-1], d[:-1]), leaf(values[-1], d[-1])) for values, d in pairs]


def _add_to(gradient: Singles, leaf: Tensor) -> None:
    assert leaf.grad is not None
    torch.from_numpy(gradient).add_(leaf.grad.cpu())
    leaf.grad = None
