"""Compressed audio and the sound of video, which FFmpeg decodes, as a source."""

import functools
import itertools
import math
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import av
import numpy as np

from segtrain.audio.reading.decoding import DecodedPacket, DecodingPass, counted_seconds, decode
from segtrain.audio.reading.demuxer import Demuxer
from segtrain.audio.reading.headers import CUT_SHORT, CheckedFile
from segtrain.audio.reading.seeking import PacketIndex
from segtrain.audio.reading.sources import BLOCK_SAMPLES, Source, UndecodableError
from segtrain.base.arrays import Samples
from segtrain.base.clock import to_samples, to_seconds

_SOURCES_KEPT = 128
_DEMUXERS_KEPT = 16
_JOINED_SAMPLES = 2**16
_CODECS_WITHOUT_ENTRY_POINTS = {"shorten"}
_LENGTH_TOLERANCE_SECONDS = 0.3  # A stated length may include the encoder's delay and padding.
_POST_ROLL_SECONDS = 0.05  # A resampler looks ahead.

_opening = threading.Lock()


class _Run(NamedTuple):
    """Frames of one form that follow each other with no gap."""

    start: float
    format: str
    layout: av.AudioLayout
    rate: int


class FFmpegSource(Source):
    """A stream that FFmpeg decodes. Its length, or its first excerpt, takes one pass over it. Threads may share one."""

    knows_length = False

    def __init__(self, audio: CheckedFile) -> None:
        self._audio = audio
        self._lock = threading.Lock()
        self._finished_pass: DecodingPass | None = None
        self._counted_seconds: float | None = None
        self._packet_index: PacketIndex | None = None
        with closing(Demuxer(self._audio)) as demuxer:
            self._is_mp3 = demuxer.format == "mp3"
            self._stated_seconds = _stated_seconds(demuxer)
            # Only a decoded frame is sure of its rate: HE-AAC doubles that of its header.
            frame = next((packet.frames[0] for packet in DecodingPass(demuxer) if packet.frames), None)
            if frame is None:
                raise UndecodableError("none of it can be decoded")
            self.rate = frame.sample_rate
            self._layout = frame.layout
            self.channels = frame.layout.nb_channels
            self._can_seek = demuxer.stream.codec_context.name not in _CODECS_WITHOUT_ENTRY_POINTS
            self._stream_count = len(demuxer.container.streams.audio)
            self._stream_number = demuxer.container.streams.audio.index(demuxer.stream) + 1

    def length(self) -> int:
        return to_samples(self._whole_pass().end, self.rate)

    def seconds(self) -> float:
        if self._is_mp3 and self._counted_seconds is None and self._finished_pass is None:
            with closing(Demuxer(self._audio)) as demuxer:
                self._counted_seconds = counted_seconds(demuxer)
        return to_seconds(to_samples(self._counted_seconds or self._whole_pass().end, self.rate), self.rate)

    def blocks(self, first: int, stop: int | None) -> Iterator[Samples]:
        packets = self._from(to_seconds(first, self.rate)) if first and self._can_seek else self._from_the_start()
        end = math.inf if stop is None else to_seconds(stop, self.rate) + _POST_ROLL_SECONDS
        position = first
        for begins, samples in self._samples(itertools.takewhile(lambda packet: packet.start < end, packets)):
            silent_until = begins if stop is None else min(begins, stop)
            yield from self._silence(silent_until - position)
            position = max(position, silent_until)
            kept = samples[position - begins : None if stop is None else max(0, stop - begins)]
            if len(kept):
                yield kept
                position += len(kept)
        yield from self._silence((self.length() if stop is None else stop) - position)

    def faults(self, first: int, stop: int) -> list[str]:
        decoding = self._whole_pass()
        faults = [self._audio.fault] if self._audio.fault else []
        if decoding.end < self._stated_seconds - _LENGTH_TOLERANCE_SECONDS:
            faults.append(CUT_SHORT)
        if self._stream_count > 1:
            streams = f"has {self._stream_count} audio streams, and number {self._stream_number} was read"
            faults.append(f"{streams}; to use another, export it alone")
        start = to_seconds(first, self.rate)
        end = to_seconds(stop, self.rate)
        damage = [span for span in decoding.damage if span[0] <= end and start <= span[1]]
        if damage:
            places = "" if len(damage) == 1 else f" in {len(damage)} places, first"
            lost = sum(until - since for since, until in damage)
            where = f"is damaged or has a gap{places} at {damage[0][0]:.2f} s"
            faults.append(f"{where}, and {lost:.2f} s were read as silence; check the words there")
        return faults

    def _whole_pass(self) -> DecodingPass:
        if self._finished_pass is None:
            self._index()
        assert self._finished_pass is not None
        return self._finished_pass

    def _index(self) -> PacketIndex:
        with self._lock:
            if self._packet_index is None:
                self._packet_index = PacketIndex(self._from_the_start())
            return self._packet_index

    def _from_the_start(self) -> Iterator[DecodedPacket]:
        with closing(Demuxer(self._audio)) as demuxer:
            decoding = DecodingPass(demuxer)
            yield from decoding
        self._finished_pass = decoding

    def _from(self, seconds: float) -> Iterator[DecodedPacket]:
        """The packets from a little before that time."""
        index = self._index()
        number = index.first_packet_for(seconds)
        demuxer = _kept_demuxer(self._audio, os.getpid(), threading.get_ident())
        packets = index.packets_from(number, demuxer)
        if packets is None:
            packets = itertools.islice(filter(None, Demuxer(self._audio).packets()), number, None)
        decoder = demuxer.new_decoder()
        for packet, start in zip(itertools.chain(packets, [None]), memoryview(index.starts)[number:]):
            yield DecodedPacket(packet, decode(decoder, packet) or [], start)

    def _samples(self, packets: Iterable[DecodedPacket]) -> Iterator[tuple[int, Samples]]:
        """Each block's position and samples, at the rate and with the channels that the stream began with."""
        for run, pairs in itertools.groupby(_frames_with_runs(packets), key=lambda pair: pair[0]):
            position = to_samples(run.start, self.rate)
            resampler = av.AudioResampler("flt", self._layout, self.rate)
            with suppress(av.FFmpegError):  # Damage can make a frame of a form that nothing converts.
                for joined in itertools.chain(_joined(frame for _, frame in pairs), [None]):
                    for frame in resampler.resample(joined):
                        yield position, np.asarray(frame.to_ndarray(), np.float32).reshape(-1, self.channels)
                        position += frame.samples

    def _silence(self, length: int) -> Iterator[Samples]:
        for position in range(0, length, BLOCK_SAMPLES):
            yield np.zeros((min(length - position, BLOCK_SAMPLES), self.channels), np.float32)


