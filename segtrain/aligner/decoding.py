"""Decoding: forward-backward over an HMM with an utterance's scores, and the timed words that the posteriors give."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.graph import Hmm, HmmBuilder
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.text import Word
from segtrain.aligner.trellis import LANES
from segtrain.base.arrays import Floats, Integers, Scores
from segtrain.compiled.kernel import kernel, part
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import Spelling

if TYPE_CHECKING:
    from segtrain.compiled import simd

_LEAST_FRAMES = 1e-6


@dataclass
class Posteriors:
    """The result of a pass, over an HMM that has one variant for each word."""

    hmm: Hmm
    spellings: list[Spelling]
    probabilities: NDArray[np.float32]
    """[time, states]"""
    is_corrected: bool
    """Whether the HMM was held to the user's times for every edge."""


Rescore = Callable[[Hmm, list[Spelling]], tuple[Scores, Hmm]]
"""From an HMM of words with one variant each to other emission scores, and a copy of the HMM that reads those."""


def decode(
    scores: AcousticScores,
    hmms: HmmBuilder,
    words: Sequence[Word],
    corrected: FrameSpans | None,
    rescore: Rescore | None = None,
) -> Posteriors | None:
    """Decodes each word's likeliest variant, or None in too few frames. Corrections that leave no path are dropped.

    With `rescore`, the network's scores alone serve only to choose among variants.
    """
    emissions = functools.cache(scores.for_decoding)
    spellings = [word[0] for word in words]
    has_variants = any(len(word) > 1 for word in words)
    if has_variants:
        hmm = hmms.for_decoding(words, corrected)
        probabilities = forward_backward(emissions(), hmm.graph)
        if probabilities is None:
            return decode(scores, hmms, words, None, rescore) if corrected else None
        peaks = probabilities.max(axis=0)
        spellings = [word[peaks[first_states].argmax()] for word, first_states in zip(words, hmm.first_states)]

    hmm = hmms.for_decoding([[spelling] for spelling in spellings], corrected)
    final_emissions, final_hmm = rescore(hmm, spellings) if rescore else (emissions(), hmm)
    probabilities = forward_backward(final_emissions, final_hmm.graph)
    if probabilities is not None:
        return Posteriors(hmm, spellings, probabilities, is_corrected=bool(corrected and corrected.is_found.all()))
    if has_variants:
        return decode(scores, hmms, [[min(word, key=len)] for word in words], corrected, rescore)
    return decode(scores, hmms, words, None, rescore) if corrected else None


def median_edges(posteriors: Posteriors, states_per_unit: int) -> list[Floats]:
    """For each word, the edges before its units and after its last, in frames. Edge i lies before frame i.

    An edge is the median of its posterior, which has the least expected error. That is when the probability of having
    reached its state passes a half, interpolated between the frames' centres.
    """
    states_by_word = [
        first_state + states_per_unit * np.arange(len(spelling) + 1)
        for (first_state,), spelling in zip(posteriors.hmm.first_states, posteriors.spellings)
    ]
    states = np.concatenate(states_by_word)
    edges = np.empty(len(states))
    _median_arrivals(posteriors.probabilities, states, edges)
    stops = itertools.accumulate(map(len, states_by_word))
    return [edges[stop - len(own) : stop] for own, stop in zip(states_by_word, stops)]


@kernel
def _median_arrivals(probabilities: NDArray[np.float32], states: Integers, edges: Floats) -> None:
    """The states are in order, and so are their arrivals. None is reached before the audio, and all are after it."""
    frame_count = len(probabilities)
    frame = 0
    for number in range(len(states)):
        while frame < frame_count and _reached(probabilities, frame, states[number]) < 0.5:
            frame += 1
        below = _reached(probabilities, frame - 1, states[number]) if frame else 0.0
        above = _reached(probabilities, frame, states[number]) if frame < frame_count else 1.0
        arrival = frame - 0.5 + (0.5 - below) / (above - below)
        edges[number] = min(max(arrival, edges[number - 1] if number else 0.0), frame_count)


@part
def _reached(probabilities: NDArray[np.float32], frame: int, state: int) -> float:
    sums = simd.filled(probabilities, 0)
    whole_vectors = state & -LANES
    for earlier in range(0, whole_vectors, LANES):
        sums = sums + simd.load(probabilities[frame], earlier)
    still_before = simd.lane_sum(sums)
    for earlier in range(whole_vectors, state):
        still_before += probabilities[frame, earlier]
    return 1.0 - still_before


@dataclass
class TimedWord:
    """A word's edges in frames."""

    spelling: Spelling
    edges: Floats
    is_estimated: bool
    """Whether the model knows none of its units."""
    is_corrected: bool = False
    """Whether it was held to the user's corrections."""
    is_spread: bool = False
    """Whether its frames were too few to decode, so that its units share them evenly."""
    starts_chunk: bool = False


def mean_llr(posteriors: Posteriors, scores: AcousticScores) -> float:
    """How well a transcript matches the audio: the mean LLR of its known units' states, under their posteriors."""
    classes = posteriors.hmm.graph.classes
    is_known = ~posteriors.hmm.is_gap & (classes < scores.units.unknown_class)
    probabilities = posteriors.probabilities[:, is_known]
    summed = np.einsum("ts,ts->", probabilities, scores.llrs[:, classes[is_known]])
    return float(summed / max(probabilities.sum(), _LEAST_FRAMES))
