"""Finds text that subtitles show twice and nobody says twice: rolling captions, and translations."""

import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from segtrain.base.read_report import ReadReport
from segtrain.text.transcripts.rows import FEWEST_FOR_A_PATTERN, Row, ends_sentence

_PHRASE_WORDS = 3  # Fewer words than this may well be said twice.
_MOST_CARRIED_WORDS = 200
_TOUCHING_SECONDS = 0.05
_NEARLY_ALL = 0.8


class Cue(NamedTuple):
    start: float | None
    end: float | None
    lines: tuple[Row, ...]

    @property
    def words(self) -> list[tuple[str, str]]:
        """Each word with its speaker."""
        return [(line.speaker, word) for line in self.lines for word in line.words]

    def touches(self, later: "Cue") -> bool:
        return self.end is not None and later.start is not None and later.start - self.end <= _TOUCHING_SECONDS

    def without_first(self, word_count: int) -> "Cue":
        lines = []
        for line in self.lines:
            if word_count < len(line.words):
                lines.append(replace(line, text=" ".join(line.words[word_count:])) if word_count else line)
            word_count = max(0, word_count - len(line.words))
        return self._replace(lines=tuple(lines))


def said_once(cues: Sequence[Cue], name: str, report: ReadReport) -> list[Cue]:
    """Removes the text that each cue carries over, if most cues begin with the end of the previous one."""
    cues = list(dict.fromkeys(cues))  # A stream's segments each hold the cue that spans their join.
    pairs = list(itertools.pairwise(cues))
    carried = [_carried_words(*pair) for pair in pairs]
    # Two cues with the same text are no evidence either way, since `No.` may follow `No.`.
    evidence = [
        count
        for count, (previous, cue) in zip(carried, pairs)
        if previous.lines and cue.lines not in ((), previous.lines)
    ]
    rolled = list(filter(None, evidence))
    if rolled and len(rolled) >= len(evidence) / 2 and max(sum(rolled), *carried) >= _PHRASE_WORDS:
        report.note("rolling captions, whose repeated text is said once", Path(name).name)
        cues[1:] = [cue.without_first(count) for cue, count in zip(cues[1:], carried)]
    else:
        longer = [cue for count, (previous, cue) in zip(carried, pairs) if _adds_line(previous, cue, count)]
        if longer:
            cause = "some cues begin with the last one's text, which was read as said twice"
            report.guess(Path(name), cause, "if it is said once, remove it", [repr(longer[0].lines[0].text)])
    return [cue for cue in cues if cue.lines]


def _carried_words(previous: Cue, cue: Cue) -> int:
    """Counts the words at the end of the previous cue with which this one begins. They must be lines or a phrase."""
    if previous.lines == cue.lines and not previous.touches(cue):
        return 0
    earlier, later = previous.words, cue.words
    line_starts = set(itertools.accumulate(len(line.words) for line in reversed(previous.lines)))
    for count in range(min(len(earlier), len(later), _MOST_CARRIED_WORDS), 0, -1):
        if (count in line_starts or count >= _PHRASE_WORDS) and earlier[-count:] == later[:count]:
            return count
    return 0


def _adds_line(previous: Cue, cue: Cue, carried: int) -> bool:
    keeps_line = len(cue.lines) > 1 and previous.lines[-1:] == cue.lines[:1]
    return keeps_line and carried >= _PHRASE_WORDS and previous.touches(cue)


def seem_bilingual(cues: Sequence[Cue]) -> bool:
    """Whether nearly every cue has two lines that both end a sentence or are in two scripts, unlike wrapped text."""
    parallel = [cue for cue in cues if len(cue.lines) == 2 and _are_parallel(*cue.lines)]
    return len(parallel) >= max(FEWEST_FOR_A_PATTERN, _NEARLY_ALL * len(cues))


def _are_parallel(first: Row, second: Row) -> bool:
    is_dialogue = (
        first.speaker != second.speaker or second.text.lstrip().startswith(("-", "–", ">>")) or ":" in second.text
    )
    both_end = ends_sentence(first.text) and ends_sentence(second.text)
    return not is_dialogue and (both_end or _scripts_of(first.text).isdisjoint(_scripts_of(second.text)))


def _scripts_of(text: str) -> set[str]:
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in set(text) if letter.isalpha()}
