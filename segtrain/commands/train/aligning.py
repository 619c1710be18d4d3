"""Aligns the dataset that a model was trained on, into the run's alignment folder."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from segtrain.acoustic.model import Model
from segtrain.alignments.layout import MISSING_WORDS
from segtrain.alignments.reader import StoredAlignment, is_alignment
from segtrain.alignments.rewriting import refresh
from segtrain.alignments.update import Result, Update
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.parallel.sharing import shared_map
from segtrain.base.progress import Progress
from segtrain.base.shell import shell_command
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.folder import OutputFolder
from segtrain.commands.align import aligned, write_results
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.spectra import name_missed_spectra, spectrum_of
from segtrain.tasks.audio_frames import uses_landmarks
from segtrain.tasks.registry import task_of
from segtrain.tasks.training_data import StoredTrainingData
from segtrain.training.job import Job


@dataclass
class _Shortfalls:
    """What the user is warned of at the end."""

    unmet_corrections: list[str]
    """Utterances, by their ids."""
    without_spectrum: list[str]
    """For each such utterance, its audio file."""

    def add(self, other: "_Shortfalls") -> None:
        self.unmet_corrections += other.unmet_corrections
        self.without_spectrum += other.without_spectrum


@dataclass
class DatasetAligner:
    """Aligns the dataset that a job trains on."""

    dataset: StoredDataset
    data: StoredTrainingData
    output: Path
    job: Job
    also: Collection[str]

    def check(self) -> bool:
        """Refuses, before the training, what would be refused after it. Returns whether there are earlier results."""
        with rank_zero_folder(self.output, self.job.group) as folder:
            return bool(folder and self._checked_update(folder).replaces_results)

    def align(self, model: Model) -> AlignmentCounts | None:
        """Aligns the dataset into the folder. Returns the counts on rank 0."""

        def align(number: int) -> tuple[Result, _Shortfalls]:
            utterance, sound = self.dataset.record(number)
            spectrum = spectrum_of(self.dataset, utterance, sound) if uses_landmarks(model) else None
            own = _Shortfalls([], [str(utterance.audio)] if uses_landmarks(model) and spectrum is None else [])

            def note_unmet(alignment: Alignment) -> None:
                own.unmet_corrections.extend(self.data.unmet_corrections(alignment))

            heard = self.data.frames(number), spectrum
            return aligned(model, utterance, heard, sound, self.data.corrections(utterance), note_unmet), own

        group, progress = self.job.group, self.job.progress
        shortfalls = _Shortfalls([], [])
        with rank_zero_folder(self.output, group) as folder:
            update = self._checked_update(folder) if folder else None
            results = shared_map(align, len(self.dataset), group, progress, "Aligning", not model.needs_torch)
            counts = write_results(update, results, shortfalls.add, model, progress, corrections=self.data.corrections)
        name_missed_spectra(shortfalls.without_spectrum, progress)
        if names := sorted(shortfalls.unmet_corrections):
            cause = "words overlap, or lie outside the audio"
            progress.warn(f"the corrected times of {first_few(names)} could not be met: {cause}; check them")
        if group.is_rank_zero and self.data.count_corrected():
            self._name_overruled_corrections()
        return counts

    def _name_overruled_corrections(self) -> None:
        edited = (one for one in StoredAlignment(self.output).utterances() if one.unedited)
        if overruled := [one.id for one in edited if self.data.unmet_corrections(one)]:
            cause = f"your edits in {self.output} differ from the corrected times of {first_few(overruled)}, and stay"
            self.job.progress.warn(f"{cause}; delete those TextGrids to have the corrected times there")

    def _checked_update(self, folder: OutputFolder) -> Update:
        if self.job.settings.text.lexicon:
            folder.claim([MISSING_WORDS])
        update = Update(folder, self.dataset, self.also, self.job.progress, task_of(self.job.settings).verb)
        update.borrowed = self.data.borrowed_edits(self.output)
        return update


def refresh_alignment(
    dataset: StoredDataset, output: Path, also: Collection[str], group: ProcessGroup, progress: Progress
) -> None:
    """Brings a finished run's alignment up to date with the user's edits and the dataset's files."""
    if not is_alignment(output):
        verb = task_of(dataset.settings).verb
        command = shell_command("segtrain", verb, dataset.manifest.corpus, "--model", output.parent, "-o", output)
        raise SegtrainError(f"{output}: the run's alignment has gone; make it again with: {command}")
    with rank_zero_folder(output, group) as folder:
        if folder:
            refresh(folder, progress, dataset, also)
