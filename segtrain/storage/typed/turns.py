"""A table of one recording's turns: Audacity's labels, FAVE's transcripts, or what ELAN and Praat export."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import CorpusSettings
from segtrain.storage.account import Account, listed
from segtrain.storage.formats.table import find_columns, split_rows
from segtrain.storage.typed.columns import Cells, Columns, by_content, cell, is_time, is_timed, number, values_in
from segtrain.storage.typed.rows import Row

_SEPARATORS = "\t;,"
# Prose has commas and semicolons too, so there two times with decimals must stand side by side.
_TWO_TIMES = {
    ";": re.compile(r"(^|;)[\d:]+[.,]\d+;[\d:]+[.,]\d+;", re.MULTILINE),
    ",": re.compile(r"(^|,)[\d:]+\.\d+,[\d:]+\.\d+,", re.MULTILINE),
}
_HEADER_WITHIN_LINES = 30
_LONGEST_USUAL_TURN_SECONDS = 200  # Whole numbers that give more are milliseconds.
_FREQUENCY_ROW = "\\"  # Audacity adds one below a label that has a frequency range.
_NAME_THE_COLUMNS = "if that is speech, move it into the text's column, or add a header row with start, end and text"


def fits(text: str, name: str) -> bool:
    return bool(_under_header(text, name) or _without_header(text, name))


def parse(text: str, name: str, settings: CorpusSettings, account: Account) -> list[Row]:
    """Empty if it is no such table."""
    found = _under_header(text, name) or _without_header(text, name)
    if found is None:
        return []
    columns, table = found
    header = list(itertools.takewhile(lambda cells: not _has_a_time(cells, columns), table))
    account.note("header, not speech", *(repr(" ".join(cells)) for cells in header))
    table = table[len(header) :]
    _tell_columns(table, columns, name, account)
    if len(columns.texts) > 1:
        table = _a_row_for_each_text(table, columns, header[-1] if header else [])
        columns = Columns(start=1, end=2, texts=[3], speaker=0, unread=[])

    timed = [cells for cells in table if is_timed(cells, columns.start, columns.end)]
    unit = _seconds_a_unit(timed, columns)
    table = _of_chosen_tiers(table, timed, columns, name, settings, account)
    return [_row_of(cells, columns, unit) for cells in table]


def _has_a_time(cells: Cells, columns: Columns) -> bool:
    return is_time(cells, columns.start) or is_time(cells, columns.end)


def _row_of(cells: Cells, columns: Columns, unit: float) -> Row:
    (text_column,) = columns.texts
    said = cell(cells, text_column)
    speaker = cell(cells, columns.speaker)
    if not is_timed(cells, columns.start, columns.end):
        return Row(said or cells[-1], speaker if len(cells) > 1 else "")
    start = unit * number(cells[columns.start])
    end = unit * number(cells[columns.end])
    return Row(said, speaker, start, end) if start < end else Row(said, speaker)


def _tell_columns(table: Sequence[Cells], columns: Columns, name: str, account: Account) -> None:
    roles = [f"text in {column + 1}" for column in columns.texts]
    if columns.speaker is not None:
        roles.append(f"speaker in {columns.speaker + 1}")
    account.note("columns of turns", *roles)
    for column in columns.unread:
        if values := values_in(table, column):
            account.guess(Path(name), f"column {column + 1} was not read", _NAME_THE_COLUMNS, [repr(values[0])])


def _a_row_for_each_text(table: Sequence[Cells], columns: Columns, header: Cells) -> list[Cells]:
    """As speaker, start, end and text, from a table with a column for each speaker."""
    rows = []
    for cells in table:
        times = [cell(cells, columns.start), cell(cells, columns.end)]
        filled = [column for column in columns.texts if cell(cells, column)]
        rows += [[cell(header, column) or f"column {column + 1}", *times, cells[column]] for column in filled]
        if not filled and not is_timed(cells, columns.start, columns.end):
            rows.append([cells[-1]])
    return rows


def _under_header(text: str, name: str) -> tuple[Columns, list[Cells]] | None:
    lines = text.split("\n", _HEADER_WITHIN_LINES)
    for (position, line), separator in itertools.product(enumerate(lines[:_HEADER_WITHIN_LINES]), _SEPARATORS):
        names = [re.sub(r" - .*|\(.*\)", "", title) for title in line.split(separator)]
        roles = find_columns(names) if len(names) > 2 else {}
        if {"start", "end", "text"} <= roles.keys():
            tier = next((index for index, title in enumerate(names) if title.strip(' "').lower() == "tier"), None)
            table = _filled_rows("\n".join(lines[position + 1 :]), separator, name)
            unnamed = list(range(len(names), max(map(len, table), default=0)))
            return Columns(roles["start"], roles["end"], [roles["text"]], roles.get("speaker", tier), unnamed), table
    return None


def _without_header(text: str, name: str) -> tuple[Columns, list[Cells]] | None:
    separators = ["\t"] if "\t" in text else []
    line_count = sum(1 for line in text.split("\n") if line.strip())
    separators += [separator for separator, times in _TWO_TIMES.items() if len(times.findall(text)) > line_count / 2]
    for separator in separators:
        table = _filled_rows(text, separator, name)
        if columns := by_content(table):
            return columns, table
    return None


def _seconds_a_unit(timed: Sequence[Cells], columns: Columns) -> float:
    are_whole = all(cells[columns.start].isdigit() and cells[columns.end].isdigit() for cells in timed)
    lengths = [number(cells[columns.end]) - number(cells[columns.start]) for cells in timed]
    return 0.001 if are_whole and statistics.median(lengths or [0]) > _LONGEST_USUAL_TURN_SECONDS else 1


def _of_chosen_tiers(
    table: list[Cells],
    timed: Sequence[Cells],
    columns: Columns,
    name: str,
    settings: CorpusSettings,
    account: Account,
) -> list[Cells]:
    """An export may hold translations too, as further rows with the same times."""
    if columns.speaker is None:
        return table

    def names(cells: Cells) -> list[str]:
        return [cells[0], cell(cells, columns.speaker)]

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


def _filled_rows(text: str, separator: str, name: str) -> list[Cells]:
    rows = ([value.strip() for value in cells] for _, cells in split_rows(text, separator, name))
    return [cells for cells in rows if any(cells) and cells[0] != _FREQUENCY_ROW]
