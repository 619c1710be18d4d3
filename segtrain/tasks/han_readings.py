"""Settles, from all of a command's text, whether its Chinese characters are read as Mandarin or are Japanese kanji."""

from collections import Counter
from collections.abc import Iterable, Mapping

from segtrain.acoustic.model import Model
from segtrain.base.progress import Progress
from segtrain.base.settings import Settings
from segtrain.tasks.user_settings import Choices
from segtrain.text.pronunciation import Pronouncer, romanises
from segtrain.text.scripts import count_han, is_japanese

_KANJI = (
    "the text is Japanese, by its kana, and its kanji have no readings: each kanji is a letter of its own, "
    "and one that the training never heard matches any speech; for closer times, train with --lexicon or write kana"
)
_MANDARIN = (
    "the text is Japanese, by its kana, but this model reads kanji as Mandarin; "
    "train it anew, or give --set aligner.mandarin=false"
)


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


def settle_readings(model: Model, texts: Iterable[str], choices: Choices, progress: Progress) -> None:
    """Applies `with_readings` to a trained model that is about to be used on these texts."""
    characters: Counter[str] = Counter()
    for text in texts:
        characters.update(text)
    model.settings = with_readings(model.settings, characters, choices, progress)
    model.pronouncer = Pronouncer.of(model.settings, model.pronouncer.lexicon)
