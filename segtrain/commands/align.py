"""Aligns a corpus or a dataset into an alignment folder, a few recordings at a time."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from segtrain.acoustic.model import Model
from segtrain.aligner import ALIGNER
from segtrain.aligner.refinement.edges import close_join
from segtrain.alignments.missing_words import MISSING_WORDS, list_missing_words
from segtrain.alignments.reader import StoredAlignment, is_alignment
from segtrain.alignments.records import placed, records_of
from segtrain.alignments.refresh import refresh
from segtrain.alignments.update import AudioFile, Result, Update
from segtrain.alignments.writers.base import Recording
from segtrain.annotation import tiers
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.parallel.threads import cores_for, shared_map
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.base.shell import shell_command
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.checksums import audio_checksum
from segtrain.base.storage.folder import OutputFolder, require_none_skipped
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.frame_spans import CorrectedSpans, FrameSpans
from segtrain.corpus.layouts import Corpus, nothing_usable, read_corpus
from segtrain.corpus.spectra import DatasetSpectra
from segtrain.tasks.audio_frames import Heard, aligning_reader, listen, uses_landmarks
from segtrain.tasks.loading import model_for_command, settle_readings
from segtrain.tasks.registry import task_of
from segtrain.tasks.training_data import StoredTrainingData
from segtrain.tasks.user_settings import Choices
from segtrain.text import transcripts
from segtrain.training.job import Job

_NAMED = 5


def align_corpus(
    path: Path,
    run: Path,
    output: Path,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    text: str | None = None,
    also: Collection[str] = (),
    device: str | None = None,
    strict: bool = False,
) -> AlignmentCounts | None:
    """Does `segtrain align`. `also` names further writers. Returns the counts of this corpus on rank 0."""
    model = model_for_command(ALIGNER, run, choices, device, group, progress)
    settings = model.settings.corpus
    if text:
        text = _typed_or_read(text, settings.encoding)
    corpus = read_corpus(path, settings, text=text)
    tell_how_read(corpus.path, corpus, strict, progress)
    settle_readings(model, (utterance.text for utterance in corpus.utterances), choices, progress)
    return write_times(model, corpus, output, group, progress, also, strict, run)


def write_times(
    model: Model,
    corpus: Corpus,
    output: Path,
    group: ProcessGroup,
    progress: Progress,
    also: Collection[str],
    strict: bool,
    run: Path | None = None,
) -> AlignmentCounts | None:
    """Times a corpus with the `align` of the model's task. The folder remembers the `run`, for the editor."""
    path = corpus.path
    reader = aligning_reader(model, model.settings.corpus.channel, progress, cores_for(group))

    def align_heard(utterance: Utterance, heard: Heard, sound: Sound) -> Result:
        return _aligned(model, utterance, heard, replace(sound, checksum=audio_checksum(utterance.audio)))

    def align(number: int) -> Result:
        return listen(reader, corpus.utterances[number], progress, align_heard)

    work = _Work(path, align, len(corpus.utterances), corpus.skipped, strict)
    with rank_zero_folder(output, group) as folder:
        origin = task_of(model.settings).verb
        update = Update(folder, path, also, progress, origin=origin, model=run) if folder else None
        if update and update.other_origin:
            raise SegtrainError(f"{output}: it holds word times from segtrain {update.other_origin}; choose another -o")
        if update:
            update.check({utterance.recording: AudioFile(utterance.audio) for utterance in corpus.utterances})
        if folder and model.pronouncer.lexicon:
            folder.claim([MISSING_WORDS])
        counts = work.run(update, model, group, progress)
        if folder:
            list_missing_words(folder, model.pronouncer, progress)
    for reason in list(dict.fromkeys(skipped.reason for skipped in work.skipped))[:_NAMED]:
        progress.warn(f"skipped {reason}")
    return counts


