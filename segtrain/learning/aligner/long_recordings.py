"""Times a long recording: finds anchors, cuts it into pieces between them, and times each like any utterance."""

import statistics
from collections.abc import Sequence

import numpy as np

from segtrain.core.arrays import Frames
from segtrain.learning.aligner.anchors import find_anchors
from segtrain.learning.aligner.hmm import Word, frames_required, unit_counts, usual_variants
from segtrain.learning.aligner.model import AlignerModel
from segtrain.learning.aligner.pieces import Piece, locally_normalised, pieces_between
from segtrain.learning.aligner.timing import TimedWord, Timing, time_words


def cut_into_pieces(model: AlignerModel, frames: Frames, words: Sequence[Word]) -> list[Piece]:
    """Every word is in one piece. Audio far from any word is in none."""
    anchors = find_anchors(model, frames, usual_variants(words))
    return pieces_between(anchors, unit_counts(words), len(frames), model.clock)


def time_long_recording(model: AlignerModel, frames: Frames, words: Sequence[Word]) -> Timing:
    # Outside the pieces, all that is known is whether there is sound.
    energy = model.front_end.energy(frames)
    untranscribed = (energy > np.median(energy)).astype(np.float32)
    timed_words: list[TimedWord] = []
    piece_of_each_word: list[Timing] = []
    for piece in cut_into_pieces(model, frames, words):
        timing = _time_piece(model, frames, piece, words[piece.words])
        for word in timing.words:
            word.edges += piece.frames.start
            word.is_placed = piece.is_anchored and word.is_placed
            timed_words.append(word)
            piece_of_each_word.append(timing)
        untranscribed[piece.frames] = timing.untranscribed
    mean_llr = statistics.fmean(timing.mean_llr for timing in piece_of_each_word)
    clarity = statistics.fmean(timing.clarity for timing in piece_of_each_word)
    return Timing(timed_words, mean_llr, clarity, untranscribed)


def _time_piece(model: AlignerModel, frames: Frames, piece: Piece, words: Sequence[Word]) -> Timing:
    timing = None
    if frames_required(words, model.states_per_unit) <= piece.frame_count:
        timing = time_words(model, locally_normalised(model.front_end, frames, piece.frames), words)
    return timing or _spread_evenly(words, piece.frame_count)


def _spread_evenly(words: Sequence[Word], frame_count: int) -> Timing:
    """For text that the audio has no room for."""
    unit_count = unit_counts(words).sum()
    timed_words = []
    first_unit = 0
    for spelling, *_ in words:
        edges = np.arange(first_unit, first_unit + len(spelling) + 1) * frame_count / unit_count
        timed_words.append(TimedWord(spelling, edges, mean_llr=0, is_estimated=False, is_placed=False))
        first_unit += len(spelling)
    return Timing(timed_words, mean_llr=0, clarity=0, untranscribed=np.zeros(frame_count, np.float32))
