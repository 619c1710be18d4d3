"""The posteriors of one utterance's states, without torch. Time and memory follow the states' open windows.

The first try is in plain floats, which ctc/scaled.py describes: the forward pass gives an upper bound on the total,
and the backward pass, which visits only the states that matter, a lower one. Where they differ, logarithms decide.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from segtrain.acoustic.softmax import relative_ratios
from segtrain.aligner.trellis import LANES, ONE_BELOW, TWO_BELOW, States, Trellis
from segtrain.base.arrays import Floats, Integers, Scores
from segtrain.compiled.kernel import aligned, aligned_zeros, kernel, part
from segtrain.ctc.graph import Graph

if TYPE_CHECKING:
    from segtrain.compiled import simd

_LOWEST_SCORE = -79.0  # Below its frame's best. Anything lower counts as this, whose exp is still a normal float32.
_TOP = 1e250  # What a frame's alphas are scaled to.
_FLOOR = 1e-250  # Added to each alpha.
_NEGLIGIBLE = 1e-12  # A posterior that the backward pass may drop.
_UNSEEN = 1e-9  # Far below the rounding of a float32 sum of posteriors.
_TOLERANCE = 1e-7  # Between the two totals, relatively.


def forward_backward(
    scores: Scores, graph: Graph, groups: States | None = None, group_count: int = 0
) -> NDArray[np.float32] | None:
    """From log scores [time, classes] to posteriors [time, states], or None if there is no path.

    With a group's number for each state, the posteriors are [time, group_count].
    """
    if not len(scores):
        return None
    trellis = Trellis.of(graph, len(scores))
    state_count = len(graph.classes)
    columns = np.zeros_like(trellis.classes)
    columns[:state_count] = np.arange(state_count) if groups is None else groups
    posteriors = np.zeros((len(scores), state_count if groups is None else group_count), np.float32)
    emissions = relative_ratios(scores, _LOWEST_SCORE)
    rows = aligned_zeros((3, len(columns)), np.float64)
    history = aligned((trellis.cell_count,), np.float64)
    if _scaled(emissions, *trellis, columns, rows, history, np.empty(len(scores)), posteriors):
        return posteriors

    posteriors[:] = 0
    order = graph.destinations.argsort(kind="stable")
    first_arcs = graph.destinations[order].searchsorted(np.arange(len(columns) + 1))
    has_path = _in_logarithms(
        np.log(emissions),
        trellis.classes,
        first_arcs,
        graph.sources[order],
        np.log(graph.weights[order].astype(np.float64)),
        trellis.opens,
        trellis.closes,
        trellis.band_starts,
        trellis.band_stops,
        np.where([trellis.is_initial, trellis.is_final], 0, -np.inf),
        columns,
        rows,
        history,
        posteriors,
    )
    return posteriors if has_path else None


@kernel
def _scaled(
    emissions: Scores,
    classes: States,
    opens: States,
    closes: States,
    is_initial: States,
    is_final: States,
    from_one_before: Floats,
    from_two_before: Floats,
    far_sources: States,
    far_destinations: States,
    far_weights: Floats,
    first_far: Integers,
    band_starts: Integers,
    band_stops: Integers,
    columns: States,
    rows: Floats,
    history: Floats,
    factors: Floats,
    posteriors: NDArray[np.float32],
) -> int:
    """Adds to the posteriors, and returns whether they are proven exact. The history holds each band's alphas."""
    alphas, leaving, by_far_arcs = rows[0], rows[1], rows[2]
    zeros = simd.filled(rows, 0)
    for state in range(len(classes)):
        by_far_arcs[state] = is_initial[state]

    factor = _TOP
    cell = 0
    for frame in range(len(emissions)):
        start, stop = band_starts[frame], band_stops[frame]
        for arc in range(np.uint64(first_far[start]), np.uint64(first_far[stop])):
            by_far_arcs[np.uint32(far_destinations[arc])] += alphas[np.uint32(far_sources[arc])] * far_weights[arc]
        below = simd.load(alphas, start - LANES) if start else zeros
        totals = zeros
        for state in range(start, stop, LANES):
            own = simd.load(alphas, state)
            arriving = own + simd.load(by_far_arcs, state)
            arriving = arriving + simd.slice_across(below, own, ONE_BELOW) * simd.load(from_one_before, state)
            arriving = arriving + simd.slice_across(below, own, TWO_BELOW) * simd.load(from_two_before, state)
            emission = simd.to_double(simd.gather(emissions[frame], classes, state)) * factor
            is_open = (simd.load(opens, state) < frame + 1) & (simd.load(closes, state) > frame)
            new = simd.where(is_open, arriving * emission + _FLOOR, zeros)
            simd.store(alphas, state, new)
            simd.store(history, cell + state - start, new)
            simd.store(by_far_arcs, state, zeros)
            totals = totals + new
            below = own
        # What has left the band, and the initial states outside it, must not count later.
        for state in range(band_starts[frame - 1] if frame else start, start, LANES):
            simd.store(alphas, state, zeros)
        for state in range(0, 0 if frame else len(classes), LANES):
            simd.store(by_far_arcs, state, zeros)
        cell += stop - start
        factors[frame] = factor
        factor = _TOP / max(simd.lane_sum(totals), 1.0)

    upper_total = 0.0
    for state in range(len(classes)):
        upper_total += alphas[state] * is_final[state]
    for state in range(len(classes)):
        by_far_arcs[state] = is_final[state] / upper_total

    # `leaving` has the betas of the live states, over the upper total and with their frame's emission.
    low, high = 0, len(classes) - LANES
    for frame in range(len(emissions) - 1, -1, -1):
        start, stop = band_starts[frame], band_stops[frame]
        cell -= stop - start
        live_start, live_stop = high, low
        for state in range(low, high, LANES):
            own, above = simd.load(leaving, state), simd.load(leaving, state + LANES)
            betas = own + simd.load(by_far_arcs, state)
            betas = betas + simd.slice_across(own, above, 1) * simd.load(from_one_before, state + 1)
            betas = betas + simd.slice_across(own, above, 2) * simd.load(from_two_before, state + 2)
            simd.store(by_far_arcs, state, zeros)
            simd.store(leaving, state, zeros)
            found = simd.load(history, cell + state - start) * betas if start <= state < stop else zeros
            if not simd.any_lane(found > _NEGLIGIBLE):
                continue
            live_start, live_stop = min(live_start, state), state + LANES
            emission = simd.to_double(simd.gather(emissions[frame], classes, state)) * factors[frame]
            simd.store(leaving, state, simd.where(found > _NEGLIGIBLE, betas * emission, zeros))
            if simd.any_lane(found > _UNSEEN):  # Lane by lane, because several states may share a column.
                simd.store(alphas, 0, simd.where(found > _UNSEEN, found, zeros))
                for lane in range(LANES):
                    posteriors[frame, np.uint32(columns[np.uint64(state + lane)])] += np.float32(alphas[lane])
        if live_start >= live_stop:
            return 0
        low, high = max(0, live_start - LANES), live_stop
        for arc in range(np.uint64(first_far[live_start]), np.uint64(first_far[live_stop])):
            by_far_arcs[np.uint32(far_sources[arc])] += leaving[np.uint32(far_destinations[arc])] * far_weights[arc]
            low = min(low, far_sources[arc] & -LANES)

    lower_share = 0.0
    for state in range(low, high):
        lower_share += leaving[state] * is_initial[state]
    return 1 if abs(lower_share - 1) < _TOLERANCE else 0


