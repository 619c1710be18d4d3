"""Left-to-right graphs of states, and their padded tables for the kernels. topology.py has their builder."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # One utterance is decoded without it.
    from torch import Tensor

ALWAYS = 2**31 - 1
_LANES = 8  # The CPU kernel takes eight states at a time.

# The entries along axis 1 of a `GraphBatch`'s `neighbours`, `weights` and `ends`, and of its `windows`.
FORWARD = 0  # Each state's sources, and the initial states.
BACKWARD = 1  # Each state's destinations, and the final states.
OPENS = 0
CLOSES = 1


@dataclass
class Graph:
    """States in topological order. Each has a self-loop and scores one class on every frame that it holds.

    Arcs run from a lower state to a higher one, and no two join the same states. State `s` may hold only the frames
    `opens[s] <= t < closes[s]`.
    """

    classes: NDArray[np.int32]
    sources: NDArray[np.int32]  # [arcs]
    destinations: NDArray[np.int32]  # [arcs]
    weights: NDArray[np.float32]  # [arcs]: a factor, which the kernels need between 0.00001 and 1000
    initial: list[int]
    final: list[int]
    opens: NDArray[np.int32]
    closes: NDArray[np.int32]

    @functools.cached_property
    def views(self) -> dict[int, "_Arcs"]:
        """By direction. They are kept, since training puts a graph into a batch in every epoch."""
        forward = _Arcs(self.destinations, self.sources, _rank_among_equals(self.destinations), self.initial)
        backward = _Arcs(self.sources, self.destinations, _rank_among_equals(self.sources), self.final)
        return {FORWARD: forward, BACKWARD: backward}

    @functools.cached_property
    def most_arcs(self) -> int:
        """That lead into one state, or out of it; at least 1."""
        return 1 + max(int(view.slots.max(initial=0)) for view in self.views.values())


@dataclass
class GraphBatch:
    """Graphs as padded tables. The last state of each row is never open, and stands in for a missing arc."""

    sizes: "Tensor"  # [batch]
    classes: "Tensor"  # [batch, states]
    neighbours: "Tensor"  # [batch, 2, arcs a state, states]
    weights: "Tensor"  # like neighbours
    ends: "Tensor"  # [batch, 2, states]: 1 on the initial and on the final states
    windows: "Tensor"  # [batch, 2, states]: opens, closes

    @classmethod
    def of(cls, graphs: Sequence[Graph]) -> Self:
        import torch

        sizes = np.array([len(graph.classes) for graph in graphs], np.int64)
        width = (int(sizes.max()) // _LANES + 1) * _LANES
        most_arcs = max(graph.most_arcs for graph in graphs)

        classes = np.zeros((len(graphs), width), np.int32)
        neighbours = np.full((len(graphs), 2, most_arcs, width), width - 1, np.int32)
        weights = np.ones(neighbours.shape, np.float32)
        ends = np.zeros((len(graphs), 2, width), np.int32)
        windows = np.zeros_like(ends)
        for item, (graph, size) in enumerate(zip(graphs, sizes)):
            classes[item, :size] = graph.classes
            windows[item, OPENS, :size] = graph.opens
            windows[item, CLOSES, :size] = graph.closes
            for direction, view in graph.views.items():
                neighbours[item, direction, view.slots, view.states] = view.neighbours
                weights[item, direction, view.slots, view.states] = graph.weights
                ends[item, direction, view.ends] = 1
        return cls(*map(torch.from_numpy, (sizes, classes, neighbours, weights, ends, windows)))


class _Arcs(NamedTuple):
    """As one recursion meets them: arc a is number `slots[a]` among those that lead it into `states[a]`."""

    states: NDArray[np.int32]
    neighbours: NDArray[np.int32]
    slots: NDArray[np.intp]
    ends: list[int]
    """The states where that recursion begins."""


def _rank_among_equals(values: NDArray[np.int32]) -> NDArray[np.intp]:
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return ranks
