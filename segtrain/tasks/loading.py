"""Opens a task's model, checks that it suits a command and its dataset, and gives it the settings for that use."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from segtrain.acoustic import model_file
from segtrain.acoustic.model import Model
from segtrain.aligner import builtin
from segtrain.base.errors import SegtrainError
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.records import Utterance
from segtrain.base.settings import CorpusSettings, Settings
from segtrain.base.shell import shell_command
from segtrain.base.storage.folder import SETTINGS
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks import compatibility, settings_by_command
from segtrain.tasks.registry import task_of
from segtrain.tasks.user_settings import Choices
from segtrain.text.alphabet import is_phone
from segtrain.text.lexicon import Lexicon, read_lexicon
from segtrain.text.phone_pronunciation import lexicon_notation, pronouncer_for
from segtrain.text.pronunciation import romanises
from segtrain.text.scripts import count_han, is_japanese
from segtrain.training import runs
from segtrain.training.task import ModelT, Task

_BUILT_IN = "the built-in model"
_KANJI = (
    "the text is Japanese, by its kana, and its kanji have no readings: "
    "one that the model has not learnt matches any speech; for closer times, give a --lexicon or write kana"
)
_MANDARIN = (
    "the text is Japanese, by its kana, but this model reads kanji as Mandarin; "
    "train it anew, or give --set aligner.mandarin=false"
)


def open_model(run: Path | None) -> Model:
    """Opens the model of a run, or a model's file, on the CPU. Without either, it opens the built-in model."""
    if run is None:
        return builtin.model()
    path = runs.find_model(run)
    return model_file.read_model(path, runs.settings_beside(path), lambda settings: task_of(settings).model_class())


def require_task(model: Model, task: Task[ModelT], run: Path | None, verb: str | None = None) -> ModelT:
    """Refuses a model of another task, and returns the model with its own type.

    `verb` is the command that the model is wanted for, if that is not the task's own.
    """
    if task_of(model.settings) is task and isinstance(model, task.model_class()):
        return model
    raise _wrong_task(model, task, run, verb or task.verb)


def require_verb(model: Model, task: Task[Any], run: Path | None) -> None:
    """Refuses a model that does not serve the same command as that task's models."""
    if task_of(model.settings).verb != task.verb:
        raise _wrong_task(model, task, run, task.verb)


def _wrong_task(model: Model, wanted: Task[Any], run: Path | None, verb: str) -> SegtrainError:
    own = task_of(model.settings)
    cause = f"this {own.name} model can {own.verb}, but cannot {verb}"
    if own.verb == verb:
        cause = f"this model's task is {own.name}, not {wanted.name}"
    return SegtrainError(f"{run or _BUILT_IN}: {cause}; train one that can with -c {wanted.name}")


def require_same_frames(model: Model, run: Path | None, dataset: StoredDataset) -> None:
    """Refuses a dataset whose frames are not of the kind that the model was trained on."""
    among = ["features"]
    if task_of(model.settings).needs_segments:
        among += ["segments.max_frames", "segments.resample_to", "segments.method"]
    if differences := compatibility.differences(dataset.settings, model.settings, among, compatibility.ENCODER_KEYS):
        remedy = "run segtrain prep with the default settings"
        if run:
            remedy = f"run segtrain prep again with -c {shell_command(runs.find_model(run).with_name(SETTINGS))}"
        raise SegtrainError(f"{dataset.path}: its settings differ from the model's ({differences}); {remedy}")
    if model.projection is None:
        return
    encoder = model.projection.encoder
    stored = dataset.manifest.pretrained
    if stored is None or stored.encoder.checksum != encoder.checksum:
        cause = f"it has no frames from the model's encoder, {encoder}"
        if stored:
            cause = f"its frames are from other weights ({stored.encoder}) than the model's ({encoder})"
        raise SegtrainError(f"{dataset.path}: {cause}; run segtrain prep again, with that encoder as --pretrained")
    require_layer(model.projection.layer, dataset)


def require_encoder(name: str, dataset: StoredDataset) -> None:
    stored = dataset.manifest.pretrained
    if stored is None or name != stored.encoder.name:
        raise SegtrainError(f"{dataset.path}: it has no frames from {name}; run prep with --pretrained {name} first")


def require_layer(layer: int, dataset: StoredDataset) -> None:
    if layer not in dataset.layers.shards:
        cause = f"of the encoder's layers it has {', '.join(map(str, dataset.layers.shards))}, and not {layer}"
        raise SegtrainError(f"{dataset.path}: {cause}; run prep again with --set features.pretrained_layer={layer}")


