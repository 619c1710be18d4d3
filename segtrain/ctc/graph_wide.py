"""The CPU kernel for any left-to-right graph and any scores, in wide numbers."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from segtrain.compiled import simd
from segtrain.compiled.simd import LANES, inlined
from segtrain.ctc import wide
from segtrain.ctc.graph import BACKWARD, CLOSES, FORWARD, OPENS
from segtrain.ctc.threads import Kernel, items_of_worker, parallel_kernel, serial_kernel, worker_kernel
from segtrain.ctc.wide import Wide, WideArray

FRAME_OVERHEAD = 2 * LANES  # A frame's fixed cost, in states.


class Direction(NamedTuple):
    """One graph's arcs, as the forward or the backward recursion follows them."""

    neighbours: Any  # [arcs a state, states]: sources going forward, destinations going backward
    weights: Any  # like neighbours
    is_entry: Any  # [states]: 1 on the initial states going forward, on the final ones going backward


class States(NamedTuple):
    """One graph's states. Each field is [states], padded to whole vectors."""

    classes: Any
    opens: Any  # A state may hold the frames [opens, closes).
    closes: Any


class Bands(NamedTuple):
    """On each frame, the states [start, stop): whole vectors that cover the open ones. Neither edge moves back."""

    starts: Any  # [frames]
    stops: Any


class _Workspace(NamedTuple):
    row: WideArray  # [states]: one frame's alphas, and later its betas
    history: WideArray  # The alphas of each frame's band, end to end.
    lane_buffer: Any  # [LANES]: for reading a vector lane by lane


@worker_kernel
def graph_forward_backward(
    worker: int,
    workers: int,
    scores: Any,
    input_lengths: Any,
    state_counts: Any,
    state_classes: Any,
    neighbours: Any,
    weights: Any,
    ends: Any,
    windows: Any,
    log_totals: Any,
    posteriors: Any,
) -> None:
    """Fills `log_totals`, and adds each state's posterior to its class in `posteriors`. See `GraphBatch`."""
    padded_states = state_classes.shape[1]
    start, stop = items_of_worker(input_lengths, state_counts, FRAME_OVERHEAD, worker, workers)
    for item in range(start, stop):
        states = States(state_classes[item], windows[item, OPENS], windows[item, CLOSES])
        forward = Direction(neighbours[item, FORWARD], weights[item, FORWARD], ends[item, FORWARD])
        backward = Direction(neighbours[item, BACKWARD], weights[item, BACKWARD], ends[item, BACKWARD])

        frames = input_lengths[item]
        bands = Bands(np.empty(frames, np.int64), np.empty(frames, np.int64))
        history_cells = find_bands(states, state_counts[item], bands)
        row = WideArray(np.empty(padded_states, scores.dtype), np.empty(padded_states, np.int32))
        history = WideArray(np.empty(history_cells, scores.dtype), np.empty(history_cells, np.int32))
        workspace = _Workspace(row, history, np.empty(LANES, scores.dtype))

        log_totals[item] = _score_item(scores[item], states, forward, backward, bands, workspace, posteriors[item])


