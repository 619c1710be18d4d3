"""The formats with one record on each line: CTM, TIMIT's .wrd, and transcripts."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from segtrain.base.clock import to_seconds
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import comparable_id
from segtrain.base.records import Span
from segtrain.base.storage.files import numbered_lines, parse_number

OWN_CTM = "words.ctm"
"""The name of the CTM file that segtrain writes."""

_NEEDS_ESCAPE = re.compile(r"\s|%(?=[0-9A-Fa-f]{2})|^;")
_CTM_REQUIRED_FIELDS = 5
_CTM_CONFIDENCE = re.compile(r"[01](\.[0-9]*)?")
_TIMIT_LINE = re.compile(r"(?P<start>\d{1,15})\s+(?P<end>\d{1,15})\s+(?P<label>.*)", re.DOTALL)


def escape_id(name: str) -> str:
    """Percent-encodes what would split the field, read as an escape or begin a comment."""
    return _NEEDS_ESCAPE.sub(lambda match: quote(match.group()), name)


def parse_ctm(text: str, name: str) -> dict[str, list[Span]]:
    """Reads a CTM file as the words of each recording, in the file's order, whatever their channel."""
    recordings: dict[str, list[Span]] = {}
    for recording, _channel, word in parse_ctm_lines(text, name):
        recordings.setdefault(recording, []).append(word)
    return recordings


def parse_ctm_lines(text: str, name: str) -> Iterator[tuple[str, str, Span]]:
    """Reads the recording, the channel and the word of each line of a CTM file that is no comment."""
    for number, line in numbered_lines(text):
        if line.startswith(";;"):
            continue
        place = f"{name}:{number}"
        fields = line.split()
        if len(fields) < _CTM_REQUIRED_FIELDS:
            raise SegtrainError(f"{place}: expected `id channel start duration word`; correct it, or put ;; before it")
        escaped_id, channel, start_field, duration_field, label, *optional = fields
        start = parse_number(start_field, place)
        duration = parse_number(duration_field, place)
        if duration < 0:
            raise SegtrainError(f"{place}: the duration is negative; correct it")
        confidence = float(optional[0]) if optional and _CTM_CONFIDENCE.fullmatch(optional[0]) else 1.0
        yield comparable_id(unquote(escaped_id)), channel, Span(label, start, round(start + duration, 9), confidence)


def format_ctm(recording: str, words: Iterable[Span], channel: int = 1, decimals: int = 3) -> str:
    """Writes words as CTM lines of `id channel start duration word confidence`. A mix of channels is written as 1."""
    escaped_id = escape_id(recording)
    lines = []
    for word in words:
        # Rounding the edges first keeps start + duration equal to the rounded end.
        duration = round(word.end, decimals) - round(word.start, decimals)
        times = f"{word.start:.{decimals}f} {duration:.{decimals}f}"
        lines.append(f"{escaped_id} {channel} {times} {word.label} {word.confidence:.3f}\n")
    return "".join(lines)


def parse_timit(text: str, name: str, sample_rate: int) -> list[Span]:
    """Reads TIMIT's lines of a start and an end, both in samples, and a text."""
    spans = []
    for number, line in numbered_lines(text):
        match = _TIMIT_LINE.fullmatch(line)
        if not match:
            raise SegtrainError(f"{name}:{number}: expected two sample offsets and then the text; correct it")
        start = to_seconds(int(match["start"]), sample_rate)
        end = to_seconds(int(match["end"]), sample_rate)
        spans.append(Span(match["label"], start, end))
    return spans


def parse_keyed(text: str, name: str) -> dict[str, str]:
    """Reads lines of an id and the rest, as in Kaldi's files. A line may be repeated, but not contradicted."""
    entries: dict[str, str] = {}
    for number, line in numbered_lines(text):
        key, *rest = line.split(maxsplit=1)
        value = rest[0] if rest else ""
        if key in entries and entries[key] != value:
            raise SegtrainError(f"{name}:{number}: the id {key!r} stands twice; remove one")
        entries[key] = value
    return entries


def format_transcript(utterance: str, text: str) -> str:
    """Writes a line of an id and its text, as in Kaldi's `text`."""
    return f"{escape_id(utterance)} {text}".rstrip() + "\n"
