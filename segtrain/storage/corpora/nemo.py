"""JSON lines: NeMo's manifests, and Hugging Face's metadata.jsonl."""

import json
from collections.abc import Iterator

from segtrain.base import limits
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.corpora.common import from_row
from segtrain.storage.files import numbered_lines, read_text
from segtrain.storage.formats.table import find_columns
from segtrain.storage.listing import Listing


def _row(line: str) -> dict[str, str]:
    """Empty unless the line is a JSON object."""
    try:
        record = json.loads(line)
        values = [str("" if value is None else value).encode(errors="replace").decode() for value in record.values()]
    except (ValueError, AttributeError, RecursionError):
        return {}
    return {role: values[at] for role, at in find_columns(list(record)).items()}


def _manifests(listing: Listing, settings: CorpusSettings) -> Iterator[tuple[str, str]]:
    for name in listing.ending(".json", ".jsonl"):
        text = read_text(listing.root / name, limits.TABLE_BYTES, settings.encoding)
        if any("audio" in _row(line) for line in text.lstrip().split("\n", 5)[:5]):
            yield name, text


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    return any(_manifests(listing, settings))


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name, text in _manifests(listing, settings):
        path = listing.root / name
        for number, line in numbered_lines(text):
            if row := _row(line):
                yield from_row(row, f"{path}:{number}", listing, path.parent)
            else:
                yield Skipped(f"{name}:{number}", f"{path}:{number}: it is not a JSON object; correct the line")
