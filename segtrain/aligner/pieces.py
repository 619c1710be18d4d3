"""Cuts a long recording and its transcript into pieces like utterances, given roughly where the words lie."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from segtrain.aligner.hmm import unit_counts
from segtrain.aligner.parameters import Pieces
from segtrain.aligner.text import Text
from segtrain.base.arrays import Integers, Mask
from segtrain.base.clock import Clock
from segtrain.corpus.frame_spans import FrameSpans


@dataclass
class Piece:
    frames: slice
    words: slice

    def own_corrections(self, of_recording: FrameSpans) -> FrameSpans | None:
        own = of_recording[self.words]
        return own.within(self.frames) if (own.edges >= 0).any() else None


def cut_into_pieces(placed: FrameSpans, text: Text, frame_count: int, clock: Clock) -> list[Piece]:
    """Audio far from any word is in no piece, nor is a longer run of words that have no place."""
    spans = _with_corrections(placed, text.corrected.whole_words())
    is_usable = _fill_short_runs(spans, text)
    cutter = _Cutter(spans, text, clock)
    word_ranges = [part for run in runs_of(is_usable) for part in cutter.cut(run)]
    return _with_margins(word_ranges, spans, frame_count, clock.frames_in(Pieces.MARGIN_SECONDS))


def runs_of(mask: Mask) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _with_corrections(placed: FrameSpans, corrected: FrameSpans) -> FrameSpans:
    """The other words give way."""
    never = np.iinfo(np.int64).max
    earliest = np.maximum.accumulate(corrected.stops)
    latest = np.minimum.accumulate(np.where(corrected.is_found, corrected.starts, never)[::-1])[::-1]
    spans = FrameSpans(np.maximum(placed.starts, earliest), np.minimum(placed.stops, latest))
    spans.forget(~placed.is_found | (spans.lengths <= 0))
    spans.take_found(corrected)
    return spans


def _fill_short_runs(spans: FrameSpans, text: Text) -> Mask:
    """A few words that were passed over are probably said after all, beside those of their line.

    They get empty spans there, in place. Returns which words have a span now.
    """
    word_units = unit_counts(text.words)
    is_uncorrected = ~text.corrected.is_found
    for run in runs_of(~spans.is_found):
        if word_units[run].sum() > Pieces.MOST_PASSED_UNITS:
            continue
        line_starts = run.start + np.flatnonzero(np.r_[text.starts_line, True][run.start : run.stop + 1])
        trailing = slice(run.start, line_starts[0] if len(line_starts) else run.stop)
        leading = slice(line_starts[-1] if len(line_starts) else run.stop, run.stop)
        if run.start and is_uncorrected[run.start - 1]:
            spans.starts[trailing] = spans.stops[trailing] = spans.stops[run.start - 1]
        if run.stop < len(spans) and is_uncorrected[run.stop]:
            spans.starts[leading] = spans.stops[leading] = spans.starts[run.stop]
    return spans.is_found


class _Cutter:
    def __init__(self, spans: FrameSpans, text: Text, clock: Clock) -> None:
        self._starts = spans.starts * clock.frame_seconds
        self._stops = spans.stops * clock.frame_seconds
        self._pauses = np.r_[0, self._starts[1:] - self._stops[:-1]]
        """Before each word."""
        is_corrected = text.corrected.is_found
        is_beside_corrected = is_corrected | np.r_[False, is_corrected[:-1]]
        self._must_cut = self._pauses > Pieces.LONG_PAUSE_SECONDS
        # Then a line whose times cannot be met moves no other.
        self._must_cut |= is_beside_corrected & text.starts_line
        self._is_line_break = text.starts_line & (self._pauses >= Pieces.LINE_PAUSE_SECONDS)

    def cut(self, words: slice) -> Iterator[slice]:
        """First where it must, then between lines, and in a long line at its longest pauses."""
        for stretch in _split(words, np.flatnonzero(self._must_cut[words]) + words.start):
            for line in self._at_line_breaks(stretch):
                is_long = self._seconds(line.start, line.stop) > Pieces.LONGEST_LINE_SECONDS
                yield from self._at_pauses(line) if is_long else [line]

    def _seconds(self, first_word: int | Integers, stop_word: int | Integers) -> np.ndarray:
        return np.asarray(self._stops[stop_word - 1] - self._starts[first_word])

    def _at_line_breaks(self, words: slice) -> list[slice]:
        cuts = [words.start]
        for word in (np.flatnonzero(self._is_line_break[words]) + words.start).tolist():
            if min(self._seconds(cuts[-1], word), self._seconds(word, words.stop)) >= Pieces.SHORTEST_SECONDS:
                cuts.append(word)
        return _split(words, np.array(cuts))

    def _at_pauses(self, words: slice) -> Iterator[slice]:
        waiting = [words]
        while waiting:
            part = waiting.pop()
            cut = self._best_cut(part)
            if cut is None:
                yield part
            else:
                waiting += [slice(cut, part.stop), slice(part.start, cut)]

    def _best_cut(self, words: slice) -> int | None:
        """The word after the longest pause, or of equal ones the one nearest to the middle."""
        inner = np.arange(words.start + 1, words.stop)
        shorter_side = np.minimum(self._seconds(words.start, inner), self._seconds(inner, words.stop))
        is_allowed = shorter_side >= Pieces.SHORTEST_SECONDS
        if self._seconds(words.start, words.stop) <= Pieces.LONGEST_LINE_SECONDS:
            is_allowed &= self._pauses[inner] >= Pieces.PAUSE_SECONDS
        if not is_allowed.any():
            return None
        ranks = np.lexsort((shorter_side, self._pauses[inner].round(2), is_allowed))
        return int(inner[ranks[-1]])


def _split(words: slice, cuts: Integers) -> list[slice]:
    edges = sorted({words.start, *cuts.tolist(), words.stop})
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def _with_margins(word_ranges: list[slice], spans: FrameSpans, frame_count: int, margin: int) -> list[Piece]:
    """Neighbours meet in the middle of a short pause."""
    starts = spans.starts[[words.start for words in word_ranges]]
    stops = spans.stops[[words.stop - 1 for words in word_ranges]]
    middles = np.r_[0, (stops[:-1] + starts[1:]) // 2, frame_count]
    extents = zip(np.maximum(starts - margin, middles[:-1]).tolist(), np.minimum(stops + margin, middles[1:]).tolist())
    return [Piece(slice(*extent), words) for extent, words in zip(extents, word_ranges)]
