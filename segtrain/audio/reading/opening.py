"""Chooses how a file is read, by its content, and says why when it cannot be."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

import soundfile

from segtrain.audio.reading.byte_ranges import ByteRange
from segtrain.audio.reading.headers import HeaderCheck, check_header, links_of
from segtrain.audio.reading.sources import Chain, SoundFileSource, Source, UndecodableError
from segtrain.audio.reading.suffixes import FFMPEG_SUFFIXES
from segtrain.base.errors import SegtrainError
from segtrain.base.shell import shell_command

_SIGNATURES = {b"shorten": "shorten-compressed SPHERE", b"\x1a\x45\xdf\xa3": "WebM", b"ftyp": "M4A"}
_SIGNATURE_BYTES = 8
_SPHERE_HEADER_BYTES = 1024
_HEADERLESS_SUBTYPES = {"PCM_S8", "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"}
_LONG_MP3_SECONDS = 300

_Result = TypeVar("_Result")
Access = Literal["start", "utterance", "clip"]
"""What is read: from the start, or an excerpt of either size."""


def with_source(path: Path, use: Callable[[Source], _Result], access: Access = "start") -> _Result:
    """`use` runs again, through FFmpeg, if libsndfile fails on the way."""
    try:
        byte_range = ByteRange.of_file(path)
        if not byte_range.size:
            raise SegtrainError(f"{path}: the file is empty; copy or export it again")
        try:
            with _open_file(byte_range, access) as source:
                return use(source)
        except (soundfile.SoundFileError, UndecodableError):
            return use(_open_with_ffmpeg(byte_range))
    except OSError as error:
        raise SegtrainError(f"{path}: {error.strerror}; check the path and its permissions") from error
    except UndecodableError as error:
        raise SegtrainError(f"{path}: {_why_unreadable(path, str(error))}") from error


@contextmanager
def _open_file(byte_range: ByteRange, access: Access) -> Iterator[Source]:
    links = links_of(byte_range)
    if len(links) > 1:
        yield _chain(links)
        return
    with _open_link(byte_range, access) as source:
        yield source


@functools.lru_cache(64)
def _chain(links: tuple[ByteRange, ...]) -> Chain:
    return Chain([functools.partial(_open_link, link, access="utterance") for link in links])


@contextmanager
def _open_link(byte_range: ByteRange, access: Access) -> Iterator[Source]:
    header = check_header(byte_range)
    with ExitStack() as stack:
        file = _open_soundfile(byte_range, stack) if header.libsndfile_reads_it else None
        if file is None or not _suits(file, header, access):
            yield _open_with_ffmpeg(byte_range)
            return
        if header.samples_start is not None:
            samples = stack.enter_context(replace(byte_range, first=byte_range.first + header.samples_start).open())
            endian = "BIG" if file.format == "AIFF" and file.endian != "LITTLE" else "LITTLE"
            file = soundfile.SoundFile(samples, "r", file.samplerate, file.channels, file.subtype, endian, "RAW")
            stack.enter_context(file)
        yield SoundFileSource(file, header)


def _open_soundfile(byte_range: ByteRange, stack: ExitStack) -> soundfile.SoundFile | None:
    named = byte_range.path if byte_range.size == byte_range.file_size else stack.enter_context(byte_range.open())
    try:
        return stack.enter_context(soundfile.SoundFile(named))
    except (soundfile.SoundFileError, TypeError):  # soundfile raises TypeError for a file named *.raw.
        return None


def _suits(file: soundfile.SoundFile, header: HeaderCheck, access: Access) -> bool:
    if header.samples_start is not None:
        return file.subtype in _HEADERLESS_SUBTYPES
    if file.format != "MP3":
        return not file.subtype.startswith("MPEG")  # The length of MP3 in a WAV file is an estimate.

    # libsndfile stops at its estimate, and finds a place in an MP3 by passing over every frame before it.
    is_long = (header.counted_length or file.frames) > _LONG_MP3_SECONDS * file.samplerate
    if header.counted_length is not None:
        return file.frames >= header.counted_length and not (is_long and access != "start")
    # FFmpeg's samples differ in their last bits, which would change an utterance's frames but not a clip.
    return not (is_long and access == "clip" and header.states_delay)


def _open_with_ffmpeg(byte_range: ByteRange) -> Source:
    from segtrain.audio.reading.ffmpeg_source import ffmpeg_source  # Most corpora never need FFmpeg's libraries loaded.

    return ffmpeg_source(byte_range, check_header(byte_range))


def _why_unreadable(path: Path, cause: str) -> str:
    kind = _format_name(path)
    if kind is None:
        return f"it cannot be read as audio ({cause}); export it again as WAV or FLAC"
    command = shell_command("ffmpeg", "-i", path, path.with_suffix(".flac"))
    return f"its {kind} audio cannot be read ({cause}); copy it again, or try to convert it with: {command}"


def _format_name(path: Path) -> str | None:
    if path.suffix.lower() in FFMPEG_SUFFIXES:
        return path.suffix.removeprefix(".").upper()
    with path.open("rb") as file:
        head = file.read(_SPHERE_HEADER_BYTES)
    searched = head if head.startswith(b"NIST") else head[:_SIGNATURE_BYTES]
    return next((kind for signature, kind in _SIGNATURES.items() if signature in searched), None)
