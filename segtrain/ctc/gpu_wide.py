"""The Triton kernels' arithmetic: the wide numbers of wide.py, in blocks of float32 and int32, and their posteriors."""

import triton
import triton.language as tl

from segtrain.compiled import simd_exp
from segtrain.ctc import graph, wide

FORWARD = tl.constexpr(graph.FORWARD)
BACKWARD = tl.constexpr(graph.BACKWARD)
ZERO = tl.constexpr(wide.ZERO)
IMPOSSIBLE = tl.constexpr(wide.IMPOSSIBLE)
_LOWEST_SCORE = tl.constexpr(wide.LOWEST_SCORE)
_LN2 = tl.constexpr(simd_exp.LN2)
_LOG2_E = tl.constexpr(simd_exp.LOG2_E)
_LN2_HEAD = tl.constexpr(simd_exp.LN2_HEAD)
_LN2_TAIL = tl.constexpr(simd_exp.LN2_TAIL)

# The IEEE 754 layout of a float32.
_FRACTION_BITS = tl.constexpr(23)
_FRACTION_MASK = tl.constexpr(0x7FFFFF)
_EXPONENT_BIAS = tl.constexpr(127)
_BITS_OF_ONE = tl.constexpr(0x3F800000)

PACKED_ZERO = tl.constexpr((wide.ZERO << 32) | _BITS_OF_ONE.value)

# Powers of two between these leave a mantissa a normal number.
_LOWEST_POWER = tl.constexpr(-100)
_HIGHEST_POWER = tl.constexpr(100)
_FIXED_POINT_ONE = tl.constexpr(2.0**30)


@triton.jit
def is_nan(value: tl.tensor) -> tl.tensor:
    return value != value


@triton.jit
def power_of_two(exponent: tl.tensor) -> tl.tensor:
    """2**exponent as float32, and exactly zero if that is negligible."""
    biased = tl.minimum(exponent, _HIGHEST_POWER) + _EXPONENT_BIAS
    bits = tl.where(exponent < _LOWEST_POWER, 0, biased << _FRACTION_BITS)
    return bits.to(tl.float32, bitcast=True)


@triton.jit
def pack(mantissa: tl.tensor, exponent: tl.tensor) -> tl.tensor:
    """The mantissa and the exponent in one int64, which is one load, store or exchange between threads."""
    return (exponent.to(tl.int64) << 32) | mantissa.to(tl.uint32, bitcast=True).to(tl.int64)


