"""From frames and a transcript to an alignment: one timed word for each token, in seconds."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segtrain.base import limits
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Alignment, Span
from segtrain.core.arrays import Floats, Frames
from segtrain.core.fine_spectrum import FineSpectrum
from segtrain.core.frame_spans import FrameSpans
from segtrain.core.segments import at_least_one_long
from segtrain.core.text import Spelling, shown
from segtrain.learning.aligner import confidence, landmarks
from segtrain.learning.aligner.boundaries import WordEdges, close_gaps
from segtrain.learning.aligner.hmm import frames_required, unit_counts, words_of
from segtrain.learning.aligner.long_recordings import time_long_recording
from segtrain.learning.aligner.model import AlignerModel
from segtrain.learning.aligner.parameters import Edges
from segtrain.learning.aligner.timing import Timing, time_words


class _Extent(NamedTuple):
    start_ms: int
    end_ms: int

    def span(self, label: str, confidence: float) -> Span:
        return Span(label, self.start_ms / 1000, self.end_ms / 1000, confidence)


@dataclass
class _Timeline:
    """Whole milliseconds on the recording's clock, so that every output format gives the same times."""

    clock: Clock
    frame_count: int
    start: float
    seconds: float

    @property
    def first_ms(self) -> int:
        return round(self.start * 1000)

    @property
    def last_ms(self) -> int:
        return int((self.start + self.seconds) * 1000)

    def seconds_in(self, edges: WordEdges) -> Floats:
        """From the audio's start. An edge outside all frames is at its very start or end."""
        seconds = self.clock.edge_time(0) + edges * self.clock.frame_seconds
        seconds[edges <= 0] = 0
        seconds[edges >= self.frame_count] = self.seconds
        return seconds.clip(max=self.seconds)

    def milliseconds(self, seconds_in: Floats) -> list[int]:
        times = np.rint(1000 * (self.start + seconds_in)).astype(int)
        clipped: list[int] = times.clip(self.first_ms, self.last_ms).tolist()
        return clipped


def align(
    model: AlignerModel,
    frames: Frames,
    tokens: Sequence[str],
    start: float,
    seconds: float,
    corrected: FrameSpans | None = None,
    spectrum: FineSpectrum | None = None,
) -> Alignment:
    """`start` is where the frames begin on the recording's clock, and `seconds` is their audio's length.

    With their `spectrum`, the edges move to its landmarks.
    """
    words = words_of(model.speller, tokens)
    if not words:
        raise SegtrainError("its transcript has no words; write down what is said")
    if frames_required(words, model.states_per_unit) > len(frames):
        timing = None
    elif len(frames) > model.clock.frames_in(limits.UTTERANCE_SECONDS):
        timing = time_long_recording(model, frames, words)
    else:
        timing = time_words(model, frames, words, corrected)
    if timing is None:
        cause = f"{unit_counts(words).sum()} letters cannot fit into {seconds:.2f} s"
        raise SegtrainError(f"{cause}; check that the transcript belongs to this audio")

    is_word = [model.speller.is_word(token) for token in tokens]
    verdict = confidence.judge(model, timing, list(itertools.compress(tokens, is_word)), start)
    timeline = _Timeline(model.clock, len(frames), start, seconds)
    word_times = _word_times(timing, timeline, corrected if timing.is_corrected else None, spectrum)

    timed_words = zip(timing.words, word_times, verdict.word_confidences)
    token_spans = []
    unit_spans = []
    for token, is_spoken, extent in zip(tokens, is_word, _token_extents(word_times, is_word, timeline)):
        if not is_spoken:
            token_spans.append(extent.span(token, 0.0))
            continue
        word, times, word_confidence = next(timed_words)
        token_spans.append(extent.span(token, word_confidence))
        unit_spans += _unit_spans(word.spelling, times, extent, word_confidence)
    return Alignment(token_spans, unit_spans, verdict.confidence, verdict.reason)


def _word_times(
    timing: Timing, timeline: _Timeline, corrected: FrameSpans | None, spectrum: FineSpectrum | None
) -> list[list[int]]:
    """Each word's edges, in milliseconds."""
    shortest_pauses = np.full(len(timing.words) - 1, Edges.SHORTEST_PAUSE_SECONDS)
    if corrected:  # The user knows where the pauses are.
        has_pause = corrected.starts[1:] > corrected.stops[:-1]
        shortest_pauses[has_pause] = timeline.clock.frame_seconds
    times = [timeline.seconds_in(word.edges) for word in timing.words]
    close_gaps(times, shortest_pauses)
    if spectrum:
        times = landmarks.snap(times, spectrum, timeline.seconds, moves_words=not corrected)
        close_gaps(times, shortest_pauses)
    return list(map(timeline.milliseconds, times))


def _token_extents(word_times: list[list[int]], is_word: list[bool], timeline: _Timeline) -> list[_Extent]:
    """Bare punctuation follows the word before it. Every token gets a millisecond, since Praat allows no less."""
    word_extents = [_Extent(times[0], times[-1]) for times in word_times]
    leading_marks = is_word.index(True)
    previous_end = max(timeline.first_ms, word_extents[0].start_ms - leading_marks)
    remaining = iter(word_extents)
    extents = []
    for is_spoken in is_word:
        extent = next(remaining) if is_spoken else _Extent(previous_end, previous_end)
        extents.append(extent)
        previous_end = extent.end_ms
    latest_start = max(timeline.first_ms, timeline.last_ms - len(is_word))
    spaced = at_least_one_long(np.array(extents).ravel(), latest_start)
    return [_Extent(*pair) for pair in spaced.tolist()]


def _unit_spans(spelling: Spelling, times: list[int], word: _Extent, word_confidence: float) -> list[Span]:
    """They fill their word."""
    inner = [min(max(time, word.start_ms), word.end_ms) for time in times[1:-1]]
    pairs = itertools.pairwise([word.start_ms, *inner, word.end_ms])
    return [_Extent(*pair).span(shown(unit), word_confidence) for unit, pair in zip(spelling, pairs)]
