"""Reads an alignment folder, one recording at a time, with the user's edits in place of the model's times."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Interval, Span
from segtrain.base.wording import first_few
from segtrain.storage import runs, tiers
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
from segtrain.storage.formats.table import split_rows
from segtrain.storage.ledger import Ledger
from segtrain.storage.manifests import read_manifest

_REMEDY = "run segtrain align again"
_SEPARATORS = ",;\t"  # A spreadsheet saves the table with its own.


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

    @property
    def dismissed(self) -> list[Interval]:
        return self.textgrid.dismissed if self.textgrid else []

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
        self._known_offsets: dict[str, int] | None = None
        with damage_in(self._records_path, _REMEDY):
            if self.manifest.records_checksum not in (None, file_checksum(self._records_path)):
                raise damaged(self._records_path, _REMEDY)

    def recordings(self) -> Iterator[StoredRecording]:
        for name, records in itertools.groupby(self.unedited_utterances(), lambda record: record.recording):
            yield self._with_edits(name, list(records))

    def recording(self, name: str) -> StoredRecording | None:
        offset = self._offsets.get(comparable_id(name))
        if offset is None:
            return None
        stored_name, records = next(itertools.groupby(_timed(self._records(offset)), lambda record: record.recording))
        return self._with_edits(stored_name, list(records))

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

    def outlines(self) -> Iterator[UtteranceRecord]:
        """The unedited utterances without their units, which take most of the time to read."""
        offsets: dict[str, int] = {}
        offset = 0
        with damage_in(self._records_path, _REMEDY), self._records_path.open("rb") as file:
            for line in file:
                record = decode_record(line, self.manifest.corpus, with_units=False)
                if isinstance(record, UtteranceRecord):
                    offsets.setdefault(comparable_id(record.recording), offset)
                    yield record
                offset += len(line)
        self._known_offsets = offsets

    @property
    def _offsets(self) -> dict[str, int]:
        """Where each recording's records begin. They stand together."""
        if self._known_offsets is None:
            for _ in self.outlines():
                pass
        return self._known_offsets or {}

    def _with_edits(self, name: str, unedited: list[UtteranceRecord]) -> StoredRecording:
        textgrid = self._edited_textgrid(name)
        unedited, utterances = with_textgrid_edits(unedited, textgrid) if textgrid else (unedited, unedited)
        from_ctm = unedited
        if self.edited_ctm is not None:
            from_ctm = with_ctm_edits(unedited, self.edited_ctm.get(comparable_id(name), []))
        if textgrid is None:
            return StoredRecording(name, unedited, from_ctm, textgrid=None)
        recording = StoredRecording(name, unedited, utterances, textgrid)
        for record, of_model, of_ctm in zip(recording.utterances, unedited, from_ctm):
            if record.words == of_model.words:
                record.words = of_ctm.words
            elif of_ctm.words not in (of_model.words, record.words):
                recording.has_conflict = True
        return recording

    @functools.cached_property
    def _annotation_files(self) -> dict[str, list[str]]:
        """By their names in one Unicode form, since a trip through macOS may change that."""
        files = defaultdict(list)
        for path in sorted((self.path / layout.TEXTGRIDS).rglob("[!.]*")):
            name = path.relative_to(self.path).as_posix()
            if path.suffix.lower() in tiers.SUFFIXES:
                files[comparable_id(name)].append(name)
        return dict(files)

    def textgrid_names(self, recording: str) -> list[str]:
        """The one that segtrain writes, and then any of an earlier release, or in another Unicode form."""
        names = layout.textgrid_names(recording)
        if recording.isascii():
            return names
        other_forms = [other for name in names for other in self._annotation_files.get(comparable_id(name), [])]
        return list(dict.fromkeys([*names, *other_forms]))

    def may_have_edits(self, recording: str) -> bool:
        """Without parsing anything but an edited CTM file."""
        checksums = map(self._checksum_if_edited, self.textgrid_names(recording))
        return self.edited_ctm is not None or any(checksum is not None for checksum in checksums)

    def _edited_textgrid(self, recording: str) -> EditedTextGrid | None:
        for name in self.textgrid_names(recording):
            checksum = self._checksum_if_edited(name)
            if checksum is not None:
                return EditedTextGrid(self.path / name, name, checksum, tiers.read_tiers(self.path / name, "utf-8"))
        return None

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

    def recording_names(self) -> list[str]:
        return list(self._offsets)

    def name_unread_files(self, recordings: Iterable[str], progress: Progress) -> None:
        """Those among the TextGrids that are of none of these recordings, such as a copy under another name."""
        known = {comparable_id(name) for recording in recordings for name in layout.textgrid_names(recording)}
        unread = [str(self.path / names[0]) for name, names in self._annotation_files.items() if name not in known]
        if unread:
            remedy = "save an edit under the name that its TextGrid had"
            progress.warn(f"not read, as no recording's TextGrid has that name: {first_few(unread)}; {remedy}")


def _timed(records: Iterable[UtteranceRecord | SkippedRecord]) -> Iterator[UtteranceRecord]:
    return (record for record in records if isinstance(record, UtteranceRecord))


def is_alignment(path: Path) -> bool:
    finish_interrupted(path)
    return (path / layout.MANIFEST).is_file()


def find_alignment(path: Path) -> Path | None:
    """The folder of `segtrain run` stands for its alignment."""
    return next(filter(is_alignment, (path, layout.within_results(path))), None)


def open_alignment(path: Path) -> StoredAlignment:
    """For a command that takes nothing but an alignment folder, or a run that has one."""
    if folder := alignment_behind(path):
        return StoredAlignment(folder)
    cause = "it is not an alignment folder" if path.exists() else "there is no such folder"
    raise SegtrainError(f"{path}: {cause}; give a folder that run, align, segment or transcribe wrote")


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
    text = read_text(table, limits.TABLE_BYTES, None).lstrip()
    header, _, _ = text.partition("\n")
    separator = max(_SEPARATORS, key=header.count)
    (_, names), *rows = split_rows(text, separator, str(table)) or [(0, [])]
    columns = [name.strip().lower() for name in names]
    if "id" not in columns or "status" not in columns:
        raise SegtrainError(f"{table}: its first row must name the columns id and status; put them back")
    records = (dict(zip(columns, cells)) for _, cells in rows)
    return {record.get("id", "") for record in records if record.get("status", "").strip().lower() not in ("", "ok")}
