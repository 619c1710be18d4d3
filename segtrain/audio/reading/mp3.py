"""Counts the frames of MPEG audio, without decoding them."""

import functools
from typing import BinaryIO, NamedTuple

from segtrain.audio.reading.byte_ranges import read_at

_MPEG1_KBPS = {
    1: (32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448),
    2: (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    3: (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
}
_MPEG2_KBPS = {
    1: (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    2: (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    3: (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_RATES_BY_VERSION = {3: (44_100, 48_000, 32_000), 2: (22_050, 24_000, 16_000), 0: (11_025, 12_000, 8000)}
_XING_BYTES = 160
_SEARCHED_BYTES = 2**16
_FRAMES_THAT_CONVINCE = 4


class _Frame(NamedTuple):
    size: int
    samples: int
    rate: int
    is_mono: bool


class Count(NamedTuple):
    frames: int
    samples: int
    claimed: int | None
    """The frames that the Xing header gives."""
    states_delay: bool
    """The header has LAME's extension, which gives the encoder's delay."""
    is_unbroken: bool
    """No more frames follow those counted, after a tag, damage or a change of format."""


def skip_tags(file: BinaryIO, position: int) -> int:
    """The position after any ID3v2 tags there."""
    while (header := read_at(file, position, 10)).startswith(b"ID3") and len(header) == 10:
        size = 0
        for byte in header[6:]:
            size = size << 7 | byte & 0x7F
        has_footer = header[5] & 0x10
        position += size + (20 if has_footer else 10)
    return position


def first_frame(file: BinaryIO, start: int, search: bool) -> int | None:
    """Where frames begin: at `start`, or with `search` soon after it."""
    head = read_at(file, start, _SEARCHED_BYTES if search else 8)
    if head[4:8] == b"ftyp" or head.startswith((b"RIFF", b"\x1a\x45\xdf\xa3")):  # A container may hold MP3.
        return None
    offset = head.find(b"\xff")
    while offset == 0 or (search and offset > 0):
        if _begins_frames(file, start + offset):
            return start + offset
        offset = head.find(b"\xff", offset + 1)
    return None


def count_frames(file: BinaryIO, position: int, size: int) -> Count:
    first = _parse(read_at(file, position, 4))
    assert first is not None
    header = read_at(file, position, _XING_BYTES)
    has_header, claimed = _xing_count(header)
    states_delay = has_header and any(encoder in header for encoder in (b"LAME", b"Lavc", b"Lavf"))
    if has_header:
        position += first.size

    frames = 0
    while frame := _parse(read_at(file, position, 4)):
        if frame.rate != first.rate or frame.is_mono != first.is_mono or position + frame.size > size:
            break
        frames += 1
        position += frame.size

    rest = range(skip_tags(file, position), size, _SEARCHED_BYTES)
    is_unbroken = all(first_frame(file, start, search=True) is None for start in rest)
    return Count(frames, frames * first.samples, claimed, states_delay, is_unbroken)


def _xing_count(frame: bytes) -> tuple[bool, int | None]:
    """Whether the frame is a Xing header, and the count that it gives."""
    for offset in (13, 21, 36):  # After the side information, whose size depends on the version and channels.
        if frame[offset : offset + 4] in (b"Xing", b"Info"):
            has_count = frame[offset + 7] & 1
            return True, int.from_bytes(frame[offset + 8 : offset + 12]) if has_count else None
    return False, None


def _begins_frames(file: BinaryIO, position: int) -> bool:
    for _ in range(_FRAMES_THAT_CONVINCE):
        frame = _parse(read_at(file, position, 4))
        if frame is None:
            return False
        position += frame.size
    return True


@functools.lru_cache(1024)
def _parse(header: bytes) -> _Frame | None:
    if len(header) < 4 or header[0] != 0xFF or header[1] < 0xE0:
        return None
    version = header[1] >> 3 & 3
    layer = 4 - (header[1] >> 1 & 3)
    bit_rate_code = header[2] >> 4
    rate_code = header[2] >> 2 & 3
    if version == 1 or layer == 4 or bit_rate_code in (0, 15) or rate_code == 3:
        return None

    is_mpeg1 = version == 3
    rate = _RATES_BY_VERSION[version][rate_code]
    bit_rate = 1000 * (_MPEG1_KBPS if is_mpeg1 else _MPEG2_KBPS)[layer][bit_rate_code - 1]
    samples = {1: 384, 2: 1152, 3: 1152 if is_mpeg1 else 576}[layer]
    slot_bytes = 4 if layer == 1 else 1
    padding = header[2] >> 1 & 1
    slots = samples * bit_rate // (8 * slot_bytes * rate) + padding
    return _Frame(slots * slot_bytes, samples, rate, is_mono=header[3] >> 6 == 3)
