"""The emissions of one item in plain float32, for the rescaled recursion. It also begins the gradient.

No maximum is subtracted, which spares a pass over each row. Scores that are too large or too small for that end as
an infinity, a NaN or a zero, and the recursion then gives the item up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from segtrain.ctc import scaled, simd, simd_rows
from segtrain.ctc.cpu_trellis import Trellis
from segtrain.ctc.simd import LANES, inlined
from segtrain.ctc.simd_rows import ROW_LANES

_LEAST_DENOMINATOR = 1e-20  # What became zero must not count in the sum.
_MOST_DENOMINATOR = 1e37  # Its inverse must be a normal float32.
_NEGLIGIBLE_SHARE = 2.0**-70  # The gradient gets zero for it, and so never a denormal number.

# An item's rows may lie far apart, where the processor does not foresee them.
FRAMES_AHEAD = 8
_LONG_ROW = 512


class Emissions(NamedTuple):
    numerators: Any  # [time * padded labels], float32: exp(score) of each label, and then of the blank as padding
    factors: Any  # [time], float64: a frame's emissions are its numerators times this
    rows: Any  # [rows at once * row size], float32: scratch


@inlined
def from_logits(
    scores: Any, classes: int, trellis: Trellis, first_frame: int, emissions: Emissions, scale: float, gradient: Any
) -> None:
    """Fills the emissions, going round from `first_frame`. Unless the gradient is empty, it gets scale * softmax.

    Short rows go in blocks, so that the processor need not wait for one row's sum before it begins the next row.
    """
    row_size = row_size_for(classes)
    block = rows_at_once(classes)
    stop = first_frame + trellis.input_length
    for first_step in range(first_frame, stop, block):
        steps = min(block, stop - first_step)
        for step in range(steps):
            frame = _wrapped(first_step + step, trellis.input_length)
            row = emissions.rows[np.uint64(step * row_size) :]
            emissions.factors[np.uint64(frame)] = _exponentiate(scores, frame, classes, trellis, row, gradient)
        for step in range(steps):
            frame = _wrapped(first_step + step, trellis.input_length)
            row = emissions.rows[np.uint64(step * row_size) :]
            _normalise(row, frame, classes, trellis, emissions, scale, gradient)


@inlined
def row_size_for(classes: int) -> int:
    """The size of a row, in whole vectors."""
    return (classes + ROW_LANES - 1) & -ROW_LANES


@inlined
def rows_at_once(classes: int) -> int:
    return max(1, _LONG_ROW // row_size_for(classes))


@inlined
def _wrapped(step: int, frames: int) -> int:
    return step if step < frames else step - frames


@inlined
def _exponentiate(scores: Any, frame: int, classes: int, trellis: Trellis, row: Any, gradient: Any) -> float:
    """Fills the row with the frame's numerators, and returns their sum."""
    start = frame * trellis.frame_stride
    ahead = start + trellis.frame_stride * (FRAMES_AHEAD if classes < _LONG_ROW else 1)
    tail_start = (classes - 1) & -ROW_LANES
    simd_rows.prefetch(scores, ahead + tail_start)
    simd_rows.prefetch(gradient, ahead + tail_start)
    numerators = scaled.exp(simd_rows.load_some(scores, start + tail_start, classes - tail_start))
    simd.store(row, tail_start, numerators)
    sums = simd.to_double(numerators)  # In float32, one confident class would swallow thousands of others.
    for column in range(0, tail_start, ROW_LANES):
        simd_rows.prefetch(scores, ahead + column)
        simd_rows.prefetch(gradient, ahead + column)
        numerators = scaled.exp(simd_rows.load(scores, start + column))
        simd.store(row, column, numerators)
        sums = sums + simd.to_double(numerators)
    return simd.lane_sum(sums)


@inlined
def _normalise(
    row: Any, frame: int, classes: int, trellis: Trellis, emissions: Emissions, scale: float, gradient: Any
) -> None:
    """The frame's factor holds the row's sum, and becomes its inverse."""
    denominator = emissions.factors[np.uint64(frame)]
    factor = 1 / denominator
    emissions.factors[np.uint64(frame)] = factor if _LEAST_DENOMINATOR < denominator < _MOST_DENOMINATOR else math.nan
    if len(gradient) > 0:
        start = frame * trellis.frame_stride
        least = denominator * _NEGLIGIBLE_SHARE
        for column in range(0, classes - ROW_LANES, ROW_LANES):
            simd.store(gradient, start + column, _share(simd_rows.load(row, column), least, factor, scale))
        last = simd_rows.load(row, max(0, classes - ROW_LANES))
        _store_last(gradient, start, classes, _share(last, least, factor, scale))
    pairs = simd.round_down(trellis.label_length) + LANES
    for pair in range(0, pairs, LANES):
        simd.store(emissions.numerators, frame * pairs + pair, simd.gather(row, trellis.labels, pair))


@inlined
def from_log_probs(scores: Any, classes: int, trellis: Trellis, emissions: Emissions, gradient: Any) -> None:
    """Fills the emissions. Unless the gradient is empty, it gets zeros."""
    pairs = simd.round_down(trellis.label_length) + LANES
    ahead = trellis.frame_stride * FRAMES_AHEAD
    for frame in range(trellis.input_length):
        start = frame * trellis.frame_stride
        simd_rows.prefetch(scores, start + ahead)
        simd_rows.prefetch(scores, start + ahead + classes - 1)
        emissions.factors[np.uint64(frame)] = 1
        for pair in range(0, pairs, LANES):
            numerators = scaled.exp(simd.gather(scores[start:], trellis.labels, pair))
            simd.store(emissions.numerators, frame * pairs + pair, numerators)
        if len(gradient) > 0:
            clear_row(gradient, start, classes)


@inlined
def clear_row(gradient: Any, start: int, classes: int) -> None:
    tail_start = (classes - 1) & -ROW_LANES
    for column in range(0, tail_start, ROW_LANES):
        simd.store(gradient, start + column, simd_rows.zeros())
    _store_last(gradient, start, classes, simd_rows.zeros())


@inlined
def _store_last(gradient: Any, start: int, classes: int, vector: Any) -> None:
    """A row's last vector overlaps the one before, since a masked store is slow on AMD's processors without AVX-512."""
    if classes >= ROW_LANES:
        simd.store(gradient, start + classes - ROW_LANES, vector)
    else:
        simd_rows.store_some(gradient, start, classes, vector)


@inlined
def _share(numerators: Any, least: float, factor: float, scale: float) -> Any:
    """The two factors stay apart, since their product may be too small for a float32."""
    return simd.where(numerators < least, 0, numerators) * factor * scale
