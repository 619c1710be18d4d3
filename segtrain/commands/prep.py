"""From a corpus to a dataset: frames, and word segments where there are times."""

from dataclasses import dataclass
from pathlib import Path

from segtrain.alignments.word_times import AlignmentTimes, read_times
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.storage.folder import require_none_skipped
from segtrain.corpus.dataset import DatasetManifest
from segtrain.corpus.layouts import read_corpus
from segtrain.corpus.preparation.builder import DatasetBuilder, building_dataset
from segtrain.corpus.preparation.encoder_layers import EncodingPlan
from segtrain.tasks import compatibility, inherited_settings, used_settings
from segtrain.tasks.registry import encoder_depths, task_of
from segtrain.tasks.user_settings import Choices


@dataclass
class Prepared:
    manifest: DatasetManifest
    reused: int
    """The utterances whose frames were up to date."""


def prep(
    corpus: Path,
    output: Path,
    choices: Choices,
    group: ProcessGroup,
    progress: Progress,
    times: Path | None = None,
    strict: bool = False,
    device: str | None = None,
) -> Prepared | None:
    """Makes or updates the dataset at `output`. Returns None on every rank but 0.

    Settings are inherited from the dataset that is there, or else from the run that gave the `times`.
    """
    of_run = inherited_settings.of_run_behind(times) if times else {}
    of_dataset = inherited_settings.of_dataset(output, corpus, ("task", *compatibility.DATASET_SECTIONS))
    settings = inherited_settings.inherit(choices, of_run | of_dataset, progress)
    choices.name_unused(settings, used_settings.used_by_prep(settings), "prep", progress)
    if device and not settings.features.pretrained:
        progress.warn("prep uses --device only for a pretrained encoder")
    with building_dataset(output, settings, EncodingPlan(device, encoder_depths()), group, progress) as builder:
        manifest = build_dataset(builder, corpus, progress, times, strict=strict)
        if strict and builder.replaces_dataset:
            require_none_skipped(manifest.skipped + manifest.uncut, output)
        builder.publish(manifest)
    return Prepared(manifest, builder.reused) if group.is_rank_zero else None


def build_dataset(
    builder: DatasetBuilder,
    corpus_path: Path,
    progress: Progress,
    times_path: Path | None = None,
    cut: bool = True,
    strict: bool = False,
) -> DatasetManifest:
    """Reads a corpus and its word times, and hands them to the builder. Without `cut`, word times are left out."""
    settings = builder.settings.corpus
    needs_text = task_of(builder.settings).needs_text
    times = read_times(times_path, settings, progress) if times_path else None
    if times:
        builder.warn_once(times.unreadable)
    corpus = read_corpus(corpus_path, settings, times, need_text=needs_text)
    if not builder.has_built:
        tell_how_read(corpus.path, corpus, strict, progress)
    has_times = settings.one_word or any(utterance.words for utterance in corpus.utterances)
    if times and times_path and not has_times:
        raise times.mismatch(times_path, corpus.utterances[0])
    if times and (foreign := times.not_among(utterance.recording for utterance in corpus.utterances)):
        progress.note(f"  times not used, as the corpus has no such recording: {first_few(foreign)}")

    aligned = times if isinstance(times, AlignmentTimes) else None
    manifest = builder.build(corpus, needs_text, cut and has_times, aligned)
    if times and manifest.uncut and not manifest.statistics:
        raise SegtrainError(f"{times_path}: none of its times can be used, as for {manifest.uncut[0].reason}")
    return manifest
