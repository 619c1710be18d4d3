"""Replaces an alignment folder's files all at once, and keeps what the user has changed in its lists.

The CTM file's edits go into the TextGrids, and the table's into the new table. The history keeps a copy of each file.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from segtrain.alignments import layout, writers
from segtrain.alignments.edits.reader import EditReader
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.records import AlignmentManifest, SkippedRecord, placed
from segtrain.alignments.utterance_table import read_table
from segtrain.alignments.writers.base import Destination, Recording
from segtrain.alignments.writers.listings import RecordWriter
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.storage.checksums import checksum_or_zero
from segtrain.base.storage.folder import OutputFolder
from segtrain.base.storage.manifests import to_manifest
from segtrain.corpus.dataset import StoredDataset

_WHAT_COUNTS = {layout.CTM: "your words and times", layout.UTTERANCE_TABLE: "your statuses and added columns"}


class Maker(NamedTuple):
    """What last timed a folder's words, in the fields of its manifest."""

    origin: str
    model: str
    text: dict[str, Any]
    spelling: dict[str, str]


class Rewrite:
    """One writing of a folder's records, its usual outputs and those that `also` names.

    Making it refuses if that would cost the user a file, or lines of the CTM file that no `known` recording can keep.
    `new` names the recordings whose own files will be written with no edits to keep.
    """

    def __init__(
        self, folder: OutputFolder, edits: EditReader, known: Iterable[str], also: Collection[str], new: Collection[str]
    ) -> None:
        if edits.edited_ctm and (strangers := sorted(edits.edited_ctm.keys() - map(comparable_id, known))):
            cause = f"you have added lines for {first_few(strangers)}, which this folder has not aligned"
            raise SegtrainError(f"{folder.path / layout.CTM}: {cause}; move those lines to another file")
        self._copies = {}
        for name in _WHAT_COUNTS if edits.edited_ctm else [layout.UTTERANCE_TABLE]:
            checksum = edits.checksum_if_edited(name)
            if checksum is not None and folder.has_written(name):
                folder.adopt(name, checksum)
                self._copies[name] = f"{layout.HISTORY}/{Path(name).stem}-{checksum:08x}{Path(name).suffix}"
        # Also a table that segtrain wrote last may hold statuses and columns that it carried over.
        self._table = read_table(folder.path) if folder.has_written(layout.UTTERANCE_TABLE) else None
        self._folder = folder
        self._edits = edits
        self._classes = [*writers.ALWAYS, *(one for name, one in writers.ON_REQUEST.items() if name in also)]
        folder.claim([layout.MANIFEST, layout.RECORDS])
        for writer_class in self._classes:
            folder.claim(writer_class.file_names(new))

    def write(
        self,
        contents: Iterable[Recording | SkippedRecord],
        corpus: str,
        maker: Maker,
        encoding: str,
        progress: Progress,
        outdated: Iterable[str],
    ) -> None:
        """Writes the files. `corpus` and `maker` are for the manifest. Other `outdated` files go."""
        folder = self._folder
        destination = Destination(folder, encoding, progress, self._table)
        with folder.together():
            for name, copy in self._copies.items():  # They may hold more, such as comments.
                replaced = checksum_or_zero(folder.path / copy)
                folder.write(copy, (folder.path / name).read_bytes(), edited_checksum=replaced)
            with destination.open_files:
                records = RecordWriter(destination)
                counts = writers.feed([records, *writers.opened(self._classes, destination)], contents)
            fields = counts, corpus, records.unit_tier, records.checksum, *maker
            folder.write(layout.MANIFEST, to_manifest(AlignmentManifest(layout.FORMAT, *fields), indent=1))
            folder.remove(*outdated)
        self._edits.tell_findings(progress)
        for name, copy in self._copies.items():
            kept = f"{_WHAT_COUNTS[name]} in {name}, and nothing else of it"
            progress.note(f"Kept: {kept}; your file is now {folder.path / copy}")


def refresh(
    folder: OutputFolder, progress: Progress, dataset: StoredDataset | None = None, also: Collection[str] = ()
) -> bool:
    """Brings the user's edits into the CTM file and the other lists, without aligning. Returns whether it could.

    A `dataset` with the frames that were aligned tells where its corpus is now.
    """
    alignment = StoredAlignment(folder.path)
    requested = {*also, *writers.requested_before(folder)}
    try:
        rewrite = Rewrite(folder, alignment.edits, alignment.recording_names(), requested, new=())
    except SegtrainError as error:
        if also:
            raise
        cause, _, _ = str(error).partition("; ")
        progress.warn(f"{cause}, and {layout.CTM} and the other lists stay as they are")
        return False
    manifest = alignment.manifest
    corpus = str(Path(dataset.manifest.corpus).resolve()) if dataset else manifest.corpus
    encoding = dataset.settings.corpus.encoding if dataset else "utf-8"
    contents = _contents(alignment, dataset, corpus)
    maker = Maker(manifest.origin, manifest.model, manifest.text, manifest.spelling)
    rewrite.write(contents, corpus, maker, encoding, progress, writers.every_output())
    return True


def _contents(
    alignment: StoredAlignment, dataset: StoredDataset | None, corpus: str
) -> Iterator[Recording | SkippedRecord]:
    """All that the folder has. The dataset's utterances get its files, and `corpus` as their source."""
    inputs = {utterance.id: (utterance, sound) for utterance, sound in dataset.records()} if dataset else {}
    for earlier in alignment.recordings():
        records = list(earlier.utterances)
        seconds = None
        for position, record in enumerate(records):
            if record.source == alignment.manifest.corpus and (record.parent or record).id in inputs:
                utterance, sound = inputs[(record.parent or record).id]
                now = replace(placed(record, utterance, sound), source=corpus)
                if record.parent:  # A line takes only its parent's files.
                    now = replace(now, id=record.id, speaker=record.speaker, start=record.start, end=record.end)
                records[position] = now if record.corpus_speaker is None else replace(now, speaker=record.speaker)
                seconds = sound.recording_seconds
        yield Recording(records, seconds, earlier, is_kept=seconds is None)
    for skipped in alignment.skipped():
        yield replace(skipped, source=corpus) if skipped.source == alignment.manifest.corpus else skipped
