"""An actor as an ONNX graph.

The graph is written node by node. torch's exporter would need onnxscript, a side file and seconds.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trainer.networks.actors import Actor, SquashedActor
from trainer.networks.encoders import CnnEncoder, Rnn
from trainer.networks.mlp import Mlp
from trainer.networks.normaliser import CLIP
from trainer.networks.products import Singles
from trainer.networks.spaces import Spaces

OPSET, IR_VERSION = 17, 8  # old enough for any onnxruntime that Poise installs
FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
# Where ONNX's gates are among torch's.
GATE_ORDER = {"gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}


class Graph:
    """Operands are the names of values, or constants: a list is of int64, all else float32."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._state_size = 0
        self.last = "obs"

    def node(self, operator: str, *operands: Any, outputs: int = 1, **attributes: Any) -> list[str]:
        name, inputs = f"{self._prefix}{operator.lower()}_{len(self.nodes)}", []
        for index, operand in enumerate(operands, -1):
            inputs.append(operand if isinstance(operand, str) else f"{name}_{index}")
            if not isinstance(operand, str):
                array = np.asarray(operand, np.int64 if isinstance(operand, list) else np.float32)
                self.constants.append(numpy_helper.from_array(array, inputs[-1]))
        names = [name, *(f"{name}_out{n}" for n in range(1, outputs))]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def then(self, operator: str, *operands: Any, **attributes: Any) -> None:
        """Applies an operator to the last result."""
        (self.last,) = self.node(operator, self.last, *operands, **attributes)

    def name_last(self, name: str) -> None:
        self.last = self.nodes[-1].output[0] = name

    def normalise(self, mean: Any, scale: Any, clip: float) -> None:
        self.then("Sub", mean)
        self.then("Mul", scale)
        self.then("Clip", -clip, clip)

    def dense(self, *networks: Mlp) -> None:
        """One after another, with a ReLU between each two layers."""
        for depth, layer in enumerate(m for each in networks for m in each.layers.matrices()):
            if depth:
                self.then("Relu")
            self.then("Gemm", layer[:-1].T, layer[-1], transB=1)

    def convolve(self, cnn: CnnEncoder) -> None:
        *layers, last = cnn.layers.matrices()
        for layer, (kernel, stride, pad) in zip(layers, cnn.windows, strict=True):
            kernels = layer[:-1].T.reshape(layer.shape[1], -1, kernel, kernel)
            self.then("Conv", kernels, layer[-1], strides=[stride] * 2, pads=[pad] * 4)
            self.then("Relu")
        self.then("Flatten")
        self.then("Gemm", last[:-1].T, last[-1], transB=1)
        self.then("Relu")

    def recur(self, rnn: Rnn) -> None:
        """One step from `state` to `next_state`. Its output joins the last result."""
        self._state_size, size = rnn.state_size, rnn.size
        parts, (of_inputs, of_state) = rnn.state_size // size, rnn.layers.matrices()

        def gates(*stacked: Singles) -> Singles:
            order = GATE_ORDER[rnn.kind]
            blocks = [np.split(each, len(order))[i] for each in stacked for i in order]
            return np.concatenate(blocks)[None]

        sequence, state = (self.node("Unsqueeze", name, [0])[0] for name in (self.last, "state"))
        _, *after = self.node(
            rnn.kind.upper(),
            *(sequence, gates(of_inputs[:-1].T), gates(of_state[:-1].T)),
            *(gates(of_inputs[-1], of_state[-1]), ""),
            *self.node("Split", state, axis=2, outputs=parts),
            outputs=1 + parts,
            hidden_size=size,
            **({"linear_before_reset": 1} if rnn.kind == "gru" else {}),
        )
        after = [self.node("Squeeze", name, [0])[0] for name in after]
        self.nodes.append(helper.make_node("Concat", after, ["next_state"], axis=1))
        self.then("Concat", after[0], axis=1)

    def keep(self, value: str, size: int) -> None:
        """It is the `state` of the next step."""
        self._state_size = size
        self.nodes.append(helper.make_node("Identity", [value], ["next_state"]))

    def each_row(self, body: onnx.GraphProto, state_sizes: list[int]) -> None:
        """Applies a graph to each row of the last result, with that row's parts of `state`."""
        self._state_size, edges = sum(state_sizes), np.cumsum([0, *state_sizes]).tolist()
        parts = [self.node("Slice", "state", [a], [b], [1])[0] for a, b in pairwise(edges)]
        count = 1 + len(parts)
        self.last, *after = self.node(
            "Scan", self.last, *parts, outputs=count, body=body, num_scan_inputs=count
        )
        if after:
            self.nodes.append(helper.make_node("Concat", after, ["next_state"], axis=1))

    def choose(self, spaces: Spaces, squashed: bool) -> None:
        """From heads to (batch, outputs)."""
        if spaces.choices:
            self.then("Reshape", [-1, spaces.outputs, spaces.choices])
            if spaces.sizes:
                self.then("Add", np.array(spaces.choice_mask))
            self.then("ArgMax", axis=2, keepdims=0)
        else:
            if squashed:
                self.then("Slice", [0], [spaces.outputs], [1])
                self.then("Tanh")
            self.then("Clip", -1.0, 1.0)  # onnxruntime's tanh can pass 1 by a rounding

    def act(self, actor: Actor) -> None:
        if actor.cnn:
            self.then("Transpose", perm=[0, 3, 1, 2])
            self.then("Div", float(actor.cnn.brightest))
            self.convolve(actor.cnn)
        else:
            self.normalise(actor.normaliser.mean, actor.normaliser.scale, CLIP)
        if actor.rnn:
            self.recur(actor.rnn)
        self.dense(actor.body)
        self.choose(actor.spaces, isinstance(actor, SquashedActor))

    def model(self, obs: Sequence[int], action: Sequence[int], whole: bool) -> onnx.ModelProto:
        """Takes their shapes after the batch, and whether actions are whole numbers."""
        self.name_last("action")
        inputs, outputs = [("obs", FLOAT, obs)], [("action", INT64 if whole else FLOAT, action)]
        if self._state_size:
            inputs.append(("state", FLOAT, [self._state_size]))
            outputs.append(("next_state", FLOAT, [self._state_size]))
        ends = [
            [helper.make_tensor_value_info(n, kind, ["batch", *shape]) for n, kind, shape in end]
            for end in (inputs, outputs)
        ]
        return helper.make_model(
            helper.make_graph(self.nodes, "policy", ends[0], ends[1], self.constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="poise",
        )


def actor_graph(actor: Actor) -> onnx.ModelProto:
    """For a rig."""
    graph, spaces = Graph(), actor.spaces
    graph.act(actor)
    return graph.model(spaces.observation_shape, [spaces.outputs], bool(spaces.choices))
