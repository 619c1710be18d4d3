"""The best path through a left-to-right graph. Time and memory follow its states' open windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.trellis import States, Trellis
from segtrain.base.arrays import Integers, Scores
from segtrain.compiled.kernel import kernel
from segtrain.ctc.graph import Graph

_IMPOSSIBLE = np.float32(-1e9)
_BEFORE = 2  # A row of scores begins with so many places, which the first states take for their neighbours.
_FIRST_FAR = 3  # A state was reached from 0, 1 or 2 states before it, or by one of its far arcs, counted from here.


class Overstay(NamedTuple):
    """A limit on durations. Only the best path into a state counts its frames there, so it is approximate."""

    free_frames: int
    costs: Scores
    """Of each further frame in each state."""


def best_path(emissions: Scores, graph: Graph, overstay: Overstay | None = None) -> Integers | None:
    """Decodes log scores [time, classes] into the state on each frame, or None if there is no path."""
    if not len(emissions):
        return None
    trellis = Trellis.of(graph, len(emissions))
    state_count = len(trellis.classes)
    with np.errstate(divide="ignore"):
        log_weights = {
            name: np.log(getattr(trellis, name), dtype=np.float32)
            for name in ("from_one_before", "from_two_before", "far_weights")
        }
    overstay_costs = np.zeros(state_count, np.float32)
    if overstay:
        overstay_costs[: len(graph.classes)] = overstay.costs
    path = np.empty(len(emissions), np.int64)
    has_path = _viterbi(
        np.ascontiguousarray(emissions),
        *trellis._replace(**log_weights),
        overstay.free_frames if overstay else 0,
        overstay_costs,
        np.full((2, _BEFORE + state_count), _IMPOSSIBLE),
        np.zeros((2, state_count), np.int32),
        np.empty(trellis.cell_count, np.uint8),
        path,
    )
    return path if has_path else None


@kernel
def _viterbi(
    emissions: Scores,
    classes: States,
    opens: States,
    closes: States,
    is_initial: States,
    is_final: States,
    from_one_before: Scores,
    from_two_before: Scores,
    far_sources: States,
    far_destinations: States,
    far_weights: Scores,
    first_far: Integers,
    band_starts: Integers,
    band_stops: Integers,
    free_frames: int,
    overstay_costs: Scores,
    rows: Scores,
    counts: States,
    history: NDArray[np.uint8],
    path: Integers,
) -> int:
    """Fills the path, and returns whether there is one. Unsigned indices let the loops vectorise."""
    padded, arriving = rows[0], rows[1]
    totals, one_before = padded[_BEFORE:], padded[_BEFORE - 1 :]
    held_frames, ways = counts[0], counts[1]
    cell = 0
    for frame in range(len(emissions)):
        start, stop = band_starts[frame], band_stops[frame]
        if frame == 0:
            for state in range(np.uint64(start), np.uint64(stop)):
                arriving[state] = 0 if is_initial[state] else _IMPOSSIBLE
        else:
            for state in range(np.uint64(start), np.uint64(stop)):
                staying = totals[state] - overstay_costs[state] * np.float32(held_frames[state] >= free_frames)
                stepping = one_before[state] + from_one_before[state]
                jumping = padded[state] + from_two_before[state]
                best = stepping if stepping > staying else staying
                ways[state] = 2 if jumping > best else 1 if stepping > staying else 0
                arriving[state] = jumping if jumping > best else best
            for arc in range(np.uint64(first_far[start]), np.uint64(first_far[stop])):
                destination = np.uint32(far_destinations[arc])
                total = totals[np.uint32(far_sources[arc])] + far_weights[arc]
                if total > arriving[destination]:
                    arriving[destination] = total
                    ways[destination] = _FIRST_FAR + np.int64(arc) - first_far[destination]
            for state in range(band_starts[frame - 1], start):
                totals[state] = _IMPOSSIBLE
        for state in range(np.uint64(start), np.uint64(stop)):
            totals[state] = emissions[frame, np.uint32(classes[state])]
        noted = history[cell:]
        for state in range(np.uint64(start), np.uint64(stop)):
            is_open = (opens[state] <= frame) & (frame < closes[state])
            total = totals[state] + arriving[state]
            totals[state] = total if is_open else _IMPOSSIBLE
            longer = held_frames[state] + 1
            held_frames[state] = 1 if ways[state] else longer
        for state in range(np.uint64(start), np.uint64(stop)):
            noted[state - np.uint64(start)] = ways[state]
        cell += stop - start

    last = len(classes) - 1  # It is never open.
    for candidate in range(len(classes)):
        if is_final[candidate] and totals[candidate] > totals[last]:
            last = candidate
    if not totals[last] > _IMPOSSIBLE / 2:
        return 0
    for frame in range(len(emissions) - 1, -1, -1):
        path[frame] = last
        cell -= band_stops[frame] - band_starts[frame]
        way = history[cell + last - band_starts[frame]]
        last = last - way if way < _FIRST_FAR else far_sources[first_far[last] + way - _FIRST_FAR]
    return 1
