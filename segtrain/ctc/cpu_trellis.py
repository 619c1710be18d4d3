"""Forward-backward over the standard CTC trellis of one item, on the CPU.

Pair i is two states: the blank before label i, and that label. The pair after the last label holds the final blank.
A row of alphas or betas has eight blanks, their eight labels, the next eight blanks, and so on. So the vector of
pairs that starts at `pair` has its blanks at `2 * pair`, and its labels LANES further on.

The history keeps the alphas of one block of frames:

    row 0                      the frame before the block
    rows 1 to block_frames     the block's frames
    the rows after those       a checkpoint for each earlier block: its row 0, from which it can be computed again

`scores` and `gradient` are flat arrays that start at the item's first frame. Indices are cast to unsigned in the inner
loops, which spares numba's test for a negative one.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import int64

from segtrain.compiled import simd
from segtrain.compiled.simd import LANES, gives_arrays, inlined
from segtrain.ctc import wide
from segtrain.ctc.labels import FIRST_LABEL, INPUT_LENGTH, TARGET_LENGTH
from segtrain.ctc.threads import serial_kernel
from segtrain.ctc.wide import Wide, WideArray

_NORMALISE_EVERY = 8  # Frames.
# Posteriors that are far below rounding.
_NEGLIGIBLE_FLOAT32 = 1e-11
_NEGLIGIBLE_FLOAT64 = 1e-24


class Trellis(NamedTuple):
    labels: Any  # [padded labels], int32: whole vectors, ending in at least one blank
    label_length: int
    input_length: int
    blank: int
    frame_stride: int  # From one frame to the next, in the scores and in the gradient.


@gives_arrays
def trellis_of(entry: Any, blank: int, frame_stride: int) -> Trellis:
    """One item's trellis, from a row of a `LabelBatch`'s table."""
    label_length = int64(entry[TARGET_LENGTH])
    input_length = int64(entry[INPUT_LENGTH])
    return Trellis(entry[FIRST_LABEL:], label_length, input_length, blank, frame_stride)


class Workspace(NamedTuple):
    """Memory that serves one item after another."""

    history: WideArray
    betas: WideArray  # One row, updated in place.
    can_skip: Any  # [padded labels], int32: 1 where a label may follow the one before it with no blank between
    lane_buffer: Any  # [LANES]: for reading a vector lane by lane


class _Band(NamedTuple):
    """A run of vectors of pairs, each given by the pair that it starts at. Both ends are included."""

    low: int
    high: int


@serial_kernel
def forward_backward(
    scores: Any, trellis: Trellis, workspace: Workspace, block_frames: int, scale: float, gradient: Any
) -> float:
    """Returns the log of the sum over all paths, and subtracts scale * posterior from the gradient.

    The gradient is left alone if it is empty, or if the result is NaN or minus infinity.
    """
    label_length = trellis.label_length
    input_length = trellis.input_length
    history = workspace.history
    row_size = row_size_for(label_length)

    repeats = mark_skips(trellis, workspace.can_skip)
    if label_length + repeats > input_length:
        return -math.inf
    if input_length == 0:
        return 0.0

    last_block = (input_length - 1) // block_frames
    first_checkpoint = block_frames + 1
    _start_in_blank(history, row_size, 0)
    for block in range(last_block + 1):
        start = block * block_frames
        stop = min(input_length, start + block_frames)
        if math.isnan(_forward(scores, trellis, workspace, start, stop)):
            return math.nan
        if block < last_block:
            _copy_row(history, row_size, source=0, destination=first_checkpoint + block)
            _copy_row(history, row_size, source=block_frames, destination=0)

    # A path ends in the final blank or in the last label.
    last_row = (input_length - last_block * block_frames) * row_size
    total = wide.broadcast(history, last_row + blank_index(label_length))
    if label_length > 0:
        last_label = blank_index(label_length - 1) + LANES
        total = wide.add(total, wide.broadcast(history, last_row + last_label))
    total = wide.normalise(total)
    log_total = wide.log(total)
    if log_total == -math.inf or len(gradient) == 0:
        return log_total

    inverse_total = wide.reciprocal(total)
    _start_in_blank(workspace.betas, row_size, label_length)
    last_vector = simd.round_down(label_length)
    live = _Band(last_vector, last_vector)
    for block in range(last_block, -1, -1):
        start = block * block_frames
        stop = min(input_length, start + block_frames)
        if block < last_block:
            _copy_row(history, row_size, source=first_checkpoint + block, destination=0)
            _forward(scores, trellis, workspace, start, stop)
        live = _backward(scores, trellis, workspace, start, stop, live, inverse_total, scale, gradient)
    return log_total


@serial_kernel
def _forward(scores: Any, trellis: Trellis, workspace: Workspace, start: int, stop: int) -> float:
    """Fills the history with the alphas of the frames [start, stop). Returns NaN if an emission was NaN."""
    history = workspace.history
    row_size = row_size_for(trellis.label_length)
    nan_detector = simd.filled(scores, 0)
    for frame in range(start, stop):
        frame_scores = scores[frame * trellis.frame_stride :]
        previous_row = (frame - start) * row_size
        band = reachable(frame, trellis.input_length, trellis.label_length)
        if band.high == frame + 1:  # This vector has just joined the band, so the previous frame did not write it.
            joined = previous_row + 2 * band.high
            wide.clear(history, joined, joined + 2 * LANES)
        blank_emission = wide.exp(simd.filled(scores, frame_scores[np.uint64(trellis.blank)]))
        nan_detector = nan_detector + blank_emission.mantissa

        labels_below = wide.zero(scores)
        for pair in range(band.low, band.high + 1, LANES):
            source = previous_row + 2 * pair
            previous_blanks = wide.load(history, source)
            previous_labels = wide.load(history, source + LANES)
            label_emission = wide.exp(simd.gather(frame_scores, trellis.labels, pair))
            nan_detector = nan_detector + label_emission.mantissa

            # A blank is reached from itself or from the label before it.
            into_blanks = wide.add(previous_blanks, wide.from_lane_below(labels_below, previous_labels))
            labels_below = previous_labels
            # A label is reached from itself, from its blank and, if it can skip that, from the label before it.
            can_skip = simd.load(workspace.can_skip, pair) > 0
            into_labels = wide.add(previous_labels, wide.choose(can_skip, into_blanks, previous_blanks))

            blank_alphas = wide.multiply(into_blanks, blank_emission)
            label_alphas = wide.multiply(into_labels, label_emission)
            if frame % _NORMALISE_EVERY == 0:
                blank_alphas = wide.normalise(blank_alphas)
                label_alphas = wide.normalise(label_alphas)
            destination = source + row_size
            wide.store(history, destination, blank_alphas)
            wide.store(history, destination + LANES, label_alphas)
    return simd.lane_sum(nan_detector)


@serial_kernel
def _backward(
    scores: Any,
    trellis: Trellis,
    workspace: Workspace,
    start: int,
    stop: int,
    live: _Band,
    inverse_total: Wide,
    scale: float,
    gradient: Any,
) -> _Band:
    """Takes the betas back through the frames [start, stop), and subtracts scale * posterior from the gradient.

    The forward pass was exact, so each posterior is known as soon as it is met. Pairs whose posterior is far below
    rounding pass nothing on, so only the `live` vectors and the one below them are visited. Returns those that are
    live on frame `start`.
    """
    history = workspace.history
    betas = workspace.betas
    lane_buffer = workspace.lane_buffer
    row_size = row_size_for(trellis.label_length)
    negligible = _NEGLIGIBLE_FLOAT64 if simd.is_double(scores) else _NEGLIGIBLE_FLOAT32
    live_low, live_high = live
    for frame in range(stop - 1, start - 1, -1):
        frame_scores = scores[frame * trellis.frame_stride :]
        frame_gradient = gradient[frame * trellis.frame_stride :]
        alpha_row = (frame - start + 1) * row_size
        blank_emission = wide.exp(simd.filled(scores, frame_scores[np.uint64(trellis.blank)]))

        band = reachable(frame, trellis.input_length, trellis.label_length)
        low = max(live_low - LANES, band.low)
        high = min(live_high, band.high)
        # Empty, until a vector proves to be live.
        live_low = high
        live_high = -1

        blank_posterior_sum = simd.filled(scores, 0)
        entries_above = wide.zero(scores)
        for pair in range(high, low - 1, -LANES):
            blank_cell = 2 * pair
            label_cell = blank_cell + LANES
            next_blanks = wide.load(betas, blank_cell)
            next_labels = wide.load(betas, label_cell)

            # A blank goes on to itself or to its label.
            blank_betas = wide.add(next_blanks, next_labels)
            # A label goes on to itself, or enters the next pair: at its blank or, if it can skip that, at either state.
            can_skip = simd.load(workspace.can_skip, pair) > 0
            entries = wide.choose(can_skip, blank_betas, next_blanks)
            label_betas = wide.add(next_labels, wide.from_lane_above(entries, entries_above))
            entries_above = entries

            blank_alphas = wide.load(history, alpha_row + blank_cell)
            label_alphas = wide.load(history, alpha_row + label_cell)
            blank_posteriors = wide.posterior(blank_alphas, blank_betas, inverse_total)
            label_posteriors = wide.posterior(label_alphas, label_betas, inverse_total)
            if not simd.any_lane(blank_posteriors + label_posteriors > negligible):
                wide.clear(betas, blank_cell, blank_cell + 2 * LANES)
                continue
            live_low = pair
            live_high = max(live_high, pair)

            blank_posterior_sum = blank_posterior_sum + blank_posteriors
            # Lane by lane, because several lanes may hold the same label.
            simd.store(lane_buffer, 0, label_posteriors * scale)
            for lane in range(LANES):
                label = trellis.labels[np.uint64(pair + lane)]
                frame_gradient[np.uint32(label)] -= lane_buffer[lane]

            # The stored betas include this frame's emission, ready for the frame before.
            label_emission = wide.exp(simd.gather(frame_scores, trellis.labels, pair))
            blank_betas = wide.multiply(blank_betas, blank_emission)
            label_betas = wide.multiply(label_betas, label_emission)
            if frame % _NORMALISE_EVERY == 0:
                blank_betas = wide.normalise(blank_betas)
                label_betas = wide.normalise(label_betas)
            wide.store(betas, blank_cell, blank_betas)
            wide.store(betas, label_cell, label_betas)
        frame_gradient[np.uint64(trellis.blank)] -= simd.lane_sum(blank_posterior_sum * scale)
    return _Band(live_low, live_high)


@inlined
def row_size_for(label_length: int) -> int:
    """The cells in a row: whole vectors of pairs, up to the final blank."""
    return 2 * (simd.round_down(label_length) + LANES)


@inlined
def blank_index(pair: int) -> int:
    """Where in a row the pair's blank lies: after the blanks of earlier pairs, and the labels of earlier vectors."""
    return pair + simd.round_down(pair)


