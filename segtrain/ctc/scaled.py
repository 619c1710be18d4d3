"""Plain floats with one scale for each frame: the cheap arithmetic of the quick kernels, and how it proves itself.

The forward pass raises all that might underflow to a floor, so its total is an upper bound. The backward pass drops
all that looks negligible, so its total is a lower bound. If the two agree, both are exact, and so is every posterior.
If they do not, as after an overflow or a NaN, the item is given up, and computed again in wide numbers.

Emissions are float32. Alphas and betas are float64, for its range.
"""

import math
from typing import Any

from segtrain.compiled import simd, simd_exp
from segtrain.compiled.simd import LANES, inlined

RESCALE_EVERY = 8  # Frames.
TOP_EXPONENT = 500  # Of the largest alpha, after rescaling. It leaves room above, and the betas room below.
FLOOR = 1e-260  # Added to each alpha.
LOST_EMISSION = 2e-35  # Added to each emission going forward. It is more than any that became zero.
UNSEEN_POSTERIOR = 1e-9  # Far below the rounding of a float32 sum of posteriors.

_TOLERANCE = 1e-8  # Between the two totals, relatively.
_DROPPED_PER_FRAME = 16  # About how many posteriors the backward pass drops on a frame, at the edges of the live ones.


@inlined
def rescaling(alphas: Any, start: int, stop: int) -> tuple[float, int]:
    """The power of two that takes the largest of alphas[start:stop] back to the top, and its exponent."""
    maxima = simd.filled(alphas, 1)  # So that the power is a normal number.
    for cell in range(start, stop, LANES):
        maxima = simd.at_least(maxima, simd.load(alphas, cell))
    shortfall = simd.binary_exponent(simd.filled(alphas, simd.lane_max(maxima))) * -1 + TOP_EXPONENT
    return simd.first_lane(simd.times_power_of_two(simd.filled(alphas, 1), shortfall)), simd.first_lane(shortfall)


@inlined
def negligible_posterior(frames: int) -> float:
    """The posterior below which a backward pass may drop states on that many frames, and still reach the total."""
    return _TOLERANCE / (_DROPPED_PER_FRAME * frames)


@inlined
def as_float32(posteriors: Any) -> Any:
    """The posteriors as float32, with zero in place of any that could be denormal."""
    return simd.to_single(simd.where(posteriors < UNSEEN_POSTERIOR, 0, posteriors))


@inlined
def proven_log_total(upper_total: float, exponent: int, lower_share: float) -> float:
    """log(upper_total / 2**exponent), or NaN unless the backward total, as a share of the forward one, is all of it."""
    if not abs(lower_share - 1) < _TOLERANCE:
        return math.nan
    return math.log(upper_total) - exponent * simd_exp.LN2
