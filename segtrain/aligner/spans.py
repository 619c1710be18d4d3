"""From the words' edges among the frames to a span in seconds for each token, and for each of its letters or phones."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segtrain.aligner.boundaries import WordEdges
from segtrain.aligner.confidence import Verdict
from segtrain.aligner.parameters import Parts
from segtrain.aligner.parts import Stretch, sound_between
from segtrain.aligner.timing import Timing
from segtrain.base.alignment import LETTERS, PHONES, WORDS, Alignment
from segtrain.base.arrays import Floats
from segtrain.base.clock import Clock
from segtrain.base.records import Interval, Span
from segtrain.corpus.segments import at_least_one_long
from segtrain.text.pronunciation import Pronouncer
from segtrain.text.tokens import is_event


class _Extent(NamedTuple):
    start_ms: int
    end_ms: int

    def span(self, label: str, confidence: float) -> Span:
        return Span(label, self.start_ms / 1000, self.end_ms / 1000, confidence)


@dataclass
class Timeline:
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

    def extent(self, frames: slice) -> _Extent:
        return _Extent(*self.milliseconds(self.seconds_in(np.array([frames.start, frames.stop]))))

    def interval(self, frames: slice) -> Interval:
        return Interval(*(milliseconds / 1000 for milliseconds in self.extent(frames)))


class TimedTokens:
    """A comment takes the sound that no word explains beside it, which the timing then no longer counts as such."""

    def __init__(
        self,
        pronouncer: Pronouncer,
        tokens: Sequence[str],
        stretches: Sequence[Stretch],
        timing: Timing,
        timeline: Timeline,
        word_times: Sequence[Floats],
    ) -> None:
        """`word_times` are each word's edges, in seconds from the audio's start."""
        self.tokens = tokens
        self._pronouncer = pronouncer
        self._timing = timing
        self._timeline = timeline
        self._word_times = list(map(timeline.milliseconds, word_times))
        extents = [extent for stretch in stretches for extent in self._token_extents(stretch)]
        # Every token gets a millisecond, since Praat allows no less.
        latest_start = max(timeline.first_ms, timeline.last_ms - len(tokens))
        self._extents = [_Extent(*pair) for pair in at_least_one_long(np.ravel(extents), latest_start).tolist()]

    def _token_extents(self, stretch: Stretch) -> list[_Extent]:
        """What is no word follows the word before it, or stands before the first."""
        tokens = self.tokens[stretch.tokens]
        is_word = list(map(self._pronouncer.is_word, tokens))
        next_word = stretch.words.start
        previous_end = max(self._timeline.first_ms, self._word_times[next_word][0] - is_word.index(True))
        extents = []
        for token, is_spoken in zip(tokens, is_word):
            if is_spoken:
                extent = _Extent(self._word_times[next_word][0], self._word_times[next_word][-1])
                next_word += 1
            else:
                sound = self._take_sound_before(next_word) if is_event(token) else None
                extent = sound or _Extent(previous_end, previous_end)
            extents.append(extent)
            previous_end = extent.end_ms
        return extents

    def _take_sound_before(self, word: int) -> _Extent | None:
        words = self._timing.words
        timeline = self._timeline
        start = words[word - 1].end if word else 0
        stop = words[word].start if word < len(words) else timeline.frame_count
        sound = sound_between(self._timing, start, stop, timeline.clock)
        if sound is None or stop - start > timeline.clock.frames_in(Parts.LONGEST_COMMENT_SECONDS):
            return None
        frames, _ = sound
        earliest = self._word_times[word - 1][-1] if word else timeline.first_ms
        latest = self._word_times[word][0] if word < len(words) else timeline.last_ms
        self._timing.untranscribed[frames] = 0
        return _Extent(*np.clip(timeline.extent(frames), earliest, max(earliest, latest)).tolist())

    def alignment(self, stretch: Stretch, verdict: Verdict) -> Alignment:
        timed_words = zip(self._timing.words[stretch.words], self._word_times[stretch.words], verdict.word_confidences)
        token_spans = []
        unit_spans = []
        for token, extent in zip(self.tokens[stretch.tokens], self._extents[stretch.tokens]):
            if not self._pronouncer.is_word(token):
                token_spans.append(extent.span(token, 0.0))
                continue
            word, times, word_confidence = next(timed_words)
            token_spans.append(extent.span(token, word_confidence))
            unit_spans += _unit_spans(self._pronouncer.labels(token, word.spelling), times, extent, word_confidence)
        unit_tier = PHONES if self._pronouncer.lexicon else LETTERS
        return Alignment({WORDS: token_spans, unit_tier: unit_spans}, verdict.confidence, verdict.reason)


def _unit_spans(labels: list[tuple[str, int]], times: list[int], word: _Extent, word_confidence: float) -> list[Span]:
    """They fill their word. Each label comes with the number of units that it stands for."""
    unit_stops = list(itertools.accumulate(count for _, count in labels))
    inner = [min(max(times[stop], word.start_ms), word.end_ms) for stop in unit_stops[:-1]]
    pairs = itertools.pairwise([word.start_ms, *inner, word.end_ms])
    return [_Extent(*pair).span(label, word_confidence) for (label, _), pair in zip(labels, pairs)]
