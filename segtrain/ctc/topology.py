"""Builds graphs from labels: standard CTC's, and the one of words and gaps that an aligner's HMM uses."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtrain.ctc.graph import ALWAYS, Graph


class Garbage(NamedTuple):
    """A second state that a gap may end in."""

    label: int
    entry_weight: float


@dataclass
class WordGraph:
    graph: Graph
    is_gap: NDArray[np.bool_]
    """For each state, whether it lies outside the words."""
    word: NDArray[np.int32]
    """For each state, its word's number. A gap has that of the word after it."""
    first_states: list[list[int]]
    """Of each variant of each word."""


class _Builder:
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


def ctc_graph(labels: Sequence[int], blank: int) -> Graph:
    """A blank around every label, which may be skipped between different labels."""
    classes = [blank] * (2 * len(labels) + 1)
    classes[1::2] = labels
    builder = _Builder()
    states = builder.add_run(classes)
    for state, following in itertools.pairwise(states[1::2]):
        if classes[state] != classes[following]:
            builder.link([state], following)
    return builder.graph(initial=list(states[:2]), final=list(states[-2:]))


def word_graph(
    words: Sequence[Sequence[Sequence[int]]],
    pause: int = 0,
    gap_weight: float = 1.0,
    skip_weight: float = 0.0,
    garbage: Garbage | None = None,
) -> WordGraph:
    """`words[w][v]` lists the classes of variant v of word w. A gap may stand between words and at both ends.

    Args:
        pause: the class of a gap's first state.
        gap_weight: the factor for a gap between two words.
        skip_weight: the factor for jumping over one state inside a word. Zero forbids it.
        garbage: gives every gap a second state.
    """
    builder = _Builder()
    gaps: list[range] = []

    def add_gap(sources: list[int], weight: float) -> range:
        (pause_state,) = builder.add_run([pause])
        builder.link(sources, pause_state, weight)
        if garbage:
            (garbage_state,) = builder.add_run([garbage.label])
            builder.link([pause_state], garbage_state, garbage.entry_weight)
        gaps.append(range(pause_state, len(builder.classes)))
        return gaps[-1]

    exits = list(add_gap([], 1.0))
    first_states = []
    for number, variants in enumerate(words, 1):
        runs = [builder.add_run(variant, skip_weight) for variant in variants]
        for run in runs:
            builder.link(exits, run[0])
        first_states.append([run[0] for run in runs])
        last_states = [run[-1] for run in runs]
        gap = add_gap(last_states, gap_weight if number < len(words) else 1.0)
        exits = [*last_states, *gap]

    initial = [0, *first_states[0]] if words else [0]
    is_gap = np.zeros(len(builder.classes), bool)
    is_gap[[state for gap in gaps for state in gap]] = True
    states_from_gap_to_gap = np.diff([gap.start for gap in gaps], append=len(builder.classes))
    word = np.repeat(np.arange(len(gaps), dtype=np.int32), states_from_gap_to_gap)
    return WordGraph(builder.graph(initial, exits), is_gap, word, first_states)
