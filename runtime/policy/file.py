"""A policy file, opened and checked."""

import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from runtime.policy.controller import Controller, Explore
from runtime.policy.metadata import METADATA_KEY, GymMetadata, PolicyMetadata, metadata_from_json
from runtime.policy.network import Network
from runtime.rig import Settings
from runtime.util import MIB, BadInput, one_line, read_bytes

MAX_POLICY_BYTES = 64 * MIB
REPLAY_TOLERANCE = 2  # thousandths of duty: processors round differently


class Policy:
    """A policy file. Raises BadInput if it is none, or doesn't give the duties stored in it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        if (path / "policy.onnx").is_file():  # a run's folder
            path /= "policy.onnx"
        self._path = path
        remedy = (
            "use the policy.onnx that `poise train` writes, or convert another library's model "
            f"with `poise export {path} --rig RIG --out policy.onnx`"
        )
        self._model = model = read_bytes(path, MAX_POLICY_BYTES)
        try:
            self._network = Network(model)
        except Exception as error:
            cause = one_line(error, 160).split(" : ")[-1]
            raise BadInput(f"{path} is no policy ({cause}); {remedy}.") from error
        if METADATA_KEY not in self._network.metadata:
            raise BadInput(f"{path} is an ONNX model without Poise's metadata; {remedy}.")
        try:
            self._metadata = metadata_from_json(self._network.metadata[METADATA_KEY])
        except ValueError as error:
            raise BadInput(f"{path} cannot be used: {error}.") from error
        if problem := self._replay():
            raise BadInput(f"{path} fails its self-check ({problem}); copy or train it again.")
        self.reset()

    @property
    def task(self) -> str:
        """Or its Gymnasium environment."""
        metadata = self._metadata
        return metadata.gymnasium_ids[0] if isinstance(metadata, GymMetadata) else metadata.task

    @property
    def rate_hz(self) -> float:
        return metadata_of(self).rate_hz

    def act(self, observation: ArrayLike) -> NDArray[Any]:
        """The action for an observation of its environment, or for a batch of them."""
        single = np.ndim(observation) <= len(self._network.observation_shape)
        actions = self._network(np.asarray(observation)[None] if single else observation)
        metadata = self._metadata
        if isinstance(metadata, PolicyMetadata) and metadata.spec.choices and actions.shape[1] == 1:
            actions = actions[:, 0]  # a Discrete space has no axis
        return actions[0] if single else actions

    def reset(self) -> None:
        """Clears a recurrent policy's state. Call it between episodes."""
        self._network.reset()

    def _replay(self) -> str | None:
        if isinstance(self._metadata, GymMetadata):
            return None
        controller = controller_of(self, self._metadata.rig.settings)
        replay, goals = self._metadata.replay, self._metadata.spec.task.goals.values()
        for tick, (counts, expected) in enumerate(zip(replay.counts, replay.duties, strict=True)):
            try:
                duties = controller(tick, counts, [goal.default for goal in goals])
            except ValueError as error:
                return one_line(error, 160)
            if np.abs(np.subtract(duties, expected)).max() > REPLAY_TOLERANCE:
                return f"duty {duties} where {expected} was stored"
        return None


# Poise's own access to a policy, kept off the class so that its public face stays small.


def metadata_of(policy: Policy) -> PolicyMetadata:
    """Raises BadInput unless the policy is a rig's."""
    if isinstance(policy._metadata, GymMetadata):
        raise BadInput(
            f"{policy._path} is a policy for the Gymnasium environment {policy.task}, whose "
            "observations no board could give it.\nTrain one for your rig with `poise train RIG`."
        )
    return policy._metadata


def gym_metadata_of(policy: Policy) -> GymMetadata | None:
    return policy._metadata if isinstance(policy._metadata, GymMetadata) else None


def model_of(policy: Policy) -> bytes:
    return policy._model


def original_of(policy: Policy) -> int:
    """Names a policy, and any that is quantised from it, alike."""
    stored = metadata_of(policy).quantised
    return stored.original if stored else zlib.crc32(policy._model)


def network_of(policy: Policy) -> Network:
    return policy._network


def controller_of(
    policy: Policy,
    settings: Settings,
    explore: Explore | None = None,
    gain_changes: NDArray[Any] | None = None,
) -> Controller:
    return Controller(policy._network, metadata_of(policy).spec, settings, explore, gain_changes)
