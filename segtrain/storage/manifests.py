"""segtrain's own JSON records, to and from dataclasses whose fields' names are the stored keys."""

import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from segtrain.base.errors import SegtrainError
from segtrain.storage.files import damage_in

_Record = TypeVar("_Record")

_adapter_for: Callable[[type], pydantic.TypeAdapter[Any]] = functools.cache(pydantic.TypeAdapter)


def to_json(record: object, indent: int | None = None, ensure_ascii: bool = True) -> str:
    return json.dumps(record, default=fields_of, indent=indent, ensure_ascii=ensure_ascii)


def fields_of(record: Any) -> dict[str, Any]:
    """Of settings or a dataclass, in the order of their definition."""
    if isinstance(record, pydantic.BaseModel):
        return record.model_dump(mode="json")
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def from_fields(kind: type[_Record], fields: object) -> _Record:
    """Raises a ValueError if a field is missing or of another type."""
    record: _Record = _adapter_for(kind).validate_python(fields)
    return record


def parse_versioned(text: str | bytes, path: Path, newest: int, remedy: str) -> dict[str, Any]:
    """The fields of a record whose format version this release can read."""
    with damage_in(path, remedy):
        fields: dict[str, Any] = json.loads(text)
        if fields["format"] > newest:
            versions = f"format version {fields['format']}, and this segtrain reads up to {newest}"
            raise SegtrainError(f"{path}: it has the newer {versions}; upgrade segtrain")
    return fields


def read_manifest(kind: type[_Record], path: Path, newest: int, remedy: str) -> _Record:
    fields = parse_versioned(path.read_bytes(), path, newest, remedy)
    with damage_in(path, remedy):
        return from_fields(kind, fields)
