"""The quick kernel of standard CTC on the CPU, for float32. It gives up any item that it cannot prove exact.

Its arithmetic is that of scaled.py, and its rows are laid out as those of cpu_trellis.py.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from segtrain.ctc import scaled, scaled_emissions, simd, simd_rows
from segtrain.ctc.cpu_trellis import Trellis, blank_index, mark_skips, reachable, row_size_for, trellis_of
from segtrain.ctc.labels import FIRST_LABEL, INPUT_LENGTH, TARGET_LENGTH
from segtrain.ctc.scaled import FLOOR, LOST_EMISSION, RESCALE_EVERY, TOP_EXPONENT, UNSEEN_POSTERIOR
from segtrain.ctc.scaled_emissions import FRAMES_AHEAD, Emissions
from segtrain.ctc.simd import LANES, aligned, inlined
from segtrain.ctc.threads import Kernel, items_of_worker, parallel_kernel, worker_kernel

_LAST_LANE = LANES - 1


class _Workspace(NamedTuple):
    """Memory that serves one item after another. All but the last is float64."""

    history: Any  # [(1 + time) * row size]: the start, and then each frame's alphas
    betas: Any  # One row, updated in place.
    can_skip: Any  # [padded labels]: 1 where a label may follow the one before it with no blank between
    lane_buffer: Any  # [LANES], float32: for reading a vector lane by lane


@worker_kernel
def scaled_forward_backward(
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
) -> None:
    """Fills `losses` [batch], with NaN for an item that it gives up, and the gradient unless that is empty.

    The scores and the gradient are flat. A frame's classes start at item * item_stride + frame * frame_stride.
    """
    padded_labels = table.shape[1] - FIRST_LABEL
    row_size = 2 * padded_labels
    emissions = Emissions(
        numerators=aligned(time * padded_labels, np.float32),
        factors=aligned(time, np.float64),
        rows=aligned(scaled_emissions.rows_at_once(classes) * scaled_emissions.row_size_for(classes), np.float32),
    )
    workspace = _Workspace(
        history=aligned((1 + time) * row_size, np.float64),
        betas=aligned(row_size, np.float64),
        can_skip=aligned(padded_labels, np.float64),
        lane_buffer=aligned(np.int64(LANES), np.float32),
    )
    softmax_cost = classes // 2  # For one frame, in labels.
    start, stop = items_of_worker(table[:, INPUT_LENGTH], table[:, TARGET_LENGTH], softmax_cost, worker, workers)
    for item in range(start, stop):
        trellis = trellis_of(table[item], blank, frame_stride)
        item_scores = scores[item * item_stride :]
        item_gradient = gradient[item * item_stride :]
        if len(gradient) > 0:
            for frame in range(trellis.input_length, time):
                scaled_emissions.clear_row(item_gradient, frame * frame_stride, classes)
        if trellis.input_length == 0:
            losses[item] = math.inf if trellis.label_length > 0 else 0.0
            continue
        if from_logits:
            # Workers that began on the same frame would each have the system clear the same new page of the gradient.
            first_frame = worker * trellis.input_length // workers
            scaled_emissions.from_logits(
                item_scores, classes, trellis, first_frame, emissions, scales[item], item_gradient
            )
        else:
            scaled_emissions.from_log_probs(item_scores, classes, trellis, emissions, item_gradient)
        losses[item] = -_score_item(trellis, emissions, workspace, scales[item], item_gradient)


@inlined
def _score_item(trellis: Trellis, emissions: Emissions, workspace: _Workspace, scale: float, gradient: Any) -> float:
    """Returns the log of the sum over all paths, and subtracts scale * posterior from the gradient, if it is not empty.

    NaN gives the item up, and leaves its gradient in any state.
    """
    history = workspace.history
    exponent = _forward(trellis, emissions, workspace)

    # A path ends in the final blank or in the last label.
    label_length = trellis.label_length
    last_row = trellis.input_length * row_size_for(label_length)
    upper_total = history[last_row + blank_index(label_length)]
    if label_length > 0:
        upper_total += history[last_row + blank_index(label_length - 1) + LANES]

    lower_share = _backward(trellis, emissions, workspace, 1 / upper_total, scale, gradient)
    return scaled.proven_log_total(upper_total, exponent, lower_share)


@inlined
def _forward(trellis: Trellis, emissions: Emissions, workspace: _Workspace) -> int:
    """Fills the history. Each rescaling joins its frame's factor. Returns the power of two that they come to."""
    mark_skips(trellis, workspace.can_skip)
    history = workspace.history
    row_size = row_size_for(trellis.label_length)
    pairs = row_size // 2
    zeros = simd.filled(history, 0)
    simd.store(history, 0, zeros)
    simd.store(history, LANES, zeros)
    history[0] = 2.0**TOP_EXPONENT
    exponent = TOP_EXPONENT
    rescaling = 1.0
    for frame in range(trellis.input_length):
        previous_row = frame * row_size
        band = reachable(frame, trellis.input_length, trellis.label_length)
        if band.high == frame + 1:  # This vector has just joined the band, so the previous frame did not write it.
            simd.store(history, previous_row + 2 * band.high, zeros)
            simd.store(history, previous_row + 2 * band.high + LANES, zeros)
        factor = emissions.factors[np.uint64(frame)] * rescaling
        emissions.factors[np.uint64(frame)] = factor
        blank_emission = (emissions.numerators[np.uint64((frame + 1) * pairs - 1)] + LOST_EMISSION) * factor

        labels_below = zeros
        for pair in range(band.low, band.high + 1, LANES):
            source = previous_row + 2 * pair
            blanks = simd.load(history, source)
            labels = simd.load(history, source + LANES)
            labels_before = simd.slice_across(labels_below, labels, _LAST_LANE)
            labels_below = labels
            numerators = simd.load(emissions.numerators, frame * pairs + pair) + LOST_EMISSION

            # A blank is reached from itself or from the label before it.
            into_blanks = blanks + labels_before
            # A label is reached from itself, from its blank and, if it can skip that, from the label before it.
            into_labels = labels + blanks + labels_before * simd.load(workspace.can_skip, pair)
            simd.store(history, source + row_size, into_blanks * blank_emission + FLOOR)
            simd.store(history, source + row_size + LANES, into_labels * (simd.to_double(numerators) * factor) + FLOOR)

        rescaling = 1.0
        if frame % RESCALE_EVERY == RESCALE_EVERY - 1 and frame + 1 < trellis.input_length:
            row = previous_row + row_size
            rescaling, shortfall = scaled.rescaling(history, row + 2 * band.low, row + 2 * (band.high + LANES))
            exponent += shortfall
    return exponent


