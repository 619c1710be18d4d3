"""Tells which files libsndfile can be left to read. It takes a header's length on trust, so that is checked here."""

import functools
import itertools
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from segtrain.base.errors import SegtrainError

CUT_SHORT = "holds less audio than its header claims; it may have been cut short"

_ID3_HEADER = re.compile(rb"ID3.{3}[\x00-\x7f]{4}", re.DOTALL)
_ID3_HEADER_BYTES = 10
_ZEROS_BEFORE_MP3 = re.compile(rb"\x00*(?=\xff[\xe0-\xff])")
_FLAC_STREAMINFO = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
_FLAC_SYNC = re.compile(rb"\xff[\xf8\xf9]")
_FLAC_LONGEST_FRAME_HEADER = 16
_FLAC_BLOCK_SIZES = (0, 192, 576, 1152, 2304, 4608, 0, 0, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768)
_FLAC_RATES = (0, 88_200, 176_400, 192_000, 8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 96_000)
_OGG_FIRST_PAGE = re.compile(rb"OggS\x00\x02\x00{8}")
_OGG_LONGEST_FIRST_PAGE = 256
_OGG_HEADER_BYTES = 27
_WAVE = re.compile(rb"(?:RIFF|RF64).{4}WAVE", re.DOTALL)
_AIFF = re.compile(rb"FORM.{4}AIF[FC]", re.DOTALL)
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_TRAILERS = (b"ID3", b"id3 ", b"TAG", b"APETAGEX", b"LIST")
_MOST_CHUNKS = 1000
_MOST_STRAY_BYTES = 512
_HEAD_BYTES = 1024
_LONGEST_SIGNATURE = 16
_SEARCHED_BYTES = 2**20
_PADDING_BYTES = 2**16
_TAIL_BYTES = 2**17


class OffsetFile:
    """`size` bytes of a file from `start` on, for libsndfile and FFmpeg to read through Python as a file of its own."""

    def __init__(self, path: Path, start: int, size: int) -> None:
        self._file = path.open("rb")
        self._start = start
        self._size = size
        self.close = weakref.finalize(self, self._file.close)  # A cache may drop a file that is still open.
        self.seek(0)

    def tell(self) -> int:
        return self._file.tell() - self._start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """A failed seek returns -1, as FFmpeg expects. PyAV would pass the exception on."""
        if whence != os.SEEK_SET:
            offset += self._size if whence == os.SEEK_END else self.tell()
        try:
            return self._file.seek(self._start + offset) - self._start
        except (OSError, ValueError):
            return -1

    def read(self, size: int) -> bytes:
        return self.read_at(self.tell(), size)

    def read_at(self, position: int, size: int) -> bytes:
        self.seek(position)
        return self._file.read(max(0, min(size, self._size - position)))


@dataclass(frozen=True)
class CheckedFile:
    """A file, or a link of one, and what its header says about how to read it.

    Two are equal only while the file is unchanged, so that one can be the key of a cache.
    """

    path: Path
    version: tuple[int, int, int]
    file_size: int
    size: int
    """The bytes from `start` to the link's end. Other positions count from `start` too."""
    start: int = 0
    """The link's first byte in the file."""
    suits_libsndfile: bool = True
    samples_start: int | None = None
    """The first byte of samples that outrun their chunk, to the end of the file."""
    fault: str = ""
    """A warning, in words that follow the file's name."""

    def open(self, position: int = 0) -> OffsetFile:
        return OffsetFile(self.path, self.start + position, self.size - position)


