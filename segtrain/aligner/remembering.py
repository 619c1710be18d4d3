"""Lets the steps of a training share a network's logits, so that no network hears an utterance twice.

They are kept in a nameless file, which forked workers share, and which costs no memory. A frozen network gives the
same logits every time, so no result depends on what is kept.
"""

import hashlib
import os
import shutil
import struct
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from segtrain.acoustic.frozen import FrozenNetwork
from segtrain.aligner.model import AlignerModel
from segtrain.base.arrays import Frames

_MOST_BYTES = 2**29  # What the built-in model makes of two and a half hours.
_LEAST_FREE_BYTES = 4 * _MOST_BYTES
_HEADER = struct.Struct("<32sQI")  # A record's key, its size and its checksum.


class Records:
    """Several threads and processes may append at once. Each finds the others' records by reading their headers."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[bytes, tuple[int, int, int]] = {}
        self._known_bytes = 0

    def find(self, key: bytes) -> bytes | None:
        if self._file.closed:
            return None
        self._read_new_headers()
        if key not in self._places:
            return None
        start, size, checksum = self._places[key]
        content = os.pread(self._file.fileno(), size, start)
        return content if zlib.crc32(content) == checksum else None

    def add(self, key: bytes, content: bytes) -> None:
        if not self._file.closed and self._known_bytes + len(content) <= _MOST_BYTES:
            with suppress(OSError):
                self._file.write(_HEADER.pack(key, len(content), zlib.crc32(content)) + content)

    def _read_new_headers(self) -> None:
        descriptor, place = self._file.fileno(), self._known_bytes
        file_size = os.fstat(descriptor).st_size
        while (start := place + _HEADER.size) <= file_size:
            key, size, checksum = _HEADER.unpack(os.pread(descriptor, _HEADER.size, place))
            if start + size > file_size:  # It is still being written.
                break
            self._places[key] = start, size, checksum
            place = self._known_bytes = start + size


class _RememberingNetwork(FrozenNetwork):
    def __init__(self, model: AlignerModel, records: Records) -> None:
        super().__init__(model.settings.model, model.front_end.size, model.class_count, model.network_weights())
        self._records = records
        self._digest = hashlib.sha256(repr(model.settings.model.dilations).encode())
        for name in sorted(self.weights):
            self._digest.update(self.weights[name].tobytes())

    def logits(self, frames: Frames) -> Frames:
        digest = self._digest.copy()
        digest.update(frames.tobytes())
        if content := self._records.find(digest.digest()):
            return np.frombuffer(content, np.float32).reshape(len(frames), -1)
        logits = super().logits(frames)
        self._records.add(digest.digest(), logits.tobytes())
        return logits


_open_records: list[Records] = []


@contextmanager
def remembering_logits(folder: Path) -> Iterator[None]:
    """Keeps the logits of `remembered` models on that folder's disk, where it has room to spare."""
    with ExitStack() as stack:
        with suppress(OSError):
            if sys.platform != "win32" and shutil.disk_usage(folder).free > _LEAST_FREE_BYTES:
                import fcntl  # Windows lacks it, and `os.pread` too.

                file = stack.enter_context(tempfile.TemporaryFile("w+b", buffering=0, dir=folder))
                fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
                _open_records.append(Records(file))
                stack.callback(_open_records.pop)
        yield


def open_records() -> Records | None:
    return _open_records[-1] if _open_records else None


def remembered(model: AlignerModel) -> AlignerModel:
    """Within `remembering_logits`, a copy of a frozen model that shares its logits with all that have its weights."""
    records = open_records()
    if records is None or not model.is_frozen:
        return model
    return model.with_network(_RememberingNetwork(model, records))
