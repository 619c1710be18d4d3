"""Trains a model on a dataset, into a run folder that survives a crash."""

from dataclasses import dataclass
from pathlib import Path

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings, TextSettings
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.learning.model import Model
from segtrain.learning.tasks import task_of
from segtrain.learning.training.devices import choose_device, flushing_denormals
from segtrain.learning.training.job import Job
from segtrain.stages import compatibility
from segtrain.stages.align import align_dataset
from segtrain.stages.choices import Choices
from segtrain.stages.loading import open_model, require_same_frames, require_task, save_model
from segtrain.stages.outputs import SETTINGS, rank_zero_folder
from segtrain.stages.train.phases import PhaseRunner
from segtrain.stages.training_data import StoredTrainingData
from segtrain.storage import runs
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.runs import RunRecord

_OUTPUTS = (runs.MANIFEST, runs.MODEL, runs.CHECKPOINT, runs.METRICS, SETTINGS)


@dataclass(frozen=True)
class Plan:
    resume: bool = False
    overwrite: bool = False
    init: Path | None = None
    """The run whose model is adapted."""
    device: str | None = None


def train(path: Path, output: Path, choices: Choices, plan: Plan, group: ProcessGroup, progress: Progress) -> RunRecord:
    """Returns the finished run's record. Only rank 0's has the summary."""
    dataset = StoredDataset(path)
    earlier = _earlier_run(output, plan)
    if earlier and earlier.summary:
        open_model(output)  # A damaged model must not pass for a finished run.
        change = compatibility.training_against_run(choices.resolve(earlier.settings), earlier, dataset)
        _warn_of_finished_run(output, change, progress)
        return earlier

    init = plan.init
    if init is None and earlier and earlier.init:
        init = Path(earlier.init)
    initial = open_model(init) if init else None
    settings = _training_settings(choices, dataset, earlier, initial, init)
    task = task_of(settings)
    device = choose_device(plan.device, group)
    dataset.verify()
    data = StoredTrainingData(dataset, settings, initial, progress)
    job = Job(settings, data, initial, group, device, progress)
    record = RunRecord(
        settings,
        dataset=str(path.absolute()),
        fingerprint=compatibility.data_fingerprint(dataset, settings),
        init=str(init.absolute()) if init else None,
    )

    with rank_zero_folder(output, group, _OUTPUTS) as folder, flushing_denormals():
        if _earlier_run(output, plan) != earlier:
            raise SegtrainError(f"{output}: another segtrain command has just written there; run this again")
        if earlier and (output / runs.CHECKPOINT).is_file():
            _require_resumable(output, earlier, settings, dataset)
        if task.needs_segments:
            dataset.require_segments()
        runner = PhaseRunner(job, record, output, folder, resumes=earlier is not None)
        model, summary = runner.run(task)
        if folder:
            save_model(folder, model)
        if task.writes_alignment:
            summary.aligned = align_dataset(dataset, model, output / runs.ALIGNED, job)
        if folder:
            record.summary = summary
            record.save(folder)
            folder.discard(runs.CHECKPOINT)
            runner.discard_phases()
    return record


def _earlier_run(output: Path, plan: Plan) -> RunRecord | None:
    """The run to go on from. It refuses to replace one unasked."""
    if plan.overwrite:
        return None
    earlier = runs.read_record(output)
    if earlier and plan.resume:
        return earlier
    if (earlier and earlier.summary) or (output / runs.MODEL).exists():
        raise SegtrainError(f"{output}: it holds a finished run; choose another -o, or replace it with --overwrite")
    if earlier and (output / runs.CHECKPOINT).exists():
        raise SegtrainError(f"{output}: it holds an unfinished run; continue it with --resume, or use --overwrite")
    return None


def _warn_of_finished_run(output: Path, change: str, progress: Progress) -> None:
    if change:
        progress.warn(f"{output} is finished and stays as it is, although {change}; --overwrite trains anew")
    else:
        progress.warn(f"{output} was finished already, so nothing was trained; --overwrite trains anew")


def _require_resumable(output: Path, earlier: RunRecord, settings: Settings, dataset: StoredDataset) -> None:
    if change := compatibility.training_against_run(settings, earlier, dataset):
        raise SegtrainError(f"{output}: it cannot be resumed, because {change}; undo that, or use --overwrite")


def _training_settings(
    choices: Choices, dataset: StoredDataset, earlier: RunRecord | None, initial: Model | None, init: Path | None
) -> Settings:
    if earlier:
        settings = choices.resolve(earlier.settings)
    elif initial and init:
        settings = _adapting_settings(choices, dataset, initial, init)
    else:
        settings = choices.resolve(dataset.settings, compatibility.DATASET_SECTIONS)
    if differences := compatibility.training_against_dataset(settings, dataset.settings):
        cause = f"it was made with other settings ({differences})"
        raise SegtrainError(f"{dataset.path}: {cause}; run prep with them first")
    return settings


def _adapting_settings(choices: Choices, dataset: StoredDataset, initial: Model, init: Path) -> Settings:
    """The model gives its task and its network, and its spelling rules unless the dataset has its own."""
    from_dataset = Choices.of(initial.settings.task).resolve(dataset.settings, compatibility.DATASET_SECTIONS)
    from_model: dict[str, object] = {
        "model": initial.settings.model,
        "aligner": initial.settings.aligner.model_copy(update={"corrected": None}),
    }
    if from_dataset.text == TextSettings():
        from_model["text"] = initial.settings.text
    settings = choices.resolve(from_dataset.model_copy(update=from_model))

    require_task(initial, task_of(settings), init)
    require_same_frames(initial, init, dataset)
    if differences := compatibility.training_against_initial_model(settings, initial.settings):
        raise SegtrainError(f"{init}: its network has another shape ({differences}); leave these settings out")
    return settings
