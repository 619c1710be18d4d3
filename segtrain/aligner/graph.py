"""Builds a transcript's HMM from a model's units and a topology. Nothing here needs audio or a network.

A word is a row of states, a few for each unit, and an optional gap stands around every word. Untranscribed speech has
two ways out. A pause always accepts some speech, at a low score. In decoding, a gap may also enter a garbage state,
which scores any speech nearly as well as the right letters do, but is dear to enter. So a false start or a remark that
the transcript lacks becomes one stretch, and the words around it stay together.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.parameters import GraphParameters, TopologyParameters
from segtrain.aligner.text import Word
from segtrain.base.arrays import Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.ctc.graph import ALWAYS, Graph
from segtrain.ctc.topology import GraphBuilder
from segtrain.text.alphabet import Alphabet, Spelling

PAUSE = 0
FIRST_UNIT_CLASS = 1
NO_CLASS = -1
"""Among tied states, marks one that training never heard."""


@dataclass(frozen=True)
class Units:
    """The letters or phones that an acoustic model scores. A class is a column of its scores."""

    alphabet: Alphabet
    state_classes: Integers
    """[units, states]"""
    class_count: int
    """The pause's class is among them. The next three have no output of the network."""

    @property
    def unknown_class(self) -> int:
        """For a unit that the model lacks. It accepts any speech."""
        return self.class_count

    @property
    def garbage_class(self) -> int:
        """For speech that the transcript lacks."""
        return self.class_count + 1

    @property
    def unsaid_class(self) -> int:
        """For passing over a word."""
        return self.class_count + 2

    def knows_any(self, spelling: Spelling) -> bool:
        return any(one != self.unknown_class for one in self.classes_of(spelling))

    def classes_of(self, spelling: Spelling) -> list[int]:
        """The class of each state of a word."""
        classes: list[int] = []
        for number in map(self.alphabet.number, spelling):
            classes += self._classes_by_unit[-1 if number is None else number]
        return classes

    @functools.cached_property
    def _classes_by_unit(self) -> list[list[int]]:
        """The last are for a unit that the model lacks."""
        known = np.where(self.state_classes == NO_CLASS, self.unknown_class, self.state_classes)
        return [*known.tolist(), [self.unknown_class] * known.shape[1]]


class Topology(NamedTuple):
    """The shape of a word. From each of its states, a path may stay, go to the next, or jump over one."""

    states_per_unit: int
    skip_weight: float
    """The factor for a jump."""

    @classmethod
    def for_rate(cls, unit_seconds: float, parameters: TopologyParameters) -> Self:
        """The one that suits speech whose units last that long."""
        span = parameters.slow_unit_seconds - parameters.fast_unit_seconds
        slowness = np.clip((unit_seconds - parameters.fast_unit_seconds) / span, 0, 1)
        states = parameters.fast_states if slowness < 0.5 else parameters.slow_states
        ratio = parameters.slow_skip_weight / parameters.fast_skip_weight
        return cls(states, float(parameters.fast_skip_weight * ratio**slowness))

    def frames_required(self, words: Sequence[Word]) -> int:
        """The length of the shortest path, which jumps over every other state."""
        return sum(min(map(len, word)) * self.states_per_unit // 2 + 1 for word in words)


class Garbage(NamedTuple):
    """A second state that a gap may end in."""

    label: int
    entry_weight: float


@dataclass
class Hmm:
    """A graph of words and gaps, with what each of its states belongs to."""

    graph: Graph
    is_gap: Mask
    word: NDArray[np.int32]
    """For each state, its word's number. A gap has that of the word after it."""
    first_states: list[list[int]]
    """Of each variant of each word."""

    def held_near(self, spans: FrameSpans, slack: Integers | int) -> Self:
        """A copy whose words' edges must also lie within `slack` frames of these. Each word may have its own slack."""
        # An edge that is not known lies between the known ones around it.
        edges = spans.edges
        is_known = edges >= 0
        slacks = np.repeat(np.broadcast_to(slack, len(spans)), 2)
        earliest = np.where(is_known, edges - slacks, 0)
        latest = np.where(is_known, edges + slacks, ALWAYS)
        earliest = np.where(is_known, earliest, np.maximum.accumulate(earliest))
        latest = np.where(is_known, latest, np.minimum.accumulate(latest[::-1])[::-1])
        # The last gap has the number of a word that does not exist.
        word_opens = np.append(earliest[::2], 0)
        word_closes = np.append(latest[1::2], 0)
        gap_opens = np.append(0, earliest[1::2])
        gap_closes = np.append(latest[::2], ALWAYS)
        opens = np.where(self.is_gap, gap_opens[self.word], word_opens[self.word]).clip(min=self.graph.opens)
        closes = np.where(self.is_gap, gap_closes[self.word], word_closes[self.word]).clip(max=self.graph.closes)
        return replace(self, graph=replace(self.graph, opens=opens.astype(np.int32), closes=closes.astype(np.int32)))


HmmT = TypeVar("HmmT", bound=Hmm)


@dataclass(frozen=True)
class HmmBuilder:
    """Makes the HMM of any words. With `corrected` frames, each word is held to those."""

    units: Units
    topology: Topology
    parameters: GraphParameters

    def for_training(self, words: Sequence[Word], corrected: FrameSpans | None) -> Hmm:
        return self._build(words, corrected, self.parameters.training_gap_weight, garbage=None)

    def for_decoding(self, words: Sequence[Word], corrected: FrameSpans | None) -> Hmm:
        garbage = Garbage(self.units.garbage_class, self.parameters.garbage_entry_weight)
        return self._build(words, corrected, self.parameters.decoding_gap_weight, garbage)

    def _build(
        self, words: Sequence[Word], corrected: FrameSpans | None, gap_weight: float, garbage: Garbage | None
    ) -> Hmm:
        classes = [list(map(self.units.classes_of, word)) for word in words]
        return self.held(word_graph(classes, gap_weight, self.topology.skip_weight, garbage), words, corrected)

    def held(self, hmm: HmmT, words: Sequence[Word], corrected: FrameSpans | None) -> HmmT:
        """Holds an HMM of these words to the user's edges."""
        if not corrected or (corrected.edges < 0).all():
            return hmm
        # A corrected word that is too short for its states gets the frames that it lacks.
        required = np.array([self.topology.frames_required([word]) for word in words])
        lacking = np.where(corrected.is_found, np.maximum(0, required - corrected.lengths), 0)
        return hmm.held_near(corrected, self.parameters.corrected_slack_frames + lacking)


def word_graph(
    words: Sequence[Sequence[Sequence[int]]],
    gap_weight: float = 1.0,
    skip_weight: float = 0.0,
    garbage: Garbage | None = None,
) -> Hmm:
    """Lays out the states and arcs of an HMM. `words[w][v]` lists the classes of variant v of word w.

    A gap may stand at both ends, and for the factor `gap_weight` between words. A `skip_weight` of zero forbids jumps.
    """
    builder = GraphBuilder()

    def add_gap(sources: list[int], weight: float) -> range:
        (pause_state,) = builder.add_run([PAUSE])
        builder.link(sources, pause_state, weight)
        if garbage:
            (garbage_state,) = builder.add_run([garbage.label])
            builder.link([pause_state], garbage_state, garbage.entry_weight)
        return range(pause_state, len(builder.classes))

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
    graph = builder.graph(initial, exits)
    is_pause = graph.classes == PAUSE
    is_gap = is_pause | (graph.classes == garbage.label) if garbage else is_pause
    return Hmm(graph, is_gap, is_pause.cumsum(dtype=np.int32) - 1, first_states)
