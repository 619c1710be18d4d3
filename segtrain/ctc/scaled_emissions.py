"""The quick kernel's way from one item's scores to its emissions, and from its posteriors to its gradient.

Frames go in blocks of eight. A block has a slot for each class, which is a vector with the block's frames in its
lanes. So the softmax needs no sum across lanes, and a label's emissions are one load. Where the classes are many, only
the item's labels and its blank get slots, and the softmax runs along each frame's row instead.

A frame's numerators are its exp(score), over the power of two that takes the largest near to 1. That division rounds
nothing. The recursions run on the numerators, and the loss is corrected for the denominators afterwards.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from segtrain.compiled import simd, simd_exp, simd_rows, simd_tiles
from segtrain.compiled.simd import LANES, inlined
from segtrain.compiled.simd_rows import ROW_LANES
from segtrain.ctc.cpu_trellis import Trellis

_NEGLIGIBLE_NUMERATOR = 2.0**-70  # The gradient gets zero for it, and so never a denormal number.
_LARGEST_PRODUCT = 1e200  # Denominators are multiplied up, so that one logarithm serves many frames.


class Item(NamedTuple):
    """One item's scores and gradient, which are flat, and start at its first frame."""

    scores: Any
    gradient: Any  # Empty, unless it is wanted.
    classes: int
    from_logits: bool
    scale: float  # The gradient's factor.
    next_item: int  # How far on the next item starts.


class Emissions(NamedTuple):
    """Memory that serves one item after another. All is float32."""

    numerators: Any  # [blocks * slots * LANES]
    factors: Any  # [blocks * LANES]: the gradient's slots begin as the numerators times this
    slopes: Any  # [slots * LANES]: one block of the gradient
    row: Any  # [classes, in whole vectors]: scratch


@inlined
def most_slots(classes: int, label_length: int) -> int:
    """The slots in a block, for any item with up to that many labels."""
    return max(min(classes, _most_slotted_classes(label_length)), label_length + 1)


@inlined
def _most_slotted_classes(label_length: int) -> int:
    """With more classes than this, it is cheaper to pick out the labels number by number."""
    return 64 + 2 * label_length


@inlined
def _has_slot_for_each_class(item: Item, trellis: Trellis) -> bool:
    return item.classes <= _most_slotted_classes(trellis.label_length)


@inlined
def block_size(item: Item, trellis: Trellis) -> int:
    return LANES * (item.classes if _has_slot_for_each_class(item, trellis) else trellis.label_length + 1)


@inlined
def slot_start(item: Item, trellis: Trellis, pair: int) -> int:
    """Where in a block the slot of the pair's label starts. The pairs after the last label have the blank's."""
    if _has_slot_for_each_class(item, trellis):
        return LANES * trellis.labels[np.uint64(pair)]
    return LANES * min(pair, trellis.label_length)