@triton.jit
def unpack(packed: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return packed.to(tl.int32).to(tl.float32, bitcast=True), (packed >> 32).to(tl.int32)


@triton.jit
def load(address: tl.tensor, mask: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Loads packed wide numbers, with zero where the mask is off."""
    return unpack(tl.load(address, mask=mask, other=PACKED_ZERO))


@triton.jit
def exp(score: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """exp(score) = exp(remainder) * 2**power, with |remainder| <= ln(2) / 2. A NaN gives zero."""
    is_possible = score >= _LOWEST_SCORE
    bounded = tl.where(is_possible, score, 0.0)
    power = tl.floor(bounded * _LOG2_E + 0.5)
    remainder = bounded - power * _LN2_HEAD - power * _LN2_TAIL
    # Taylor's series by Horner's rule.
    series = remainder * (1 / 720) + 1 / 120
    series = series * remainder + 1 / 24
    series = series * remainder + 1 / 6
    series = series * remainder + 1 / 2
    series = series * remainder + 1
    series = series * remainder + 1
    return series, tl.where(is_possible, power.to(tl.int32), ZERO)


@triton.jit
def add(
    left_mantissa: tl.tensor, left_exponent: tl.tensor, right_mantissa: tl.tensor, right_exponent: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    exponent = tl.maximum(left_exponent, right_exponent)
    left_part = left_mantissa * power_of_two(left_exponent - exponent)
    right_part = right_mantissa * power_of_two(right_exponent - exponent)
    return left_part + right_part, exponent


@triton.jit
def multiply(
    left_mantissa: tl.tensor, left_exponent: tl.tensor, right_mantissa: tl.tensor, right_exponent: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """The product, with its mantissa in [1, 2). One that came through a zero has exactly the exponent ZERO."""
    bits = (left_mantissa * right_mantissa).to(tl.int32, bitcast=True)
    mantissa = ((bits & _FRACTION_MASK) | _BITS_OF_ONE).to(tl.float32, bitcast=True)
    exponent = left_exponent + right_exponent + (bits >> _FRACTION_BITS) - _EXPONENT_BIAS
    exponent = tl.maximum(exponent, ZERO)
    return mantissa, tl.where(exponent > IMPOSSIBLE, exponent, ZERO)


@triton.jit
def block_sum(mantissa: tl.tensor, exponent: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The sum of a whole block, in the mantissa's type."""
    max_exponent = tl.max(exponent)
    return tl.sum(mantissa * power_of_two(exponent - max_exponent)), max_exponent


@triton.jit
def log(mantissa: tl.tensor, exponent: tl.tensor) -> tl.tensor:
    """The natural logarithm, in float64. The exponent may be an int64."""
    return tl.log(mantissa.to(tl.float64)) + exponent.to(tl.float64) * tl.full([], _LN2, tl.float64)


@triton.jit
def is_impossible(total_mantissa: tl.tensor, total_exponent: tl.tensor) -> tl.tensor:
    return (total_exponent <= IMPOSSIBLE) & ~is_nan(total_mantissa)


@triton.jit
def add_posteriors(
    row: tl.tensor,
    frame_scores: tl.tensor,
    class_stride: int,
    state_classes: tl.tensor,
    state_count: tl.tensor,
    alphas: tl.tensor,
    betas: tl.tensor,
    total_mantissa: tl.tensor,
    total_exponent: tl.tensor,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """Adds one frame's posteriors by class to a float32 `row` of zeros, and returns their sum.

    The sums are integer atomics in fixed point, whose order cannot change the result, so every run gives the same bits.
    """
    class_sums = row.to(tl.pointer_type(tl.int32))
    lane_sums = tl.zeros([BLOCK], tl.int32)
    block_start = 0
    while block_start < state_count:
        state = block_start + tl.arange(0, BLOCK)
        is_state = state < state_count
        state_class = tl.load(state_classes + state, mask=is_state, other=0)
        score = tl.load(frame_scores + state_class.to(tl.int64) * class_stride, mask=is_state, other=0.0)
        emission_mantissa, emission_exponent = exp(score.to(tl.float32))
        alpha_mantissa, alpha_exponent = load(alphas + state, is_state)
        beta_mantissa, beta_exponent = load(betas + state, is_state)

        # Both alpha and beta include the emission, so it is divided out once.
        mantissa = alpha_mantissa * beta_mantissa / (emission_mantissa * total_mantissa)
        exponent = alpha_exponent + beta_exponent - emission_exponent - total_exponent
        posterior = mantissa * power_of_two(exponent)
        is_on_a_path = (alpha_exponent > IMPOSSIBLE) & (beta_exponent > IMPOSSIBLE)
        is_counted = is_on_a_path & ~is_nan(posterior)
        fixed_point = tl.where(is_counted, posterior * _FIXED_POINT_ONE + 0.5, 0.0).to(tl.int32)
        tl.atomic_add(class_sums + state_class, fixed_point, mask=fixed_point > 0, sem="relaxed")
        lane_sums += fixed_point
        block_start += BLOCK
    tl.debug_barrier()  # The sums are complete.
    return tl.sum(lane_sums).to(tl.float32) * (1 / _FIXED_POINT_ONE)


@triton.jit
def read_posteriors(cells: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """What `add_posteriors` left there, as float32."""
    fixed_point = tl.load(cells, mask=mask, other=0.0, volatile=True).to(tl.int32, bitcast=True)
    tl.debug_barrier()  # In a block narrower than the program, several threads read a cell that one then replaces.
    return fixed_point.to(tl.float32) * (1 / _FIXED_POINT_ONE)
