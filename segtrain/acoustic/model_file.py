"""A model's file: its weights, and all else that it needs to run."""

from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spec import EncoderSpec
from segtrain.base.arrays import NamedArrays
from segtrain.base.settings import Settings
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
_PATH_SETTINGS = ("text.lexicon", "aligner.corrected", "decode.arpa", "features.pretrained")


@dataclass
class ModelManifest:
    settings: Settings
    units: list[str]
    lexicon: Lexicon | None
    task_values: dict[str, Any]
    """What the task's model keeps beside its weights. Their keys are stored next to the other three."""


def write_model(
    folder: OutputFolder, manifest: ModelManifest, weights: NamedArrays, projection: Projection | None
) -> None:
    """The file is passed on, so it has only the names of the user's files. The run's record has their paths."""
    notes = fields_of(replace(manifest, settings=_with_paths(manifest.settings, _names_in(manifest.settings))))
    task_values = notes.pop("task_values")
    if projection:
        encoder = replace(projection.encoder, name=_name_of(projection.encoder.name))
        notes[_PRETRAINED] = {"encoder": encoder, "layer": projection.layer}
        weights = weights | {_PROJECTION: projection.matrix}
    save_arrays(folder, MODEL, weights, notes | task_values)


def read_model(path: Path, run_settings: Settings | None) -> tuple[ModelManifest, NamedArrays, Projection | None]:
    """`run_settings` are those of the run in which the file lies. They have the paths of the user's files."""
    weights, notes = load_arrays(path, RESTORE_OR_RETRAIN)
    with damage_in(path, RETRAIN):
        common = {key: notes.pop(key) for key in ("units", "lexicon")}
        common["settings"] = trained_settings(notes.pop("settings"))
        projection = None
        if source := notes.pop(_PRETRAINED, None):
            encoder = from_fields(EncoderSpec, source["encoder"])
            projection = Projection(encoder, source["layer"], weights.pop(_PROJECTION))
        manifest = from_fields(ModelManifest, common | {"task_values": notes})
    if run_settings and _names_in(run_settings) == _names_in(manifest.settings):
        manifest.settings = _with_paths(manifest.settings, _paths_in(run_settings))
    if projection and (name := manifest.settings.features.pretrained):
        projection = replace(projection, encoder=replace(projection.encoder, name=name))
    return manifest, weights, projection


def _paths_in(settings: Settings) -> dict[str, str]:
    values = settings.flat()
    return {key: str(values[key]) for key in _PATH_SETTINGS if values[key]}


def _names_in(settings: Settings) -> dict[str, str]:
    return {key: _name_of(path) for key, path in _paths_in(settings).items()}


def _name_of(path: str) -> str:
    """A name on the hub stays as it is."""
    on_any_system = PureWindowsPath(path)
    return f"{ELSEWHERE}/{on_any_system.name}" if on_any_system.root or path.startswith(ELSEWHERE) else path


def _with_paths(settings: Settings, paths: dict[str, str]) -> Settings:
    values = settings.model_dump()
    for key, path in paths.items():
        section, name = key.split(".")
        values[section][name] = path
    return Settings.model_validate(values)
