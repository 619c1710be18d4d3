"""Builds the `Alignment`: from the timed words to a span for each token and each of its units, divided into lines."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segtrain.aligner.confidence import Assessment
from segtrain.aligner.decoding import Timing
from segtrain.aligner.long_recordings.chunks import runs_of
from segtrain.aligner.parameters import Parameters
from segtrain.base.alignment import LETTERS, PHONES, WORDS, Alignment, joined
from segtrain.base.arrays import Floats
from segtrain.base.clock import Clock
from segtrain.base.records import Interval, Line, Span
from segtrain.corpus.segments import at_least_one_long
from segtrain.text.pronunciation import Labels, Pronouncer
from segtrain.text.tokens import is_event


@dataclass
class UtteranceClock:
    """Converts an utterance's frames to whole milliseconds of its recording, so that all formats agree."""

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

    def seconds_in(self, edges: Floats) -> Floats:
        """The edges' times from the audio's start. An edge outside all frames is at its very start or end."""
        seconds = self.clock.edge_time(0) + edges * self.clock.frame_seconds
        seconds[edges <= 0] = 0
        seconds[edges >= self.frame_count] = self.seconds
        return seconds.clip(max=self.seconds)

    def milliseconds(self, seconds_in: Floats) -> list[int]:
        times = np.rint(1000 * (self.start + seconds_in)).astype(int)
        return times.clip(self.first_ms, self.last_ms).tolist()

    def extent_ms(self, frames: slice) -> list[int]:
        return self.milliseconds(self.seconds_in(np.array([frames.start, frames.stop])))


class _ResultLine(NamedTuple):
    """What is judged and listed as one: a line of the transcript, or a stretch of a very long one."""

    tokens: slice
    words: slice
    speaker: str


