"""Explicit eight-lane vectors for numba.

The recursions run over rows too short, and too full of bit operations, for the auto-vectoriser. These are plain LLVM
vectors, so they compile to whatever the processor has. Operators take two vectors, or a vector and a number.
Loads and stores are unchecked, and run along the last axis, which must be contiguous.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
_INT = ir.IntType(32)

# Kernels allocate nothing, so reference counting would only cost them an atomic operation for each view.
inlined = njit(forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, LANES), list(order)))


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    undefined = ir.Constant(context.get_value_type(wanted), None)
    single = builder.insert_element(undefined, context.cast(builder, value, given, wanted.dtype), _INT(0))
    return _shuffle(builder, single, undefined, [0] * LANES)


def _define(operation: Callable[..., Any], on_floats: Any, on_integers: Any, compares: bool = False) -> None:
    @type_callable(operation)
    def infer(_context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            if isinstance(left, Vector) and (left == right or isinstance(right, types.Number)):
                return Vector(types.boolean) if compares else left
            return None

        return result

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, other = signature.args
        emit = on_floats if isinstance(vector.dtype, types.Float) else on_integers
        return emit(builder, arguments[0], _spread(context, builder, arguments[1], other, vector))


_FUSE = ("contract",)
_define(operator.add, lambda b, x, y: b.fadd(x, y, flags=_FUSE), ir.IRBuilder.add)
_define(operator.sub, lambda b, x, y: b.fsub(x, y, flags=_FUSE), ir.IRBuilder.sub)
_define(operator.mul, lambda b, x, y: b.fmul(x, y, flags=_FUSE), ir.IRBuilder.mul)
_define(operator.and_, None, ir.IRBuilder.and_)
_define(operator.lt, lambda b, x, y: b.fcmp_ordered("<", x, y), lambda b, x, y: b.icmp_signed("<", x, y), True)
_define(operator.gt, lambda b, x, y: b.fcmp_ordered(">", x, y), lambda b, x, y: b.icmp_signed(">", x, y), True)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def load(_typing: Any, row: Any, start: Any) -> Any:
    """row[start : start + LANES]"""
    vector = Vector(row.dtype)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, row, *arguments)
        return builder.load(builder.bitcast(address, context.get_value_type(vector).as_pointer()), align=4)

    return vector(row, types.intp), emit


@intrinsic
def store(_typing: Any, row: Any, start: Any, value: Any) -> Any:
    """row[start : start + LANES] = value"""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = _address(context, builder, row, *arguments[:2])
        builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), align=4)

    return types.void(row, types.intp, Vector(row.dtype)), emit


@intrinsic
def gather(_typing: Any, row: Any, columns: Any, start: Any) -> Any:
    """row[columns[start : start + LANES]], by single loads, which beat the gather instruction on many processors."""
    vector = Vector(row.dtype)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, columns, *arguments[1:])
        result = ir.Constant(context.get_value_type(vector), None)
        for lane in map(_INT, range(LANES)):
            address = _address(context, builder, row, arguments[0], builder.load(builder.gep(first, [lane])))
            result = builder.insert_element(result, builder.load(address), lane)
        return result

    return vector(row, columns, types.intp), emit


@intrinsic
def filled(_typing: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, with the element type of the array or vector `like`."""
    vector = Vector(like.dtype)
    return vector(like, value), lambda context, builder, _, given: _spread(context, builder, given[1], value, vector)


@intrinsic
def lane_numbers(_typing: Any) -> Any:
    return Vector(types.int32)(), lambda *_: ir.Constant(ir.VectorType(_INT, LANES), list(range(LANES)))


@intrinsic
def where(_typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` is a vector or a number, `otherwise` a vector."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], _spread(context, builder, arguments[1], chosen, otherwise), arguments[2])

    return otherwise(condition, chosen, otherwise), emit


@intrinsic
def window(_typing: Any, low: Any, high: Any, start: Any) -> Any:
    """Eight lanes from the sixteen of `low` and `high`, beginning at the constant `start`."""
    if not isinstance(start, types.IntegerLiteral):
        return None
    order = range(start.literal_value, start.literal_value + LANES)
    return low(low, high, start), lambda _context, builder, _, given: _shuffle(builder, given[0], given[1], order)


def _reduction(combine: Any) -> Any:
    def reduce(_typing: Any, vector: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            value = arguments[0]
            for distance in (4, 2, 1):
                value = combine(builder, value, _shuffle(builder, value, value, (n ^ distance for n in range(LANES))))
            return builder.extract_element(value, _INT(0))

        return vector.dtype(vector), emit

    return intrinsic(reduce)


lane_sum = _reduction(ir.IRBuilder.fadd)
lane_max = _reduction(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def any_lane(_typing: Any, condition: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(condition), emit


@inlined
def at_least(value: Any, floor: Any) -> Any:
    """The larger in each lane. A NaN in `value` stays."""
    return where(value < floor, floor, value)


@intrinsic
def is_double(_typing: Any, like: Any) -> Any:
    return types.boolean(like), lambda *_: ir.IntType(1)(like.dtype == types.float64)


def _bit_layout(vector: Vector) -> tuple[Any, Any, int]:
    """The integer vector of the same width, the place of the exponent in each lane, and the exponent's bias."""
    width = vector.dtype.bitwidth
    integers = ir.VectorType(ir.IntType(width), LANES)
    return integers, ir.Constant(integers, [23 if width == 32 else 52] * LANES), 127 if width == 32 else 1023


@intrinsic
def times_power_of_two(_typing: Any, value: Any, power: Any) -> Any:
    """value * 2**power, by adding to the exponent bits. Both the value and the result must be normal numbers."""
    integers, place, _ = _bit_layout(value)

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        shifted = builder.shl(builder.sext(arguments[1], integers), place)
        return builder.bitcast(builder.add(builder.bitcast(arguments[0], integers), shifted), arguments[0].type)

    return value(value, power), emit


@intrinsic
def binary_exponent(_typing: Any, value: Any) -> Any:
    """floor(log2(value)) of positive normal numbers, as int32."""
    integers, place, bias = _bit_layout(value)
    result = ir.VectorType(_INT, LANES)

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        biased = builder.trunc(builder.lshr(builder.bitcast(arguments[0], integers), place), result)
        return builder.sub(biased, ir.Constant(result, [bias] * LANES))

    return Vector(types.int32)(value), emit


@intrinsic
def nearest(_typing: Any, value: Any) -> Any:
    """The nearest whole numbers, as floats and as int32. A NaN gives an arbitrary integer."""
    result = types.Tuple((value, Vector(types.int32)))

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        floats = arguments[0].type
        name = f"llvm.rint.v{LANES}f{value.dtype.bitwidth}"
        rint = cgutils.get_or_insert_function(builder.module, ir.FunctionType(floats, [floats]), name)
        whole = builder.call(rint, arguments)
        # Converting a NaN is undefined in LLVM, and could take the NaN in the float result with it.
        safe = builder.select(builder.fcmp_ordered("ord", whole, whole), whole, ir.Constant(floats, None))
        return context.make_tuple(builder, result, [whole, builder.fptosi(safe, ir.VectorType(_INT, LANES))])

    return result(value), emit


@intrinsic
def first_lane(_typing: Any, vector: Any) -> Any:
    return vector.dtype(vector), lambda _context, builder, _, given: builder.extract_element(given[0], _INT(0))
