"""Compressed audio and the sound of video, which FFmpeg decodes, as a source."""

import bisect
import functools
import itertools
import math
import os
import threading
import zlib
from array import array
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

import av
import numpy as np

from segtrain.audio.reading.headers import CUT_SHORT, CheckedFile
from segtrain.audio.reading.packets import DecodedPacket, DecodingPass, Demuxer, counted_seconds, decode
from segtrain.audio.reading.sources import BLOCK_SAMPLES, Source, UndecodableError, converted
from segtrain.base import limits
from segtrain.base.arrays import Samples
from segtrain.base.clock import to_samples, to_seconds

_SOURCES_KEPT = 128
_DEMUXERS_KEPT = 16
_JOINED_SAMPLES = 2**16
_CODECS_WITHOUT_ENTRY_POINTS = {"shorten"}
_LENGTH_TOLERANCE_SECONDS = 0.3  # A stated length may include the encoder's delay and padding.
_SECONDS_BETWEEN_MARKS = 1
_MARKS_BACK = (1, 4, 30)  # A seek may land late, and is then tried from further back.
_PRE_ROLL_SECONDS = 0.3  # A decoder needs the packets before, for overlap, prediction and MP3's bit reservoir.
_PRE_ROLL_PACKETS = 3
_POST_ROLL_SECONDS = 0.05  # A resampler looks ahead.

_opening = threading.Lock()


class _PacketIndex:
    """Finds a place in a stream again, to the sample. Packets are numbered in the order of the file.

    A container seeks only roughly, and its timestamps afterwards may be rounded or guessed. So one pass notes where
    each packet's samples lie, and after a seek some marked packets are known again by their position and content.
    """

    def __init__(self, packets: Iterable[DecodedPacket]) -> None:
        self.starts = array("d")
        """Each packet's time in seconds, and last that of what the decoder holds at the end."""
        self._marks: list[tuple[int, int, int]] = []  # Packets' numbers, timestamps and positions.
        self._marked_numbers: dict[tuple[int | None, int], int] = {}
        next_mark = 0.0
        previous_byte = None
        for number, (packet, _, start) in enumerate(packets):
            self.starts.append(start)
            if packet is None or packet.pos is None or packet.pos == previous_byte:
                continue  # Of packets that share a position, only the first can be told from the others.
            previous_byte = packet.pos
            if start >= next_mark and packet.pts is not None:
                self._marks.append((number, packet.pts, packet.pos))
                self._marked_numbers[_fingerprint(packet)] = number
                next_mark = start + _SECONDS_BETWEEN_MARKS

    def first_packet_for(self, seconds: float) -> int:
        return max(0, bisect.bisect(self.starts, seconds - _PRE_ROLL_SECONDS) - _PRE_ROLL_PACKETS)

    def packets_from(self, number: int, demuxer: Demuxer) -> Iterator[av.Packet] | None:
        """The packets from that number on, or None if no seek leads there."""
        marks_before = bisect.bisect(self._marks, (number, math.inf))
        for back in _MARKS_BACK:
            if back >= marks_before:
                break
            _, timestamp, byte = self._marks[marks_before - 1 - back]
            if not demuxer.seek(timestamp, byte):
                continue
            packets = filter(None, demuxer.packets())
            for packet in packets:
                found = self._marked_numbers.get(_fingerprint(packet))
                if found is None:
                    continue
                if found > number:
                    break
                return itertools.islice(itertools.chain([packet], packets), number - found, None)
        return None


def _fingerprint(packet: av.Packet) -> tuple[int | None, int]:
    return packet.pos, zlib.crc32(bytes(packet))


