"""Another library's ONNX file as a graph with the inputs and outputs of Poise's own."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import compose, external_data_helper, helper, inliner, utils, version_converter

from runtime.policy.file import MAX_POLICY_BYTES
from runtime.policy.metadata import METADATA_KEY
from runtime.policy.network import new_session
from runtime.util import MIB, BadInput, one_line, read_bytes
from trainer.exporting.graph import FLOAT, OPSET, Graph
from trainer.exporting.normaliser import CHECK_RIG, normalise
from trainer.networks.spaces import Spaces

NEWEST_OPSET, NEWEST_IR_VERSION = 21, 10  # of the oldest onnxruntime that Poise installs
RANDOM = ("Random", "Multinomial", "Bernoulli")
PREFIX = "imported/"


class PlainModel:
    """Its first input is the observation. Any others are a recurrent state, which starts at 0."""

    def __init__(self, path: Path) -> None:
        self._path, data = path, read_bytes(path, MAX_POLICY_BYTES)
        try:
            model = onnx.load_from_string(data)
            if any(entry.key == METADATA_KEY for entry in model.metadata_props):
                raise self._refusal("is one of Poise's policy files already", "run it as it is")
            self.provenance = {"algorithm": f"ONNX from {model.producer_name[:40] or 'elsewhere'}"}
            self._load_side_files(model)
            self._model = model = _portable(model)
            self._check_operators(("Loop",), "has a loop, which may never end", "unroll it")
            session = new_session(model.SerializeToString())
            self._inputs = {each.name: _zeros(model, each.name) for each in session.get_inputs()}
            names = [each.name for each in session.get_outputs()]
            self._outputs = dict(zip(names, session.run(names, self._inputs), strict=True))
        except BadInput:
            raise
        except Exception as error:  # protobuf, onnx and onnxruntime have many
            cause = one_line(error, 200).split(" : ")[-1]
            raise self._refusal(
                f"is no ONNX model that can be run ({cause})",
                f"export it again with opset_version={OPSET}, and keep any .data file beside it",
            ) from error

    def graph(self, spaces: Spaces, statistics: Path | None) -> onnx.ModelProto:
        (features,), graph = spaces.observation_shape, Graph()
        if (takes := next(map(np.size, self._inputs.values()), 0)) != features:
            cause = f"takes {takes} numbers, and this rig's task gives {features}"
            raise self._refusal(cause, f"export it for one observation, {CHECK_RIG}")
        action, states = self._roles()
        size, chosen = self._outputs[action].size, self._outputs[action].dtype.kind in "iu"
        if (
            size != spaces.outputs * (1 if chosen else spaces.choices or 1)
            or chosen > spaces.choices
        ):
            raise self._refusal("has other actions than this rig's task", CHECK_RIG)
        # A critic's value or a log-probability may come with the action.
        self._model = utils.Extractor(self._model).extract_model([*self._inputs], [action, *states])
        self._check_operators(RANDOM, "acts at random", "export it with deterministic=True")

        if statistics:
            normalise(graph, statistics, features)
        sizes = [each.size for each in self._inputs.values()][1:]
        graph.each_row(self._body(action, states), sizes)
        if chosen:
            graph.then("Clip", 0.0, spaces.choices - 1.0)
            graph.then("Cast", to=onnx.TensorProto.INT64)
        else:
            graph.choose(spaces, squashed=False)
        model = graph.model([features], [spaces.outputs], bool(spaces.choices))
        model.ir_version = max(model.ir_version, self._model.ir_version)
        model.ClearField("opset_import")
        model.opset_import.extend(self._model.opset_import)
        return model

    def _roles(self) -> tuple[str, list[str]]:
        """The output that is the action, and the one that follows each state."""
        spare = sorted(self._outputs, key=lambda name: "action" not in name.lower())
        action, states = spare.pop(0), []
        for name, zeros in list(self._inputs.items())[1:]:
            alike = [other for other in spare if np.shape(self._outputs[other]) == zeros.shape]
            if not alike:
                cause = f"has an input {name.removeprefix(PREFIX)!r} that is no recurrent state"
                raise self._refusal(cause, "export it with the observation as its one input")
            states.append(spare.pop(spare.index(alike[0])))
        return action, states

    def _body(self, action: str, states: list[str]) -> onnx.GraphProto:
        """The model for one row. Exporters fix the batch's size at 1, so it cannot take more."""
        own, before, after = self._model.graph, Graph("before/"), Graph("after/")
        for name, zeros in self._inputs.items():
            before.last = f"flat/{name}"
            before.then("Reshape", list(zeros.shape))
            before.then("Cast", to=helper.np_dtype_to_tensor_dtype(zeros.dtype))
            before.name_last(name)
        for name in (action, *states):
            after.last = name
            after.then("Cast", to=FLOAT)
            after.then("Reshape", [-1])
            after.name_last(f"flat/{name}")
        sizes = {name: np.size(each) for name, each in (self._inputs | self._outputs).items()}
        inputs, outputs = (
            [helper.make_tensor_value_info(f"flat/{name}", FLOAT, [sizes[name]]) for name in names]
            for names in (self._inputs, (action, *states))
        )
        nodes = [*before.nodes, *own.node, *after.nodes]
        constants = [*before.constants, *own.initializer, *after.constants]
        return helper.make_graph(nodes, "imported", inputs, outputs, constants)

    def _load_side_files(self, model: onnx.ModelProto) -> None:
        """torch's exporter puts the weights in NAME.onnx.data."""
        stored = filter(external_data_helper.uses_external_data, model.graph.initializer)
        places = map(external_data_helper.ExternalDataInfo, stored)
        total = sum(at.length or (self._path.parent / at.location).stat().st_size for at in places)
        if total + model.ByteSize() > MAX_POLICY_BYTES - 9 * MIB:  # the rig is stored too
            limit = f"is over the limit of {MAX_POLICY_BYTES // MIB - 9} MiB"
            raise self._refusal(limit, "train a smaller network")
        onnx.load_external_data_for_model(model, str(self._path.parent))

    def _check_operators(self, banned: tuple[str, ...], cause: str, remedy: str) -> None:
        graphs = [self._model.graph]
        for graph in graphs:
            if any(node.op_type.startswith(banned) for node in graph.node):
                raise self._refusal(cause, remedy)
            graphs += [a.g for node in graph.node for a in node.attribute if a.HasField("g")]

    def _refusal(self, cause: str, remedy: str) -> BadInput:
        return BadInput(f"{self._path} {cause}; {remedy}.")


def _portable(model: onnx.ModelProto) -> onnx.ModelProto:
    """In an opset that any installed onnxruntime runs, and with names that none of ours has."""
    model = inliner.inline_local_functions(model)
    opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    if (wanted := min(max(opset, OPSET), NEWEST_OPSET)) != opset:
        model = version_converter.convert_version(model, wanted)
    model.ir_version = min(max(model.ir_version, 4), NEWEST_IR_VERSION)
    return compose.add_prefix(model, PREFIX)


def _zeros(model: onnx.ModelProto, name: str) -> Any:
    """For that input. A size that is left open is the batch's."""
    kind = next(each for each in model.graph.input if each.name == name).type.tensor_type
    shape = [max(dimension.dim_value, 1) for dimension in kind.shape.dim]
    if math.prod(shape) > MIB:
        raise ValueError(f"an input has over {MIB:,} numbers")
    return np.zeros(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type))
