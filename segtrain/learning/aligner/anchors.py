"""Finds the anchors of a long recording: the words whose place is sure.

A window moves along the audio. In each, a Viterbi search may skip words, and may leave any speech unexplained. Only
runs of words that score well count as anchors, and the next window starts from the last one. So a stretch of audio
without text, or of text without audio, is passed over, and time and memory follow the length.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segtrain.core.arrays import Floats, Frames, Integers, Mask
from segtrain.core.ctc.search import best_path
from segtrain.core.frame_spans import FrameSpans
from segtrain.learning.aligner import scores
from segtrain.learning.aligner.hmm import Word, anchor_hmm, unit_counts, word_spans
from segtrain.learning.aligner.model import PAUSE, AlignerModel
from segtrain.learning.aligner.parameters import Anchors
from segtrain.learning.aligner.pieces import locally_normalised


@dataclass
class _WindowPath:
    """What the best path through a window gives each word."""

    spans: FrameSpans
    summed_llrs: Floats
    untranscribed_before: Integers
    """The frames of speech in the gap before it."""


class _Trail:
    """The anchors so far. After a jump in the text or the audio they are on trial, and later ones may replace them."""

    def __init__(self, word_units: Integers, jump_frames: int) -> None:
        self.spans = FrameSpans.none_found(len(word_units))
        self.units_before = np.r_[0, word_units.cumsum()]
        self.confirmed_words = 0
        """No search begins before this word."""
        self.next_word = 0
        """The one after the latest anchor."""
        self.stop_frame = 0
        """Where the latest anchor stops."""
        self._jump_frames = jump_frames
        self._units_since_jump = Anchors.CONFIRMING_UNITS

    def words_in_reach(self, units_ahead: int) -> slice:
        wanted = self.units_before[self.next_word] + units_ahead
        limit = self.units_before[self.confirmed_words] + 2 * Anchors.MOST_UNITS_AHEAD
        return slice(self.confirmed_words, int(np.searchsorted(self.units_before, min(wanted, limit))))

    def add(self, word: int, start: int, stop: int) -> None:
        passed_frames = start - self.stop_frame
        passed_units = self.units_before[word] - self.units_before[self.next_word]
        if passed_frames > self._jump_frames or not 0 <= passed_units <= Anchors.JUMP_UNITS:
            self._units_since_jump = 0
        self.spans.forget(slice(word, self.next_word))
        self.spans.starts[word] = start
        self.spans.stops[word] = stop
        self.next_word = word + 1
        self.stop_frame = stop
        self._units_since_jump += self.units_before[word + 1] - self.units_before[word]
        if self._units_since_jump >= Anchors.CONFIRMING_UNITS:
            self.confirmed_words = self.next_word


def find_anchors(model: AlignerModel, frames: Frames, words: Sequence[Word]) -> FrameSpans:
    """Each word has one variant. Those that are no anchors are not found."""
    window_frames = model.clock.frames_in(Anchors.WINDOW_SECONDS)
    unsettled_frames = model.clock.frames_in(Anchors.UNSETTLED_SECONDS)
    word_units = unit_counts(words)
    trail = _Trail(word_units, model.clock.frames_in(Anchors.JUMP_SECONDS))
    window_start = 0
    units_ahead = Anchors.UNITS_AHEAD
    while window_start < len(frames) and trail.confirmed_words < len(words):
        window = slice(window_start, min(len(frames), window_start + window_frames))
        is_last_window = window.stop == len(frames)
        in_reach = trail.words_in_reach(units_ahead)
        path = _search(model, locally_normalised(model.front_end, frames, window), words[in_reach])
        if not is_last_window:
            path.spans.forget(path.spans.stops > window_frames - unsettled_frames)

        anchors = np.flatnonzero(_in_good_runs(model, path, word_units[in_reach]))
        for anchor in anchors.tolist():
            start = window.start + path.spans.starts[anchor]
            stop = window.start + path.spans.stops[anchor]
            trail.add(in_reach.start + anchor, start, stop)
        if len(anchors):
            window_start = trail.stop_frame
            units_ahead = Anchors.UNITS_AHEAD
        else:
            window_start = window.stop if is_last_window else window.stop - 2 * unsettled_frames
            units_ahead = min(2 * units_ahead, Anchors.MOST_UNITS_AHEAD)
    return trail.spans


def _search(model: AlignerModel, frames: Frames, words: Sequence[Word]) -> _WindowPath:
    network_llrs = scores.frame_llrs(model, frames)
    is_speech = scores.sounds_like_speech(network_llrs).numpy()
    # The unknown class keeps zero, as for speech in general. The right words score well above it.
    llrs = np.zeros((len(frames), model.unknown_class + 1), np.float32)
    llrs[:, : model.class_count] = network_llrs.numpy()
    llrs[:, PAUSE] = np.maximum(llrs[:, PAUSE], Anchors.GAP_LLR_SHARE * model.typical_llr)
    hmm = anchor_hmm(model, words)
    states, _ = best_path(llrs, hmm.graph, Anchors.BEAM * model.typical_llr)

    path_llrs = llrs[np.arange(len(states)), hmm.graph.classes[states]]
    in_gap = hmm.is_gap[states]
    word_of_frame = hmm.word[states]
    summed_llrs = np.bincount(word_of_frame[~in_gap], path_llrs[~in_gap], minlength=len(words))
    untranscribed = np.bincount(word_of_frame[in_gap & is_speech], minlength=len(words))
    return _WindowPath(word_spans(hmm, states), summed_llrs.astype(np.float64), untranscribed)


def _in_good_runs(model: AlignerModel, path: _WindowPath, word_units: Integers) -> Mask:
    """Marks the words of every run that is long enough, skips no word and little speech, and scores well."""
    most_untranscribed = model.clock.frames_in(Anchors.RUN_UNTRANSCRIBED_SECONDS)
    is_found = path.spans.is_found
    continues_run = is_found & (path.untranscribed_before[: len(is_found)] <= most_untranscribed)
    scores_well = path.summed_llrs > 0
    fewest_units = min(Anchors.RUN_UNITS, word_units.sum())
    lengths = path.spans.lengths

    def shortest_run(first: int) -> slice | None:
        stop = first + 1
        while word_units[first:stop].sum() < fewest_units or not scores_well[stop - 1]:
            if stop == len(word_units) or not continues_run[stop]:
                return None
            stop += 1
        return slice(first, stop)

    is_anchor = np.zeros(len(word_units), bool)
    for run in map(shortest_run, np.flatnonzero(is_found & scores_well).tolist()):
        if run is None:
            continue
        frame_count = lengths[run].sum() + path.untranscribed_before[run.start + 1 : run.stop].sum()
        if path.summed_llrs[run].sum() >= Anchors.RUN_LLR_SHARE * model.typical_llr * frame_count:
            is_anchor[run] = True
    return is_anchor
