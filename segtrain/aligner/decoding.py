"""Decoding: forward-backward over an HMM with an utterance's scores, and the timed words that the posteriors give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.aligner.graph import PAUSE, Hmm, HmmBuilder
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.text import Word
from segtrain.base.arrays import Floats
from segtrain.base.clock import Clock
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
    """A word's edges in frames, and the sums that its confidence is judged by."""

    spelling: Spelling
    edges: Floats
    is_estimated: bool
    """Whether the model knows none of its units."""
    known_frames: float = 0
    """Those of the units that the model knows."""
    summed_llr: float = 0
    """Of those units' states on those frames."""
    expected_llr: float = 0
    """The sum that the network itself expects there, whatever the transcript."""
    is_corrected: bool = False
    """Whether it was held to the user's corrections."""
    is_placed: bool = True
    """False where a long recording gave no sure place for it."""
    starts_chunk: bool = False

    @property
    def start(self) -> float:
        return float(self.edges[0])

    @property
    def end(self) -> float:
        return float(self.edges[-1])

    @property
    def mean_llr(self) -> float:
        return self.summed_llr / max(self.known_frames, _LEAST_FRAMES)


@dataclass
class Timing:
    """The timed words of an utterance or of a long recording, and the speech between them."""

    words: list[TimedWord]
    untranscribed: NDArray[np.float32]
    """For each frame, the probability that it is speech that no word explains."""
    clock: Clock
    typical_llr: float

    @classmethod
    def of(cls, edges: list[Floats], posteriors: Posteriors, scores: AcousticScores) -> Self:
        """Gives the words these edges, and sums their LLRs under the posteriors."""
        hmm = posteriors.hmm
        probabilities = posteriors.probabilities
        is_known = ~hmm.is_gap & (hmm.graph.classes < scores.units.unknown_class)
        state_llrs = scores.llrs.numpy()[:, np.where(is_known, hmm.graph.classes, PAUSE)]
        occupancies = probabilities.sum(axis=0)
        summed_llrs = np.einsum("ts,ts->s", probabilities, state_llrs)
        expected_llrs = scores.expected_llrs().numpy() @ probabilities

        by_state = (np.where(is_known, values, 0) for values in (occupancies, summed_llrs, expected_llrs))
        by_word = (np.bincount(hmm.word, values).tolist() for values in by_state)
        words = [
            TimedWord(spelling, word_edges, not known_frames, known_frames, summed, expected, posteriors.is_corrected)
            for spelling, word_edges, known_frames, summed, expected in zip(posteriors.spellings, edges, *by_word)
        ]
        untranscribed = np.where(scores.is_speech.numpy(), probabilities[:, hmm.is_gap].sum(axis=1), 0)
        return cls(words, untranscribed, scores.clock, scores.typical_llr)

    @property
    def _known_frames(self) -> float:
        return max(sum(word.known_frames for word in self.words), _LEAST_FRAMES)

    @property
    def mean_llr(self) -> float:
        """How well the transcript matches the audio."""
        return sum(word.summed_llr for word in self.words) / self._known_frames

    @property
    def clarity(self) -> float:
        """The mean LLR that the network itself expects on the words' frames."""
        return sum(word.expected_llr for word in self.words) / self._known_frames

    def extent(self, words: slice) -> tuple[float, float]:
        return self.words[words.start].start, self.words[words.stop - 1].end

    def excerpt(self, words: slice) -> tuple[Self, int]:
        """The timing from the first of those words to the last, and the frame at which it begins."""
        first, stop = map(round, self.extent(words))
        shifted = [replace(word, edges=word.edges - first) for word in self.words[words]]
        return replace(self, words=shifted, untranscribed=self.untranscribed[first:stop]), first
