"""Tiles of float32, eight rows of eight lanes. A tile is one vector of 64 lanes, so simd.py has its operators.

Transposing a tile takes three shuffles for each row, where gathering a row number by number takes eight loads.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from segtrain.compiled.simd import LANES, Vector, address_of, shuffle

TILE = LANES * LANES

_TILE_VECTOR = Vector(types.float32, TILE)
_ROW = ir.VectorType(ir.FloatType(), LANES)
_ALIGNMENT = 4
# The rounds of a transposition: how far apart the two rows of each pair lie, and which of their lanes each one gets.
_ROUNDS = (
    (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
    (2, (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)),
    (1, (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)),
)


def _split(builder: Any, tile: Any) -> list[Any]:
    return [shuffle(builder, tile, tile, range(start, start + LANES)) for start in range(0, TILE, LANES)]


def _joined(builder: Any, rows: list[Any]) -> Any:
    while len(rows) > 1:
        lanes = range(2 * rows[0].type.count)
        rows = [shuffle(builder, low, high, lanes) for low, high in zip(rows[::2], rows[1::2])]
    return rows[0]


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    return builder.bitcast(address_of(context, builder, array_type, array, start), _ROW.as_pointer())


def _strided_starts(builder: Any, start: Any, stride: Any, count: Any) -> list[Any]:
    """Where each row starts. Those after the first `count` start where the last of these does."""
    starts = [start]
    for row in range(1, LANES):
        exists = builder.icmp_signed(">", count, count.type(row))
        starts.append(builder.add(starts[-1], builder.select(exists, stride, stride.type(0))))
    return starts


def _listed_starts(context: Any, builder: Any, starts_type: Any, starts: Any, first: Any) -> list[Any]:
    address = address_of(context, builder, starts_type, starts, first)
    return [builder.load(builder.gep(address, [first.type(row)])) for row in range(LANES)]


@intrinsic
def load(_typing: Any, array_type: Any, _start_type: Any, _stride_type: Any, _count_type: Any) -> Any:
    """load(array, start, stride, count) reads `count` rows that lie `stride` apart, and repeats the last of them."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, *layout = arguments
        pointers = [_pointer(context, builder, array_type, array, at) for at in _strided_starts(builder, *layout)]
        return _joined(builder, [builder.load(pointer, align=_ALIGNMENT) for pointer in pointers])

    return _TILE_VECTOR(array_type, types.intp, types.intp, types.intp), emit


@intrinsic
def store(_typing: Any, array_type: Any, _start_type: Any, _stride_type: Any, _count_type: Any, _tile_type: Any) -> Any:
    """store(array, start, stride, count, tile) writes the first `count` rows, `stride` apart."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        array, *layout, tile = arguments
        rows = list(zip(_split(builder, tile), _strided_starts(builder, *layout)))
        for row, start in reversed(rows):  # The last row that counts overwrites those that do not.
            builder.store(row, _pointer(context, builder, array_type, array, start), align=_ALIGNMENT)

    return types.void(array_type, types.intp, types.intp, types.intp, _TILE_VECTOR), emit


@intrinsic
def gather(_typing: Any, array_type: Any, starts_type: Any, _first_type: Any) -> Any:
    """gather(array, starts, first) reads the rows that begin at starts[first : first + LANES]."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, starts, first = arguments
        listed = _listed_starts(context, builder, starts_type, starts, first)
        pointers = [_pointer(context, builder, array_type, array, start) for start in listed]
        return _joined(builder, [builder.load(pointer, align=_ALIGNMENT) for pointer in pointers])

    return _TILE_VECTOR(array_type, starts_type, types.intp), emit


@intrinsic
def scatter_subtract(_typing: Any, array_type: Any, starts_type: Any, _first_type: Any, _tile_type: Any) -> Any:
    """scatter_subtract(array, starts, first, tile) subtracts from the rows that `gather` reads. They may repeat."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        array, starts, first, tile = arguments
        for row, start in zip(_split(builder, tile), _listed_starts(context, builder, starts_type, starts, first)):
            pointer = _pointer(context, builder, array_type, array, start)
            difference = builder.fsub(builder.load(pointer, align=_ALIGNMENT), row)
            builder.store(difference, pointer, align=_ALIGNMENT)

    return types.void(array_type, starts_type, types.intp, _TILE_VECTOR), emit


@intrinsic
def transposed(_typing: Any, _tile_type: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        rows = _split(builder, *arguments)
        for distance, into_upper, into_lower in _ROUNDS:
            for upper in range(LANES):
                if not upper & distance:
                    pair = rows[upper], rows[upper + distance]
                    rows[upper] = shuffle(builder, *pair, into_upper)
                    rows[upper + distance] = shuffle(builder, *pair, into_lower)
        return _joined(builder, rows)

    return _TILE_VECTOR(_TILE_VECTOR), emit


@intrinsic
def sum_of_rows(_typing: Any, _tile_type: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        rows = _split(builder, *arguments)
        while len(rows) > 1:
            rows = [builder.fadd(upper, lower) for upper, lower in zip(rows[::2], rows[1::2])]
        return rows[0]

    return Vector(types.float32)(_TILE_VECTOR), emit