@serial_kernel
def _score_item(
    scores: Any,
    states: States,
    forward: Direction,
    backward: Direction,
    bands: Bands,
    workspace: _Workspace,
    posteriors: Any,
) -> float:
    """The log of the sum over all paths through [time, classes]. If it is finite, adds to `posteriors` [time, classes].

    The row is updated in place, against the direction of the recursion, so that each state reads the previous step.
    """
    row, history, lane_buffer = workspace
    frames = len(bands.starts)
    padded_states = len(states.classes)
    if frames == 0:
        return -math.inf

    # Alphas.
    wide.clear(row, 0, padded_states)
    nan_detector = simd.filled(scores, 0)
    history_offset = 0
    for frame in range(frames):
        start = bands.starts[frame]
        stop = bands.stops[frame]
        for state in range(stop - LANES, start - 1, -LANES):
            emission = _emission(scores[frame], states, state, frame)
            nan_detector = nan_detector + emission.mantissa
            arriving = _sum_over_arcs(row, forward, state, is_first_step=frame == 0)
            alpha = wide.multiply(arriving, emission)
            wide.store(row, state, alpha)
            wide.store(history, history_offset + state - start, alpha)
        previous_start = bands.starts[max(frame - 1, 0)]
        wide.clear(row, previous_start, start)  # The states that have left the band.
        history_offset += stop - start
    if math.isnan(simd.lane_sum(nan_detector)):
        return math.nan

    is_final = backward.is_entry
    total = wide.zero(scores)
    for state in range(padded_states):
        if is_final[state]:
            total = wide.add(total, wide.broadcast(row, state))
    total = wide.normalise(total)
    log_total = wide.log(total)
    if log_total == -math.inf:
        return log_total

    # Betas and posteriors.
    inverse_total = wide.reciprocal(total)
    wide.clear(row, 0, padded_states)
    for frame in range(frames - 1, -1, -1):
        start = bands.starts[frame]
        stop = bands.stops[frame]
        history_offset -= stop - start
        for state in range(start, stop, LANES):
            beta = _sum_over_arcs(row, backward, state, is_first_step=frame == frames - 1)
            emission = _emission(scores[frame], states, state, frame)
            wide.store(row, state, wide.multiply(beta, emission))
            alpha = wide.load(history, history_offset + state - start)
            # Lane by lane, because several states may share a column.
            simd.store(lane_buffer, 0, wide.posterior(alpha, beta, inverse_total))
            for lane in range(LANES):
                column = np.uint32(states.classes[state + lane])
                posteriors[frame, column] += lane_buffer[lane]
        next_stop = bands.stops[min(frame + 1, frames - 1)]
        wide.clear(row, stop, next_stop)  # The states that have left the band.
    return log_total


@inlined
def _sum_over_arcs(row: WideArray, direction: Direction, state: int, is_first_step: bool) -> Wide:
    """What reaches the vector of states that starts at `state`, by their self-loops and their weighted arcs."""
    if is_first_step:
        is_entry = simd.load(direction.is_entry, state) > 0
        zero = wide.zero(row.mantissas)
        one = Wide(simd.filled(row.mantissas, 1), simd.filled(row.exponents, 0))
        return wide.choose(is_entry, one, zero)
    total = wide.load(row, state)
    for arc in range(len(direction.neighbours)):
        neighbours = direction.neighbours[arc]
        weight = simd.load(direction.weights[arc], state)
        mantissa = simd.gather(row.mantissas, neighbours, state) * weight
        exponent = simd.gather(row.exponents, neighbours, state)
        total = wide.add(total, Wide(mantissa, exponent))
    return wide.normalise(total)


@inlined
def _emission(frame_scores: Any, states: States, state: int, frame: int) -> Wide:
    """The emission of the vector of states that starts at `state`. It is zero outside a state's window."""
    emission = wide.exp(simd.gather(frame_scores, states.classes, state))
    return wide.choose(is_open(states, state, frame), emission, wide.zero(frame_scores))


@inlined
def find_bands(states: States, state_count: int, bands: Bands) -> int:
    """Fills `bands`, and returns their total size."""
    frames = len(bands.starts)
    open_start = 0
    for frame in range(frames):
        while open_start < state_count and states.closes[open_start] <= frame:
            open_start += 1
        bands.starts[frame] = simd.round_down(open_start)

    open_stop = state_count
    cells = 0
    for frame in range(frames - 1, -1, -1):
        while open_stop > 0 and states.opens[open_stop - 1] > frame:
            open_stop -= 1
        rounded_up = simd.round_down(open_stop + LANES - 1)
        bands.stops[frame] = max(bands.starts[frame], rounded_up)
        cells += bands.stops[frame] - bands.starts[frame]
    return cells


@inlined
def is_open(states: States, state: int, frame: int) -> Any:
    """For each lane of the vector of states that starts at `state`."""
    has_opened = simd.load(states.opens, state) < frame + 1  # Vectors have no <=.
    has_not_closed = simd.load(states.closes, state) > frame
    return has_opened & has_not_closed


@parallel_kernel
def _on_threads(workers: int, *arguments: Any) -> None:
    for worker in prange(workers):
        graph_forward_backward(np.int64(worker), workers, *arguments)


KERNEL = Kernel(graph_forward_backward, _on_threads)
