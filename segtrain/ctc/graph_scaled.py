"""The quick CPU kernel for graphs, in the arithmetic of scaled.py.

It takes graphs whose arcs lead at most three states ahead, as those of words without variants do. A vector's
neighbours are then the same vector, shifted. It gives up any other, and any item that it cannot prove exact.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from segtrain.compiled import simd, simd_exp
from segtrain.compiled.simd import LANES, aligned, inlined
from segtrain.ctc import scaled
from segtrain.ctc.graph import BACKWARD, CLOSES, FORWARD, OPENS
from segtrain.ctc.graph_wide import FRAME_OVERHEAD, Bands, Direction, States, find_bands, is_open
from segtrain.ctc.scaled import FLOOR, LOST_EMISSION, RESCALE_EVERY, TOP_EXPONENT, UNSEEN_POSTERIOR
from segtrain.ctc.threads import Kernel, items_of_worker, parallel_kernel, worker_kernel

_REACH = 3
# Where the neighbours at each distance begin, in a vector followed by the next.
_ONE_BELOW = LANES - 1
_TWO_BELOW = LANES - 2
_THREE_BELOW = LANES - 3


class _Workspace(NamedTuple):
    """Memory that serves one item after another. All but the last field is float64."""

    row: Any  # [states]: one frame's alphas, and later its betas
    history: Any  # The alphas of each frame's band, end to end.
    factors: Any  # [frames]: each frame's rescaling
    diagonals: Any  # [states * _REACH]: for each vector of states, the weights of its arcs of each length
    lane_buffer: Any  # [LANES], float32: for reading a vector lane by lane


@worker_kernel
def scaled_graph_forward_backward(
    worker: int,
    workers: int,
    scores: Any,
    input_lengths: Any,
    state_counts: Any,
    state_classes: Any,
    posterior_columns: Any,
    neighbours: Any,
    weights: Any,
    ends: Any,
    windows: Any,
    log_totals: Any,
    posteriors: Any,
) -> None:
    """As graph_wide.py's kernel. An item that it gives up has a total of NaN, and any posteriors."""
    padded_states = state_classes.shape[1]
    start, stop = items_of_worker(input_lengths, state_counts, FRAME_OVERHEAD, worker, workers)
    for item in range(start, stop):
        states = States(state_classes[item], posterior_columns[item], windows[item, OPENS], windows[item, CLOSES])
        forward = Direction(neighbours[item, FORWARD], weights[item, FORWARD], ends[item, FORWARD])
        backward = Direction(neighbours[item, BACKWARD], weights[item, BACKWARD], ends[item, BACKWARD])

        frames = input_lengths[item]
        bands = Bands(np.empty(frames, np.int64), np.empty(frames, np.int64))
        workspace = _Workspace(
            row=aligned(padded_states, np.float64),
            history=aligned(find_bands(states, state_counts[item], bands), np.float64),
            factors=aligned(frames, np.float64),
            diagonals=aligned(padded_states * _REACH, np.float64),
            lane_buffer=aligned(np.int64(LANES), np.float32),
        )
        if frames == 0 or not _fill_diagonals(forward, workspace.diagonals):
            log_totals[item] = math.nan
            continue
        exponent, history_size = _forward(scores[item], states, forward, bands, workspace)
        upper_total = _sum_of_entries(workspace.row, backward)

        _fill_diagonals(backward, workspace.diagonals)
        _backward(scores[item], states, backward, bands, workspace, history_size, 1 / upper_total, posteriors[item])
        lower_share = 2.0**TOP_EXPONENT * _sum_of_entries(workspace.row, forward)
        log_totals[item] = scaled.proven_log_total(upper_total, exponent, lower_share)


@inlined
def _fill_diagonals(direction: Direction, diagonals: Any) -> bool:
    """Sorts the arcs' weights by their length. Returns False if an arc is too long."""
    arcs, padded_states = direction.neighbours.shape
    for cell in range(padded_states * _REACH):
        diagonals[cell] = 0
    for arc in range(arcs):
        for state in range(padded_states):
            neighbour = direction.neighbours[arc, state]
            if neighbour == padded_states - 1:  # There is no such arc.
                continue
            length = abs(state - neighbour)
            if length > _REACH:
                return False
            vector = simd.round_down(state)
            diagonals[vector * _REACH + (length - 1) * LANES + state - vector] += direction.weights[arc, state]
    return True


@inlined
def _over_arcs(own: Any, one_away: Any, two_away: Any, three_away: Any, diagonals: Any, state: int) -> Any:
    """What reaches a vector of states by their self-loops and their weighted arcs."""
    cell = state * _REACH
    near = own + one_away * simd.load(diagonals, cell)
    return near + two_away * simd.load(diagonals, cell + LANES) + three_away * simd.load(diagonals, cell + 2 * LANES)


@inlined
def _sum_of_entries(row: Any, direction: Direction) -> float:
    total = 0.0
    for state in range(len(direction.is_entry)):
        total += row[state] * direction.is_entry[state]  # As a product, it also passes on a NaN in any other state.
    return total


