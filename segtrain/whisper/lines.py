"""Divides the words of a draft into lines: a sentence each, or a part of a long one."""

import bisect
import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from segtrain.base.alignment import WORDS, Alignment, distance
from segtrain.base.mismatches import mismatch_reasons
from segtrain.base.records import Mismatch, Span
from segtrain.text.sentences import Ending, endings_of, sentences_of
from segtrain.whisper.timing import TimedText

_LONGEST_SECONDS = 20
_CLAUSE_BONUS_SECONDS = 0.3  # As if the pause were so much longer.
_NEARBY_SECONDS = 1  # Sound without text that is further from every line belongs to none.


class _Word(NamedTuple):
    span: Span
    units: list[Span]
    typed: str


def lines_of(chunks: Sequence[TimedText]) -> list[Alignment]:
    """The lines of one speaker's chunks, in the order of time. Each reaches from its first sound to its last."""
    alignments = [(chunk.alignment, chunk) for chunk in chunks if chunk.alignment]
    lines = []
    for (language, unit_tier), group in itertools.groupby(
        alignments, lambda pair: (pair[0].language, pair[0].unit_tier)
    ):
        words = [word for alignment, chunk in group for word in _words_of(alignment, chunk)]
        for sentence in sentences_of([word.span for word in words]):
            lines += [_line(part, language, unit_tier) for part in _short_enough(words[sentence])]
    return _with_unwritten(lines, [speech for alignment, _ in alignments for speech in alignment.unwritten])


def _words_of(alignment: Alignment, chunk: TimedText) -> Iterator[_Word]:
    """A word is right only if Whisper has heard it right and the aligner has placed it well."""
    for word, units, token in zip(alignment.words, alignment.units_by_word(), chunk.tokens):
        confidence = round(word.confidence * token.probability, 3)
        with_confidence = [replace(span, confidence=confidence) for span in (word, *units)]
        yield _Word(with_confidence[0], with_confidence[1:], token.typed)


def _short_enough(words: Sequence[_Word]) -> list[Sequence[_Word]]:
    """Cuts a long sentence at its longest pauses, and rather after a clause."""
    spans = [word.span for word in words]
    places = [number for number in range(1, len(words)) if words[number].units]
    if spans[-1].end - spans[0].start <= _LONGEST_SECONDS or not places:
        return [words]
    endings = endings_of(spans)

    def merit(number: int) -> tuple[float, float]:
        bonus = _CLAUSE_BONUS_SECONDS * (endings[number - 1] is Ending.CLAUSE)
        return spans[number].start - spans[number - 1].end + bonus, -abs(number - len(words) / 2)

    middle = [number for number in places if len(words) <= 5 * number <= 4 * len(words)]
    cut = max(middle or places, key=merit)
    return _short_enough(words[:cut]) + _short_enough(words[cut:])


def _line(words: Sequence[_Word], language: str, unit_tier: str) -> Alignment:
    spans = [word.span for word in words]
    tiers = {WORDS: spans, unit_tier: [unit for word in words for unit in word.units]}
    confidence = statistics.fmean([word.span.confidence for word in words if word.span.confidence] or [0])
    has_spaces = all(word.typed.startswith(" ") for word in words[1:])
    typed = "" if has_spaces else "".join(word.typed for word in words).lstrip()
    line = Alignment(tiers, confidence, start=spans[0].start, end=spans[-1].end, language=language, typed=typed)
    return line.as_draft()


def nearest_line(lines: Sequence[Alignment], time: float) -> int:
    following = bisect.bisect(lines, time, key=lambda line: line.start)
    neighbours = range(max(0, following - 1), min(following + 1, len(lines)))
    return min(neighbours, key=lambda number: distance(lines[number], time))


def _with_unwritten(lines: list[Alignment], unwritten: Sequence[Mismatch]) -> list[Alignment]:
    for speech in unwritten:
        number = nearest_line(lines, (speech.start + speech.end) / 2)
        line = lines[number]
        if max(line.start - speech.end, speech.start - line.end) <= _NEARBY_SECONDS:
            start, end = min(line.start, speech.start), max(line.end, speech.end)
            lines[number] = replace(line, mismatches=(*line.mismatches, speech), start=start, end=end)
    return [
        line.with_reason("; ".join([*mismatch_reasons(line.mismatches, line.words), line.reason])) for line in lines
    ]