class FFmpegSource(Source):
    """A stream that FFmpeg decodes. Its length, or its first excerpt, takes one pass over it. Threads may share one."""

    def __init__(self, audio: CheckedFile) -> None:
        self._audio = audio
        self._lock = threading.Lock()
        self._end: float | None = None  # A whole pass finds this, and the damage.
        self._damage: list[tuple[float, float]] = []
        self._counted_seconds: float | None = None
        self._packet_index: _PacketIndex | None = None
        with closing(Demuxer(self._audio)) as demuxer:
            self._is_mp3 = demuxer.format == "mp3"
            self._stated_seconds = _stated_seconds(demuxer)
            # Only a decoded frame is sure of its rate: HE-AAC doubles that of its header.
            frame = next((packet.frames[0] for packet in DecodingPass(demuxer) if packet.frames), None)
            if frame is None:
                raise UndecodableError("none of it can be decoded")
            self.rate = frame.sample_rate
            self.channels = frame.layout.nb_channels
            self._can_seek = demuxer.stream.codec_context.name not in _CODECS_WITHOUT_ENTRY_POINTS
            self._stream_count = len(demuxer.container.streams.audio)
            self._stream_number = demuxer.container.streams.audio.index(demuxer.stream) + 1
            self._least_seconds = _seconds_if_past_the_limit(demuxer)

    def length(self) -> int:
        if self._end is None:
            self._index()
        return to_samples(self._end or 0, self.rate)

    def least_length(self) -> int:
        return to_samples(self._least_seconds, self.rate)

    def seconds(self) -> float:
        if self._is_mp3 and self._counted_seconds is None and self._end is None:
            with closing(Demuxer(self._audio)) as demuxer:
                self._counted_seconds = counted_seconds(demuxer)
        length = to_samples(self._counted_seconds, self.rate) if self._counted_seconds else self.length()
        return to_seconds(length, self.rate)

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
        faults = [self._audio.fault] if self._audio.fault else []
        if to_seconds(self.length(), self.rate) < self._stated_seconds - _LENGTH_TOLERANCE_SECONDS:
            faults.append(CUT_SHORT)
        if self._stream_count > 1:
            streams = f"has {self._stream_count} audio streams, and number {self._stream_number} was read"
            faults.append(f"{streams}; to use another, export it alone")
        start = to_seconds(first, self.rate)
        end = to_seconds(stop, self.rate)
        damage = [span for span in self._damage if span[0] <= end and start <= span[1]]
        if damage:
            places = "" if len(damage) == 1 else f" in {len(damage)} places, first"
            lost = sum(until - since for since, until in damage)
            where = f"is damaged or has a gap{places} at {damage[0][0]:.2f} s"
            faults.append(f"{where}, and {lost:.2f} s were read as silence; check the words there")
        return faults

    def _index(self) -> _PacketIndex:
        with self._lock:
            if self._packet_index is None:
                self._packet_index = _PacketIndex(self._from_the_start())
            return self._packet_index

    def _from_the_start(self) -> Iterator[DecodedPacket]:
        with closing(Demuxer(self._audio)) as demuxer:
            decoding = DecodingPass(demuxer)
            yield from decoding
        self._damage = decoding.damage
        self._end = decoding.end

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
        for (start, rate), pairs in itertools.groupby(_frames_with_runs(packets), key=lambda pair: pair[0]):
            position = to_samples(start, self.rate)
            for block in converted(_float_blocks(frame for _, frame in pairs), rate, self.rate, self.channels):
                yield position, block
                position += len(block)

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


def _frames_with_runs(packets: Iterable[DecodedPacket]) -> Iterator[tuple[tuple[float, int], av.AudioFrame]]:
    """Each frame with the start and rate of its run: the frames of one form that follow each other with no gap."""
    run_form = None
    run_start = end = 0.0
    for _, frames, start in packets:
        for frame in frames:
            form = (frame.format.name, frame.layout, frame.sample_rate)
            if form != run_form or abs(start - end) * frame.sample_rate > 0.5:
                run_start, run_form = start, form
            yield (run_start, frame.sample_rate), frame
            start += frame.samples / frame.sample_rate
            end = start


def _float_blocks(frames: Iterable[av.AudioFrame]) -> Iterator[Samples]:
    resampler = av.AudioResampler("flt")
    with suppress(av.FFmpegError):  # Damage can make a frame of a form that nothing converts.
        for joined in _joined(frames):
            for frame in resampler.resample(joined):
                yield np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)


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
    return seconds if demuxer.format == "mov" else 0


def _seconds_if_past_the_limit(demuxer: Demuxer) -> float:
    """The claimed length, if it is past the limit and a packet does lie there, and otherwise 0."""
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
