"""Arithmetic that writes an ONNX graph, so that a control law reads as its equations do."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from runtime.util.arrays import Floats

FLOAT, INT64, IR_VERSION, OPSET = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, 8, 17


class Tape:
    """The nodes so far. It has `clip` and `where`, so the signals' formulas take it for NumPy."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._optional: list[onnx.ValueInfoProto] = []

    def optional(self, name: str, width: int) -> "Expression":
        """An input of one row, for the whole batch, that is zero unless it is given."""
        self._optional.append(helper.make_tensor_value_info(name, FLOAT, [1, width]))
        self.constants.append(numpy_helper.from_array(np.zeros((1, width), np.float32), name))
        return Expression(self, name)

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> "Expression":
        """An operand that is no expression is a constant, of float32 unless of int64 or bool."""
        inputs = []
        for operand in operands:
            if not isinstance(operand, Expression):
                is_exact = isinstance(operand, np.ndarray) and operand.dtype in (np.int64, bool)
                array = operand if is_exact else np.asarray(operand, np.float32)
                operand = Expression(self, f"constant_{len(self.constants)}")
                self.constants.append(numpy_helper.from_array(array, operand.name))
            inputs.append(operand.name)
        name = f"law_{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return Expression(self, name)

    def clip(self, value: Any, low: Any, high: Any) -> "Expression":
        if isinstance(low, float) and isinstance(high, float):
            return self.apply("Clip", value, low, high)
        return self.apply("Min", self.apply("Max", value, low), high)

    def where(self, condition: Any, if_true: Any, if_false: Any) -> "Expression":
        return self.apply("Where", condition, if_true, if_false)

    def join(self, *parts: "Expression") -> "Expression":
        return self.apply("Concat", *parts, axis=1)

    def interpolate(self, table: Floats, place: "Expression") -> "Expression":
        """Between the table's rows, at places that need not be whole."""
        place = self.clip(place, 0.0, len(table) - 1.0)
        rows = self.apply("Cast", self.apply("Squeeze", place, np.array([1])), to=INT64)
        onwards = self.apply("Gather", np.diff(table, axis=0, append=table[-1:]), rows)
        return self.apply("Gather", table, rows) + (place - self.apply("Floor", place)) * onwards

    def model(
        self, inputs: dict[str, int], outputs: dict[str, tuple["Expression", int]]
    ) -> onnx.ModelProto:
        """Takes the width of each input, and each output with its width."""
        for name, (value, _) in outputs.items():
            self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        ends = [
            [helper.make_tensor_value_info(name, FLOAT, ["batch", width]) for name, width in end]
            for end in (inputs.items(), ((name, width) for name, (_, width) in outputs.items()))
        ]
        return helper.make_model(
            helper.make_graph(
                self.nodes, "policy", ends[0] + self._optional, ends[1], self.constants
            ),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="poise",
        )


class Expression:
    """A value in the graph, of the shape (batch, width)."""

    __array_ufunc__ = None  # so that an array on the left leaves the operation to this class

    def __init__(self, tape: Tape, name: str) -> None:
        self.tape, self.name = tape, name

    def __add__(self, other: Any) -> "Expression":
        return self.tape.apply("Add", self, other)

    def __sub__(self, other: Any) -> "Expression":
        return self.tape.apply("Sub", self, other)

    def __rsub__(self, other: Any) -> "Expression":
        return self.tape.apply("Sub", other, self)

    def __mul__(self, other: Any) -> "Expression":
        return self.tape.apply("Mul", self, other)

    def __truediv__(self, other: Any) -> "Expression":
        return self.tape.apply("Div", self, other)

    def __matmul__(self, matrix: Any) -> "Expression":
        return self.tape.apply("MatMul", self, np.asarray(matrix, float))

    def __lt__(self, other: Any) -> "Expression":
        return self.tape.apply("Less", self, other)

    def __gt__(self, other: Any) -> "Expression":
        return self.tape.apply("Greater", self, other)

    def __and__(self, other: "Expression") -> "Expression":
        return self.tape.apply("And", self, other)

    def __abs__(self) -> "Expression":
        return self.tape.apply("Abs", self)

    def __getitem__(self, columns: list[int]) -> "Expression":
        return self.tape.apply("Gather", self, np.array(columns, np.int64), axis=1)

    def split(self, *widths: int) -> list["Expression"]:
        return [self[[*range(*ends)]] for ends in pairwise([0, *accumulate(widths)])]

    def greatest(self) -> "Expression":
        return self.tape.apply("ReduceMax", self, axes=[1])

    __radd__, __rmul__ = __add__, __mul__


def times(matrices: Expression, vectors: Expression) -> Expression:
    """Each rig's own matrix, whose rows lie end to end, times its vector."""
    tape, column = vectors.tape, vectors.tape.apply("Unsqueeze", vectors, np.array([2]))
    shape = tape.apply("Concat", np.array([0, -1]), tape.apply("Shape", vectors, start=1), axis=0)
    product = tape.apply("MatMul", tape.apply("Reshape", matrices, shape), column)
    return tape.apply("Flatten", product)
