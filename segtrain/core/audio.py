"""Reads audio as one channel at one sample rate, a block at a time."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from segtrain.base import limits
from segtrain.base.clock import to_samples, to_seconds
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Sound
from segtrain.core.arrays import Frames, Samples
from segtrain.core.frontends.base import FrontEnd

READABLE = {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".aifc", ".sph", ".au", ".caf", ".w64"}
UNREADABLE = {".m4a", ".mp4", ".aac", ".webm", ".mkv", ".mov", ".wma", ".amr", ".3gp", ".shn"}

_BLOCK_SAMPLES = 2**18
_SHORTEST_SECONDS = 0.05
_PAST_THE_END_SECONDS = 0.5
_LOUDEST = 1e10  # Float files may hold whole-number samples, but the square of more than this would overflow.
_WRONG_CHUNK_SIZE = re.compile(r"^\s*(?:data|SSND) : (?P<claimed>\d+) \(should be (?P<real>\d+)\)", re.MULTILINE)
_SIGNATURES = {b"shorten": "shorten-compressed SPHERE", b"\x1a\x45\xdf\xa3": "WebM", b"ftyp": "M4A"}
_SIGNATURE_BYTES = 8
_SPHERE_HEADER_BYTES = 1024


class _Blocks:
    """Up to `wanted` samples from where the file stands, as [samples, channels]."""

    def __init__(self, file: soundfile.SoundFile, wanted: int) -> None:
        self._file = file
        self._wanted = wanted
        self.samples_read = 0

    def __iter__(self) -> Iterator[Samples]:
        while self.samples_read < self._wanted:
            size = min(self._wanted - self.samples_read, _BLOCK_SAMPLES)
            block = self._file.read(size, "float32", always_2d=True)
            if not len(block):
                return
            self.samples_read += len(block)
            yield block

    def fell_short(self) -> bool:
        """Whether the header promised more. A compressed file's length may be a little off."""
        if self.samples_read < self._wanted - self._file.samplerate // 10:
            return True
        chunk = _WRONG_CHUNK_SIZE.search(self._file.extra_info)
        return chunk is not None and int(chunk["claimed"]) > int(chunk["real"])


class FrameReader:
    """Turns audio into a front end's frames. Threads may share one."""

    def __init__(self, front_end: FrontEnd, channel: int | None = None) -> None:
        self._front_end = front_end
        self._sample_rate = front_end.clock.sample_rate
        self._channel = channel

    def read(
        self, path: Path, start: float = 0, end: float | None = None, channel: int | None = None
    ) -> tuple[Frames, Sound]:
        """`channel` is the utterance's own, which the reader's outranks."""
        if channel and not self._channel:
            return FrameReader(self._front_end, channel).read(path, start, end)
        with _opened(path) as file:
            rate = file.samplerate
            file_seconds = to_seconds(file.frames, rate)
            first_sample = to_samples(start, rate)
            stop_sample = file.frames if end is None else min(file.frames, to_samples(end, rate))
            is_whole_file = first_sample == 0 and stop_sample == file.frames
            if first_sample and first_sample >= file.frames:
                raise SegtrainError(f"{path}: it ends at {file_seconds:.2f} s, before {start} s; check the times")
            _check_size(path, stop_sample - first_sample, rate)
            if first_sample:
                file.seek(first_sample)
            blocks = _Blocks(file, stop_sample - first_sample)
            frames = self._frames(path, blocks, rate)
            fell_short = blocks.fell_short()

        warning = ""
        if fell_short:
            warning = f"{path} holds less audio than its header claims; it may have been cut short"
        elif end is not None and end > file_seconds + _PAST_THE_END_SECONDS:
            warning = f"{path} ends at {file_seconds:.2f} s, before the utterance does at {end} s"
        seconds = to_seconds(blocks.samples_read, rate)
        recording_seconds = seconds if is_whole_file else file_seconds
        return frames, Sound(seconds, recording_seconds, rate, warning)

    def convert(self, samples: Samples, rate: int) -> tuple[Frames, Sound]:
        """`samples` is [samples] or [samples, channels]."""
        is_transposed = samples.ndim == 2 and samples.shape[1] > len(samples)
        if samples.ndim not in (1, 2) or is_transposed:
            raise SegtrainError(f"the audio has the shape {samples.shape}; expected [samples] or [samples, channels]")
        _check_size("the audio", len(samples), rate)
        columns = samples.reshape(len(samples), -1)
        blocks = (columns[first : first + _BLOCK_SAMPLES] for first in range(0, len(columns), _BLOCK_SAMPLES))
        seconds = to_seconds(len(samples), rate)
        return self._frames("the audio", blocks, rate), Sound(seconds, seconds, rate)

    def _frames(self, name: Path | str, blocks: Iterable[Samples], rate: int) -> Frames:
        mono = _checked(name, (self._mono(name, block) for block in blocks))
        if rate != self._sample_rate:
            mono = _resampled(mono, rate, self._sample_rate)
        return self._front_end.frames(mono)

    def _mono(self, name: Path | str, block: Samples) -> Samples:
        channels = block.shape[1]
        if channels == 1:
            return block[:, 0]
        if self._channel is None:
            return block @ np.full(channels, 1 / channels, np.float32)
        if self._channel > channels:
            raise SegtrainError(f"{name}: it has only {channels} channels; choose another --channel")
        return np.ascontiguousarray(block[:, self._channel - 1])