@inlined
def fill(item: Item, trellis: Trellis, emissions: Emissions) -> float:
    """Fills the emissions. Returns the log of the product of the denominators, which is NaN for unfit scores.

    With many classes it also begins the gradient, with scale * softmax or with zeros.
    """
    is_slotted = _has_slot_for_each_class(item, trellis)
    size = block_size(item, trellis)
    log_product = 0.0
    product = 1.0
    for first in range(0, trellis.input_length, LANES):
        frames = min(LANES, trellis.input_length - first)
        is_past_end = simd.lane_numbers() > frames - 1
        block = emissions.numerators[np.uint64(first // LANES * size) :]
        powers = simd.filled(block, 0)
        if is_slotted:
            _transpose_scores(item, trellis, first, frames, block)
            sums = simd.to_double(powers)
        else:
            sums = _pick_labels(item, trellis, first, frames, emissions.row, block)
        if is_slotted or not item.from_logits:
            sums, powers = _exponentiate_slots(item, trellis, first, block, size)
        sums = simd.where(is_past_end, 1, sums)

        factors = simd.filled(block, 0)
        if item.from_logits:
            product *= simd.lane_product(sums)
            if not 1 / _LARGEST_PRODUCT < product < _LARGEST_PRODUCT:
                log_product += math.log(product)
                product = 1.0
            if is_slotted:
                factors = simd.to_single(simd.filled(sums, item.scale) / sums)
        else:
            # NaN * 0 is NaN, so a NaN in any slot reaches the result without a branch.
            log_product -= simd_exp.LN2 * simd.lane_sum(simd.to_double(simd.where(is_past_end, 0, powers)) + sums * 0)
        simd.store(emissions.factors, first, factors)
    return log_product + math.log(product)


@inlined
def _transpose_scores(item: Item, trellis: Trellis, first: int, frames: int, block: Any) -> None:
    start = first * trellis.frame_stride
    for tile_start in range(0, item.classes, LANES):
        column = min(tile_start, item.classes - LANES)  # The last tile overlaps the one before it.
        tile = simd_tiles.load(item.scores, start + column, trellis.frame_stride, frames)
        simd.store(block, column * LANES, simd_tiles.transposed(tile))


@inlined
def _exponentiate_slots(item: Item, trellis: Trellis, first: int, block: Any, size: int) -> tuple[Any, Any]:
    """Turns the block's scores into numerators. Returns each frame's sum of them, and its power of two."""
    maxima = simd.load(block, size - LANES)
    other_maxima = maxima  # Two runs, so that neither waits for the other.
    for slot in range(0, size - LANES, 2 * LANES):
        maxima = simd.at_least(maxima, simd.load(block, slot))
        other_maxima = simd.at_least(other_maxima, simd.load(block, slot + LANES))
    powers = simd_exp.power_near_exp(simd.at_least(maxima, other_maxima))

    row_end = first * trellis.frame_stride + item.classes - 1
    for slot in range(size // LANES):
        # The processor cannot foresee rows that lie far apart. Asked for one at a time, they arrive while it computes.
        cell = row_end + slot % LANES * trellis.frame_stride - simd.round_down(slot)
        simd_rows.prefetch(item.scores, cell + item.next_item)
        simd_rows.prefetch(item.gradient, cell)
        simd.store(block, slot * LANES, simd_exp.exp_over_power(simd.load(block, slot * LANES), powers))

    sums = simd.to_double(simd.filled(block, 0))  # In float32, one confident class would swallow the others.
    for slot in range(0, size, LANES):
        sums = sums + simd.to_double(simd.load(block, slot))
    return sums, powers


@inlined
def _pick_labels(item: Item, trellis: Trellis, first: int, frames: int, row: Any, block: Any) -> Any:
    """Fills the labels' slots and begins the gradient. From logits, they get numerators, and it returns the sums."""
    sums = simd.to_double(simd.filled(block, 1))
    for frame in range(frames):
        start = (first + frame) * trellis.frame_stride
        if item.from_logits:
            total = _softmax_of_row(item, start, start + trellis.frame_stride, row)
            sums = simd.where(simd.lane_numbers() > frame - 1, total, sums)
            source = row
        else:
            clear_row(item.gradient, start, item.classes)
            source = item.scores[np.uint64(start) :]
        for slot in range(trellis.label_length + 1):
            block[np.uint64(slot * LANES + frame)] = source[np.uint32(trellis.labels[np.uint64(slot)])]
    return sums


@inlined
def _softmax_of_row(item: Item, start: int, next_start: int, row: Any) -> float:
    """Fills the row with a frame's numerators, and the gradient with scale * softmax. Returns the numerators' sum."""
    scores, gradient, classes = item.scores, item.gradient, item.classes
    tail_start = (classes - 1) & -ROW_LANES
    tail = simd_rows.load_some(scores, start + tail_start, classes - tail_start)
    maxima = tail
    for column in range(0, tail_start, ROW_LANES):
        maxima = simd.at_least(maxima, simd_rows.load(scores, start + column))
    powers = simd_exp.power_near_exp(simd.filled(maxima, simd.lane_max(maxima)))

    simd_rows.prefetch(scores, next_start + classes - 1)
    numerators = simd_exp.exp_over_power(tail, powers)
    simd.store(row, tail_start, numerators)
    sums = simd.to_double(numerators)
    for column in range(0, tail_start, ROW_LANES):
        simd_rows.prefetch(scores, next_start + column)
        simd_rows.prefetch(gradient, start + column)
        numerators = simd_exp.exp_over_power(simd_rows.load(scores, start + column), powers)
        simd.store(row, column, numerators)
        sums = sums + simd.to_double(numerators)
    total = simd.lane_sum(sums)

    if len(gradient) > 0:
        factor = item.scale / total
        for vector_start in range(0, classes, ROW_LANES):
            column = min(vector_start, classes - ROW_LANES)
            simd.store(gradient, start + column, _unless_negligible(simd_rows.load(row, column)) * factor)
    return total


@inlined
def _unless_negligible(numerators: Any) -> Any:
    return simd.where(numerators < _NEGLIGIBLE_NUMERATOR, 0, numerators)


@inlined
def clear_row(gradient: Any, start: int, classes: int) -> None:
    if len(gradient) > 0:
        simd_rows.clear(gradient, start, classes)


@inlined
def begin_slopes(emissions: Emissions, first: int, block: Any, size: int) -> None:
    """Begins the gradient of the block that starts on frame `first`. The recursion then subtracts its posteriors."""
    factors = simd.load(emissions.factors, first)
    for slot in range(0, size, LANES):
        simd.store(emissions.slopes, slot, _unless_negligible(simd.load(block, slot)) * factors)


@inlined
def write_slopes(item: Item, trellis: Trellis, slopes: Any, first: int, frames: int, low: int, stop: int) -> None:
    """Takes a finished block into the gradient. Only the blank and the labels [low, stop) had posteriors."""
    start = first * trellis.frame_stride
    if _has_slot_for_each_class(item, trellis):
        for tile_start in range(0, item.classes, LANES):
            column = min(tile_start, item.classes - LANES)
            tile = simd_tiles.transposed(simd_tiles.load(slopes, column * LANES, LANES, LANES))
            simd_tiles.store(item.gradient, start + column, trellis.frame_stride, frames, tile)
        return
    for frame in range(frames):
        row = item.gradient[np.uint64(start + frame * trellis.frame_stride) :]
        row[np.uint64(trellis.blank)] += slopes[np.uint64(trellis.label_length * LANES + frame)]
        for slot in range(low, min(stop, trellis.label_length)):
            row[np.uint32(trellis.labels[np.uint64(slot)])] += slopes[np.uint64(slot * LANES + frame)]
