"""Divides timed words into subtitles that can be read in the time that they show."""

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from segtrain.base.records import Span
from segtrain.core.scripts import is_unspaced

LINE_COLUMNS = 42
LONGEST_SECONDS = 7
_SHORTEST_SECONDS = 1
_COLUMNS_A_SECOND = 17
_PAUSE_SECONDS = 1  # A longer one always ends a cue.

# What a place to break is worth, against 1 for halving the text.
_SENTENCE_END = 1.0
_CLAUSE_END = 0.5
_PAUSE_A_SECOND = 2.0

_SENTENCE_MARKS = tuple(".!?…。！？؟।።")
_CLAUSE_MARKS = tuple(",;:—，、；：،")
_CLOSING = "\"'’”»)]」』"


@dataclass
class Cue:
    start: float
    end: float
    lines: list[str]
    speaker: str


def cues_of(utterances: Sequence[tuple[str, Sequence[Span]]], label_columns: int = 0) -> list[Cue]:
    """From each utterance's speaker and words, in the order of time. `label_columns` stay free for a name."""
    cues = []
    for speaker, words in utterances:
        for run in _between_pauses(words):
            for part in _fitting(run, label_columns):
                cues.append(Cue(part[0].start, part[-1].end, _lines(part, label_columns), speaker))
    cues.sort(key=lambda cue: cue.start)
    for cue, following in itertools.zip_longest(cues, cues[1:]):
        reading_seconds = max(_SHORTEST_SECONDS, _columns("".join(cue.lines)) / _COLUMNS_A_SECOND)
        wanted_end = cue.start + reading_seconds
        cue.end = max(cue.end, min(wanted_end, following.start) if following else wanted_end)
    return cues


def _between_pauses(words: Sequence[Span]) -> Iterator[Sequence[Span]]:
    cuts = [number for number in range(1, len(words)) if words[number].start - words[number - 1].end > _PAUSE_SECONDS]
    return (words[first:stop] for first, stop in itertools.pairwise([0, *cuts, len(words)]) if first < stop)


def _fitting(words: Sequence[Span], label_columns: int) -> Iterator[Sequence[Span]]:
    waiting = [words]
    while waiting:
        part = waiting.pop()
        is_brief = part[-1].end - part[0].start <= LONGEST_SECONDS
        if len(part) == 1 or (is_brief and _lines(part, label_columns)):
            yield part
        else:
            cut = _breaks(part)[0]
            waiting += [part[cut:], part[:cut]]


def _lines(words: Sequence[Span], label_columns: int) -> list[str]:
    """One or two, or none if the words do not fit."""
    text = _joined(words)
    if len(words) == 1 or label_columns + _columns(text) <= LINE_COLUMNS:
        return [text]
    for cut in _breaks(words):
        first, second = _joined(words[:cut]), _joined(words[cut:])
        if max(label_columns + _columns(first), _columns(second)) <= LINE_COLUMNS:
            return [first, second]
    return []


def _breaks(words: Sequence[Span]) -> list[int]:
    """The numbers of the words that could begin a new line or cue, the best first."""
    columns_before = list(itertools.accumulate((_columns(word.label) + 1 for word in words), initial=0))

    def worth(number: int) -> float:
        before = words[number - 1]
        share = columns_before[number] / columns_before[-1]
        value = 2 * min(share, 1 - share) + _PAUSE_A_SECOND * (words[number].start - before.end)
        label = before.label.rstrip(_CLOSING)
        if label.endswith(_SENTENCE_MARKS):
            value += _SENTENCE_END
        elif label.endswith(_CLAUSE_MARKS):
            value += _CLAUSE_END
        is_bare_punctuation = not any(map(str.isalnum, words[number].label))
        return -1 if is_bare_punctuation else value

    return sorted(range(1, len(words)), key=worth, reverse=True)


def _joined(words: Sequence[Span]) -> str:
    text = words[0].label
    for before, word in itertools.pairwise(words):
        space = "" if is_unspaced(before.label) and is_unspaced(word.label) else " "
        text += space + word.label
    return " ".join(text.split())


def _columns(text: str) -> int:
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)
