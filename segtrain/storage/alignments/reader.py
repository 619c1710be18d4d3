"""Reads an alignment folder, one record at a time."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from segtrain.base import limits
from segtrain.base.records import Skipped
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.records import AlignmentManifest, UtteranceRecord, decode_record
from segtrain.storage.files import damage_in, read_text
from segtrain.storage.manifests import read_manifest

_REMEDY = "run segtrain align again"


class StoredAlignment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(AlignmentManifest, path / layout.MANIFEST, layout.FORMAT, _REMEDY)

    def utterances(self) -> Iterator[UtteranceRecord]:
        """Those that have times."""
        return (record for record in self._records() if isinstance(record, UtteranceRecord))

    def skipped(self) -> Iterator[Skipped]:
        return (record for record in self._records() if isinstance(record, Skipped))

    def _records(self) -> Iterator[UtteranceRecord | Skipped]:
        path = self.path / layout.RECORDS
        with damage_in(path, _REMEDY), path.open("rb") as file:
            yield from map(decode_record, file)


def find_alignment(path: Path) -> Path | None:
    """The folder of `segtrain run` stands for its alignment."""
    for folder in (path, layout.within_results(path)):
        if (folder / layout.MANIFEST).is_file():
            return folder
    return None


def doubtful_ids(folder: Path) -> set[str]:
    """As the table of utterances spells them. It is read in place of the records, because users edit it."""
    table = folder / layout.UTTERANCE_TABLE
    if not table.is_file():
        return set()
    rows = csv.DictReader(io.StringIO(read_text(table, limits.TABLE_BYTES, None)))
    return {row.get("id", "") for row in rows if row.get("status") == "doubtful"}
