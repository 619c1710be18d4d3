"""From a transcript's tokens to letters or phones, and from those to a model's classes."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from anyascii import anyascii

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import Settings, TextSettings
from segtrain.text.compounds import by_parts
from segtrain.text.scripts import is_han, is_japanese, is_unspaced, romanised

Spelling = tuple[str, ...]
Lexicon = dict[str, list[str]]
"""From a word's key to its variants, each a string of phones and spaces."""

UNKNOWN = ""
"""The unit for speech that is not spelt out, such as a number or `[laugh]`."""
NO_PHONES = "spn"
"""The one label among the phones for a word that the lexicon lacks, as the Montreal Forced Aligner has it."""

_PHONE_PREFIX = " "  # No letter begins with a space, so the phone "a" and the letter "a" stay apart.
_STRESS_DIGITS = "012"
_SPOKEN_PUNCTUATION = "&%@"
_LENGTH_MARKS = ":ːˑ"
_DIACRITICS = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]")
_EVENT = re.compile(r"\W*(\[.*\]|<.*>|\{.*\}|【.*】)\W*")
_NOISES = "laugh(s|ing|ter)?|coughs?|sighs?|pause|inaudible|unintelligible|crosstalk|applause|music"
_COMMENT = re.compile(rf"\W*(\(\(.*\)\)|\([^ ]* .*\)|\(({_NOISES})\))\W*", re.IGNORECASE)
_IN_PARENTHESES = re.compile(r"\W*[(（][^()（）]+[)）]\W*")
_TONE_DIGITS = re.compile(r"[a-z]'?[0-9]{1,3}(?![0-9])")
_SYLLABLE = re.compile("[aeiouvy]|^(h?m|h?ng?)[0-9]")
_EVENT_BRACKETS = "[<{"
_RARE_BELOW = 30  # A marked letter that is rarer than this shares the class of its plain letter.

# The first letters of Unicode's general categories.
_LETTER = "L"
_MARK = "M"
_NUMBER = "N"
_PUNCTUATION = "P"
_SYMBOL = "S"
_CONTROL = "C"


def fold(token: str) -> str:
    """Removes differences of case, Unicode form and the style of apostrophe."""
    lower = unicodedata.normalize("NFD", token).lower()
    return unicodedata.normalize("NFC", lower).replace("’", "'")


def is_event(token: str) -> bool:
    """Such as `[laugh]`, `<unk>`, `((coughs))` or `(door slams)`."""
    is_unspaced_comment = _IN_PARENTHESES.fullmatch(token) and is_unspaced(token)
    return bool(_EVENT.fullmatch(token) or _COMMENT.fullmatch(token) or is_unspaced_comment)


def is_comment(token: str) -> bool:
    """An event of several words, or of several characters in a script without spaces."""
    has_several = " " in token or (is_unspaced(token) and sum(map(str.isalpha, token)) > 1)
    return has_several and is_event(token)


def has_tone_digits(token: str) -> bool:
    """As after the syllables of `ma3` or `Ni3hao3`. In `mp3`, `CO2` or `4th`, the digits are said."""
    if token.isalpha() or token.isupper() or not any(map(str.isdigit, token)):
        return False
    latin = anyascii(token).lower()
    return bool(_SYLLABLE.search(latin) and _TONE_DIGITS.search(latin))


def romanises(settings: Settings) -> bool:
    """Only an aligner does, since it need not write the characters itself."""
    return settings.task == "aligner" and settings.aligner.romanise


