"""Reads n-gram models in the ARPA text format."""

import math
import re
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.files import numbered_lines, parse_number, read_text
from segtrain.recognizer.ngrams import Ngrams
from segtrain.text.tokens import fold

_SECTION_HEADING = re.compile(r"\\(?P<order>[1-9])-grams:")
_LOG10_OF_ZERO = "-99"  # The format's customary stand-in for minus infinity.
_LN_10 = math.log(10)


def read_arpa(path: Path, encoding: str) -> Ngrams:
    text = read_text(path, limits.ANNOTATION_BYTES, encoding)
    return parse_arpa(text, str(path))


def parse_arpa(text: str, name: str) -> Ngrams:
    """Reads the n-grams, with natural logarithms for the file's base 10. Words that differ only in case become one."""
    model = Ngrams(scores={}, backoffs={})
    order = None
    for number, line in numbered_lines(text):
        heading = _SECTION_HEADING.fullmatch(line)
        if heading:
            order = int(heading["order"])
        elif line == "\\end\\" and model.scores:
            return model.merged(fold)
        elif order is not None:
            _add_entry(model, line, order, f"{name}:{number}")
    raise SegtrainError(f"{name}: it is not a whole ARPA file, from \\data\\ to \\end\\; give the plain text form")


def _add_entry(model: Ngrams, line: str, order: int, place: str) -> None:
    """Adds a line that holds a log probability, `order` words and perhaps a back-off weight."""
    log_probability, *fields = line.split()
    has_backoff = len(fields) == order + 1
    if len(fields) != order and not has_backoff:
        raise SegtrainError(f"{place}: expected a probability and {order} words; build the model again")
    ngram = tuple(fields[:order])
    model.scores[ngram] = _natural_logarithm(log_probability, place)
    if has_backoff:
        model.backoffs[ngram] = _natural_logarithm(fields[-1], place)


def _natural_logarithm(field: str, place: str) -> float:
    return parse_number(field.replace("-inf", _LOG10_OF_ZERO), place) * _LN_10
