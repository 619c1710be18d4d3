"""Decoding: forward-backward over an HMM with an utterance's scores, and the timed words that the posteriors give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.aligner.graph import Hmm, HmmBuilder
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.text import Word
from segtrain.base.arrays import Floats
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.ctc import cpu_graph
from segtrain.ctc.graph import GraphBatch
from segtrain.text.alphabet import Spelling

_LEAST_FRAMES = 1e-6


def forward_backward(emissions: Tensor, hmm: Hmm) -> NDArray[np.float32] | None:
    """The posterior of each state on each frame, [time, states], or None if there is no path."""
    lengths = torch.tensor([len(emissions)])
    total, (padded,) = cpu_graph.forward_backward(emissions[None], lengths, GraphBatch.of([hmm.graph]), by_state=True)
    return padded[:, : len(hmm.graph.classes)].numpy() if total.isfinite() else None


@dataclass
class Posteriors:
    """The result of a pass, over an HMM that has one variant for each word."""

    hmm: Hmm
    spellings: list[Spelling]
    probabilities: NDArray[np.float32]
    """[time, states]"""
    is_corrected: bool
    """Whether the HMM was held to the user's times for every edge."""


def decode(
    emissions: Tensor, hmms: HmmBuilder, words: Sequence[Word], corrected: FrameSpans | None
) -> Posteriors | None:
    """Decodes each word's likeliest variant, or None in too few frames. Corrections that leave no path are dropped."""
    hmm = hmms.for_decoding(words, corrected)
    probabilities = forward_backward(emissions, hmm)
    if probabilities is None:
        return decode(emissions, hmms, words, None) if corrected else None
    spellings = [word[0] for word in words]
    if any(len(word) > 1 for word in words):
        peaks = probabilities.max(axis=0)
        spellings = [word[peaks[first_states].argmax()] for word, first_states in zip(words, hmm.first_states)]
        hmm = hmms.for_decoding([[spelling] for spelling in spellings], corrected)
        probabilities = forward_backward(emissions, hmm)
    if probabilities is None:
        return decode(emissions, hmms, [[min(word, key=len)] for word in words], corrected)
    return Posteriors(hmm, spellings, probabilities, is_corrected=bool(corrected and corrected.is_found.all()))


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
    frame_count = len(posteriors.probabilities)
    still_before = torch.from_numpy(posteriors.probabilities).cumsum(dim=1).numpy()[:, states - 1]
    # One row more at each end, for the time before the audio and the time after it.
    reached = np.ones((frame_count + 2, len(states)), np.float32)
    reached[0] = 0
    reached[1:-1] = 1 - still_before

    row = (reached >= 0.5).argmax(axis=0)
    columns = np.arange(len(states))
    below = reached[row - 1, columns]
    above = reached[row, columns]
    centre_below = row - 1.5  # Row r is frame r - 1, whose centre is at r - 0.5.
    arrivals = centre_below + (0.5 - below) / (above - below)
    edges = np.maximum.accumulate(arrivals.clip(0, frame_count))
    return np.split(edges, np.cumsum(list(map(len, states_by_word)))[:-1])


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
    summed = np.einsum("ts,ts->", probabilities, scores.llrs.numpy()[:, classes[is_known]])
    return float(summed / max(probabilities.sum(), _LEAST_FRAMES))