class Pronouncer:
    """Spells tokens in units: a lexicon's phones, or else letters and the multigraphs that the settings list."""

    def __init__(
        self,
        settings: TextSettings,
        lexicon: Lexicon | None = None,
        romanises: bool = False,
        mandarin: bool | None = None,
    ) -> None:
        """One that `romanises` spells a character that stands for a syllable or a word in Latin letters.

        That includes Chinese characters unless `mandarin` is false. If it is None, `for_text` may still decide so.
        """
        self.lexicon = lexicon or {}
        self._settings = settings
        self._romanises = romanises
        self._mandarin = mandarin
        self._knows_tones = settings.tone_digits
        declared_letters = fold(settings.letters + "".join(settings.units))
        self._kept = set(unicodedata.normalize("NFD", declared_letters))
        self._dropped = set(fold(settings.punctuation))
        self._multigraphs = {tuple(self._graphemes(unit)) for unit in settings.units}
        self._longest_multigraph = max(map(len, self._multigraphs), default=1)
        self.letters = functools.lru_cache(maxsize=2**14)(self._letters)

    @classmethod
    def of(cls, settings: Settings, lexicon: Lexicon | None = None) -> Self:
        """A model's."""
        return cls(settings.text, lexicon, romanises(settings), settings.aligner.mandarin)

    def for_text(self, tokens: Iterable[str]) -> "Pronouncer":
        """Itself, or for a Japanese text one that leaves the kanji as they are."""
        if self._romanises and self._mandarin is None and is_japanese(Counter("".join(tokens))):
            return Pronouncer(self._settings, self.lexicon, romanises=True, mandarin=False)
        return self

    def _letters(self, token: str) -> Spelling:
        """Empty for bare punctuation, and for a comment of several words, which may have no sound at all."""
        return tuple(unit for typed in self._typed_units(token) for unit in self._sounds(typed))

    def _sounds(self, typed_unit: str) -> Spelling:
        is_kanji = self._mandarin is False and is_han(typed_unit)
        return romanised(typed_unit) if self._romanises and not is_kanji else (typed_unit,)

    def labels(self, token: str, spelling: Spelling) -> list[tuple[str, int]]:
        """How one of the token's variants is shown: each label, and how many units it stands for."""
        if self.is_missing(token):
            return [(NO_PHONES, len(spelling))]
        if spelling != self.letters(token):
            return [(shown(unit), 1) for unit in spelling]
        return [(shown(typed), len(self._sounds(typed))) for typed in self._typed_units(token)]

    def _typed_units(self, token: str) -> list[str]:
        if self._kept.isdisjoint(_EVENT_BRACKETS) and is_event(token):
            return [] if is_comment(token) else [UNKNOWN]
        graphemes = self._graphemes(token)
        if not graphemes and self._has_spoken_symbol(token):
            return [UNKNOWN]
        units = []
        start = 0
        while start < len(graphemes):
            stop = self._unit_stop(graphemes, start)
            units.append(unicodedata.normalize("NFC", "".join(graphemes[start:stop])))
            start = stop
        return units

    def _unit_stop(self, graphemes: list[str], start: int) -> int:
        """The end of the half-open span of the longest unit that begins at `start`."""
        furthest = min(start + self._longest_multigraph, len(graphemes))
        for stop in range(furthest, start + 1, -1):
            if tuple(graphemes[start:stop]) in self._multigraphs:
                return stop
        return start + 1

    def _has_spoken_symbol(self, token: str) -> bool:
        characters = set(token) - self._dropped
        return any(_category(character) == _SYMBOL or character in _SPOKEN_PUNCTUATION for character in characters)

    def _graphemes(self, token: str) -> list[str]:
        """Letters with their diacritics and length marks. NFD also takes Hangul syllables apart."""
        graphemes: list[str] = []
        follows_letter = False
        has_tones = self._knows_tones and has_tone_digits(token)
        for character in unicodedata.normalize("NFD", fold(token)):
            if character in self._dropped:
                continue
            category = _category(character)
            if follows_letter and (character in _LENGTH_MARKS or _DIACRITICS.match(character)):
                graphemes[-1] += character
            elif category in (_LETTER, _MARK) or character in self._kept:
                graphemes.append(character)
                follows_letter = True
            elif category == _NUMBER and not (has_tones and follows_letter):
                graphemes.append(UNKNOWN)
                follows_letter = False
        return graphemes

    def bare(self, token: str) -> str:
        """Without the punctuation around it."""
        if is_event(token):
            return token
        punctuation = set()
        for character in token:
            if character.isalpha():  # Most are, and this is faster than looking up the category.
                continue
            if _category(character) in (_PUNCTUATION, _CONTROL) and fold(character) not in self._kept:
                punctuation.add(character)
        punctuation.discard(":")  # It may be a length mark.
        return token.strip("".join(punctuation | self._dropped))

    def key(self, token: str) -> str:
        """What makes two tokens the same word."""
        return fold(self.bare(token))

    def is_word(self, token: str) -> bool:
        return bool(self.letters(token))

    def variants(self, token: str) -> list[Spelling]:
        """The lexicon's pronunciations, or else the letters."""
        return list(map(_phone_units, self._pronunciations(token))) or [self.letters(token)]

    def is_missing(self, token: str) -> bool:
        """Whether there is a lexicon, and it lacks this word. An event such as `[laugh]` is not expected in it."""
        return bool(self.lexicon) and self.is_word(token) and not is_event(token) and not self._pronunciations(token)

    def _pronunciations(self, token: str) -> list[str]:
        if not self.lexicon or not self.is_word(token):
            return []
        key = self.key(token)
        for headword in (fold(token), key, key.rstrip(":")):
            if pronunciations := self.lexicon.get(headword):
                return pronunciations
        return [] if is_event(token) else by_parts(key.rstrip(":"), self.lexicon, self._kept)


def _category(character: str) -> str:
    """The major class of its Unicode general category."""
    return unicodedata.category(character)[0]


def _phone_units(pronunciation: str) -> Spelling:
    return tuple(_PHONE_PREFIX + phone for phone in pronunciation.split())


def shown(unit: str) -> str:
    """The unit's label in output files."""
    return unit.removeprefix(_PHONE_PREFIX) or "?"


def is_phone(unit: str) -> bool:
    return unit.startswith(_PHONE_PREFIX)


def plain(unit: str) -> str:
    """Without diacritics, length marks and a phone's stress digit. A unit that is nothing else stays as it is."""
    trailing_marks = _LENGTH_MARKS
    if is_phone(unit):
        trailing_marks += _STRESS_DIGITS
    decomposed = unicodedata.normalize("NFD", unit)
    base = _DIACRITICS.sub("", decomposed).rstrip(trailing_marks)
    if not base.strip():
        return unit
    return unicodedata.normalize("NFC", base)


class Alphabet:
    """The units that a model has classes for."""

    def __init__(self, units: Sequence[str]) -> None:
        self.units = list(units)
        plain_numbers = {plain(unit): number for number, unit in enumerate(units)}
        exact_numbers = {unit: number for number, unit in enumerate(units)}
        self._numbers = plain_numbers | exact_numbers

    @classmethod
    def of(cls, counts: Counter[str], known: Iterable[str] = (), share_rare: bool = False) -> Self:
        """The known units keep their numbers."""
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
        """The unit's class, or else that of its plain form. None if it has neither."""
        if unit in self._numbers:
            return self._numbers[unit]
        return self._numbers.get(plain(unit))
