"""Reads a table of one recording's turns: Audacity's labels, FAVE's transcripts, a spreadsheet or ELAN's export."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import ReadReport, listed
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.tables import find_columns, split_rows
from segtrain.text import scripts
from segtrain.text.transcripts.rows import Row, ends_sentence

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

_TIME = re.compile(r"[\[(]?((?:\d{1,3}:){0,2}\d{1,9}(?:[.,' \xa0\u202f]\d{3})*(?:[.,]\d+)?) ?s?[\])]?")
_GROUPS_BY_COMMAS = re.compile(r"^\d+\.\d+$|,\d{3}[.,]")
_MOST_COLUMNS = 200
_MOST_TIME_COLUMNS = 8
_MOST = 0.8
_MOST_NAME_WORDS = 4

_Cells = list[str]


class _Columns(NamedTuple):
    """The numbers of a table's columns, by what they hold."""

    start: int | None
    end: int | None
    duration: int | None
    texts: list[int]
    """There are several if each speaker has a column."""
    speaker: int | None
    unread: list[int]
    """Further columns that may hold speech."""


class _Table(NamedTuple):
    columns: _Columns
    header: list[_Cells]
    body: list[_Cells]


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
            speaker = _cell(cells, columns.speaker).rstrip(":")
            if len(columns.texts) > 1:
                speaker = _cell(header[-1] if header else [], column) or f"column {column + 1}"
            rows.append(Row(_cell(cells, column), speaker, start, end))
        if len(cells) <= min(columns.texts) and start is None:  # A line of running text among the rows.
            rows.append(Row(cells[-1], _cell(cells[:-1], columns.speaker)))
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
        columns = _columns_of(body, named) if sum(len(cells) > 1 for cells in body) > len(body) / 2 else None
        if columns is None or not ("text" in named or _holds_speech(body, columns)):
            continue
        if separator != "\t" and (wider := next((cells for cells in body if any(cells[len(titles) :])), None)):
            cause = f"the row {listed([separator.join(wider)])!r} has more cells than the header"
            raise SegtrainError(f"{name}: {cause}; put quotes around a text or a number with {separator!r} in it")
        unread = [column for column in columns.unread if "text" not in named or column >= len(titles)]
        above = [[title] for title in lines[:position] if title.strip()]
        return _Table(columns._replace(unread=unread), [*above, titles], body)
    return None


def _roles_of(titles: _Cells) -> dict[str, int]:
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
        timed = [cells for cells in rows if sum(map(_is_time, cells)) >= 2]
        table = _with_timed_rows(rows, timed) if len(timed) >= len(rows) / 2 else _with_even_rows(rows, separator)
        if table:
            return table
    return None


def _with_timed_rows(rows: list[_Cells], timed: list[_Cells]) -> _Table | None:
    """Makes a table of rows with two times. The rows above the first time or sentence are its header."""
    header = list(
        itertools.takewhile(lambda cells: not any(map(_is_time, cells)) and not ends_sentence(cells[-1]), rows)
    )
    columns = _columns_of(timed, {})
    return _Table(columns, header, rows[len(header) :]) if columns and _holds_speech(timed, columns) else None


def _with_even_rows(rows: list[_Cells], separator: str) -> _Table | None:
    """Makes a table of rows with as many cells. A single tab after a name or a clock time only marks a label."""
    ((width, count),) = Counter(map(len, rows)).most_common(1)
    columns = _columns_of(rows, {}) if count >= max(2, _NEARLY_ALL * len(rows)) else None
    if columns is None or not _holds_speech(rows, columns):
        return None
    names, starts = _values_in(rows, columns.speaker), _values_in(rows, columns.start)
    has_speakers = len(names) >= _NEARLY_ALL * len(rows) and 1 < len(set(names)) < len(names)
    has_seconds = len(starts) >= _NEARLY_ALL * len(rows) and not any(":" in time or time.isdigit() for time in starts)
    if not (has_speakers or has_seconds) or (separator == "\t" and width == 2 and not has_seconds):
        return None
    has_header = bool(starts and not _is_time(starts[0])) or bool(_roles_of(rows[0]))
    return _Table(columns, rows[:has_header], rows[has_header:])


