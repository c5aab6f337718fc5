"""An ONNX graph under onnxruntime, with its recurrent state if it has one."""

import os
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, at import

import onnxruntime

GAIN_CHANGES = "gain_changes"  # an optional input of a designed controller: added to its gains


def new_session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # more would only spin
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


class Network:
    """Raises what onnxruntime raises, whose errors share no base class but Exception."""

    def __init__(self, model: bytes) -> None:
        self._session = new_session(model)
        optional = self._session.get_overridable_initializers()
        shapes = {node.name: node.shape for node in (*self._session.get_inputs(), *optional)}
        self.observation_shape = tuple(shapes["obs"][1:]) if "obs" in shapes else ()
        self._state_shape = shapes["state"][1:] if "state" in shapes else None
        self.gain_count: int = shapes[GAIN_CHANGES][-1] if GAIN_CHANGES in shapes else 0
        self._state: NDArray[np.float32] | None = None
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def reset(self) -> None:
        self._state = None

    def __call__(self, observations: ArrayLike) -> NDArray[np.float32]:
        obs = np.ascontiguousarray(observations, dtype=np.float32)
        if self._state_shape is None:
            return self._session.run(["action"], {"obs": obs})[0]
        if self._state is None or len(self._state) != len(obs):
            self._state = np.zeros((len(obs), *self._state_shape), np.float32)
        inputs = {"obs": obs, "state": self._state}
        actions, self._state = self._session.run(["action", "next_state"], inputs)
        return actions


class BoundNetwork:
    """One rig's episode on a network, in buffers of its own that spare each run all allocation."""

    def __init__(
        self,
        network: Network,
        features: int,
        outputs: int,
        gain_changes: NDArray[Any] | None = None,
    ) -> None:
        """`gain_changes` is read anew at each call."""
        self._session, self._outputs = network._session, outputs
        self._pack_into = struct.Struct(f"{features}f").pack_into
        self._inputs = {"obs": np.zeros((1, features), np.float32)}
        if gain_changes is not None:
            self._inputs[GAIN_CHANGES] = gain_changes
        self._observation = self._inputs["obs"].data
        self._state_shape = network._state_shape
        self._results: dict[str, NDArray[Any]] = {}
        self._binding: Any = None

    def __call__(self, observation: Sequence[float]) -> list[float]:
        """Raises what onnxruntime raises, or ValueError if the actions are too few or too many."""
        self._pack_into(self._observation, 0, *observation)
        if self._binding is None:
            self._bind()
        self._session.run_with_iobinding(self._binding)
        if self._state_shape is not None:
            self._inputs["state"][:] = self._results["next_state"]
        return self._actions.tolist()

    def _bind(self) -> None:
        """A trial run gives the results' shapes and types, which a graph need not declare."""
        names = ["action"]
        if self._state_shape is not None:
            self._inputs["state"] = np.zeros((1, *self._state_shape), np.float32)
            names.append("next_state")
        tried = self._session.run(names, self._inputs)
        self._results = {name: result.copy() for name, result in zip(names, tried, strict=True)}
        self._actions = self._results["action"].reshape(self._outputs)
        binding, shared = self._session.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
        for name, array in self._inputs.items():
            binding.bind_ortvalue_input(name, shared(array))
        for name, array in self._results.items():
            binding.bind_ortvalue_output(name, shared(array))
        self._binding = binding
