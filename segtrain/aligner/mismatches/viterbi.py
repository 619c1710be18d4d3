"""The best path through a left-to-right graph. Time and memory follow its states' open windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtrain.base.arrays import Integers
from segtrain.ctc.graph import Graph
from segtrain.ctc.kernel_cache import cached_jit

Scores = NDArray[np.float32]
States = NDArray[np.int32]

_IMPOSSIBLE = np.float32(-1e9)


class Overstay(NamedTuple):
    """A limit on durations. Only the best path into a state counts its frames there, so it is approximate."""

    free_frames: int
    costs: Scores
    """Of each further frame in each state."""


def best_path(emissions: Scores, graph: Graph, overstay: Overstay | None = None) -> Integers | None:
    """Decodes log scores [time, classes] into the state on each frame, or None if there is no path."""
    if not len(emissions):
        return None
    state_count = len(graph.classes)
    by_destination = np.argsort(graph.destinations, kind="stable")
    first_arcs = np.searchsorted(graph.destinations[by_destination], np.arange(state_count + 1))
    initial, final = np.full((2, state_count), _IMPOSSIBLE)
    initial[graph.initial] = 0
    final[graph.final] = 0
    # On each frame, all the states that are open lie in one band.
    frames = np.arange(len(emissions))
    band_starts = np.searchsorted(np.maximum.accumulate(graph.closes), frames, "right")
    band_stops = np.searchsorted(np.minimum.accumulate(graph.opens[::-1])[::-1], frames, "right")
    path = _viterbi(
        emissions,
        graph.classes,
        first_arcs,
        graph.sources[by_destination],
        np.log(graph.weights[by_destination]),
        graph.opens,
        graph.closes,
        *(overstay or Overstay(0, np.zeros(state_count, np.float32))),
        initial,
        final,
        band_starts,
        np.maximum(band_starts, band_stops),
    )
    return path if len(path) else None


@cached_jit(nogil=True, fastmath=True)
def _viterbi(
    emissions: Scores,
    classes: States,
    first_arcs: Integers,
    sources: States,
    log_weights: Scores,
    opens: States,
    closes: States,
    free_frames: int,
    overstay_costs: Scores,
    initial: Scores,
    final: Scores,
    band_starts: Integers,
    band_stops: Integers,
) -> Integers:
    """Each state on each frame notes which of its arcs it was reached by, counting from 1. Its self-loop is 0."""
    frame_count = len(emissions)
    arcs_taken = np.empty((band_stops - band_starts).sum(), np.uint8)
    old = initial.copy()
    new = np.empty_like(old)
    held_frames = np.zeros(len(old), np.int32)
    noted = 0
    for time in range(frame_count):
        for state in range(band_starts[time], band_stops[time]):
            best = old[state] - (overstay_costs[state] if held_frames[state] >= free_frames else 0)
            taken = 0
            for arc in range(first_arcs[state], first_arcs[state + 1] if time else 0):
                arriving = old[sources[arc]] + log_weights[arc]
                if arriving > best:
                    best = arriving
                    taken = arc - first_arcs[state] + 1
            is_open = opens[state] <= time < closes[state]
            new[state] = best + emissions[time, classes[state]] if is_open else _IMPOSSIBLE
            held_frames[state] = 1 if taken else held_frames[state] + 1
            arcs_taken[noted] = taken
            noted += 1
        if time:
            old[band_starts[time - 1] : band_starts[time]] = _IMPOSSIBLE
        else:
            old[:] = _IMPOSSIBLE
        old[band_starts[time] : band_stops[time]] = new[band_starts[time] : band_stops[time]]

    state = int(np.argmax(old + final))
    if old[state] + final[state] < _IMPOSSIBLE / 2:
        return np.empty(0, np.int64)
    path = np.empty(frame_count, np.int64)
    for time in range(frame_count - 1, -1, -1):
        path[time] = state
        noted -= band_stops[time] - band_starts[time]
        taken = arcs_taken[noted + state - band_starts[time]]
        if taken:
            state = sources[first_arcs[state] + taken - 1]
    return path
