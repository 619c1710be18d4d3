"""JSON lines: NeMo's manifests, and Hugging Face's metadata.jsonl."""

import json
from collections.abc import Iterator

from segtrain.base.read_report import ReadReport, listed
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import numbered_lines
from segtrain.base.storage.tables import TEXT_ROLES, find_columns
from segtrain.corpus.layouts.rows import Row, RowReader
from segtrain.corpus.listing import AUDIO, Listing

_SUFFIXES = (".json", ".jsonl")
_SNIFFED_LINES = 5
_SNIFFED_CHARACTERS = 2**16

_Record = dict[str, str]


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    return any(_manifests(listing, settings))


def read(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Utterance | Skipped]:
    for name, content in _manifests(listing, settings):
        rows: list[Row | Skipped] = []
        for number, line in numbered_lines(content):
            place = f"{listing.root / name}:{number}"
            record = _parse_record(line)
            if record is not None and "audio" in _by_role(record):
                rows.append(Row(place, _by_role(record)))
            else:
                rows.append(Skipped(f"{name}:{number}", f"{place}: {_what_is_wrong(line)}"))
        yield from RowReader(name, listing, settings, report).read(rows)


def problems(listing: Listing, settings: CorpusSettings) -> Iterator[str]:
    """Why each file that seems meant as a manifest gives no transcripts."""
    for name, content in listing.texts(listing.ending(*_SUFFIXES), settings.encoding):
        opening = content[:_SNIFFED_CHARACTERS].lower()
        mentions_audio = any(f'{suffix}"' in opening for suffix in AUDIO)
        if not (mentions_audio or listing.names == [name]):
            continue
        first_line, _, _ = content.lstrip().partition("\n")
        roles = _by_role(_parse_record(first_line) or {}).keys()
        if "audio" not in roles or not roles & TEXT_ROLES:
            yield f"{listing.root / name}: {_what_is_wrong(first_line)}"


def _what_is_wrong(line: str) -> str:
    record = _parse_record(line)
    if line.startswith("["):
        return "it is a JSON array; write one object on each line, as `jq -c '.[]'` does"
    if line.strip() == "{":
        return "its object runs over several lines; write one object on each line, as `jq -c .` does"
    if record is None:
        return "it is not a JSON object; correct the line"
    keys = listed(record) or "none"
    if "audio" in _by_role(record):
        return f"none of its keys ({keys}) names the transcript; call that key `text`"
    return f"none of its keys ({keys}) names the audio; call that key `audio_filepath`"


def _manifests(listing: Listing, settings: CorpusSettings) -> Iterator[tuple[str, str]]:
    """The name and content of each JSON file that names audio in its first lines."""
    for name, content in listing.texts(listing.ending(*_SUFFIXES), settings.encoding):
        first_lines = content.lstrip().split("\n", _SNIFFED_LINES)[:_SNIFFED_LINES]
        is_array = first_lines[0].startswith("[")  # Its last item may pass for a line of a manifest.
        if not is_array and any("audio" in _by_role(_parse_record(line) or {}) for line in first_lines):
            yield name, content


def _parse_record(line: str) -> _Record | None:
    """None unless the line is a JSON object."""
    try:
        record = json.loads(line)
        if not isinstance(record, dict):
            return None
        return {_as_cell(key): _as_cell(value) for key, value in record.items()}
    except (ValueError, RecursionError):
        return None


def _by_role(record: _Record) -> dict[str, str]:
    """As a table's cells."""
    cells = list(record.values())
    return {role: cells[index] for role, index in find_columns(list(record)).items()}


def _as_cell(value: object) -> str:
    if value is None:
        return ""
    # JSON can spell lone surrogates, which UTF-8 cannot hold.
    return str(value).encode(errors="replace").decode()
