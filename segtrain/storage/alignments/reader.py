"""Reads an alignment folder, one recording at a time, with the user's edits in place of the model's times."""

import csv
import functools
import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.records import Span
from segtrain.storage import runs
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.edits import EditedTextGrid, with_ctm_edits, with_textgrid_edits
from segtrain.storage.alignments.records import (
    Aligned,
    AlignmentManifest,
    SkippedRecord,
    UtteranceRecord,
    decode_record,
)
from segtrain.storage.checksums import file_checksum
from segtrain.storage.files import damage_in, damaged, read_text
from segtrain.storage.folder import finish_interrupted
from segtrain.storage.formats.lines import comparable_id, parse_ctm
from segtrain.storage.ledger import Ledger
from segtrain.storage.manifests import read_manifest

_REMEDY = "run segtrain align again"


@dataclass
class StoredRecording:
    name: str
    unedited: list[UtteranceRecord]
    """As the model gave them."""
    utterances: list[UtteranceRecord]
    textgrid: EditedTextGrid | None
    """None if it is as segtrain wrote it, or has gone."""
    has_conflict: bool = False
    """Whether the CTM file was edited too, in another way. The TextGrid counts."""

    @property
    def is_edited(self) -> bool:
        return self.utterances != self.unedited

    def as_aligned(self) -> list[Aligned]:
        return [
            replace(record.as_aligned(), unedited=None if record == unedited else unedited.alignment)
            for record, unedited in zip(self.utterances, self.unedited)
        ]


class StoredAlignment:
    def __init__(self, path: Path) -> None:
        finish_interrupted(path)
        self.path = path
        self.manifest = read_manifest(AlignmentManifest, path / layout.MANIFEST, layout.FORMAT, _REMEDY)
        self._records_path = path / layout.RECORDS
        self._ledger = Ledger(path)
        with damage_in(self._records_path, _REMEDY):
            if self.manifest.records_checksum not in (None, file_checksum(self._records_path)):
                raise damaged(self._records_path, _REMEDY)

    def recordings(self) -> Iterator[StoredRecording]:
        for name, records in itertools.groupby(self.unedited_utterances(), lambda record: record.recording):
            yield self._with_edits(name, list(records))

    def recording(self, name: str) -> StoredRecording | None:
        if name not in self._offsets:
            return None
        following = _timed(self._records(self._offsets[name]))
        return self._with_edits(name, list(itertools.takewhile(lambda record: record.recording == name, following)))

    def utterances(self) -> Iterator[UtteranceRecord]:
        """Those that have times."""
        return (record for recording in self.recordings() for record in recording.utterances)

    def unedited_utterances(self) -> Iterator[UtteranceRecord]:
        return _timed(self._records())

    def skipped(self) -> Iterator[SkippedRecord]:
        return (record for record in self._records() if isinstance(record, SkippedRecord))

    def _records(self, offset: int = 0) -> Iterator[UtteranceRecord | SkippedRecord]:
        with damage_in(self._records_path, _REMEDY), self._records_path.open("rb") as file:
            file.seek(offset)
            for line in file:
                yield decode_record(line, self.manifest.corpus)

    @functools.cached_property
    def _offsets(self) -> dict[str, int]:
        """Where each recording's records begin. They stand together."""
        offsets: dict[str, int] = {}
        offset = 0
        with self._records_path.open("rb") as file:
            for line, record in zip(file, self._records()):
                if isinstance(record, UtteranceRecord):
                    offsets.setdefault(record.recording, offset)
                offset += len(line)
        return offsets

    def _with_edits(self, name: str, unedited: list[UtteranceRecord]) -> StoredRecording:
        from_ctm = unedited
        if self.edited_ctm is not None:
            from_ctm = with_ctm_edits(unedited, self.edited_ctm.get(comparable_id(name), []))
        textgrid_name = layout.textgrid_name(name)
        checksum = self._checksum_if_edited(textgrid_name)
        if checksum is None:
            return StoredRecording(name, unedited, from_ctm, textgrid=None)

        textgrid = EditedTextGrid.read(self.path / textgrid_name, checksum)
        recording = StoredRecording(name, unedited, with_textgrid_edits(unedited, textgrid), textgrid)
        for record, of_model, of_ctm in zip(recording.utterances, unedited, from_ctm):
            if record.words == of_model.words:
                record.words = of_ctm.words
            elif of_ctm.words not in (of_model.words, record.words):
                recording.has_conflict = True
        return recording

    def _checksum_if_edited(self, name: str) -> int | None:
        if not (self.path / name).is_file():
            return None
        checksum = file_checksum(self.path / name)
        return None if self._ledger.is_latest(name, checksum) else checksum

    @functools.cached_property
    def edited_ctm(self) -> dict[str, list[Span]] | None:
        """Its words by recording, or None if it is as segtrain wrote it."""
        if self._checksum_if_edited(layout.CTM) is None:
            return None
        path = self.path / layout.CTM
        return parse_ctm(read_text(path, limits.ANNOTATION_BYTES, None), str(path))

    def other_annotations(self, recordings: Iterable[str]) -> list[Path]:
        """The files among the TextGrids that are of none of these recordings, such as a copy under another name."""
        known = {comparable_id(layout.textgrid_name(name)) for name in recordings}
        others = []
        for path in sorted((self.path / layout.TEXTGRIDS).rglob("[!.]*")):
            name = comparable_id(path.relative_to(self.path).as_posix())
            if name not in known and path.suffix.lower() in (".textgrid", ".eaf"):
                others.append(path)
        return others


def _timed(records: Iterable[UtteranceRecord | SkippedRecord]) -> Iterator[UtteranceRecord]:
    return (record for record in records if isinstance(record, UtteranceRecord))


def is_alignment(path: Path) -> bool:
    finish_interrupted(path)
    return (path / layout.MANIFEST).is_file()


def find_alignment(path: Path) -> Path | None:
    """The folder of `segtrain run` stands for its alignment."""
    return next(filter(is_alignment, (path, layout.within_results(path))), None)


def alignment_behind(path: Path) -> Path | None:
    """Also for an aligner's run, and for an alignment folder's CTM file or its TextGrids, since all give one truth."""
    if path.name in (layout.CTM, layout.TEXTGRIDS) and path.exists() and is_alignment(path.parent):
        return path.parent
    return find_alignment(path) or find_alignment(path / runs.ALIGNED)


def doubtful_ids(folder: Path) -> set[str]:
    """As the table of utterances spells them. It is read in place of the records, because users edit it."""
    table = folder / layout.UTTERANCE_TABLE
    if not table.is_file():
        return set()
    rows = csv.DictReader(io.StringIO(read_text(table, limits.TABLE_BYTES, None)))
    return {row.get("id", "") for row in rows if row.get("status") == "doubtful"}
