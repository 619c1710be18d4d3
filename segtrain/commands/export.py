"""Writes an alignment, with the user's edits, in the formats of other programs."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from segtrain.alignments import writers
from segtrain.alignments.added_folders import AddedFolderReader
from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.reader import StoredAlignment, open_alignment
from segtrain.alignments.records import TRANSCRIBE
from segtrain.alignments.training_sets.records import ClipOptions
from segtrain.alignments.utterance_table import UtteranceTable, read_table, users_doubt
from segtrain.alignments.writers.base import Destination, Recording, RecordingFileWriter
from segtrain.alignments.writers.training_sets import TrainingSetWriter
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted, first_few
from segtrain.base.progress import Progress
from segtrain.base.settings import CorpusSettings
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.folder import output_folder
from segtrain.corpus.reviewed_lines import Review

TRAINING_SETS = [kind for kind, writer in writers.ON_REQUEST.items() if issubclass(writer, TrainingSetWriter)]
_CUT_FROM_AUDIO = {"clips", "dictionary", *TRAINING_SETS}
_MADE_OF_UNITS = "units"


def export(
    path: Path, kinds: Collection[str], output: Path, corpus: Path | None, progress: Progress, clip_options: ClipOptions
) -> AlignmentCounts:
    """Does `segtrain export`. `corpus` is where the recordings are now. Nothing changes unless all is written."""
    alignment = open_alignment(path)
    manifest = alignment.manifest
    if _MADE_OF_UNITS in kinds and not any(record.units for record in alignment.utterances()):
        cause = f"segtrain {manifest.origin} found its words without letters"
        raise SegtrainError(f"{alignment.path}: {cause}; export them with --to csv")
    classes = [writers.ON_REQUEST[kind] for kind in dict.fromkeys(kinds)]
    table = read_table(alignment.path)
    recordings = _recordings(alignment, table, AudioFinder(corpus), kinds, progress)
    with output_folder(output) as folder, folder.together():
        destination = Destination(folder, "utf-8", progress, table, is_export=True, clip_options=clip_options)
        with destination.open_files:
            counts = writers.feed(writers.opened(classes, destination), recordings)
        for writer_class in classes:
            if not issubclass(writer_class, RecordingFileWriter):
                folder.remove(*writer_class.own_files())
    if manifest.origin == TRANSCRIBE and (count := _count_corrected_in_elan(alignment.path)):
        cause = f"this export lacks what you did in ELAN to {counted(count, 'line')}, which only --add reads"
        progress.warn(f"{cause}; to have that exported, put the ELAN files beside their recordings, and align those")
    return replace(counts, skipped=manifest.counts.skipped)


def _count_corrected_in_elan(draft: Path) -> int:
    try:
        versions = AddedFolderReader(draft, draft, CorpusSettings(), Progress()).versions()
    except SegtrainError:  # An ELAN file that cannot be read does not concern this export.
        return 0
    return sum(line.review in (Review.CONFIRMED, Review.IN_ELAN) for version in versions for line in version.lines)


def place_of(kind: str, output: Path) -> Path:
    """Where an export's files are, for telling the user."""
    writer_class = writers.ON_REQUEST[kind]
    return output / (
        f"*{writer_class.suffix}" if issubclass(writer_class, RecordingFileWriter) else writer_class.output
    )


def _recordings(
    alignment: StoredAlignment, table: UtteranceTable, finder: AudioFinder, kinds: Collection[str], progress: Progress
) -> Iterator[Recording]:
    progress.start("Exporting", len(alignment.recording_names()))
    edited = []
    unlinked = []
    for recording in alignment.recordings():
        if recording.is_edited:
            edited.append(recording.name)
        first = recording.utterances[0]
        audio = first.audio
        try:
            audio = finder.audio_of(first)
        except SegtrainError as error:
            if _CUT_FROM_AUDIO.intersection(kinds):
                raise
            unlinked.append(str(error))
        annotation = finder.annotation_of(first, audio)
        statuses = recording.users_statuses(table)
        utterances = [_with_users_status(one, statuses.get(one.id)) for one in recording.utterances]
        yield Recording([replace(one, audio=audio, annotation=annotation) for one in utterances], earlier=recording)
        progress.advance()
    if edited:
        progress.note(f"With your edits to {first_few(edited)}")
    if unlinked and "eaf" in kinds:
        progress.warn(f"ELAN may not find the audio of {counted(len(unlinked), 'recording')}: {unlinked[0]}")
    alignment.tell_findings(progress)


def _with_users_status(utterance: Alignment, cells: dict[str, str] | None) -> Alignment:
    """Any status but `ok` that the user has put into the table of utterances means doubtful."""
    if cells is None:
        return utterance
    return replace(utterance, reason=users_doubt(cells))
