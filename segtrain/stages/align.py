"""Aligns a corpus or a dataset into an alignment folder, a few recordings at a time."""

import functools
import itertools
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Utterance
from segtrain.base.statistics import AlignmentCounts
from segtrain.core.arrays import Frames
from segtrain.core.audio import FrameReader
from segtrain.core.frame_spans import FrameSpans
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.core.parallel.threads import shared_map
from segtrain.learning.model import Model
from segtrain.learning.tasks import task_of
from segtrain.learning.training.devices import choose_device
from segtrain.learning.training.job import Job
from segtrain.stages.choices import Choices
from segtrain.stages.listening import listen
from segtrain.stages.loading import apply_choices, open_model, require_aligning
from segtrain.stages.outputs import rank_zero_folder
from segtrain.storage import tiers
from segtrain.storage.alignments import writers
from segtrain.storage.alignments.reader import StoredAlignment
from segtrain.storage.alignments.records import Aligned
from segtrain.storage.alignments.writers.base import Destination
from segtrain.storage.corpora import nothing_usable, read_corpus
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.files import read_text
from segtrain.storage.folder import OutputFolder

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
) -> AlignmentCounts | None:
    """`also` names further writers. Returns the counts on rank 0."""
    chosen_device = choose_device(device, group)
    model = open_model(run)
    require_aligning(model, run)
    apply_choices(model, run, choices, chosen_device)
    settings = model.settings.corpus
    if text:
        text = _typed_or_read(text, settings.encoding)
    corpus = read_corpus(path, settings, text=text)
    reader = FrameReader(model.front_end, settings.channel)

    def align(number: int) -> Aligned | Skipped:
        return listen(reader, corpus.utterances[number], progress, functools.partial(_aligned, model))

    with rank_zero_folder(output, group) as folder:
        if folder:
            writers.claim(folder, {utterance.recording for utterance in corpus.utterances}, also)
        results = shared_map(align, len(corpus.utterances), group, progress, "Aligning")
        counts = _write(folder, model, _by_recording(results, corpus.skipped, path), also, path, progress)
    if counts and counts.skipped:
        for skipped in itertools.islice(StoredAlignment(output).skipped(), _NAMED):
            progress.warn(f"skipped {skipped.reason}")
    return counts


def _typed_or_read(text: str, encoding: str) -> str:
    """A file's name with a typing error must not be aligned as a word."""
    if text.lower().endswith(tiers.SUFFIXES):
        raise SegtrainError(f"{text}: --text takes plain text; give this file the audio's name, and leave --text out")
    if os.path.isfile(text) or text.lower().endswith((".txt", ".lab")):  # noqa: PTH113 (pathlib raises on long names)
        return read_text(Path(text), limits.TRANSCRIPT_BYTES, encoding)
    return text


def align_dataset(dataset: StoredDataset, model: Model, output: Path, job: Job) -> AlignmentCounts | None:
    """The dataset that the job has trained the model on. Returns the counts on rank 0."""
    corpus = Path(dataset.manifest.corpus)

    def align(number: int) -> Aligned | Skipped:
        utterance, sound = dataset.record(number)
        frames = dataset.frames(number)
        return _aligned(model, utterance, frames, sound, job.data.corrections(utterance, len(frames)))

    with rank_zero_folder(output, job.group) as folder:
        results = shared_map(align, len(dataset), job.group, job.progress, "Aligning")
        recordings = _by_recording(results, dataset.manifest.skipped, corpus)
        return _write(folder, model, recordings, (), corpus, job.progress)


def _aligned(
    model: Model, utterance: Utterance, frames: Frames, sound: Sound, corrected: FrameSpans | None = None
) -> Aligned | Skipped:
    task = task_of(model.settings)
    try:
        alignment = task.align(model, frames, utterance.tokens, utterance.start, sound.seconds, corrected)
    except SegtrainError as error:
        return Skipped(utterance.id, f"{utterance.audio}: {error}")
    return Aligned(utterance, sound, alignment)


def _by_recording(
    results: Iterable[Aligned | Skipped], skipped_earlier: list[Skipped], corpus: Path
) -> Iterator[list[Aligned] | Skipped]:
    """The utterances of each recording, and then everything that was skipped."""
    failed = []
    of_recording: list[Aligned] = []
    for result in results:
        if isinstance(result, Skipped):
            failed.append(result)
            continue
        if of_recording and of_recording[0].utterance.recording != result.utterance.recording:
            yield of_recording
            of_recording = []
        of_recording.append(result)
    if not of_recording:
        raise nothing_usable(corpus, failed + skipped_earlier)
    yield of_recording
    yield from skipped_earlier + failed


def _write(
    folder: OutputFolder | None,
    model: Model,
    results: Iterator[list[Aligned] | Skipped],
    also: Collection[str],
    corpus: Path,
    progress: Progress,
) -> AlignmentCounts | None:
    if folder is None:
        for _ in results:  # The other ranks only work.
            pass
        return None
    unit_tier = "phones" if model.speller.lexicon else "letters"
    destination = Destination(folder, unit_tier, model.settings.corpus.encoding, progress)
    return writers.write_alignment(destination, results, also, corpus)
