"""Pronunciation lexicons, as CMUdict and the Montreal Forced Aligner write them."""

import re
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.core.text import Lexicon, fold
from segtrain.storage.files import numbered_lines, read_text

_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_PROBABILITY = re.compile(r"\d*[.,]\d+([eE]-?\d+)?")
_SPREADSHEET_ROW = re.compile(r"[^\s,;]+[,;]\S")
_NOT_SPEECH = (["spn"], ["sil"])


def read_lexicon(path: Path, encoding: str) -> Lexicon:
    return parse_lexicon(read_text(path, limits.ANNOTATION_BYTES, encoding), str(path))


def parse_lexicon(text: str, name: str) -> Lexicon:
    """Probabilities are ignored, and so are a word's variants past the limit."""
    lines = [(number, line) for number, line in numbered_lines(text) if not line.startswith((";;;", "# ", "##"))]
    if sum(bool(_SPREADSHEET_ROW.match(line)) for _, line in lines) > len(lines) / 2:
        raise SegtrainError(f"{name}: its columns are separated by commas or semicolons; save it with tabs")
    lexicon: Lexicon = {}
    for number, line in lines:
        word, *phones = line.partition(" # ")[0].split()
        # X-SAMPA has phones that are digits, so a whole number is a probability only in a column of its own.
        columns = line.split("\t")[1:-1]
        numbers = len(columns) if " " in line and all(re.fullmatch(r"[\d.,]+", part) for part in columns) else 0
        del phones[: numbers or int(columns == ["1"])]
        while phones and _PROBABILITY.fullmatch(phones[0]):
            del phones[0]
        if not phones:
            raise SegtrainError(f"{name}:{number}: {word[:40]!r} has no phones; add them, or remove the line")
        if phones not in _NOT_SPEECH:
            variants = lexicon.setdefault(fold(_VARIANT_NUMBER.sub("", word)), [])
            if " ".join(phones) not in variants and len(variants) < limits.VARIANTS:
                variants.append(" ".join(phones))
    if not lexicon:
        raise SegtrainError(f"{name}: it has no entries; each line is a word and then its phones")
    return lexicon
