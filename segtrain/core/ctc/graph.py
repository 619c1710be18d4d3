"""Left-to-right graphs of states, and the topologies that build them from labels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

ALWAYS = 2**31 - 1
_BLOCK = 8  # The CPU kernel takes eight states at a time.


@dataclass
class Graph:
    """States in topological order. Each has a self-loop and scores one class on every frame that it holds.

    Arcs run from a lower state to a higher one. State `s` may hold only the frames `opens[s] <= t < closes[s]`.
    """

    classes: NDArray[np.int32]
    arcs: NDArray[np.int32]  # [arcs, 2]: source and destination
    weights: NDArray[np.float32]  # [arcs]: a factor between 0.00001 and 1000
    initial: list[int]
    final: list[int]
    opens: NDArray[np.int32]
    closes: NDArray[np.int32]

    @classmethod
    def of(
        cls, classes: Sequence[int], arcs: Sequence[tuple[int, int, float]], initial: list[int], final: list[int]
    ) -> Self:
        table = np.array(arcs, np.float64).reshape(-1, 3)
        size = len(classes)
        windows = np.zeros(size, np.int32), np.full(size, ALWAYS, np.int32)
        ends, weights = table[:, :2].astype(np.int32), table[:, 2].astype(np.float32)
        return cls(np.array(classes, np.int32), ends, weights, initial, final, *windows)


def standard_chain(labels: Sequence[int], blank: int) -> Graph:
    """A blank around every label, which may be skipped between different labels."""
    classes = [blank] * (2 * len(labels) + 1)
    classes[1::2] = labels
    last = len(classes) - 1
    arcs = [(state, state + 1, 1.0) for state in range(last)]
    arcs += [(state, state + 2, 1.0) for state in range(1, last - 1, 2) if classes[state] != classes[state + 2]]
    return Graph.of(classes, arcs, [0, 1] if last else [0], [last - 1, last] if last else [0])


@dataclass
class WordChain:
    graph: Graph
    places: NDArray[np.int32]
    """For each state: 2w + 1 inside word w, and 2w in the gap before it."""
    branches: list[list[int]]
    """The first state of each variant of each word."""


def word_gap_chain(
    words: Sequence[Sequence[Sequence[int]]],
    blank: int = 0,
    gap_weight: float = 1.0,
    skip_weight: float = 0.0,
    detour: tuple[int, float] | None = None,
) -> WordChain:
    """`words[w][v]` lists the classes of variant v of word w. A gap may stand between words and at both ends.

    Args:
        blank: the class of a gap.
        gap_weight: the factor for a gap between two words.
        skip_weight: the factor for jumping over one state inside a word. Zero forbids it.
        detour: the class of a second state that a gap may end in, and the factor for entering it.
    """
    classes: list[int] = []
    places: list[int] = []
    arcs: list[tuple[int, int, float]] = []

    def append(run: Sequence[int], place: int, sources: list[int], weight: float = 1.0) -> int:
        first = len(classes)
        classes.extend(run)
        places.extend([place] * len(run))
        arcs.extend((source, first, weight) for source in sources)
        arcs.extend((state, state + 1, 1.0) for state in range(first, len(classes) - 1))
        if skip_weight:
            arcs.extend((state, state + 2, skip_weight) for state in range(first, len(classes) - 2))
        return len(classes) - 1

    def append_gap(place: int, sources: list[int], weight: float) -> list[int]:
        gap = [append([blank], place, sources, weight)]
        return [*gap, append(detour[:1], place, gap, detour[1])] if detour else gap

    ends = append_gap(0, [], 1.0)
    branches = []
    for index, variants in enumerate(words):
        lasts = [append(variant, 2 * index + 1, ends) for variant in variants]
        branches.append([last + 1 - len(variant) for last, variant in zip(lasts, variants)])
        ends = lasts + append_gap(2 * index + 2, lasts, gap_weight if index + 1 < len(words) else 1.0)
    graph = Graph.of(classes, arcs, [0, *branches[0]] if branches else [0], ends)
    return WordChain(graph, np.array(places, np.int32), branches)


@dataclass
class GraphBatch:
    """Graphs as padded tables. The last state of each row is never open, and stands in for a missing arc.

    Axis 1 of `neighbours`, `weights` and `ends` is the direction: 0 forward (sources), 1 backward (destinations).
    """

    sizes: torch.Tensor  # [batch]
    classes: torch.Tensor  # [batch, states]
    neighbours: torch.Tensor  # [batch, 2, arcs a state, states]
    weights: torch.Tensor  # like neighbours
    ends: torch.Tensor  # [batch, 2, states]: 1 on the initial and on the final states
    windows: torch.Tensor  # [batch, 2, states]: opens, closes

    @classmethod
    def of(cls, graphs: Sequence[Graph]) -> Self:
        sizes = np.array([len(graph.classes) for graph in graphs], np.int64)
        batch, width = len(graphs), (int(sizes.max()) // _BLOCK + 1) * _BLOCK
        ranks = [[_rank_among_equals(graph.arcs[:, end]) for end in (1, 0)] for graph in graphs]
        depth = 1 + max(int(rank.max(initial=0)) for pair in ranks for rank in pair)
        classes = np.zeros((batch, width), np.int32)
        neighbours = np.full((batch, 2, depth, width), width - 1, np.int32)
        weights = np.ones(neighbours.shape, np.float32)
        ends, windows = np.zeros((2, batch, 2, width), np.int32)
        for item, (graph, size) in enumerate(zip(graphs, sizes)):
            classes[item, :size] = graph.classes
            windows[item, :, :size] = graph.opens, graph.closes
            for direction, terminal in enumerate((graph.initial, graph.final)):
                place = item, direction, ranks[item][direction], graph.arcs[:, 1 - direction]
                neighbours[place], weights[place] = graph.arcs[:, direction], graph.weights
                ends[item, direction, terminal] = 1
        return cls(*map(torch.from_numpy, (sizes, classes, neighbours, weights, ends, windows)))

    def tensors(self) -> list[torch.Tensor]:
        return [getattr(self, field.name) for field in fields(self)]


def _rank_among_equals(values: NDArray[np.int32]) -> NDArray[np.intp]:
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return ranks
