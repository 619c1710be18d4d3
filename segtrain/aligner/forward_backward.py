"""The posteriors of one utterance's states, without torch. Time and memory follow the states' open windows.

The first try is in plain floats, which ctc/scaled.py describes: the forward pass gives an upper bound on the total,
and the backward pass, which visits only the states that matter, a lower one. Where they differ, logarithms decide.
"""

import math

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.trellis import States, Trellis
from segtrain.base.arrays import Floats, Integers, Scores
from segtrain.compiled.kernel import kernel, part
from segtrain.ctc.graph import Graph

_LOWEST_SCORE = -80.0  # Below its frame's best. Anything lower counts as this, whose exp is still a normal float32.
_TOP = 1e250  # What a frame's alphas are scaled to.
_FLOOR = 1e-250  # Added to each alpha.
_NEGLIGIBLE = 1e-14  # A posterior that the backward pass may drop.
_TOLERANCE = 1e-8  # Between the two totals, relatively.
_BEFORE = 2  # A row of alphas begins with so many zeros, which the first states take for their neighbours.


def forward_backward(
    scores: Scores, graph: Graph, groups: States | None = None, group_count: int = 0
) -> NDArray[np.float32] | None:
    """From log scores [time, classes] to posteriors [time, states], or None if there is no path.

    With a group's number for each state, the posteriors are [time, group_count].
    """
    frame_count, state_count = len(scores), len(graph.classes)
    if not frame_count:
        return None
    relative = np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=np.float32, order="C")
    np.maximum(relative, _LOWEST_SCORE, out=relative)
    trellis = Trellis.of(graph, frame_count)
    columns = np.arange(state_count, dtype=np.int32) if groups is None else groups
    posteriors = np.zeros((frame_count, state_count if groups is None else group_count), np.float32)
    ends = np.zeros((2, state_count))
    ends[0, graph.initial] = 1
    ends[1, graph.final] = 1
    history = np.empty(trellis.cell_count)
    rows = np.zeros((2, _BEFORE + state_count))
    if _scaled(np.exp(relative), *trellis, ends, columns, rows, history, np.empty(frame_count), posteriors):
        return posteriors

    posteriors[:] = 0
    order = graph.destinations.argsort(kind="stable")
    first_arcs = graph.destinations[order].searchsorted(np.arange(state_count + 1))
    arcs = first_arcs, graph.sources[order], np.log(graph.weights[order], dtype=np.float64)
    windows = graph.opens, graph.closes, trellis.band_starts, trellis.band_stops
    log_ends = np.where(ends, 0, -np.inf)
    has_path = _in_logarithms(relative, graph.classes, *arcs, *windows, log_ends, columns, rows, history, posteriors)
    return posteriors if has_path else None


@kernel
def _scaled(
    emissions: Scores,
    classes: States,
    opens: States,
    closes: States,
    from_one_before: Floats,
    from_two_before: Floats,
    far_sources: States,
    far_destinations: States,
    far_weights: Floats,
    first_far: Integers,
    band_starts: Integers,
    band_stops: Integers,
    ends: Floats,
    columns: States,
    rows: Floats,
    history: Floats,
    factors: Floats,
    posteriors: NDArray[np.float32],
) -> int:
    """Adds to the posteriors, and returns whether they are proven exact. Unsigned indices let the loops vectorise."""
    frame_count, state_count = len(emissions), len(classes)
    padded, arriving = rows[0], rows[1]
    alphas, one_before = padded[_BEFORE:], padded[_BEFORE - 1 :]

    factor = _TOP
    cell = 0
    for frame in range(frame_count):
        start, stop = band_starts[frame], band_stops[frame]
        if frame == 0:
            for state in range(np.uint64(start), np.uint64(stop)):
                arriving[state] = ends[0, state]
        else:
            for state in range(np.uint64(start), np.uint64(stop)):
                near = one_before[state] * from_one_before[state] + padded[state] * from_two_before[state]
                arriving[state] = alphas[state] + near
            for arc in range(np.uint64(first_far[start]), np.uint64(first_far[stop])):
                arriving[np.uint32(far_destinations[arc])] += alphas[np.uint32(far_sources[arc])] * far_weights[arc]
            for state in range(band_starts[frame - 1], start):
                alphas[state] = 0
        factors[frame] = factor
        kept = history[cell:]
        for state in range(np.uint64(start), np.uint64(stop)):
            kept[state - np.uint64(start)] = emissions[frame, np.uint32(classes[state])] * factor
        total = 0.0
        for state in range(np.uint64(start), np.uint64(stop)):
            is_open = (opens[state] <= frame) & (frame < closes[state])
            alpha = arriving[state] * kept[state - np.uint64(start)] + _FLOOR
            alphas[state] = kept[state - np.uint64(start)] = alpha if is_open else 0.0
            total += alphas[state]
        cell += stop - start
        factor = _TOP / max(total, 1.0)

    upper_total = 0.0
    for state in range(state_count):
        upper_total += alphas[state] * ends[1, state]
    if not upper_total > 0:
        return 0

    # From here on, each state's beta is over the upper total, and `leaving` also has the frame's emission.
    betas, leaving = rows[0, _BEFORE:], rows[1]
    for state in range(state_count):
        betas[state] = ends[1, state] / upper_total
        leaving[state] = 0
    low, high = 0, state_count
    for frame in range(frame_count - 1, -1, -1):
        start, stop = band_starts[frame], band_stops[frame]
        cell -= stop - start
        live_start, live_stop = high, low
        for state in range(low, high):
            posterior = history[cell + state - start] * betas[state] if start <= state < stop else 0.0
            leaving[state] = 0
            if posterior > _NEGLIGIBLE:
                posteriors[frame, columns[state]] += posterior
                leaving[state] = betas[state] * (emissions[frame, classes[state]] * factors[frame])
                live_start, live_stop = min(live_start, state), state + 1
            betas[state] = 0
        if live_start >= live_stop:
            return 0
        low, high = live_start, live_stop
        if frame == 0:
            break
        for state in range(live_start, live_stop):
            betas[state] += leaving[state]
            one_before[state] += leaving[state] * from_one_before[state]
            padded[state] += leaving[state] * from_two_before[state]
        low = max(0, live_start - _BEFORE)
        for arc in range(first_far[live_start], first_far[live_stop]):
            betas[far_sources[arc]] += leaving[far_destinations[arc]] * far_weights[arc]
            low = min(low, far_sources[arc])

    lower_share = 0.0
    for state in range(low, high):
        lower_share += leaving[state] * ends[0, state]
    return int(abs(lower_share - 1) < _TOLERANCE)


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
