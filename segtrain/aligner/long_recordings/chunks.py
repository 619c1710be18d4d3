"""Cuts a long recording and its transcript into chunks like utterances, given roughly where the words lie."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from segtrain.aligner.mismatches.faintness import Faintness
from segtrain.aligner.parameters import ChunkParameters
from segtrain.aligner.text import Text, unit_counts
from segtrain.audio import vad
from segtrain.base.arrays import Energy, Mask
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


def needs_chunks(energy: Energy, faintness: Faintness, clock: Clock, parameters: ChunkParameters) -> bool:
    """Whether the pauses inside an utterance are so long that they would spoil the normalisation of its frames."""
    if faintness[vad.spoken_span(energy)].sum() > clock.frames_in(parameters.spoiling_faint_seconds):
        return True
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
    spans = with_corrections(placed, text.corrected)
    _fill_short_runs(spans, text, parameters.most_passed_units)
    word_ranges = list(_word_ranges(spans, text, clock, parameters))

    # Each chunk gets a margin. Neighbours meet in the middle of a short pause.
    starts = spans.starts[[words.start for words in word_ranges]]
    stops = spans.stops[[words.stop - 1 for words in word_ranges]]
    margin = clock.frames_in(parameters.margin_seconds)
    middles = np.r_[0, (stops[:-1] + starts[1:]) // 2, frame_count]
    extents = zip(np.maximum(starts - margin, middles[:-1]).tolist(), np.minimum(stops + margin, middles[1:]).tolist())
    return [Chunk(slice(*extent), words) for extent, words in zip(extents, word_ranges)]


def runs_of(mask: Mask) -> list[slice]:
    bordered = np.zeros(len(mask) + 2, bool)
    bordered[1:-1] = mask
    edges = np.flatnonzero(bordered[1:] != bordered[:-1])
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def with_corrections(placed: FrameSpans, corrected: FrameSpans) -> FrameSpans:
    """Puts the corrected words where the user did. The others give way."""
    corrected = corrected.whole_words()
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


def _word_ranges(spans: FrameSpans, text: Text, clock: Clock, parameters: ChunkParameters) -> Iterator[slice]:
    """Cuts the placed words first where it must, then between lines, and in a long line at its longest pauses."""
    starts = spans.starts * clock.frame_seconds
    stops = spans.stops * clock.frame_seconds
    pauses = np.r_[0, starts[1:] - stops[:-1]]  # Before each word.
    is_line_break = text.starts_line & (pauses >= parameters.line_pause_seconds)
    is_beside_corrected = text.corrected.is_found | np.r_[False, text.corrected.is_found[:-1]]
    # A corrected line is cut off, so that it moves no other if its times cannot be met.
    must_cut = (pauses > parameters.long_pause_seconds) | (is_beside_corrected & text.starts_line)

    def at_line_breaks(first: int, stop: int) -> Iterator[tuple[int, int]]:
        for word in (first + 1 + np.flatnonzero(is_line_break[first + 1 : stop])).tolist():
            if min(stops[word - 1] - starts[first], stops[stop - 1] - starts[word]) >= parameters.shortest_seconds:
                yield first, word
                first = word
        yield first, stop

    def at_pauses(line: tuple[int, int]) -> Iterator[slice]:
        waiting = [line]
        while waiting:
            first, stop = waiting.pop()
            inner = np.arange(first + 1, stop)
            shorter_side = np.minimum(stops[inner - 1] - starts[first], stops[stop - 1] - starts[inner])
            is_allowed = shorter_side >= parameters.shortest_seconds
            if stops[stop - 1] - starts[first] <= parameters.longest_line_seconds:
                is_allowed &= pauses[inner] >= parameters.pause_seconds
            if is_allowed.any():  # Of equal pauses, the one nearest to the middle is cut.
                cut = int(inner[np.lexsort((shorter_side, pauses[inner].round(2), is_allowed))[-1]])
                waiting += [(cut, stop), (first, cut)]
            else:
                yield slice(first, stop)

    for run in runs_of(spans.is_found):
        cuts = run.start + 1 + np.flatnonzero(must_cut[run][1:])
        for stretch in itertools.pairwise([run.start, *cuts.tolist(), run.stop]):
            for first, stop in at_line_breaks(*stretch):
                is_long = stops[stop - 1] - starts[first] > parameters.longest_line_seconds
                yield from at_pauses((first, stop)) if is_long else [slice(first, stop)]
