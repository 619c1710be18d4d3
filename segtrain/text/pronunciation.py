"""Spells a transcript's tokens in the units that a model listens for: letters, or a lexicon's phones."""

import copy
import functools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from segtrain.base.records import Utterance
from segtrain.base.settings import Settings, TextSettings
from segtrain.text.alphabet import DIACRITICS, LENGTH_MARKS, UNKNOWN, Spelling, phone_units, shown
from segtrain.text.lexicon import Lexicon, compound_pronunciations
from segtrain.text.scripts import is_han, is_japanese, romanised
from segtrain.text.tokens import fold, has_tone_digits, is_comment, is_event

Labels = list[tuple[str, int]]
"""What a tier shows for a word, each label with the number of units that it covers. A silent letter covers none."""

NO_PHONES = "spn"
"""What the phone tier shows for a word that the lexicon lacks, as in the Montreal Forced Aligner."""

_SPOKEN_PUNCTUATION = "&%@"
_EVENT_BRACKETS = "[<{"

# The first letters of Unicode's general categories.
_LETTER = "L"
_MARK = "M"
_NUMBER = "N"
_PUNCTUATION = "P"
_SYMBOL = "S"
_CONTROL = "C"


def romanises(settings: Settings) -> bool:
    """Whether a model spells syllabic scripts in Latin letters. Only an aligner can, since it writes no text."""
    return settings.task == "aligner" and settings.aligner.romanise


