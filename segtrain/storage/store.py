"""A dataset's data files. Each is named by its checksum and size, so it never changes and damage shows."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segtrain.storage.files import PARTIAL, seal, writing

_NAME = re.compile(r"[a-z]+-([0-9a-f]{8})-(\d+)\.bin")
_RECEIPT = re.compile(r"shard-[0-9a-f]{32}\.json")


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
        checksum = size = 0

        def append(piece: bytes | NDArray[Any]) -> None:
            nonlocal checksum, size
            data = piece if isinstance(piece, bytes) else np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data
            checksum, size = zlib.crc32(data, checksum), size + file.write(data)

        created = NewFile(append)
        with writing(self.path / (kind + task)) as (file, partial):
            yield created
            seal(file)
            created.name = f"{kind}-{checksum:08x}-{size}.bin"
            partial.replace(self.path / created.name)

    def is_whole(self, name: str, thorough: bool) -> bool:
        match, path = _NAME.fullmatch(name), self.path / name
        if not match or not path.is_file() or path.stat().st_size != int(match[2]):
            return False
        checksum = 0
        with path.open("rb") as file:
            while thorough and (piece := file.read(2**20)):
                checksum = zlib.crc32(piece, checksum)
        return not thorough or checksum == int(match[1], 16)

    def map(self, name: str, dtype: DTypeLike, *row: int) -> NDArray[Any]:
        """Copy-on-write, so that torch takes it without a warning and the file stays as it is."""
        flat = np.empty(0, dtype) if name.endswith("-0.bin") else np.memmap(self.path / name, dtype, "c")
        return flat.reshape(-1, *row)

    def write_receipt(self, key: str, text: str) -> None:
        """Records that a shard is done, for the next `prep` to find."""
        with writing(self.receipt(key)) as (file, partial):
            file.write(text.encode())
            seal(file, durable=False)
            partial.replace(self.receipt(key))

    def receipt(self, key: str) -> Path:
        return self.path / f"shard-{key}.json"

    def keep_only(self, names: Iterable[str]) -> None:
        wanted = set(names)
        for path in self.path.iterdir():
            ours = _NAME.fullmatch(path.name) or _RECEIPT.fullmatch(path.name) or path.name.endswith(PARTIAL)
            if ours and path.name not in wanted:
                path.unlink()
