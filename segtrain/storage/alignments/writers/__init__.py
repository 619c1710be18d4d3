"""The table of an alignment folder's outputs, and the loop that feeds them."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from segtrain.base.records import Skipped
from segtrain.base.statistics import AlignmentCounts
from segtrain.storage.alignments import layout
from segtrain.storage.alignments.records import Aligned, AlignmentManifest
from segtrain.storage.alignments.writers.base import Destination, Writer
from segtrain.storage.alignments.writers.clips import ClipWriter
from segtrain.storage.alignments.writers.listings import (
    CtmWriter,
    JsonWriter,
    RecordWriter,
    UtteranceTableWriter,
    WordTableWriter,
)
from segtrain.storage.alignments.writers.textgrids import TextGridWriter
from segtrain.storage.folder import REPORT, OutputFolder
from segtrain.storage.manifests import to_json

ALWAYS: list[type[Writer]] = [RecordWriter, CtmWriter, UtteranceTableWriter, TextGridWriter]
ON_REQUEST: dict[str, type[Writer]] = {"json": JsonWriter, "csv": WordTableWriter, "clips": ClipWriter}
"""By the names that `--also` takes."""


def _writer_classes(requested: Collection[str]) -> list[type[Writer]]:
    return ALWAYS + [writer_class for name, writer_class in ON_REQUEST.items() if name in requested]


def claim(folder: OutputFolder, recordings: Collection[str], requested: Collection[str]) -> None:
    """Refuses, before any work is done, if a file that would be written is the user's."""
    folder.claim([layout.MANIFEST])
    for writer_class in _writer_classes(requested):
        folder.claim(writer_class.file_names(recordings))


def write_alignment(
    destination: Destination, results: Iterable[Sequence[Aligned] | Skipped], requested: Collection[str], corpus: Path
) -> AlignmentCounts:
    """Each result is one recording's utterances or one skipped input, so that memory does not follow the corpus."""
    counts = AlignmentCounts()
    with ExitStack() as open_files:
        writers = [writer_class(destination, open_files) for writer_class in _writer_classes(requested)]
        for result in results:
            _count(result, counts)
            for writer in writers:
                if isinstance(result, Skipped):
                    writer.add_skipped(result)
                else:
                    writer.add_recording(result)
        for writer in writers:
            writer.finish()

    manifest = AlignmentManifest(layout.FORMAT, counts, str(corpus.absolute()), destination.unit_tier)
    destination.folder.write(layout.MANIFEST, to_json(manifest, indent=1) + "\n")
    every_output = [writer_class.output for writer_class in _writer_classes(ON_REQUEST)]
    destination.folder.remove(*every_output, REPORT)
    return counts


def _count(result: Sequence[Aligned] | Skipped, counts: AlignmentCounts) -> None:
    if isinstance(result, Skipped):
        counts.skipped += 1
        return
    for aligned in result:
        counts.words += len(aligned.alignment.words)
        if aligned.alignment.status == "ok":
            counts.ok += 1
        else:
            counts.doubtful += 1
