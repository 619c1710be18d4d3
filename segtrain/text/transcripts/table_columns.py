"""Works out which columns of a table of turns hold the times, the text and the speaker."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from segtrain.text import scripts

_TIME = re.compile(r"[\[(]?((?:\d{1,3}:){0,2}\d{1,9}(?:[.,' \xa0\u202f]\d{3})*(?:[.,]\d+)?) ?s?[\])]?")
_GROUPS_BY_COMMAS = re.compile(r"^\d+\.\d+$|,\d{3}[.,]")
_MOST_COLUMNS = 200
_MOST_TIME_COLUMNS = 8
_MOST = 0.8
_NEARLY_ALL = 0.9
_MOST_NAME_WORDS = 4

Cells = list[str]


class Columns(NamedTuple):
    """The numbers of a table's columns, by what they hold."""

    start: int | None
    end: int | None
    duration: int | None
    texts: list[int]
    """There are several if each speaker has a column."""
    speaker: int | None
    unread: list[int]
    """Further columns that may hold speech."""


def cell(cells: Cells, column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def is_time(text: str) -> bool:
    return bool(_TIME.fullmatch(text))


def values_in(table: Sequence[Cells], column: int | None) -> list[str]:
    """Lists the column's cells that are not empty."""
    return [value for cells in table if (value := cell(cells, column))]


def times_in(table: Sequence[Cells], *columns: int | None) -> list[list[float | None]]:
    """Reads each row's times in these columns. `1,012` is a thousand only if other cells group their digits so."""
    typed = [[cell(cells, column) for column in columns] for cells in table]
    commas_group = any(_GROUPS_BY_COMMAS.search(value) for values in typed for value in values)
    return [[_number(value, commas_group) for value in values] for values in typed]


def _number(text: str, commas_group: bool) -> float | None:
    """Reads a plain number, `m:ss` or `h:mm:ss`."""
    time = _TIME.fullmatch(text)
    if time is None:
        return None
    *larger, seconds = re.sub(r"[^\d:.,]", "", time[1]).split(":")
    seconds = re.sub(r",(?=\d{3}\b)", "", seconds) if commas_group and not larger else seconds
    *groups, fraction = re.split("[.,]", seconds)
    seconds = f"{''.join(groups)}.{fraction}" if groups else fraction
    return sum(float(field) * 60**power for power, field in enumerate(reversed([*larger, seconds])))


def columns_of(table: Sequence[Cells], named: Mapping[str, int]) -> Columns | None:
    """Takes the columns that a header has `named`, and tells the others by their cells. None if none holds text."""
    width = max(map(len, table), default=0)
    if width > _MOST_COLUMNS:
        return None
    filled = [column for column in range(width) if values_in(table, column)]
    times = [column for column in filled if _holds_times(table, column) and column != named.get("text")]
    if "start" in named:
        start, end, duration = named.get("start"), named.get("end"), named.get("duration")
    else:
        start, end, duration = _time_columns(table, [column for column in times if column not in named.values()])
    others = [column for column in filled if column not in (*times, start, end, duration, named.get("speaker"))]
    texts = [named["text"]] if "text" in named else _text_columns(table, others, start)
    if not texts:
        return None

    rest = [column for column in others if column not in texts]
    names = [column for column in rest if _is_short(values_in(table, column))]
    names = [column for column in names if column < texts[0] or ("text" not in named and _holds_names(table, column))]
    before_text = [column for column in names if column < texts[0]]
    speaker = named.get("speaker", before_text[-1] if before_text else next(iter(names), None))
    return Columns(start, end, duration, texts, speaker, unread=[column for column in rest if column not in names])


def _holds_times(table: Sequence[Cells], column: int) -> bool:
    values = values_in(table, column)
    return sum(map(is_time, values)) >= _NEARLY_ALL * len(values) - (len(values) > 2)


def _time_columns(table: Sequence[Cells], times: list[int]) -> tuple[int | None, int | None, int | None]:
    """Picks the columns of the start, and of the end or else the duration, from those that hold numbers."""
    if times and values_in(table, times[0]) == [str(count + 1) for count in range(max(len(table), 2))]:
        times = times[1:]  # It counts the rows.
    pairs = list(itertools.combinations(times[:_MOST_TIME_COLUMNS], 2))
    if not pairs:
        return next(iter(times), None), None, None
    start, other = min(pairs, key=lambda pair: _misfit(table, *pair))
    runs_backwards, _ = _misfit(table, start, other)
    return (start, None, other) if runs_backwards else (start, other, None)


def _intervals(table: Sequence[Cells], start: int | None, end: int | None) -> list[tuple[float, float]]:
    return [(first, last) for first, last in times_in(table, start, end) if first is not None and last is not None]


def _misfit(table: Sequence[Cells], start: int, end: int) -> tuple[bool, float]:
    """Ranks two columns as start and end. Turns do not run backwards, and end about where the next one starts."""
    times = _intervals(table, start, end)
    runs_backwards = sum(first > last for first, last in times) >= len(times) / 2
    is_same_time = all(abs(last - first) < 1e-6 for first, last in times)  # ELAN can write each time in three ways.
    pauses = [abs(later[0] - earlier[1]) for earlier, later in itertools.pairwise(times)]
    return runs_backwards, float("inf") if is_same_time else statistics.median(pauses or [0])


def _text_columns(table: Sequence[Cells], others: list[int], start: int | None) -> list[int]:
    """Picks the first column after the times that holds no names, and any column that speaks where it is empty."""
    candidates = [column for column in others if start is None or column > start] or others
    prose = [column for column in candidates if not _holds_names(table, column)] or candidates[-1:]
    if not prose:
        return []
    fullest = max(len(values_in(table, column)) for column in prose)
    main = next(column for column in prose if len(values_in(table, column)) >= fullest / 2)
    return [column for column in prose if column == main or _fills_its_gaps(table, column, main)]


def _is_short(values: Sequence[str]) -> bool:
    return statistics.mean(len(value.split()) for value in values) <= _MOST_NAME_WORDS


def holds_speech(table: Sequence[Cells], columns: Columns) -> bool:
    """Tells a transcript from a table of measurements: its texts are sentences, or follow each other in time."""
    texts = values_in(table, columns.texts[0])
    if sum(" " in text or scripts.is_unspaced(text) for text in texts) >= len(texts) / 2 > 0:
        return True
    times = _intervals(table, columns.start, columns.end)
    overlaps = [start < later < (start + end) / 2 for (start, end), (later, _) in itertools.pairwise(times)]
    return sum(overlaps) < len(times) / 2


def _holds_names(table: Sequence[Cells], column: int) -> bool:
    """Whether the cells all end with a colon, or else are short, fill nearly every row, and recur or have capitals."""
    values = values_in(table, column)
    if all(value.endswith(":") for value in values):
        return True
    if len(values) < _NEARLY_ALL * len(table) or not _is_short(values):
        return False
    counts = Counter(values)
    are_names = [counts[value] > 1 or value.istitle() or value.isupper() for value in values]
    return sum(are_names) >= _MOST * len(values)


def _fills_its_gaps(table: Sequence[Cells], column: int, main: int) -> bool:
    beside = [cell(cells, main) for cells in table if cell(cells, column)]
    return beside.count("") > len(beside) / 2
