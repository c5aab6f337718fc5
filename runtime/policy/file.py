"""A policy file, opened and checked."""

import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from runtime.errors import BadInput, one_line
from runtime.files import MIB, read_bytes
from runtime.policy.card import METADATA_KEY, Card, GymCard, card_from_json
from runtime.policy.controller import Controller, Explore
from runtime.policy.network import Network
from runtime.rig.schema import Settings

MAX_POLICY_BYTES = 64 * MIB
REPLAY_TOLERANCE = 2  # thousandths of duty: processors round differently


class Policy:
    """A policy file. Raises BadInput if it is none, or doesn't give the duties stored in it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        if (path / "policy.onnx").is_file():  # a run's folder
            path /= "policy.onnx"
        self._path = path
        remedy = "use the policy.onnx that `poise train` writes"
        self._model = model = read_bytes(path, MAX_POLICY_BYTES)
        try:
            self._network = Network(model)
        except Exception as error:
            cause = one_line(error, 160).split(" : ")[-1]
            raise BadInput(f"{path} is no policy ({cause}); {remedy}.") from error
        if METADATA_KEY not in self._network.metadata:
            raise BadInput(f"{path} is an ONNX model without Poise's metadata; {remedy}.")
        try:
            self._card = card_from_json(self._network.metadata[METADATA_KEY])
        except ValueError as error:
            raise BadInput(f"{path} cannot be used: {error}.") from error
        if problem := self._replay():
            raise BadInput(f"{path} fails its self-check ({problem}); copy or train it again.")
        self.reset()

    @property
    def task(self) -> str:
        """Or its Gymnasium environment."""
        return self._card.task if isinstance(self._card, Card) else self._card.gymnasium_ids[0]

    @property
    def rate_hz(self) -> float:
        return card_of(self).rate_hz

    def act(self, observation: ArrayLike) -> NDArray[Any]:
        """The action for an observation of its environment, or for a batch of them."""
        single = np.ndim(observation) <= len(self._network.observation_shape)
        actions = self._network(np.asarray(observation)[None] if single else observation)
        card = self._card
        if isinstance(card, Card) and card.interface.choices and actions.shape[1] == 1:
            actions = actions[:, 0]  # a Discrete space has no axis
        return actions[0] if single else actions

    def reset(self) -> None:
        """Clears a recurrent policy's state. Call it between episodes."""
        self._network.reset()

    def _replay(self) -> str | None:
        if isinstance(self._card, GymCard):
            return None
        controller = fresh_controller(self, self._card.rig.settings)
        replay, goals = self._card.replay, self._card.interface.task.goals.values()
        for tick, (counts, expected) in enumerate(zip(replay.counts, replay.duties, strict=True)):
            try:
                duties = controller(tick, counts, [goal.default for goal in goals])
            except ValueError as error:
                return one_line(error, 160)
            if np.abs(np.subtract(duties, expected)).max() > REPLAY_TOLERANCE:
                return f"duty {duties} where {expected} was stored"
        return None


# Poise's own access to a policy, kept off the class so that its public face stays small.


def card_of(policy: Policy) -> Card:
    """Raises BadInput unless the policy is a rig's."""
    if isinstance(policy._card, GymCard):
        raise BadInput(
            f"{policy._path} is a policy for the Gymnasium environment {policy.task}, whose "
            "observations no board could give it.\nTrain one for your rig with `poise train RIG`."
        )
    return policy._card


def gym_card_of(policy: Policy) -> GymCard | None:
    return policy._card if isinstance(policy._card, GymCard) else None


def model_of(policy: Policy) -> bytes:
    return policy._model


def original_of(policy: Policy) -> int:
    """Names a policy, and any that is quantised from it, alike."""
    stored = card_of(policy).quantised
    return stored.original if stored else zlib.crc32(policy._model)


def fresh_controller(
    policy: Policy, settings: Settings, explore: Explore | None = None
) -> Controller:
    return Controller(policy._network, card_of(policy).interface, settings, explore)
