"""A model's file: its weights, and all else that it needs to run."""

from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spec import EncoderSpec
from segtrain.base.arrays import NamedArrays
from segtrain.base.settings import PATH_KEYS, Settings
from segtrain.base.storage.files import damage_in
from segtrain.base.storage.folder import OutputFolder
from segtrain.base.storage.manifests import fields_of, from_fields, trained_settings
from segtrain.base.storage.tensors import load_arrays, save_arrays
from segtrain.text.lexicon import Lexicon

MODEL = "model.safetensors"
RESTORE_OR_RETRAIN = "restore it from a copy, or train again with --overwrite"
RETRAIN = "train it again"
ELSEWHERE = "<elsewhere>"
"""Stands in a model's file for the folders of the machine that trained it. No path with it leads anywhere."""

_PRETRAINED = "pretrained"
_PROJECTION = "pretrained.projection"


@dataclass
class ModelManifest:
    """What a model's file holds besides its arrays."""

    settings: Settings
    units: list[str]
    lexicon: Lexicon | None
    task_values: dict[str, Any]
    """What the task's model keeps beside its weights. Their keys are stored next to the other three."""


def write_model(
    folder: OutputFolder, manifest: ModelManifest, weights: NamedArrays, projection: Projection | None
) -> None:
    """Saves a model. People pass the file on, so it has only the names of the user's files, without their folders."""
    notes = fields_of(replace(manifest, settings=manifest.settings.with_values(_names_in(manifest.settings))))
    task_values = notes.pop("task_values")
    if projection:
        encoder = replace(projection.encoder, name=_name_of(projection.encoder.name))
        notes[_PRETRAINED] = {"encoder": encoder, "layer": projection.layer}
        weights = weights | {_PROJECTION: projection.matrix}
    save_arrays(folder, MODEL, weights, notes | task_values)


def read_model(
    path: Path, run_settings: Settings | None = None
) -> tuple[ModelManifest, NamedArrays, Projection | None]:
    """Reads what `write_model` saved. The settings of the run around the file give back the user's folders."""
    weights, notes = load_arrays(path, RESTORE_OR_RETRAIN)
    with damage_in(path, RETRAIN):
        settings = trained_settings(notes.pop("settings"))
        if run_settings and _names_in(run_settings) == _names_in(settings):
            settings = settings.with_values(_paths_in(run_settings))
        projection = None
        if source := notes.pop(_PRETRAINED, None):
            encoder = from_fields(EncoderSpec, source["encoder"])
            encoder = replace(encoder, name=settings.features.pretrained or encoder.name)
            projection = Projection(encoder, source["layer"], weights.pop(_PROJECTION))
        common = {"settings": settings, "units": notes.pop("units"), "lexicon": notes.pop("lexicon")}
        return from_fields(ModelManifest, common | {"task_values": notes}), weights, projection


def _paths_in(settings: Settings) -> dict[str, str]:
    values = settings.flat()
    return {key: str(values[key]) for key in (*PATH_KEYS, "features.pretrained") if values[key]}


def _names_in(settings: Settings) -> dict[str, str]:
    return {key: _name_of(path) for key, path in _paths_in(settings).items()}


def _name_of(path: str) -> str:
    """A path without its folders. A name on the hub stays as it is."""
    on_any_system = PureWindowsPath(path)
    return f"{ELSEWHERE}/{on_any_system.name}" if on_any_system.root or path.startswith(ELSEWHERE) else path
