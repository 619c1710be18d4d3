"""Probabilities that cannot underflow: a float mantissa with an int32 exponent of its own, eight at a time.

Log space needs an exp and a log for each sum, and loses digits as the sums grow. One scale for each frame is quick,
but underflows when the scores fight the transcript. A wide number is summed with a few integer operations, and keeps
the mantissa's full precision at any size. Mantissas are always positive, so zero is written as an exponent too small
to matter.

An argument called `like` is an array or a vector that gives the mantissa's type.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from segtrain.compiled import simd
from segtrain.compiled.simd import LANES, at_least, filled, inlined, where
from segtrain.compiled.simd_exp import LN2, LN2_HEAD, LN2_TAIL, LOG2_E

ZERO = -(2**29)
"""The exponent of zero. Three of them still add up within int32."""
IMPOSSIBLE = -(2**28)
"""Totals with an exponent below this came through a zero."""
LOWEST_SCORE = -1e7
"""Scores below this count as minus infinity: float32 holds none of their fraction."""


# Powers of two that are lost in any sum, yet leave a mantissa a normal number.
_NEGLIGIBLE_FLOAT32 = -70
_NEGLIGIBLE_FLOAT64 = -200

_LAST_LANE = LANES - 1


class Wide(NamedTuple):
    """mantissa * 2**exponent, in each lane of two vectors."""

    mantissa: Any
    exponent: Any


class WideArray(NamedTuple):
    """Wide numbers in memory: two arrays of one shape."""

    mantissas: Any
    exponents: Any


@inlined
def zero(like: Any) -> Wide:
    return Wide(filled(like, 1), filled(simd.lane_numbers(), ZERO))


@inlined
def load(array: WideArray, start: int) -> Wide:
    return Wide(simd.load(array.mantissas, start), simd.load(array.exponents, start))


@inlined
def broadcast(array: WideArray, index: int) -> Wide:
    """array[index] in every lane."""
    mantissa = filled(array.mantissas, array.mantissas[index])
    exponent = filled(array.exponents, array.exponents[index])
    return Wide(mantissa, exponent)


@inlined
def store(array: WideArray, start: int, value: Wide) -> None:
    simd.store(array.mantissas, start, value.mantissa)
    simd.store(array.exponents, start, value.exponent)


@inlined
def clear(array: WideArray, start: int, stop: int) -> None:
    """Sets [start, stop) to zero, in whole vectors."""
    for index in range(start, stop, LANES):
        store(array, index, zero(array.mantissas))


@inlined
def choose(mask: Any, chosen: Wide, otherwise: Wide) -> Wide:
    mantissa = where(mask, chosen.mantissa, otherwise.mantissa)
    exponent = where(mask, chosen.exponent, otherwise.exponent)
    return Wide(mantissa, exponent)


@inlined
def from_lane_below(below: Wide, value: Wide) -> Wide:
    """Lane i gets lane i - 1 of `value`. The first gets the last lane of `below`."""
    mantissa = simd.slice_across(below.mantissa, value.mantissa, _LAST_LANE)
    exponent = simd.slice_across(below.exponent, value.exponent, _LAST_LANE)
    return Wide(mantissa, exponent)


@inlined
def from_lane_above(value: Wide, above: Wide) -> Wide:
    """Lane i gets lane i + 1 of `value`. The last gets the first lane of `above`."""
    mantissa = simd.slice_across(value.mantissa, above.mantissa, 1)
    exponent = simd.slice_across(value.exponent, above.exponent, 1)
    return Wide(mantissa, exponent)


@inlined
def _negligible_exponent(like: Any) -> int:
    return _NEGLIGIBLE_FLOAT64 if simd.is_double(like) else _NEGLIGIBLE_FLOAT32


@inlined
def add(left: Wide, right: Wide) -> Wide:
    exponent = at_least(left.exponent, right.exponent)
    negligible = _negligible_exponent(left.mantissa)
    left_part = simd.times_power_of_two(left.mantissa, at_least(left.exponent - exponent, negligible))
    right_part = simd.times_power_of_two(right.mantissa, at_least(right.exponent - exponent, negligible))
    return Wide(left_part + right_part, exponent)


@inlined
def multiply(left: Wide, right: Wide) -> Wide:
    mantissa = left.mantissa * right.mantissa
    exponent = at_least(left.exponent + right.exponent, ZERO)
    return Wide(mantissa, exponent)


@inlined
def normalise(value: Wide) -> Wide:
    """Brings the mantissa back to [1, 2). The other operations need it within about 2**-18 to 2**18."""
    excess = simd.binary_exponent(value.mantissa)
    mantissa = simd.times_power_of_two(value.mantissa, excess * -1)  # Vectors have no unary minus.
    return Wide(mantissa, value.exponent + excess)


@inlined
def to_float(value: Wide) -> Any:
    """Plain floats, for values of about one or less. The negligible ones become exactly zero, never denormal."""
    is_negligible = value.exponent < _negligible_exponent(value.mantissa)
    return where(is_negligible, 0, simd.times_power_of_two(value.mantissa, value.exponent))


@inlined
def exp(score: Any) -> Wide:
    """exp(score) = exp(remainder) * 2**power, with |remainder| <= ln(2) / 2. A NaN stays in the mantissa."""
    bounded = at_least(score, LOWEST_SCORE)
    power, exponent = simd.nearest(bounded * LOG2_E)
    remainder = bounded - power * LN2_HEAD - power * LN2_TAIL
    return Wide(exp_near_zero(remainder), where(score < LOWEST_SCORE, ZERO, exponent))


@inlined
def exp_near_zero(remainder: Any) -> Any:
    """Taylor's series by Horner's rule, to the precision of the type: from 1/12! for float64, and 1/6! for float32."""
    if simd.is_double(remainder):
        series = remainder * (1 / 479001600) + 1 / 39916800
        series = series * remainder + 1 / 3628800
        series = series * remainder + 1 / 362880
        series = series * remainder + 1 / 40320
        series = series * remainder + 1 / 5040
        series = series * remainder + 1 / 720
    else:
        series = filled(remainder, 1 / 720)
    series = series * remainder + 1 / 120
    series = series * remainder + 1 / 24
    series = series * remainder + 1 / 6
    series = series * remainder + 1 / 2
    series = series * remainder + 1
    return series * remainder + 1


@inlined
def log(value: Wide) -> float:
    """The logarithm of one normalised number that fills every lane. That of zero is minus infinity."""
    mantissa = np.float64(simd.first_lane(value.mantissa))
    exponent = simd.first_lane(value.exponent)
    if exponent <= IMPOSSIBLE:
        return -math.inf
    return math.log(mantissa) + exponent * LN2


@inlined
def reciprocal(value: Wide) -> Wide:
    """The reciprocal of one normalised number that fills every lane."""
    mantissa = filled(value.mantissa, 1 / simd.first_lane(value.mantissa))
    return Wide(mantissa, value.exponent * -1)


@inlined
def posterior(alpha: Wide, beta: Wide, inverse_total: Wide) -> Any:
    """alpha * beta / total, as floats. Only one of alpha and beta may include the frame's emission."""
    mantissa = alpha.mantissa * beta.mantissa * inverse_total.mantissa
    exponent = alpha.exponent + beta.exponent + inverse_total.exponent
    return to_float(Wide(mantissa, exponent))
