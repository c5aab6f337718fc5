"""Matrix products of float32, for compiled code to call.

At these sizes BLAS spends much of its time on packing, and its threads may change a sum's order.
So may a compiler that is free to make its own vectors. The innermost loops are therefore written in
LLVM's terms, which suit any processor, and a seed gives the same numbers however they are compiled.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Indices = NDArray[np.int64]
NO_LEAST = -np.inf
ZERO, ONE = np.float32(0), np.float32(1)  # a plain number would make a sum one of float64
# A tile is the part of a product that stays in registers. One of `add_products` has a vector of
# partial sums for each of its numbers, and as many numbers as that vector has.
TILE_ROWS, LANES, SUM_COLUMNS = 4, 16, 2
SUM_LANES = TILE_ROWS * SUM_COLUMNS


def multiply(c: Singles, a: Singles, b: Singles, columns: int, least: float) -> None:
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
            _multiply_tile(c, a, b, row, min(column, columns - LANES), least)


def add_products(c: Singles, a: Singles, b: Singles, columns: int) -> None:
    """c += a @ b.T, over their first columns. The rows of a and b must be contiguous."""
    for row in range(0, len(a), TILE_ROWS):
        for column in range(0, len(b), SUM_COLUMNS):
            _add_tile(c, a, b, row, column, columns // SUM_LANES)
    for k in range(columns - columns % SUM_LANES, columns):
        for row in range(len(a)):
            for column in range(len(b)):
                c[row, column] += a[row, k] * b[column, k]


class _Tile:
    """Writes the code for one. Its arguments begin with c, a and b, and its row and column."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, lanes: int):
        self._context, self._builder, self._lanes = context, builder, lanes
        self._vector = ir.VectorType(ir.FloatType(), lanes)
        pairs = zip(signature.args[:3], arguments, strict=False)
        self.arrays = [(kind, context.make_array(kind)(context, builder, it)) for kind, it in pairs]

    def length(self, array: Any) -> Any:
        return self._builder.extract_value(array[1].shape, 0)

    def rows(self, array: Any, first: Any, count: int) -> list[Any]:
        """Past the edge they are all the last, which is then worked out more than once."""
        builder = self._builder
        last = builder.sub(self.length(array), first.type(1))
        rows = [builder.add(first, first.type(n)) for n in range(count)]
        return [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]

    def number(self, array: Any, *indices: Any) -> Any:
        return cgutils.get_item_pointer(self._context, self._builder, *array, indices)

    def vector(self, array: Any, *indices: Any) -> Any:
        return self._builder.bitcast(self.number(array, *indices), self._vector.as_pointer())

    def new_sum(self) -> Any:
        return cgutils.alloca_once_value(self._builder, self._vector(None))

    def add_product(self, total: Any, left: Any, right: Any) -> None:
        builder, kind = self._builder, ir.FunctionType(self._vector, [self._vector] * 3)
        fma = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.fmuladd.v{self._lanes}f32"
        )
        builder.store(builder.call(fma, [left, right, builder.load(total)]), total)

    def picked(self, one: Any, other: Any, first: int, stride: int) -> Any:
        """From the lanes of two vectors, end to end."""
        lanes = [first + stride * n for n in range(self._lanes)]
        mask = ir.VectorType(ir.IntType(32), self._lanes)(lanes)
        return self._builder.shuffle_vector(one, other, mask)

    def spread(self, number: Any) -> Any:
        first = self._builder.insert_element(self._vector(None), number, ir.IntType(32)(0))
        return self.picked(first, first, 0, 0)


def _write_multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    tile = _Tile(context, builder, signature, arguments, LANES)
    c, a, b = tile.arrays
    rows, column = tile.rows(c, arguments[3], TILE_ROWS), arguments[4]
    sums, least = [tile.new_sum() for _ in rows], tile.spread(arguments[5])
    with cgutils.for_range(builder, tile.length(b)) as loop:
        right = builder.load(tile.vector(b, loop.index, column), align=4)
        for row, total in zip(rows, sums, strict=True):
            left = builder.load(tile.number(a, row, loop.index))
            tile.add_product(total, tile.spread(left), right)
    for row, total in zip(rows, map(builder.load, sums), strict=True):
        result = builder.select(builder.fcmp_ordered("<", total, least), least, total)
        builder.store(result, tile.vector(c, row, column), align=4)


def _write_add(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    tile = _Tile(context, builder, signature, arguments, SUM_LANES)
    c, a, b = tile.arrays
    rows, columns = tile.rows(a, arguments[3], TILE_ROWS), tile.rows(b, arguments[4], SUM_COLUMNS)
    sums = [(row, column, tile.new_sum()) for row in rows for column in columns]
    with cgutils.for_range(builder, arguments[5]) as loop:
        k = builder.mul(loop.index, loop.index.type(SUM_LANES))
        for row, column, total in sums:
            places = tile.vector(a, row, k), tile.vector(b, column, k)
            tile.add_product(total, *(builder.load(place, align=4) for place in places))
    vectors = [builder.load(total) for *_, total in sums]
    while len(vectors) > 1:  # adding neighbouring lanes leaves each vector's total in one lane
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.fadd(tile.picked(*it, 0, 2), tile.picked(*it, 1, 2)) for it in pairs]
    places_in_c = [tile.number(c, row, column) for row, column, _ in sums]
    before = list(map(builder.load, places_in_c))  # all at once, as at an edge some are the same
    for lane, place in enumerate(places_in_c):
        total = builder.extract_element(vectors[0], ir.IntType(32)(lane))
        builder.store(builder.fadd(before[lane], total), place)


def _tile_function(write: Any, last: Any) -> Any:
    """Takes the type of its last argument."""
    indices = types.intp, types.intp
    return intrinsic(lambda _, c, a, b, i, j, x: (types.void(c, a, b, *indices, last), write))


_multiply_tile = _tile_function(_write_multiply, types.float32)
_add_tile = _tile_function(_write_add, types.intp)
