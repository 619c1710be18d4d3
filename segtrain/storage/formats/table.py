"""Tables, as programs and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

from segtrain.base import limits
from segtrain.base.errors import SegtrainError

COLUMNS = {
    "audio": (
        *("audiofilepath", "filename", "path", "audio", "audiopath", "audiofile", "file", "filepath"),
        *("wav", "wavfilename", "wavpath", "recording"),
    ),
    "text": ("text", "transcript", "transcription", "sentence", "normalizedtext"),
    "speaker": ("speaker", "speakerid", "clientid"),
    "start": ("start", "starttime", "begin", "begintime", "offset"),
    "end": ("end", "endtime"),
    "duration": ("duration",),
    "id": ("id", "utteranceid"),
}
_HEADER_WITHIN = 30


def find_columns(names: list[str]) -> dict[str, int]:
    """Where each known column stands. Case, spaces and underscores do not matter."""
    plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
    found = {role: [plain.index(name) for name in known if name in plain] for role, known in COLUMNS.items()}
    return {role: places[0] for role, places in found.items() if places}


def find_header(text: str) -> tuple[int, str] | None:
    """The number of lines above the header, and the separator."""
    for above, line in enumerate(itertools.islice(io.StringIO(text[: 2**16]), _HEADER_WITHIN)):
        for separator in "\t,;|":
            if {"audio", "text"} <= find_columns(line.split(separator)).keys():
                return above, separator
    return None


def parse_table(text: str, name: str) -> Iterator[tuple[str, dict[str, str] | str]]:
    """For each row that holds something: its place, and its cells by role or else what is wrong with it."""
    header = find_header(text)
    if header is None:
        raise SegtrainError(f"{name}: no header names an audio and a text column; call them `audio` and `text`")
    above, separator = header
    (_, names), *rows = split_rows(text.split("\n", above)[-1], separator, name, above)
    columns = find_columns(names)
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(names) :]):
            yield f"{name}:{line}", "it has more cells than the header; put quotes around a text with a separator in it"
        elif any(cell.strip() for cell in cells):
            yield f"{name}:{line}", {role: cells[at].strip() for role, at in columns.items() if at < len(cells)}


def split_rows(text: str, separator: str, name: str, above: int = 0) -> list[tuple[int, list[str]]]:
    """Common Voice and LJSpeech leave quotation marks as they are, where spreadsheets escape them."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.TRANSCRIPT_BYTES))
    may_be_raw = separator in "\t|"
    if not (may_be_raw and '""' not in text and (separator == "|" or text.startswith("client_id"))):
        reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=not may_be_raw)
        try:
            rows = [(above + reader.line_num, cells) for cells in reader]
            if not may_be_raw or not any("\n" in cell and separator in cell for _, cells in rows for cell in cells):
                return rows
        except csv.Error as error:
            if not may_be_raw:
                place = f"{name}:{above + reader.line_num}"
                raise SegtrainError(f"{place}: {error}; look for an unclosed quotation mark at or above it") from error
    return [(line, row.split(separator)) for line, row in enumerate(text.split("\n"), above + 1)]
