"""Praat's TextGrid in its binary form, whose numbers are big-endian."""

import io
import math
import struct
from pathlib import Path

from segtrain.annotation.textgrid import TextGrid, parse_tier
from segtrain.base import limits
from segtrain.base.errors import SegtrainError

_SIGNATURE = b"ooBinaryFile\x08TextGrid"
_WIDE_STRING = 0xFFFF  # In place of a length, it announces UTF-16.
_HIGH_SURROGATES = range(0xD800, 0xDC00)


class _BinaryReader:
    def __init__(self, content: bytes) -> None:
        self._stream = io.BytesIO(content)

    def _bytes(self, size: int) -> bytes:
        content = self._stream.read(size)
        if len(content) < size:
            raise ValueError("the file ends early")
        return content

    def unsigned(self, size: int) -> int:
        return int.from_bytes(self._bytes(size), "big")

    def count(self) -> int:
        return self.unsigned(4)

    def number(self) -> float:
        (number,) = struct.unpack(">d", self._bytes(8))
        if not math.isfinite(number):
            raise ValueError("a time is not finite")
        return float(number)

    def class_name(self) -> str:
        return self._bytes(self.unsigned(1)).decode("latin-1")

    def string(self) -> str:
        length = self.unsigned(2)
        if length != _WIDE_STRING:
            return self._bytes(length).decode("latin-1")
        # The length counts characters, some of which take two code units.
        characters = []
        for _ in range(self.unsigned(2)):
            encoded = self._bytes(2)
            if int.from_bytes(encoded, "big") in _HIGH_SURROGATES:
                encoded += self._bytes(2)
            characters.append(encoded.decode("utf-16-be"))
        return "".join(characters)


def read_binary_textgrid(path: Path) -> TextGrid | None:
    """Reads a TextGrid that Praat saved as a binary file. Returns None for a file in any other form."""
    try:
        with path.open("rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                return None
            reader = _BinaryReader(file.read(limits.ANNOTATION_BYTES))
        start = reader.number()
        end = reader.number()
        has_tiers = reader.unsigned(1)
        tier_count = reader.count() if has_tiers else 0
        return TextGrid(start, end, [parse_tier(reader) for _ in range(tier_count)])
    except OSError as error:
        raise SegtrainError(f"{path}: {error.strerror}; check the path and its permissions") from error
    except ValueError as error:
        cause = "it is a binary TextGrid that is cut short or damaged"
        raise SegtrainError(f"{path}: {cause}; in Praat, use Save as text file") from error
