"""Checks the pages of an Ogg file (RFC 3533)."""

import re
import zlib
from typing import BinaryIO

from segtrain.audio.reading.byte_ranges import find_all, read_at

FIRST_PAGE = re.compile(rb"OggS\x00\x02\x00{8}")

_PAGE = re.compile(rb"OggS\x00")
_HEADER_BYTES = 27
_MOST_SAMPLES_A_PAGE = 255 * 5760
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def link_starts(file: BinaryIO) -> list[int]:
    """Of a chained file. First pages that follow each other are one link's, as a video's picture and sound are."""
    starts = []
    previous_end = None
    for position in find_all(file, FIRST_PAGE):
        if position != previous_end:
            starts.append(position)
        previous_end = position + len(_page_at(file, position))
    return starts


def last_page_samples(file: BinaryIO) -> int | None:
    """None unless the file is one whole stream, and its last granule position is likely.

    libsndfile leaves out a damaged page with no word, and takes that position for the length.
    """
    position = 0
    page_count = 0
    granules = (0, 0)
    while _is_intact(page := _page_at(file, position)):
        if int.from_bytes(page[18:22], "little") != page_count and (granules[-1] or FIRST_PAGE.match(page)):
            return None  # A page is missing, or is another stream's. A recorded broadcast skips some at its start.
        page_count = int.from_bytes(page[18:22], "little") + 1
        granule = int.from_bytes(page[6:14], "little", signed=True)
        if granule != -1:
            granules = (granules[-1], granule)
        position += len(page)

    if any(start > position for start in find_all(file, _PAGE, position)):
        return None
    before, last = granules
    is_likely = before == 0 or 0 <= last - before <= _MOST_SAMPLES_A_PAGE
    return last - before if is_likely else None


def _page_at(file: BinaryIO, position: int) -> bytes:
    header = read_at(file, position, _HEADER_BYTES)
    segment_sizes = file.read(int.from_bytes(header[26:]))
    return header + segment_sizes + file.read(sum(segment_sizes))


def _is_intact(page: bytes) -> bool:
    """Ogg's checksum is zlib's with the bits in the other order, and not inverted."""
    checked = page[:22] + bytes(4) + page[26:]
    checksum = zlib.crc32(checked.translate(_BITS_REVERSED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return page.startswith(b"OggS") and checksum.to_bytes(4).translate(_BITS_REVERSED) == page[22:26]