def read_excerpt(path: Path, start: float, end: float) -> tuple[Samples, int]:
    """[samples, channels], and the file's own sample rate, which they have."""
    with _opened(path) as file:
        first_sample = min(file.frames, to_samples(start, file.samplerate))
        count = max(0, to_samples(end, file.samplerate) - first_sample)
        file.seek(first_sample)
        return file.read(count, "float32", always_2d=True), file.samplerate


def sample_rate_of(path: Path) -> int:
    with _opened(path) as file:
        return int(file.samplerate)


def channel_count_of(path: Path) -> int:
    with _opened(path) as file:
        return int(file.channels)


def duration_of(path: Path) -> float:
    with _opened(path) as file:
        return to_seconds(file.frames, file.samplerate)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except (soundfile.SoundFileError, TypeError) as error:  # soundfile raises TypeError for a file named *.raw.
        raise SegtrainError(f"{path}: {_why_unreadable(path, error)}") from error


def _why_unreadable(path: Path, error: Exception) -> str:
    try:
        with path.open("rb") as file:
            head = file.read(_SPHERE_HEADER_BYTES)
    except OSError as cause:
        return f"{cause.strerror}; check the path and its permissions"
    if not head:
        return "the file is empty; copy or export it again"
    if kind := _unreadable_format(path, head):
        command = shlex.join(["ffmpeg", "-i", str(path), str(path.with_suffix(".flac"))])
        return f"{kind} audio cannot be read; convert it with: {command}"
    detail = getattr(error, "error_string", str(error)).rstrip(".")
    return f"it cannot be read as audio ({detail}); export it again as WAV or FLAC"


def _unreadable_format(path: Path, head: bytes) -> str | None:
    searched = head if head.startswith(b"NIST") else head[:_SIGNATURE_BYTES]
    for signature, kind in _SIGNATURES.items():
        if signature in searched:
            return kind
    if path.suffix.lower() in UNREADABLE:
        return path.suffix.removeprefix(".").upper()
    return None


def _check_size(name: Path | str, sample_count: int, rate: int) -> None:
    lowest, highest = limits.SAMPLE_RATES
    if not lowest <= rate <= highest:
        raise SegtrainError(f"{name}: its sample rate is {rate} Hz; resample it to between {lowest} and {highest} Hz")
    seconds = to_seconds(max(0, sample_count), rate)
    if seconds > limits.RECORDING_SECONDS:
        hours = f"{seconds / 3600:.1f} hours, and the limit is {limits.RECORDING_SECONDS // 3600}"
        raise SegtrainError(f"{name}: its header claims {hours}; split it, or export it again if that is wrong")
    if seconds < _SHORTEST_SECONDS:
        raise SegtrainError(f"{name}: {seconds * 1000:.0f} ms of audio is too short to hold a word; check the file")


def _checked(name: Path | str, blocks: Iterable[Samples]) -> Iterator[Samples]:
    has_sound = False
    for block in blocks:
        lowest = block.min()
        highest = block.max()
        if not -_LOUDEST < lowest <= highest < _LOUDEST:
            raise SegtrainError(f"{name}: it holds NaN or infinite samples; export it again")
        has_sound = has_sound or lowest < highest
        yield block
    if not has_sound:
        raise SegtrainError(f"{name}: it holds only digital silence; check the file, or choose a --channel")


def _resampled(blocks: Iterable[Samples], rate: int, wanted_rate: int) -> Iterator[Samples]:
    stream = soxr.ResampleStream(rate, wanted_rate, num_channels=1)
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block))
    yield stream.resample_chunk(np.zeros(0, np.float32), last=True)
