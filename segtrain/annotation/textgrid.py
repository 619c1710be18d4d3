"""Praat's TextGrid, which is read in its long, short and binary forms, and written in the long one."""

import io
import math
import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.base.storage.files import parse_number

# Both text forms are the same strings and free-standing numbers; the long one only adds words between them.
_TOKEN = re.compile(
    r"""
    (?:
          [\s=]++
        | [a-z:][^\s"=!\[]*+    # a name, which Python need not see
        | !.*                   # a comment
        | \[\s*+\d*+\s*+\]      # an index, as in `intervals [1]`
    )*+
    (?P<token>"(?P<string>(?:[^"]++|"")*+)" | (?P<word>[^\s"=!\[]++) | . | \Z)
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"[-+]?(\d++[.,]?\d*+|\.\d++)([eE][-+]?\d++)?")
_FILE_TYPES = ("ooTextFile", "ooTextFile short")
_BINARY_SIGNATURE = b"ooBinaryFile\x08TextGrid"
_WIDE_STRING = 0xFFFF  # In place of a length, it announces UTF-16.
_HIGH_SURROGATES = range(0xD800, 0xDC00)
_INDENT = " " * 4
_SHORTEST_SECONDS = 0.001


class TextGrid(NamedTuple):
    start: float
    end: float
    tiers: list[Tier]


class _TextReader:
    """Hands out a TextGrid's fields, which the text and binary forms hold in the same order."""

    def __init__(self, text: str, name: str) -> None:
        self._text = text
        self._name = name
        self._matches = _TOKEN.finditer(text)
        self._position = 0

    def next_token(self) -> str | float | None:
        """The next string or number, or None at the end of the text."""
        for match in self._matches:
            self._position = match.start("token")
            string, word = match.group("string", "word")
            if string is not None:
                return string.replace('""', '"')
            if word == "<absent>":  # In place of `<exists>` and the number of tiers.
                return 0.0
            if word and _NUMBER.fullmatch(word):
                return parse_number(word, self._name)
        self._position = len(self._text)
        return None

    def string(self) -> str:
        token = self.next_token()
        if not isinstance(token, str):
            raise self._expected("a quoted text")
        return token

    def number(self) -> float:
        token = self.next_token()
        if not isinstance(token, float):
            raise self._expected("a number")
        return token

    class_name = string

    def count(self) -> int:
        return int(self.number())

    def _expected(self, wanted: str) -> SegtrainError:
        line = self._text.count("\n", 0, self._position) + 1
        return SegtrainError(
            f"{self._name}:{line}: expected {wanted}, so it is cut short or damaged; save it again in Praat"
        )


class _BinaryReader:
    """As `_TextReader`, for the binary form, whose numbers are big-endian."""

    def __init__(self, content: bytes) -> None:
        self._stream = io.BytesIO(content)

    def _bytes(self, size: int) -> bytes:
        content = self._stream.read(size)
        if len(content) < size:
            raise ValueError("the file ends early")
        return content

    def unsigned(self, size: int) -> int:
        return int.from_bytes(self._bytes(size), "big")

    def count(self) -> int:
        return self.unsigned(4)

    def number(self) -> float:
        (number,) = struct.unpack(">d", self._bytes(8))
        if not math.isfinite(number):
            raise ValueError("a time is not finite")
        return float(number)

    def class_name(self) -> str:
        return self._bytes(self.unsigned(1)).decode("latin-1")

    def string(self) -> str:
        length = self.unsigned(2)
        if length != _WIDE_STRING:
            return self._bytes(length).decode("latin-1")
        # The length counts characters, some of which take two code units.
        characters = []
        for _ in range(self.unsigned(2)):
            encoded = self._bytes(2)
            if int.from_bytes(encoded, "big") in _HIGH_SURROGATES:
                encoded += self._bytes(2)
            characters.append(encoded.decode("utf-16-be"))
        return "".join(characters)


def parse_textgrid(text: str, name: str) -> TextGrid:
    """Reads a TextGrid in either text form, with every interval and point, the empty ones too."""
    reader = _TextReader(text, name)
    file_type = reader.next_token()
    object_class = reader.next_token()
    if file_type not in _FILE_TYPES or object_class != "TextGrid":
        raise SegtrainError(f"{name}: it is not a TextGrid; in Praat, use Save as text file")
    start, end = reader.number(), reader.number()
    tiers = [_parse_tier(reader) for _ in range(reader.count())]
    if reader.next_token() is not None:
        raise SegtrainError(f"{name}: it holds more than its sizes declare; correct them, or save it again in Praat")
    return TextGrid(start, end, tiers)


def read_binary_textgrid(path: Path) -> TextGrid | None:
    """Reads a TextGrid that Praat saved as a binary file. Returns None for a file in any other form."""
    try:
        with path.open("rb") as file:
            if file.read(len(_BINARY_SIGNATURE)) != _BINARY_SIGNATURE:
                return None
            reader = _BinaryReader(file.read(limits.ANNOTATION_BYTES))
        start, end = reader.number(), reader.number()
        has_tiers = reader.unsigned(1)
        tier_count = reader.count() if has_tiers else 0
        return TextGrid(start, end, [_parse_tier(reader) for _ in range(tier_count)])
    except OSError as error:
        raise SegtrainError(f"{path}: {error.strerror}; check the path and its permissions") from error
    except ValueError as error:
        cause = "it is a binary TextGrid that is cut short or damaged"
        raise SegtrainError(f"{path}: {cause}; in Praat, use Save as text file") from error


def _parse_tier(reader: _TextReader | _BinaryReader) -> Tier:
    is_point_tier = reader.class_name() == "TextTier"
    tier_name = reader.string()
    _tier_start, _tier_end = reader.number(), reader.number()
    spans = []
    for _ in range(reader.count()):
        start = reader.number()
        end = start if is_point_tier else reader.number()
        spans.append(Span(reader.string(), start, end))
    return Tier(tier_name, spans, points=is_point_tier)


def format_textgrid(tiers: Sequence[Tier], seconds: float) -> str:
    """Writes tiers as a TextGrid in the long form. Every interval tier covers 0 to `seconds` exactly."""
    if seconds <= 0:  # An interval needs a length to hold its label.
        seconds = _SHORTEST_SECONDS
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        "xmin = 0",
        f"xmax = {seconds!r}",
        "tiers? <exists>",
        f"size = {len(tiers)}",
        "item []:",
    ]
    for number, tier in enumerate(tiers, 1):
        lines.append(f"{_INDENT}item [{number}]:")
        lines += [2 * _INDENT + line for line in _tier_lines(tier, seconds)]
    return "\n".join(lines) + "\n"


