"""What every algorithm has: settings, an actor and its deployed average, and a stored state."""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

import torch
from msgspec import Meta
from msgspec.structs import replace
from torch import Tensor, nn

from runtime.config import Config
from runtime.config.values import Positive
from runtime.rig import Rig
from trainer.experience.rollout import Rollout
from trainer.networks.actors import Actor
from trainer.networks.optimisers import Adam, Optimiser, WhitenedAdam
from trainer.networks.spaces import Spaces

SHORTEST_ROLLOUT = 8

Count = Annotated[int, Meta(ge=1, le=1 << 16)]
Steps = Annotated[int, Meta(ge=1, le=10**12)]
Width = Annotated[int, Meta(ge=1, le=2048)]
Hidden = Annotated[tuple[Width, ...], Meta(max_length=6)]
Fraction = Annotated[float, Meta(gt=0, le=1)]
Preset = dict[str, Any]
EMPTY: Preset = {}
Metrics = dict[str, Tensor]  # for the logs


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


class Learner(nn.Module):
    actor: Actor
    optimisers: Sequence[Optimiser]

    def __init__(self, settings: LearnerSettings, spaces: Spaces, seed: int, device: str) -> None:
        super().__init__()
        assert settings.discount is not None
        self.spaces, self.device, self.discount = spaces, torch.device(device), settings.discount
        self.settings = settings
        self.generator = torch.Generator().manual_seed(seed)
        signs = spaces.mirror_signs
        self.signs = None if signs is None else torch.tensor(signs, device=device)
        self.steps = 0  # collected before the present rollout

    def assemble(self, *learned: list[nn.Parameter]) -> None:
        """Ends a subclass's construction, with an optimiser for each list."""
        # A running average of the actor's weights is steadier than the actor, so it is deployed.
        self.deployed = copy.deepcopy(self.actor).requires_grad_(False)
        self.to(self.device)
        self.optimisers = list(map(self.new_optimiser, learned))
        self._averaged, self._latest = floats_of(self.deployed), floats_of(self.actor)

    def new_optimiser(self, parameters: list[nn.Parameter]) -> Optimiser:
        kind = WhitenedAdam if self.settings.whiten else Adam
        return kind(parameters, self.settings.learning_rate)

    @property
    def rollout_steps(self) -> int:
        """Short rollouts find the way sooner, and long ones are steadier at the end."""
        longest, growing = self.settings.rollout_steps, self.settings.growing_steps
        grown = round(longest * self.steps / growing) if growing else longest
        return min(max(grown, SHORTEST_ROLLOUT), longest)

    @abstractmethod
    def explore(self, observations: Tensor, episode_starts: Tensor) -> Tensor:
        """Takes (envs, ...) on the CPU, and gives (envs, outputs) on any device."""

    @abstractmethod
    def learn(self, rollout: Rollout) -> Metrics:
        """The algorithm's own part of an update."""

    def update(self, rollout: Rollout) -> Metrics:
        settings = self.settings
        rate = self.decayed(settings.learning_rate, settings.halving_steps)
        for optimiser in self.optimisers:
            optimiser.rate = rate
        metrics = self.learn(rollout)
        polyak_update(self._averaged, self._latest, settings.averaging if self.steps else 1.0)
        self.steps += rollout.rewards.numel()
        return metrics

    def decayed(self, first: float, halving_steps: int | None) -> float:
        return first / (1 + self.steps / (halving_steps or math.inf))

    def observations(self, states: Tensor) -> Tensor:
        return states[..., : self.spaces.observation_shape[-1]]

    def with_mirror_images(self, states: Tensor) -> Tensor:
        """For normalisers, which must be as symmetric as the task. Flattens (steps, envs)."""
        states = states.flatten(0, 1)
        return states if self.signs is None else torch.cat([states, states * self.signs])

    def stored(self) -> dict[str, Any]:
        return {
            "weights": self.state_dict(),
            "optimisers": [optimiser.stored() for optimiser in self.optimisers],
            "generator": self.generator.get_state(),
        }

    def restore(self, stored: dict[str, Any]) -> None:
        self.load_state_dict(stored["weights"])
        for optimiser, state in zip(self.optimisers, stored["optimisers"], strict=True):
            optimiser.restore(state)
        self.generator.set_state(stored["generator"])

    def warm_start(self, stored: dict[str, Any]) -> None:
        """Takes only the networks of another run, to go on in an environment that has changed."""
        ours, theirs = self.state_dict(), stored["weights"]
        if {k: v.shape for k, v in ours.items()} != {k: v.shape for k, v in theirs.items()}:
            raise ValueError("its networks have other shapes")
        self.load_state_dict(theirs)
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

    @property
    def keys(self) -> tuple[str, ...]:
        return self.settings.__struct_fields__

    def defaults(self, on_rig: bool, images: bool, rnn: bool, gentle: bool) -> Preset:
        if on_rig:
            return self.rig if rnn or gentle else self.rig | self.quick
        return self.rig | self.vectors | (self.images if images else self.recurrent if rnn else {})


def floats_of(network: nn.Module) -> list[Tensor]:
    return [part for part in network.state_dict().values() if part.is_floating_point()]


def polyak_update(averages: list[Tensor], latest: list[Tensor], share: float) -> None:
    for average, value in zip(averages, latest, strict=True):
        average.lerp_(value, share)
