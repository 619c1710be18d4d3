"""Audio that FFmpeg decodes, as a source."""

import functools
import itertools
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import av
import numpy as np

from segtrain.audio.reading.byte_ranges import ByteRange
from segtrain.audio.reading.decoding import DecodedPacket, DecodingPass, decode
from segtrain.audio.reading.demuxer import Demuxer
from segtrain.audio.reading.headers import CUT_SHORT, HeaderCheck
from segtrain.audio.reading.seeking import PacketIndex
from segtrain.audio.reading.sources import BLOCK_SAMPLES, Source, UndecodableError
from segtrain.base import limits
from segtrain.base.arrays import Samples
from segtrain.base.clock import to_samples, to_seconds

_SOURCES_KEPT = 128
_DEMUXERS_KEPT = 16
_FORMATS_THAT_STATE_A_LENGTH = {"matroska", "mov"}
_CODECS_WITHOUT_ENTRY_POINTS = {"shorten"}
_LENGTH_TOLERANCE_SECONDS = 0.5
_RESAMPLING_SLACK = 2  # Samples by which a resampler's output may run ahead or behind.

_opening = threading.Lock()
_idle_lock = threading.RLock()  # The garbage collector may end an excerpt while this is held.
_idle: list[tuple[int, Demuxer]] = []
"""Kept open, with the process that opened each, because opening reads a long file's whole table of packets."""


class _Findings(NamedTuple):
    """What a pass over the whole stream found."""

    seconds: float
    damage: list[tuple[float, float]]


class FFmpegSource(Source):
    """Threads may share one."""

    def __init__(self, byte_range: ByteRange, header: HeaderCheck) -> None:
        self._byte_range = byte_range
        self._header = header
        self._lock = threading.Lock()
        self._findings: _Findings | None = None
        self._packet_index: PacketIndex | None = None
        with closing(self._open()) as demuxer:
            # Only a decoded frame is sure of its rate: HE-AAC doubles that of its header.
            frame = next((placed.frames[0] for placed in DecodingPass(demuxer) if placed.frames), None)
            if frame is None:
                raise UndecodableError("none of it can be decoded")
            self.rate = frame.sample_rate
            self.channels = frame.layout.nb_channels
            self._layout = frame.layout
            # What most decoders give needs no resampler, which costs more than decoding does.
            self._plain_form = ("fltp", frame.layout.name, self.rate) if self.channels <= 2 else None
            self._can_seek = demuxer.stream.codec_context.name not in _CODECS_WITHOUT_ENTRY_POINTS
            self._stream_count = len(demuxer.container.streams.audio)
            self._stream_number = demuxer.container.streams.audio.index(demuxer.stream) + 1
            self._stated_seconds = _stated_seconds(demuxer)
            self._least_seconds = _seconds_if_past_the_limit(demuxer)

    def length(self) -> int:
        return to_samples(self._found().seconds, self.rate)

    def least_length(self) -> int:
        return to_samples(self._least_seconds, self.rate)

    def blocks(self, first: int, stop: int | None, size: int = BLOCK_SAMPLES) -> Iterator[Samples]:
        placed = self._from(to_seconds(first, self.rate)) if first and self._can_seek else self._from_the_start()
        return _in_blocks(self._span(placed, first, stop), size)

    def faults(self, first: int, stop: int) -> list[str]:
        findings = self._found()
        faults = [self._header.fault] if self._header.fault else []
        if findings.seconds < self._stated_seconds - _LENGTH_TOLERANCE_SECONDS:
            faults.append(CUT_SHORT)
        if self._stream_count > 1:
            streams = f"has {self._stream_count} audio streams, and number {self._stream_number} was read"
            faults.append(f"{streams}; to use another, export it alone")
        start = to_seconds(first, self.rate)
        end = to_seconds(stop, self.rate)
        damage = [span for span in findings.damage if span[0] <= end and start <= span[1]]
        if damage:
            places = "" if len(damage) == 1 else f" in {len(damage)} places, first"
            lost = sum(until - since for since, until in damage)
            where = f"is damaged or has a gap{places} at {damage[0][0]:.2f} s"
            faults.append(f"{where}, and {lost:.2f} s were read as silence; check the words there")
        return faults

    def _open(self) -> Demuxer:
        return Demuxer(self._byte_range, ignore_length=self._header.samples_start is not None)

    def _found(self) -> _Findings:
        if self._findings is None:
            self._index()
        assert self._findings is not None
        return self._findings

    def _index(self) -> PacketIndex:
        with self._lock:
            if self._packet_index is None:
                with closing(self._open()) as demuxer:
                    decoding = DecodingPass(demuxer)
                    self._packet_index = PacketIndex(decoding)
                self._findings = _Findings(decoding.end, decoding.damage)
            return self._packet_index

    def _from_the_start(self) -> Iterator[DecodedPacket]:
        with closing(self._open()) as demuxer:
            decoding = DecodingPass(demuxer)
            yield from decoding
        self._findings = _Findings(decoding.end, decoding.damage)

    def _from(self, seconds: float) -> Iterator[DecodedPacket]:
        """From a little before that time."""
        index = self._index()
        number = index.first_packet_for(seconds)
        demuxer = _take_idle(self._byte_range) or self._open()
        try:
            packets = index.packets_from(number, demuxer)
            if packets is None:
                demuxer.close()
                demuxer = self._open()
                packets = itertools.islice(filter(None, demuxer.packets()), number, None)
            decoder = demuxer.new_decoder()
            starts = memoryview(index.starts)[number:]
            for packet, start in zip(itertools.chain(packets, [None]), starts):
                yield DecodedPacket(packet, decode(decoder, packet) or [], start)
        finally:
            _keep_idle(demuxer)

    def _span(self, placed: Iterable[DecodedPacket], first: int, stop: int | None) -> Iterator[Samples]:
        """The samples from `first` to `stop`, with silence where no packet has any."""
        position = first
        for begins, samples in self._samples(placed):
            if position > first and abs(begins - position) <= _RESAMPLING_SLACK:
                begins = position
            silent_until = begins if stop is None else min(begins, stop)
            while position < silent_until:
                count = min(silent_until - position, BLOCK_SAMPLES)
                yield np.zeros((count, self.channels), np.float32)
                position += count
            if position != stop:
                kept = samples[position - begins : None if stop is None else max(0, stop - begins)]
                yield kept
                position += len(kept)
            if position == stop:
                return

    def _samples(self, placed: Iterable[DecodedPacket]) -> Iterator[tuple[int, Samples]]:
        """Each frame's position and samples, at the rate and channels that the stream began with."""
        resampler = None
        resampled_form = None
        for packet, frames, start in placed:
            position = to_samples(start, self.rate)
            if packet is None and not frames:  # The end, which may follow a loss.
                yield position, np.zeros((0, self.channels), np.float32)
            for frame in frames:
                form = (frame.format.name, frame.layout.name, frame.sample_rate)
                if form == self._plain_form:
                    yield position, np.stack(_planes(frame), axis=1)
                    position += frame.samples
                    continue
                if resampler is None or form != resampled_form:
                    resampler = av.AudioResampler("flt", self._layout, self.rate)
                    resampled_form = form
                frame.pts = None
                try:
                    converted = resampler.resample(frame)
                except av.FFmpegError:  # Damage can make a frame of a form that nothing converts.
                    resampler = None
                    continue
                for one in converted:
                    yield position, one.to_ndarray().reshape(-1, self.channels).astype(np.float32, copy=False)
                    position += one.samples


