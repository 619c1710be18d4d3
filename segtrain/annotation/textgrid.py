"""Praat's TextGrid, in its long and short text forms."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.base.storage.files import parse_number

# Both forms are the same strings and free-standing numbers; the long one only adds words between them.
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
_INDENT = " " * 4
_SHORTEST_SECONDS = 0.001


class TextGrid(NamedTuple):
    start: float
    end: float
    tiers: list[Tier]


class FieldReader(Protocol):
    """Hands out a TextGrid's fields, which the text and binary forms hold in the same order."""

    def class_name(self) -> str: ...
    def string(self) -> str: ...
    def number(self) -> float: ...
    def count(self) -> int: ...


class _TokenReader:
    """Hands out a TextGrid's strings and numbers in order."""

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

    def class_name(self) -> str:
        return self.string()

    def count(self) -> int:
        return int(self.number())

    def tier_count(self) -> int:
        """A TextGrid without tiers ends with `<absent>`, where another has `<exists>` and their number."""
        previous_position = self._position
        token = self.next_token()
        if token is None and "<absent>" in self._text[previous_position:]:
            return 0
        if not isinstance(token, float):
            raise self._expected("a number")
        return int(token)

    def _expected(self, wanted: str) -> SegtrainError:
        line = self._text.count("\n", 0, self._position) + 1
        return SegtrainError(
            f"{self._name}:{line}: expected {wanted}, so it is cut short or damaged; save it again in Praat"
        )


def parse_textgrid(text: str, name: str) -> TextGrid:
    """Reads a TextGrid in either text form, with every interval and point, the empty ones too."""
    reader = _TokenReader(text, name)
    file_type = reader.next_token()
    object_class = reader.next_token()
    if file_type not in _FILE_TYPES or object_class != "TextGrid":
        raise SegtrainError(f"{name}: it is not a TextGrid; in Praat, use Save as text file")
    start = reader.number()
    end = reader.number()
    tiers = [parse_tier(reader) for _ in range(reader.tier_count())]
    if reader.next_token() is not None:
        raise SegtrainError(f"{name}: it holds more than its sizes declare; correct them, or save it again in Praat")
    return TextGrid(start, end, tiers)


def parse_tier(reader: FieldReader) -> Tier:
    """Reads the next tier of a text or binary TextGrid."""
    is_point_tier = reader.class_name() == "TextTier"
    tier_name = reader.string()
    _tier_start = reader.number()
    _tier_end = reader.number()
    span_count = reader.count()
    spans = []
    for _ in range(span_count):
        start = reader.number()
        end = start if is_point_tier else reader.number()
        label = reader.string()
        spans.append(Span(label, start, end))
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
        tier_lines = _point_tier_lines(tier, seconds) if tier.points else _interval_tier_lines(tier, seconds)
        lines += [2 * _INDENT + line for line in tier_lines]
    return "\n".join(lines) + "\n"


def _tier_heading(tier_class: str, tier_name: str, seconds: float) -> list[str]:
    return [
        f'class = "{tier_class}"',
        f"name = {_quoted(tier_name)}",
        "xmin = 0",
        f"xmax = {seconds!r}",
    ]


def _point_tier_lines(tier: Tier, seconds: float) -> Iterator[str]:
    yield from _tier_heading("TextTier", tier.name, seconds)
    yield f"points: size = {len(tier.spans)}"
    for number, point in enumerate(tier.spans, 1):
        yield f"points [{number}]:"
        yield f"{_INDENT}number = {point.start!r}"
        yield f"{_INDENT}mark = {_quoted(point.label)}"


def _interval_tier_lines(tier: Tier, seconds: float) -> Iterator[str]:
    intervals = tiled(tier.spans, seconds)
    yield from _tier_heading("IntervalTier", tier.name, seconds)
    yield f"intervals: size = {len(intervals)}"
    for number, interval in enumerate(intervals, 1):
        yield f"intervals [{number}]:"
        yield f"{_INDENT}xmin = {interval.start!r}"
        yield f"{_INDENT}xmax = {interval.end!r}"
        yield f"{_INDENT}text = {_quoted(interval.label)}"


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
