"""Which columns of a table of turns hold the times, the text and the speaker, where no header names them."""

import itertools
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

_TIME = re.compile(r"(\d{1,3}:){0,2}\d{1,9}([.,]\d+)?")
_MOST_COLUMNS = 200
_MOST_TIME_COLUMNS = 8
_NEARLY_ALL = 0.9
_MOST_NAME_WORDS = 4
_FEWEST_TURNS_A_NAME = 3

Cells = list[str]


class Columns(NamedTuple):
    start: int
    end: int
    texts: list[int]
    """Several if each speaker has their own."""
    speaker: int | None
    unread: list[int]
    """Further ones that may hold speech."""


def cell(cells: Cells, column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def is_time(cells: Cells, column: int) -> bool:
    return bool(_TIME.fullmatch(cell(cells, column)))


def is_timed(cells: Cells, start: int, end: int) -> bool:
    return is_time(cells, start) and is_time(cells, end)


def values_in(table: Sequence[Cells], column: int) -> list[str]:
    return [value for cells in table if (value := cell(cells, column))]


def number(text: str) -> float:
    """Also from `m:ss` or `h:mm:ss`."""
    parts = reversed(text.replace(",", ".").split(":"))
    return sum(float(part) * 60**power for power, part in enumerate(parts))


def by_content(table: Sequence[Cells]) -> Columns | None:
    """None if it is no table of turns."""
    timed = [cells for cells in table if sum(1 for text in cells if _TIME.fullmatch(text)) >= 2]
    if not timed or len(timed) < len(table) / 2 or max(map(len, timed)) > _MOST_COLUMNS:
        return None
    every_column = range(max(map(len, timed)))
    times = [
        column for column in every_column if sum(is_time(cells, column) for cells in timed) >= _NEARLY_ALL * len(timed)
    ]
    others = [column for column in every_column if column not in times and values_in(timed, column)]
    pairs = list(itertools.combinations(times[:_MOST_TIME_COLUMNS], 2))
    if not pairs or not others:
        return None
    start, end = min(pairs, key=lambda pair: _misfit(timed, *pair))
    return _with_roles(timed, start, end, others)


def _misfit(table: Sequence[Cells], start: int, end: int) -> tuple[bool, float]:
    """A turn ends after it starts, and about where the next one starts."""
    timed = [cells for cells in table if is_timed(cells, start, end)]
    times = [(number(cells[start]), number(cells[end])) for cells in timed]
    runs_forwards = sum(first < last for first, last in times) >= _NEARLY_ALL * len(times)
    pauses = [abs(later[0] - earlier[1]) for earlier, later in itertools.pairwise(times)]
    return not runs_forwards, statistics.median(pauses or [0])


def _with_roles(table: Sequence[Cells], start: int, end: int, others: list[int]) -> Columns:
    """The text is the first column after the times that holds no names. A translation or a note would follow it."""
    candidates = [column for column in others if column > start] or others
    prose = [column for column in candidates if not _holds_names(table, column)] or candidates[-1:]
    fullest = max(len(values_in(table, column)) for column in prose)
    main = next(column for column in prose if len(values_in(table, column)) >= fullest / 2)
    texts = [column for column in prose if column == main or _fills_its_gaps(table, column, main)]

    rest = [column for column in others if column not in texts]
    names = [column for column in rest if column not in prose and _is_short(values_in(table, column))]
    before_text = [column for column in names if column < main]
    speaker = before_text[-1] if before_text else next(iter(names), None)
    return Columns(start, end, texts, speaker, unread=[column for column in rest if column not in names])


def _is_short(values: Sequence[str]) -> bool:
    return statistics.mean(len(value.split()) for value in values) <= _MOST_NAME_WORDS


def _holds_names(table: Sequence[Cells], column: int) -> bool:
    """In nearly every row, and they recur or are capitalised."""
    values = values_in(table, column)
    if len(values) < _NEARLY_ALL * len(table) or not _is_short(values):
        return False
    recur = len(values) >= _FEWEST_TURNS_A_NAME * len(set(values))
    return recur or all(value.istitle() or value.isupper() for value in values)


def _fills_its_gaps(table: Sequence[Cells], column: int, main: int) -> bool:
    beside = [cell(cells, main) for cells in table if cell(cells, column)]
    return beside.count("") > len(beside) / 2
