"""The kernel of standard CTC on the CPU that takes any scores, in wide numbers."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from segtrain.compiled import simd, simd_exp
from segtrain.compiled.simd import LANES, inlined
from segtrain.ctc import cpu_trellis, wide
from segtrain.ctc.cpu_trellis import Workspace, trellis_of
from segtrain.ctc.labels import FIRST_LABEL, INPUT_LENGTH, TARGET_LENGTH
from segtrain.ctc.threads import Kernel, items_of_worker, parallel_kernel, serial_kernel, worker_kernel
from segtrain.ctc.wide import Wide, WideArray

_GROUP_SIZE = 8  # Neighbouring items share cache lines and pages in time-major input, so their softmax goes together.
_FRAMES_PER_LOG = 32  # The softmax's denominators are multiplied up, so that one logarithm serves many frames.


class _Layout(NamedTuple):
    """Where a frame's classes start in the flat scores and gradient: item * item_stride + frame * frame_stride."""

    time: int
    classes: int
    item_stride: int
    frame_stride: int


@worker_kernel
def wide_forward_backward(
    worker: int,
    workers: int,
    scores: Any,
    time: int,
    classes: int,
    item_stride: int,
    frame_stride: int,
    table: Any,
    blank: int,
    from_logits: bool,
    scales: Any,
    losses: Any,
    gradient: Any,
    max_history_cells: int,
) -> None:
    """Fills `losses` [batch] and, unless it is empty, `gradient`. That is flat like `scores`: see `_Layout`.

    It needs at least LANES classes. A longer history is kept in blocks, each computed again for the backward pass.
    """
    layout = _Layout(time, classes, item_stride, frame_stride)
    input_lengths = table[:, INPUT_LENGTH]
    label_lengths = table[:, TARGET_LENGTH]
    padded_labels = table.shape[1] - FIRST_LABEL
    row_size = 2 * padded_labels
    block_frames = _block_frames(time, max_history_cells // row_size)
    checkpoints = time // block_frames + 1
    history_cells = (1 + block_frames + checkpoints) * row_size

    history = WideArray(np.empty(history_cells, scores.dtype), np.empty(history_cells, np.int32))
    betas = WideArray(np.empty(row_size, scores.dtype), np.empty(row_size, np.int32))
    can_skip = np.empty(padded_labels, np.int32)
    lane_buffer = np.empty(LANES, scores.dtype)
    workspace = Workspace(history, betas, can_skip, lane_buffer)
    numerators = np.empty(classes, scores.dtype)
    products = np.empty(_GROUP_SIZE, np.float64)

    softmax_cost = classes // 2  # For one frame, in labels.
    start, stop = items_of_worker(input_lengths, label_lengths, softmax_cost, worker, workers)
    for group_start in range(start, stop, _GROUP_SIZE):
        group = range(group_start, min(stop, group_start + _GROUP_SIZE))
        _initialise(scores, layout, input_lengths, from_logits, scales, group, numerators, products, losses, gradient)
        for item in group:
            trellis = trellis_of(table[item], blank, frame_stride)
            item_scores = scores[item * item_stride :]
            item_gradient = gradient[item * item_stride :]
            log_total = cpu_trellis.forward_backward(
                item_scores, trellis, workspace, block_frames, scales[item], item_gradient
            )
            if log_total == -math.inf:
                losses[item] = math.inf
            else:
                losses[item] -= log_total
            if len(gradient) > 0 and not math.isfinite(losses[item]):
                # An impossible item has no gradient. A NaN spoils the item's whole gradient.
                value = 0.0 if log_total == -math.inf else math.nan
                for frame in range(trellis.input_length):
                    _fill(item_gradient[frame * frame_stride :], classes, value)


@inlined
def _block_frames(time: int, max_rows: int) -> int:
    """How many frames of alphas the history keeps at once."""
    shortest = int(math.sqrt(time))  # Shorter blocks would spend more rows on checkpoints than they save.
    block_frames = min(time, max(max_rows, shortest))
    return max(1, block_frames)


@serial_kernel
def _initialise(
    scores: Any,
    layout: _Layout,
    input_lengths: Any,
    from_logits: bool,
    scales: Any,
    items: range,
    numerators: Any,
    products: Any,
    losses: Any,
    gradient: Any,
) -> None:
    """Starts the losses with the softmax's log denominators, and the gradient with the softmax; or both with zero.

    `numerators` [classes] and `products` [items] are scratch arrays.
    """
    with_gradient = len(gradient) > 0
    for item in items:
        losses[item] = 0
        products[item - items.start] = 1
    for frame in range(layout.time):
        takes_log = frame % _FRAMES_PER_LOG == _FRAMES_PER_LOG - 1 or frame == layout.time - 1
        for item in items:
            slot = item - items.start
            offset = item * layout.item_stride + frame * layout.frame_stride
            if from_logits and frame < input_lengths[item]:
                logits = scores[offset : offset + layout.classes]
                mantissa, exponent = _softmax(logits, numerators, scales[item], gradient[offset:], with_gradient)
                losses[item] += exponent * simd_exp.LN2
                products[slot] *= mantissa
            elif with_gradient:
                _fill(gradient[offset:], layout.classes, 0.0)
            if takes_log:
                losses[item] += math.log(products[slot])
                products[slot] = 1


@inlined
def _softmax(logits: Any, numerators: Any, scale: float, out: Any, write_out: bool) -> tuple[float, int]:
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
    _, max_exponent = simd.nearest(simd.at_least(maximum, wide.LOWEST_SCORE) * simd_exp.LOG2_E)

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


@inlined
def _fill(row: Any, count: int, value: float) -> None:
    for column in range(count):
        row[column] = value


@parallel_kernel
def _on_threads(workers: int, *arguments: Any) -> None:
    for worker in prange(workers):
        wide_forward_backward(np.int64(worker), workers, *arguments)


KERNEL = Kernel(wide_forward_backward, _on_threads)
