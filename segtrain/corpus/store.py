"""A dataset's data files. Each is named by its checksum and size, so it never changes and damage shows."""

import errno
import gc
import re
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segtrain.base.storage.checksums import file_checksum
from segtrain.base.storage.files import PARTIAL, seal, writing
from segtrain.base.storage.manifests import to_manifest

_DATA_NAME = re.compile(r"[a-z]+-(?P<checksum>[0-9a-f]{8})-(?P<size>\d+)\.bin")
_RECEIPT_NAME = re.compile(r"shard-[0-9a-f]{32}\.json")

# Windows can neither delete nor replace a file that is mapped, so this process keeps track of its maps.
_live_maps: "weakref.WeakKeyDictionary[object, Path]" = weakref.WeakKeyDictionary()


@dataclass
class NewFile:
    """A data file that is being written. It gets its name once it is closed."""

    file: IO[bytes]
    checksum: int = 0
    size: int = 0
    name: str = ""

    def append(self, piece: bytes | NDArray[Any]) -> None:
        data = piece if isinstance(piece, bytes) else piece.ravel().view(np.uint8).data
        self.checksum = zlib.crc32(data, self.checksum)
        self.size += self.file.write(data)


class Store:
    """Creates, checks, maps and removes the files in a dataset's `store` folder."""

    def __init__(self, dataset: Path) -> None:
        self.path = dataset / "store"

    @contextmanager
    def create(self, kind: str, task: str = "") -> Iterator[NewFile]:
        """Writes a new data file, which is named once it is complete. `task` keeps apart files written at one time."""
        with writing(self.path / (kind + task)) as (file, partial):
            created = NewFile(file)
            yield created
            seal(file)
            created.name = f"{kind}-{created.checksum:08x}-{created.size}.bin"
            if not self.is_whole(created.name, thorough=True):  # An equal file may be mapped.
                partial.replace(self.path / created.name)

    def is_whole(self, name: str, thorough: bool) -> bool:
        """Whether the file has the size in its name and, if `thorough`, the checksum too."""
        match = _DATA_NAME.fullmatch(name)
        path = self.path / name
        if not match or not path.is_file() or path.stat().st_size != int(match["size"]):
            return False
        if thorough:
            return file_checksum(path) == int(match["checksum"], 16)
        path.open("rb").close()  # One that may not be read is named now, and not when it is first used.
        return True

    def map(self, name: str, dtype: DTypeLike, *row_shape: int) -> NDArray[Any]:
        """Maps a file as [rows, *row_shape]. The map is copy-on-write, so that torch takes it without a warning."""
        if name.endswith("-0.bin"):  # An empty file cannot be mapped.
            return np.empty((0, *row_shape), dtype)
        path = self.path / name
        try:
            flat = np.memmap(path, dtype, mode="c")
        except OSError as error:
            if error.errno not in (errno.ENOMEM, errno.EINVAL):  # The second is what Windows gives.
                raise
            # The system reserves memory for every page that could be copied, and a read-only map needs none.
            flat = np.memmap(path, dtype, mode="r")
        _live_maps[flat.base] = path.absolute()
        return flat.reshape(-1, *row_shape)

    def read(self, name: str, dtype: DTypeLike, row_size: int, rows: slice) -> NDArray[Any]:
        """Reads some rows of a file, as [rows, row_size]. Unlike a map, it leaves no pages in the process's memory."""
        offset = rows.start * row_size * np.dtype(dtype).itemsize
        flat = np.fromfile(self.path / name, dtype, count=(rows.stop - rows.start) * row_size, offset=offset)
        return flat.reshape(-1, row_size)

    def write_receipt(self, key: str, fields: dict[str, object]) -> None:
        """Records that a shard is done, for the next `prep` to find."""
        with writing(self.receipt(key)) as (file, partial):
            file.write(to_manifest(fields).encode())
            seal(file, durable=False)
            partial.replace(self.receipt(key))

    def receipt(self, key: str) -> Path:
        return self.path / f"shard-{key}.json"

    def names(self) -> set[str]:
        """The names of the files in the store that segtrain wrote."""
        return {path.name for path in self.path.glob("*") if is_store_file(path.name)}

    def keep_only(self, names: Iterable[str]) -> None:
        """Removes the store's other files. One that is still in use stays until the next time."""
        unwanted = {(self.path / name).absolute() for name in self.names().difference(names)}
        if not unwanted.isdisjoint(_live_maps.values()):
            gc.collect()
        for path in unwanted.difference(_live_maps.values()):
            with suppress(PermissionError):  # On Windows, another program has mapped it.
                path.unlink()
        with suppress(OSError):
            self.path.rmdir()  # Only if it is empty.


def is_store_file(name: str) -> bool:
    return bool(_DATA_NAME.fullmatch(name) or _RECEIPT_NAME.fullmatch(name) or name.endswith(PARTIAL))
