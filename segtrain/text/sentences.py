"""Finds the ends of sentences and clauses among timed words, in any script and without lists of abbreviations."""

import enum
import itertools
import unicodedata
from collections.abc import Collection, Sequence

from anyascii import anyascii

from segtrain.base.records import Span
from segtrain.text.tokens import fold

# Unicode's names tell the marks of all scripts, as in ETHIOPIC FULL STOP or ARABIC COMMA.
_SENTENCE_MARKS = ("FULL STOP", "QUESTION MARK", "EXCLAMATION MARK", "DANDA", "SHAD", "SIGN SECTION", "SIGN KHAN")
_CLAUSE_MARKS = ("COMMA", "COLON", "DASH", "ELLIPSIS", "LITTLE SECTION")
_QUOTES_AND_BRACKETS = ("Pe", "Pf", "Pi")  # What opens a quotation in one language closes it in another.
_PAUSE_SECONDS = 0.15
_LONG_PAUSE_SECONDS = 0.5
_LONGEST_TITLE = 4
_LONGEST_SHORT_FORM = 2


class Ending(enum.Enum):
    """What a word's final punctuation makes of it."""

    ABBREVIATION = enum.auto()
    NONE = enum.auto()
    CLAUSE = enum.auto()
    SENTENCE = enum.auto()


def endings_of(words: Sequence[Span]) -> list[Ending]:
    """Says for each word whether it ends a sentence or a clause. The last word always ends a sentence."""
    has_capitals = any(word.label != word.label.lower() for word in words)
    vocabulary = {fold(word.label.strip()) for word in words}
    endings = [_ending(*pair, has_capitals, vocabulary) for pair in itertools.pairwise(words)]
    return [*endings, Ending.SENTENCE] if words else []


def _ending(word: Span, following: Span, has_capitals: bool, vocabulary: Collection[str]) -> Ending:
    """Judges a word's last mark. A short word with a full stop is abbreviated if it runs on and never occurs bare."""
    label = _without_closing(word.label.strip())
    if not label or not unicodedata.category(label[-1]).startswith("P"):
        return Ending.NONE
    mark = unicodedata.name(label[-1], "")
    pause = following.start - word.end
    lower_case_follows = has_capitals and next(filter(str.isalnum, following.label), "").islower()
    if label.endswith("..") or any(name in mark for name in _CLAUSE_MARKS):
        return Ending.CLAUSE
    if label.endswith(".") and pause < _LONG_PAUSE_SECONDS:
        stem = label[:-1]
        may_be_short_form = pause < _PAUSE_SECONDS and fold(stem) not in vocabulary
        if (
            (lower_case_follows and pause < _PAUSE_SECONDS)
            or _is_surely_abbreviated(stem)
            or (may_be_short_form and _is_short(stem))
        ):
            return Ending.ABBREVIATION
    if any(name in mark for name in _SENTENCE_MARKS):
        return Ending.CLAUSE if lower_case_follows else Ending.SENTENCE
    return Ending.NONE


def _without_closing(label: str) -> str:
    while label and (label[-1] in "\"' " or unicodedata.category(label[-1]) in _QUOTES_AND_BRACKETS):
        label = label[:-1]
    return label


def _is_surely_abbreviated(stem: str) -> bool:
    """Whether it is like `J`, `Mrs`, `bzw` or `U.S`. Scripts without case are exempt, as they may omit vowels."""
    letters = "".join(filter(str.isalpha, stem))
    if letters.lower() == letters.upper():
        return False
    is_initial = len(letters) == 1 and letters.isupper()
    return is_initial or "." in stem or set(anyascii(letters).lower()).isdisjoint("aeiouy")


def _is_short(stem: str) -> bool:
    """Whether it is as short as `Prof`, `ул`, `डॉ` or the ordinal `3`."""
    latin = "".join(filter(str.isalnum, anyascii(stem)))
    return 0 < len(latin) <= (_LONGEST_TITLE if stem.istitle() else _LONGEST_SHORT_FORM)
