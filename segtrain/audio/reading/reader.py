"""Reads audio as one channel at one sample rate, a block at a time, and in excerpts for people to hear."""

import functools
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import soundfile

from segtrain.audio.frontends.base import FrontEnd
from segtrain.audio.reading.opening import with_source
from segtrain.audio.reading.sources import ArraySource, Source, resampled
from segtrain.base import limits
from segtrain.base.arrays import Frames, Samples
from segtrain.base.clock import to_samples, to_seconds
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Sound

_Result = TypeVar("_Result")

_SHORTEST_SECONDS = 0.05
_PAST_THE_END_SECONDS = 0.5
_LOUDEST = 1e10  # Float files may hold whole-number samples, but the square of more than this would overflow.
# The power of the channels' sum over the sum of their powers. It is 1 for unrelated channels, 2 for two equal ones,
# and 0 for opposite ones. An inverted copy at a third of the gain gives this.
_CANCELLING_RATIO = 0.4
_OPPOSITE_PHASE = "has channels in opposite phase, so they were put in phase to be mixed; --channel picks one instead"


class SilenceError(SegtrainError):
    """Every sample is the same."""


class _Covariance:
    """Tells whether channels would cancel in a mix. It is summed over blocks of [samples, channels]."""

    def __init__(self, channels: int) -> None:
        self._matrix = np.zeros((channels, channels))

    def add(self, block: Samples) -> None:
        centred = np.array(block.T, order="C")
        with np.errstate(all="ignore"):  # NaN and infinite samples are refused elsewhere.
            centred -= centred.mean(axis=1, keepdims=True)
            self._matrix += [[one @ other for other in centred] for one in centred]

    def cancels(self) -> bool:
        return bool(self._matrix.sum() < _CANCELLING_RATIO * self._matrix.trace())

    def weights(self) -> Samples:
        """Weights for the mean. If that would cancel, every channel is inverted that opposes the loudest."""
        loudest = self._matrix.diagonal().argmax()
        signs = np.where(self.cancels() & (self._matrix[loudest] < 0), -1, 1)
        return (signs / len(signs)).astype(np.float32)


def to_mono(samples: Samples) -> Samples:
    """From [samples, channels] to [samples]: the mean, in phase if it would otherwise cancel."""
    covariance = _Covariance(samples.shape[1])
    if len(samples):
        covariance.add(samples)
    return samples @ covariance.weights()


class _Mono:
    """A span of a source as one channel, checked as it is read."""

    def __init__(self, name: Path | str, source: Source, first: int, stop: int | None, channel: int | None) -> None:
        if channel is not None and 1 < source.channels < channel:
            raise SegtrainError(f"{name}: it has only {source.channels} channels; choose another --channel")
        self._name = name
        self._source = source
        self._first = first
        self._stop = stop
        self._channel = 1 if source.channels == 1 else channel
        self.covariance = _Covariance(source.channels)
        self.length = 0

    def blocks(self) -> Iterator[Samples]:
        """The span's samples, from its start. Channels that cancelled in an earlier pass are put in phase."""
        weights = self.covariance.weights()
        self.length = 0
        has_sound = False
        for block in self._source.blocks(self._first, self._stop):
            self.length += len(block)
            if self.length > limits.RECORDING_SECONDS * self._source.rate:
                hours = limits.RECORDING_SECONDS // 3600
                raise SegtrainError(f"{self._name}: it lasts longer than the limit of {hours} hours; split it")
            mono = self._mixed(block, weights)
            lowest = mono.min()
            highest = mono.max()
            if not -_LOUDEST < lowest <= highest < _LOUDEST:
                raise SegtrainError(f"{self._name}: it holds NaN or infinite samples; export it again")
            has_sound = has_sound or lowest < highest
            yield mono
        _check_not_short(self._name, to_seconds(self.length, self._source.rate))
        if not has_sound:
            raise SilenceError(f"{self._name}: it holds only digital silence; check the file, or choose a --channel")

    def _mixed(self, block: Samples, weights: Samples) -> Samples:
        if self._channel is not None:
            return np.ascontiguousarray(block[:, self._channel - 1])
        self.covariance.add(block)
        return block @ weights