@inlined
def reachable(frame: int, input_length: int, label_length: int) -> _Band:
    """The vectors with a pair that is reachable on this frame and can still finish, and one pair to spare."""
    frames_left = input_length - frame
    lowest_pair = max(0, label_length - frames_left - 1)
    highest_pair = min(label_length, frame + 1)
    return _Band(simd.round_down(lowest_pair), simd.round_down(highest_pair))


@inlined
def mark_skips(trellis: Trellis, can_skip: Any) -> int:
    """Fills `can_skip`. Returns how many labels repeat the one before them, and so need a frame for the blank."""
    pairs = row_size_for(trellis.label_length) // 2
    repeats = 0
    can_skip[0] = 1
    for pair in range(1, pairs):
        is_repeat = trellis.labels[pair] == trellis.labels[pair - 1]
        can_skip[pair] = not is_repeat
        if is_repeat and pair < trellis.label_length:
            repeats += 1
    return repeats


@inlined
def _start_in_blank(rows: WideArray, row_size: int, pair: int) -> None:
    """Sets row 0 to one in the pair's blank, and to zero elsewhere."""
    wide.clear(rows, 0, row_size)
    rows.exponents[blank_index(pair)] = 0  # The mantissa of a cleared cell is already 1.


@inlined
def _copy_row(history: WideArray, row_size: int, source: int, destination: int) -> None:
    for cell in range(0, row_size, LANES):
        value = wide.load(history, source * row_size + cell)
        wide.store(history, destination * row_size + cell, value)
