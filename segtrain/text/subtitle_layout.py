"""Divides timed words into subtitles that follow the sentences, and can be read in the time that they show."""

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from segtrain.base.records import Span
from segtrain.text.sentences import Ending, as_one_word, break_score, endings_of, with_punctuation
from segtrain.text.spacing import as_text

LINE_COLUMNS = 42
_LONGEST_SECONDS = 7
_SHORTEST_SECONDS = 1
_COLUMNS_A_SECOND = 17
_PAUSE_SECONDS = 1  # A longer pause always ends a cue.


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
    ends_sentence: bool


def cues_of(turns: Sequence[tuple[str, Sequence[Sequence[Span]]]], label_columns: int = 0) -> list[Cue]:
    """Lays out the cues for turns, each of which is a speaker and sentences of timed words, in the order of time.

    A word's label begins with the space before it, if it has one. `label_columns` stay free for the speaker's name.
    """
    cues = []
    for speaker, sentences in turns:
        for sentence in _sentences(_words_of(sentences), label_columns):
            for phrase in _split_to_fit(sentence, label_columns):
                cues.append(Cue(phrase[0].start, phrase[-1].end, _lines(phrase, label_columns), speaker))
    cues.sort(key=lambda cue: cue.start)
    for cue, following in itertools.zip_longest(cues, cues[1:]):
        reading_seconds = max(_SHORTEST_SECONDS, _columns("".join(cue.lines)) / _COLUMNS_A_SECOND)
        wanted_end = cue.start + reading_seconds
        cue.end = max(cue.end, min(wanted_end, following.start) if following else wanted_end)
    return cues


def _words_of(sentences: Sequence[Sequence[Span]]) -> list[_Word]:
    """The words with their bare punctuation attached."""
    by_sentence = [[as_one_word(sentence[group]) for group in with_punctuation(sentence)] for sentence in sentences]
    spans = list(itertools.chain.from_iterable(by_sentence))
    stops = set(itertools.accumulate(map(len, by_sentence)))
    return [
        _Word(span.label, span.start, span.end, ending, number in stops)
        for number, (span, ending) in enumerate(zip(spans, endings_of(spans)), 1)
    ]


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
    return word.ends_sentence or following.start - word.end > _PAUSE_SECONDS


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
        return break_score(before.ending, words[number].start - before.end, share)

    return sorted(range(1, len(words)), key=score, reverse=True)


def _joined(words: Sequence[_Word]) -> str:
    return as_text(word.text for word in words)


def _columns(text: str) -> int:
    """Measures the text's width on screen, where a Chinese character takes two columns."""
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)
