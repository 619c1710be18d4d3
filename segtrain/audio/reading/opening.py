"""Opens a file with the library that its content calls for, and says why when it cannot be read."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import soundfile

from segtrain.audio.reading.headers import CheckedFile, check_file, links_of
from segtrain.audio.reading.sources import Chain, SoundFileSource, Source, UndecodableError
from segtrain.audio.reading.suffixes import FFMPEG_SUFFIXES
from segtrain.base.errors import SegtrainError
from segtrain.base.shell import shell_command

_SIGNATURES = {b"shorten": "shorten-compressed SPHERE", b"\x1a\x45\xdf\xa3": "WebM", b"ftyp": "M4A"}
_SIGNATURE_BYTES = 8
_SPHERE_HEADER_BYTES = 1024
_OPUS_RATE = 48_000  # Of its timestamps.
_HEADERLESS_SUBTYPES = {"PCM_S8", "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"}

_Result = TypeVar("_Result")


def with_source(path: Path, use: Callable[[Source], _Result]) -> _Result:
    """Opens the file and hands it to `use`, which runs again through FFmpeg if libsndfile fails on the way."""
    try:
        audio = check_file(path)
        links = links_of(audio)
        with suppress(soundfile.SoundFileError, UndecodableError):
            if len(links) > 1:
                return use(_chain(links))
            with _open_link(links[0]) as source:
                return use(source)
        return use(_open_with_ffmpeg(audio))
    except OSError as error:
        raise SegtrainError(f"{path}: {error.strerror}; check the path and its permissions") from error
    except UndecodableError as error:
        raise SegtrainError(f"{path}: {_why_unreadable(path, str(error))}") from error


@functools.lru_cache(64)
def _chain(links: tuple[CheckedFile, ...]) -> Chain:
    return Chain([functools.partial(_open_link, link) for link in links])


@contextmanager
def _open_link(link: CheckedFile) -> Iterator[Source]:
    with ExitStack() as stack:
        source = None
        with suppress(soundfile.SoundFileError):
            source = _open_with_libsndfile(link, stack) if link.suits_libsndfile else None
        yield source or _open_with_ffmpeg(link)


def _open_with_ffmpeg(audio: CheckedFile) -> Source:
    # A corpus of WAV or FLAC files never needs FFmpeg's libraries loaded.
    from segtrain.audio.reading.ffmpeg_source import ffmpeg_source

    return ffmpeg_source(audio)


def _open_with_libsndfile(audio: CheckedFile, stack: ExitStack) -> Source | None:
    """None if the audio is for FFmpeg. The stack closes what is opened."""
    # By the name *.mp3, libsndfile would try anything as MP3 and print its complaints; *.raw would need a format.
    by_name = audio.size == audio.file_size and audio.path.suffix.lower() not in (".mp3", ".raw")
    content = audio.path if by_name else stack.enter_context(closing(audio.open()))
    file = stack.enter_context(soundfile.SoundFile(content))
    if file.subtype.startswith("MPEG"):  # MP3 in a WAV file, whose length libsndfile only estimates.
        return None
    if file.subtype == "OPUS" and not _is_undamaged_opus(audio, file.frames / file.samplerate):
        return None

    if audio.samples_start is not None:  # The header stops short, so the samples are read as if there were none.
        if file.subtype not in _HEADERLESS_SUBTYPES:
            return None
        samples = stack.enter_context(closing(audio.open(audio.samples_start)))
        endian = "BIG" if file.format == "AIFF" and file.endian != "LITTLE" else "LITTLE"
        file = soundfile.SoundFile(samples, "r", file.samplerate, file.channels, file.subtype, endian, "RAW")
        stack.enter_context(file)
    return SoundFileSource(file, audio.fault)


@functools.lru_cache(256)
def _is_undamaged_opus(audio: CheckedFile, seconds: float) -> bool:
    """Whether the packets add up to libsndfile's length. libsndfile itself skips a damaged page with no error.

    Undamaged Opus stays with libsndfile because FFmpeg's decoder differs by more than rounding. It would move the
    word edges that stored models give by milliseconds.
    """
    from segtrain.audio.reading.packets import Demuxer

    with closing(Demuxer(audio)) as demuxer:
        delay = int.from_bytes((demuxer.stream.codec_context.extradata or b"")[10:12], "little")  # RFC 7845's pre-skip.
        samples = sum(packet.duration or 0 for packet in demuxer.packets() if packet) - delay
        return len(demuxer.container.streams) == 1 and abs(samples / _OPUS_RATE - seconds) < 0.001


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
