"""The table of an alignment folder's outputs, and the loop that feeds them."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack

from segtrain.alignments import layout
from segtrain.alignments.records import AlignmentManifest, SkippedRecord
from segtrain.alignments.writers.base import Destination, Recording, Writer
from segtrain.alignments.writers.clips import ClipWriter
from segtrain.alignments.writers.dictionary import DictionaryWriter
from segtrain.alignments.writers.elan import ElanWriter
from segtrain.alignments.writers.listings import (
    CtmWriter,
    JsonWriter,
    RecordWriter,
    UnitTableWriter,
    UtteranceTableWriter,
    WordTableWriter,
)
from segtrain.alignments.writers.subtitles import SrtWriter, VttWriter
from segtrain.alignments.writers.textgrids import TextGridWriter
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.folder import OutputFolder
from segtrain.base.storage.manifests import to_manifest

ALWAYS: list[type[Writer]] = [CtmWriter, UtteranceTableWriter, TextGridWriter]
ON_REQUEST: dict[str, type[Writer]] = {
    "eaf": ElanWriter,
    "srt": SrtWriter,
    "vtt": VttWriter,
    "json": JsonWriter,
    "csv": WordTableWriter,
    "units": UnitTableWriter,
    "clips": ClipWriter,
    "dictionary": DictionaryWriter,
}
"""By the names that `--also` and `export --to` take."""


def _writer_classes(requested: Collection[str]) -> list[type[Writer]]:
    return ALWAYS + [writer_class for name, writer_class in ON_REQUEST.items() if name in requested]


def every_output() -> list[str]:
    return [pattern for writer_class in _writer_classes(ON_REQUEST) for pattern in writer_class.own_files()]


def requested_before(folder: OutputFolder) -> set[str]:
    return {name for name, writer_class in ON_REQUEST.items() if folder.holds(*writer_class.own_files())}


def claim(folder: OutputFolder, recordings: Collection[str], requested: Collection[str]) -> None:
    """Refuses, before any work is done, if a file that would be written is the user's."""
    folder.claim([layout.MANIFEST, layout.RECORDS])
    for writer_class in _writer_classes(requested):
        folder.claim(writer_class.file_names(recordings))


def write_alignment(
    destination: Destination, contents: Iterable[Recording | SkippedRecord], requested: Collection[str], corpus: str
) -> None:
    """Writes the records, the usual outputs, the `requested` ones and the manifest."""
    with ExitStack() as open_files:
        records = RecordWriter(destination, open_files)
        others = [writer_class(destination, open_files) for writer_class in _writer_classes(requested)]
        counts = feed([records, *others], contents)
    manifest = AlignmentManifest(
        layout.FORMAT, counts, corpus, records.unit_tier, records.checksum, destination.origin, destination.model
    )
    destination.folder.write(layout.MANIFEST, to_manifest(manifest, indent=1))


def feed(writers: Sequence[Writer], contents: Iterable[Recording | SkippedRecord]) -> AlignmentCounts:
    """Hands each recording or skipped input to all writers in turn, so that memory does not follow the corpus."""
    counts = AlignmentCounts()
    for item in contents:
        if isinstance(item, SkippedRecord):
            counts.skipped += 1
            for writer in writers:
                writer.add_skipped(item)
            continue
        for utterance in item.utterances:
            counts.add(utterance)
        for writer in writers:
            writer.add_recording(item)
    for writer in writers:
        writer.finish()
    return counts
