"""N-gram models in the ARPA text format."""

import math
import re
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.core.ngrams import Ngrams
from segtrain.core.text import fold
from segtrain.storage.files import numbered_lines, parse_number, read_text


def read_arpa(path: Path, encoding: str) -> Ngrams:
    return parse_arpa(read_text(path, limits.ANNOTATION_BYTES, encoding), str(path))


def parse_arpa(text: str, name: str) -> Ngrams:
    model, order = Ngrams({}, {}), 0
    for number, line in numbered_lines(text):
        if heading := re.fullmatch(r"\\([1-9])-grams:", line):
            order = int(heading[1])
        elif line == "\\end\\" and model.scores:
            return model
        elif order:
            fields, place = line.split(), f"{name}:{number}"
            if not order < len(fields) <= order + 2:
                raise SegtrainError(f"{place}: expected a probability and {order} words; build the model again")
            words = tuple(map(fold, fields[1 : order + 1]))
            model.scores[words] = parse_number(fields[0].replace("-inf", "-99"), place) * math.log(10)
            if fields[order + 1 :]:
                model.backoffs[words] = parse_number(fields[-1], place) * math.log(10)
    raise SegtrainError(f"{name}: it is not a whole ARPA file, from \\data\\ to \\end\\; give the plain text form")