class Pronouncer:
    """Spells tokens in units: a lexicon's phones, or else letters and the multigraphs that the settings list.

    If it `romanises`, it spells each character that stands for a syllable or a word in Latin letters. That includes
    Chinese characters, unless `mandarin` is false. If `mandarin` is None, `for_text` decides for each text.
    """

    def __init__(
        self,
        settings: TextSettings,
        lexicon: Lexicon | None = None,
        romanises: bool = False,
        mandarin: bool | None = None,
    ) -> None:
        self.lexicon = lexicon or {}
        self.gives_phones = bool(lexicon)
        """Whether its labels are phones, and not letters."""
        self._settings = settings
        self._tag = settings.language or ""
        self._romanises = romanises
        self._mandarin = mandarin
        self._declared_letters = set(unicodedata.normalize("NFD", fold(settings.letters + "".join(settings.units))))
        self._declared_punctuation = set(fold(settings.punctuation))
        self._multigraphs = {tuple(self._graphemes(unit)) for unit in settings.units}
        self.letters = functools.lru_cache(maxsize=2**14)(self._letters)

    @classmethod
    def of(cls, settings: Settings, lexicon: Lexicon | None = None) -> Self:
        """Makes the pronouncer of a model with these settings."""
        return cls(settings.text, lexicon, romanises(settings), settings.aligner.mandarin)

    def for_corpus(self, utterances: Iterable[Utterance], warn: Callable[[str], None]) -> Self:
        """Gives the pronouncer for a corpus, whose utterances may name their languages. Letters need none."""
        return self

    def for_text(self, tokens: Sequence[str], language: str = "") -> Self:
        """Gives the pronouncer for these tokens, whose `language` outranks its own. In Japanese, kanji stay kanji."""
        other = copy.copy(self)
        other._tag = language or self._tag
        if self._romanises and self._mandarin is None:
            code, *_ = other._tag.lower().replace("_", "-").split("-")
            if code == "ja" or is_japanese(Counter("".join(tokens))):
                other._mandarin = False
                other.letters = functools.lru_cache(maxsize=2**14)(other._letters)
        return other

    def _letters(self, token: str) -> Spelling:
        """Spells a token by its letters. Bare punctuation has none, nor has a comment, which may make no sound."""
        return tuple(unit for typed in self._typed_units(token) for unit in self._spoken_units(typed))

    def _spoken_units(self, typed_unit: str) -> Spelling:
        is_kanji = self._mandarin is False and is_han(typed_unit)
        return romanised(typed_unit) if self._romanises and not is_kanji else (typed_unit,)

    def labels(self, token: str, spelling: Spelling) -> Labels:
        """Gives the labels that show one of the token's variants."""
        if self.is_missing(token):
            return [(NO_PHONES, len(spelling))]
        if spelling != self.letters(token):
            return [(shown(unit), 1) for unit in spelling]
        return self._letter_labels(token)

    def _letter_labels(self, token: str) -> Labels:
        return [(shown(typed), len(self._spoken_units(typed))) for typed in self._typed_units(token)]

    def _typed_units(self, token: str) -> list[str]:
        if self._declared_letters.isdisjoint(_EVENT_BRACKETS) and is_event(token):
            return [] if is_comment(token) else [UNKNOWN]
        graphemes = self._graphemes(token)
        if not graphemes and self._has_spoken_symbol(token):
            return [UNKNOWN]
        units = []
        while graphemes:
            length = max([1, *(len(unit) for unit in self._multigraphs if tuple(graphemes[: len(unit)]) == unit)])
            units.append(unicodedata.normalize("NFC", "".join(graphemes[:length])))
            del graphemes[:length]
        return units

    def _has_spoken_symbol(self, token: str) -> bool:
        characters = set(token) - self._declared_punctuation
        return any(_category(character) == _SYMBOL or character in _SPOKEN_PUNCTUATION for character in characters)

    def _graphemes(self, token: str) -> list[str]:
        """Splits a token into letters, each with its diacritics and length marks. Hangul syllables come apart too."""
        graphemes: list[str] = []
        follows_letter = False
        has_tones = self._settings.tone_digits and has_tone_digits(token)
        for character in unicodedata.normalize("NFD", fold(token)):
            if character in self._declared_punctuation:
                continue
            category = _category(character)
            if follows_letter and (character in LENGTH_MARKS or DIACRITICS.match(character)):
                graphemes[-1] += character
            elif category in (_LETTER, _MARK) or character in self._declared_letters:
                graphemes.append(character)
                follows_letter = True
            elif category == _NUMBER and not (has_tones and follows_letter):
                graphemes.append(UNKNOWN)
                follows_letter = False
        return graphemes

    def bare(self, token: str) -> str:
        """Strips the punctuation around a token."""
        if is_event(token):
            return token
        punctuation = set()
        for character in token:
            if character.isalpha():  # Most are, and this is faster than looking up the category.
                continue
            if _category(character) in (_PUNCTUATION, _CONTROL) and fold(character) not in self._declared_letters:
                punctuation.add(character)
        punctuation.discard(":")  # It may be a length mark.
        return token.strip("".join(punctuation | self._declared_punctuation))

    def key(self, token: str) -> str:
        """Gives the form in which two tokens of the same word are equal."""
        return fold(self.bare(token))

    def is_word(self, token: str) -> bool:
        """Whether the token has anything to align, unlike bare punctuation or a comment."""
        return bool(self.letters(token))

    def variants(self, token: str) -> list[Spelling]:
        """Lists the ways to say the token: the lexicon's pronunciations, or else its letters."""
        return list(map(phone_units, self._pronunciations(token))) or [self.letters(token)]

    def is_listed(self, token: str) -> bool:
        """Whether the lexicon has the word, or all of its parts."""
        return bool(self._pronunciations(token))

    def is_missing(self, token: str) -> bool:
        """Whether there is a lexicon, and it lacks this word. An event such as `[laugh]` is not expected in it."""
        return bool(self.lexicon) and self.is_word(token) and not is_event(token) and not self.is_listed(token)

    def _pronunciations(self, token: str) -> list[str]:
        if not self.lexicon or not self.is_word(token):
            return []
        key = self.key(token)
        for headword in (fold(token), key, key.rstrip(":")):
            if pronunciations := self.lexicon.get(headword):
                return pronunciations
        if is_event(token):
            return []
        return compound_pronunciations(key.rstrip(":"), self.lexicon, self._declared_letters)


def _category(character: str) -> str:
    return unicodedata.category(character)[0]
