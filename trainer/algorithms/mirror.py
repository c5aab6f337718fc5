"""Mirror symmetry, for a task that looks the same with every joint and motor reversed.

Hidden units come in pairs, the first with the last and so on, that swap when the input is
mirrored. So each sample teaches both sides, and the network stays a plain one to export.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn


@torch.no_grad()
def symmetrise(
    body: nn.Sequential,
    signs: Tensor,
    mirrored: Callable[[Tensor], Tensor],
    part: Callable[[Tensor], Tensor],
) -> None:
    """Averages a `part` of each parameter, its value or its gradient, with its mirror image.

    `signs` says what mirroring does to each input: -1 or 1. `mirrored` does it to the outputs.
    """
    layers = [layer for layer in body if isinstance(layer, nn.Linear)]
    for layer in layers:
        weight, bias = part(layer.weight), part(layer.bias)
        image = weight * signs if layer is layers[0] else weight.flip(1)
        last = layer is layers[-1]
        weight.lerp_(mirrored(image) if last else image.flip(0), 0.5)
        bias.lerp_(mirrored(bias) if last else bias.flip(0), 0.5)
