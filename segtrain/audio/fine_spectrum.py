"""A spectrum that is coarse in frequency and fine in time, for placing edges to the millisecond."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from segtrain.audio.frontends.transforms import DECIBEL
from segtrain.audio.mel import FilterBank, mel_filters
from segtrain.audio.reading.sources import tapped
from segtrain.base.arrays import Samples

_SAMPLE_RATE = 16_000
_HOP = 40
_WINDOW = 160
_FFT_SIZE = 256
_BANDS = 20
_PREEMPHASIS = 0.97
_LEAST_POWER = 1e-20

STEP_SECONDS = _HOP / _SAMPLE_RATE

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class FineSpectrum:
    decibels: NDArray[np.float16]
    """[steps, mel bands]. Step i is centred on `i * STEP_SECONDS`."""


def steps_in(seconds: float) -> int:
    return round(seconds / STEP_SECONDS)


def fine_spectrum(blocks: Iterator[Samples], rate: int) -> FineSpectrum:
    """The fine spectrum of mono blocks, as the analysis of an `AudioReader` that needs nothing else."""
    _, spectrum = with_fine_spectrum(lambda passing, _: sum(map(len, passing)), blocks, rate)
    return spectrum


def with_fine_spectrum(
    analyse: Callable[[Iterator[Samples], int], _Result], blocks: Iterator[Samples], rate: int
) -> tuple[_Result, FineSpectrum]:
    """Another analysis's result and the fine spectrum, from one pass over the samples."""
    stream = _Stream()
    result = analyse(tapped(blocks, rate, _SAMPLE_RATE, stream.add), rate)
    return result, stream.finish()


class _Stream:
    def __init__(self) -> None:
        self._unframed: Samples | None = None
        self._parts: list[NDArray[np.float16]] = []

    def add(self, block: Samples) -> None:
        if not len(block):
            return
        if self._unframed is None:  # Half a window comes before the audio, and one sample for the pre-emphasis.
            self._unframed = np.full(_WINDOW // 2 + 1, block[0])
        samples = np.concatenate([self._unframed, block])
        self._unframed = samples
        if len(samples) <= _WINDOW:
            return
        emphasised = samples[1:] - np.float32(_PREEMPHASIS) * samples[:-1]
        powers = _filter_bank().powers(emphasised)
        powers += _LEAST_POWER
        self._parts.append((np.log(powers, out=powers) / DECIBEL).astype(np.float16))
        self._unframed = samples[len(powers) * _HOP :]

    def finish(self) -> FineSpectrum:
        assert self._unframed is not None  # The reader refuses empty audio.
        self.add(np.full(_WINDOW // 2, self._unframed[-1]))
        return FineSpectrum(np.concatenate(self._parts))


@functools.cache
def _filter_bank() -> FilterBank:
    return FilterBank(np.hanning(_WINDOW), _HOP, mel_filters(_BANDS, _FFT_SIZE, _SAMPLE_RATE))
