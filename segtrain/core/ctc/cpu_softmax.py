"""The softmax of one row, for the CPU kernel. Rows have at least eight classes."""

from typing import Any

from segtrain.core.ctc import simd, wide
from segtrain.core.ctc.simd import LANES, inlined


@inlined
def softmax(row: Any, scratch: Any, scale: float, out: Any, wanted: bool) -> tuple[float, int]:
    """Writes scale * softmax(row) if it is wanted. Returns the denominator, as a mantissa and an exponent.

    It uses the recursion's own exp, so that the rounding of a confident class cancels out of the loss.
    """
    last = len(row) - LANES  # The last vector overlaps the one before it.
    top = simd.load(row, last)
    for at in range(0, last, LANES):
        top = simd.at_least(simd.load(row, at), top)
    shift = simd.nearest(simd.at_least(simd.filled(row, simd.lane_max(top)), wide.LOWEST_SCORE) * (1 / wide.LN2))[1]
    mantissa, exponent = wide.exp(simd.load(row, last))
    tail = wide.to_float((mantissa, exponent - shift))
    total = simd.where(simd.lane_numbers() < -len(row) % LANES, 0, tail)
    witness = mantissa
    for at in range(0, last, LANES):
        mantissa, exponent = wide.exp(simd.load(row, at))
        witness = witness + mantissa
        value = wide.to_float((mantissa, exponent - shift))
        simd.store(scratch, at, value)
        total = total + value
    denominator = simd.lane_sum(total + witness * 0)  # A NaN in any class reaches the sum.
    if wanted:
        factor = simd.filled(row, scale / denominator)
        for at in range(0, last, LANES):
            simd.store(out, at, simd.load(scratch, at) * factor)
        simd.store(out, last, tail * factor)
    return denominator, simd.first_lane(shift)
