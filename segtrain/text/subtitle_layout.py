"""Divides timed words into subtitles that follow the sentences, and can be read in the time that they show."""

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from segtrain.base.records import Span
from segtrain.text.scripts import OPENING_CATEGORIES
from segtrain.text.sentences import Ending, endings_of

LINE_COLUMNS = 42
_LONGEST_SECONDS = 7
_SHORTEST_SECONDS = 1
_COLUMNS_A_SECOND = 17
_PAUSE_SECONDS = 1  # A longer pause always ends a cue.

# A break scores up to 1 for halving the text, and these for the punctuation and the pause before it.
_ENDING_SCORES = {Ending.ABBREVIATION: -1.0, Ending.NONE: 0.0, Ending.CLAUSE: 0.5, Ending.SENTENCE: 1.0}
_PAUSE_SCORE_A_SECOND = 2.0


@dataclass
class Cue:
    start: float
    end: float
    lines: list[str]
    speaker: str


class _Word(NamedTuple):
    text: str
    """With the space before it, if it has one."""
    start: float
    end: float
    ending: Ending


def cues_of(turns: Sequence[tuple[str, Sequence[Span]]], label_columns: int = 0) -> list[Cue]:
    """Lays out the cues for turns, each of which is a speaker and timed words, in the order of time.

    A word's label begins with the space before it, if it has one. `label_columns` stay free for the speaker's name.
    """
    cues = []
    for speaker, spans in turns:
        attached = _with_punctuation_attached(spans)
        words = [_Word(one.label, one.start, one.end, end) for one, end in zip(attached, endings_of(attached))]
        for sentence in _sentences(words, label_columns):
            for phrase in _split_to_fit(sentence, label_columns):
                cues.append(Cue(phrase[0].start, phrase[-1].end, _lines(phrase, label_columns), speaker))
    cues.sort(key=lambda cue: cue.start)
    for cue, following in itertools.zip_longest(cues, cues[1:]):
        reading_seconds = max(_SHORTEST_SECONDS, _columns("".join(cue.lines)) / _COLUMNS_A_SECOND)
        wanted_end = cue.start + reading_seconds
        cue.end = max(cue.end, min(wanted_end, following.start) if following else wanted_end)
    return cues


def _with_punctuation_attached(spans: Sequence[Span]) -> list[Span]:
    """Attaches a lone `!` to the word before it, and a lone `«` to the next. The words keep their own times."""
    words: list[Span] = []
    opening = ""
    for span in spans:
        marks = [unicodedata.category(character) for character in span.label.strip()]
        if not all(mark.startswith("P") for mark in marks):
            words.append(replace(span, label=opening + span.label))
            opening = ""
        elif opening or not words or (marks and marks[-1] in OPENING_CATEGORIES):
            opening += span.label
        else:
            words[-1] = replace(words[-1], label=words[-1].label + span.label)
    if opening and words:
        words[-1] = replace(words[-1], label=words[-1].label + opening)
    return words


def _sentences(words: Sequence[_Word], label_columns: int) -> Iterator[Sequence[_Word]]:
    """Splits at sentences' ends and long pauses. A sentence too brief to read joins the next, if both fit in a cue."""
    stops = [number for number in range(1, len(words)) if _ends_cue(words[number - 1], words[number])]
    first = 0
    for stop, next_stop in itertools.pairwise([*stops, len(words)]):
        is_too_brief = words[stop].start - words[first].start < _SHORTEST_SECONDS
        if not (is_too_brief and _fits(words[first:next_stop], label_columns)):
            yield words[first:stop]
            first = stop
    if words:
        yield words[first:]


def _ends_cue(word: _Word, following: _Word) -> bool:
    return word.ending is Ending.SENTENCE or following.start - word.end > _PAUSE_SECONDS


def _split_to_fit(words: Sequence[_Word], label_columns: int) -> list[Sequence[_Word]]:
    if len(words) == 1 or _fits(words, label_columns):
        return [words]
    cut = _breaks(words)[0]
    return _split_to_fit(words[:cut], label_columns) + _split_to_fit(words[cut:], label_columns)


def _fits(words: Sequence[_Word], label_columns: int) -> bool:
    return words[-1].end - words[0].start <= _LONGEST_SECONDS and bool(_lines(words, label_columns))


def _lines(words: Sequence[_Word], label_columns: int) -> list[str]:
    """Wraps the words into one or two lines, or gives none if they do not fit."""
    text = _joined(words)
    if len(words) == 1 or label_columns + _columns(text) <= LINE_COLUMNS:
        return [text]
    for cut in _breaks(words):
        first, second = _joined(words[:cut]), _joined(words[cut:])
        if max(label_columns + _columns(first), _columns(second)) <= LINE_COLUMNS:
            return [first, second]
    return []


def _breaks(words: Sequence[_Word]) -> list[int]:
    """Ranks the words that could begin a new line or cue, and gives their numbers, the best first."""
    columns_before = list(itertools.accumulate((_columns(word.text) for word in words), initial=0))

    def score(number: int) -> float:
        before = words[number - 1]
        share = columns_before[number] / max(1, columns_before[-1])
        pause = words[number].start - before.end
        return 2 * min(share, 1 - share) + _PAUSE_SCORE_A_SECOND * pause + _ENDING_SCORES[before.ending]

    return sorted(range(1, len(words)), key=score, reverse=True)


def _joined(words: Sequence[_Word]) -> str:
    return " ".join("".join(word.text for word in words).split())


def _columns(text: str) -> int:
    """Measures the text's width on screen, where a Chinese character takes two columns."""
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)
