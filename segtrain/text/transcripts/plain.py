"""Reads a transcript of plain lines, and leaves out its header, time stamps, line numbers and speakers' labels."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from segtrain.base.read_report import ReadReport
from segtrain.base.settings import CorpusSettings
from segtrain.text.transcripts import header
from segtrain.text.transcripts.labels import SOME_TURNS, share_of_turns
from segtrain.text.transcripts.openings import STAMP, TIME
from segtrain.text.transcripts.rows import FEWEST_FOR_A_PATTERN, Row, between_spaces
from segtrain.text.transcripts.speakers import with_speakers

_LINE_NUMBER = re.compile(r"\s*\(?(\d{1,5})[.):]?\s")
_LEADING_TIME = re.compile(rf"\s*(?:{STAMP.pattern}|{TIME}):?(?!\S)\s*")
_NEARLY_ALL = 0.8


def parse(text: str, name: str, settings: CorpusSettings, report: ReadReport) -> list[Row]:
    lines = text.replace("\ufeff", "").split("\n")
    is_taken_as_typed = settings.verbatim or settings.one_word
    header_length = settings.header_lines
    if header_length is None:
        header_length = 0 if is_taken_as_typed else header.front_matter_length(lines)
    report.note(header.TOPIC, *(repr(row.text.strip()) for row in _rows(lines[:header_length])))
    if is_taken_as_typed:
        return list(map(Row, lines[header_length:]))
    rows = _rows(_without_line_numbers(lines[header_length:], report))
    if settings.header_lines is None:
        rows = header.without_header(rows, name, settings.speakers, report)
    return _without_stamps(with_speakers(rows, name, settings, report), report)


def _rows(lines: Sequence[str]) -> list[Row]:
    """Makes a row of each line that is not blank or a ruler. A time right below a name joins that name's row."""
    has_text = [bool("".join(between_spaces(line)).strip("-=*_#~")) for line in lines]
    rows: list[Row] = []
    for line, has_own, continues in zip(lines, has_text, [False, *has_text]):
        if continues and _LEADING_TIME.fullmatch(line) and not rows[-1].continues and rows[-1].text.istitle():
            rows[-1] = Row(f"{rows[-1].text} {line}")
        elif has_own:
            rows.append(Row(line, continues=continues))
    return rows


def _without_line_numbers(lines: list[str], report: ReadReport) -> list[str]:
    matches = list(map(_LINE_NUMBER.match, lines))
    numbers = [int(match[1]) for match in matches if match]
    consecutive_count = 1 + sum(later == earlier + 1 for earlier, later in itertools.pairwise(numbers))
    filled_count = sum(1 for line in lines if line.strip())
    if consecutive_count < max(FEWEST_FOR_A_PATTERN, _NEARLY_ALL * len(numbers), filled_count / 2):
        return lines
    report.note("line numbers, left out (corpus.verbatim=true keeps them)", f"{numbers[0]} to {numbers[-1]}")
    return [line[match.end() :] if match else line for line, match in zip(lines, matches)]


def _without_stamps(rows: Sequence[Row], report: ReadReport) -> list[Row]:
    """Removes time stamps. A bare `10:30` is one only if such times recur, on lines of their own or ahead of turns."""
    leading = {at: time[0] for at, row in enumerate(rows) if (time := _LEADING_TIME.match(row.text))}
    alone = {at for at in leading if leading[at] == rows[at].text}
    ahead = leading.keys() - alone
    opens_turns = len(ahead) >= FEWEST_FOR_A_PATTERN and share_of_turns(ahead, rows)[0] >= SOME_TURNS
    cleared = []
    for at, row in enumerate(rows):
        is_stamp = len(alone) > 1 if at in alone else opens_turns
        said = row.text.removeprefix(leading.get(at, "")) if is_stamp else row.text
        stamps = filter(None, [row.text.removesuffix(said).strip(), *STAMP.findall(said)])
        report.note("time stamps, left out (corpus.verbatim=true keeps them)", *stamps)
        cleared.append(replace(row, text=STAMP.sub(" ", said)))
    return cleared