def check_file(path: Path) -> CheckedFile:
    """Decides by the content. libsndfile may still refuse a format that it does not know."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        head = file.read(_HEAD_BYTES)  # Some file systems keep only coarse times.
    if not head:
        raise SegtrainError(f"{path}: the file is empty; copy or export it again")
    version = (status.st_ino, status.st_mtime_ns, hash(head))
    return _check_header(CheckedFile(path, version, status.st_size, status.st_size))


@functools.lru_cache(256)
def links_of(audio: CheckedFile) -> tuple[CheckedFile, ...]:
    """The Ogg, FLAC or WAV files that were joined to make this one. Mostly there is one. Leading tags are left out.

    Both libsndfile and FFmpeg may stop at the end of the first, with no error.
    """
    with closing(audio.open()) as file:
        first = _after_tags(file)
    with closing(audio.open(first)) as file:
        edges = [first, *(first + start for start in _later_link_starts(file)), audio.size]
    return tuple(
        _check_header(CheckedFile(audio.path, audio.version, audio.file_size, stop - start, start))
        for start, stop in itertools.pairwise(edges)
    )


@functools.lru_cache(256)
def _check_header(audio: CheckedFile) -> CheckedFile:
    with closing(audio.open()) as file:
        head = file.read(16)
        if _WAVE.match(head):
            return _check_chunks(audio, file, b"data", "little")
        if _AIFF.match(head):
            return _check_chunks(audio, file, b"SSND", "big")
        if _FLAC_STREAMINFO.match(head):
            return _check_flac(audio, file)
        if _OGG_FIRST_PAGE.match(head):
            return _check_ogg(audio, file)
    return replace(audio, suits_libsndfile=not head.startswith(b"\xff"))  # That begins a frame of MP3 or AAC.


def _after_tags(file: OffsetFile) -> int:
    """Where the audio begins. Behind stray zeros, FFmpeg would miss the header that gives an MP3's delay."""
    position = 0
    while _ID3_HEADER.match(header := file.read_at(position, _ID3_HEADER_BYTES)):
        size = 0
        for byte in header[6:]:
            size = size << 7 | byte
        has_footer = header[5] & 0x10
        position += size + _ID3_HEADER_BYTES * (2 if has_footer else 1)
    zeros = _ZEROS_BEFORE_MP3.match(file.read_at(position, _PADDING_BYTES)) if header.startswith(b"\0") else None
    return position + (zeros.end() if zeros else 0)


def _later_link_starts(file: OffsetFile) -> Iterator[int]:
    head = file.read_at(0, 16)
    if _WAVE.match(head):
        position = 8 + int.from_bytes(head[4:8], "little")
        while _WAVE.match(head := file.read_at(position, 12)):
            yield position
            position += 8 + int.from_bytes(head[4:8], "little")
    elif _FLAC_STREAMINFO.match(head):
        yield from itertools.islice(_find_all(file, _FLAC_STREAMINFO), 1, None)
    elif _OGG_FIRST_PAGE.match(head):  # The first pages of a video's picture and sound follow each other.
        first_pages = itertools.pairwise(_find_all(file, _OGG_FIRST_PAGE))
        yield from (page for previous, page in first_pages if page - previous > _OGG_LONGEST_FIRST_PAGE)


def _find_all(file: OffsetFile, signature: re.Pattern[bytes]) -> Iterator[int]:
    position = 0
    while chunk := file.read_at(position, _SEARCHED_BYTES + _LONGEST_SIGNATURE):  # One may straddle two chunks.
        yield from (position + found.start() for found in signature.finditer(chunk) if found.start() < _SEARCHED_BYTES)
        position += _SEARCHED_BYTES


def _check_ogg(audio: CheckedFile, file: OffsetFile) -> CheckedFile:
    """Ogg states no length, but a file that was cut short ends inside a page (RFC 3533)."""
    tail = file.read_at(max(0, audio.size - _TAIL_BYTES), _TAIL_BYTES)
    page = tail[max(0, tail.rfind(b"OggS")) :]
    body_start = _OGG_HEADER_BYTES + int.from_bytes(page[_OGG_HEADER_BYTES - 1 : _OGG_HEADER_BYTES])
    is_cut = len(page) < body_start + sum(page[_OGG_HEADER_BYTES:body_start])
    is_opus = file.read_at(_OGG_HEADER_BYTES + 1, 8) == b"OpusHead"
    return replace(audio, suits_libsndfile=is_opus, fault=CUT_SHORT if is_cut else "")


