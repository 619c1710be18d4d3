"""A transcript of plain lines, whose header, time stamps, line numbers and speakers' labels are not said."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from segtrain.base.settings import CorpusSettings
from segtrain.storage.account import Account
from segtrain.storage.typed import header
from segtrain.storage.typed.rows import Row, between_spaces
from segtrain.storage.typed.speakers import with_speakers
from segtrain.storage.typed.stamps import ANY_STAMP, without_stamps

_RULER = re.compile(r"\s*[-=*_#~]{3,}\s*")
_LINE_NUMBER = re.compile(r"\s*\(?(\d{1,5})[.):]?\s")
_HEADER = "header, not speech (corpus.header_lines sets its length)"
_FEWEST_FOR_A_HABIT = 3
_NEARLY_ALL = 0.8


def parse(text: str, name: str, settings: CorpusSettings, account: Account) -> list[Row]:
    lines = text.replace("\ufeff", "").split("\n")
    is_taken_as_typed = settings.verbatim or settings.one_word
    header_length = settings.header_lines or 0
    if settings.header_lines is None and not is_taken_as_typed:
        header_length = header.front_matter_length("\n".join(lines))
    account.note(_HEADER, *(repr(row.text.strip()) for row in _rows(lines[:header_length])))
    if is_taken_as_typed:
        return list(map(Row, lines[header_length:]))
    rows = _rows(_without_numbers(lines[header_length:], account))
    if settings.header_lines is None:
        rows = _without_header(rows, name, settings, account)
    return without_stamps(with_speakers(rows, name, settings, account), account)


def _rows(lines: Sequence[str]) -> list[Row]:
    """Blank lines and rulers only divide paragraphs."""
    has_text = [bool(between_spaces(line)) and not _RULER.fullmatch(line) for line in lines]
    rows: list[Row] = []
    for line, has_own, continues in zip(lines, has_text, [False, *has_text]):
        # A time stamp below a name belongs to that label.
        if continues and ANY_STAMP.fullmatch(line.strip()) and not rows[-1].continues and _may_be_name(rows[-1].text):
            rows[-1] = Row(f"{rows[-1].text}  {line}")
        elif has_own:
            rows.append(Row(line, continues=continues))
    return rows


def _may_be_name(line: str) -> bool:
    return line.istitle() and header.is_caption(line)


def _without_header(rows: list[Row], name: str, settings: CorpusSettings, account: Account) -> list[Row]:
    found = header.header_of(rows, settings.speakers)
    account.note(_HEADER, *(repr(rows[number].text.strip()) for number in found.rows))
    if found.unsure:
        cause = "some of its first lines were read as speech, but may be a header"
        remedy = "give the header's number of lines, or 0, with --set corpus.header_lines=N"
        account.guess(Path(name), cause, remedy, [repr(rows[number].text.strip()) for number in found.unsure])
    left_out = set(found.rows)
    return [row for number, row in enumerate(rows) if number not in left_out]


def _without_numbers(lines: list[str], account: Account) -> list[str]:
    matches = list(map(_LINE_NUMBER.match, lines))
    numbers = [int(match[1]) for match in matches if match]
    counting_on = 1 + sum(later == earlier + 1 for earlier, later in itertools.pairwise(numbers))
    if counting_on < max(_FEWEST_FOR_A_HABIT, _NEARLY_ALL * len(numbers), sum(map(bool, map(str.strip, lines))) / 2):
        return lines
    account.note("line numbers, left out (corpus.verbatim=true keeps them)", f"{numbers[0]} to {numbers[-1]}")
    return [line[match.end() :] if match else line for line, match in zip(lines, matches)]
