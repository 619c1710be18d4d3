"""The formats with one record on each line: CTM, TIMIT's .wrd, and transcripts."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import quote, unquote

from segtrain.base.clock import to_seconds
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span
from segtrain.storage.files import numbered_lines, parse_number

_NEEDS_ESCAPE = re.compile(r"\s|%(?=[0-9A-Fa-f]{2})|^;")
_TIMIT_LINE = re.compile(r"(\d{1,15})\s+(\d{1,15})\s+(.*)", re.DOTALL)


def escape_id(name: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: quote(match[0]), name)


def comparable_id(name: str) -> str:
    """macOS spells accented file names in another Unicode form than editors do."""
    return unicodedata.normalize("NFC", name)


def parse_ctm(text: str, name: str) -> dict[str, list[Span]]:
    """The words of each recording, in the file's order."""
    recordings: dict[str, list[Span]] = {}
    for number, line in numbered_lines(text):
        if line.startswith(";;"):
            continue
        fields, place = line.split(), f"{name}:{number}"
        if len(fields) < 5:
            raise SegtrainError(f"{place}: expected `id channel start duration word`; correct it, or put ;; before it")
        start, duration = parse_number(fields[2], place), parse_number(fields[3], place)
        if duration < 0:
            raise SegtrainError(f"{place}: the duration is negative; correct it")
        confidence = float(fields[5]) if fields[5:] and re.fullmatch(r"[01](\.[0-9]*)?", fields[5]) else 1.0
        word = Span(fields[4], start, round(start + duration, 9), confidence)
        recordings.setdefault(comparable_id(unquote(fields[0])), []).append(word)
    return recordings


def format_ctm(recording: str, words: Iterable[Span]) -> str:
    name = f"{escape_id(recording)} 1"
    return "".join(
        f"{name} {word.start:.3f} {round(word.end, 3) - round(word.start, 3):.3f} {word.label} {word.confidence:.3f}\n"
        for word in words
    )


def parse_timit(text: str, name: str, sample_rate: int) -> list[Span]:
    """Lines of a first sample, a last sample and a text."""
    spans = []
    for number, line in numbered_lines(text):
        match = _TIMIT_LINE.fullmatch(line)
        if not match:
            raise SegtrainError(f"{name}:{number}: expected two sample offsets and then the text; correct it")
        spans.append(Span(match[3], to_seconds(int(match[1]), sample_rate), to_seconds(int(match[2]), sample_rate)))
    return spans


def parse_keyed(text: str, name: str) -> dict[str, str]:
    """Lines of an id and the rest, as in Kaldi's files."""
    entries: dict[str, str] = {}
    for number, line in numbered_lines(text):
        key, rest = [*line.split(maxsplit=1), ""][:2]
        if entries.setdefault(key, rest) != rest:
            raise SegtrainError(f"{name}:{number}: the id {key!r} stands twice; remove one")
    return entries


def format_transcript(utterance: str, text: str) -> str:
    return f"{escape_id(utterance)} {text}".rstrip() + "\n"
