"""The actors and the critic. Each normalises its own input, so that an export cannot forget to."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor, nn

from trainer.networks.layers import CnnEncoder, Normaliser, Rnn, RnnKind, mlp
from trainer.networks.spaces import Spaces

RnnShape = tuple[RnnKind, int]  # with its size


class Actor(nn.Module):
    """Observation -> normaliser or CNN encoder -> RNN, if any -> body -> heads -> action."""

    def __init__(
        self, spaces: Spaces, hidden: Sequence[int], rng: Generator, rnn: RnnShape | None = None
    ) -> None:
        super().__init__()
        self.spaces, shape = spaces, spaces.observation_shape
        self.normaliser = Normaliser(0 if spaces.is_image else shape[0])
        # `eyes` and `memory` are the keys of `cnn` and `rnn` in a checkpoint.
        self.eyes = CnnEncoder(shape, spaces.brightest, rng) if spaces.is_image else None
        encoded = self.cnn.size if self.cnn else shape[0]
        self.memory = Rnn(rnn[0], encoded, rnn[1], rng) if rnn else None
        self.features = encoded + (self.rnn.size if self.rnn else 0)
        self.body = mlp([self.features, *hidden, self.head_count()], 0.01, rng)

    @property
    def cnn(self) -> CnnEncoder | None:
        return self.eyes

    @property
    def rnn(self) -> Rnn | None:
        return self.memory

    def head_count(self) -> int:
        return self.spaces.outputs

    def encode(self, observations: Tensor) -> Tensor:
        return self.cnn(observations) if self.cnn else self.normaliser(observations)

    def with_rnn_output(self, encoded: Tensor, state: Tensor) -> Tensor:
        """The body sees the present directly, so that the RNN need hold only the past."""
        assert self.rnn
        return torch.cat([encoded, state[..., : self.rnn.size]], -1)

    def forward(self, observations: Tensor) -> Tensor:
        """What is deployed, unless it is recurrent."""
        return self.best(self.body(self.encode(observations)))

    def set_std(self, std: float) -> None:
        """The standard deviation of its samples, whatever it observes."""

    @abstractmethod
    def best(self, heads: Tensor) -> Tensor:
        """(..., outputs)"""

    @abstractmethod
    def sample(self, heads: Tensor, generator: Generator) -> Tensor:
        """(..., outputs). The generator is on the CPU, wherever the heads are."""


class GaussianActor(Actor):
    """Deployed as its mean, clipped."""

    def __init__(self, spaces: Spaces, *layers: Any) -> None:
        super().__init__(spaces, *layers)
        self.log_std = nn.Parameter(torch.zeros(spaces.outputs))

    def set_std(self, std: float) -> None:
        nn.init.constant_(self.log_std, math.log(std))

    def best(self, heads: Tensor) -> Tensor:
        return heads.clamp(-1.0, 1.0)

    def sample(self, heads: Tensor, generator: Generator) -> Tensor:
        return heads + self.log_std.exp() * _noise(heads, generator)

    def log_probability(self, heads: Tensor, actions: Tensor) -> Tensor:
        """Up to a constant, which cancels in every ratio. Takes (..., outputs), gives (...)."""
        z = (actions - heads) * (-self.log_std).exp()
        return (-0.5 * z**2 - self.log_std).sum(-1)

    def gradient(self, heads: Tensor, actions: Tensor, weights: Tensor, entropy: float) -> Tensor:
        """By the heads, of the weighted log probabilities plus `entropy` times the mean entropy.

        Takes (samples, ...). It also sets the gradient of `log_std`.
        """
        precision = (-self.log_std).exp()
        z = (actions - heads) * precision
        assert self.log_std.grad is not None
        self.log_std.grad.copy_(weights @ (z * z - 1) + entropy)
        return z * precision * weights[:, None]

    def mirrored(self, rows: Tensor) -> Tensor:
        """Changes (heads, ...) as reversing every motor would."""
        return -rows


class CategoricalActor(Actor):
    """Has a head for each choice of each output, and is deployed as the highest."""

    def head_count(self) -> int:
        return self.spaces.outputs * self.spaces.choices

    def by_output(self, heads: Tensor) -> Tensor:
        heads = heads.unflatten(-1, (self.spaces.outputs, self.spaces.choices))
        return heads + heads.new_tensor(self.spaces.choice_mask) if self.spaces.sizes else heads

    def best(self, heads: Tensor) -> Tensor:
        return self.by_output(heads).argmax(-1)

    def sample(self, heads: Tensor, generator: Generator) -> Tensor:
        gumbel = -torch.empty(heads.shape).exponential_(generator=generator).log()
        return self.best(heads + gumbel.to(heads.device))

    def log_probability(self, heads: Tensor, actions: Tensor) -> Tensor:
        logs = self.by_output(heads).log_softmax(-1)
        return logs.gather(-1, actions.long()[..., None]).sum((-1, -2))

    def gradient(self, heads: Tensor, actions: Tensor, weights: Tensor, entropy: float) -> Tensor:
        """As a Gaussian actor's."""
        logs = self.by_output(heads).log_softmax(-1)
        probabilities = logs.exp()
        d_entropy = probabilities * ((probabilities * logs).sum(-1, keepdim=True) - logs)
        chosen = torch.zeros_like(logs).scatter_(-1, actions.long()[..., None], 1.0)
        d_logs = weights[:, None, None] * (chosen - probabilities)
        return (d_logs + entropy / len(heads) * d_entropy).flatten(1)

    def mirrored(self, rows: Tensor) -> Tensor:
        return rows.unflatten(0, (self.spaces.outputs, -1)).flip(1).flatten(0, 1)


