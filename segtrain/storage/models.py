"""A model's file: its weights, and all else that it needs to run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import TrainedSettings
from segtrain.core.arrays import NamedArrays
from segtrain.core.pretrained.projection import Projection
from segtrain.core.pretrained.spec import EncoderSpec
from segtrain.core.text import Lexicon
from segtrain.storage import runs
from segtrain.storage.files import damage_in, damaged
from segtrain.storage.folder import OutputFolder
from segtrain.storage.manifests import fields_of, from_fields
from segtrain.storage.tensors import load_arrays, save_arrays

RETRAIN = "train it again"

# In format version 1, every model has these keys, whatever its task.
_UNUSED_TASK_VALUES = {"states": 1, "skip_weight": 0.0, "typical_fit": 1.0, "ngrams": {}, "forms": {}}
_PRETRAINED = "pretrained"
_PROJECTION = "pretrained.projection"


@dataclass
class ModelManifest:
    settings: TrainedSettings
    units: list[str]
    lexicon: Lexicon | None
    task_values: dict[str, Any]
    """What the task's model keeps beside its weights. Their keys are stored next to the other three."""


def write_model(
    folder: OutputFolder, manifest: ModelManifest, weights: NamedArrays, projection: Projection | None
) -> None:
    notes = fields_of(manifest)
    task_values = notes.pop("task_values")
    if projection:
        notes[_PRETRAINED] = {"encoder": projection.encoder, "layer": projection.layer}
        weights = weights | {_PROJECTION: projection.matrix}
    save_arrays(folder, runs.MODEL, weights, notes | _UNUSED_TASK_VALUES | task_values)


def read_model(path: Path) -> tuple[ModelManifest, NamedArrays, Projection | None]:
    weights, notes = load_arrays(path, runs.RESTORE_OR_RETRAIN)
    with damage_in(path, RETRAIN):
        common = {key: notes.pop(key) for key in ("settings", "units", "lexicon")}
        projection = None
        if source := notes.pop(_PRETRAINED, None):
            encoder = from_fields(EncoderSpec, source["encoder"])
            projection = Projection(encoder, source["layer"], weights.pop(_PROJECTION))
        return from_fields(ModelManifest, common | {"task_values": notes}), weights, projection


def find_model(run: Path) -> Path:
    """In a run, in the folder of `segtrain run`, or the file itself."""
    for folder in (run, run / runs.WITHIN_RESULTS):
        record = runs.read_record(folder)
        if (folder / runs.MODEL).is_file():
            return folder / runs.MODEL
        if record and record.summary:
            raise damaged(folder / runs.MODEL, runs.RESTORE_OR_RETRAIN)
        if record:
            raise SegtrainError(f"{folder}: its training has not finished; continue it with segtrain train --resume")
    if run.is_file():
        return run
    cause = "it holds no model" if run.exists() else "there is no such folder"
    raise SegtrainError(f"{run}: {cause}; give the folder that segtrain train wrote")
