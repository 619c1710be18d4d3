"""Writes a sentence as it was said: with numbers in words, and without events such as `[laughs]`."""

import re
import unicodedata
from collections.abc import Sequence

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span
from segtrain.text.languages import language_for
from segtrain.text.sentences import Ending, endings_of
from segtrain.text.spacing import as_text
from segtrain.text.tokens import has_tone_digits, is_event

_AFTER_EVENT = re.compile(r"[^\w\s\])>}】）]*$")
_SAID_SIGNS = "%‰&@#"


def has_digits(text: str) -> bool:
    """Whether a text holds a number that is not written out. The digit in `ma3` is a tone."""
    return any(any(map(str.isdecimal, token)) and not has_tone_digits(token) for token in text.split())


def as_said(words: Sequence[Span], phones: Sequence[Sequence[str]], language: str) -> str:
    """Each label begins with the space before it, if it has one. Its `phones` tell how a number was read.

    Digits stay if there is no language, or no way to read them in it.
    """
    said: list[str] = []
    labels = [word.label for word in words]
    for label, heard, ending in zip(labels, phones, endings_of(words)):
        if is_event(label.strip()):
            closing = _AFTER_EVENT.search(label)
            if said and closing and said[-1][-1].isalnum():
                said[-1] += closing[0]
        elif language and has_digits(label):
            in_words = _in_words(label, heard, language)
            is_ordinal = ending is Ending.ABBREVIATION and not has_digits(in_words)
            said.append(in_words.removesuffix(".") if is_ordinal else in_words)
        else:
            said.append(label)
    return as_text(said)


def _in_words(label: str, heard: Sequence[str], language: str) -> str:
    try:
        reading = language_for(language).number_in_words(label.strip(), heard)
    except SegtrainError:  # The language is unknown, or espeak-ng is not on this machine.
        return label
    if reading is None:
        return label
    inner = [place for place, character in enumerate(label) if not _is_silent(character)]
    before, after = label[: inner[0]], label[inner[-1] + 1 :]
    return before.rstrip("-.") + reading + after  # A minus or a decimal point was read with the number.


def _is_silent(character: str) -> bool:
    return unicodedata.category(character)[0] in "PZ" and character not in _SAID_SIGNS