class AudioReader(Generic[_Result]):
    """Hands audio to an analysis as one stream of blocks. Threads may share one."""

    def __init__(self, analyse: Callable[[Iterator[Samples], int], _Result], channel: int | None = None) -> None:
        """`analyse` takes all of the mono blocks, and their sample rate. It may be called again for the same audio."""
        self._analyse = analyse
        self._channel = channel

    def read(
        self, path: Path, start: float = 0, end: float | None = None, channel: int | None = None
    ) -> tuple[_Result, Sound]:
        """Analyses a file, or a span of it. `channel` is the utterance's own, which the reader's outranks."""
        channel = self._channel or channel or None
        return with_source(path, lambda source: self._read(path, source, start, end, channel))

    def convert(self, samples: Samples, rate: int) -> tuple[_Result, Sound]:
        """Analyses audio that is in memory, as [samples] or [samples, channels]."""
        is_transposed = samples.ndim == 2 and samples.shape[1] > len(samples)
        if samples.ndim not in (1, 2) or is_transposed:
            raise SegtrainError(f"the audio has the shape {samples.shape}; expected [samples] or [samples, channels]")
        columns = samples if samples.ndim == 2 else samples[:, None]
        return self._read("the audio", ArraySource(columns, rate), 0, None, self._channel)

    def _read(
        self, name: Path | str, source: Source, start: float, end: float | None, channel: int | None
    ) -> tuple[_Result, Sound]:
        rate = source.rate
        low, high = limits.SAMPLE_RATES
        if not low <= rate <= high:
            raise SegtrainError(f"{name}: its sample rate is {rate} Hz; resample it to between {low} and {high} Hz")
        first, stop = _span(name, source, start, end)
        mono = _Mono(name, source, first, stop, channel)
        result = self._analysed(mono, rate)

        seconds = to_seconds(mono.length, rate)
        recording_seconds = seconds if stop is None else to_seconds(source.length(), rate)
        faults = source.faults(first, first + mono.length)
        if not faults and end is not None and end > recording_seconds + _PAST_THE_END_SECONDS:
            faults.append(f"ends at {recording_seconds:.2f} s, before the utterance does at {end} s")
        if mono.covariance.cancels():
            faults.append(_OPPOSITE_PHASE)
        warning = f"{name} " + ". It also ".join(dict.fromkeys(faults)) if faults else ""
        return result, Sound(seconds, recording_seconds, rate, warning)

    def _analysed(self, mono: _Mono, rate: int) -> _Result:
        """Only the end shows whether the channels cancel, and the few recordings where they do are read twice."""
        try:
            result = self._analyse(mono.blocks(), rate)
            if not mono.covariance.cancels():
                return result
        except SilenceError:
            if not mono.covariance.cancels():
                raise
        return self._analyse(mono.blocks(), rate)


class FrameReader(AudioReader[Frames]):
    """Turns audio into a front end's frames."""

    def __init__(self, front_end: FrontEnd, channel: int | None = None) -> None:
        super().__init__(functools.partial(front_end_frames, front_end), channel)


def front_end_frames(front_end: FrontEnd, blocks: Iterator[Samples], rate: int) -> Frames:
    """The frames of mono blocks, which may have any sample rate."""
    wanted_rate = front_end.clock.sample_rate
    if rate != wanted_rate:
        blocks = resampled(blocks, rate, wanted_rate)
    return front_end.frames(blocks)


def read_excerpt(path: Path, start: float, end: float, channel: int | None = None) -> tuple[Samples, int]:
    """A stretch as [samples, channels], and the file's own sample rate. A `channel` that the file has comes alone."""

    def excerpt(source: Source) -> tuple[Samples, int]:
        first = max(0, to_samples(start, source.rate))
        stop = min(source.length(), to_samples(end, source.rate))
        blocks = source.blocks(first, stop) if first < stop else []
        samples = np.concatenate([np.zeros((0, source.channels), np.float32), *blocks])
        return samples[:, [channel - 1]] if channel and channel <= source.channels else samples, source.rate

    return with_source(path, excerpt)


def sample_rate_of(path: Path) -> int:
    return with_source(path, lambda source: source.rate)


def channel_count_of(path: Path) -> int:
    return with_source(path, lambda source: source.channels)


def duration_of(path: Path) -> float:
    return with_source(path, lambda source: source.seconds())


def _span(name: Path | str, source: Source, start: float, end: float | None) -> tuple[int, int | None]:
    """The checked span, in samples. A whole recording has no stop, so that it needs no pass to find its length."""
    rate = source.rate
    first = to_samples(start, rate)
    if first == 0 and end is None:
        _check_not_long(name, to_seconds(source.least_length(), rate))
        return 0, None
    length = source.length()
    if first and first >= length:
        raise SegtrainError(f"{name}: it ends at {to_seconds(length, rate):.2f} s, before {start} s; check the times")
    stop = length if end is None else min(length, to_samples(end, rate))
    seconds = to_seconds(max(0, stop - first), rate)
    _check_not_long(name, seconds)
    _check_not_short(name, seconds, remedy=f"check the times and the text of the utterance at {start:g} s")
    return first, stop


def _check_not_long(name: Path | str, seconds: float) -> None:
    if seconds > limits.RECORDING_SECONDS:
        hours = f"{seconds / 3600:.1f} hours, and the limit is {limits.RECORDING_SECONDS // 3600}"
        raise SegtrainError(f"{name}: it lasts {hours}; split it")


def _check_not_short(name: Path | str, seconds: float, remedy: str = "check the file") -> None:
    if seconds < _SHORTEST_SECONDS:
        raise SegtrainError(f"{name}: {seconds * 1000:.0f} ms of audio is too short to hold a word; {remedy}")


def mono_excerpt(audio: Path, start: float, end: float, channel: int | None) -> tuple[Samples, int]:
    samples, rate = read_excerpt(audio, start, end, channel)
    return to_mono(np.nan_to_num(samples)), rate


def wave_bytes(samples: Samples, rate: int) -> bytes:
    """A 16-bit WAV file, which the pages' scripts read too. A compressed format would shift the words."""
    file = io.BytesIO()
    soundfile.write(file, samples.clip(-1, 1), rate, "PCM_16", format="WAV")
    return file.getvalue()
