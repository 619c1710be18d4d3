"""A builder of left-to-right graphs."""

from collections.abc import Sequence

import numpy as np

from segtrain.ctc.graph import ALWAYS, Graph


class GraphBuilder:
    """Collects states in topological order, and the arcs between them."""

    def __init__(self) -> None:
        self.classes: list[int] = []
        self._arcs: list[tuple[int, int, float]] = []

    def add_run(self, classes: Sequence[int], skip_weight: float = 0.0) -> range:
        """States in a row, each leading to the next and, with a skip weight, to the one after that."""
        states = range(len(self.classes), len(self.classes) + len(classes))
        self.classes += classes
        self._arcs += [(state, state + 1, 1.0) for state in states[:-1]]
        if skip_weight:
            self._arcs += [(state, state + 2, skip_weight) for state in states[:-2]]
        return states

    def link(self, sources: Sequence[int], destination: int, weight: float = 1.0) -> None:
        self._arcs += [(source, destination, weight) for source in sources]

    def graph(self, initial: list[int], final: list[int]) -> Graph:
        sources, destinations, weights = np.array(self._arcs, np.float64).reshape(-1, 3).T
        return Graph(
            classes=np.array(self.classes, np.int32),
            sources=sources.astype(np.int32),
            destinations=destinations.astype(np.int32),
            weights=weights.astype(np.float32),
            initial=initial,
            final=final,
            opens=np.zeros(len(self.classes), np.int32),
            closes=np.full(len(self.classes), ALWAYS, np.int32),
        )
