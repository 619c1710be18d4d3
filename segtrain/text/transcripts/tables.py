"""Reads a table of one recording's turns: Audacity's labels, FAVE's transcripts, a spreadsheet or ELAN's export."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import ReadReport, listed
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.tables import find_columns, split_rows
from segtrain.text.transcripts.rows import Row, ends_sentence
from segtrain.text.transcripts.table_columns import (
    Cells,
    Columns,
    cell,
    columns_of,
    holds_speech,
    is_time,
    times_in,
    values_in,
)

_SEPARATORS = "\t;,"
_TIMES_BETWEEN_SPACES = re.compile(r"(?:^|(?<=\S)[ \t]{2,})(\d+\.\d+) +(\d+\.\d+)(?: *\t| +)", re.MULTILINE)
_FURTHER_NAMES = {
    "text": ("words", "content", "utterance", "dialogue"),
    "speaker": ("tier", "name", "who"),
    "start": ("time", "timestamp", "timecode"),
}
"""Titles that name these columns in a table of turns, besides those that a corpus's table may have."""
_HEADER_WITHIN_LINES = 30
_NEARLY_ALL = 0.9
_LONGEST_USUAL_TURN_SECONDS = 200  # If integer times give longer turns, they are milliseconds.
_FREQUENCY_ROW = "\\"  # Audacity adds one below a label that has a frequency range.
_NAME_THE_COLUMNS = "if that is speech, move it into the text's column, or add a header row with start, end and text"


class _Table(NamedTuple):
    columns: Columns
    header: list[Cells]
    body: list[Cells]


def fits(text: str, name: str) -> bool:
    """Whether the text is a table of turns. A faulty table counts as one, so that `parse` can say what is wrong."""
    try:
        return _table_in(text, name) is not None
    except SegtrainError:
        return True


def parse(text: str, name: str, settings: CorpusSettings, report: ReadReport) -> list[Row]:
    """Gives a row for each turn, or no rows if the text is no table of turns."""
    titles = re.split(f"[{_SEPARATORS}]", text.partition("\n")[0])
    roles = _roles_of(titles)
    if len(roles) == len(titles) > 1 and "text" not in roles:
        cause = f"its header names {listed(titles)}, and no column holds speech"
        raise SegtrainError(f"{name}: {cause}; put what is said in a column called text")
    table = _table_in(text, name)
    if table is None:
        return []
    columns, header, body = table
    report.note("header, not speech", *(repr(" ".join(cells)) for cells in header))
    _report_columns(table, name, report)
    if len(columns.texts) == 1:
        body = _of_chosen_tiers(body, columns, name, settings, report)
    rows = []
    for cells, (start, end) in zip(body, _times_of(body, columns, name, report)):
        for column in columns.texts:
            speaker = cell(cells, columns.speaker).rstrip(":")
            if len(columns.texts) > 1:
                speaker = cell(header[-1] if header else [], column) or f"column {column + 1}"
            rows.append(Row(cell(cells, column), speaker, start, end))
        if len(cells) <= min(columns.texts) and start is None:  # A line of running text among the rows.
            rows.append(Row(cells[-1], cell(cells[:-1], columns.speaker)))
    return rows


def _table_in(text: str, name: str) -> _Table | None:
    text = text.replace("\ufeff", "")
    return _under_header(text, name) or _without_header(text, name)