@inlined
def _backward(
    trellis: Trellis, emissions: Emissions, workspace: _Workspace, inverse_total: float, scale: float, gradient: Any
) -> float:
    """Returns its own total as a share of the forward pass's. The betas are divided by that from the start.

    Only the vectors that were live on the next frame, and the one below them, are visited.
    """
    history, betas, can_skip, lane_buffer = workspace
    row_size = row_size_for(trellis.label_length)
    pairs = row_size // 2
    zeros = simd.filled(history, 0)
    for cell in range(0, row_size, LANES):
        simd.store(betas, cell, zeros)
    betas[blank_index(trellis.label_length)] = inverse_total

    negligible = scaled.negligible_posterior(trellis.input_length)
    nan_detector = zeros
    live_low = pairs - LANES
    live_high = live_low
    for frame in range(trellis.input_length - 1, -1, -1):
        start = frame * trellis.frame_stride
        simd_rows.prefetch(gradient, start - FRAMES_AHEAD * trellis.frame_stride)
        simd_rows.prefetch(gradient, start - FRAMES_AHEAD * trellis.frame_stride + simd_rows.ROW_LANES)
        alpha_row = (frame + 1) * row_size
        factor = emissions.factors[np.uint64(frame)]
        blank_emission = emissions.numerators[np.uint64((frame + 1) * pairs - 1)] * factor

        band = reachable(frame, trellis.input_length, trellis.label_length)
        low = max(live_low - LANES, band.low)
        high = min(live_high, band.high)
        # Empty, until a vector proves to be live.
        live_low = high
        live_high = -1

        blank_posterior_sum = zeros
        entries_above = zeros
        for pair in range(high, low - 1, -LANES):
            blank_cell = 2 * pair
            label_cell = blank_cell + LANES
            next_blanks = simd.load(betas, blank_cell)
            next_labels = simd.load(betas, label_cell)

            # A blank goes on to itself or to its label.
            blank_betas = next_blanks + next_labels
            # A label goes on to itself, or enters the next pair: at its blank or, if it can skip that, at either state.
            entries = next_blanks + next_labels * simd.load(can_skip, pair)
            label_betas = next_labels + simd.slice_across(entries, entries_above, 1)
            entries_above = entries

            blank_posteriors = simd.load(history, alpha_row + blank_cell) * blank_betas
            label_posteriors = simd.load(history, alpha_row + label_cell) * label_betas
            pair_posteriors = blank_posteriors + label_posteriors
            if not simd.any_lane(pair_posteriors > negligible):
                simd.store(betas, blank_cell, zeros)
                simd.store(betas, label_cell, zeros)
                continue
            live_low = pair
            live_high = max(live_high, pair)
            nan_detector = nan_detector + pair_posteriors
            blank_posterior_sum = blank_posterior_sum + blank_posteriors

            # The stored betas include this frame's emission, ready for the frame before.
            label_emissions = simd.to_double(simd.load(emissions.numerators, frame * pairs + pair)) * factor
            simd.store(betas, blank_cell, blank_betas * blank_emission)
            simd.store(betas, label_cell, label_betas * label_emissions)

            if len(gradient) > 0 and simd.any_lane(label_posteriors > UNSEEN_POSTERIOR):
                # Lane by lane, because several lanes may hold the same label.
                simd.store(lane_buffer, 0, scaled.as_float32(label_posteriors) * scale)
                frame_gradient = gradient[np.uint64(start) :]
                for lane in range(LANES):
                    frame_gradient[np.uint32(trellis.labels[np.uint64(pair + lane)])] -= lane_buffer[lane]
        if len(gradient) > 0:
            gradient[np.uint64(start + trellis.blank)] -= simd.lane_sum(scaled.as_float32(blank_posterior_sum) * scale)

    # A path begins in the first blank or in the first label.
    return history[0] * (betas[0] + betas[LANES]) + 0 * simd.lane_sum(nan_detector)


@parallel_kernel
def _on_threads(workers: int, *arguments: Any) -> None:
    for worker in prange(workers):
        scaled_forward_backward(np.int64(worker), workers, *arguments)


KERNEL = Kernel(scaled_forward_backward, _on_threads)
