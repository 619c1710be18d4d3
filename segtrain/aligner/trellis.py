"""A left-to-right graph and its frames, laid out for the kernels that decode one utterance."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from segtrain.base.arrays import Integers
from segtrain.ctc.graph import Graph

States = NDArray[np.int32]
Weights = NDArray[Any]
"""Factors in float64, or their logarithms in float32."""

LANES = 8  # Those of simd.py.
# Where the neighbours at each distance begin, in a vector followed by the next.
ONE_BELOW = LANES - 1
TWO_BELOW = LANES - 2


class Trellis(NamedTuple):
    """Nearly all arcs lead one or two states ahead, so those are rows that a processor takes a vector at a time."""

    # For each state. States that are never open fill the last vector and one more. A missing arc has the weight 0.
    classes: States
    opens: States
    closes: States
    is_initial: States
    is_final: States
    from_one_before: Weights
    from_two_before: Weights
    # For each other arc, in the order of their destinations.
    far_sources: States
    far_destinations: States
    far_weights: Weights
    first_far: Integers
    """For each state and one more: the first of those arcs that leads to it or beyond."""
    # For each frame: the whole vectors of states [start, stop) that cover all the open ones. Neither edge moves back.
    band_starts: Integers
    band_stops: Integers

    @classmethod
    def of(cls, graph: Graph, frame_count: int) -> Self:
        state_count = len(graph.classes)
        padded_count = (state_count // LANES + 2) * LANES
        by_state = np.zeros((5, padded_count), np.int32)
        classes, opens, closes, is_initial, is_final = by_state
        by_state[:3, :state_count] = graph.classes, graph.opens, graph.closes
        is_initial[graph.initial] = is_final[graph.final] = 1

        lengths = graph.destinations - graph.sources
        by_length = np.zeros((4, padded_count))
        by_length[np.minimum(lengths, 3), graph.destinations] = graph.weights
        (far,) = (lengths > 2).nonzero()
        far = far[graph.destinations[far].argsort(kind="stable")]
        far_destinations = graph.destinations[far]
        first_far = far_destinations.searchsorted(np.arange(padded_count + 1, dtype=np.int32))
        far_arcs = graph.sources[far], far_destinations, graph.weights[far].astype(np.float64), first_far

        frames = np.arange(frame_count, dtype=np.int32)
        starts = np.maximum.accumulate(graph.closes).searchsorted(frames, "right") & -LANES
        stops = np.minimum.accumulate(graph.opens[::-1])[::-1].searchsorted(frames, "right")
        stops = np.maximum(starts, (stops + LANES - 1) & -LANES)
        return cls(classes, opens, closes, is_initial, is_final, by_length[1], by_length[2], *far_arcs, starts, stops)

    @property
    def cell_count(self) -> int:
        """Of all frames' bands together."""
        return int((self.band_stops - self.band_starts).sum())
