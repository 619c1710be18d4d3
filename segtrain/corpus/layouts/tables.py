"""The layouts that list a corpus in one file, with a row for each utterance.

- A CSV or TSV table: Common Voice, Hugging Face's audiofolder, or a spreadsheet's.
- JSON lines: NeMo's manifests, and Hugging Face's metadata.jsonl.
- LJSpeech: a metadata.csv of `id|text|normalised text`, with no header. The last text is the one spoken. A
  speakers.csv beside it may give each id's speaker.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from segtrain.base import limits
from segtrain.base.read_report import listed
from segtrain.base.records import Utterance
from segtrain.base.storage import tables
from segtrain.base.storage.files import numbered_lines, read_text
from segtrain.corpus.layouts.files import CorpusFiles
from segtrain.corpus.layouts.rows import Cells, read_rows
from segtrain.corpus.listing import AUDIO

_MOST_TEXT_FILES = 20  # More .txt files than this are transcripts, and not tables saved as text.
_SNIFFED_JSON_LINES = 5
_SNIFFED_JSON_CHARACTERS = 2**16
_SNIFFED_LJSPEECH_CHARACTERS = 2000


def problems(files: CorpusFiles) -> Iterator[str]:
    """Why each file that seems meant as a manifest or a table gives no transcripts."""
    is_lone_file = len(files.names) == 1
    for name, content in files.texts(files.ending(".json", ".jsonl")):
        opening = content[:_SNIFFED_JSON_CHARACTERS].lower()
        if is_lone_file or any(f'{suffix}"' in opening for suffix in AUDIO):
            first_line, _, _ = content.lstrip().partition("\n")
            roles = _json_cells(first_line).keys()
            if "audio" not in roles or not roles & tables.TEXT_ROLES:
                yield f"{files.root / name}: {_what_is_wrong(first_line)}"
    for name, content in files.texts(_table_names(files) if is_lone_file else files.ending(".csv", ".tsv")):
        if not tables.find_header(content) and (problem := tables.missing_column(content, str(files.root / name))):
            yield problem


def fits_table(files: CorpusFiles) -> bool:
    # Beside .lab transcripts, a .txt file alone is not taken for the corpus's table.
    if files.ending(".lab") and not files.ending(".csv", ".tsv"):
        return False
    return any(_tables(files))


def read_table(files: CorpusFiles) -> Iterator[Utterance]:
    for name, content in _tables(files):
        files.report.note("columns not used", *tables.unused_columns(content))
        yield from read_rows(name, dict(tables.parse_table(content, str(files.root / name))), files)


def _tables(files: CorpusFiles) -> Iterator[tuple[str, str]]:
    """The name and content of each file that is read as a table."""
    names = _table_names(files)
    # The file that the user calls a table is parsed even without a header, so that the error says what it lacks.
    is_declared_table = files.settings.format == "table" and len(names) == 1
    for name, content in files.texts(names):
        if is_declared_table or tables.find_header(content):
            yield name, content


def _table_names(files: CorpusFiles) -> list[str]:
    names = files.ending(".csv", ".tsv")
    if files.path.is_dir():
        left_out = files.called(tables.LEFT_OUT)
        names = [name for name in names if name not in left_out]
    if len(files.ending(".txt")) <= _MOST_TEXT_FILES:
        names += files.ending(".txt")
    # Common Voice's other tables repeat the validated clips, or hold rejected ones.
    return files.called("validated.tsv") or names


def fits_nemo(files: CorpusFiles) -> bool:
    return any(_manifests(files))


def read_nemo(files: CorpusFiles) -> Iterator[Utterance]:
    for name, content in _manifests(files):
        rows: dict[str, Cells | str] = {}
        for number, line in numbered_lines(content):
            cells = _json_cells(line)
            rows[f"{files.root / name}:{number}"] = cells if "audio" in cells else _what_is_wrong(line)
        yield from read_rows(name, rows, files)


def _manifests(files: CorpusFiles) -> Iterator[tuple[str, str]]:
    """The name and content of each JSON file that names audio in its first lines."""
    for name, content in files.texts(files.ending(".json", ".jsonl")):
        first_lines = content.lstrip().split("\n", _SNIFFED_JSON_LINES)[:_SNIFFED_JSON_LINES]
        is_array = first_lines[0].startswith("[")  # Its last item may pass for a line of a manifest.
        if not is_array and any("audio" in _json_cells(line) for line in first_lines):
            yield name, content


def _what_is_wrong(line: str) -> str:
    record = _parse_record(line)
    if line.startswith("["):
        return "it is a JSON array; write one object on each line, as `jq -c '.[]'` does"
    if line.strip() == "{":
        return "its object runs over several lines; write one object on each line, as `jq -c .` does"
    if record is None:
        return "it is not a JSON object; correct the line"
    keys = listed(record) or "none"
    if "audio" in _json_cells(line):
        return f"none of its keys ({keys}) names the transcript; call that key `text`"
    return f"none of its keys ({keys}) names the audio; call that key `audio_filepath`"


def _json_cells(line: str) -> Cells:
    record = _parse_record(line) or {}
    cells = list(record.values())
    return {role: cells[index] for role, index in tables.find_columns(list(record)).items()}


def _parse_record(line: str) -> dict[str, str] | None:
    """None unless the line is a JSON object."""
    try:
        return {_as_cell(key): _as_cell(value) for key, value in json.loads(line).items()}
    except (ValueError, AttributeError, RecursionError):
        return None


def _as_cell(value: object) -> str:
    # JSON can spell lone surrogates, which UTF-8 cannot hold.
    return "" if value is None else str(value).encode(errors="replace").decode()


def fits_ljspeech(files: CorpusFiles) -> bool:
    contents = files.texts(files.called("metadata.csv"))
    return any("|" in content[:_SNIFFED_LJSPEECH_CHARACTERS] for _name, content in contents)


def read_ljspeech(files: CorpusFiles) -> Iterator[Utterance]:
    for name, content in files.texts(files.called("metadata.csv")):
        path = files.root / name
        rows: dict[str, Cells | str] = {}
        details = _details_beside(path, files)
        for number, cells in _split_at_bars(content, str(path)):
            if any(map(str.strip, cells)):
                audio, *texts = map(str.strip, cells)
                row = details.get(audio, {}) | {"audio": audio, "text": next(filter(None, reversed(texts)), "")}
                rows[f"{path}:{number}"] = row if texts else "expected `id|text`; correct or remove the line"
        yield from read_rows(name, rows, files)


def _details_beside(metadata: Path, files: CorpusFiles) -> dict[str, Cells]:
    """The cells that a table of speakers has for each id."""
    path = metadata.with_name(tables.SPEAKERS)
    if not path.is_file():
        return {}
    content = read_text(path, limits.TABLE_BYTES, files.settings.encoding)
    (_, names), *rows = tables.split_rows(content, ",", str(path)) or [(0, [])]
    columns = tables.find_columns(names)
    if "id" not in columns:
        return {}
    files.report.used_files.add(files.name_of(path))
    records = ({role: row[index].strip() for role, index in columns.items() if index < len(row)} for _, row in rows)
    return {record.pop("id", ""): record for record in records}


def _split_at_bars(content: str, name: str) -> list[tables.NumberedRow]:
    """LJSpeech's own quotation marks are text. Doubled ones, or ones around an id or a bar, are a CSV writer's."""
    rows = tables.split_rows(content, "|", name)
    holds_bar = any("|" in cell for _number, cells in rows for cell in cells)
    if holds_bar or '""' in content or content.lstrip().startswith('"'):
        return rows
    return tables.split_unquoted(content, "|")
