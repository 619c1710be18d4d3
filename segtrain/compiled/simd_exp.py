"""The exponential of a vector of float32. Below exp(-80) it gives zero."""

import math
from typing import Any

from segtrain.compiled import simd, simd_rows
from segtrain.compiled.simd import inlined

LN2 = math.log(2)
LOG2_E = 1 / LN2
LN2_HEAD = 0.693359375  # So few bits that its multiples are exact.
LN2_TAIL = LN2 - LN2_HEAD

_LOWEST_SCORE = -80.0
_HIGHEST_SCORE = 89.0  # Its exp is infinite already.
_FARTHEST_SCORE = 1000.0  # From zero. Beyond it, the rounding of ln(2) would show in the remainder.
# Added to a float32, it rounds that to a whole number, and leaves this with the exponent's bias in the lowest bits.
_ROUNDER = 1.5 * 2**23 + 127


@inlined
def exp(score: Any) -> Any:
    """A NaN stays."""
    return exp_over_power(simd.where(score > _HIGHEST_SCORE, _HIGHEST_SCORE, score), simd.filled(score, 0))


@inlined
def exp_over_power(score: Any, divisor_power: Any) -> Any:
    """exp(score) / 2**divisor_power, which must not overflow. A NaN stays.

    exp(score) = exp(remainder) * 2**power, with |remainder| <= ln(2) / 2.
    """
    rounder = simd.filled(score, _ROUNDER) - divisor_power
    rounded = score * LOG2_E + rounder
    power = rounded - rounder
    remainder = score - power * LN2_HEAD - power * LN2_TAIL
    # Taylor's series by Estrin's rule. Its steps wait less for each other than Horner's do.
    square = remainder * remainder
    series = square * (1 / 720) + (remainder * (1 / 120) + 1 / 24)
    series = square * series + (remainder * (1 / 6) + 1 / 2)
    scale = simd_rows.low_bits_as_exponent(rounded)
    result = (square * series + remainder) * scale + scale
    return simd.where(score < divisor_power * LN2 + _LOWEST_SCORE, 0, result)


@inlined
def power_near_exp(score: Any) -> Any:
    """The exponent of the power of two nearest to exp(score), or NaN where that exp would lose digits."""
    power = score * LOG2_E + _ROUNDER - _ROUNDER
    return simd.where(score * score > _FARTHEST_SCORE**2, math.nan, power)
