"""Subtitles as a sequence, in which a cue may show again what the last one showed."""

import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from segtrain.base.read_report import ReadReport
from segtrain.text.transcripts.rows import Row, ends_sentence

_PHRASE_WORDS = 3  # Fewer may well be said twice.
_MOST_CARRIED_WORDS = 200
_TOUCHING_SECONDS = 0.05
_FEWEST_BILINGUAL_CUES = 3
_NEARLY_ALL = 0.8


class Cue(NamedTuple):
    start: float | None
    end: float | None
    lines: tuple[Row, ...]

    @property
    def words(self) -> list[tuple[str, str]]:
        """Each with its voice."""
        return [(line.speaker, word) for line in self.lines for word in line.words]

    def touches(self, later: "Cue") -> bool:
        return self.end is not None and later.start is not None and later.start - self.end <= _TOUCHING_SECONDS

    def after(self, word_count: int) -> "Cue":
        lines = []
        for line in self.lines:
            if word_count < len(line.words):
                lines.append(replace(line, text=" ".join(line.words[word_count:])) if word_count else line)
            word_count = max(0, word_count - len(line.words))
        return self._replace(lines=tuple(lines))


def said_once(cues: Sequence[Cue], name: str, report: ReadReport) -> list[Cue]:
    """Captions roll if most cues begin with the end of the last one. In other files, a repetition is said again.

    Two cues with the same text show nothing either way: `No.` may follow `No.`.
    """
    cues = list(dict.fromkeys(cues))  # A stream's segments each hold the cue that spans their join.
    pairs = list(itertools.pairwise(cues))
    carried = [_carried_words(*pair) for pair in pairs]
    changes = [count for count, (last, cue) in zip(carried, pairs) if last.lines and cue.lines not in ((), last.lines)]
    rolled = list(filter(None, changes))
    if rolled and len(rolled) >= len(changes) / 2 and max(sum(rolled), *carried) >= _PHRASE_WORDS:
        report.note("rolling captions, whose repeated text is said once", Path(name).name)
        cues[1:] = [cue.after(count) for cue, count in zip(cues[1:], carried)]
    else:
        longer = [cue for count, (last, cue) in zip(carried, pairs) if _adds_line(last, cue, count)]
        if longer:
            cause = "some cues begin with the last one's text, which was read as said twice"
            report.guess(Path(name), cause, "if it is said once, remove it", [repr(longer[0].lines[0].text)])
    return [cue for cue in cues if cue.lines]


def _carried_words(last: Cue, cue: Cue) -> int:
    """The length of the longest end of the last cue with which this one begins: whole lines, or else a phrase."""
    if last.lines == cue.lines and not last.touches(cue):
        return 0
    earlier, later = last.words, cue.words
    whole_lines = set(itertools.accumulate(len(line.words) for line in reversed(last.lines)))
    for count in range(min(len(earlier), len(later), _MOST_CARRIED_WORDS), 0, -1):
        if (count in whole_lines or count >= _PHRASE_WORDS) and earlier[-count:] == later[:count]:
            return count
    return 0


def _adds_line(last: Cue, cue: Cue, carried: int) -> bool:
    keeps_line = len(cue.lines) > 1 and last.lines[-1:] == cue.lines[:1]
    return keeps_line and carried >= _PHRASE_WORDS and last.touches(cue)


def seem_bilingual(cues: Sequence[Cue]) -> bool:
    """One text wraps in mid-sentence. Two end their sentences together, or are in two scripts."""
    parallel = [cue for cue in cues if len(cue.lines) == 2 and _are_parallel(*cue.lines)]
    return len(parallel) >= max(_FEWEST_BILINGUAL_CUES, _NEARLY_ALL * len(cues))


def _are_parallel(first: Row, second: Row) -> bool:
    is_dialogue = (
        first.speaker != second.speaker or second.text.lstrip().startswith(("-", "–", ">>")) or ":" in second.text
    )
    both_end = ends_sentence(first.text) and ends_sentence(second.text)
    return not is_dialogue and (both_end or _scripts_of(first.text).isdisjoint(_scripts_of(second.text)))


def _scripts_of(text: str) -> set[str]:
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in set(text) if letter.isalpha()}
