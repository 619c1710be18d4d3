"""Explicit vectors for numba: of eight lanes, or of sixteen for rows of float32.

The recursions run over rows too short, and too full of bit operations, for the auto-vectoriser. These are plain LLVM
vectors, so they compile to whatever the processor has. Operators take two vectors, or a vector and a number.
Loads and stores are unchecked, and run along the last axis, which must be contiguous.

An `@intrinsic` is called with the numba types of its arguments. It returns its signature, and a function that is
given the LLVM values of the same arguments and emits the code.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
_INT32 = ir.IntType(32)
_INT32_VECTOR = ir.VectorType(_INT32, LANES)
_ALIGNMENT = 4  # In bytes. A vector may start at any element of a row.
_CACHE_LINE = 64
_ALLOW_FMA = ("contract",)

# Kernels allocate nothing, so reference counting would only cost them an atomic operation for each view.
inlined = njit(forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
# For a function that returns an array, or a view of one. Its caller releases that, so it must have been counted.
gives_arrays = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Vector(types.Type):
    """The numba type of some numbers of one dtype."""

    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Vector) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, vector_type.lanes))


def shuffle(builder: Any, low: Any, high: Any, lanes: Iterable[int]) -> Any:
    """Picks `lanes` from those of `low` followed by those of `high`."""
    picked = list(lanes)
    return builder.shuffle_vector(low, high, ir.Constant(ir.VectorType(_INT32, len(picked)), picked))


def as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector_type: Vector) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(value_type, Vector):
        return value
    element = context.cast(builder, value, value_type, vector_type.dtype)
    undefined = ir.Constant(context.get_value_type(vector_type), None)
    in_first_lane = builder.insert_element(undefined, element, _INT32(0))
    return shuffle(builder, in_first_lane, undefined, [0] * vector_type.lanes)


def _define_operator(operation: Callable[..., Any], on_floats: Any, on_integers: Any, gives_mask: bool = False) -> None:
    """`on_floats` and `on_integers` emit the instruction, given the builder and two LLVM vectors."""

    @type_callable(operation)
    def infer(_context: Any) -> Any:
        def result_type(left: Any, right: Any) -> Any:
            if isinstance(left, Vector) and (left == right or isinstance(right, types.Number)):
                return Vector(types.boolean, left.lanes) if gives_mask else left
            return None

        return result_type

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left_type, right_type = signature.args
        left, right = arguments
        emit = on_floats if isinstance(left_type.dtype, types.Float) else on_integers
        return emit(builder, left, as_vector(context, builder, right, right_type, left_type))


def _define_arithmetic(operation: Callable[..., Any], float_instruction: Any, integer_instruction: Any) -> None:
    def on_floats(builder: Any, left: Any, right: Any) -> Any:
        return float_instruction(builder, left, right, flags=_ALLOW_FMA)

    _define_operator(operation, on_floats, integer_instruction)


def _define_comparison(operation: Callable[..., Any], symbol: str) -> None:
    def on_floats(builder: Any, left: Any, right: Any) -> Any:
        return builder.fcmp_ordered(symbol, left, right)

    def on_integers(builder: Any, left: Any, right: Any) -> Any:
        return builder.icmp_signed(symbol, left, right)

    _define_operator(operation, on_floats, on_integers, gives_mask=True)


_define_arithmetic(operator.add, ir.IRBuilder.fadd, ir.IRBuilder.add)
_define_arithmetic(operator.sub, ir.IRBuilder.fsub, ir.IRBuilder.sub)
_define_arithmetic(operator.mul, ir.IRBuilder.fmul, ir.IRBuilder.mul)
_define_operator(operator.truediv, on_floats=ir.IRBuilder.fdiv, on_integers=None)
_define_comparison(operator.lt, "<")
_define_comparison(operator.gt, ">")
_define_operator(operator.and_, on_floats=None, on_integers=ir.IRBuilder.and_)


@gives_arrays
def aligned(size: int, dtype: Any) -> Any:
    """An empty array that starts on a cache line. A vector across two lines takes twice as long."""
    array = np.empty(size + _CACHE_LINE, dtype)
    return array[-np.int64(array.ctypes.data) % _CACHE_LINE // array.itemsize :]


@inlined
def round_down(index: int) -> int:
    """Rounds down to a multiple of LANES: where the vector that holds `index` starts."""
    return index & -LANES


def address_of(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data, [index])


def call_llvm(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


@intrinsic
def load(_typing: Any, row_type: Any, _start_type: Any) -> Any:
    """load(row, start) is row[start : start + LANES]."""
    vector_type = Vector(row_type.dtype)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        row, start = arguments
        address = address_of(context, builder, row_type, row, start)
        pointer = builder.bitcast(address, context.get_value_type(vector_type).as_pointer())
        return builder.load(pointer, align=_ALIGNMENT)

    return vector_type(row_type, types.intp), emit


@intrinsic
def store(_typing: Any, row_type: Any, _start_type: Any, vector_type: Any) -> Any:
    """store(row, start, vector) sets the row from `start` on."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        row, start, vector = arguments
        address = address_of(context, builder, row_type, row, start)
        pointer = builder.bitcast(address, vector.type.as_pointer())
        builder.store(vector, pointer, align=_ALIGNMENT)

    return types.void(row_type, types.intp, Vector(row_type.dtype, vector_type.lanes)), emit