class AlignmentBuilder:
    """`times` has each word's final edges, in seconds from the audio's start."""

    def __init__(
        self,
        pronouncer: Pronouncer,
        lines: Sequence[Line],
        timing: Timing,
        times: Sequence[Floats],
        clock: UtteranceClock,
        parameters: Parameters,
    ) -> None:
        self._pronouncer = pronouncer
        self._transcript = lines
        self._tokens = [token for line in lines for token in line.tokens]
        self._is_word = list(map(pronouncer.is_word, self._tokens))
        self._timing = timing
        self._word_ms = list(map(clock.milliseconds, times))
        self._clock = clock
        self._parameters = parameters

    def build(self, is_by_line: bool) -> Alignment:
        if not is_by_line:
            line = _ResultLine(slice(0, len(self._tokens)), slice(0, len(self._word_ms)), "")
            return self._alignment(line, self._token_extents([line]), is_by_line)

        lines = self._lines()
        extents = self._token_extents(lines)
        alignments = [self._alignment(line, extents, is_by_line) for line in lines]
        places = zip(lines, self._with_margins(alignments), self._unexplained_beside(lines))
        placed = [
            replace(alignment, start=start, end=end, speaker=line.speaker, unexplained=tuple(unexplained))
            for alignment, (line, (start, end), unexplained) in zip(alignments, places)
        ]
        return joined(placed)

    def _lines(self) -> list[_ResultLine]:
        """Each has a word. A line without any, such as a comment, joins the one before it, or else the first."""
        token_of_word = np.flatnonzero(self._is_word)
        firsts: list[tuple[int, int, str]] = []
        first_token = 0
        for line in self._transcript:
            stop_token = first_token + len(line.tokens)
            first_word, stop_word = np.searchsorted(token_of_word, [first_token, stop_token]).tolist()
            if first_word < stop_word:
                firsts.append((first_token if firsts else 0, first_word, line.speaker))
                later_words = self._cuts_in_line(slice(first_word, stop_word))
                firsts += [(int(token_of_word[word]), word, line.speaker) for word in later_words]
            first_token = stop_token
        firsts.append((len(self._tokens), len(token_of_word), ""))
        return [
            _ResultLine(slice(token, stop_token), slice(word, stop_word), speaker)
            for (token, word, speaker), (stop_token, stop_word, _) in itertools.pairwise(firsts)
        ]

    def _cuts_in_line(self, line: slice) -> list[int]:
        """A long line is cut where its chunks meet, unless they are short and close, and both placed or both not."""
        words, frames_in, parameters = self._timing.words, self._timing.clock.frames_in, self._parameters.lines
        if words[line.stop - 1].end - words[line.start].start <= frames_in(parameters.longest_seconds):
            return []
        cuts = [line.start]
        for number in range(line.start + 1, line.stop):
            word, previous = words[number], words[number - 1]
            if not word.starts_chunk:
                continue
            is_long_enough = previous.end - words[cuts[-1]].start >= frames_in(parameters.shortest_seconds)
            is_apart = word.start - previous.end >= frames_in(parameters.unexplained_seconds)
            if is_long_enough or is_apart or word.is_placed != previous.is_placed:
                cuts.append(number)
        return cuts[1:]

    def _token_extents(self, lines: Sequence[_ResultLine]) -> list[list[int]]:
        """Each token's start and end, in ms. What is no word follows the word before it, or precedes a line's first."""
        extents = []
        for line in lines:
            is_word = self._is_word[line.tokens]
            next_word = line.words.start
            end = max(self._clock.first_ms, self._word_ms[next_word][0] - is_word.index(True))
            for token, is_spoken in zip(self._tokens[line.tokens], is_word):
                if is_spoken:
                    start, *_, end = self._word_ms[next_word]
                    next_word += 1
                else:
                    sound = self._take_sound_before(next_word) if is_event(token) else None
                    start, end = sound or (end, end)
                extents += [start, end]
        # Every token gets a millisecond, since Praat allows no less.
        latest_start = max(self._clock.first_ms, self._clock.last_ms - len(self._tokens))
        return at_least_one_long(np.array(extents), latest_start).tolist()

    def _take_sound_before(self, word: int) -> list[int] | None:
        """Gives a comment the sound that no word explains there, which then no longer counts as untranscribed."""
        words, clock = self._timing.words, self._clock
        start = words[word - 1].end if word else 0
        stop = words[word].start if word < len(words) else clock.frame_count
        frames, seconds = self._sound_between(start, stop)
        if not seconds or stop - start > self._timing.clock.frames_in(self._parameters.lines.longest_comment_seconds):
            return None
        earliest = self._word_ms[word - 1][-1] if word else clock.first_ms
        latest = self._word_ms[word][0] if word < len(words) else clock.last_ms
        self._timing.untranscribed[frames] = 0
        return np.clip(clock.extent_ms(frames), earliest, max(earliest, latest)).tolist()

    def _sound_between(self, start: float, stop: float) -> tuple[slice, float]:
        """From the first to the last of those frames that no word explains, and their seconds. Clicks do not count."""
        first = round(start)
        shortest = self._timing.clock.frames_in(self._parameters.lines.click_seconds)
        runs = runs_of(self._timing.untranscribed[first : round(stop)] > 0.5)
        lasting = [run for run in runs if run.stop - run.start >= shortest]
        if not lasting:
            return slice(first, first), 0
        frame_count = sum(run.stop - run.start for run in lasting)
        return slice(first + lasting[0].start, first + lasting[-1].stop), frame_count * self._timing.clock.frame_seconds

    def _alignment(self, line: _ResultLine, extents: list[list[int]], is_by_line: bool) -> Alignment:
        """The spans and the confidence of one of several lines, or of a whole utterance."""
        timing, first_frame = self._timing.excerpt(line.words) if is_by_line else (self._timing, 0)
        tokens, is_word = self._tokens[line.tokens], self._is_word[line.tokens]
        start = self._clock.start + first_frame * timing.clock.frame_seconds
        spoken = list(itertools.compress(tokens, is_word))
        assessment = Assessment(timing, spoken, start, is_by_line, self._parameters.confidence)

        timed_words = zip(timing.words, self._word_ms[line.words], assessment.word_confidences)
        token_spans = []
        unit_spans = []
        for token, is_spoken, (start_ms, end_ms) in zip(tokens, is_word, extents[line.tokens]):
            confidence = 0.0
            if is_spoken:
                word, unit_ms, confidence = next(timed_words)
                labels = self._pronouncer.labels(token, word.spelling)
                unit_spans += _unit_spans(labels, unit_ms, start_ms, end_ms, confidence)
            token_spans.append(Span(token, start_ms / 1000, end_ms / 1000, confidence))
        unit_tier = PHONES if self._pronouncer.gives_phones else LETTERS
        return Alignment({WORDS: token_spans, unit_tier: unit_spans}, assessment.confidence, assessment.reason)

    def _unexplained_beside(self, lines: Sequence[_ResultLine]) -> list[list[Interval]]:
        """For each line, the untranscribed speech after it. The first line also has what comes before it."""
        unexplained: list[list[Interval]] = [[] for _ in lines]
        edges = [0, *(edge for line in lines for edge in self._timing.extent(line.words)), self._clock.frame_count]
        for number, (start, stop) in enumerate(np.reshape(edges, (-1, 2))):
            frames, seconds = self._sound_between(start, stop)
            if seconds >= self._parameters.lines.unexplained_seconds:
                start_ms, end_ms = self._clock.extent_ms(frames)
                unexplained[max(0, number - 1)].append(Interval(start_ms / 1000, end_ms / 1000))
        return unexplained

    def _with_margins(self, alignments: Sequence[Alignment]) -> list[Interval]:
        """Each line's words with a margin. Neighbours meet in the middle of a short pause."""
        margin = self._parameters.lines.margin_seconds
        starts = np.array([alignment.words[0].start for alignment in alignments])
        ends = np.array([alignment.words[-1].end for alignment in alignments])
        middles = np.r_[self._clock.first_ms / 1000, (ends[:-1] + starts[1:]) / 2, self._clock.last_ms / 1000]
        starts = np.maximum(starts - margin, middles[:-1]).round(3)
        ends = np.minimum(ends + margin, middles[1:]).round(3)
        return list(map(Interval, starts.tolist(), ends.tolist()))


def _unit_spans(labels: Labels, unit_ms: list[int], start: int, end: int, confidence: float) -> list[Span]:
    """The spans that fill a word from `start` to `end`, in ms.

    Silent letters share the time of the letter before them, or at the word's start that of the letter after them.
    """
    counts = np.array([count for _, count in labels])
    sounded = np.flatnonzero(counts)
    inner = np.take(unit_ms, counts.cumsum()[sounded[:-1]]).clip(start, end)
    edges = np.interp(np.arange(len(labels) + 1), [0, *sounded[1:], len(labels)], [start, *inner, end])
    pairs = itertools.pairwise((edges.round() / 1000).tolist())
    return [Span(label, *pair, confidence) for (label, _), pair in zip(labels, pairs)]
