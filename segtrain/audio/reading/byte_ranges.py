"""A range of a file's bytes, as a file of its own."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

_HEAD_BYTES = 1024
_SEARCHED_BYTES = 2**20
_LONGEST_SIGNATURE = 16


@dataclass(frozen=True)
class ByteRange:
    """A file, or one of several that were joined in it.

    Two ranges are equal only while the file is unchanged, so that one can be the key of a cache.
    """

    path: Path
    first: int
    stop: int
    file_size: int
    version: tuple[int, int, int]

    @classmethod
    def of_file(cls, path: Path) -> "ByteRange":
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            head = file.read(_HEAD_BYTES)  # Some file systems keep only coarse times.
        return cls(path, 0, status.st_size, status.st_size, (status.st_ino, status.st_mtime_ns, hash(head)))

    @property
    def size(self) -> int:
        return self.stop - self.first

    def open(self) -> BinaryIO:
        if self.size == self.file_size:
            return self.path.open("rb")
        return io.BufferedReader(_RangeFile(self))


class _RangeFile(io.RawIOBase):
    def __init__(self, byte_range: ByteRange) -> None:
        self._range = byte_range
        self._file = byte_range.path.open("rb", buffering=0)
        self._file.seek(byte_range.first)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {
            os.SEEK_SET: self._range.first,
            os.SEEK_CUR: self._file.tell(),
            os.SEEK_END: self._range.stop,
        }
        position = max(self._range.first, origins[whence] + offset)
        return self._file.seek(position) - self._range.first

    def readinto(self, buffer: Any) -> int:
        left = max(0, self._range.stop - self._file.tell())
        return self._file.readinto(memoryview(buffer)[:left]) or 0

    def close(self) -> None:
        self._file.close()
        super().close()


def read_at(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def find_all(file: BinaryIO, signature: re.Pattern[bytes], position: int = 0) -> Iterator[int]:
    """Each position of a short signature in the file."""
    while chunk := read_at(file, position, _SEARCHED_BYTES + _LONGEST_SIGNATURE):  # One may straddle two chunks.
        yield from (position + found.start() for found in signature.finditer(chunk) if found.start() < _SEARCHED_BYTES)
        position += _SEARCHED_BYTES
