"""Cuts a long recording and its transcript into chunks like utterances, given roughly where the words lie."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from segtrain.aligner.parameters import ChunkParameters
from segtrain.aligner.text import Text, unit_counts
from segtrain.audio import vad
from segtrain.base.arrays import Energy, Integers, Mask
from segtrain.base.clock import Clock
from segtrain.corpus.frame_spans import FrameSpans


@dataclass
class Chunk:
    """Some frames of a recording, and the words that are said in them."""

    frames: slice
    words: slice

    def without_noise(self, placed: FrameSpans, corrected: FrameSpans, is_noise: Mask) -> "Chunk":
        """Ends its margins where a loud noise begins, since the word beside it would take a hiss for a fricative."""
        start, stop = self.frames.start, self.frames.stop
        own = placed[self.words]
        if not own.is_found.any() or (corrected[self.words].edges >= 0).any():
            return self
        noisy_frames = start + np.flatnonzero(is_noise[start:stop])
        start = int(noisy_frames[noisy_frames < own.starts[own.is_found][0]].max(initial=start - 1)) + 1
        stop = int(noisy_frames[noisy_frames >= own.stops[own.is_found][-1]].min(initial=stop))
        return Chunk(slice(start, stop), self.words)

    def beside_neighbour(self, most_frames: int) -> "Chunk":
        """Shortens it towards the word before it, or towards the one after it if it begins the text."""
        start, stop = self.frames.start, self.frames.stop
        if self.words.start:
            return Chunk(slice(start, min(stop, start + most_frames)), self.words)
        return Chunk(slice(max(start, stop - most_frames), stop), self.words)


def has_long_pause(energy: Energy, clock: Clock, parameters: ChunkParameters) -> bool:
    """Whether a pause inside an utterance is so long that it would spoil the normalisation of its frames."""
    longest = clock.frames_in(parameters.spoiling_pause_seconds)
    if len(energy) <= longest:
        return False
    return bool(np.diff(np.flatnonzero(vad.has_syllables(energy, clock))).max(initial=0) > longest)


def loud_steady_noise(energy: Energy, clock: Clock) -> Mask:
    """Marks the frames that are no speech, and yet louder than half of the speech."""
    is_speech = vad.may_be_speech(energy, clock)
    speech_level = np.median(energy[is_speech]) if is_speech.any() else np.inf
    return ~is_speech & (energy > speech_level)


def cut_into_chunks(
    placed: FrameSpans, text: Text, frame_count: int, clock: Clock, parameters: ChunkParameters
) -> list[Chunk]:
    """Cuts at pauses. Audio far from any word is in no chunk, nor is a longer run of words that have no place."""
    spans = _with_corrections(placed, text.corrected.whole_words())
    _fill_short_runs(spans, text, parameters.most_passed_units)
    cutter = _Cutter(spans, text, clock, parameters)
    word_ranges = [words for run in runs_of(spans.is_found) for words in cutter.cut(run)]
    return _with_margins(word_ranges, spans, frame_count, clock.frames_in(parameters.margin_seconds))


def runs_of(mask: Mask) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _with_corrections(placed: FrameSpans, corrected: FrameSpans) -> FrameSpans:
    """Puts the corrected words where the user did. The others give way."""
    never = np.iinfo(np.int64).max
    earliest = np.maximum.accumulate(corrected.stops)
    latest = np.minimum.accumulate(np.where(corrected.is_found, corrected.starts, never)[::-1])[::-1]
    spans = FrameSpans(np.maximum(placed.starts, earliest), np.minimum(placed.stops, latest))
    spans.forget(~placed.is_found | (spans.lengths <= 0))
    spans.take_found(corrected)
    return spans


def _fill_short_runs(spans: FrameSpans, text: Text, most_units: int) -> None:
    """Gives a few words that were passed over empty spans beside those of their line: they are probably said there."""
    word_units = unit_counts(text.words)
    is_uncorrected = ~text.corrected.is_found
    for run in runs_of(~spans.is_found):
        if word_units[run].sum() > most_units:
            continue
        line_starts = run.start + np.flatnonzero(np.r_[text.starts_line, True][run.start : run.stop + 1])
        trailing = slice(run.start, line_starts[0] if len(line_starts) else run.stop)
        leading = slice(line_starts[-1] if len(line_starts) else run.stop, run.stop)
        if run.start and is_uncorrected[run.start - 1]:
            spans.starts[trailing] = spans.stops[trailing] = spans.stops[run.start - 1]
        if run.stop < len(spans) and is_uncorrected[run.stop]:
            spans.starts[leading] = spans.stops[leading] = spans.starts[run.stop]


class _Cutter:
    def __init__(self, spans: FrameSpans, text: Text, clock: Clock, parameters: ChunkParameters) -> None:
        self._parameters = parameters
        self._starts = spans.starts * clock.frame_seconds
        self._stops = spans.stops * clock.frame_seconds
        self._pauses = np.r_[0, self._starts[1:] - self._stops[:-1]]
        """Before each word."""
        is_corrected = text.corrected.is_found
        is_beside_corrected = is_corrected | np.r_[False, is_corrected[:-1]]
        self._must_cut = self._pauses > parameters.long_pause_seconds
        # Then a line whose times cannot be met moves no other.
        self._must_cut |= is_beside_corrected & text.starts_line
        self._is_line_break = text.starts_line & (self._pauses >= parameters.line_pause_seconds)

    def cut(self, words: slice) -> Iterator[slice]:
        """Cuts first where it must, then between lines, and in a long line at its longest pauses."""
        for stretch in _split(words, np.flatnonzero(self._must_cut[words]) + words.start):
            for line in self._at_line_breaks(stretch):
                is_long = self._seconds(line.start, line.stop) > self._parameters.longest_line_seconds
                yield from self._at_pauses(line) if is_long else [line]

    def _seconds(self, first_word: int | Integers, stop_word: int | Integers) -> np.ndarray:
        return np.asarray(self._stops[stop_word - 1] - self._starts[first_word])

    def _at_line_breaks(self, words: slice) -> list[slice]:
        cuts = [words.start]
        for word in (np.flatnonzero(self._is_line_break[words]) + words.start).tolist():
            if min(self._seconds(cuts[-1], word), self._seconds(word, words.stop)) >= self._parameters.shortest_seconds:
                cuts.append(word)
        return _split(words, np.array(cuts))

    def _at_pauses(self, words: slice) -> Iterator[slice]:
        waiting = [words]
        while waiting:
            stretch = waiting.pop()
            cut = self._best_cut(stretch)
            if cut is None:
                yield stretch
            else:
                waiting += [slice(cut, stretch.stop), slice(stretch.start, cut)]

    def _best_cut(self, words: slice) -> int | None:
        """The word after the longest pause, or of equal ones the one nearest to the middle."""
        inner = np.arange(words.start + 1, words.stop)
        shorter_side = np.minimum(self._seconds(words.start, inner), self._seconds(inner, words.stop))
        is_allowed = shorter_side >= self._parameters.shortest_seconds
        if self._seconds(words.start, words.stop) <= self._parameters.longest_line_seconds:
            is_allowed &= self._pauses[inner] >= self._parameters.pause_seconds
        if not is_allowed.any():
            return None
        ranks = np.lexsort((shorter_side, self._pauses[inner].round(2), is_allowed))
        return int(inner[ranks[-1]])


def _split(words: slice, cuts: Integers) -> list[slice]:
    edges = sorted({words.start, *cuts.tolist(), words.stop})
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def _with_margins(word_ranges: list[slice], spans: FrameSpans, frame_count: int, margin: int) -> list[Chunk]:
    """Neighbours meet in the middle of a short pause."""
    starts = spans.starts[[words.start for words in word_ranges]]
    stops = spans.stops[[words.stop - 1 for words in word_ranges]]
    middles = np.r_[0, (stops[:-1] + starts[1:]) // 2, frame_count]
    extents = zip(np.maximum(starts - margin, middles[:-1]).tolist(), np.minimum(stops + margin, middles[1:]).tolist())
    return [Chunk(slice(*extent), words) for extent, words in zip(extents, word_ranges)]
