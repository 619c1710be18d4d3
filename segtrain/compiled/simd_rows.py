"""Sixteen-lane vectors along a row of float32, which may end inside a vector. simd.py has their operators."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from segtrain.compiled.simd import Vector, address_of, as_vector, call_llvm, shuffle

ROW_LANES = 16  # One cache line.

_ROW_VECTOR = Vector(types.float32, ROW_LANES)
_FLOATS = ir.VectorType(ir.FloatType(), ROW_LANES)
_INT32 = ir.IntType(32)
_INTEGER_VECTOR = Vector(types.int32, ROW_LANES)
_INTEGERS = ir.VectorType(_INT32, ROW_LANES)
_SHORTS = ir.VectorType(ir.IntType(16), ROW_LANES)
_ROUNDER = 1.5 * 2**23  # Added to a small float32, it leaves the nearest whole number in the lowest bits.
_ALIGNMENT = 4
_FRACTION_BITS = 23


def _pointer(context: Any, builder: Any, row_type: Any, row: Any, start: Any) -> Any:
    return builder.bitcast(address_of(context, builder, row_type, row, start), _FLOATS.as_pointer())


def _first_lanes(context: Any, builder: Any, count: Any) -> Any:
    counts = as_vector(context, builder, count, types.intp, Vector(types.int32, ROW_LANES))
    return builder.icmp_signed("<", ir.Constant(counts.type, list(range(ROW_LANES))), counts)


@intrinsic
def zeros(_typing: Any) -> Any:
    def emit(_context: Any, _builder: Any, _signature: Any, _arguments: Any) -> Any:
        return ir.Constant(_FLOATS, None)

    return _ROW_VECTOR(), emit


@intrinsic
def load(_typing: Any, row_type: Any, _start_type: Any) -> Any:
    """load(row, start) is row[start : start + ROW_LANES]."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, row_type, *arguments), align=_ALIGNMENT)

    return _ROW_VECTOR(row_type, types.intp), emit


@intrinsic
def load_some(_typing: Any, row_type: Any, _start_type: Any, _count_type: Any) -> Any:
    """load_some(row, start, count) reads only `count` numbers, and fills up with minus infinity."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        row, start, count = arguments
        pointer = _pointer(context, builder, row_type, row, start)
        mask = _first_lanes(context, builder, count)
        padding = ir.Constant(_FLOATS, [float("-inf")] * ROW_LANES)
        return call_llvm(builder, "llvm.masked.load.v16f32.p0", _FLOATS, pointer, _INT32(_ALIGNMENT), mask, padding)

    return _ROW_VECTOR(row_type, types.intp, types.intp), emit


@intrinsic
def clear(_typing: Any, row_type: Any, _start_type: Any, _count_type: Any) -> Any:
    """clear(row, start, count) sets `count` numbers to zero."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        row, start, count = arguments
        size = builder.mul(count, count.type(row_type.dtype.bitwidth // 8))
        cgutils.memset(builder, address_of(context, builder, row_type, row, start), size, 0)

    return types.void(row_type, types.intp, types.intp), emit


@intrinsic
def prefetch(_typing: Any, row_type: Any, _index_type: Any) -> Any:
    """prefetch(row, index) asks for that cache line. The index may lie outside the row."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(address_of(context, builder, row_type, *arguments), cgutils.voidptr_t)
        for_reading, into_second_level, as_data = map(_INT32, (0, 2, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, into_second_level, as_data)

    return types.void(row_type, types.intp), emit


@intrinsic
def low_bits_as_exponent(_typing: Any, vector_type: Any) -> Any:
    """The float32 whose exponent field holds the lowest bits of each lane, and whose fraction is zero."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        integers = ir.VectorType(_INT32, vector_type.lanes)
        shift = ir.Constant(integers, [_FRACTION_BITS] * vector_type.lanes)
        return builder.bitcast(builder.shl(builder.bitcast(vector, integers), shift), vector.type)

    return vector_type(vector_type), emit


@intrinsic
def repeated(_typing: Any, row_type: Any, _index_type: Any) -> Any:
    """repeated(row, index) has row[index] in every lane."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        number = builder.load(address_of(context, builder, row_type, *arguments))
        return as_vector(context, builder, number, row_type.dtype, _ROW_VECTOR)

    return _ROW_VECTOR(row_type, types.intp), emit


@intrinsic
def integer_zeros(_typing: Any) -> Any:
    def emit(_context: Any, _builder: Any, _signature: Any, _arguments: Any) -> Any:
        return ir.Constant(_INTEGERS, None)

    return _INTEGER_VECTOR(), emit


@intrinsic
def to_floats(_typing: Any, _vector_type: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.sitofp(arguments[0], _FLOATS)

    return _ROW_VECTOR(_INTEGER_VECTOR), emit


@intrinsic
def to_shorts(_typing: Any, _vector_type: Any) -> Any:
    """The nearest whole numbers, which must fit into int16."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        shifted = builder.fadd(arguments[0], ir.Constant(_FLOATS, [_ROUNDER] * ROW_LANES))
        return builder.trunc(builder.bitcast(shifted, _INTEGERS), _SHORTS)

    return Vector(types.int16, ROW_LANES)(_ROW_VECTOR), emit


@intrinsic
def pair_products(_typing: Any, pairs_type: Any, _start_type: Any, row_type: Any, _index_type: Any) -> Any:
    """pair_products(pairs, start, row, index) multiplies a vector of int16 pairs by row[index : index + 2].

    Each lane has the sum of its pair's two products. It needs AVX2.
    """
    half = ir.VectorType(_INT32, ROW_LANES // 2)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pairs, start, row, index = arguments
        pair = builder.load(builder.bitcast(address_of(context, builder, row_type, row, index), _INT32.as_pointer()))
        factors = builder.bitcast(as_vector(context, builder, pair, types.int32, Vector(types.int32)), _SHORTS)
        first = builder.bitcast(address_of(context, builder, pairs_type, pairs, start), _SHORTS.as_pointer())
        halves = (builder.load(builder.gep(first, [_INT32(number)]), align=_ALIGNMENT) for number in range(2))
        low, high = (call_llvm(builder, "llvm.x86.avx2.pmadd.wd", half, weights, factors) for weights in halves)
        return shuffle(builder, low, high, range(ROW_LANES))

    return _INTEGER_VECTOR(pairs_type, types.intp, row_type, types.intp), emit
