"""A builder of left-to-right graphs."""

from collections.abc import Sequence

import numpy as np

from segtrain.ctc.graph import ALWAYS, Graph


class GraphBuilder:
    """Collects states in topological order, and the arcs between them."""

    def __init__(self) -> None:
        self.classes: list[int] = []
        self._sources: list[int] = []
        self._destinations: list[int] = []
        self._weights: list[float] = []

    def add_run(self, classes: Sequence[int], skip_weight: float = 0.0) -> range:
        """States in a row, each leading to the next and, with a skip weight, to the one after that."""
        states = range(len(self.classes), len(self.classes) + len(classes))
        self.classes += classes
        self._add_arcs(states[:-1], states[1:], 1.0)
        if skip_weight:
            self._add_arcs(states[:-2], states[2:], skip_weight)
        return states

    def link(self, sources: Sequence[int], destination: int, weight: float = 1.0) -> None:
        self._add_arcs(sources, [destination] * len(sources), weight)

    def _add_arcs(self, sources: Sequence[int], destinations: Sequence[int], weight: float) -> None:
        self._sources += sources
        self._destinations += destinations
        self._weights += [weight] * len(sources)

    def graph(self, initial: list[int], final: list[int]) -> Graph:
        return Graph(
            classes=np.array(self.classes, np.int32),
            sources=np.array(self._sources, np.int32),
            destinations=np.array(self._destinations, np.int32),
            weights=np.array(self._weights, np.float32),
            initial=initial,
            final=final,
            opens=np.zeros(len(self.classes), np.int32),
            closes=np.full(len(self.classes), ALWAYS, np.int32),
        )