def _tier_lines(tier: Tier, seconds: float) -> Iterator[str]:
    yield 'class = "TextTier"' if tier.points else 'class = "IntervalTier"'
    yield f"name = {_quoted(tier.name)}"
    yield "xmin = 0"
    yield f"xmax = {seconds!r}"
    kind, spans = ("points", tier.spans) if tier.points else ("intervals", tiled(tier.spans, seconds))
    yield f"{kind}: size = {len(spans)}"
    for number, span in enumerate(spans, 1):
        yield f"{kind} [{number}]:"
        if tier.points:
            yield f"{_INDENT}number = {span.start!r}"
            yield f"{_INDENT}mark = {_quoted(span.label)}"
        else:
            yield f"{_INDENT}xmin = {span.start!r}"
            yield f"{_INDENT}xmax = {span.end!r}"
            yield f"{_INDENT}text = {_quoted(span.label)}"


def _quoted(label: str) -> str:
    return '"' + label.replace('"', '""') + '"'


def tiled(spans: Sequence[Span], seconds: float) -> list[Span]:
    """Turns spans into intervals that Praat accepts: from 0 to `seconds`, with no gap, overlap or zero length.

    The label of a span that has no room joins its neighbour's.
    """
    seconds = seconds if seconds > 0 else _SHORTEST_SECONDS
    intervals: list[Span] = []
    covered_until = 0.0
    unplaced_labels: list[str] = []
    for span in sorted(spans, key=lambda span: span.start):
        if span.start == covered_until < span.end <= seconds and span.confidence == 1 and not unplaced_labels:
            intervals.append(span)  # Most of a tier that is saved again, for which a copy is too slow.
            covered_until = span.end
            continue
        start = max(span.start, covered_until)
        end = min(span.end, seconds)
        unplaced_labels.append(span.label)
        if end <= start:
            continue
        if start > covered_until:
            intervals.append(Span("", covered_until, start))
        intervals.append(Span(_join_labels(unplaced_labels), start, end))
        covered_until = end
        unplaced_labels = []
    if covered_until < seconds:
        intervals.append(Span("", covered_until, seconds))
    last = intervals[-1]
    intervals[-1] = Span(_join_labels([last.label, *unplaced_labels]), last.start, seconds)
    return intervals


def _join_labels(labels: list[str]) -> str:
    return " ".join(filter(None, labels))