class Draw(NamedTuple):
    actions: Tensor
    log_probabilities: Tensor
    offsets: Tensor  # from the means, before tanh
    free: Tensor  # log_std is within its range


class SquashedActor(Actor):
    """A Gaussian through tanh. Its heads are the means, and then the log standard deviations."""

    LOG_STD_RANGE = (-6.0, 2.0)

    def head_count(self) -> int:
        return 2 * self.spaces.outputs

    def set_std(self, std: float) -> None:
        last, log_stds = self.body[-1], slice(self.spaces.outputs, None)
        assert isinstance(last, nn.Linear)
        last.weight.data[log_stds], last.bias.data[log_stds] = 0.0, math.log(std)

    def best(self, heads: Tensor) -> Tensor:
        return heads[..., : self.spaces.outputs].tanh()

    def sample(self, heads: Tensor, generator: Generator) -> Tensor:
        return self.draw(heads, generator).actions

    def draw(self, heads: Tensor, generator: Generator) -> Draw:
        mean, log_std = heads.chunk(2, -1)
        bounded, noise = log_std.clamp(*self.LOG_STD_RANGE), _noise(mean, generator)
        offsets = bounded.exp() * noise
        raw = mean + offsets
        # The log of tanh's derivative is 2 * (log(2) - raw - softplus(-2 * raw)).
        logs = 2 * (raw + nn.functional.softplus(-2 * raw)) - 0.5 * noise * noise - bounded
        constant = self.spaces.outputs * math.log(4 * math.sqrt(math.tau))
        return Draw(raw.tanh(), logs.sum(-1) - constant, offsets, bounded == log_std)

    def gradient(self, draw: Draw, d_actions: Tensor, d_logs: Tensor) -> Tensor:
        """Of a loss by the heads, from those by a draw's actions and log probabilities."""
        actions = draw.actions
        d_raw = d_actions * (1 - actions * actions) + 2 * d_logs * actions
        return torch.cat([d_raw, (d_raw * draw.offsets - d_logs) * draw.free], -1)


def _noise(like: Tensor, generator: Generator) -> Tensor:
    return torch.randn(like.shape, generator=generator).to(like.device)


def new_actor(
    spaces: Spaces, hidden: Sequence[int], rng: Generator, rnn: RnnShape | None = None
) -> GaussianActor | CategoricalActor:
    kind = CategoricalActor if spaces.choices else GaussianActor
    return kind(spaces, hidden, rng, rnn)


class Critic(nn.Module):
    """Its body takes a normalised state, and then any features that it shares with an actor."""

    def __init__(self, states: int, shared: int, hidden: Sequence[int], generator: Generator):
        super().__init__()
        self.normaliser = Normaliser(states)
        self.body = mlp([states + shared, *hidden, 1], 0.05, generator)


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain nothing from more, and one keeps sums in a fixed order."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