@kernel
def _in_logarithms(
    scores: Scores,
    classes: States,
    first_arcs: Integers,
    sources: States,
    log_weights: Floats,
    opens: States,
    closes: States,
    band_starts: Integers,
    band_stops: Integers,
    log_ends: Floats,
    columns: States,
    rows: Floats,
    history: Floats,
    posteriors: NDArray[np.float32],
) -> int:
    """Adds to the posteriors, and returns whether there is a path. Each row is updated against its arcs' direction."""
    frame_count, state_count = len(scores), len(classes)
    alphas, betas = rows[0], rows[1]
    for state in range(state_count):
        alphas[state] = -math.inf
        betas[state] = log_ends[1, state]

    cell = 0
    for frame in range(frame_count):
        start, stop = band_starts[frame], band_stops[frame]
        for state in range(stop - 1, start - 1, -1):
            alpha = alphas[state] if frame else log_ends[0, state]
            for arc in range(first_arcs[state], first_arcs[state + 1]):
                alpha = _log_add(alpha, alphas[sources[arc]] + log_weights[arc])
            is_open = opens[state] <= frame < closes[state]
            alphas[state] = history[cell + state - start] = (
                alpha + scores[frame, classes[state]] if is_open else -math.inf
            )
        for state in range(band_starts[max(0, frame - 1)], start):
            alphas[state] = -math.inf
        cell += stop - start

    log_total = -math.inf
    for state in range(state_count):
        log_total = _log_add(log_total, alphas[state] + log_ends[1, state])
    if not log_total > -math.inf:
        return 0

    low = 0
    for frame in range(frame_count - 1, -1, -1):
        start, stop = band_starts[frame], band_stops[frame]
        cell -= stop - start
        for state in range(low, start):  # A path through these would leave the band.
            betas[state] = -math.inf
        low = start
        for state in range(start, stop):
            posteriors[frame, columns[state]] += math.exp(history[cell + state - start] + betas[state] - log_total)
            is_open = opens[state] <= frame < closes[state]
            betas[state] = betas[state] + scores[frame, classes[state]] if is_open else -math.inf
            for arc in range(first_arcs[state], first_arcs[state + 1]):
                betas[sources[arc]] = _log_add(betas[sources[arc]], betas[state] + log_weights[arc])
                low = min(low, sources[arc])
    return 1


@part
def _log_add(first: float, second: float) -> float:
    larger = max(first, second)
    return larger if larger == -math.inf else larger + math.log1p(math.exp(-abs(first - second)))
