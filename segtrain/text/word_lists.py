"""Reads lists that users type or save from a spreadsheet: words to search for, and names for the types of words."""

import re
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.files import read_text
from segtrain.base.storage.tables import split_rows

TYPE_LABEL = re.compile(r"w[1-9][0-9]*")

_SEPARATORS = "\t;,"
# A line that begins with #, perhaps in a spreadsheet's quotes, or the rest of a line after " # ".
_COMMENT = re.compile(r'^[^\S\n]*"?#.*|[^\S\n]#[^\S\n].*', re.MULTILINE)
_SPREADSHEET_GUARD = re.compile(r"^'(?=[=+@-])")


def _filled_rows(path: Path, encoding: str) -> list[tuple[int, list[str]]]:
    """Reads each row's line number and cells, without comments and empty cells."""
    text = _COMMENT.sub("", read_text(path, limits.TRANSCRIPT_BYTES, encoding))
    separator = next((one for one in _SEPARATORS if one in text), _SEPARATORS[0])
    rows = split_rows(text, separator, str(path))
    cleaned = ((number, [cell.strip() for cell in cells if cell.strip()]) for number, cells in rows)
    return [(number, cells) for number, cells in cleaned if cells]


def read_queries(path: Path, encoding: str) -> list[str]:
    """Reads the words or phrases to search for: one a line, or all on one line with separators between them."""
    rows = _filled_rows(path, encoding)
    if not rows:
        raise SegtrainError(f"{path}: it holds no words; type one word a line")
    if len(rows) > 1:
        for number, cells in rows:
            if len(cells) > 1:
                cause = "it has several columns, and which holds the words is not clear"
                raise SegtrainError(f"{path}:{number}: {cause}; keep one word or phrase a line")
    queries = [cell for _, cells in rows for cell in cells]
    if len(queries) > limits.QUERIES:
        raise SegtrainError(f"{path}: it has {len(queries):,} words, and the limit is {limits.QUERIES:,}; split it")
    return queries


def read_type_names(path: Path, encoding: str) -> dict[str, str]:
    """Reads the user's word for each type, from rows such as `w12,water`. A title or a header may stand above them."""
    names: dict[str, str] = {}
    has_begun = False
    for number, cells in _filled_rows(path, encoding):
        label, *words = cells if len(cells) > 1 else cells[0].split(maxsplit=1)
        label = label.lower()
        is_type = bool(TYPE_LABEL.fullmatch(label))
        has_begun = has_begun or is_type
        if has_begun and (not is_type or len(words) > 1):
            raise SegtrainError(f"{path}:{number}: expected a type and its word, as in w12,water; correct the row")
        if not is_type or not words:
            continue
        name = _SPREADSHEET_GUARD.sub("", " ".join(words[0].split()))
        if names.setdefault(label, name) != name:
            raise SegtrainError(f"{path}:{number}: {label} is named {names[label]!r} above; keep one of the two")
    if not names:
        raise SegtrainError(f"{path}: it names no type; give rows of a type and its word, as in w12,water")
    return names
