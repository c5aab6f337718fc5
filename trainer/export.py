"""An actor as a policy file.

The graph is written node by node. torch's exporter would need onnxscript, a side file and seconds.
"""

from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor, nn

from runtime.policy.card import METADATA_KEY, POLICY_FORMAT, Card, Replay, card_to_json
from runtime.policy.controller import Controller
from runtime.policy.interface import Interface, interface_of
from runtime.policy.network import Network
from runtime.policy.quantised import Quantised
from runtime.rig import Rig
from runtime.rig.randomise import Randomise
from runtime.rig.schema import Settings
from trainer.networks import Actor, ChoosingActor

OPSET, IR_VERSION = 17, 8  # old enough for any onnxruntime that Poise installs
REPLAY_TICKS = 24


def actor_graph(actor: Actor) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def then(operator: str, *operands: Tensor | float | list[int], **attributes: Any) -> None:
        """Applies an operator to the last node's output."""
        name = f"{operator.lower()}_{len(nodes)}"
        inputs = [nodes[-1].output[0] if nodes else "obs"]
        for index, operand in enumerate(operands):
            array = operand.detach().numpy() if isinstance(operand, Tensor) else operand
            inputs.append(f"{name}_{index}")
            kind = np.int64 if isinstance(operand, list) else np.float32
            constants.append(numpy_helper.from_array(np.asarray(array, kind), inputs[-1]))
        nodes.append(helper.make_node(operator, inputs, [name], **attributes))

    normaliser = actor.normaliser
    then("Sub", normaliser.mean)
    then("Mul", normaliser.scale)
    then("Clip", -normaliser.CLIP, normaliser.CLIP)
    for layer in actor.body:
        if isinstance(layer, nn.Linear):
            then("Gemm", layer.weight, layer.bias, transB=1)
        else:
            assert isinstance(layer, nn.ReLU)
            then("Relu")
    if isinstance(actor, ChoosingActor):
        then("Reshape", [-1, *actor.shape])
        then("ArgMax", axis=2, keepdims=0)
        action = onnx.TensorProto.INT64, actor.shape[0]
    else:
        then("Clip", -1.0, 1.0)
        action = onnx.TensorProto.FLOAT, len(actor.get_parameter("log_std"))
    nodes[-1].output[0] = "action"

    ends = [
        [helper.make_tensor_value_info(name, kind, ["batch", size])]
        for name, kind, size in (
            ("obs", onnx.TensorProto.FLOAT, len(normaliser.mean)),
            ("action", *action),
        )
    ]
    return helper.make_model(
        helper.make_graph(nodes, "policy", ends[0], ends[1], constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="poise",
    )


def policy_file(
    graph: onnx.ModelProto,
    rig: Rig,
    task: str,
    evaluation: dict[str, Any],
    provenance: dict[str, Any],
    widened: Randomise | None = None,
    interface: Interface | None = None,
    quantised: Quantised | None = None,
) -> bytes:
    """The graph with its metadata. It holds no date or path, so one seed gives one file."""
    settings, interface = rig.settings, interface or interface_of(rig.settings, rig.task(task))
    card = Card(
        format=POLICY_FORMAT,
        task=task,
        rate_hz=settings.board.rate_hz,
        features=interface.features,
        outputs=interface.outputs,
        rig=portable(rig),
        replay=_replay(Network(graph.SerializeToString()), interface, settings),
        evaluation=evaluation,
        provenance=provenance | {name: version(name) for name in ("poise", "mujoco", "torch")},
        widened=widened,
        quantised=quantised,
    )
    helper.set_model_props(graph, {METADATA_KEY: card_to_json(card)})
    return graph.SerializeToString()


def portable(rig: Rig) -> Rig:
    return msgspec.structs.replace(rig, folder=None)


def replay_counts(settings: Settings) -> list[list[int]]:
    """A sway about zero, where a policy is not saturated and so shows any change to it."""
    sizes = np.array([0.02 * joint.counts_per_unit for joint in settings.joints.values()])
    phases = np.outer(np.arange(REPLAY_TICKS), np.arange(1, len(sizes) + 1)) * 0.15
    return np.rint(sizes * np.sin(phases)).astype(int).tolist()


def _replay(network: Network, interface: Interface, settings: Settings) -> Replay:
    controller, counts = Controller(network, interface, settings), replay_counts(settings)
    goals = [goal.default for goal in interface.task.goals.values()]
    return Replay(counts, [controller(tick, row, goals) for tick, row in enumerate(counts)])
