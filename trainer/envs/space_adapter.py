"""Between an environment's own spaces and a network's, in NumPy for training and in ONNX after."""

import math
from typing import Any

import numpy as np
import onnx
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space
from numpy.typing import NDArray

from runtime.util import BadInput
from trainer.envs.images import image_axes
from trainer.exporting.graph import FLOAT, Graph
from trainer.exporting.option_tree import plan_and_act
from trainer.networks.actors import Actor
from trainer.networks.planner import Planner
from trainer.networks.spaces import Spaces

MAX_NUMBERS, MAX_IMAGE_BYTES, MAX_HEADS = 1 << 16, 1 << 18, 1 << 12


class SpaceAdapter:
    def __init__(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        self._observed, self._acted = observation_space, action_space
        self._axes = image_axes(observation_space)
        self.spaces = Spaces(self._observation_shape(), *self._outputs())
        if self._axes and isinstance(observation_space, Box):
            self.spaces = self.spaces._replace(brightest=max(int(observation_space.high.max()), 1))
        if isinstance(action_space, MultiDiscrete) and len(set(action_space.nvec.flat)) > 1:
            self.spaces = self.spaces._replace(sizes=tuple(action_space.nvec.ravel().tolist()))
        most = MAX_IMAGE_BYTES if self._axes else MAX_NUMBERS
        if not 0 < (size := math.prod(self.spaces.observation_shape)) <= most:
            raise BadInput(
                f"An observation has {size:,} numbers, and the limit is {most:,}; shrink it with a "
                "wrapper, such as FramePreprocessing or FilterObservation."
            )
        if not 0 < self.spaces.outputs * max(self.spaces.choices, 1) <= MAX_HEADS:
            raise BadInput(f"The actions need over {MAX_HEADS:,} outputs, or none; change them.")

    def _observation_shape(self) -> tuple[int, ...]:
        space = self._observed
        if isinstance(space, Discrete):
            return (int(space.n),)
        if not isinstance(space, Box | MultiBinary | MultiDiscrete):
            raise BadInput(
                f"The observations are a {type(space).__name__}; wrap them as a Box or a Discrete."
            )
        if self._axes:
            sides = [space.shape[axis] for axis in self._axes[:2]]
            return *sides, math.prod(space.shape) // math.prod(sides)
        return (math.prod(space.shape),)

    def _outputs(self) -> tuple[int, int]:
        space = self._acted
        if isinstance(space, Discrete):
            return 1, int(space.n)
        if isinstance(space, MultiDiscrete):
            return space.nvec.size, int(space.nvec.max(initial=0))
        if isinstance(space, Box) and space.is_bounded() and np.dtype(space.dtype).kind == "f":
            self._middle = space.high.astype(float) / 2 + space.low / 2
            self._reach = space.high - self._middle
            return space.low.size, 0
        raise BadInput(
            f"The actions are {str(space)[:80]}; wrap them as a Box of floats with finite bounds, "
            "a Discrete, or a MultiDiscrete."
        )

    def observations(self, batch: NDArray[Any]) -> NDArray[Any]:
        if self._axes:
            moved = batch.transpose(0, *(axis + 1 for axis in self._axes))
            return moved.reshape(-1, *self.spaces.observation_shape)
        if isinstance(self._observed, Discrete):
            return (batch[:, None] == _values(self._observed)).astype(np.float32)
        return batch.reshape(len(batch), -1).astype(np.float32)

    def actions(self, batch: NDArray[Any]) -> NDArray[Any]:
        space: Any = self._acted
        batch = batch.reshape(-1, *space.shape)
        if self.spaces.choices:
            return (batch + space.start).astype(space.dtype)
        scaled = self._middle + self._reach * batch
        return np.minimum(np.maximum(scaled, space.low), space.high).astype(space.dtype)

    def graph(self, actor: Actor) -> onnx.ModelProto:
        graph, observed, acted = Graph(), self._observed, self._acted
        if self._axes:
            graph.then("Transpose", perm=[0, *(axis + 1 for axis in self._axes)])
        if isinstance(observed, Discrete):
            graph.then("Unsqueeze", [1])
            graph.then("Equal", _values(observed))
            graph.then("Cast", to=FLOAT)
        graph.then("Reshape", [-1, *self.spaces.observation_shape])
        if isinstance(actor, Planner):
            plan_and_act(graph, actor)
        else:
            graph.act(actor)
        graph.then("Reshape", [-1, *(acted.shape or ())])
        if isinstance(acted, Box):
            graph.then("Mul", self._reach)
            graph.then("Add", self._middle)
            graph.then("Max", -_at_most(-acted.low))  # rounding must not carry it outside
            graph.then("Min", _at_most(acted.high))
        else:
            assert isinstance(acted, Discrete | MultiDiscrete)
            graph.then("Add", np.atleast_1d(acted.start).tolist())
        return graph.model(observed.shape or (), acted.shape or (), bool(self.spaces.choices))


def _at_most(bounds: NDArray[Any]) -> NDArray[np.float32]:
    near = bounds.astype(np.float32)
    return np.where(near > bounds, np.nextafter(near, np.float32(-np.inf)), near)


def _values(space: Discrete[Any]) -> NDArray[np.int64]:
    return space.start + np.arange(space.n)
