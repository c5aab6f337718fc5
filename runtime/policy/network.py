"""An ONNX graph under onnxruntime, with its recurrent state if it has one."""

import os

import numpy as np
from numpy.typing import ArrayLike, NDArray

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, at import

import onnxruntime


class Network:
    """Raises what onnxruntime raises, whose errors share no base class but Exception."""

    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # more would only spin
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        shapes = {node.name: node.shape for node in self._session.get_inputs()}
        self.observation_shape = tuple(shapes["obs"][1:]) if "obs" in shapes else ()
        self._state_shape = shapes["state"][1:] if "state" in shapes else None
        self._state: NDArray[np.float32] | None = None
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def reset(self) -> None:
        self._state = None

    def __call__(self, observations: ArrayLike) -> NDArray[np.float32]:
        obs = np.ascontiguousarray(observations, dtype=np.float32)
        actions: NDArray[np.float32]
        if self._state_shape is None:
            (actions,) = self._session.run(["action"], {"obs": obs})
            return actions
        if self._state is None:
            self._state = np.zeros((len(obs), *self._state_shape), np.float32)
        inputs = {"obs": obs, "state": self._state}
        actions, self._state = self._session.run(["action", "next_state"], inputs)
        return actions
