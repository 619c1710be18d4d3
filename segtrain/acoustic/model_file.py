"""A model's file: its weights, and all else that it needs to run."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spec import EncoderSpec
from segtrain.base.settings import PATH_KEYS, Settings
from segtrain.base.storage.files import damage_in, damaged
from segtrain.base.storage.folder import OutputFolder
from segtrain.base.storage.manifests import from_fields, trained_settings
from segtrain.base.storage.tensors import load_arrays, save_arrays
from segtrain.text.alphabet import Alphabet
from segtrain.text.lexicon import Lexicon
from segtrain.text.orthography import LetterSounds
from segtrain.text.phone_pronunciation import PhonePronouncer, pronouncer_for

if TYPE_CHECKING:  # `prep` does without it.
    from segtrain.acoustic.model import Model

MODEL = "model.safetensors"
RESTORE_OR_RETRAIN = "restore it from a copy, or train again with --overwrite"
ELSEWHERE = "<elsewhere>"
"""Stands in a model's file for the folders of the machine that trained it. No path with it leads anywhere."""

_RETRAIN = "train it again"
_LETTER_SOUNDS = "letter_sounds"
_PRETRAINED = "pretrained"
_PROJECTION = "pretrained.projection"


def save_model(folder: OutputFolder, model: "Model") -> None:
    """Saves a model. People pass the file on, so it has only the names of the user's files, without their folders."""
    settings = model.settings.with_values(_names_in(model.settings))
    notes: dict[str, Any] = {"settings": settings, "units": model.alphabet.units, "lexicon": model.pronouncer.lexicon}
    if isinstance(model.pronouncer, PhonePronouncer):
        notes[_LETTER_SOUNDS] = model.pronouncer.letter_sounds
    weights = model.weights()
    if projection := model.projection:
        encoder = replace(projection.encoder, name=_name_of(projection.encoder.name))
        notes[_PRETRAINED] = {"encoder": encoder, "layer": projection.layer}
        weights[_PROJECTION] = projection.matrix
    save_arrays(folder, MODEL, weights, notes | model.stored_values())


def read_model(path: Path, run_settings: Settings | None, class_for: Callable[[Settings], type["Model"]]) -> "Model":
    """Reads what `save_model` saved. The settings of the run around the file give back the user's folders."""
    weights, notes = load_arrays(path, RESTORE_OR_RETRAIN)
    with damage_in(path, _RETRAIN):
        settings = trained_settings(notes["settings"])
        if run_settings and _names_in(run_settings) == _names_in(settings):
            settings = settings.with_values(_paths_in(run_settings))
        lexicon = from_fields(Lexicon, notes["lexicon"] or {})
        pronouncer = pronouncer_for(settings, lexicon)
        if isinstance(pronouncer, PhonePronouncer):
            pronouncer.letter_sounds = from_fields(LetterSounds, notes[_LETTER_SOUNDS])
        model_class = class_for(settings)
        fields = {name: notes[key] for key, name in model_class.stored_fields.items() if key in notes}
        model = model_class(settings, pronouncer, Alphabet(from_fields(list[str], notes["units"])), **fields)
        if source := notes.get(_PRETRAINED):
            encoder = from_fields(EncoderSpec, source["encoder"])
            encoder = replace(encoder, name=settings.features.pretrained or encoder.name)
            model.projection = Projection(encoder, source["layer"], weights.pop(_PROJECTION))
        try:
            model.load_weights(weights)
        except RuntimeError as error:
            raise damaged(path, _RETRAIN) from error
    return model


def _paths_in(settings: Settings) -> dict[str, str]:
    values = settings.flat()
    return {key: str(values[key]) for key in (*PATH_KEYS, "features.pretrained") if values[key]}


def _names_in(settings: Settings) -> dict[str, str]:
    return {key: _name_of(path) for key, path in _paths_in(settings).items()}


def _name_of(path: str) -> str:
    """A path without its folders. A name on the hub stays as it is."""
    on_any_system = PureWindowsPath(path)
    return f"{ELSEWHERE}/{on_any_system.name}" if on_any_system.root or path.startswith(ELSEWHERE) else path
