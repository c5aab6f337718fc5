"""The actor and the critic. Each normalises its own input, so that an export cannot forget to."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from runtime.policy.interface import Interface


class Normaliser(nn.Module):
    """Running mean and spread of all that it has been shown."""

    CLIP = 5.0
    MIN_VARIANCE = 1e-6

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    @property
    def scale(self) -> Tensor:
        return (self.variance + self.MIN_VARIANCE).rsqrt()

    def update(self, batch: Tensor) -> None:
        """`batch` is (samples, size)."""
        self.count += len(batch)
        share = len(batch) / int(self.count)
        variance, mean = torch.var_mean(batch, dim=0, correction=0)
        shift = mean - self.mean
        self.mean += share * shift
        self.variance += share * (variance - self.variance + (1 - share) * shift**2)

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) * self.scale).clamp(-self.CLIP, self.CLIP)


def mlp(sizes: Sequence[int], last_gain: float, generator: torch.Generator) -> nn.Sequential:
    """ReLU, because a microcontroller can afford it."""
    layers: list[nn.Module] = []
    for depth, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
        with torch.random.fork_rng(devices=[]):  # leaves the caller's random numbers alone
            linear = nn.Linear(inputs, outputs)
        gain = last_gain if depth == len(sizes) else math.sqrt(2)
        nn.init.orthogonal_(linear.weight, gain, generator)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class Actor(nn.Module):
    """Called, it gives what is deployed. Its methods take `heads`, which the body gives."""

    def __init__(
        self, inputs: int, hidden: Sequence[int], heads: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.normaliser = Normaliser(inputs)
        self.body = mlp([inputs, *hidden, heads], 0.01, generator)

    def heads(self, observations: Tensor) -> Tensor:
        return self.body(self.normaliser(observations))

    @abstractmethod
    def sample(self, heads: Tensor, generator: torch.Generator) -> Tensor:
        """(..., motors)"""

    @abstractmethod
    def log_probability(self, heads: Tensor, actions: Tensor) -> Tensor:
        """Up to a constant, which cancels in every ratio. Takes (..., motors), gives (...)."""

    @abstractmethod
    def entropy(self, heads: Tensor) -> Tensor:
        """Its mean, up to a constant."""

    @abstractmethod
    def mirrored(self, rows: Tensor) -> Tensor:
        """Reorders or negates (heads, ...) as reversing every motor would."""


class GaussianActor(Actor):
    """Deployed as its mean, clipped."""

    def __init__(
        self, inputs: int, hidden: Sequence[int], motors: int, generator: torch.Generator
    ) -> None:
        super().__init__(inputs, hidden, motors, generator)
        self.log_std = nn.Parameter(torch.full((motors,), math.log(0.5)))

    def sample(self, heads: Tensor, generator: torch.Generator) -> Tensor:
        return heads + self.log_std.exp() * torch.randn(heads.shape, generator=generator)

    def log_probability(self, heads: Tensor, actions: Tensor) -> Tensor:
        z = (actions - heads) * (-self.log_std).exp()
        return (-0.5 * z**2 - self.log_std).sum(-1)

    def entropy(self, heads: Tensor) -> Tensor:
        return self.log_std.sum()

    def mirrored(self, rows: Tensor) -> Tensor:
        return -rows

    def forward(self, observations: Tensor) -> Tensor:
        return self.heads(observations).clamp(-1.0, 1.0)


class ChoosingActor(Actor):
    """Has a logit for each choice of each motor, and is deployed as the likeliest."""

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int],
        motors: int,
        choices: int,
        generator: torch.Generator,
    ) -> None:
        super().__init__(inputs, hidden, motors * choices, generator)
        self.shape = motors, choices

    def sample(self, heads: Tensor, generator: torch.Generator) -> Tensor:
        gumbel = -torch.empty_like(heads).exponential_(generator=generator).log()
        return (heads + gumbel).unflatten(-1, self.shape).argmax(-1)

    def log_probability(self, heads: Tensor, actions: Tensor) -> Tensor:
        logs = heads.unflatten(-1, self.shape).log_softmax(-1)
        return logs.gather(-1, actions.long()[..., None]).sum((-1, -2))

    def entropy(self, heads: Tensor) -> Tensor:
        logs = heads.unflatten(-1, self.shape).log_softmax(-1)
        return -(logs.exp() * logs).sum((-1, -2)).mean()

    def mirrored(self, rows: Tensor) -> Tensor:
        return rows.unflatten(0, self.shape).flip(1).flatten(0, 1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.heads(observations).unflatten(-1, self.shape).argmax(-1)


def new_actor(interface: Interface, hidden: Sequence[int], generator: torch.Generator) -> Actor:
    inputs, motors = len(interface.features), len(interface.outputs)
    if interface.choices:
        return ChoosingActor(inputs, hidden, motors, interface.choices, generator)
    return GaussianActor(inputs, hidden, motors, generator)


class Critic(nn.Module):
    def __init__(self, inputs: int, hidden: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.normaliser = Normaliser(inputs)
        self.body = mlp([inputs, *hidden, 1], 1.0, generator)

    def forward(self, states: Tensor) -> Tensor:
        return self.body(self.normaliser(states)).squeeze(-1)


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain nothing from more, and one keeps sums in a fixed order."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
