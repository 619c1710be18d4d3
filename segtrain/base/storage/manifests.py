"""segtrain's own JSON records, to and from dataclasses whose fields' names are the stored keys."""

import dataclasses
import functools
import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import Settings
from segtrain.base.storage.files import damage_in, damaged

_Record = TypeVar("_Record")

_CHECKSUM = re.compile(rb'"checksum": "(?P<digits>[0-9a-f]{8})"\s*}\n\Z')
_FIRST_FORMAT_WITH_CHECKSUM = 2
# A run or model that lacks a setting is from before it existed, and was trained as if it had this value.
_MEANING_OF_MISSING_SETTINGS: dict[str, dict[str, object]] = {
    "aligner": {"romanise": False, "mandarin": True, "from_scratch": True},
    "train": {"settled_ms": None},
    "decode": {"letter_weight": 0},
}

_adapter_for: Callable[[type], pydantic.TypeAdapter[Any]] = functools.cache(pydantic.TypeAdapter)


def to_json(record: object, indent: int | None = None, ensure_ascii: bool = True) -> str:
    return json.dumps(record, default=fields_of, indent=indent, ensure_ascii=ensure_ascii)


def to_manifest(record: object, indent: int | None = None) -> str:
    """JSON whose last key is the checksum of all the text before it."""
    fields = record if isinstance(record, dict) else fields_of(record)
    before, key, after = to_json(fields | {"checksum": ""}, indent).rpartition('"checksum": "')
    return f"{before}{key}{zlib.crc32(before.encode()):08x}{after}\n"


def fields_of(record: Any) -> dict[str, Any]:
    """The fields of settings or of a dataclass, in the order of their definition."""
    if isinstance(record, pydantic.BaseModel):
        return record.model_dump(mode="json")
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def from_fields(kind: type[_Record], fields: object) -> _Record:
    """Builds a dataclass from stored fields. Raises a ValueError if one is missing or of another type."""
    return _adapter_for(kind).validate_python(fields)


def trained_settings(stored: dict[str, Any]) -> Settings:
    """Reads the settings of a run or a model, of any release."""
    completed = {section: meant | stored[section] for section, meant in _MEANING_OF_MISSING_SETTINGS.items()}
    return Settings.model_validate(stored | completed)


def parse_versioned(text: str | bytes, path: Path, newest: int, remedy: str) -> dict[str, Any]:
    """Parses a record, and asks for an upgrade if its format version is above `newest`."""
    with damage_in(path, remedy):
        fields: dict[str, Any] = json.loads(text)
        if fields["format"] > newest:
            versions = f"format version {fields['format']}, and this segtrain reads up to {newest}"
            raise SegtrainError(f"{path}: it has the newer {versions}; upgrade segtrain")
    return fields


def read_fields(path: Path, newest: int, remedy: str) -> dict[str, Any]:
    """Reads a file that `to_manifest` made, and verifies its checksum. Format version 1 has none."""
    text = path.read_bytes().replace(b"\r\n", b"\n")  # Version control may have changed the line ends.
    fields = parse_versioned(text, path, newest, remedy)
    if 0 < fields["format"] < _FIRST_FORMAT_WITH_CHECKSUM and "checksum" not in fields:
        return fields
    match = _CHECKSUM.search(text)
    if match is None or int(match["digits"], 16) != zlib.crc32(text[: match.start()]):
        raise damaged(path, remedy)
    del fields["checksum"]
    require_known_settings(fields, path)
    return fields


def require_known_settings(fields: dict[str, Any], path: Path) -> None:
    """Asks for an upgrade if a record that has passed its checksum has a setting that is not valid in this release."""
    try:
        Settings.model_validate(fields.get("settings", {}))
    except pydantic.ValidationError as error:
        problem, *_ = error.errors()
        key = ".".join(map(str, problem["loc"]))
        raise SegtrainError(f"{path}: its setting {key} comes from a later release; upgrade segtrain") from error


def read_manifest(kind: type[_Record], path: Path, newest: int, remedy: str) -> _Record:
    fields = read_fields(path, newest, remedy)
    with damage_in(path, remedy):
        return from_fields(kind, fields)
