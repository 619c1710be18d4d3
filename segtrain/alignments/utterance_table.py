"""An alignment folder's table of utterances, in which users change statuses and add columns of their own."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.alignments.records import COLUMNS
from segtrain.base import limits
from segtrain.base.alignment import SKIPPED, Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.files import as_text_cell, read_text
from segtrain.base.storage.tables import split_rows

_SEPARATORS = ",;\t"  # A spreadsheet saves the table with its own.


class UtteranceTable(NamedTuple):
    """The rows of utterances.csv as the user has left them, and the columns that the user has added."""

    rows: dict[str, dict[str, str]]
    """By their ids as the table spells them."""
    users_columns: list[str]

    def doubtful_ids(self) -> set[str]:
        return {name for name, row in self.rows.items() if row.get("status", "").strip().lower() not in ("", "ok")}

    def users_status(self, record: Alignment, was_edited: bool) -> dict[str, str]:
        """The status and the reason, if the user has changed that record's status. A check or emptying outranks them.

        segtrain gives a reason with `doubtful` and none with `ok`. Such a row that differs from its record may be
        from earlier times of it, or, if the recording `was_edited`, from a check that was taken back.
        """
        row = self.rows.get(as_text_cell(record.id), {})
        status, reason = row.get("status", "").strip().lower(), row.get("reason", "").strip()
        if status in ("", SKIPPED, record.status) or record.is_checked or not record.words:
            return {}
        if status == ("doubtful" if reason else "ok"):
            confidence = row.get("confidence", "").replace(",", ".")  # As a spreadsheet may have saved it.
            is_of_these_times = confidence in (str(record.confidence), f"{record.confidence:g}")
            if not is_of_these_times or (was_edited and status == "ok"):
                return {}
        return {"status": row["status"], "reason": reason}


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


def is_marked_ok(cells: Mapping[str, str]) -> bool:
    """Whether a row's status is `ok`, however the user has typed it."""
    return cells["status"].strip().lower() == "ok"


def users_doubt(cells: Mapping[str, str]) -> str:
    """The reason for doubt in a row whose status the user has changed, or none if that is `ok`."""
    return "" if is_marked_ok(cells) else cells["reason"] or f"you have marked it as {cells['status']}"
