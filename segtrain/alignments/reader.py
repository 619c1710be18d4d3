"""Reads an alignment folder, one recording at a time, with the user's edits in place of the model's times."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.edits.reader import EditReader, StoredRecording
from segtrain.alignments.records import ALIGN, AlignmentManifest, SkippedRecord, decode_record
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.shell import shell_command
from segtrain.base.storage.checksums import file_checksum
from segtrain.base.storage.files import damage_in, damaged
from segtrain.base.storage.folder import finish_interrupted
from segtrain.base.storage.manifests import read_manifest

_REMEDY = "align the corpus into that folder again, which keeps the edits in its TextGrids"


class StoredAlignment:
    """An alignment folder, opened for reading."""

    def __init__(self, path: Path) -> None:
        finish_interrupted(path)
        self.path = path
        self.manifest = read_manifest(AlignmentManifest, path / layout.MANIFEST, layout.FORMAT, _REMEDY)
        self._records_path = path / layout.RECORDS
        manifest = self.manifest
        model = manifest.model or (path.parent if path.resolve().name == layout.WITHIN_RUN else "RUN")
        options = [] if model == "RUN" and manifest.origin == ALIGN else ["--model", model]
        command = shell_command("segtrain", manifest.origin, manifest.corpus, *options, "-o", path)
        self._remedy = f"make it again, with the edits in its TextGrids: {command}"
        self.edits = EditReader(path)
        self._known_offsets: dict[str, int] | None = None
        with damage_in(self._records_path, self._remedy):
            if self.manifest.records_checksum not in (None, file_checksum(self._records_path)):
                raise damaged(self._records_path, self._remedy)

    def recordings(self, offset: int = 0) -> Iterator[StoredRecording]:
        timed = (record for record in self._records(offset) if isinstance(record, Alignment))
        for name, records in itertools.groupby(timed, lambda record: record.recording):
            yield self.edits.recording(name, list(records))

    def recording(self, name: str) -> StoredRecording | None:
        offset = self._offsets.get(comparable_id(name))
        return None if offset is None else next(self.recordings(offset))

    def utterances(self) -> Iterator[Alignment]:
        """The utterances and lines that have times, with the user's edits."""
        return (record for recording in self.recordings() for record in recording.utterances)

    def outlines(self) -> Iterator[Alignment]:
        """The unedited utterances without their units, which take most of the time to read."""
        return (record for record in self._records(with_units=False) if isinstance(record, Alignment))

    def skipped(self) -> Iterator[SkippedRecord]:
        return (record for record in self._records(with_units=False) if isinstance(record, SkippedRecord))

    def _records(self, start: int = 0, with_units: bool = True) -> Iterator[Alignment | SkippedRecord]:
        offsets: dict[str, int] = {}
        with damage_in(self._records_path, self._remedy), self._records_path.open("rb") as file:
            offset = file.seek(start)
            for line in file:
                record = decode_record(line, self.manifest, with_units)
                if isinstance(record, Alignment):
                    offsets.setdefault(comparable_id(record.recording), offset)
                offset += len(line)
                yield record
        if not start:
            self._known_offsets = offsets

    @property
    def _offsets(self) -> dict[str, int]:
        """Where each recording's records begin. They stand together."""
        if self._known_offsets is None:
            for _ in self.outlines():
                pass
        return self._known_offsets or {}

    def recording_names(self) -> list[str]:
        return list(self._offsets)

    def tell_findings(self, progress: Progress) -> None:
        """Warns of problems with the TextGrids and the CTM file. Call it after reading all recordings."""
        self.edits.tell_findings(progress)
        self.edits.name_unread_files(self._offsets, progress)


def is_alignment(path: Path) -> bool:
    finish_interrupted(path)
    return (path / layout.MANIFEST).is_file()


def find_alignment(path: Path) -> Path | None:
    """The alignment folder that this is, or that it holds as the folder of `segtrain run`."""
    return next(filter(is_alignment, (path, layout.within_results(path))), None)


def open_alignment(path: Path) -> StoredAlignment:
    """Opens the alignment that a user has named, or says why there is none."""
    if folder := alignment_behind(path):
        return StoredAlignment(folder)
    cause = "it is not an alignment folder" if path.exists() else "there is no such folder"
    raise SegtrainError(f"{path}: {cause}; give a folder that run, align, segment or transcribe wrote")


def alignment_behind(path: Path) -> Path | None:
    """The alignment folder that a user means by naming it, its run, its CTM file or its TextGrids."""
    if path.name in (layout.CTM, layout.TEXTGRIDS) and path.exists() and is_alignment(path.parent):
        return path.parent
    return next(filter(is_alignment, layout.places_within(path)), None)
