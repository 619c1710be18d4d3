"""Builds the `Alignment`: a span for each token and each of its units, the mismatches, and the division into lines."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segtrain.aligner import doubts
from segtrain.aligner.clock import UtteranceClock
from segtrain.aligner.doubts import SaidWord
from segtrain.aligner.mismatches.unwritten import UnwrittenSpeech
from segtrain.aligner.parameters import Parameters
from segtrain.base.alignment import LETTERS, PHONES, WORDS, Alignment, joined
from segtrain.base.records import UNSAID, UNWRITTEN, Interval, Line, Mismatch, Span
from segtrain.corpus.segments import at_least_one_long
from segtrain.text.pronunciation import Labels, Pronouncer
from segtrain.text.tokens import is_event


class _ResultLine(NamedTuple):
    """What is judged and listed as one: a line of the transcript, or a stretch of a very long one."""

    tokens: range
    said: range
    """Among the words that are said. It is empty for a header or a footer."""
    speaker: str


class AlignmentBuilder:
    """Every word of the lines that is not among the `said` ones is unsaid."""

    def __init__(
        self,
        pronouncer: Pronouncer,
        lines: Sequence[Line],
        said: Sequence[SaidWord],
        unwritten: UnwrittenSpeech,
        clock: UtteranceClock,
        parameters: Parameters,
    ) -> None:
        self._pronouncer = pronouncer
        self._transcript = lines
        self._tokens = [token for line in lines for token in line.tokens]
        self._is_word = list(map(pronouncer.is_word, self._tokens))
        self._said = said
        self._said_by_token = {word.token: word for word in said}
        self._unwritten = unwritten
        self._clock = clock
        self._parameters = parameters

    def build(self, is_by_line: bool) -> Alignment:
        lines = self._lines() if is_by_line else [_ResultLine(range(len(self._tokens)), range(len(self._said)), "")]
        extents = self._token_extents(lines)
        if not is_by_line:
            speech = [one for gap in range(len(self._said) + 1) for one in self._unwritten.clear_in(self._gap(gap))]
            return self._alignment(lines[0], extents, speech, is_by_line)

        own_speech, unexplained = self._share_unwritten(lines)
        alignments = [self._alignment(line, extents, speech, is_by_line) for line, speech in zip(lines, own_speech)]
        places = zip(lines, self._with_margins(lines, alignments), unexplained)
        placed = [
            replace(alignment, start=start, end=end, speaker=line.speaker, unexplained=tuple(beside))
            for alignment, (line, (start, end), beside) in zip(alignments, places)
        ]
        return joined(placed)

    def _gap(self, following: int) -> tuple[int, int]:
        """The time before that said word, in ms. One more than the last has the time after it."""
        start = self._said[following - 1].edges_ms[-1] if following else self._clock.first_ms
        end = self._said[following].edges_ms[0] if following < len(self._said) else self._clock.last_ms
        return start, max(start, end)

    def _lines(self) -> list[_ResultLine]:
        """Each has a word. A line without any, such as a comment, joins the one before it, or else the first."""
        said_tokens = np.array([word.token for word in self._said], int)
        firsts: list[tuple[int, int, str]] = []
        first_token = 0
        for line in self._transcript:
            stop_token = first_token + len(line.tokens)
            if any(self._is_word[first_token:stop_token]):
                said = range(*np.searchsorted(said_tokens, [first_token, stop_token]).tolist())
                firsts.append((first_token if firsts else 0, said.start, line.speaker))
                firsts += [(self._said[word].token, word, line.speaker) for word in self._cuts_in_line(said)]
            first_token = stop_token
        firsts.append((len(self._tokens), len(self._said), ""))
        return [
            _ResultLine(range(token, stop_token), range(word, stop_word), speaker)
            for (token, word, speaker), (stop_token, stop_word, _) in itertools.pairwise(firsts)
        ]

    def _cuts_in_line(self, line: range) -> list[int]:
        """A long line is cut where its chunks meet, unless they are short and close."""
        parameters = self._parameters.lines

        def seconds(first: int, last: int) -> float:
            return (self._said[last].edges_ms[-1] - self._said[first].edges_ms[0]) / 1000

        if not line or seconds(line[0], line[-1]) <= parameters.longest_seconds:
            return []
        cuts = [line.start]
        for number in line[1:]:
            pause_start, pause_end = self._gap(number)
            is_apart = (pause_end - pause_start) / 1000 >= parameters.unexplained_seconds
            is_long_enough = seconds(cuts[-1], number - 1) >= parameters.shortest_seconds
            if self._said[number].timed.starts_chunk and (is_long_enough or is_apart):
                cuts.append(number)
        return cuts[1:]

    def _token_extents(self, lines: Sequence[_ResultLine]) -> list[list[int]]:
        """Each token's start and end, in ms. What is not said follows a word, or precedes a line's first."""
        extents: list[int] = []
        for line in lines:
            following = line.said.start
            end = self._start_of(line)
            for number in line.tokens:
                if word := self._said_by_token.get(number):
                    start, *_, end = word.edges_ms
                    following += 1
                else:
                    is_comment = not self._is_word[number] and is_event(self._tokens[number])
                    sound = self._unwritten.take_for_comment(self._gap(following)) if is_comment else None
                    start, end = sound or (end, end)
                extents += [start, end]
        # Every token gets a millisecond, since Praat allows no less.
        latest_start = max(self._clock.first_ms, self._clock.last_ms - len(self._tokens))
        return at_least_one_long(np.array(extents), latest_start).tolist()

    def _start_of(self, line: _ResultLine) -> int:
        """Where a line's first token goes if it has no sound. A line that is not said stands in the pause."""
        start, end = self._gap(line.said.start)
        has_word_after = line.said.start < len(self._said)
        stop_token = self._said[line.said.start].token if has_word_after else len(self._tokens)
        latest = max(start, end - (stop_token - line.tokens.start))
        if line.said:
            return latest
        margin = min(round(1000 * self._parameters.lines.margin_seconds), (latest - start) // 2)
        return latest - margin if has_word_after and not line.said.start else start + margin

    def _alignment(
        self, line: _ResultLine, extents: list[list[int]], unwritten: Sequence[Interval], is_by_line: bool
    ) -> Alignment:
        """The spans, the mismatches and the doubts of one of several lines, or of a whole utterance."""
        words: list[Span] = []
        units = []
        said = {}
        mismatches = [Mismatch(UNWRITTEN, *speech) for speech in unwritten]
        for position, number in enumerate(line.tokens):
            token, (start_ms, end_ms) = self._tokens[number], extents[number]
            word = self._said_by_token.get(number)
            words.append(Span(token, start_ms / 1000, end_ms / 1000, word.confidence if word else 0.0))
            if word:
                said[position] = word
                labels = self._pronouncer.labels(token, word.timed.spelling)
                units += _unit_spans(labels, word.edges_ms, start_ms, end_ms, word.confidence)
            elif self._is_word[number]:
                mismatches.append(Mismatch(UNSAID, start_ms / 1000, end_ms / 1000, position))
        mismatches.sort(key=lambda mismatch: mismatch.start)
        tiers = {WORDS: words, PHONES if self._pronouncer.gives_phones else LETTERS: units}
        return doubts.assessed(tiers, mismatches, said, is_by_line, self._parameters.confidence)

    def _share_unwritten(self, lines: Sequence[_ResultLine]) -> tuple[list[list[Interval]], list[list[Interval]]]:
        """For each line, its own unwritten speech, and the stretches after it. The first also has those before it.

        A few words that touch a line are missing from it. Other speech between two lines belongs to neither.
        """
        own: list[list[Interval]] = [[] for _ in lines]
        unexplained: list[list[Interval]] = [[] for _ in lines]
        line_of_word = [number for number, line in enumerate(lines) for _ in line.said]
        parameters = self._parameters.lines
        for following, (earlier, later) in enumerate(itertools.pairwise([None, *line_of_word, None])):
            gap = self._gap(following)
            if earlier is not None and earlier == later:
                own[earlier] += self._unwritten.clear_in(gap)
            elif stretch := self._unwritten.long_in(gap):
                unexplained[earlier or 0].append(stretch)
            else:
                for speech in self._unwritten.clear_in(gap):
                    distances = [(speech.start - gap[0] / 1000, earlier), (gap[1] / 1000 - speech.end, later)]
                    near = [
                        (far, line) for far, line in distances if line is not None and far < parameters.touching_seconds
                    ]
                    if near:
                        own[min(near)[1]].append(speech)
                    elif speech.end - speech.start >= parameters.shortest_remark_seconds:
                        unexplained[earlier or 0].append(speech)
        return own, unexplained

    def _with_margins(self, lines: Sequence[_ResultLine], alignments: Sequence[Alignment]) -> list[Interval]:
        """Each line's sound with a margin. Neighbours meet in the middle of a short pause, or at an unsaid line."""
        margin = self._parameters.lines.margin_seconds
        is_said = np.array([bool(line.said) for line in lines])
        starts = np.array(
            [min([one.words[0].start, *(speech.start for speech in one.unwritten)]) for one in alignments]
        )
        ends = np.array([max([one.words[-1].end, *(speech.end for speech in one.unwritten)]) for one in alignments])
        middles = np.select([~is_said[1:], ~is_said[:-1]], [starts[1:], ends[:-1]], (ends[:-1] + starts[1:]) / 2)
        middles = np.r_[self._clock.first_ms / 1000, middles, self._clock.last_ms / 1000]
        starts = np.maximum(starts - margin * is_said, middles[:-1]).round(3)
        ends = np.minimum(ends + margin * is_said, middles[1:]).round(3)
        return list(map(Interval, starts.tolist(), ends.tolist()))


def _unit_spans(labels: Labels, unit_ms: list[int], start: int, end: int, confidence: float) -> list[Span]:
    """The spans that fill a word from `start` to `end`, in ms.

    Silent letters share the time of the letter before them, or at the word's start that of the letter after them.
    """
    edges = [start]
    passed_units = 0
    for position, (_, count) in enumerate([*labels, ("", 1)]):
        is_end = position == len(labels)
        if is_end or (count and passed_units):
            earlier, later = edges[-1], end if is_end else min(max(start, unit_ms[passed_units]), end)
            sharing = position + 1 - len(edges)
            edges += [round(earlier + (later - earlier) / sharing * share) for share in range(1, sharing + 1)]
        passed_units += count
    pairs = itertools.pairwise(edges)
    return [Span(label, first / 1000, last / 1000, confidence) for (label, _), (first, last) in zip(labels, pairs)]
