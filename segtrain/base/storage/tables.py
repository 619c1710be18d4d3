"""Reads tables as programs and spreadsheets save them, and finds what each column of a corpus's table means."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import listed

COLUMNS = {
    "audio": (
        "audiofilename",
        "audiofilepath",
        "filename",
        "path",
        "audio",
        "audiopath",
        "audiofile",
        "file",
        "filepath",
        "wav",
        "wavfilename",
        "wavpath",
        "recording",
    ),
    "text": ("text", "transcript", "transcription", "sentence"),
    "text_file": ("textfilepath",),
    "normalised_text": ("normalizedtext",),
    "speaker": ("speaker", "speakerid", "clientid", "participant"),
    "start": ("start", "starttime", "begin", "begintime", "onset", "tmin", "xmin", "starts", "startsec", "offset"),
    "end": ("end", "endtime", "tmax", "xmax", "ends", "endsec"),
    "duration": ("duration",),
    "channel": ("channel",),
    "language": ("language", "lang"),
    "id": ("id", "utteranceid"),
    "source": ("recording",),  # Beside another audio column: what that file was cut from.
}
"""For each role, the column names that mean it, the preferred first."""
LEFT_OUT = "left-out.csv"
"""In a training set, the sentences that have no clip."""
SPEAKERS = "speakers.csv"
"""In a training set, what LJSpeech's own table has no columns for."""
TEXT_ROLES = {"text", "text_file", "normalised_text"}

_SEPARATORS = "\t,;|"
_HEADER_WITHIN_LINES = 30
_HEADER_WITHIN_CHARACTERS = 2**16

NumberedRow = tuple[int, list[str]]
"""The number of a row's last line, and its cells."""


class Header(NamedTuple):
    lines_above: int
    separator: str
    names: list[str]


def find_columns(names: list[str]) -> dict[str, int]:
    """The index of the column for each role that has one. Case, spaces and underscores do not matter."""
    plain_names = [re.sub(r"[\W_]", "", name).lower() for name in names]
    columns = {}
    for role, known_names in COLUMNS.items():
        for known_name in known_names:
            if known_name in plain_names:
                columns[role] = plain_names.index(known_name)
                break
    # NeMo's offset is where an utterance starts, and a phonetician's, beside an onset, is where it ends.
    if "onset" in plain_names and "offset" in plain_names:
        columns.setdefault("end", plain_names.index("offset"))
    return columns


def unused_columns(text: str) -> list[str]:
    """The names of the columns that have no role."""
    header = find_header(text)
    if header is None:
        return []
    used = find_columns(header.names).values()
    return [name for index, name in enumerate(header.names) if name and index not in used]


def find_header(text: str) -> Header | None:
    """The first line that names an audio and a text column."""
    for header in _possible_headers(text):
        roles = find_columns(header.names).keys()
        if "audio" in roles and roles & TEXT_ROLES:
            return header
    return None


def _possible_headers(text: str) -> Iterator[Header]:
    lines = io.StringIO(text[:_HEADER_WITHIN_CHARACTERS])
    for lines_above, line in enumerate(itertools.islice(lines, _HEADER_WITHIN_LINES)):
        for separator in _SEPARATORS:
            yield Header(lines_above, separator, [name.strip(' "\n') for name in line.split(separator)])


def missing_column(text: str, name: str) -> str | None:
    """What is wrong with a header that names an audio or a text column, but not both."""
    for header in _possible_headers(text):
        roles = find_columns(header.names).keys()
        if "audio" in roles or roles & TEXT_ROLES:
            missing = "text" if "audio" in roles else "audio"
            return f"{name}: it has no {missing} column, only {listed(header.names)}; call that column `{missing}`"
    return None


def parse_table(text: str, name: str) -> Iterator[tuple[str, dict[str, str] | str]]:
    """For each row that holds something: its place, and its cells by role or else what is wrong with it."""
    header = find_header(text)
    if header is None:
        no_header = f"{name}: no header names an audio and a text column; call them `audio` and `text`"
        raise SegtrainError(missing_column(text, name) or no_header)
    *_title_lines, table_text = text.split("\n", header.lines_above)
    (_, column_names), *rows = split_rows(table_text, header.separator, name, header.lines_above)
    columns = find_columns(column_names)
    for number, cells in rows:
        place = f"{name}:{number}"
        surplus_cells = cells[len(column_names) :]
        if "".join(surplus_cells).strip():
            yield place, "it has more cells than the header; put quotes around a text with a separator in it"
        elif "".join(cells).strip():
            yield place, {role: cells[index].strip() for role, index in columns.items() if index < len(cells)}


def split_rows(text: str, separator: str, name: str, lines_above: int = 0) -> list[NumberedRow]:
    """Splits a table into cells. Tables with tabs or bars may leave quotation marks unescaped, as programs do."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.TRANSCRIPT_BYTES))
    is_common_voice = separator == "\t" and text.startswith("client_id")
    # A doubled quotation mark shows that a spreadsheet has saved the table since.
    if is_common_voice and '""' not in text:
        return split_unquoted(text, separator, lines_above)

    may_be_unquoted = separator in "\t|"
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=not may_be_unquoted)
    try:
        rows = [(lines_above + reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        if may_be_unquoted:
            return split_unquoted(text, separator, lines_above)
        place = f"{name}:{lines_above + reader.line_num}"
        raise SegtrainError(f"{place}: {error}; look for an unclosed quotation mark at or above it") from error
    # A literal quotation mark may have been taken to open a cell, which then ran on over other rows.
    if may_be_unquoted and any("\n" in cell and separator in cell for _, cells in rows for cell in cells):
        return split_unquoted(text, separator, lines_above)
    return rows


def split_unquoted(text: str, separator: str, lines_above: int = 0) -> list[NumberedRow]:
    lines = text.split("\n")
    return [(number, line.split(separator)) for number, line in enumerate(lines, lines_above + 1)]
