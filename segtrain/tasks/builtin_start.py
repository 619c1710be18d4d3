"""Decides whether an aligner's training starts from the built-in model, as it does wherever that can serve."""

from segtrain.acoustic.model import Model
from segtrain.aligner import ALIGNER, builtin
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.base.settings_files import Entry, saved_entries
from segtrain.corpus.dataset import StoredDataset
from segtrain.tasks.compatibility import DATASET_SECTIONS, ENCODER_KEYS, NETWORK, differences
from segtrain.tasks.user_settings import Choices
from segtrain.text.lexicon import read_lexicon
from segtrain.text.phone_pronunciation import lexicon_notation
from segtrain.text.scripts import count_han, is_japanese

_FREE = (*ENCODER_KEYS, "model.dropout", "model.projection", "model.heads", "model.embedding")
_MOST_KANJI_SHARE = 0.15  # Of the letters.
_SECONDS_TO_LEARN_KANJI = 10 * 60


def initial_model(settings: Settings) -> Model | None:
    """The built-in model, if a training with these settings and no --init starts from it."""
    return builtin.model() if settings.task == ALIGNER.name and not settings.aligner.from_scratch else None


def new_settings(choices: Choices, dataset: StoredDataset, progress: Progress) -> Settings:
    """The settings of a new training without --init. They have the built-in model's network, unless it cannot serve."""
    inherited = saved_entries(dataset.settings, DATASET_SECTIONS)
    settings = choices.resolve_over(inherited)
    if model := initial_model(settings):
        settings = choices.resolve_over(inherited | saved_entries(model.settings, (*NETWORK, "aligner.scale")))
        obstacle = _obstacle(settings, model.settings, dataset)
        if not obstacle:
            return settings
        progress.note(f"Training from scratch, and not from the built-in model: {obstacle}")
        settings = Choices(choices.entries | {"aligner.from_scratch": Entry(True, obstacle)}).resolve_over(inherited)
    if settings.task == ALIGNER.name and settings.text.language:
        return settings.with_values({"aligner.phones": True})
    return settings


def _obstacle(settings: Settings, own: Settings, dataset: StoredDataset) -> str:
    if change := differences(settings, own, ("features", *NETWORK), but=_FREE):
        return change
    if path := settings.text.lexicon:
        is_usable = lexicon_notation(read_lexicon(path, settings.corpus.encoding))
        return "" if is_usable else "the lexicon is in neither IPA nor ARPAbet"
    summary, mandarin = dataset.manifest.summary, settings.aligner.mandarin
    lacks_readings = mandarin is False or (mandarin is None and is_japanese(summary.alphabet))
    has_many = count_han(summary.alphabet) > _MOST_KANJI_SHARE * sum(summary.alphabet.values())
    if lacks_readings and has_many and summary.seconds >= _SECONDS_TO_LEARN_KANJI and not settings.text.language:
        return "the text's Chinese characters have no readings, and must be learnt"
    return ""
