"""The best path through a left-to-right graph. Time and memory follow its states' open windows."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.trellis import LANES, ONE_BELOW, TWO_BELOW, States, Trellis
from segtrain.base.arrays import Integers, Scores
from segtrain.compiled.kernel import kernel
from segtrain.ctc.graph import Graph

if TYPE_CHECKING:
    from segtrain.compiled import simd

_IMPOSSIBLE = np.float32(-1e9)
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
        np.full((2, state_count), _IMPOSSIBLE),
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
    """Fills the path, and returns whether there is one. The history notes the way into each state of each band."""
    totals, by_far_arcs = rows[0], rows[1]
    held_frames, far_ways = counts[0], counts[1]
    impossible, none = simd.filled(rows, _IMPOSSIBLE), simd.filled(counts, 0)
    for state in range(band_starts[0], band_stops[0]):
        by_far_arcs[state] = 0 if is_initial[state] else _IMPOSSIBLE

    cell = 0
    for frame in range(len(emissions)):
        start, stop = band_starts[frame], band_stops[frame]
        for arc in range(np.uint64(first_far[start]), np.uint64(first_far[stop])):
            destination = np.uint32(far_destinations[arc])
            total = totals[np.uint32(far_sources[arc])] + far_weights[arc]
            if total > by_far_arcs[destination]:
                by_far_arcs[destination] = total
                far_ways[destination] = _FIRST_FAR + np.int64(arc) - first_far[destination]
        below = simd.load(totals, start - LANES) if start else impossible
        for state in range(start, stop, LANES):
            own, held = simd.load(totals, state), simd.load(held_frames, state)
            best = simd.where(held < free_frames, own, own - simd.load(overstay_costs, state))
            stepping = simd.slice_across(below, own, ONE_BELOW) + simd.load(from_one_before, state)
            ways, best = simd.where(stepping > best, 1, none), simd.at_least(best, stepping)
            jumping = simd.slice_across(below, own, TWO_BELOW) + simd.load(from_two_before, state)
            ways, best = simd.where(jumping > best, 2, ways), simd.at_least(best, jumping)
            leaping = simd.load(by_far_arcs, state)
            ways, best = simd.where(leaping > best, simd.load(far_ways, state), ways), simd.at_least(best, leaping)
            is_open = (simd.load(opens, state) < frame + 1) & (simd.load(closes, state) > frame)
            simd.store(
                totals, state, simd.where(is_open, best + simd.gather(emissions[frame], classes, state), impossible)
            )
            simd.store(held_frames, state, simd.where(ways > 0, 1, held + 1))
            simd.store(history, cell + state - start, simd.narrowed(ways, history))
            simd.store(by_far_arcs, state, impossible)
            below = own
        for state in range(band_starts[frame - 1] if frame else start, start, LANES):  # These have left the band.
            simd.store(totals, state, impossible)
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
