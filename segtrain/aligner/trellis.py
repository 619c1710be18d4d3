"""A left-to-right graph and its frames, laid out for the kernels that decode one utterance."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from segtrain.base.arrays import Floats, Integers
from segtrain.ctc.graph import Graph

States = NDArray[np.int32]


class Trellis(NamedTuple):
    """Nearly all arcs lead one or two states ahead, so those are rows that a processor takes a vector at a time."""

    # For each state. A missing arc has the weight 0.
    classes: States
    opens: States
    closes: States
    from_one_before: Floats
    from_two_before: Floats
    # For each other arc, in the order of their destinations.
    far_sources: States
    far_destinations: States
    far_weights: Floats
    first_far: Integers
    """For each state and one more: the first of those arcs that leads to it or beyond."""
    # For each frame: the states [start, stop) cover all that are open. Neither edge moves back.
    band_starts: Integers
    band_stops: Integers

    @classmethod
    def of(cls, graph: Graph, frame_count: int) -> Self:
        state_count = len(graph.classes)
        lengths = graph.destinations - graph.sources
        by_length = np.zeros((4, state_count))
        by_length[np.minimum(lengths, 3), graph.destinations] = graph.weights
        far = np.flatnonzero(lengths > 2)
        far = far[graph.destinations[far].argsort(kind="stable")]
        far_destinations = graph.destinations[far]

        frames = np.arange(frame_count, dtype=np.int32)
        starts = np.maximum.accumulate(graph.closes).searchsorted(frames, "right")
        stops = np.minimum.accumulate(graph.opens[::-1])[::-1].searchsorted(frames, "right")
        return cls(
            graph.classes,
            graph.opens,
            graph.closes,
            by_length[1],
            by_length[2],
            graph.sources[far],
            far_destinations,
            graph.weights[far].astype(np.float64),
            far_destinations.searchsorted(np.arange(state_count + 1, dtype=np.int32)),
            starts,
            np.maximum(starts, stops),
        )

    @property
    def cell_count(self) -> int:
        """Of all frames' bands together."""
        return int((self.band_stops - self.band_starts).sum())