def _check_chunks(audio: CheckedFile, file: OffsetFile, name: bytes, order: Literal["little", "big"]) -> CheckedFile:
    """A recorder that dies leaves a chunk of samples that is followed by more samples, not by another chunk."""
    position = 12
    for _ in range(_MOST_CHUNKS):
        header = file.read_at(position, 8)
        chunk_size = int.from_bytes(header[4:], order)
        if len(header) < 8:
            break
        if header[:4] != name:
            position += 8 + chunk_size + chunk_size % 2
            continue
        if file.read_at(12, 4) == b"ds64":  # RF64 keeps its sizes there.
            chunk_size = int.from_bytes(file.read_at(28, 8), "little")
        end = position + 8 + chunk_size
        if not _holds_samples(file, end, audio.size, order):
            break
        samples_start = position + (16 if name == b"SSND" else 8)
        fault = "holds more audio than its header claims; all of it was read" if chunk_size > 8 else ""
        return replace(audio, samples_start=samples_start, fault=fault)
    return audio


def _holds_samples(file: OffsetFile, position: int, size: int, order: Literal["little", "big"]) -> bool:
    if size - position <= _MOST_STRAY_BYTES:
        return False
    for start in (position, position + 1):  # Not every program pads a chunk to an even size.
        header = file.read_at(start, 8)
        fits = start + 8 + int.from_bytes(header[4:], order) <= size
        if header.startswith(_TRAILERS) or (_CHUNK_NAME.match(header) and fits):
            return False
    file.seek(position)
    while chunk := file.read(_SEARCHED_BYTES):
        if chunk.strip(b"\0"):
            return True
    return False  # Zeros alone are padding.


def _check_flac(audio: CheckedFile, file: OffsetFile) -> CheckedFile:
    """Each frame is numbered, so the last one tells the true length (RFC 9639)."""
    info = file.read_at(8, 18)
    block_size = int.from_bytes(info[2:4])
    rate = int.from_bytes(info[10:13]) >> 4
    claimed = int.from_bytes(info[13:18]) % 2**36
    tail = file.read_at(max(0, audio.size - _TAIL_BYTES), _TAIL_BYTES)
    for sync in reversed(list(_FLAC_SYNC.finditer(tail))):
        header = tail[sync.start() : sync.start() + _FLAC_LONGEST_FRAME_HEADER]
        end = _flac_frame_end(header.ljust(_FLAC_LONGEST_FRAME_HEADER, b"\0"), block_size, rate)
        if end is not None:
            return replace(audio, suits_libsndfile=end == claimed, fault=CUT_SHORT if end < claimed else "")
    return replace(audio, suits_libsndfile=False)


def _flac_frame_end(header: bytes, usual_size: int, rate: int) -> int | None:
    """The sample after the frame, or None if these bytes only look like a frame's header."""
    size_code, rate_code = divmod(header[2], 16)
    if 0 < rate_code < len(_FLAC_RATES) and _FLAC_RATES[rate_code] != rate:
        return None

    # The number is coded as UTF-8 is: the leading ones count its bytes.
    leading_ones = 8 - (header[4] ^ 0xFF).bit_length()
    position = 4 + max(1, leading_ones)
    number = header[4] & (0x7F >> leading_ones)
    for byte in header[5:position]:
        number = number << 6 | byte & 0x3F

    size = _FLAC_BLOCK_SIZES[size_code]
    if size_bytes := {6: 1, 7: 2}.get(size_code):
        size = int.from_bytes(header[position : position + size_bytes]) + 1
        position += size_bytes
    position += {12: 1, 13: 2, 14: 2}.get(rate_code, 0)
    if not 0 < size <= usual_size or _crc8(header[: position + 1]) != 0:
        return None
    numbers_samples = header[1] & 1
    return size + (number if numbers_samples else number * usual_size)


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1) ^ 0x107 if crc & 0x80 else crc << 1
    return crc