@intrinsic
def gather(_typing: Any, row_type: Any, columns_type: Any, _start_type: Any) -> Any:
    """gather(row, columns, start) is row[columns[start : start + LANES]].

    It uses single loads, which beat the gather instruction on many processors.
    """
    vector_type = Vector(row_type.dtype)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        row, columns, start = arguments
        columns_address = address_of(context, builder, columns_type, columns, start)
        result = ir.Constant(context.get_value_type(vector_type), None)
        for lane in map(_INT32, range(LANES)):
            column = builder.load(builder.gep(columns_address, [lane]))
            element = builder.load(address_of(context, builder, row_type, row, column))
            result = builder.insert_element(result, element, lane)
        return result

    return vector_type(row_type, columns_type, types.intp), emit


@intrinsic
def filled(_typing: Any, like_type: Any, value_type: Any) -> Any:
    """filled(like, value) has `value` in every lane, with the element type of the array or vector `like`."""
    vector_type = like_type if isinstance(like_type, Vector) else Vector(like_type.dtype)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        _like, value = arguments
        return as_vector(context, builder, value, value_type, vector_type)

    return vector_type(like_type, value_type), emit


@intrinsic
def lane_numbers(_typing: Any) -> Any:
    """0 to LANES - 1, as int32."""

    def emit(_context: Any, _builder: Any, _signature: Any, _arguments: Any) -> Any:
        return ir.Constant(_INT32_VECTOR, list(range(LANES)))

    return Vector(types.int32)(), emit