def _typed_or_read(text: str, encoding: str) -> str:
    """The transcript that `--text` gives or names. A mistyped file name must not be aligned as a word."""
    if text.lower().endswith(tiers.SUFFIXES):
        raise SegtrainError(f"{text}: --text takes plain text; give this file the audio's name, and leave --text out")
    is_named_as_a_file = text.lower().endswith(
        (".txt", ".lab", *transcripts.TIMED_SUFFIXES, *transcripts.TABLE_SUFFIXES)
    )
    if is_named_as_a_file or os.path.isfile(text):  # noqa: PTH113 (pathlib raises on long names)
        return transcripts.read_transcript(Path(text), encoding)
    return text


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
        unmet: list[str] = []
        spectra = DatasetSpectra(self.dataset)

        def note_unmet(alignment: Alignment) -> None:
            unmet.extend(self.data.unmet_corrections(alignment))

        def align(number: int) -> Result:
            utterance, sound = self.dataset.record(number)
            spectrum = spectra.of(utterance, sound) if uses_landmarks(model) else None
            heard = self.data.frames(number), spectrum
            return _aligned(model, utterance, heard, sound, self.data.corrections(utterance), note_unmet)

        group = self.job.group
        manifest = self.dataset.manifest
        work = _Work(
            Path(manifest.corpus), align, len(self.dataset), manifest.skipped, corrections=self.data.corrections
        )
        with rank_zero_folder(self.output, group) as folder:
            counts = work.run(self._checked_update(folder) if folder else None, model, group, self.job.progress)
            if folder:
                list_missing_words(folder, model.pronouncer, self.job.progress)
        spectra.name_missed(group, self.job.progress)
        if names := sorted(name for of_rank in group.all_gather(unmet) for name in of_rank):
            cause = "words overlap, or lie outside the audio"
            self.job.progress.warn(f"the corrected times of {first_few(names)} could not be met: {cause}; check them")
        if group.is_rank_zero and self.data.count_corrected():
            self._name_overruled_corrections()
        return counts

    def _name_overruled_corrections(self) -> None:
        edited = (one for one in StoredAlignment(self.output).utterances() if one.unedited)
        overruled = [one.id for one in edited if self.data.unmet_corrections(one)]
        if overruled:
            cause = f"your edits in {self.output} differ from the corrected times of {first_few(overruled)}, and stay"
            self.job.progress.warn(f"{cause}; delete those TextGrids to have the corrected times there")

    def _checked_update(self, folder: OutputFolder) -> Update:
        if self.job.settings.text.lexicon:
            folder.claim([MISSING_WORDS])
        origin = task_of(self.job.settings).verb
        corpus = Path(self.dataset.manifest.corpus)
        update = Update(folder, corpus, self.also, self.job.progress, retrains=True, origin=origin)
        update.borrowed = self.data.borrowed_edits(self.output)
        records = self.dataset.records()
        update.check({utterance.recording: AudioFile(utterance.audio, sound.checksum) for utterance, sound in records})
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


def _aligned(
    model: Model,
    utterance: Utterance,
    heard: Heard,
    sound: Sound,
    corrected: CorrectedSpans | None = None,
    check: Callable[[Alignment], None] = lambda _: None,
) -> Result:
    """Aligns one utterance. `check` sees the alignment before it is divided into lines."""
    task = task_of(model.settings)
    frames, spectrum = heard
    try:
        alignment = task.align(model, frames, utterance.all_lines, utterance.start, sound.seconds, corrected, spectrum)
    except SegtrainError as error:
        return Skipped(utterance.id, f"{utterance.audio}: {error}")
    alignment = placed(alignment, utterance, sound)
    if corrected is not None:
        wanted = set((utterance.start + corrected.seconds).round(3).ravel().tolist())
        edges = {time for word in alignment.words for time in (word.start, word.end)}
        alignment = replace(alignment, held=tuple(sorted(edges & wanted)))
    check(alignment)
    return Recording(records_of(alignment, utterance.text), sound.recording_seconds)


@dataclass
class _Work:
    """Shares the utterances out among the ranks and cores, and hands the results to the folder."""

    corpus: Path
    align: Callable[[int], Result]
    count: int
    skipped_earlier: list[Skipped]
    strict: bool = False
    corrections: Callable[[Utterance], FrameSpans | None] = lambda _: None
    skipped: list[Skipped] = field(default_factory=list)

    def run(
        self, update: Update | None, model: Model, group: ProcessGroup, progress: Progress
    ) -> AlignmentCounts | None:
        with closing(shared_map(self.align, self.count, group, progress, "Aligning")) as results:
            if update is None:
                for _ in results:  # The other ranks only work.
                    pass
                return None
            update.write(self._by_recording(results, update), model.settings.corpus.encoding)
        return update.counts

    def _by_recording(self, results: Iterable[Result], update: Update) -> Iterator[Result]:
        """The utterances of each recording, and then everything that was skipped."""
        failed = []
        of_recording: list[Recording] = []
        for result in results:
            if isinstance(result, Skipped):
                failed.append(result)
                continue
            if of_recording and of_recording[0].name != result.name:
                yield self._joined(of_recording)
                of_recording = []
            of_recording.append(result)
        if not of_recording:
            raise nothing_usable(self.corpus, failed + self.skipped_earlier)
        self.skipped = self.skipped_earlier + failed
        if self.strict and update.replaces_results:
            require_none_skipped(self.skipped, update.path)
        yield self._joined(of_recording)
        yield from self.skipped

    def _joined(self, of_recording: list[Recording]) -> Recording:
        """Closes the false pauses between touching utterances, except beside corrections and words without letters."""
        utterances = sorted((one for result in of_recording for one in result.utterances), key=lambda one: one.start)
        latest_by_speaker: dict[str, Alignment] = {}
        for later in utterances:
            if later.parent or not later.units or self.corrections(later.utterance):
                continue
            if earlier := latest_by_speaker.get(later.speaker):
                close_join(earlier, later, ALIGNER.parameters.edges)
            latest_by_speaker[later.speaker] = later
        return replace(of_recording[0], utterances=utterances)