def _under_header(text: str, name: str) -> _Table | None:
    """Finds a table below a header row, which must name two of the speaker, the start and the text."""
    lines = text.split("\n", _HEADER_WITHIN_LINES)
    for (position, line), separator in itertools.product(enumerate(lines[:_HEADER_WITHIN_LINES]), _SEPARATORS + "|"):
        titles = [title.strip(' "') for title in line.split(separator)]
        named = _roles_of(titles) if len(titles) > 1 else {}
        if len(named.keys() & {"speaker", "start", "text"}) < 2 or ends_sentence(line):
            continue
        body = _filled_rows("\n".join(lines[position + 1 :]), separator, name)
        body = _without_doubled_separators([titles, *body])[1:]
        columns = columns_of(body, named) if sum(len(cells) > 1 for cells in body) > len(body) / 2 else None
        if columns is None or not ("text" in named or holds_speech(body, columns)):
            continue
        if separator != "\t" and (wider := next((cells for cells in body if any(cells[len(titles) :])), None)):
            cause = f"the row {listed([separator.join(wider)])!r} has more cells than the header"
            raise SegtrainError(f"{name}: {cause}; put quotes around a text or a number with {separator!r} in it")
        unread = [column for column in columns.unread if "text" not in named or column >= len(titles)]
        above = [[title] for title in lines[:position] if title.strip()]
        return _Table(columns._replace(unread=unread), [*above, titles], body)
    return None


def _roles_of(titles: Cells) -> dict[str, int]:
    """Finds the columns that the titles name. A unit may follow a title, as in `start (s)`."""
    names = [re.sub(r" - .*|\(.*\)", "", title).strip().lower() for title in titles]
    further = {role: names.index(name) for role, known in _FURTHER_NAMES.items() for name in known if name in names}
    roles = further | find_columns(names)
    return {role: roles[role] for role in ("speaker", "start", "end", "duration", "text") if role in roles}


def _without_header(text: str, name: str) -> _Table | None:
    """Finds a table by its cells: most rows have two times, or nearly all have as many cells, with a name or a time."""
    line_count = sum(1 for line in text.split("\n") if line.strip())
    with_tabs, count = _TIMES_BETWEEN_SPACES.subn("\t\\1\t\\2\t", text)
    text = with_tabs if count > line_count / 2 else text
    for separator in _SEPARATORS:
        # In prose, a space follows a comma or a semicolon, unless that is inside a number.
        is_separator = re.compile("\t" if separator == "\t" else rf"(?<!\d){separator}\S|{separator}[^\s\d]").search
        if sum(1 for line in text.split("\n") if is_separator(line)) < line_count / 2:
            continue
        try:
            rows = _without_doubled_separators(_filled_rows(text, separator, name))
        except SegtrainError:  # Its quotation marks are those of prose.
            continue
        timed = [cells for cells in rows if sum(map(is_time, cells)) >= 2]
        table = _with_timed_rows(rows, timed) if len(timed) >= len(rows) / 2 else _with_even_rows(rows, separator)
        if table:
            return table
    return None


def _with_timed_rows(rows: list[Cells], timed: list[Cells]) -> _Table | None:
    """Makes a table of rows with two times. The rows above the first time or sentence are its header."""
    header = list(
        itertools.takewhile(lambda cells: not any(map(is_time, cells)) and not ends_sentence(cells[-1]), rows)
    )
    columns = columns_of(timed, {})
    return _Table(columns, header, rows[len(header) :]) if columns and holds_speech(timed, columns) else None


def _with_even_rows(rows: list[Cells], separator: str) -> _Table | None:
    """Makes a table of rows with as many cells. A single tab after a name or a clock time only marks a label."""
    ((width, count),) = Counter(map(len, rows)).most_common(1)
    columns = columns_of(rows, {}) if count >= max(2, _NEARLY_ALL * len(rows)) else None
    if columns is None or not holds_speech(rows, columns):
        return None
    names, starts = values_in(rows, columns.speaker), values_in(rows, columns.start)
    has_speakers = len(names) >= _NEARLY_ALL * len(rows) and 1 < len(set(names)) < len(names)
    has_seconds = len(starts) >= _NEARLY_ALL * len(rows) and not any(":" in time or time.isdigit() for time in starts)
    if not (has_speakers or has_seconds) or (separator == "\t" and width == 2 and not has_seconds):
        return None
    has_header = bool(starts and not is_time(starts[0])) or bool(_roles_of(rows[0]))
    return _Table(columns, rows[:has_header], rows[has_header:])


def _filled_rows(text: str, separator: str, name: str) -> list[Cells]:
    rows = ([value.strip() for value in cells] for _, cells in split_rows(text, separator, name))
    return [cells for cells in rows if any(cells) and cells[0] != _FREQUENCY_ROW]


