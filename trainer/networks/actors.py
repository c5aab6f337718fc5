"""The actors and the critic. Each normalises its own input, so that an export cannot forget to."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from trainer.networks.distributions import (
    LEAST_LOG_STD,
    MOST_LOG_STD,
    Distribution,
    set_d_heads,
    set_log_probabilities,
)
from trainer.networks.encoders import CnnEncoder, Rnn, RnnKind
from trainer.networks.layers import Layers, Module, zero_layers
from trainer.networks.mirror import NO_MIRROR, Mirror, mirror_of
from trainer.networks.mlp import new_mlp
from trainer.networks.normaliser import Normaliser
from trainer.networks.products import Indices, Singles
from trainer.networks.spaces import Spaces

RnnShape = tuple[RnnKind, int]  # with its size


class Encoded(NamedTuple):
    features: Singles  # what the body takes
    rnn_states: Singles | None = None  # after each step
    backward: Callable[[Singles], None] = lambda d_features: None  # to the encoders' gradients


class Actor(Module):
    """Observation -> normaliser or CNN encoder -> RNN, if any -> body -> heads -> action."""

    device = "cpu"  # torch's, for the CNN and the RNN

    def __init__(
        self, spaces: Spaces, hidden: Sequence[int], rng: Generator, rnn: RnnShape | None = None
    ) -> None:
        self.spaces, shape = spaces, spaces.observation_shape
        self.normaliser = Normaliser(0 if spaces.is_image else shape[0])
        self.cnn = CnnEncoder(shape, spaces.brightest, rng) if spaces.is_image else None
        encoded = self.cnn.size if self.cnn else shape[0]
        self.rnn = Rnn(rnn[0], encoded, rnn[1], rng) if rnn else None
        self.features = encoded + (self.rnn.size if self.rnn else 0)
        self.body = new_mlp([self.features, *hidden, self.head_count()], 0.01, rng)

    @property
    def encoders(self) -> dict[str, Layers]:
        """By their names in a learner."""
        parts = {"actor.cnn": self.cnn, "actor.rnn": self.rnn}
        return {name: part.layers for name, part in parts.items() if part}

    def head_count(self) -> int:
        return self.spaces.outputs

    def encode(self, observations: NDArray[Any], *past: Any, learning: bool = False) -> Encoded:
        """For an RNN they are (steps, envs, ...), and `past` is its state and the episode starts.

        Any privileged observation after them is left out.
        """
        inputs = observations if self.cnn else self.normaliser(observations)
        if not (self.cnn or self.rnn):
            return Encoded(inputs)
        from trainer.networks.autograd import encode  # torch, which the others do without

        return Encoded(*encode(self.cnn, self.rnn, self.device, learning, inputs, *past))

    def heads(self, observations: NDArray[Any]) -> Singles:
        return self.body(self.encode(observations).features)

    def __call__(self, observations: NDArray[Any]) -> NDArray[Any]:
        """What is deployed, unless it is recurrent."""
        return self.best(self.heads(observations))

    def set_std(self, std: float) -> None:
        """The standard deviation of its samples, whatever it observes."""

    def best(self, heads: Singles) -> NDArray[Any]:
        """(..., outputs)"""
        raise NotImplementedError


class StochasticActor(Actor):
    """One whose `distribution` gives the probability of any action."""

    def __init__(self, spaces: Spaces, *layers: Any) -> None:
        super().__init__(spaces, *layers)
        self.log_std = zero_layers([] if spaces.choices else [(0, spaces.outputs)])

    @property
    def distribution(self) -> Distribution:
        spaces = self.spaces
        sizes = spaces.sizes or [spaces.choices] * (spaces.outputs if spaces.choices else 0)
        return Distribution(self.log_std.values, self.log_std.gradient, np.array(sizes, np.int64))

    def set_std(self, std: float) -> None:
        self.log_std.values[:] = math.log(std)

    def log_probability(self, heads: Singles, actions: Singles) -> Singles:
        """Takes (samples, ...)."""
        logs, rows = np.empty(len(heads), np.float32), np.arange(len(heads))
        set_log_probabilities(self.distribution, heads.T.copy(), actions, rows, logs)
        return logs

    def gradient(
        self, heads: Singles, actions: Singles, d_logs: Singles, entropy: float
    ) -> Singles:
        """By the heads, of the weighted log probabilities plus `entropy` times the mean entropy."""
        by_head, rows = heads.T.copy(), np.arange(len(heads))
        d_heads = np.empty_like(by_head)
        set_d_heads(self.distribution, by_head, actions, rows, d_logs, entropy / len(rows), d_heads)
        return d_heads.T

    def mirror(self, signs: Singles | None) -> Mirror:
        """Of its body, from what a mirror does to a state."""
        if signs is None:
            return NO_MIRROR
        return mirror_of(self.body.layers, signs[: self.features], self.mirrored)

    def sample(self, heads: Singles, rng: Generator) -> NDArray[Any]:
        raise NotImplementedError

    def mirrored(self, heads: Indices) -> Indices:
        """Changes (..., heads) as reversing every motor would."""
        raise NotImplementedError


class GaussianActor(StochasticActor):
    """Deployed as its mean, clipped."""

    def best(self, heads: Singles) -> Singles:
        return heads.clip(-1.0, 1.0)

    def sample(self, heads: Singles, rng: Generator) -> NDArray[Any]:
        return heads + np.exp(self.log_std.values) * rng.standard_normal(heads.shape, np.float32)

    def mirrored(self, heads: Indices) -> Indices:
        return -heads


class CategoricalActor(StochasticActor):
    """Has a head for each choice of each output, and is deployed as the highest."""

    def head_count(self) -> int:
        return self.spaces.outputs * self.spaces.choices

    def best(self, heads: NDArray[Any]) -> Indices:
        heads = heads.reshape(*heads.shape[:-1], self.spaces.outputs, self.spaces.choices)
        return (heads + self.spaces.choice_mask if self.spaces.sizes else heads).argmax(-1)

    def sample(self, heads: Singles, rng: Generator) -> Indices:
        return self.best(heads + rng.gumbel(size=heads.shape))

    def mirrored(self, heads: Indices) -> Indices:
        return heads.reshape(-1, self.spaces.choices)[:, ::-1].reshape(heads.shape)


class SquashedActor(Actor):
    """A Gaussian through tanh. Its heads are the means, and then the log standard deviations."""

    def head_count(self) -> int:
        return 2 * self.spaces.outputs

    def set_std(self, std: float) -> None:
        log_stds = self.body.layers.matrices()[-1][:, self.spaces.outputs :]
        log_stds[:-1], log_stds[-1] = 0.0, math.log(std)

    def best(self, heads: Singles) -> Singles:
        return np.tanh(heads[..., : self.spaces.outputs])

    def sample(self, heads: Singles, rng: Generator) -> Singles:
        mean, log_std = heads[..., : self.spaces.outputs], heads[..., self.spaces.outputs :]
        std = np.exp(np.minimum(np.maximum(log_std, LEAST_LOG_STD), MOST_LOG_STD))
        return np.tanh(mean + std * rng.standard_normal(mean.shape, np.float32))


def new_actor(
    spaces: Spaces, hidden: Sequence[int], rng: Generator, rnn: RnnShape | None = None
) -> StochasticActor:
    kind = CategoricalActor if spaces.choices else GaussianActor
    return kind(spaces, hidden, rng, rnn)


class Critic(Module):
    """Its body takes a normalised state, and then any features that it shares with an actor."""

    def __init__(self, states: int, shared: int, hidden: Sequence[int], rng: Generator) -> None:
        self.normaliser = Normaliser(states)
        self.body = new_mlp([states + shared, *hidden, 1], 0.05, rng)

    def inputs(self, states: NDArray[Any], shared: Singles | None) -> Singles:
        if shared is None:
            return self.normaliser(states)
        is_image = not len(self.normaliser.mean)
        return shared if is_image else np.concatenate([self.normaliser(states), shared], -1)

    def mirror(self, signs: Singles | None) -> Mirror:
        return NO_MIRROR if signs is None else mirror_of(self.body.layers, signs, np.copy)
