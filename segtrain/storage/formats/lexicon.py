"""Pronunciation lexicons, as CMUdict and the Montreal Forced Aligner write them."""

import re
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.core.text import Lexicon, fold
from segtrain.storage.files import numbered_lines, read_text

_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_PROBABILITY = re.compile(r"\d*[.,]\d+([eE]-?\d+)?")
_NUMERIC_COLUMN = re.compile(r"[\d.,]+")
_SPREADSHEET_ROW = re.compile(r"[^\s,;]+[,;]\S")
_COMMENT_PREFIXES = (";;;", "# ", "##")
_NOT_SPEECH = ("spn", "sil")


def read_lexicon(path: Path, encoding: str) -> Lexicon:
    text = read_text(path, limits.ANNOTATION_BYTES, encoding)
    return parse_lexicon(text, str(path))


def parse_lexicon(text: str, name: str) -> Lexicon:
    """Probabilities are ignored, and so are a word's variants past the limit."""
    lines = [(number, line) for number, line in numbered_lines(text) if not line.startswith(_COMMENT_PREFIXES)]
    spreadsheet_rows = sum(1 for _, line in lines if _SPREADSHEET_ROW.match(line))
    if spreadsheet_rows > len(lines) / 2:
        raise SegtrainError(f"{name}: its columns are separated by commas or semicolons; save it with tabs")

    lexicon: Lexicon = {}
    for number, line in lines:
        word, pronunciation = _parse_entry(line)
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


def _parse_entry(line: str) -> tuple[str, str]:
    """The word, and its phones joined by spaces."""
    entry, _, _comment = line.partition(" # ")
    word, *fields = entry.split()
    phones = fields[_count_probability_columns(line) :]
    while phones and _PROBABILITY.fullmatch(phones[0]):
        del phones[0]
    return word, " ".join(phones)


def _count_probability_columns(line: str) -> int:
    """X-SAMPA has phones that are digits, so a whole number is a probability only in a column of its own."""
    middle_columns = line.split("\t")[1:-1]
    if middle_columns == ["1"]:
        return 1
    # In a line without spaces, the tabs may be what separates the phones.
    if " " in line and all(map(_NUMERIC_COLUMN.fullmatch, middle_columns)):
        return len(middle_columns)
    return 0
