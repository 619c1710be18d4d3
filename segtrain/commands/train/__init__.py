"""Trains a model on a dataset, into a run folder that survives a crash."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from segtrain.acoustic.model_file import save_model
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.remembering import remembering_logits
from segtrain.alignments import layout
from segtrain.base.devices import choose_device, flushing_denormals
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup, rank_zero_folder
from segtrain.base.progress import Progress
from segtrain.base.read_report import tell_how_read
from segtrain.base.settings import Settings
from segtrain.base.storage.folder import SETTINGS, require_none_skipped
from segtrain.commands.prep import warn_of_unchecked_drafts
from segtrain.commands.train.adaptation import adapt_boundaries
from segtrain.commands.train.aligning import DatasetAligner, refresh_alignment
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks import compatibility, settings_by_command
from segtrain.tasks.audio_frames import uses_landmarks
from segtrain.tasks.builtin_start import initial_model
from segtrain.tasks.loading import open_model, with_readings
from segtrain.tasks.projection import ProjectedFeatures, training_projection
from segtrain.tasks.registry import task_of
from segtrain.tasks.training_data import StoredTrainingData, change_since_finishing
from segtrain.tasks.training_settings import training_settings
from segtrain.tasks.user_settings import Choices
from segtrain.training import runs
from segtrain.training.job import Job
from segtrain.training.phases import Workspace, run_phases
from segtrain.training.runs import RunRecord

_OUTPUTS = (runs.MANIFEST, runs.NEXT_MANIFEST, runs.MODEL, runs.CHECKPOINT, runs.METRICS, SETTINGS)


@dataclass(frozen=True)
class TrainingPlan:
    """The options of `train` and `run` that are not settings."""

    resume: bool = False
    overwrite: bool = False
    init: Path | None = None
    """The run whose model is adapted."""
    device: str | None = None
    strict: bool = False
    also: tuple[str, ...] = ()
    """Further writers for the alignment."""

    def require_alignment_for_outputs(self, settings: Settings) -> None:
        if self.also and not task_of(settings).writes_alignment:
            raise SegtrainError(f"training the task {settings.task} times no words; leave out --also")


def train(
    path: Path, output: Path, choices: Choices, plan: TrainingPlan, group: ProcessGroup, progress: Progress
) -> RunRecord:
    """Trains a model on the dataset at `path`, and returns the run's record. Only rank 0's has the summary."""
    dataset = StoredDataset(path)
    earlier = _earlier_run(output, plan)
    if earlier and earlier.summary:
        if change := change_since_finishing(output, earlier, dataset, choices, plan.init):
            progress.warn(f"{output} is finished and stays as it is, although {change}; --overwrite trains anew")
            if plan.also:
                raise SegtrainError(f"{output}: --also is not used there; segtrain export writes those files")
            return earlier
        progress.warn(f"{output} was finished already, so nothing was trained; --overwrite trains anew")
        if plan.also:
            plan.require_alignment_for_outputs(earlier.settings)
            refresh_alignment(dataset, output / layout.WITHIN_RUN, plan.also, group, progress)
        return earlier

    tell_how_read(dataset.manifest.corpus, dataset.manifest, plan.strict, progress)
    warn_of_unchecked_drafts(dataset.manifest, progress)
    return train_on(dataset, output, choices, plan, group, progress, names_unused=True)


def train_on(
    dataset: StoredDataset,
    output: Path,
    choices: Choices,
    plan: TrainingPlan,
    group: ProcessGroup,
    progress: Progress,
    names_unused: bool = False,
    on_start: Callable[[], None] | None = None,
) -> RunRecord:
    """Trains, aligns the dataset if the task does, and saves the run. What is known to be wrong is refused first.

    `on_start` is called on rank 0 once the task has accepted its data, before anything is written.
    """
    earlier = _earlier_run(output, plan)
    init = plan.init
    if init is None and earlier and earlier.init:
        init = Path(earlier.init)
    initial = open_model(init) if init else None
    settings = training_settings(choices, dataset, earlier, initial, init, progress)
    if not any(utterance.language for utterance in dataset.utterances()):  # Or else each is judged by itself.
        settings = with_readings(settings, dataset.manifest.summary.alphabet, choices, progress)
    if initial and not initial.projection and dataset.manifest.pretrained:
        progress.warn(f"{init} was trained without a pretrained encoder, so the dataset's is not used")
    initial = initial or initial_model(settings)
    task = task_of(settings)
    plan.require_alignment_for_outputs(settings)
    device = choose_device(plan.device, group, progress.warn)
    if task.needs_segments:
        dataset.require_segments()
    dataset.verify()

    data = StoredTrainingData(dataset, settings, initial, progress)
    has_checkpoint = earlier is not None and (output / runs.CHECKPOINT).is_file()
    job = Job(settings, data, initial, group, device, progress, runs.phase_names(output) if has_checkpoint else None)
    record = RunRecord(
        settings,
        dataset=str(dataset.path.absolute()),
        fingerprint=compatibility.data_fingerprint(dataset, settings),
        init=str(init.absolute()) if init else None,
        inputs=data.digests(init),
    )
    change_since = functools.partial(compatibility.run_against_run, record)
    if earlier and has_checkpoint and (change := change_since(earlier)):
        raise SegtrainError(f"{output}: it cannot be resumed, because {change}; undo that, or use --overwrite")
    if names_unused:
        used = settings_by_command.used_by_training(settings, dataset.settings)
        choices.name_unused(settings, used, f"training the task {task.name}", progress)

    with rank_zero_folder(output, group, _OUTPUTS) as folder, flushing_denormals(), remembering_logits(output):
        if _earlier_run(output, plan) != earlier:
            raise SegtrainError(f"{output}: another segtrain command has just written there; run this again")
        aligner = DatasetAligner(dataset, data, output / layout.WITHIN_RUN, job, plan.also)
        if task.writes_alignment and aligner.check() and plan.strict:
            require_none_skipped(dataset.manifest.skipped, output)
        workspace = Workspace(output, folder, record, earlier is not None, change_since, on_start)
        projection = None
        if settings.features.pretrained:
            projection = training_projection(job, dataset, workspace)
            data.features = ProjectedFeatures(dataset, projection, scratch=output)
        model, summary = run_phases(task, job, workspace)
        model.projection = projection
        if isinstance(model, AlignerModel) and uses_landmarks(model) and data.count_corrected():
            summary.facts["habits"] = adapt_boundaries(model, dataset, data, progress)
        if task.writes_alignment:
            summary.aligned = aligner.align(model)
        if folder:
            with folder.together():
                save_model(folder, model)
                workspace.finish(summary)
    return record


def _earlier_run(output: Path, plan: TrainingPlan) -> RunRecord | None:
    """The run to go on from. It refuses to replace one unasked."""
    if plan.overwrite:
        return None
    earlier = runs.latest_record(output)
    if earlier and plan.resume:
        return earlier
    if earlier and not earlier.summary and (output / runs.CHECKPOINT).exists():
        raise SegtrainError(f"{output}: it holds an unfinished run; continue it with --resume, or use --overwrite")
    if (earlier and earlier.summary) or (output / runs.MODEL).exists():
        raise SegtrainError(f"{output}: it holds a finished run; choose another -o, or replace it with --overwrite")
    return None