def _filled_rows(text: str, separator: str, name: str) -> list[_Cells]:
    rows = ([value.strip() for value in cells] for _, cells in split_rows(text, separator, name))
    return [cells for cells in rows if any(cells) and cells[0] != _FREQUENCY_ROW]


def _without_doubled_separators(rows: list[_Cells]) -> list[_Cells]:
    """Drops the empty cells that doubled tabs leave, if some of the fullest rows do without them."""
    filled = [list(filter(None, cells)) for cells in rows]
    width = max(map(len, filled), default=0)
    if not any(len(cells) == len(values) == width for cells, values in zip(rows, filled)):
        return rows
    return [values if len(values) == width else cells for cells, values in zip(rows, filled)]


def _times_of(
    body: Sequence[_Cells], columns: _Columns, name: str, report: ReadReport
) -> list[tuple[float | None, float | None]]:
    """Reads each row's start and end in seconds. A point label has no end."""
    time_columns = columns.start, columns.end, columns.duration
    values = [value for column in time_columns for value in _values_in(body, column)]
    unreadable = [value for value in values if not _is_time(value) and any(map(str.isdigit, value))]
    if unreadable:
        remedy = "write them as seconds, or as h:mm:ss.sss"
        report.guess(Path(name), "some times cannot be read, and were not used", remedy, map(repr, unreadable))
    times = []
    for start, end, duration in _times_in(body, *time_columns):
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
        if values := _values_in(body, column):
            report.guess(Path(name), f"column {column + 1} was not read", _NAME_THE_COLUMNS, [repr(values[0])])


def _of_chosen_tiers(
    body: list[_Cells], columns: _Columns, name: str, settings: CorpusSettings, report: ReadReport
) -> list[_Cells]:
    """Keeps the rows of the tiers that --tier names. Without it, rows that share their times are refused.

    ELAN exports a translation as further rows with the same times, which must not be aligned as speech.
    """
    if columns.speaker is None:
        return body

    def names(cells: _Cells) -> list[str]:
        return [cells[0], _cell(cells, columns.speaker)]

    chosen = [cells for cells in body if not set(settings.tiers).isdisjoint(names(cells))]
    if chosen:
        report.found_tiers.update(tier for cells in chosen for tier in names(cells) if tier in settings.tiers)
        return chosen
    timed = [cells for cells in body if _is_time(_cell(cells, columns.start)) and _is_time(_cell(cells, columns.end))]
    stretches = Counter((_cell(cells, columns.start), _cell(cells, columns.end)) for cells in timed)
    if sum(count for count in stretches.values() if count > 1) > len(timed) / 2:
        tiers = dict.fromkeys(repr(names(cells)[1 if columns.start == 0 else 0]) for cells in timed)
        cause = f"its tiers {listed(tiers)} cover the same stretches"
        raise SegtrainError(f"{name}: {cause}; name those that hold the speech, with --tier")
    return body


