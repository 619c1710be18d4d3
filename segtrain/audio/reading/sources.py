"""Streams of samples: from an array, a file that libsndfile reads or joined files, and through a resampler."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager

import numpy as np
import soundfile
import soxr

from segtrain.audio.reading.headers import CUT_SHORT
from segtrain.base.arrays import Samples
from segtrain.base.clock import to_seconds

BLOCK_SAMPLES = 2**18

_WRONG_CHUNK_SIZE = re.compile(r"^\s*(?:data|SSND) : (?P<claimed>\d+) \(should be (?P<real>\d+)\)", re.MULTILINE)
_UNKNOWN_CHUNK_SIZES = {0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, 0x7FFFF000}  # What programs that write to a pipe put.


class UndecodableError(Exception):
    """A library could not make samples of the file. The message is the cause alone."""


class Source(ABC):
    """Audio that can be read from any sample on. Positions and lengths count samples, and spans are half-open."""

    rate: int
    channels: int

    @abstractmethod
    def length(self) -> int:
        """The true length. Finding it may take a pass over the file."""

    def least_length(self) -> int:
        """A length that the audio is known to reach without such a pass."""
        return self.length()

    def seconds(self) -> float:
        """The duration, for a caller that may read no samples."""
        return to_seconds(self.length(), self.rate)

    @abstractmethod
    def blocks(self, first: int, stop: int | None) -> Iterator[Samples]:
        """[samples, channels] at a time. The span lies within the length; a `stop` of None is the end."""

    def faults(self, first: int, stop: int) -> list[str]:
        """What was wrong with a span that has been read, each in words that follow the file's name."""
        return []


class ArraySource(Source):
    def __init__(self, samples: Samples, rate: int) -> None:
        self._samples = samples
        self.rate = rate
        self.channels = samples.shape[1]

    def length(self) -> int:
        return len(self._samples)

    def blocks(self, first: int, stop: int | None) -> Iterator[Samples]:
        span = self._samples[first:stop]
        return (span[position : position + BLOCK_SAMPLES] for position in range(0, len(span), BLOCK_SAMPLES))


class SoundFileSource(Source):
    """A file that libsndfile has opened."""

    def __init__(self, file: soundfile.SoundFile, header_fault: str) -> None:
        self._file = file
        self._header_fault = header_fault
        self.rate = int(file.samplerate)
        self.channels = int(file.channels)
        self._position = 0

    def length(self) -> int:
        return int(self._file.frames)

    def blocks(self, first: int, stop: int | None) -> Iterator[Samples]:
        stop = self.length() if stop is None else stop
        if first != self._position:  # Not every coding can seek.
            self._position = self._file.seek(first)
        while self._position < stop:
            block = self._file.read(min(stop - self._position, BLOCK_SAMPLES), "float32", always_2d=True)
            if not len(block):  # libsndfile has passed over damage.
                raise UndecodableError("part of it is missing")
            self._position += len(block)
            yield block

    def faults(self, first: int, stop: int) -> list[str]:
        if self._header_fault:
            return [self._header_fault]
        chunk = _WRONG_CHUNK_SIZE.search(self._file.extra_info)
        if chunk is None or int(chunk["claimed"]) in _UNKNOWN_CHUNK_SIZES:
            return []
        return [CUT_SHORT] if int(chunk["claimed"]) > int(chunk["real"]) else []


class Chain(Source):
    """Files that were joined byte for byte, at the first one's rate and channels. One is open at a time."""

    def __init__(self, links: list[Callable[[], AbstractContextManager[Source]]]) -> None:
        self._links = links
        self._edges = [0]
        for number, link in enumerate(links):
            with link() as source:
                if number == 0:
                    self.rate = source.rate
                    self.channels = source.channels
                self._edges.append(self._edges[-1] + source.length() * self.rate // source.rate)

    def length(self) -> int:
        return self._edges[-1]

    def blocks(self, first: int, stop: int | None) -> Iterator[Samples]:
        for source, link_first, link_stop in self._spans(first, self.length() if stop is None else stop):
            yield from converted(source.blocks(link_first, link_stop), source.rate, self.rate, self.channels)

    def faults(self, first: int, stop: int) -> list[str]:
        faults = []
        for source, link_first, link_stop in self._spans(first, stop):
            faults += source.faults(link_first, link_stop)
        return faults

    def _spans(self, first: int, stop: int) -> Iterator[tuple[Source, int, int]]:
        """Each link that the span touches, with its share in the link's own samples."""
        for link, begins, ends in zip(self._links, self._edges, self._edges[1:]):
            if first < ends and begins < stop:
                with link() as source:
                    link_first = (max(first, begins) - begins) * source.rate // self.rate
                    link_stop = (min(stop, ends) - begins) * source.rate // self.rate
                    yield source, link_first, link_stop


def converted(blocks: Iterable[Samples], rate: int, wanted_rate: int, channels: int) -> Iterator[Samples]:
    """Brings blocks of [samples, channels] to the rate and the channels that their recording began with."""
    blocks = (
        block if block.shape[1] == channels else block.mean(axis=1, keepdims=True).repeat(channels, axis=1)
        for block in blocks
    )
    if rate != wanted_rate:
        blocks = resampled(blocks, rate, wanted_rate, channels)
    return filter(len, blocks)


def resampled(blocks: Iterable[Samples], rate: int, wanted_rate: int, channels: int | None = None) -> Iterator[Samples]:
    """Changes the sample rate of a stream. Blocks are [samples, channels], or [samples] where `channels` is None."""
    stream = soxr.ResampleStream(rate, wanted_rate, num_channels=channels or 1)
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block))
    nothing = np.zeros((0, channels) if channels else 0, np.float32)
    yield stream.resample_chunk(nothing, last=True)


def tapped(
    blocks: Iterable[Samples], rate: int, wanted_rate: int, take: Callable[[Samples], None]
) -> Iterator[Samples]:
    """Hands mono blocks on unchanged, and gives them to `take` at the wanted rate. So two analyses share a pass."""
    stream = None if rate == wanted_rate else soxr.ResampleStream(rate, wanted_rate, num_channels=1)
    for block in blocks:
        take(stream.resample_chunk(np.ascontiguousarray(block)) if stream else block)
        yield block
    if stream:
        take(stream.resample_chunk(np.zeros(0, np.float32), last=True))