def model_for_command(
    task: Task[Any], run: Path | None, choices: Choices, device: str | None, group: ProcessGroup, progress: Progress
) -> Model:
    """Opens a model for the command that `task` serves, with the user's settings and on the chosen device."""
    model = open_model(run)
    require_verb(model, task, run)
    apply_choices(model, run, choices)
    put_on_device(model, device, group, progress.warn)
    choices.name_unused(model.settings, settings_by_command.used_with_model(model.settings), task.verb, progress)
    return model


def put_on_device(
    model: Model, name: str | None, group: ProcessGroup | None = None, warn: Callable[[str], None] = warnings.warn
) -> None:
    """Moves a model to the named device. Without a name, an aligner that has no pretrained encoder stays on the CPU.

    Its network is a small part of its work, and starting torch and a GPU takes longer than aligning minutes of speech.
    """
    if name == "cpu" or (name in (None, "auto") and not model.needs_torch):
        return
    from segtrain.base.devices import choose_device

    model.move_to(choose_device(name, group, warn))


def apply_choices(model: Model, run: Path | None, choices: Choices) -> None:
    """Gives a model the user's settings for another corpus. How the training corpus was read is not inherited."""
    settings = choices.resolve(model.settings.model_copy(update={"corpus": CorpusSettings()}))
    if settings.features.pretrained and model.projection is None:
        raise SegtrainError(f"{run or _BUILT_IN}: it was trained without a pretrained encoder; leave out --pretrained")
    free = ["text.units"] if settings.aligner.phones else []  # A phone model has no classes for letters.
    if differences := compatibility.differences(settings, model.settings, compatibility.FIXED_BY_TRAINING, free):
        raise SegtrainError(
            f"{run or _BUILT_IN}: the model was trained with other settings ({differences}); leave these out"
        )
    require_language_usable(settings, run)
    model.pronouncer = pronouncer_for(settings, _lexicon_for(model, run, choices, settings), model.pronouncer)
    model.settings = settings


def _lexicon_for(model: Model, run: Path | None, choices: Choices, settings: Settings) -> Lexicon | None:
    if settings.text.lexicon is None:
        return None
    if "text.lexicon" not in choices.entries or not task_of(settings).uses("text.lexicon"):
        return model.pronouncer.lexicon
    if not any(map(is_phone, model.alphabet.units)):
        raise SegtrainError(
            f"{run or _BUILT_IN}: the model knows letters and no phones; train it with the lexicon first"
        )
    return lexicon_at(settings.text.lexicon, settings)


def lexicon_at(path: Path, settings: Settings) -> Lexicon:
    """Reads a lexicon for a model with these settings."""
    lexicon = read_lexicon(path, settings.corpus.encoding)
    if settings.aligner.phones and not lexicon_notation(lexicon):
        cause = "its phones are in neither IPA nor ARPAbet, and this model knows no others"
        remedy = "convert it, or train on it with segtrain run --from-scratch and no --language"
        raise SegtrainError(f"{path}: {cause}; {remedy}")
    return lexicon


def require_language_usable(settings: Settings, run: Path | None) -> None:
    """Refuses a language for an aligner that has no phones to pronounce it in."""
    if settings.text.language and task_of(settings).uses("text.language") and not settings.aligner.phones:
        cause = "this model has no phones that a language could be pronounced in"
        raise SegtrainError(f"{run}: {cause}; leave out --language, or use the built-in model")


def with_readings(settings: Settings, characters: Mapping[str, int], choices: Choices, progress: Progress) -> Settings:
    """Turns `aligner.mandarin` off if it is open and the text is Japanese. `characters` counts those of the text.

    A model keeps the result, so it also takes a later word of kanji alone for Japanese.
    """
    mandarin = settings.aligner.mandarin
    if not romanises(settings) or mandarin is False or not is_japanese(characters):
        return settings
    if mandarin:
        if "aligner.mandarin" not in choices.entries and count_han(characters):
            progress.warn(_MANDARIN)
        return settings
    if count_han(characters):
        progress.warn(_KANJI)
    return settings.with_values({"aligner.mandarin": False})


def settle_readings(model: Model, utterances: Sequence[Utterance], choices: Choices, progress: Progress) -> None:
    """Readies a trained model for these texts: it applies `with_readings`, and pronounces their languages."""
    characters: Counter[str] = Counter()
    for utterance in utterances:
        if not utterance.language:
            characters.update(utterance.text)
    model.settings = with_readings(model.settings, characters, choices, progress)
    pronouncer = pronouncer_for(model.settings, model.pronouncer.lexicon, model.pronouncer)
    model.pronouncer = pronouncer.for_corpus(utterances, progress.warn)
