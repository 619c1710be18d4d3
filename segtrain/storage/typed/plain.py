"""A transcript of plain lines, whose header, time stamps, line numbers and speakers' labels are not said."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.base.settings import CorpusSettings
from segtrain.storage.account import LABELS, Account
from segtrain.storage.typed import header, label_forms, labels
from segtrain.storage.typed.header import RULER
from segtrain.storage.typed.labels import STAMP
from segtrain.storage.typed.rows import Row

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,:-]\d{1,3})?"
_RANGE = rf"{_CLOCK}(?: ?(?:-+>?|–) ?{_CLOCK})?"
_SURE_STAMP = re.compile(rf"[\[(<{{#] ?{_RANGE} ?[\])>}}#]|(?<!\S)(?=\d\d?:\d\d:\d\d){_RANGE}(?!\S)")
# "10:30" may be said, so it is a stamp only where lines begin with one, or beside a lone label.
_LEADING_STAMP = re.compile(rf"^\s*{_RANGE}(?!\S)")
_STAMP_AFTER_NAME = re.compile(rf"^(\s*\S+(?: \S+){{0,2}})(?:  +|\t){_CLOCK}\s*$")
_LINE_NUMBER = re.compile(r"\s*\(?(\d{1,5})[.):]?\s")
_FEWEST_FOR_A_HABIT = 3
_NEARLY_ALL = 0.8


def parse(text: str, name: str, settings: CorpusSettings, account: Account) -> list[Row]:
    lines = text.replace("\ufeff", "").split("\n")
    header_length = settings.header_lines or 0
    if settings.verbatim or settings.one_word:
        rows = list(map(Row, lines[header_length:]))
    else:
        marked = _without_numbers(_with_stamps_marked(lines, account), account)
        marked = label_forms.with_colons(marked, settings.speakers)  # The header ends where the labels begin.
        if settings.header_lines is None:
            header_length = header.length_of(marked, settings.speakers)
        said = [Row(line) for line in marked[header_length:] if not RULER.fullmatch(line)]
        rows = with_speakers(said, settings, account)
    _tell_header(lines[:header_length], name, settings, account)
    return [replace(row, text=row.text.replace(STAMP, " ")) if STAMP in row.text else row for row in rows]


def _tell_header(lines: list[str], name: str, settings: CorpusSettings, account: Account) -> None:
    lines = [line.strip() for line in lines if line.strip() and not RULER.fullmatch(line)]
    account.note("header, not speech (corpus.header_lines sets its length)", *map(repr, lines))
    unsure = [repr(line) for line in lines if header.may_be_said(line)]
    if unsure and settings.header_lines is None:
        remedy = "give the header's number of lines, or 0, with --set corpus.header_lines=N"
        account.guess(Path(name), "its first lines were taken as a header, but may be speech", remedy, unsure)


def with_speakers(rows: Sequence[Row], settings: CorpusSettings, account: Account) -> list[Row]:
    """A line without a label goes on with the speaker before it."""
    if settings.verbatim:
        return list(rows)
    texts = label_forms.with_colons([row.text for row in rows], settings.speakers)
    rows = label_forms.at_inner_labels([replace(row, text=text) for row, text in zip(rows, texts)], settings.speakers)
    speakers = labels.speakers_among([row.text for row in rows], settings.speakers)
    spoken = []
    found: dict[str, None] = {}
    speaker = ""
    for row in rows:
        if labelled := labels.split_off(row.text, speakers):
            speaker, said = labelled
            found[speaker] = None
            row = replace(row, text=said)
        speaker = row.speaker or speaker
        spoken.append(replace(row, speaker=speaker) if speaker else row)
    account.note(LABELS, *found)
    return spoken


def _with_stamps_marked(lines: list[str], account: Account) -> list[str]:
    def marked(match: re.Match[str]) -> str:
        account.note("time stamps, left out (corpus.verbatim=true keeps them)", match[0].strip())
        return STAMP

    def after_name(match: re.Match[str]) -> str:
        return match[1] + marked(match)

    if not any(":" in line for line in lines):
        return lines
    lines = [_STAMP_AFTER_NAME.sub(after_name, _SURE_STAMP.sub(marked, line)) for line in lines]
    is_habit = sum(1 for line in lines if _LEADING_STAMP.match(line)) >= _FEWEST_FOR_A_HABIT
    is_alone = [len(lines) > 2 and bool(_LEADING_STAMP.fullmatch(line.rstrip())) for line in lines]
    return [_LEADING_STAMP.sub(marked, line) if is_habit or alone else line for line, alone in zip(lines, is_alone)]


def _without_numbers(lines: list[str], account: Account) -> list[str]:
    matches = list(map(_LINE_NUMBER.match, lines))
    numbers = [int(match[1]) for match in matches if match]
    counting_on = 1 + sum(later == earlier + 1 for earlier, later in itertools.pairwise(numbers))
    if counting_on < max(_FEWEST_FOR_A_HABIT, _NEARLY_ALL * len(numbers), sum(map(bool, map(str.strip, lines))) / 2):
        return lines
    account.note("line numbers, left out (corpus.verbatim=true keeps them)", f"{numbers[0]} to {numbers[-1]}")
    return [line[match.end() :] if match else line for line, match in zip(lines, matches)]
