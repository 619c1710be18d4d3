"""The softmax of one row, for the CPU kernel. Rows have at least eight classes."""

from typing import Any

from segtrain.ctc import simd, wide
from segtrain.ctc.simd import LANES, inlined
from segtrain.ctc.wide import Wide


@inlined
def softmax(logits: Any, numerators: Any, scale: float, out: Any, write_out: bool) -> tuple[float, int]:
    """Returns the softmax's denominator, as a mantissa and an exponent. May also write scale * softmax to `out`.

    `logits` and the scratch array `numerators` are [classes]. It uses the recursion's own exp, so that the rounding
    of a confident class cancels out of the loss.
    """
    tail_start = len(logits) - LANES  # The last vector overlaps the one before it.
    overlap = -len(logits) % LANES

    lane_maxima = simd.load(logits, tail_start)
    for column in range(0, tail_start, LANES):
        lane_maxima = simd.at_least(simd.load(logits, column), lane_maxima)
    maximum = simd.filled(logits, simd.lane_max(lane_maxima))
    _, max_exponent = simd.nearest(simd.at_least(maximum, wide.LOWEST_SCORE) * wide.LOG2_E)

    mantissa, exponent = wide.exp(simd.load(logits, tail_start))
    tail = wide.to_float(Wide(mantissa, exponent - max_exponent))
    # In float32, one confident class would swallow thousands of others.
    lane_totals = simd.to_double(simd.where(simd.lane_numbers() < overlap, 0, tail))
    nan_detector = mantissa
    for column in range(0, tail_start, LANES):
        mantissa, exponent = wide.exp(simd.load(logits, column))
        nan_detector = nan_detector + mantissa
        numerator = wide.to_float(Wide(mantissa, exponent - max_exponent))
        simd.store(numerators, column, numerator)
        lane_totals = lane_totals + simd.to_double(numerator)
    # NaN * 0 is NaN, so a NaN in any class reaches the sum without a branch.
    denominator = simd.lane_sum(lane_totals + simd.to_double(nan_detector) * 0)

    if write_out:
        factor = simd.filled(logits, scale / denominator)
        for column in range(0, tail_start, LANES):
            simd.store(out, column, simd.load(numerators, column) * factor)
        simd.store(out, tail_start, tail * factor)
    return denominator, simd.first_lane(max_exponent)
