"""What tells whether a file or a value is still the same."""

import functools
import hashlib
import json
import zlib
from pathlib import Path

_AUDIO_BLOCK_BYTES = 2**16
_AUDIO_BLOCKS = 256


def file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(2**20):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def checksum_or_zero(path: Path) -> int:
    """The checksum of a file that need not exist."""
    return file_checksum(path) if path.is_file() else 0


def audio_checksum(path: Path) -> str:
    """Identifies a recording's content, or gives "" if the file cannot be read.

    A large file is sampled in blocks at even steps, so that video stays cheap.
    """
    try:
        status = path.stat()
        return _sampled_checksum(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return ""


@functools.lru_cache(maxsize=64)  # A recording's utterances ask in turn.
def _sampled_checksum(path: Path, size: int, *_change_times: int) -> str:
    step = max(_AUDIO_BLOCK_BYTES, size // _AUDIO_BLOCKS)
    checksum = 0
    with path.open("rb") as file:
        for offset in range(0, size, step):
            file.seek(offset)
            checksum = zlib.crc32(file.read(_AUDIO_BLOCK_BYTES), checksum)
    return f"{checksum:08x}-{size}"


def digest_of(value: object) -> str:
    """A short hash of a value that is made of JSON's types."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