def _without_doubled_separators(rows: list[Cells]) -> list[Cells]:
    """Drops the empty cells that doubled tabs leave, if some of the fullest rows do without them."""
    filled = [list(filter(None, cells)) for cells in rows]
    width = max(map(len, filled), default=0)
    if not any(len(cells) == len(values) == width for cells, values in zip(rows, filled)):
        return rows
    return [values if len(values) == width else cells for cells, values in zip(rows, filled)]


def _times_of(
    body: Sequence[Cells], columns: Columns, name: str, report: ReadReport
) -> list[tuple[float | None, float | None]]:
    """Reads each row's start and end in seconds. A point label has no end."""
    time_columns = columns.start, columns.end, columns.duration
    values = [value for column in time_columns for value in values_in(body, column)]
    unreadable = [value for value in values if not is_time(value) and any(map(str.isdigit, value))]
    if unreadable:
        remedy = "write them as seconds, or as h:mm:ss.sss"
        report.guess(Path(name), "some times cannot be read, and were not used", remedy, map(repr, unreadable))
    times = []
    for start, end, duration in times_in(body, *time_columns):
        if start is not None and end is None and duration is not None:
            end = start + duration
        times.append((start, end if start is not None and end is not None and start < end else None))

    starts = [start for start, _ in times if start is not None]
    lengths = [end - start for start, end in times if start is not None and end is not None]
    usual_length = statistics.median(
        lengths or [later - earlier for earlier, later in itertools.pairwise(starts)] or [0]
    )
    are_integers = all(time.is_integer() for time in starts + lengths) and not any(":" in value for value in values)
    unit = 1000 if are_integers and usual_length > _LONGEST_USUAL_TURN_SECONDS else 1
    return [(start and start / unit, end and round(end / unit, 6)) for start, end in times]


def _report_columns(table: _Table, name: str, report: ReadReport) -> None:
    columns, _, body = table
    roles = [f"text in {column + 1}" for column in columns.texts]
    if columns.speaker is not None:
        roles.append(f"speaker in {columns.speaker + 1}")
    report.note("columns of turns", *roles)
    for column in columns.unread:
        if values := values_in(body, column):
            report.guess(Path(name), f"column {column + 1} was not read", _NAME_THE_COLUMNS, [repr(values[0])])
    first = body[0] if body and not table.header and columns.start is None else []
    is_like_titles = bool(first) and not any(" " in title or ends_sentence(title) for title in first)
    if is_like_titles and values_in(body, columns.speaker).count(cell(first, columns.speaker)) == 1:
        remedy = "if so, call its columns speaker and text"
        report.guess(Path(name), "its first row was read as speech, but may be a header", remedy, map(repr, first))


def _of_chosen_tiers(
    body: list[Cells], columns: Columns, name: str, settings: CorpusSettings, report: ReadReport
) -> list[Cells]:
    """Keeps the rows of the tiers that --tier names. Without it, rows that share their times are refused.

    ELAN exports a translation as further rows with the same times, which must not be aligned as speech.
    """
    if columns.speaker is None:
        return body

    def names(cells: Cells) -> list[str]:
        return [cells[0], cell(cells, columns.speaker)]

    chosen = [cells for cells in body if not set(settings.tiers).isdisjoint(names(cells))]
    if chosen:
        report.found_tiers.update(tier for cells in chosen for tier in names(cells) if tier in settings.tiers)
        return chosen
    timed = [cells for cells in body if is_time(cell(cells, columns.start)) and is_time(cell(cells, columns.end))]
    stretches = Counter((cell(cells, columns.start), cell(cells, columns.end)) for cells in timed)
    if sum(count for count in stretches.values() if count > 1) > len(timed) / 2:
        tiers = dict.fromkeys(repr(names(cells)[1 if columns.start == 0 else 0]) for cells in timed)
        cause = f"its tiers {listed(tiers)} cover the same stretches"
        raise SegtrainError(f"{name}: {cause}; name those that hold the speech, with --tier")
    return body
