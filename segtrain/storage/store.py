"""A dataset's data files. Each is named by its checksum and size, so it never changes and damage shows."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segtrain.storage.files import PARTIAL, seal, writing

_DATA_NAME = re.compile(r"[a-z]+-(?P<checksum>[0-9a-f]{8})-(?P<size>\d+)\.bin")
_RECEIPT_NAME = re.compile(r"shard-[0-9a-f]{32}\.json")
_READ_BYTES = 2**20


@dataclass
class NewFile:
    append: Callable[[bytes | NDArray[Any]], None]
    name: str = ""
    """Known once the file is closed."""


class Store:
    def __init__(self, dataset: Path) -> None:
        self.path = dataset / "store"

    @contextmanager
    def create(self, kind: str, task: str = "") -> Iterator[NewFile]:
        """`task` keeps apart files of one kind that are written at the same time."""
        checksum = 0
        size = 0

        def append(piece: bytes | NDArray[Any]) -> None:
            nonlocal checksum, size
            data = _as_bytes(piece)
            checksum = zlib.crc32(data, checksum)
            size += file.write(data)

        created = NewFile(append)
        with writing(self.path / (kind + task)) as (file, partial):
            yield created
            seal(file)
            created.name = f"{kind}-{checksum:08x}-{size}.bin"
            partial.replace(self.path / created.name)

    def is_whole(self, name: str, thorough: bool) -> bool:
        """Whether the file has the size in its name and, if `thorough`, the checksum too."""
        match = _DATA_NAME.fullmatch(name)
        path = self.path / name
        if not match or not path.is_file() or path.stat().st_size != int(match["size"]):
            return False
        with path.open("rb") as file:
            if not thorough:
                return True
            return _checksum_of(file) == int(match["checksum"], 16)

    def map(self, name: str, dtype: DTypeLike, *row_shape: int) -> NDArray[Any]:
        """[rows, *row_shape]. Copy-on-write, so that torch takes it without a warning and the file stays as it is."""
        is_empty = name.endswith("-0.bin")  # An empty file cannot be mapped.
        flat = np.empty(0, dtype) if is_empty else np.memmap(self.path / name, dtype, mode="c")
        return flat.reshape(-1, *row_shape)

    def write_receipt(self, key: str, text: str) -> None:
        """Records that a shard is done, for the next `prep` to find."""
        with writing(self.receipt(key)) as (file, partial):
            file.write(text.encode())
            seal(file, durable=False)
            partial.replace(self.receipt(key))

    def receipt(self, key: str) -> Path:
        return self.path / f"shard-{key}.json"

    def keep_only(self, names: Iterable[str]) -> None:
        """Removes the store's other files. Those that segtrain did not name stay."""
        wanted = set(names)
        for path in self.path.iterdir():
            if _is_store_file(path.name) and path.name not in wanted:
                path.unlink()


def _is_store_file(name: str) -> bool:
    return bool(_DATA_NAME.fullmatch(name) or _RECEIPT_NAME.fullmatch(name) or name.endswith(PARTIAL))


def _as_bytes(piece: bytes | NDArray[Any]) -> bytes | memoryview:
    """A contiguous array is not copied."""
    if isinstance(piece, bytes):
        return piece
    flat = np.ascontiguousarray(piece).reshape(-1)
    return flat.view(np.uint8).data


def _checksum_of(file: BinaryIO) -> int:
    checksum = 0
    while piece := file.read(_READ_BYTES):
        checksum = zlib.crc32(piece, checksum)
    return checksum
