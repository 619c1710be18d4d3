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

_SNIFFED_LINES = 5


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    return any(_manifests(listing, settings))


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name, content in _manifests(listing, settings):
        path = listing.root / name
        for number, line in numbered_lines(content):
            place = f"{path}:{number}"
            row = _parse_row(line)
            if row:
                yield from_row(row, place, listing, path.parent)
            else:
                yield Skipped(f"{name}:{number}", f"{place}: it is not a JSON object; correct the line")


def _manifests(listing: Listing, settings: CorpusSettings) -> Iterator[tuple[str, str]]:
    """The name and content of each JSON file that names audio in its first lines."""
    for name in listing.ending(".json", ".jsonl"):
        content = read_text(listing.root / name, limits.TABLE_BYTES, settings.encoding)
        first_lines = content.lstrip().split("\n", _SNIFFED_LINES)[:_SNIFFED_LINES]
        if any("audio" in _parse_row(line) for line in first_lines):
            yield name, content


def _parse_row(line: str) -> dict[str, str]:
    """The values by role, as a table's cells. Empty unless the line is a JSON object."""
    try:
        record = json.loads(line)
        if not isinstance(record, dict):
            return {}
        cells = [_as_cell(value) for value in record.values()]
    except (ValueError, RecursionError):
        return {}
    columns = find_columns(list(record))
    return {role: cells[index] for role, index in columns.items()}


def _as_cell(value: object) -> str:
    if value is None:
        return ""
    # JSON can spell lone surrogates, which UTF-8 cannot hold.
    return str(value).encode(errors="replace").decode()
