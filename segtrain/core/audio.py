"""Reads audio as one channel at one sample rate, a block at a time."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from segtrain.base import limits
from segtrain.base.clock import to_samples, to_seconds
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Sound
from segtrain.base.settings import FeatureSettings
from segtrain.core.features import Frames, Mfcc, finish

Samples = NDArray[np.float32]

READABLE = {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".aifc", ".sph", ".au", ".caf", ".w64"}
UNREADABLE = {".m4a", ".mp4", ".aac", ".webm", ".mkv", ".mov", ".wma", ".amr", ".3gp", ".shn"}

_BLOCK = 2**18
_SHORTEST_SECONDS = 0.05
_LOUDEST = 1e10  # Float files may hold whole-number samples, but the square of more than this would overflow.
_CLAIMED_SIZE = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)


class FrameReader:
    """Turns audio into the frames that datasets store and encoders take. Threads may share one."""

    def __init__(self, settings: FeatureSettings, channel: int | None = None) -> None:
        self._settings, self._channel, self._mfcc = settings, channel, Mfcc(settings)

    def read(self, path: Path, start: float = 0, end: float | None = None) -> tuple[Frames, Sound]:
        sizes: list[int] = []
        with _opened(path) as file:
            rate, total = file.samplerate, file.frames
            first, stop = to_samples(start, rate), total if end is None else min(total, to_samples(end, rate))
            if first and first >= total:
                raise SegtrainError(f"{path}: it ends at {total / rate:.2f} s, before {start} s; check the times")
            _check_size(path, stop - first, rate)
            if first:
                file.seek(first)
            cepstra = self._cepstra(path, _blocks(file, stop - first, sizes), rate)
            sizes_claimed = _CLAIMED_SIZE.search(file.extra_info)
        seconds, warning = to_seconds(sum(sizes), rate), ""
        if sum(sizes) < stop - first - rate // 10 or (sizes_claimed and int(sizes_claimed[1]) > int(sizes_claimed[2])):
            warning = f"{path} holds less audio than its header claims; it may have been cut short"
        elif end is not None and end > to_seconds(total, rate) + 0.5:
            warning = f"{path} ends at {total / rate:.2f} s, before the utterance does at {end} s"
        recording = seconds if (first, stop) == (0, total) else to_seconds(total, rate)
        return finish(cepstra, self._settings), Sound(seconds, recording, rate, warning)

    def convert(self, samples: Samples, rate: int) -> tuple[Frames, Sound]:
        """`samples` is [samples] or [samples, channels]."""
        if samples.ndim not in (1, 2) or (samples.ndim == 2 and samples.shape[1] > len(samples)):
            raise SegtrainError(f"the audio has the shape {samples.shape}; expected [samples] or [samples, channels]")
        _check_size("the audio", len(samples), rate)
        columns, seconds = samples.reshape(len(samples), -1), to_seconds(len(samples), rate)
        blocks = (columns[at : at + _BLOCK] for at in range(0, len(columns), _BLOCK))
        return finish(self._cepstra("the audio", blocks, rate), self._settings), Sound(seconds, seconds, rate)

    def _cepstra(self, name: Path | str, blocks: Iterator[Samples], rate: int) -> Frames:
        mono, wanted = self._mono(name, blocks), self._settings.sample_rate
        return self._mfcc(mono if rate == wanted else _resampled(mono, rate, wanted))

    def _mono(self, name: Path | str, blocks: Iterator[Samples]) -> Iterator[Samples]:
        heard = False
        for block in blocks:
            channels = block.shape[1]
            if channels == 1:
                mono = block[:, 0]
            elif self._channel is None:
                mono = block @ np.full(channels, 1 / channels, np.float32)
            elif self._channel <= channels:
                mono = np.ascontiguousarray(block[:, self._channel - 1])
            else:
                raise SegtrainError(f"{name}: it has only {channels} channels; choose another --channel")
            low, high = mono.min(), mono.max()
            if not -_LOUDEST < low <= high < _LOUDEST:
                raise SegtrainError(f"{name}: it holds NaN or infinite samples; export it again")
            heard = heard or low < high
            yield mono
        if not heard:
            raise SegtrainError(f"{name}: it holds only digital silence; check the file, or choose a --channel")


def read_excerpt(path: Path, start: float, end: float) -> tuple[Samples, int]:
    """[samples, channels] at the file's own sample rate."""
    with _opened(path) as file:
        first = min(file.frames, to_samples(start, file.samplerate))
        file.seek(first)
        return file.read(max(0, to_samples(end, file.samplerate) - first), "float32", always_2d=True), file.samplerate


def sample_rate_of(path: Path) -> int:
    with _opened(path) as file:
        return int(file.samplerate)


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
            head = file.read(1024)
    except OSError as cause:
        return f"{cause.strerror}; check the path and its permissions"
    if not head:
        return "the file is empty; copy or export it again"
    kind = path.suffix[1:].upper() if path.suffix.lower() in UNREADABLE else None
    for name, signature in (("M4A", b"ftyp"), ("WebM", b"\x1a\x45\xdf\xa3"), ("shorten-compressed SPHERE", b"shorten")):
        if signature in (head if head.startswith(b"NIST") else head[:8]):
            kind = name
    if kind:
        command = shlex.join(["ffmpeg", "-i", str(path), str(path.with_suffix(".flac"))])
        return f"{kind} audio cannot be read; convert it with: {command}"
    detail = getattr(error, "error_string", str(error)).rstrip(".")
    return f"it cannot be read as audio ({detail}); export it again as WAV or FLAC"


def _check_size(name: Path | str, samples: int, rate: int) -> None:
    low, high = limits.SAMPLE_RATES
    if not low <= rate <= high:
        raise SegtrainError(f"{name}: its sample rate is {rate} Hz; resample it to between {low} and {high} Hz")
    seconds = to_seconds(max(0, samples), rate)
    if seconds > limits.RECORDING_SECONDS:
        hours = f"{seconds / 3600:.1f} hours, and the limit is {limits.RECORDING_SECONDS // 3600}"
        raise SegtrainError(f"{name}: its header claims {hours}; split it, or export it again if that is wrong")
    if seconds < _SHORTEST_SECONDS:
        raise SegtrainError(f"{name}: {seconds * 1000:.0f} ms of audio is too short to hold a word; check the file")


def _blocks(file: soundfile.SoundFile, count: int, sizes: list[int]) -> Iterator[Samples]:
    while count > 0 and len(block := file.read(min(count, _BLOCK), "float32", always_2d=True)):
        sizes.append(len(block))
        count -= len(block)
        yield block


def _resampled(blocks: Iterator[Samples], rate: int, wanted: int) -> Iterator[Samples]:
    stream = soxr.ResampleStream(rate, wanted, 1)
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block))
    yield stream.resample_chunk(np.zeros(0, np.float32), last=True)
