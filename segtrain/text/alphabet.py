"""The units that words are spelt in, which are letters or phones, and their numbers among a model's classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from segtrain.base import limits
from segtrain.base.errors import SegtrainError

Spelling = tuple[str, ...]
UNKNOWN = ""
"""The unit for speech that is not spelt out, such as a number or `[laugh]`."""

_PHONE_PREFIX = " "  # No letter begins with a space, so the phone "a" and the letter "a" stay apart.
STRESS_DIGITS = "012"
LENGTH_MARKS = ":ːˑ"
DIACRITICS = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]")
_RARE_BELOW = 30  # A marked letter that is rarer than this shares the class of its plain letter.


def phone_units(pronunciation: str) -> Spelling:
    """Turns a lexicon's pronunciation into units."""
    return tuple(map(phone_unit, pronunciation.split()))


def phone_unit(phone: str) -> str:
    return UNKNOWN if phone == UNKNOWN else _PHONE_PREFIX + phone


def shown(unit: str) -> str:
    """Gives the unit's label for output files."""
    return unit.removeprefix(_PHONE_PREFIX) or "?"


def is_phone(unit: str) -> bool:
    return unit.startswith(_PHONE_PREFIX)


def plain(unit: str) -> str:
    """Strips a unit's diacritics, length marks and stress digit. A unit that is only such a mark stays as it is."""
    trailing_marks = LENGTH_MARKS
    if is_phone(unit):
        trailing_marks += STRESS_DIGITS
    decomposed = unicodedata.normalize("NFD", unit)
    base = DIACRITICS.sub("", decomposed).rstrip(trailing_marks)
    if not base.strip():
        return unit
    return unicodedata.normalize("NFC", base)


class Alphabet:
    """Numbers the units that a model has classes for."""

    def __init__(self, units: Sequence[str]) -> None:
        self.units = list(units)
        plain_numbers = {plain(unit): number for number, unit in enumerate(units)}
        exact_numbers = {unit: number for number, unit in enumerate(units)}
        self._numbers = plain_numbers | exact_numbers

    @classmethod
    def of(cls, counts: Counter[str], known: Iterable[str] = (), share_rare: bool = False) -> Self:
        """Makes the alphabet of a corpus, from how often it has each unit.

        The `known` units keep their numbers. With `share_rare`, a rare marked letter gets no class of its own.
        """
        needed = set()
        for unit, count in counts.items():
            shares_class = share_rare and count < _RARE_BELOW
            needed.add(plain(unit) if shares_class else unit)
        units = list(known)
        units += sorted(needed - {UNKNOWN, *units})
        if len(units) > limits.UNITS:
            raise SegtrainError(
                f"the transcripts use {len(units)} different letters, and the limit is {limits.UNITS}; "
                "romanise them, or give a lexicon"
            )
        return cls(units)

    def __len__(self) -> int:
        return len(self.units)

    def number(self, unit: str) -> int | None:
        """Gives the unit's class, or else that of its plain form, or None."""
        if unit in self._numbers:
            return self._numbers[unit]
        return self._numbers.get(plain(unit))
