"""What every algorithm has: settings, an actor and its deployed average, and a stored state."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Protocol, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from runtime.config import Config
from runtime.config.values import Positive
from runtime.rig import Rig
from runtime.util.arrays import Flags
from trainer.experience.rollout import Rollout
from trainer.networks.actors import Actor
from trainer.networks.layers import Arrays, Layers, Module, copy_arrays, polyak_update
from trainer.networks.mirror import NO_MIRROR, Mirror
from trainer.networks.optimisers import Adam, new_adam
from trainer.networks.products import Singles
from trainer.networks.spaces import Spaces

SHORTEST_ROLLOUT = 8
SMALL_OBSERVATION, SMALL_ACTION = 8, 2  # the most numbers in those of a small task

Count = Annotated[int, Meta(ge=1, le=1 << 16)]
Steps = Annotated[int, Meta(ge=1, le=10**12)]
Width = Annotated[int, Meta(ge=1, le=2048)]
Hidden = Annotated[tuple[Width, ...], Meta(max_length=6)]
Fraction = Annotated[float, Meta(gt=0, le=1)]
Preset = dict[str, Any]
EMPTY: Preset = {}
Metrics = dict[str, float]  # for the logs


class LearnerSettings(Config, frozen=True):
    """The defaults are in each `Algorithm`."""

    envs: Count
    rollout_steps: Count  # of each environment, between updates
    learning_rate: Fraction
    halving_steps: Steps  # the learning rate has halved by then, and falls ever slower
    averaging: Fraction  # Polyak averaging of the deployed actor, each update
    actor_hidden: Hidden
    growing_steps: Steps | None = None  # rollouts grow from nothing to their length over these
    whiten: bool = False
    discount: Annotated[float, Meta(ge=0, lt=1)] | None = None
    horizon_s: Positive = 1.0  # else this sets a rig's, so that it means the same at any rate
    practice_s: Positive = 4.0  # short episodes spend more of their time on the hard part

    def check_spaces(self, spaces: Spaces) -> None:
        """Raises BadInput if the algorithm cannot learn on these."""

    def with_discount(self, rig: Rig, task: str | None) -> Self:
        horizon_ticks = self.horizon_s * rig.settings.board.rate_hz
        of_horizon = 1 - min(rig.task(task).action_repeat / horizon_ticks, 0.5)
        return replace(self, discount=of_horizon) if self.discount is None else self


class Optimiser(Protocol):
    def arrays(self) -> Arrays:
        """Views of its state."""


class Learner(Module, ABC):
    actor: Actor
    optimisers: Mapping[str, Optimiser]  # by the name of the part that each moves

    def __init__(self, settings: LearnerSettings, spaces: Spaces, seed: int, device: str) -> None:
        assert settings.discount is not None
        self.spaces, self.device, self.discount = spaces, device, settings.discount
        self.settings, self.rng = settings, np.random.default_rng(seed)
        signs = spaces.mirror_signs
        self.signs = None if signs is None else np.array(signs, np.float32)
        self.steps = 0  # collected before the present rollout

    def deploy(self) -> None:
        """Ends a subclass's construction."""
        # A running average of the actor's weights is steadier than the actor, so it is deployed.
        self.actor.device = self.device
        self.deployed = copy.deepcopy(self.actor)
        self._average = PolyakAverage(self.deployed, self.actor)

    def new_optimisers(
        self, parts: Mapping[str, Layers], mirrors: Mapping[str, Mirror] = {}
    ) -> dict[str, Adam]:
        return {
            name: new_adam(layers, self.settings.whiten, mirrors.get(name, NO_MIRROR))
            for name, layers in parts.items()
        }

    @property
    def rate(self) -> float:
        return self.decayed(self.settings.learning_rate, self.settings.halving_steps)

    @property
    def rollout_steps(self) -> int:
        """Short rollouts find the way sooner, and long ones are steadier at the end."""
        longest, growing = self.settings.rollout_steps, self.settings.growing_steps
        grown = round(longest * self.steps / growing) if growing else longest
        return min(max(grown, SHORTEST_ROLLOUT), longest)

    @abstractmethod
    def explore(self, observations: NDArray[Any], episode_starts: Flags) -> NDArray[Any]:
        """Takes (envs, ...), and gives (envs, outputs). It ignores any privileged observation."""

    @abstractmethod
    def learn(self, rollout: Rollout) -> Metrics:
        """The algorithm's own part of an update."""

    def update(self, rollout: Rollout) -> Metrics:
        with np.errstate(all="ignore"):  # a run that has diverged is told by its metrics
            metrics = self.learn(rollout)
        self._average.update(self.settings.averaging if self.steps else 1.0)
        self.steps += rollout.rewards.size
        return metrics

    def decayed(self, first: float, halving_steps: int | None) -> float:
        return first / (1 + self.steps / (halving_steps or math.inf))

    def stored(self) -> dict[str, Any]:
        return {
            "weights": self.arrays(),
            "optimisers": {name: each.arrays() for name, each in self.optimisers.items()},
            "generator": self.rng.bit_generator.state,
        }

    def restore(self, stored: dict[str, Any]) -> None:
        self.load(stored["weights"])
        for name, optimiser in self.optimisers.items():
            copy_arrays(optimiser.arrays(), stored["optimisers"].get(name, {}))
        self.rng.bit_generator.state = stored["generator"]

    def warm_start(self, stored: dict[str, Any]) -> None:
        """Takes only the networks of another run, to go on in an environment that has changed."""
        self.load(stored["weights"])
        self.steps = 1  # so that it is not taken for new


class Algorithm(NamedTuple):
    """With the settings that it begins with.

    A rig is simulated in hundreds at once, and its actor should fit a microcontroller. A Gymnasium
    environment is stepped one at a time, so there each step is used more.
    """

    learner: type[Learner]
    settings: type[LearnerSettings]
    gym_steps: int  # at most
    rig: Preset
    vectors: Preset  # of Gymnasium, over those for a rig
    images: Preset  # over those for vectors
    recurrent: Preset = EMPTY  # over those for vectors
    quick: Preset = EMPTY  # over those for a rig, unless it is recurrent or they must be gentle
    small: Preset = EMPTY  # over those for vectors, if there is little to observe and to do

    @property
    def keys(self) -> tuple[str, ...]:
        return self.settings.__struct_fields__

    def defaults(self, on_rig: bool, spaces: Spaces, rnn: bool, gentle: bool) -> Preset:
        if on_rig:
            return self.rig if rnn or gentle else self.rig | self.quick
        if spaces.is_image or rnn:
            return self.rig | self.vectors | (self.images if spaces.is_image else self.recurrent)
        small = spaces.observation_shape[0] <= SMALL_OBSERVATION and spaces.outputs <= SMALL_ACTION
        return self.rig | self.vectors | (self.small if small else {})


class PolyakAverage:
    """Moves one network's weights towards another's."""

    def __init__(self, average: Module, latest: Module) -> None:
        self._pairs = list(zip(_floats_of(average), _floats_of(latest), strict=True))

    def update(self, share: float) -> None:
        for average, latest in self._pairs:
            polyak_update(average, latest, share)


def _floats_of(network: Module) -> list[Singles]:
    return [part.ravel() for part in network.arrays().values() if part.dtype == np.float32]
