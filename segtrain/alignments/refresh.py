"""Writes an alignment again without aligning: with the user's edits, and with where its audio is now."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from segtrain.alignments import layout, writers
from segtrain.alignments.edit_reader import StoredRecording
from segtrain.alignments.edited_lists import EditedLists
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.records import Aligned, SkippedRecord
from segtrain.alignments.writers.base import Destination, Recording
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
    """`utterances` are the corpus's, by id. The caller has made sure that they give the frames that were aligned."""
    alignment = StoredAlignment(folder.path)
    old_source = alignment.manifest.corpus
    new_source = str(corpus.resolve())

    def is_own(aligned: Aligned) -> bool:
        return aligned.source == old_source and (aligned.whole or aligned.utterance).id in utterances

    def as_it_is_now(aligned: Aligned) -> Aligned:
        utterance, sound = utterances[(aligned.whole or aligned.utterance).id]
        if aligned.whole:
            utterance = replace(aligned.utterance, audio=utterance.audio, annotation=utterance.annotation)
            sound = replace(sound, seconds=aligned.sound.seconds)
        return replace(aligned, utterance=utterance, sound=sound, source=new_source)

    def refreshed(earlier: StoredRecording) -> Recording:
        stored = earlier.as_aligned()
        current = [as_it_is_now(aligned) if is_own(aligned) else aligned for aligned in stored]
        return Recording(current, earlier, is_kept=not any(map(is_own, stored)))

    def contents() -> Iterator[Recording | SkippedRecord]:
        yield from map(refreshed, alignment.recordings())
        for record in alignment.skipped():
            yield replace(record, source=new_source) if record.source == old_source else record

    _rewrite(folder, alignment, new_source, contents(), also, encoding, progress)


def refresh_lists(folder: OutputFolder, progress: Progress) -> bool:
    """Brings the user's edits into the CTM file and the other lists. Returns whether it could."""
    alignment = StoredAlignment(folder.path)
    recordings = (Recording(earlier.as_aligned(), earlier, is_kept=True) for earlier in alignment.recordings())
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
        destination = Destination(folder, manifest.units, encoding, progress, manifest.origin, manifest.model)
        writers.write_alignment(replace(destination, earlier_table=lists.table), contents, requested, corpus)
        folder.remove(*writers.every_output())
    alignment.edits.tell_findings(progress)
    lists.tell(progress)
    return True
