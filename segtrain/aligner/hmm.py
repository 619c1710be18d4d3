"""Builds a transcript's HMM: left-to-right states for each unit, and an optional gap around every word.

Untranscribed speech has two ways out. A pause always accepts some speech, at a low score. In decoding, a gap may also
enter a garbage state, which scores any speech nearly as well as the right letters do, but is dear to enter. So a false
start or an aside becomes one stretch, and the words around it stay together.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segtrain.aligner.model import NO_CLASS, PAUSE, AlignerModel
from segtrain.aligner.parameters import Hybrid, Topology
from segtrain.base.arrays import Integers
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.ctc.graph import ALWAYS
from segtrain.ctc.topology import Garbage, WordGraph, word_graph
from segtrain.text.alphabet import Spelling
from segtrain.text.pronunciation import Pronouncer

Hmm = WordGraph
Word = Sequence[Spelling]
"""Its variants, of which the first is the usual one."""


class UnitTopology(NamedTuple):
    states_per_unit: int
    skip_weight: float


def topology_for_rate(unit_seconds: float) -> UnitTopology:
    span = Topology.SLOW_UNIT_SECONDS - Topology.FAST_UNIT_SECONDS
    slowness = np.clip((unit_seconds - Topology.FAST_UNIT_SECONDS) / span, 0, 1)
    states = Topology.FAST_STATES if slowness < 0.5 else Topology.SLOW_STATES
    skip_weight = Topology.FAST_SKIP_WEIGHT * (Topology.SLOW_SKIP_WEIGHT / Topology.FAST_SKIP_WEIGHT) ** slowness
    return UnitTopology(states, float(skip_weight))


def words_of(pronouncer: Pronouncer, tokens: Sequence[str]) -> list[Word]:
    """One for each token that is not bare punctuation."""
    return [pronouncer.variants(token) for token in tokens if pronouncer.is_word(token)]


def training_words_of(pronouncer: Pronouncer, tokens: Sequence[str]) -> list[Word]:
    """As `words_of`, but some words are spelt out although the lexicon has them. The text decides which."""
    words: list[Word] = []
    offset = zlib.crc32(" ".join(tokens).encode())
    for position, token in enumerate(tokens):
        if not pronouncer.is_word(token):
            continue
        is_spelt_out = (offset + position) % Hybrid.SPELT_OUT_ONE_IN == 0
        words.append([pronouncer.letters(token)] if is_spelt_out else pronouncer.variants(token))
    return words


def usual_variants(words: Sequence[Word]) -> list[Word]:
    return [word[:1] for word in words]


def unit_counts(words: Sequence[Word]) -> Integers:
    """Of each word's usual variant."""
    return np.array([len(usual) for usual, *_ in words])


def frames_required(words: Sequence[Word], states_per_unit: int) -> int:
    """The shortest path, which skips every other state."""
    frames = 0
    for word in words:
        fewest_states = min(map(len, word)) * states_per_unit
        frames += fewest_states // 2 + 1
    return frames


def training_hmm(model: AlignerModel, words: Sequence[Word], corrected: FrameSpans | None = None) -> Hmm:
    hmm = word_graph(state_classes_of(model, words), PAUSE, Topology.TRAINING_GAP_WEIGHT, model.skip_weight)
    if corrected:
        _hold_to(corrected, hmm, words, model.states_per_unit)
    return hmm


def flat_start_hmm(model: AlignerModel, tokens: Sequence[str], corrected: FrameSpans | None) -> Hmm:
    """One variant only: while all states are alike, the longest would win for its number of paths."""
    return training_hmm(model, usual_variants(training_words_of(model.pronouncer, tokens)), corrected)


def decoding_hmm(model: AlignerModel, words: Sequence[Word], corrected: FrameSpans | None = None) -> Hmm:
    garbage = Garbage(model.garbage_class, Topology.GARBAGE_ENTRY_WEIGHT)
    hmm = word_graph(state_classes_of(model, words), PAUSE, Topology.DECODING_GAP_WEIGHT, model.skip_weight, garbage)
    if corrected:
        _hold_to(corrected, hmm, words, model.states_per_unit)
    return hmm


def held_near(hmm: Hmm, spans: FrameSpans, slack: int) -> Hmm:
    """A copy whose words' edges stay within `slack` frames of these, and within the windows that it has."""
    opens, closes = _windows(hmm, spans, slack)
    graph = replace(
        hmm.graph,
        opens=np.maximum(opens, hmm.graph.opens).astype(np.int32),
        closes=np.minimum(closes, hmm.graph.closes).astype(np.int32),
    )
    return replace(hmm, graph=graph)


def state_classes_of(model: AlignerModel, words: Sequence[Word]) -> list[list[list[int]]]:
    """The class of each state of each variant of each word."""
    unknown_class = model.unknown_class
    state_classes = model.state_classes
    state_classes = np.where(state_classes == NO_CLASS, unknown_class, state_classes)

    def of_variant(spelling: Spelling) -> list[int]:
        classes: list[int] = []
        for number in map(model.alphabet.number, spelling):
            if number is None:
                classes += [unknown_class] * model.states_per_unit
            else:
                classes += state_classes[number].tolist()
        return classes

    return [list(map(of_variant, word)) for word in words]


def _hold_to(corrected: FrameSpans, hmm: Hmm, words: Sequence[Word], states_per_unit: int) -> None:
    """Opens each state only on its word's or its gap's corrected frames. A word too short for its states gets more."""
    required = np.array([frames_required([word], states_per_unit) for word in words])
    lacking = np.where(corrected.is_found, np.maximum(0, required - corrected.lengths), 0)
    slack = Topology.CORRECTED_SLACK_FRAMES + lacking
    hmm.graph.opens[:], hmm.graph.closes[:] = _windows(hmm, corrected, slack)


def _windows(hmm: Hmm, spans: FrameSpans, slack: Integers | int) -> tuple[Integers, Integers]:
    """When each state opens and closes, if the words' edges lie within `slack` frames of those of `spans`."""
    # An edge that is not known lies between the known ones around it.
    edges = spans.edges
    is_known = edges >= 0
    slacks = np.repeat(np.broadcast_to(slack, len(spans)), 2)
    earliest = np.where(is_known, edges - slacks, 0)
    latest = np.where(is_known, edges + slacks, ALWAYS)
    earliest = np.where(is_known, earliest, np.maximum.accumulate(earliest))
    latest = np.where(is_known, latest, np.minimum.accumulate(latest[::-1])[::-1])
    # The last gap has the number of a word that does not exist.
    word_opens = np.r_[earliest[::2], 0]
    word_closes = np.r_[latest[1::2], 0]
    gap_opens = np.r_[0, earliest[1::2]]
    gap_closes = np.r_[latest[::2], ALWAYS]
    opens = np.where(hmm.is_gap, gap_opens[hmm.word], word_opens[hmm.word])
    closes = np.where(hmm.is_gap, gap_closes[hmm.word], word_closes[hmm.word])
    return opens, closes
