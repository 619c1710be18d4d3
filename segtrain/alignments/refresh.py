"""Writes an alignment again without aligning: with the user's edits, and with where its audio is now."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from segtrain.alignments import layout, writers
from segtrain.alignments.edits.lists import EditedLists
from segtrain.alignments.edits.reader import StoredRecording
from segtrain.alignments.placing import placed
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.records import SkippedRecord
from segtrain.alignments.writers.base import Destination, Recording
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Sound, Utterance
from segtrain.base.storage.folder import OutputFolder


def refresh(
    folder: OutputFolder,
    corpus: Path,
    utterances: Mapping[str, tuple[Utterance, Sound]],
    also: Collection[str],
    encoding: str,
    progress: Progress,
) -> None:
    """Writes the folder again for a corpus that may have moved. `utterances` are the corpus's, by id.

    The caller has made sure that they give the frames that were aligned.
    """
    alignment = StoredAlignment(folder.path)
    old_source = alignment.manifest.corpus
    new_source = str(corpus.resolve())

    def is_own(record: Alignment) -> bool:
        return record.source == old_source and (record.parent or record).id in utterances

    def as_it_is_now(record: Alignment) -> Alignment:
        now = replace(placed(record, *utterances[(record.parent or record).id]), source=new_source)
        if record.parent:
            return replace(now, id=record.id, speaker=record.speaker, start=record.start, end=record.end)
        return now if record.corpus_speaker is None else replace(now, speaker=record.speaker)

    def refreshed(earlier: StoredRecording) -> Recording:
        sounds = [utterances[(one.parent or one).id][1] for one in earlier.utterances if is_own(one)]
        if not sounds:
            return Recording(earlier.utterances, earlier=earlier, is_kept=True)
        current = [as_it_is_now(one) if is_own(one) else one for one in earlier.utterances]
        return Recording(current, sounds[0].recording_seconds, earlier)

    def contents() -> Iterator[Recording | SkippedRecord]:
        yield from map(refreshed, alignment.recordings())
        for record in alignment.skipped():
            yield replace(record, source=new_source) if record.source == old_source else record

    _rewrite(folder, alignment, new_source, contents(), also, encoding, progress)


def refresh_lists(folder: OutputFolder, progress: Progress) -> bool:
    """Brings the user's edits into the CTM file and the other lists. Returns whether it could."""
    alignment = StoredAlignment(folder.path)
    recordings = (Recording(earlier.utterances, earlier=earlier, is_kept=True) for earlier in alignment.recordings())
    contents: Iterable[Recording | SkippedRecord] = itertools.chain(recordings, alignment.skipped())
    return _rewrite(folder, alignment, alignment.manifest.corpus, contents, (), "utf-8", progress)


def _rewrite(
    folder: OutputFolder,
    alignment: StoredAlignment,
    corpus: str,
    contents: Iterable[Recording | SkippedRecord],
    also: Collection[str],
    encoding: str,
    progress: Progress,
) -> bool:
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
    with folder.together():
        lists.keep_copies()
        destination = Destination(folder, encoding, progress, manifest.origin, manifest.model)
        writers.write_alignment(replace(destination, earlier_table=lists.table), contents, requested, corpus)
        folder.remove(*writers.every_output())
    alignment.edits.tell_findings(progress)
    lists.tell(progress)
    return True
