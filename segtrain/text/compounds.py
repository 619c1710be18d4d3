"""Pronunciations of a word that a lexicon has only in parts, such as `self-knowledge`, `l'eau` or `Ana's`."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from segtrain.base import limits

_DIVIDERS = "-\u2010\u2011\u2013/_"
_APOSTROPHE = "'"


def by_parts(word: str, lexicon: Mapping[str, Sequence[str]], letters: Collection[str]) -> list[str]:
    """Empty unless the lexicon has every part. A sign that is among the spelling's `letters` divides nothing."""
    headwords = _headwords(word, lexicon, letters)
    if not headwords:
        return []
    combinations = itertools.product(*(lexicon[headword] for headword in headwords))
    return list(map(" ".join, itertools.islice(combinations, limits.VARIANTS)))


def _headwords(word: str, lexicon: Mapping[str, Sequence[str]], letters: Collection[str]) -> list[str]:
    if whole := _with_clitic(word, lexicon, letters):  # As in `x-ray's`.
        return whole
    spaced = word.translate({ord(divider): " " for divider in _DIVIDERS if divider not in letters})
    by_part = [[part] if part in lexicon else _with_clitic(part, lexicon, letters) for part in spaced.split()]
    return list(itertools.chain(*by_part)) if all(by_part) else []


def _with_clitic(word: str, lexicon: Mapping[str, Sequence[str]], letters: Collection[str]) -> list[str]:
    """The apostrophe stays with the clitic, as lexicons list them: `l'` and `'s`."""
    if _APOSTROPHE in letters:
        return []
    clitic, _, host = word.partition(_APOSTROPHE)
    if host in lexicon and clitic + _APOSTROPHE in lexicon:
        return [clitic + _APOSTROPHE, host]
    host, _, clitic = word.rpartition(_APOSTROPHE)
    if host in lexicon and _APOSTROPHE + clitic in lexicon:
        return [host, _APOSTROPHE + clitic]
    return []
