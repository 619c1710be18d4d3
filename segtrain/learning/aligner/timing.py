"""Times the words and letters of one utterance, in frames: scores, two passes, edges and refiners, in turn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from segtrain.core.arrays import Frames
from segtrain.core.frame_spans import FrameSpans
from segtrain.core.text import Spelling
from segtrain.learning.aligner import boundaries, rescoring, scores
from segtrain.learning.aligner.boundaries import WordEdges
from segtrain.learning.aligner.hmm import Word, words_of
from segtrain.learning.aligner.model import PAUSE, AlignerModel
from segtrain.learning.aligner.posteriors import StatePosteriors, state_posteriors

_LEAST_FRAMES = 1e-6


@dataclass
class TimedWord:
    spelling: Spelling
    edges: WordEdges
    mean_llr: float
    """Of its states on its frames."""
    is_estimated: bool
    """Whether the model knows none of its units."""
    is_placed: bool = True
    """False where a long recording gave no sure place for it."""

    @property
    def start(self) -> float:
        start: float = self.edges[0]
        return start

    @property
    def length(self) -> float:
        length: float = self.edges[-1] - self.edges[0]
        return length


@dataclass
class Timing:
    words: list[TimedWord]
    mean_llr: float
    clarity: float
    """The mean LLR that the network itself expects on the words' frames, whatever the transcript."""
    untranscribed: NDArray[np.float32]
    """For each frame, the probability that it is speech that no word explains."""
    is_corrected: bool = False
    """Whether the words were held to the user's corrections."""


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
    timing = time_words(model, frames, words_of(model.speller, tokens))
    return timing.mean_llr if timing else 0.0


def _with_llrs(model: AlignerModel, edges: list[WordEdges], posteriors: StatePosteriors, llrs: Tensor) -> Timing:
    """Adds what confidence is judged by: the expected LLRs of the known units, and the speech in the gaps."""
    hmm = posteriors.hmm
    probabilities = posteriors.probabilities
    is_known = ~hmm.is_gap & (hmm.graph.classes < model.unknown_class)
    state_llrs = llrs.numpy()[:, np.where(is_known, hmm.graph.classes, PAUSE)]
    occupancies = np.where(is_known, probabilities.sum(axis=0), 0)
    summed_llrs = np.where(is_known, np.einsum("ts,ts->s", probabilities, state_llrs), 0)

    word_occupancies = np.bincount(hmm.word, occupancies)
    word_llrs = np.bincount(hmm.word, summed_llrs)
    words = [
        TimedWord(spelling, word_edges, summed_llr / max(occupancy, _LEAST_FRAMES), is_estimated=not occupancy)
        for spelling, word_edges, summed_llr, occupancy in zip(posteriors.spellings, edges, word_llrs, word_occupancies)
    ]
    gap_posteriors = probabilities[:, hmm.is_gap].sum(axis=1)
    untranscribed = np.where(scores.sounds_like_speech(llrs).numpy(), gap_posteriors, 0)
    known_frames = max(occupancies.sum(), _LEAST_FRAMES)
    clarity = scores.expected_llrs(model, llrs).numpy() @ probabilities @ is_known / known_frames
    return Timing(
        words, float(summed_llrs.sum() / known_frames), float(clarity), untranscribed, posteriors.is_corrected
    )
