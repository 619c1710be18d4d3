"""Writes an alignment again without aligning: with the user's edits, and with where its audio is now."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from segtrain.alignments import layout, writers
from segtrain.alignments.edits.lists import EditedLists
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.records import SkippedRecord, placed
from segtrain.alignments.writers.base import Destination, Recording
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.storage.folder import OutputFolder
from segtrain.corpus.dataset import StoredDataset


def refresh(
    folder: OutputFolder, progress: Progress, dataset: StoredDataset | None = None, also: Collection[str] = ()
) -> bool:
    """Brings the user's edits into the CTM file and the other lists. Returns whether it could.

    A `dataset` with the frames that were aligned tells where its corpus is now.
    """
    alignment = StoredAlignment(folder.path)
    requested = {*also, *writers.requested_before(folder)}
    try:
        lists = EditedLists(folder, alignment.edits, alignment.recording_names())
        writers.claim(folder, (), requested)
    except SegtrainError as error:
        if also:
            raise
        cause, _, _ = str(error).partition("; ")
        progress.warn(f"{cause}, and {layout.CTM} and the other lists stay as they are")
        return False
    manifest = alignment.manifest
    corpus = str(Path(dataset.manifest.corpus).resolve()) if dataset else manifest.corpus
    encoding = dataset.settings.corpus.encoding if dataset else "utf-8"
    with folder.together():
        lists.keep_copies()
        destination = Destination(folder, encoding, progress, manifest.origin, manifest.model, lists.table)
        writers.write_alignment(destination, _contents(alignment, dataset, corpus), requested, corpus)
        folder.remove(*writers.every_output())
    alignment.edits.tell_findings(progress)
    lists.tell(progress)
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
                records[position] = replace(_moved(record, placed(record, utterance, sound)), source=corpus)
                seconds = sound.recording_seconds
        yield Recording(records, seconds, earlier, is_kept=seconds is None)
    for skipped in alignment.skipped():
        yield replace(skipped, source=corpus) if skipped.source == alignment.manifest.corpus else skipped


def _moved(record: Alignment, now: Alignment) -> Alignment:
    """A line takes only its parent's files, and a speaker whom the user has chosen stays."""
    if record.parent:
        return replace(now, id=record.id, speaker=record.speaker, start=record.start, end=record.end)
    return now if record.corpus_speaker is None else replace(now, speaker=record.speaker)
