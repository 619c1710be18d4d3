"""The lines around a transcript that are not said. Each is judged on its own, and what may be speech stays."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

from segtrain.core import scripts
from segtrain.core.text import is_event
from segtrain.storage.typed.labels import Labels
from segtrain.storage.typed.openings import COLON, openings_of
from segtrain.storage.typed.rows import Row, ends_sentence

_REMARK = re.compile(r"\s*(#+ |# ?\w+:)")
_FRONT_MATTER = re.compile(r"\s*---\n\w+:.*?\n---\n", re.DOTALL)
_ABOUT_RECORDING = re.compile(
    r"\W*(audio|date|duration|file|filename|interview|language|length|location|notes|participants|place|project"
    r"|recorded|recording|session|setting|speakers|tape|title|topic|transcri\w+|venue)\b",
    re.IGNORECASE,
)
_MOST_LINES = 200
_MOST_TITLES = 3
_MOST_TITLE_WORDS = 14
_MOST_UNSPACED_CHARACTERS = 8


class Header(NamedTuple):
    rows: list[int]
    unsure: list[int]
    """Rows among or below them that stay speech, but may belong to it."""


class _TopLine(NamedTuple):
    key: str
    """Empty unless it is a field, such as `Date: 3 May`."""
    value: str

    @classmethod
    def of(cls, text: str) -> Self:
        field = openings_of(text).get(COLON)
        return cls(field.name, field.rest.strip()) if field and not field.name[0].islower() else cls("", text.strip())

    def is_known_field(self) -> bool:
        return bool(_ABOUT_RECORDING.match(self.key)) and not _has_digit(self.key)

    def is_known_title(self) -> bool:
        """Such as `Interview 7`."""
        is_about_recording = bool(_ABOUT_RECORDING.match(self.value)) and not self.value[0].islower()
        return not self.key and is_about_recording and is_caption(self.value)

    def is_name_or_date(self) -> bool:
        return is_caption(self.value) and (" " in self.value or _has_digit(self.value))

    def is_title(self) -> bool:
        """It has several words with capitals, unlike `Hello`, or a line in a script without them."""
        return not self.key and self.is_name_or_date() and self.value != self.value.lower()

    def may_be_said(self) -> bool:
        if self.key:
            return not self.is_known_field() and not is_caption(self.value)
        return ends_sentence(self.value) or len(self.value.split()) > _MOST_TITLE_WORDS


def is_caption(text: str) -> bool:
    """Whether it is written like a name, a date or a title, with most words capitalised, and not like speech."""
    words = re.findall(r"[^\s(]*\w\S*", re.sub(r"\(.*\)", "", text))
    is_long = len(words) > _MOST_TITLE_WORDS or (scripts.is_unspaced(text) and len(text) > _MOST_UNSPACED_CHARACTERS)
    return not is_long and not ends_sentence(text) and 2 * sum(word[0].islower() for word in words) < max(len(words), 1)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def front_matter_length(text: str) -> int:
    """The number of lines of a Markdown file's metadata, between two `---`."""
    block = _FRONT_MATTER.match(text)
    length = block[0].count("\n") if block else 0
    return length if length <= _MOST_LINES else 0


def header_of(rows: Sequence[Row], chosen_speakers: Sequence[str] | None) -> Header:
    """It lies above the first turn, and holds fields, remarks and titles."""
    labels = Labels(rows, chosen_speakers).by_row
    counts = Counter(label.key for label in labels.values())
    turns = {number for number, label in labels.items() if counts[label.key] > 1 or label.mark != COLON}
    lines = [_TopLine.of(row.text) for row in rows[:_MOST_LINES]]
    end = _end_of_metadata(rows, lines, turns, has_labels=bool(labels))
    header = {number for number in range(end) if not lines[number].may_be_said()}

    first_label = min((number for number in labels if number >= end), default=end)
    header.update(number for number, line in enumerate(lines[:first_label]) if line.is_title())
    for number, row in enumerate(rows[:_MOST_LINES]):
        if _REMARK.match(row.text) and number not in turns:
            header.add(number)
        elif number >= end and number not in header:
            break
    if len(header) == len(rows):
        return Header([], [])

    # `Ort: Bonn` may be a field or a turn, and so may `Host: Ana Ruiz` and `Ana: Hi Ben` in a block of their own.
    first_turn = min((number for number in turns if number >= end), default=first_label)
    unsure = {
        number for number, line in enumerate(lines[:first_turn]) if number not in labels or is_caption(line.value)
    }
    names = list(itertools.takewhile(lambda line: line.key and line.is_name_or_date(), lines))
    if 1 < len(names) < len(rows) and rows[1].continues and not rows[len(names)].continues:
        unsure.update(range(len(names)))
    unsure.update(range(end))
    return Header(sorted(header), [number for number in sorted(unsure - header) if not is_event(lines[number].value)])


def _end_of_metadata(rows: Sequence[Row], lines: Sequence[_TopLine], turns: Collection[int], has_labels: bool) -> int:
    """The number of rows down to the last that can only be a header's."""
    in_blocks = _in_blocks_of_fields(rows, lines, turns)
    end = 0
    title_count = 0
    for number, (line, below) in enumerate(zip(lines, rows[1:])):
        if title_count > _MOST_TITLES or (number in turns and number not in in_blocks):
            break
        is_set_apart = has_labels or not below.continues
        if number in in_blocks or line.is_known_field() or (line.is_known_title() and is_set_apart):
            end, title_count = number + 1, 0
        elif not line.key:
            title_count += 1
    return end


def _in_blocks_of_fields(rows: Sequence[Row], lines: Sequence[_TopLine], turns: Collection[int]) -> set[int]:
    """The lines of the paragraphs that describe the recording, in any language.

    In such a paragraph, `Interviewer: Ana Ruiz` says who speaks under that label.
    """
    starts = [number for number, row in enumerate(rows[:_MOST_LINES]) if not row.continues]
    in_blocks: set[int] = set()
    for start, stop in itertools.pairwise(starts):
        block = range(start, stop)
        if any(number in turns and not lines[number].is_name_or_date() for number in block):
            break
        fields = [lines[number] for number in block if lines[number].key and number not in turns]
        has_title = not lines[start].key and is_caption(lines[start].value)
        for field in fields:
            is_unlike_speech = is_caption(field.value) and (has_title or _has_digit(field.value))
            names_role = field.key.lower().startswith("interview") and field.is_name_or_date() and len(block) > 1
            if field.is_known_field() or is_unlike_speech or names_role:
                in_blocks.update(block[: max(number for number in block if lines[number].key) + 1 - start])
    return in_blocks


def may_end_with_footer(rows: Sequence[Row]) -> bool:
    """A service signs with its address. Below sentences with labels, a last paragraph that is neither is odd too."""
    if len(rows) <= 1:
        return False
    *turns, last = rows
    has_no_label = bool(last.speaker) and last.speaker == turns[-1].speaker
    is_set_apart = has_no_label and not last.continues and last.start is None
    is_unlike_turns = ends_sentence(turns[-1].text) and not ends_sentence(last.text) and not is_event(last.text.strip())
    return "://" in last.text or (is_set_apart and is_unlike_turns)
