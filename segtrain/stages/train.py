"""Trains a model on a dataset, into a run folder that survives a crash."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.core.team import Team
from segtrain.learning.devices import choose_device
from segtrain.learning.loop import Checkpoint, Trainer
from segtrain.learning.model import Model
from segtrain.stages.align import align_dataset
from segtrain.stages.lessons import LESSONS
from segtrain.stages.model import open_model, require_same_frames, require_task
from segtrain.stages.outputs import REPORT, SETTINGS, leaders_folder
from segtrain.storage import alignments, runs
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.folder import OutputFolder, output_folder
from segtrain.storage.runs import RunRecord
from segtrain.storage.settings import Choices, to_yaml

_FROM_DATASET = ("corpus", "text", "features", "segments")
_FREE_ON_RESUME = ("batch_size", "precision", "triton", "checkpoint_seconds", "tensorboard")


@dataclass(frozen=True)
class Plan:
    resume: bool = False
    overwrite: bool = False
    init: Path | None = None
    device: str | None = None


def train(path: Path, output: Path, choices: Choices, plan: Plan, team: Team, progress: Progress) -> RunRecord:
    """Returns the finished run's record. Only the leading rank's has the summary."""
    dataset = StoredDataset(path)
    earlier = _earlier_run(output, plan)
    if earlier and earlier.summary:
        open_model(output)
        if change := changes(earlier, choices.resolve(earlier.settings), dataset):
            progress.warn(f"{output} is finished and stays as it is, although {change}; --overwrite trains anew")
        else:
            progress.warn(f"{output} was finished already, so nothing was trained; --overwrite trains anew")
        return earlier
    init = plan.init or (Path(earlier.init) if earlier and earlier.init else None)
    initial = open_model(init) if init else None
    settings = _settings(choices, dataset, earlier, initial, init)
    device = choose_device(plan.device, team)
    dataset.verify()
    names = [runs.MANIFEST, runs.MODEL, runs.CHECKPOINT, runs.METRICS, SETTINGS]
    with leaders_folder(output, team, names) as folder, _flushing_denormals():
        if _earlier_run(output, plan) != earlier:
            raise SegtrainError(f"{output}: another segtrain command has just written there; run this again")
        resumes = earlier is not None and (output / runs.CHECKPOINT).is_file()
        if earlier and resumes and (change := changes(earlier, settings, dataset)):
            raise SegtrainError(f"{output}: it cannot be resumed, because {change}; undo that, or use --overwrite")
        lesson = LESSONS[settings.task](dataset, settings, initial, team, progress)
        objective = lesson.objective()
        trainer = Trainer(objective, device)
        if resumes:
            trainer.restore(
                *runs.load_arrays(output / runs.CHECKPOINT, "delete it to start afresh, or use --overwrite")
            )
        record = RunRecord(
            settings, str(path.absolute()), _fingerprint(dataset, settings), str(init.absolute()) if init else None
        )
        team.gather(None)
        with _saver(folder, record, dataset, resumes) as save:
            best = trainer.run(save)
        if folder:
            runs.save_arrays(folder, runs.MODEL, *objective.model.saved())
        summary: dict[str, Any] = objective.facts | {"best": best, "history": trainer.history, "device": str(device)}
        if settings.task == "aligner":
            summary["aligned"] = align_dataset(
                dataset, objective.model, output / runs.ALIGNED, lesson.corrections, team, progress
            )
        if folder:
            record.summary = summary
            record.save(folder)
            folder.discard(runs.CHECKPOINT)
    return record


def _earlier_run(output: Path, plan: Plan) -> RunRecord | None:
    earlier = None if plan.overwrite else runs.read_record(output)
    if plan.overwrite or (earlier and plan.resume):
        return earlier
    if (earlier and earlier.summary) or (output / runs.MODEL).exists():
        raise SegtrainError(f"{output}: it holds a finished run; choose another -o, or replace it with --overwrite")
    if earlier and (output / runs.CHECKPOINT).exists():
        raise SegtrainError(f"{output}: it holds an unfinished run; continue it with --resume, or use --overwrite")
    return None


def _fingerprint(dataset: StoredDataset, settings: Settings) -> str:
    """An aligner or a recogniser does not depend on the segments, so cutting them does not disturb its run."""
    return dataset.fingerprint + dataset.manifest["files"]["segments"] * (settings.task == "words")


def changes(earlier: RunRecord, settings: Settings, dataset: StoredDataset | None = None) -> str:
    """What would make the training differ from the earlier one."""
    keys = [f"train.{key}" for key in type(settings.train).model_fields if key not in _FREE_ON_RESUME]
    differences = settings.differences(
        earlier.settings, "task", "text", "features", "model", "augment", "aligner", *keys
    )
    if not differences and dataset and _fingerprint(dataset, settings) != earlier.fingerprint:
        return "the recordings or transcripts have changed"
    return differences


def _settings(
    choices: Choices, dataset: StoredDataset, earlier: RunRecord | None, initial: Model | None, init: Path | None
) -> Settings:
    if earlier:
        settings = choices.resolve(earlier.settings)
    elif initial and init:
        base = Choices.of(initial.settings.task).resolve(dataset.settings, *_FROM_DATASET)
        kept: dict[str, Any] = {"model": initial.settings.model}
        kept["aligner"] = initial.settings.aligner.model_copy(update={"corrected": None})
        kept["text"] = initial.settings.text if base.text == Settings().text else base.text
        settings = choices.resolve(base.model_copy(update=kept))
        require_task(initial, settings.task, init)
        require_same_frames(initial, init, dataset)
        shape = [f"model.{key}" for key in type(settings.model).model_fields if key != "dropout"]
        if differences := settings.differences(initial.settings, *shape, "aligner.states"):
            raise SegtrainError(f"{init}: its network has another shape ({differences}); leave these settings out")
    else:
        settings = choices.resolve(dataset.settings, *_FROM_DATASET)
    if differences := settings.differences(dataset.settings, "features", *["segments"] * (settings.task == "words")):
        raise SegtrainError(
            f"{dataset.path}: it was made with other settings ({differences}); run prep with them first"
        )
    return settings


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Arithmetic on denormal numbers is many times slower, and a well-trained softmax is full of them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _saver(folder: OutputFolder | None, record: RunRecord, dataset: StoredDataset, resumes: bool) -> Iterator[Any]:
    if folder is None:
        yield None
        return
    if record.settings.task == "aligner":
        with output_folder(folder.path / runs.ALIGNED) as aligned:
            alignments.claim(aligned, (utterance.recording for utterance in dataset.utterances()), ())
    board = _tensorboard(folder.path / runs.TENSORBOARD) if record.settings.train.tensorboard else None
    if not resumes:
        folder.discard(runs.CHECKPOINT)
    record.save(folder)
    folder.remove(runs.MODEL, REPORT)
    folder.write(SETTINGS, to_yaml(record.settings))
    logged = 0

    def save(checkpoint: Checkpoint) -> None:
        nonlocal logged
        runs.save_arrays(folder, runs.CHECKPOINT, *checkpoint)
        history = checkpoint[1]["history"]
        if len(history) > logged:
            runs.save_metrics(folder, history)
        for row in history[logged:]:
            for name in row.keys() - {"epoch"}:
                if board:
                    board.add_scalar(name, row[name], row["epoch"])
        logged = len(history)

    try:
        yield save
    finally:
        if board:
            board.close()


def _tensorboard(path: Path) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise SegtrainError("train.tensorboard is on, but TensorBoard is missing; pip install tensorboard") from error
    return SummaryWriter(str(path))
