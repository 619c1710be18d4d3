"""An alignment folder's table of utterances, in which users change statuses and add columns of their own."""

from pathlib import Path
from typing import NamedTuple

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.storage.alignments import layout
from segtrain.storage.files import read_text
from segtrain.storage.formats.table import split_rows

COLUMNS = ("id", "status", "confidence", "reason", "recording", "speaker", "start", "end")

_SEPARATORS = ",;\t"  # A spreadsheet saves the table with its own.


class UtteranceTable(NamedTuple):
    rows: dict[str, dict[str, str]]
    """By their ids as the table spells them."""
    users_columns: list[str]


def read_table(folder: Path) -> UtteranceTable:
    path = folder / layout.UTTERANCE_TABLE
    if not path.is_file():
        return UtteranceTable({}, [])
    text = read_text(path, limits.TABLE_BYTES, None).lstrip()
    header, _, _ = text.partition("\n")
    separator = max(_SEPARATORS, key=header.count)
    (_, names), *rows = split_rows(text, separator, str(path)) or [(0, [])]
    columns = [name.strip().lower() if name.strip().lower() in COLUMNS else name for name in names]
    if "id" not in columns or "status" not in columns:
        raise SegtrainError(f"{path}: its first row must name the columns id and status; put them back")
    records = (dict(zip(columns, cells)) for _, cells in rows)
    by_id = {record.get("id", ""): record for record in records}
    return UtteranceTable(by_id, [name for name in columns if name.strip() and name not in COLUMNS])


def doubtful_ids(folder: Path) -> set[str]:
    """The table is read in place of the records, because users edit it."""
    rows = read_table(folder).rows
    return {name for name, row in rows.items() if row.get("status", "").strip().lower() not in ("", "ok")}
