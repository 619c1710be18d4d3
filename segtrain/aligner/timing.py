"""Times the words and letters of one utterance, in frames: scores, two passes, edges and refiners, in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from segtrain.aligner import boundaries, rescoring, scores
from segtrain.aligner.boundaries import WordEdges
from segtrain.aligner.hmm import Word, words_of
from segtrain.aligner.model import PAUSE, AlignerModel
from segtrain.aligner.posteriors import StatePosteriors, state_posteriors
from segtrain.base.arrays import Frames
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import Spelling

_LEAST_FRAMES = 1e-6


@dataclass
class TimedWord:
    spelling: Spelling
    edges: WordEdges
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
    starts_piece: bool = False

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
    words: list[TimedWord]
    untranscribed: NDArray[np.float32]
    """For each frame, the probability that it is speech that no word explains."""

    @property
    def _known_frames(self) -> float:
        return max(sum(word.known_frames for word in self.words), _LEAST_FRAMES)

    @property
    def mean_llr(self) -> float:
        return sum(word.summed_llr for word in self.words) / self._known_frames

    @property
    def clarity(self) -> float:
        """The mean LLR that the network itself expects on the words' frames."""
        return sum(word.expected_llr for word in self.words) / self._known_frames

    def extent(self, words: slice) -> tuple[float, float]:
        return self.words[words.start].start, self.words[words.stop - 1].end

    def part(self, words: slice) -> tuple["Timing", int]:
        """From the first of those words to the last, and the frame at which that begins."""
        first, stop = map(round, self.extent(words))
        shifted = [replace(word, edges=word.edges - first) for word in self.words[words]]
        return Timing(shifted, self.untranscribed[first:stop]), first


def time_words(
    model: AlignerModel, frames: Frames, words: Sequence[Word], corrected: FrameSpans | None = None
) -> Timing | None:
    """None if the frames are too few."""
    llrs = scores.frame_llrs(model, frames)
    posteriors = state_posteriors(model, scores.decoding_scores(model, llrs), words, corrected)
    if posteriors is None:
        return None
    edges = boundaries.median_edges(rescoring.rescored(model, frames, llrs, posteriors), model.states_per_unit)
    context = boundaries.Context(model.front_end.energy(frames), model.clock, posteriors.is_corrected)
    for refine in boundaries.REFINERS:
        refine(edges, context)
    return _with_llrs(model, edges, posteriors, llrs)


def mean_llr(model: AlignerModel, frames: Frames, tokens: Sequence[str]) -> float:
    """How well the transcript matches the frames."""
    timing = time_words(model, frames, words_of(model.pronouncer, tokens))
    return timing.mean_llr if timing else 0.0


def _with_llrs(model: AlignerModel, edges: list[WordEdges], posteriors: StatePosteriors, llrs: Tensor) -> Timing:
    """Adds what confidence is judged by: the expected LLRs of the known units, and the speech in the gaps."""
    hmm = posteriors.hmm
    probabilities = posteriors.probabilities
    is_known = ~hmm.is_gap & (hmm.graph.classes < model.unknown_class)
    state_llrs = llrs.numpy()[:, np.where(is_known, hmm.graph.classes, PAUSE)]
    occupancies = np.where(is_known, probabilities.sum(axis=0), 0)
    summed_llrs = np.where(is_known, np.einsum("ts,ts->s", probabilities, state_llrs), 0)
    expected_llrs = np.where(is_known, scores.expected_llrs(model, llrs).numpy() @ probabilities, 0)

    sums = np.column_stack([np.bincount(hmm.word, values) for values in (occupancies, summed_llrs, expected_llrs)])
    words = [
        TimedWord(spelling, word_edges, not known_frames, known_frames, summed, expected, posteriors.is_corrected)
        for spelling, word_edges, (known_frames, summed, expected) in zip(posteriors.spellings, edges, sums.tolist())
    ]
    gap_posteriors = probabilities[:, hmm.is_gap].sum(axis=1)
    return Timing(words, untranscribed=np.where(scores.sounds_like_speech(llrs).numpy(), gap_posteriors, 0))
