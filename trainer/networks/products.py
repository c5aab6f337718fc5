"""Matrix products of float32, for compiled code to call.

At these sizes BLAS spends much of its time on packing, and its threads may change a sum's order.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Indices = NDArray[np.int64]
ZERO, ONE = np.float32(0), np.float32(1)  # a plain number would make a sum one of float64
TILE_ROWS, LANES = 4, 16  # of the part of a product that stays in registers


def multiply(c: Singles, a: Singles, b: Singles, columns: int) -> None:
    multiply_over(c, a, b, columns, -math.inf)


def multiply_over(c: Singles, a: Singles, b: Singles, columns: int, least: float) -> None:
    """c = max(a @ b, least), in their first columns. The rows of b and c must be contiguous."""
    if columns < LANES:
        for row in range(len(c)):
            for column in range(columns):
                total = ZERO
                for k in range(len(b)):
                    total += a[row, k] * b[k, column]
                c[row, column] = least if total < least else total
        return
    for column in range(0, columns, LANES):
        for row in range(0, len(c), TILE_ROWS):
            _tile(c, a, b, row, min(column, columns - LANES), least)


def add_products(c: Singles, a: Singles, b: Singles, columns: int) -> None:
    """c += a @ b.T, over their first columns. Eight sums at once share their loads."""
    for i in range(0, len(a), 4):
        i1, i2, i3 = min(i + 1, len(a) - 1), min(i + 2, len(a) - 1), min(i + 3, len(a) - 1)
        for j in range(0, len(b), 2):
            j1 = min(j + 1, len(b) - 1)
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = ZERO
            for k in range(columns):
                a0, a1, a2, a3, p, q = a[i, k], a[i1, k], a[i2, k], a[i3, k], b[j, k], b[j1, k]
                p0, p1, p2, p3 = p0 + a0 * p, p1 + a1 * p, p2 + a2 * p, p3 + a3 * p
                q0, q1, q2, q3 = q0 + a0 * q, q1 + a1 * q, q2 + a2 * q, q3 + a3 * q
            # All are read before any is written, as at an edge some are the same.
            p0, p1, p2, p3 = p0 + c[i, j], p1 + c[i1, j], p2 + c[i2, j], p3 + c[i3, j]
            q0, q1, q2, q3 = q0 + c[i, j1], q1 + c[i1, j1], q2 + c[i2, j1], q3 + c[i3, j1]
            c[i, j], c[i1, j], c[i2, j], c[i3, j] = p0, p1, p2, p3
            c[i, j1], c[i1, j1], c[i2, j1], c[i3, j1] = q0, q1, q2, q3


def _write_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """In LLVM's own terms, which suit any processor, as it finds no such vectors in plain loops."""
    vector, (first_row, column) = ir.VectorType(ir.FloatType(), LANES), arguments[3:5]
    kinds, index = signature.args, first_row.type
    c, a, b = (context.make_array(kinds[n])(context, builder, arguments[n]) for n in range(3))

    def place(kind: Any, array: Any, *indices: Any) -> Any:
        return cgutils.get_item_pointer(context, builder, kind, array, indices)

    def lanes(kind: Any, array: Any, row: Any) -> Any:
        return builder.bitcast(place(kind, array, row, column), vector.as_pointer())

    def spread(number: Any) -> Any:
        first = builder.insert_element(vector(None), number, index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    last = builder.sub(builder.extract_value(c.shape, 0), index(1))
    rows = [builder.add(first_row, index(n)) for n in range(TILE_ROWS)]
    rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(b.shape, 0)) as loop:
        right = builder.load(lanes(kinds[2], b, loop.index), align=4)
        for row, total in zip(rows, sums, strict=True):
            left = spread(builder.load(place(kinds[1], a, row, loop.index)))
            term = builder.fmul(left, right, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    least = spread(arguments[5])
    for row, total in zip(rows, map(builder.load, sums), strict=True):
        result = builder.select(builder.fcmp_ordered("<", total, least), least, total)
        builder.store(result, lanes(kinds[0], c, row), align=4)


# One tile of `multiply_over`, from that row and column.
_tile = intrinsic(
    lambda typing, c, a, b, row, column, least: (
        types.void(c, a, b, types.intp, types.intp, types.float32),
        _write_tile,
    )
)
