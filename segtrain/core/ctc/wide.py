"""Probabilities that cannot underflow: a float mantissa with an int32 exponent of its own, eight at a time.

Log space needs an exp and a log for each sum, and loses digits as the sums grow. One scale for each frame is quick,
but underflows when the scores fight the transcript. A wide number is summed with a few integer operations, and keeps
the mantissa's full precision at any size. It is the pair (mantissa, exponent); arrays of them are pairs of arrays.
Mantissas are always positive, so zero is written as an exponent too small to matter.
"""

import math
from typing import Any

from segtrain.core.ctc import simd
from segtrain.core.ctc.simd import at_least, filled, inlined, where

Wide = tuple[Any, Any]

ZERO = -(2**29)
"""The exponent of zero. Three of them still add up within int32."""
IMPOSSIBLE = -(2**28)
"""Totals with an exponent below this came through a zero."""
LOWEST_SCORE = -1e7
"""Scores below this count as minus infinity: float32 holds none of their fraction."""
LN2 = math.log(2)
LN2_HEAD = 0.693359375  # So few bits that its multiples are exact.
LN2_TAIL = LN2 - LN2_HEAD


@inlined
def zero(like: Any) -> Wide:
    return filled(like, 1), filled(simd.lane_numbers(), ZERO)


@inlined
def load(rows: Wide, start: int) -> Wide:
    return simd.load(rows[0], start), simd.load(rows[1], start)


@inlined
def store(rows: Wide, start: int, value: Wide) -> None:
    simd.store(rows[0], start, value[0])
    simd.store(rows[1], start, value[1])


@inlined
def clear(rows: Wide, start: int, stop: int) -> None:
    for at in range(start, stop, simd.LANES):
        store(rows, at, zero(rows[0]))


@inlined
def choose(condition: Any, chosen: Wide, otherwise: Wide) -> Wide:
    return where(condition, chosen[0], otherwise[0]), where(condition, chosen[1], otherwise[1])


@inlined
def from_lane_below(lower: Wide, value: Wide) -> Wide:
    return simd.window(lower[0], value[0], 7), simd.window(lower[1], value[1], 7)


@inlined
def from_lane_above(value: Wide, higher: Wide) -> Wide:
    return simd.window(value[0], higher[0], 1), simd.window(value[1], higher[1], 1)


@inlined
def broadcast(rows: Wide, index: int) -> Wide:
    return filled(rows[0], rows[0][index]), filled(rows[1], rows[1][index])


@inlined
def _negligible(like: Any) -> int:
    """A power of two that is lost in any sum, yet leaves a mantissa a normal number."""
    return -200 if simd.is_double(like) else -70


@inlined
def add(left: Wide, right: Wide) -> Wide:
    exponent, floor = at_least(left[1], right[1]), _negligible(left[0])
    first = simd.times_power_of_two(left[0], at_least(left[1] - exponent, floor))
    return first + simd.times_power_of_two(right[0], at_least(right[1] - exponent, floor)), exponent


@inlined
def multiply(left: Wide, right: Wide) -> Wide:
    return left[0] * right[0], at_least(left[1] + right[1], ZERO)


@inlined
def normalise(value: Wide) -> Wide:
    """Brings the mantissa back to [1, 2). The other operations need it within about 2**-18 to 2**18."""
    excess = simd.binary_exponent(value[0])
    return simd.times_power_of_two(value[0], excess * -1), value[1] + excess


@inlined
def to_float(value: Wide) -> Any:
    """For values of about one or less. The negligible ones become exactly zero, never denormal."""
    return where(value[1] < _negligible(value[0]), 0, simd.times_power_of_two(value[0], value[1]))


@inlined
def exp(score: Any) -> Wide:
    bounded = at_least(score, LOWEST_SCORE)
    whole, exponent = simd.nearest(bounded * (1 / LN2))
    rest = bounded - whole * LN2_HEAD - whole * LN2_TAIL
    # Taylor's series, to the precision of the type for |rest| <= ln(2) / 2.
    series = filled(score, 1 / 720)
    if simd.is_double(score):
        series = ((rest * (1 / 479001600) + 1 / 39916800) * rest + 1 / 3628800) * rest + 1 / 362880
        series = ((series * rest + 1 / 40320) * rest + 1 / 5040) * rest + 1 / 720
    series = ((series * rest + 1 / 120) * rest + 1 / 24) * rest + 1 / 6
    return ((series * rest + 0.5) * rest + 1) * rest + 1, where(score < LOWEST_SCORE, ZERO, exponent)


@inlined
def share(forward: Wide, backward: Wide, inverse_total: Wide) -> Any:
    """forward * backward / total, as floats."""
    return to_float((forward[0] * backward[0] * inverse_total[0], forward[1] + backward[1] + inverse_total[1]))


@inlined
def log_and_inverse(rows: Wide, index: int) -> tuple[float, Wide]:
    """Of one normalised number in an array. The logarithm of zero is minus infinity."""
    mantissa, exponent = rows[0][index], rows[1][index]
    logarithm = math.log(mantissa * 1.0) + exponent * LN2 if exponent > IMPOSSIBLE else -math.inf
    return logarithm, (filled(rows[0], 1 / mantissa), filled(rows[1], -exponent))