@intrinsic
def first_lane(_typing: Any, vector_type: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        return builder.extract_element(vector, _INT32(0))

    return vector_type.dtype(vector_type), emit


@intrinsic
def where(_typing: Any, mask_type: Any, chosen_type: Any, vector_type: Any) -> Any:
    """where(mask, chosen, otherwise), lane by lane. `chosen` is a vector or a number, `otherwise` a vector."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        mask, chosen, otherwise = arguments
        chosen = as_vector(context, builder, chosen, chosen_type, vector_type)
        return builder.select(mask, chosen, otherwise)

    return vector_type(mask_type, chosen_type, vector_type), emit


@inlined
def at_least(value: Any, floor: Any) -> Any:
    """The larger in each lane. A NaN in `value` stays."""
    return where(value < floor, floor, value)


@intrinsic
def slice_across(_typing: Any, low_type: Any, high_type: Any, start_type: Any) -> Any:
    """slice_across(low, high, start) is eight lanes from the sixteen of `low` and `high`. `start` is a constant."""
    if not isinstance(start_type, types.IntegerLiteral):
        return None
    start = start_type.literal_value

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        low, high, _start = arguments
        return shuffle(builder, low, high, range(start, start + LANES))

    return low_type(low_type, high_type, start_type), emit


def lane_picker(*lanes: int) -> Any:
    """An intrinsic that takes two vectors, and picks these lanes from the first one's followed by the second's."""

    def pick(_typing: Any, low_type: Any, high_type: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            low, high = arguments
            return shuffle(builder, low, high, lanes)

        return low_type(low_type, high_type), emit

    return intrinsic(pick)


def _reduction(combine: Any) -> Any:
    """An intrinsic that combines all lanes into one number, by halves."""

    def reduce(_typing: Any, vector_type: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            (vector,) = arguments
            while (half := vector.type.count // 2) > 0:
                low = shuffle(builder, vector, vector, range(half))
                high = shuffle(builder, vector, vector, range(half, 2 * half))
                vector = combine(builder, low, high)
            return builder.extract_element(vector, _INT32(0))

        return vector_type.dtype(vector_type), emit

    return intrinsic(reduce)


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


lane_sum = _reduction(ir.IRBuilder.fadd)
lane_product = _reduction(ir.IRBuilder.fmul)
lane_max = _reduction(_emit_maximum)


@intrinsic
def any_lane(_typing: Any, mask_type: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        (mask,) = arguments
        bits = builder.bitcast(mask, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask_type), emit


@intrinsic
def to_double(_typing: Any, vector_type: Any) -> Any:
    result_type = Vector(types.float64, vector_type.lanes)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], context.get_value_type(result_type))

    return result_type(vector_type), emit


@intrinsic
def to_single(_typing: Any, vector_type: Any) -> Any:
    result_type = Vector(types.float32, vector_type.lanes)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fptrunc(arguments[0], context.get_value_type(result_type))

    return result_type(vector_type), emit


@intrinsic
def is_double(_typing: Any, like_type: Any) -> Any:
    """Whether an array or a vector holds float64. It is a constant, so a branch on it costs nothing."""

    def emit(_context: Any, _builder: Any, _signature: Any, _arguments: Any) -> Any:
        return ir.IntType(1)(like_type.dtype == types.float64)

    return types.boolean(like_type), emit


class _FloatBits:
    """The IEEE 754 layout of a float vector's lanes."""

    def __init__(self, vector_type: Vector) -> None:
        info = np.finfo(vector_type.dtype.name)
        self.integer_type = ir.VectorType(ir.IntType(info.bits), LANES)
        self.exponent_shift = ir.Constant(self.integer_type, [info.nmant] * LANES)
        self.exponent_bias = ir.Constant(_INT32_VECTOR, [info.maxexp - 1] * LANES)


@intrinsic
def times_power_of_two(_typing: Any, vector_type: Any, power_type: Any) -> Any:
    """vector * 2**power, by adding to the exponent bits. Both the vector and the result must be normal numbers."""
    layout = _FloatBits(vector_type)

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector, power = arguments
        increment = builder.shl(builder.sext(power, layout.integer_type), layout.exponent_shift)
        bits = builder.bitcast(vector, layout.integer_type)
        return builder.bitcast(builder.add(bits, increment), vector.type)

    return vector_type(vector_type, power_type), emit


@intrinsic
def binary_exponent(_typing: Any, vector_type: Any) -> Any:
    """floor(log2(vector)) of positive normal numbers, as int32."""
    layout = _FloatBits(vector_type)

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        bits = builder.bitcast(vector, layout.integer_type)
        biased = builder.trunc(builder.lshr(bits, layout.exponent_shift), _INT32_VECTOR)
        return builder.sub(biased, layout.exponent_bias)

    return Vector(types.int32)(vector_type), emit


@intrinsic
def nearest(_typing: Any, vector_type: Any) -> Any:
    """The nearest whole numbers, as floats and as int32. A NaN gives an arbitrary integer."""
    result_type = types.Tuple((vector_type, Vector(types.int32)))

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        floats = call_llvm(builder, f"llvm.rint.v{LANES}f{vector_type.dtype.bitwidth}", vector.type, vector)
        # Converting a NaN is undefined in LLVM, and could take the NaN in the float result with it.
        is_number = builder.fcmp_ordered("ord", floats, floats)
        without_nan = builder.select(is_number, floats, ir.Constant(vector.type, None))
        integers = builder.fptosi(without_nan, _INT32_VECTOR)
        return context.make_tuple(builder, result_type, [floats, integers])

    return result_type(vector_type), emit


@intrinsic
def narrowed(_typing: Any, vector_type: Any, like_type: Any) -> Any:
    """narrowed(vector, like) has whole numbers that fit the integers of the array `like` as those."""
    result_type = Vector(like_type.dtype, vector_type.lanes)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.trunc(arguments[0], context.get_value_type(result_type))

    return result_type(vector_type, like_type), emit
