"""A table of one recording's turns: Audacity's labels, FAVE's transcripts, or what ELAN and Praat export."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import CorpusSettings
from segtrain.storage.account import Account, listed
from segtrain.storage.formats.table import find_columns, split_rows
from segtrain.storage.typed.rows import Row

_TIME = re.compile(r"(\d{1,3}:){0,2}\d{1,9}([.,]\d+)?")
_SEPARATORS = "\t;,"
_HEADER_WITHIN_LINES = 30
_MOST_TIME_COLUMNS = 8
_NEARLY_ALL = 0.9
_LONGEST_USUAL_TURN_SECONDS = 200  # Whole numbers that give more are milliseconds.
_FREQUENCY_ROW = "\\"  # Audacity adds one below a label that has a frequency range.

_Cells = list[str]


class _Columns(NamedTuple):
    start: int
    end: int
    text: int
    speaker: int | None


def fits(text: str, name: str) -> bool:
    return bool(_under_header(text, name) or _without_header(text, name))


def parse(text: str, name: str, settings: CorpusSettings, account: Account) -> list[Row]:
    """Empty if it is no such table."""
    found = _under_header(text, name) or _without_header(text, name)
    if found is None:
        return []
    columns, table = found
    timed = [cells for cells in table if _is_time(cells, columns.start) and _is_time(cells, columns.end)]
    untimed_count = len(table) - len(timed)
    unit = _seconds_a_unit(timed, columns)
    table = _of_chosen_tiers(table, timed, columns, name, settings, account)
    first_timed = next((number for number, cells in enumerate(table) if _is_time(cells, columns.start)), 0)
    if untimed_count:
        account.note("header, not speech", *(" ".join(cells) for cells in table[:first_timed]))

    rows = []
    for cells in table[first_timed:]:
        speaker = _cell(cells, columns.speaker)
        if not (_is_time(cells, columns.start) and _is_time(cells, columns.end)):
            rows.append(Row(_cell(cells, columns.text) or cells[-1], speaker if len(cells) > 1 else ""))
            continue
        start, end = (unit * _number(cells[column]) for column in (columns.start, columns.end))
        said = _cell(cells, columns.text)
        rows.append(Row(said, speaker, start, end) if start < end else Row(said, speaker))
    return rows


def _under_header(text: str, name: str) -> tuple[_Columns, list[_Cells]] | None:
    lines = text.split("\n", _HEADER_WITHIN_LINES)
    for (number, line), separator in itertools.product(enumerate(lines[:_HEADER_WITHIN_LINES]), _SEPARATORS):
        names = [re.sub(r" - .*|\(.*\)", "", cell) for cell in line.split(separator)]
        roles = find_columns(names) if len(names) > 2 else {}
        if {"start", "end", "text"} <= roles.keys():
            tier = next((index for index, cell in enumerate(names) if cell.strip(' "').lower() == "tier"), None)
            columns = _Columns(roles["start"], roles["end"], roles["text"], roles.get("speaker", tier))
            return columns, _filled_rows("\n".join(lines[number + 1 :]), separator, name)
    return None


def _without_header(text: str, name: str) -> tuple[_Columns, list[_Cells]] | None:
    """The text is the last column that holds no times, and the speaker the last before it that holds anything."""
    table = _filled_rows(text, "\t", name) if "\t" in text else []
    timed = [cells for cells in table if sum(1 for cell in cells if _TIME.fullmatch(cell)) >= 2]
    if not timed or len(timed) < len(table) / 2:
        return None
    width = max(map(len, timed))
    time_columns = [
        column for column in range(width) if sum(_is_time(cells, column) for cells in timed) >= _NEARLY_ALL * len(timed)
    ]
    others = [column for column in range(width) if column not in time_columns]
    others = [column for column in others if any(_cell(cells, column) for cells in timed)]
    pairs = list(itertools.combinations(time_columns[:_MOST_TIME_COLUMNS], 2))
    if not pairs or not others:
        return None
    start, end = min(pairs, key=lambda pair: _misfit(timed, *pair))
    return _Columns(start, end, others[-1], others[-2] if len(others) > 1 else None), table


def _misfit(table: Sequence[_Cells], start: int, end: int) -> tuple[bool, float]:
    """A turn ends after it starts, and about where the next one starts."""
    times = [
        (_number(cells[start]), _number(cells[end]))
        for cells in table
        if _is_time(cells, start) and _is_time(cells, end)
    ]
    runs_forwards = sum(first < last for first, last in times) >= _NEARLY_ALL * len(times)
    pauses = [abs(later[0] - earlier[1]) for earlier, later in itertools.pairwise(times)]
    return not runs_forwards, statistics.median(pauses or [0])


def _seconds_a_unit(timed: Sequence[_Cells], columns: _Columns) -> float:
    are_whole = all(cells[columns.start].isdigit() and cells[columns.end].isdigit() for cells in timed)
    lengths = [_number(cells[columns.end]) - _number(cells[columns.start]) for cells in timed]
    return 0.001 if are_whole and statistics.median(lengths or [0]) > _LONGEST_USUAL_TURN_SECONDS else 1


def _of_chosen_tiers(
    table: list[_Cells],
    timed: Sequence[_Cells],
    columns: _Columns,
    name: str,
    settings: CorpusSettings,
    account: Account,
) -> list[_Cells]:
    """An export may hold translations too, as further rows with the same times."""
    if columns.speaker is None:
        return table

    def names(cells: _Cells) -> list[str]:
        return [cells[0], _cell(cells, columns.speaker)]

    chosen = [cells for cells in table if not set(settings.tiers).isdisjoint(names(cells))]
    if chosen:
        account.found_tiers.update(tier for cells in chosen for tier in names(cells) if tier in settings.tiers)
        return chosen
    stretches = Counter((cells[columns.start], cells[columns.end]) for cells in timed)
    if sum(count for count in stretches.values() if count > 1) > len(timed) / 2:
        tiers = dict.fromkeys(repr(names(cells)[1 if columns.start == 0 else 0]) for cells in timed)
        cause = f"its tiers {listed(tiers)} cover the same stretches"
        raise SegtrainError(f"{name}: {cause}; name those that hold the speech, with --tier")
    return table


def _filled_rows(text: str, separator: str, name: str) -> list[_Cells]:
    rows = ([cell.strip() for cell in cells] for _, cells in split_rows(text, separator, name))
    return [cells for cells in rows if any(cells) and cells[0] != _FREQUENCY_ROW]


def _cell(cells: _Cells, column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _is_time(cells: _Cells, column: int) -> bool:
    return bool(_TIME.fullmatch(_cell(cells, column)))


def _number(cell: str) -> float:
    """Also from `m:ss` or `h:mm:ss`."""
    parts = reversed(cell.replace(",", ".").split(":"))
    return sum(float(part) * 60**power for power, part in enumerate(parts))
