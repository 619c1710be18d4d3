"""Reads pronunciation lexicons in the formats of CMUdict and the Montreal Forced Aligner, and looks up compounds."""

import itertools
import re
from collections.abc import Collection
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.files import numbered_lines, read_text
from segtrain.text.tokens import fold

Lexicon = dict[str, list[str]]
"""From a word's key to its variants, each a string of phones and spaces."""

_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_DECIMAL = re.compile(r"\d*[.,]\d+([eE][-+]?\d+)?|\d+[eE]-\d+")
_NUMBER = re.compile(rf"\d+|{_DECIMAL.pattern}")
_TRAILING_COMMENT = re.compile(r"\s#(\s|[^\W\d]).*")
_MFA_NUMBERS = 4  # The probabilities of the pronunciation and of silence after it, and two corrections.
_SPREADSHEET_ROW = re.compile(r"[^\s,;]+[,;]\S")
_COMMENT_PREFIXES = (";;;", "# ", "##")
_NOT_SPEECH = ("spn", "sil")
_COMPOUND_DIVIDERS = "-\u2010\u2011\u2013/_"


def read_lexicon(path: Path, encoding: str) -> Lexicon:
    text = read_text(path, limits.ANNOTATION_BYTES, encoding)
    return parse_lexicon(text, str(path))


def parse_lexicon(text: str, name: str) -> Lexicon:
    """Reads each word's pronunciations. Probabilities are ignored, and so are a word's variants past the limit."""
    lines = [(number, line) for number, line in numbered_lines(text) if not line.startswith(_COMMENT_PREFIXES)]
    spreadsheet_rows = sum(1 for _, line in lines if _SPREADSHEET_ROW.match(line))
    if spreadsheet_rows > len(lines) / 2:
        raise SegtrainError(f"{name}: its columns are separated by commas or semicolons; save it with tabs")

    entries = {number: _split_entry(line) for number, line in lines}
    all_have_probabilities = _all_have_probabilities(list(entries.values()))
    lexicon: Lexicon = {}
    for number, (word, columns) in entries.items():
        fields = " ".join(columns).split()
        first_phone = max(_count_probabilities(columns, fields), int(all_have_probabilities))
        pronunciation = " ".join(fields[first_phone:])
        if not pronunciation:
            raise SegtrainError(f"{name}:{number}: {word[:40]!r} has no phones; add them, or remove the line")
        if pronunciation in _NOT_SPEECH:
            continue
        key = fold(_VARIANT_NUMBER.sub("", word))
        variants = lexicon.setdefault(key, [])
        if pronunciation not in variants and len(variants) < limits.VARIANTS:
            variants.append(pronunciation)
    if not lexicon:
        raise SegtrainError(f"{name}: it has no entries; each line is a word and then its phones")
    return lexicon


def _split_entry(line: str) -> tuple[str, list[str]]:
    """Splits a line into its word, which may hold spaces if a tab ends it, and the columns after the word."""
    entry = _TRAILING_COMMENT.sub("", line)
    first, *columns = [column.strip() for column in entry.split("\t") if column.strip()]
    word, *rest = first.split()
    # CMUdict puts two spaces after its words, and Kaldi one before a probability.
    ends_at_space = not columns or "  " in first or any(map(_DECIMAL.fullmatch, rest))
    if rest and ends_at_space:
        return word, [" ".join(rest), *columns]
    return " ".join([word, *rest]), columns


def _all_have_probabilities(entries: list[tuple[str, list[str]]]) -> bool:
    first_fields = {columns[0].split()[0] if columns else "" for _word, columns in entries}
    fractions = first_fields - {"1"}
    return bool(fractions) and all(map(_DECIMAL.fullmatch, fractions))


def _count_probabilities(columns: list[str], fields: list[str]) -> int:
    """Counts the numbers before the phones. An integer counts only by the layout, as X-SAMPA has digits as phones."""
    middle_columns = columns[:-1]
    if middle_columns and all(map(_NUMBER.fullmatch, middle_columns)):
        # Without spaces in the last column, the tabs may be what separates the phones.
        has_mfa_shape = middle_columns == ["1"] or len(middle_columns) == _MFA_NUMBERS
        if has_mfa_shape or " " in columns[-1]:
            return len(middle_columns)
    numbers = list(itertools.takewhile(_NUMBER.fullmatch, fields))
    decimal_places = [place for place, number in enumerate(numbers, 1) if _DECIMAL.fullmatch(number)]
    if not decimal_places:
        return 0
    if len(numbers) >= _MFA_NUMBERS and len(fields) > _MFA_NUMBERS:
        return max(_MFA_NUMBERS, *decimal_places)
    return max(decimal_places)


def compound_pronunciations(word: str, lexicon: Lexicon, letters: Collection[str]) -> list[str]:
    """Pronounces a word such as `self-knowledge`, `l'eau` or `Ana's` from its parts, if the lexicon has them all.

    A hyphen or an apostrophe that is among the spelling's `letters` divides nothing.
    """
    headwords = _with_clitic(word, lexicon, letters)  # As in `x-ray's`.
    if not headwords:
        spaced = word.translate({ord(divider): " " for divider in _COMPOUND_DIVIDERS if divider not in letters})
        by_part = [[part] if part in lexicon else _with_clitic(part, lexicon, letters) for part in spaced.split()]
        if not by_part or not all(by_part):
            return []
        headwords = list(itertools.chain(*by_part))
    combinations = itertools.product(*(lexicon[headword] for headword in headwords))
    return list(map(" ".join, itertools.islice(combinations, limits.VARIANTS)))


def _with_clitic(word: str, lexicon: Lexicon, letters: Collection[str]) -> list[str]:
    """Splits a word into its host and a clitic, which lexicons list with the apostrophe: `l'` and `'s`."""
    if "'" in letters:
        return []
    clitic, _, host = word.partition("'")
    if host in lexicon and clitic + "'" in lexicon:
        return [clitic + "'", host]
    host, _, clitic = word.rpartition("'")
    if host in lexicon and "'" + clitic in lexicon:
        return [host, "'" + clitic]
    return []