def ffmpeg_source(audio: CheckedFile) -> FFmpegSource:
    """The one source for that file, so that its index is built once, however many threads ask."""
    with _opening:
        return _cached_source(audio)


_cached_source = functools.lru_cache(_SOURCES_KEPT)(FFmpegSource)


@functools.lru_cache(_DEMUXERS_KEPT)
def _kept_demuxer(audio: CheckedFile, _process: int, _thread: int) -> Demuxer:
    """Opening reads a long file's whole table of packets, so each thread keeps its demuxer for the next excerpt."""
    return Demuxer(audio)


def _frames_with_runs(packets: Iterable[DecodedPacket]) -> Iterator[tuple[_Run, av.AudioFrame]]:
    run = None
    end = 0.0
    for _, frames, start in packets:
        for frame in frames:
            form = (frame.format.name, frame.layout, frame.sample_rate)
            if run is None or form != run[1:] or abs(start - end) * run.rate > 0.5:
                run = _Run(start, *form)
            yield run, frame
            start += frame.samples / run.rate
            end = start


def _joined(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Joins frames of one form, since converting each alone would cost more than decoding it."""
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # The queue would refuse timestamps that are not exact.
        fifo.write(frame)
        if fifo.samples >= _JOINED_SAMPLES:
            yield from fifo.read_many(_JOINED_SAMPLES)
    yield from fifo.read_many(_JOINED_SAMPLES, partial=True)


def _stated_seconds(demuxer: Demuxer) -> float:
    """The length that the header gives. It is 0 where the length is only estimated, or is the picture's."""
    container = demuxer.container
    stream = demuxer.stream
    if demuxer.format == "matroska" and len(container.streams) == 1:
        return ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    seconds = float((stream.duration or 0) * (stream.time_base or 0))
    if demuxer.format == "mp3" and (first := next(demuxer.packets(), None)):
        # FFmpeg estimates from the file's size, so a length that needs more bytes than there are is the header's.
        claimed_bytes = seconds * (stream.codec_context.bit_rate or 0) / 8
        return seconds if claimed_bytes > demuxer.audio.size - (first.pos or 0) + first.size else 0
    return seconds if demuxer.format in ("mov", "flac") else 0