def ffmpeg_source(byte_range: ByteRange, header: HeaderCheck) -> FFmpegSource:
    """One for each file, so that its index is built once, however many threads ask."""
    with _opening:
        return _cached_source(byte_range, header)


_cached_source = functools.lru_cache(_SOURCES_KEPT)(FFmpegSource)


def _planes(frame: av.AudioFrame) -> list[Samples]:
    return [np.frombuffer(plane, np.float32, frame.samples) for plane in frame.planes]  # type: ignore[call-overload]


def _stated_seconds(demuxer: Demuxer) -> float:
    """0 where the length is only estimated, or is the picture's."""
    stream = demuxer.stream
    if demuxer.format not in _FORMATS_THAT_STATE_A_LENGTH or not stream.time_base:
        return 0
    if demuxer.format != "matroska":
        return float((stream.duration or 0) * stream.time_base)
    if len(demuxer.container.streams) > 1:
        return 0
    return ((demuxer.container.duration or 0) - (demuxer.container.start_time or 0)) / av.time_base


def _seconds_if_past_the_limit(demuxer: Demuxer) -> float:
    """0 unless the file claims to be that long, and a packet does lie past the limit."""
    claimed = (demuxer.container.duration or 0) / av.time_base
    time_base = demuxer.stream.time_base
    if claimed <= limits.RECORDING_SECONDS or not time_base:
        return 0
    start = demuxer.stream.start_time or 0
    midway = (claimed + limits.RECORDING_SECONDS) / 2
    if not demuxer.seek(start + int(midway / time_base)):
        return 0
    packet = next(demuxer.packets(), None)
    if packet is None or packet.pts is None:
        return 0
    return claimed if (packet.pts - start) * time_base > limits.RECORDING_SECONDS else 0


def _take_idle(byte_range: ByteRange) -> Demuxer | None:
    with _idle_lock:
        for process, demuxer in _idle:
            if (
                demuxer.byte_range == byte_range and process == os.getpid()
            ):  # A forked child would share its place in the file.
                _idle.remove((process, demuxer))
                return demuxer
    return None


def _keep_idle(demuxer: Demuxer) -> None:
    with _idle_lock:
        _idle.append((os.getpid(), demuxer))
        if len(_idle) > _DEMUXERS_KEPT:
            _idle.pop(0)[1].close()


def _in_blocks(pieces: Iterable[Samples], size: int) -> Iterator[Samples]:
    held: list[Samples] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        while count >= size:
            joined = np.concatenate(held)
            yield joined[:size]
            held = [joined[size:]]
            count -= size
    if count:
        yield np.concatenate(held)