@inlined
def _clear(row: Any, start: int, stop: int) -> None:
    for state in range(start, stop, LANES):
        simd.store(row, state, simd.filled(row, 0))


@inlined
def _forward(scores: Any, states: States, forward: Direction, bands: Bands, workspace: _Workspace) -> tuple[int, int]:
    """Leaves the last frame's alphas in the row. Returns the power of two in them, and the size of the history."""
    row, history, factors, diagonals, _ = workspace
    zeros = simd.filled(row, 0)
    _clear(row, 0, len(states.classes))
    exponent = TOP_EXPONENT
    factor = 1.0
    history_offset = 0
    previous_start = 0
    for frame in range(len(bands.starts)):
        frame_scores = scores[frame]
        start = bands.starts[frame]
        stop = bands.stops[frame]
        factors[frame] = factor
        below = simd.load(row, start - LANES) if start > 0 else zeros
        for state in range(start, stop, LANES):
            own = simd.load(row, state)
            if frame == 0:
                arriving = simd.where(simd.load(forward.is_entry, state) > 0, 2.0**TOP_EXPONENT, zeros)
            else:
                one_below = simd.slice_across(below, own, _ONE_BELOW)
                two_below = simd.slice_across(below, own, _TWO_BELOW)
                three_below = simd.slice_across(below, own, _THREE_BELOW)
                arriving = _over_arcs(own, one_below, two_below, three_below, diagonals, state)
            below = own
            emission = simd_exp.exp(simd.gather(frame_scores, states.classes, state)) + LOST_EMISSION
            alphas = arriving * (simd.to_double(emission) * factor) + FLOOR
            alphas = simd.where(is_open(states, state, frame), alphas, zeros)
            simd.store(row, state, alphas)
            simd.store(history, history_offset + state - start, alphas)
        _clear(row, previous_start, start)  # The states that have left the band.
        previous_start = start
        history_offset += stop - start

        factor = 1.0
        if frame % RESCALE_EVERY == RESCALE_EVERY - 1 and frame + 1 < len(bands.starts):
            factor, shortfall = scaled.rescaling(row, start, stop)
            exponent += shortfall
    return exponent, history_offset


@inlined
def _backward(
    scores: Any,
    states: States,
    backward: Direction,
    bands: Bands,
    workspace: _Workspace,
    history_offset: int,
    inverse_total: float,
    posteriors: Any,
) -> None:
    """Adds to `posteriors` [time, columns], and leaves the first frame's betas, over the forward total, in the row.

    Only the vectors that were live on the next frame, and the one below them, are visited.
    """
    row, history, factors, diagonals, lane_buffer = workspace
    frames = len(bands.starts)
    padded_states = len(states.classes)
    negligible = scaled.negligible_posterior(frames)
    zeros = simd.filled(row, 0)
    _clear(row, 0, padded_states)
    nan_detector = zeros
    live_start = 0
    live_stop = padded_states
    for frame in range(frames - 1, -1, -1):
        frame_scores = scores[frame]
        frame_posteriors = posteriors[frame]
        history_offset -= bands.stops[frame] - bands.starts[frame]
        start = max(live_start - LANES, bands.starts[frame])
        stop = min(live_stop, bands.stops[frame])
        above = simd.load(row, stop) if stop < padded_states else zeros
        _clear(row, stop, live_stop)  # The states that have left the band.
        # Empty, until a vector proves to be live.
        live_start = stop
        live_stop = 0

        for state in range(stop - LANES, start - 1, -LANES):
            own = simd.load(row, state)
            if frame == frames - 1:
                betas = simd.where(simd.load(backward.is_entry, state) > 0, inverse_total, zeros)
            else:
                one_above = simd.slice_across(own, above, 1)
                two_above = simd.slice_across(own, above, 2)
                three_above = simd.slice_across(own, above, 3)
                betas = _over_arcs(own, one_above, two_above, three_above, diagonals, state)
            above = own
            state_posteriors = simd.load(history, history_offset + state - bands.starts[frame]) * betas
            if not simd.any_lane(state_posteriors > negligible):
                simd.store(row, state, zeros)
                continue
            live_start = state
            live_stop = max(live_stop, state + LANES)
            nan_detector = nan_detector + state_posteriors

            # The stored betas include this frame's emission, ready for the frame before.
            emission = simd.to_double(simd_exp.exp(simd.gather(frame_scores, states.classes, state))) * factors[frame]
            simd.store(row, state, simd.where(is_open(states, state, frame), betas * emission, zeros))
            if simd.any_lane(state_posteriors > UNSEEN_POSTERIOR):
                # Lane by lane, because several states may share a column.
                simd.store(lane_buffer, 0, scaled.as_float32(state_posteriors))
                for lane in range(LANES):
                    frame_posteriors[np.uint32(states.posterior_columns[np.uint64(state + lane)])] += lane_buffer[lane]
    row[0] += 0 * simd.lane_sum(nan_detector)


@parallel_kernel
def _on_threads(workers: int, *arguments: Any) -> None:
    for worker in prange(workers):
        scaled_graph_forward_backward(np.int64(worker), workers, *arguments)


KERNEL = Kernel(scaled_graph_forward_backward, _on_threads)