def _cell(cells: _Cells, column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _is_time(text: str) -> bool:
    return bool(_TIME.fullmatch(text))


def _values_in(table: Sequence[_Cells], column: int | None) -> list[str]:
    """Lists the column's cells that are not empty."""
    return [value for cells in table if (value := _cell(cells, column))]


def _times_in(table: Sequence[_Cells], *columns: int | None) -> list[list[float | None]]:
    """Reads each row's times in these columns. `1,012` is a thousand only if other cells group their digits so."""
    typed = [[_cell(cells, column) for column in columns] for cells in table]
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


def _columns_of(table: Sequence[_Cells], named: Mapping[str, int]) -> _Columns | None:
    """Takes the columns that a header has `named`, and tells the others by their cells. None if none holds text."""
    width = max(map(len, table), default=0)
    if width > _MOST_COLUMNS:
        return None
    filled = [column for column in range(width) if _values_in(table, column)]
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
    names = [column for column in rest if _is_short(_values_in(table, column))]
    names = [column for column in names if column < texts[0] or ("text" not in named and _holds_names(table, column))]
    before_text = [column for column in names if column < texts[0]]
    speaker = named.get("speaker", before_text[-1] if before_text else next(iter(names), None))
    return _Columns(start, end, duration, texts, speaker, unread=[column for column in rest if column not in names])


def _holds_times(table: Sequence[_Cells], column: int) -> bool:
    values = _values_in(table, column)
    return sum(map(_is_time, values)) >= _NEARLY_ALL * len(values) - (len(values) > 2)


def _time_columns(table: Sequence[_Cells], times: list[int]) -> tuple[int | None, int | None, int | None]:
    """Picks the columns of the start, and of the end or else the duration, from those that hold numbers."""
    if times and _values_in(table, times[0]) == [str(count + 1) for count in range(max(len(table), 2))]:
        times = times[1:]  # It counts the rows.
    pairs = list(itertools.combinations(times[:_MOST_TIME_COLUMNS], 2))
    if not pairs:
        return next(iter(times), None), None, None
    start, other = min(pairs, key=lambda pair: _misfit(table, *pair))
    runs_backwards, _ = _misfit(table, start, other)
    return (start, None, other) if runs_backwards else (start, other, None)


def _intervals(table: Sequence[_Cells], start: int | None, end: int | None) -> list[tuple[float, float]]:
    return [(first, last) for first, last in _times_in(table, start, end) if first is not None and last is not None]


def _misfit(table: Sequence[_Cells], start: int, end: int) -> tuple[bool, float]:
    """Ranks two columns as start and end. Turns do not run backwards, and end about where the next one starts."""
    times = _intervals(table, start, end)
    runs_backwards = sum(first > last for first, last in times) >= len(times) / 2
    is_same_time = all(abs(last - first) < 1e-6 for first, last in times)  # ELAN can write each time in three ways.
    pauses = [abs(later[0] - earlier[1]) for earlier, later in itertools.pairwise(times)]
    return runs_backwards, float("inf") if is_same_time else statistics.median(pauses or [0])


def _text_columns(table: Sequence[_Cells], others: list[int], start: int | None) -> list[int]:
    """Picks the first column after the times that holds no names, and any column that speaks where it is empty."""
    candidates = [column for column in others if start is None or column > start] or others
    prose = [column for column in candidates if not _holds_names(table, column)] or candidates[-1:]
    if not prose:
        return []
    fullest = max(len(_values_in(table, column)) for column in prose)
    main = next(column for column in prose if len(_values_in(table, column)) >= fullest / 2)
    return [column for column in prose if column == main or _fills_its_gaps(table, column, main)]


def _is_short(values: Sequence[str]) -> bool:
    return statistics.mean(len(value.split()) for value in values) <= _MOST_NAME_WORDS


def _holds_speech(table: Sequence[_Cells], columns: _Columns) -> bool:
    """Tells a transcript from a table of measurements: its texts are sentences, or follow each other in time."""
    texts = _values_in(table, columns.texts[0])
    if sum(" " in text or scripts.is_unspaced(text) for text in texts) >= len(texts) / 2 > 0:
        return True
    times = _intervals(table, columns.start, columns.end)
    overlaps = [start < later < (start + end) / 2 for (start, end), (later, _) in itertools.pairwise(times)]
    return sum(overlaps) < len(times) / 2


def _holds_names(table: Sequence[_Cells], column: int) -> bool:
    """Whether the cells all end with a colon, or else are short, fill nearly every row, and recur or have capitals."""
    values = _values_in(table, column)
    if all(value.endswith(":") for value in values):
        return True
    if len(values) < _NEARLY_ALL * len(table) or not _is_short(values):
        return False
    counts = Counter(values)
    are_names = [counts[value] > 1 or value.istitle() or value.isupper() for value in values]
    return sum(are_names) >= _MOST * len(values)


def _fills_its_gaps(table: Sequence[_Cells], column: int, main: int) -> bool:
    beside = [_cell(cells, main) for cells in table if _cell(cells, column)]
    return beside.count("") > len(beside) / 2
