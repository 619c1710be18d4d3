"""From a transcript's tokens to letters or phones, and from those to a model's classes."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import TextSettings

Spelling = tuple[str, ...]
Lexicon = dict[str, list[str]]
"""From a word's key to its variants, each a string of phones and spaces."""

UNKNOWN = ""
"""The unit for speech that is not spelt out, such as a number or `[laugh]`."""

_PHONE = " "  # No letter begins with a space, so the phone "a" and the letter "a" stay apart.
_LENGTH_MARKS = ":ːˑ"
_DIACRITICS = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]")
_EVENT = re.compile(r"\W*(\[.*\]|<.*>|\{.*\})\W*")
_COMMON = 30  # A marked letter that is rarer than this shares the class of its plain letter.


def fold(token: str) -> str:
    """Removes differences of case, Unicode form and the style of apostrophe."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", token).lower()).replace("’", "'")


class Speller:
    def __init__(self, settings: TextSettings, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon or {}
        self._kept = set(unicodedata.normalize("NFD", fold(settings.letters + "".join(settings.units))))
        self._dropped = set(fold(settings.punctuation))
        self._groups = {tuple(self._characters(unit)) for unit in settings.units}
        self._longest = max(map(len, self._groups), default=1)
        self.letters = functools.lru_cache(maxsize=2**14)(self._letters)

    def _letters(self, token: str) -> Spelling:
        """Empty for bare punctuation."""
        if _EVENT.fullmatch(token) and not self._kept & set("[<{"):
            return (UNKNOWN,)
        characters, units, at = self._characters(token), [], 0
        while at < len(characters):
            sizes = range(min(self._longest, len(characters) - at), 1, -1)
            size = next((size for size in sizes if tuple(characters[at : at + size]) in self._groups), 1)
            units.append(unicodedata.normalize("NFC", "".join(characters[at : at + size])))
            at += size
        if not units and any(
            unicodedata.category(sign)[0] == "S" or sign in "&%@" for sign in set(token) - self._dropped
        ):
            return (UNKNOWN,)
        return tuple(units)

    def _characters(self, token: str) -> list[str]:
        """Letters with their diacritics and length marks. NFD also takes Hangul syllables apart."""
        found: list[str] = []
        for character in unicodedata.normalize("NFD", fold(token)):
            kind = unicodedata.category(character)[0]
            if character in self._dropped:
                continue
            if found and found[-1] and (character in _LENGTH_MARKS or _DIACRITICS.match(character)):
                found[-1] += character
            elif kind in "LM" or character in self._kept:
                found.append(character)
            elif kind == "N":
                found.append(UNKNOWN)
        return found

    def bare(self, token: str) -> str:
        """Without the punctuation around it."""
        if _EVENT.fullmatch(token):
            return token
        signs = {sign for sign in token if unicodedata.category(sign)[0] in "PC" and fold(sign) not in self._kept}
        return token.strip("".join(signs - {":"} | self._dropped))

    def key(self, token: str) -> str:
        """What makes two tokens the same word."""
        return fold(self.bare(token))

    def is_word(self, token: str) -> bool:
        return bool(self.letters(token))

    def variants(self, token: str) -> list[Spelling]:
        """The lexicon's pronunciations, or else the letters."""
        if self.lexicon and self.is_word(token):
            key = self.key(token)
            if listed := self.lexicon.get(fold(token)) or self.lexicon.get(key) or self.lexicon.get(key.rstrip(":")):
                return [tuple(_PHONE + phone for phone in variant.split()) for variant in listed]
        return [self.letters(token)]


def shown(unit: str) -> str:
    return unit.removeprefix(_PHONE) or "?"


def is_phone(unit: str) -> bool:
    return unit.startswith(_PHONE)


def plain(unit: str) -> str:
    """Without diacritics, length marks and a phone's stress digit."""
    bare = _DIACRITICS.sub("", unicodedata.normalize("NFD", unit)).rstrip(_LENGTH_MARKS + "012" * is_phone(unit))
    return unicodedata.normalize("NFC", bare) if bare.strip() else unit


class Alphabet:
    """The units that a model has classes for."""

    def __init__(self, units: Sequence[str]) -> None:
        self.units = list(units)
        self._numbers = {plain(unit): number for number, unit in enumerate(units)}
        self._numbers |= {unit: number for number, unit in enumerate(units)}

    @classmethod
    def of(cls, counts: Counter[str], known: Iterable[str] = (), share_rare: bool = False) -> Self:
        """The known units keep their numbers."""
        found = {plain(unit) if share_rare and count < _COMMON else unit for unit, count in counts.items()}
        units = list(known)
        units += sorted(found - {UNKNOWN, *units})
        if len(units) > limits.UNITS:
            raise SegtrainError(
                f"the transcripts use {len(units)} different letters, and the limit is {limits.UNITS}; "
                "romanise them, or give a lexicon"
            )
        return cls(units)

    def __len__(self) -> int:
        return len(self.units)

    def number(self, unit: str) -> int | None:
        found = self._numbers.get(unit)
        return self._numbers.get(plain(unit)) if found is None else found
