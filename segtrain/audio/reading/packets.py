"""Takes a stream's packets out of a container through PyAV, decodes them, and places them on the recording's clock."""

import io
import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import av

from segtrain.audio.reading.headers import CheckedFile, OffsetFile
from segtrain.audio.reading.sources import UndecodableError
from segtrain.base.errors import SegtrainError

# Only formats that hold their own audio. Playlists and scripts, which name other files and URLs, are left out.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,nut,ogg,qcp,rm,shn,tak,tta,voc,w64,wav,wv"
)
_MOST_ERRORS_IN_A_ROW = 100
_JITTER_SECONDS = 0.03  # Timestamps are rounded, or taken from a wall clock. Less than this is no gap.
_RESTART_SECONDS = 0.5  # Timestamps that go back further have started again.
_LONGEST_BROADCAST_GAP_SECONDS = 10  # As for ffmpeg: in a broadcast format, a longer jump is a new clock.
_BROADCAST_FORMATS = {"mpeg", "mpegts"}
_BARE_FORMATS = {"aac", "ac3", "eac3", "mp3"}  # Frames end to end. Their timestamps only count packets.
_SYNC_BYTES = (b"\xff", b"\x0b")
_SEARCHED_BYTES = 2**20
_MOST_PADDING_BYTES = 2**13  # More zeros at the end are a download that was never filled in.
_TRIMMED_PACKETS = 8  # An MP3's delay and padding lie within so many packets of its ends.
_ID3V1_BYTES = 128
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")


class Demuxer:
    """An open container, and the audio stream that is read from it. One thread at a time may use it."""

    def __init__(self, audio: CheckedFile) -> None:
        options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
        if audio.samples_start is not None:
            options["ignore_length"] = "1"
        self.audio = audio
        self._file: Any = audio.open()
        try:
            self.container = av.open(self._file, "r", container_options=options, metadata_errors="ignore")
        except av.FFmpegError as error:
            self._file.close()
            raise UndecodableError("it is damaged, or its format is unknown") from error

        streams = self.container.streams.audio
        if not streams:
            self.close()
            raise SegtrainError(f"{audio.path}: it has no audio stream; export it again with its sound")
        decodable = [stream for stream in streams if stream.codec_context is not None]
        if not decodable:
            self.close()
            raise UndecodableError("its codec is unknown")
        default = [stream for stream in decodable if stream.disposition & av.stream.Disposition.default]
        self.stream = (default or decodable)[0]
        self.format = self.container.format.name.partition(",")[0]

    def close(self) -> None:
        self.container.close()
        self._file.close()

    @property
    def has_video(self) -> bool:
        cover = av.stream.Disposition.attached_pic
        return any(not stream.disposition & cover for stream in self.container.streams.video)

    def packets(self) -> Iterator[av.Packet | None]:
        """The stream's packets from the present position. None stands for bytes that could not be made into packets."""
        errors = 0
        while errors < _MOST_ERRORS_IN_A_ROW:
            try:
                for packet in self.container.demux(self.stream):
                    if packet.size:
                        errors = 0
                        yield packet
                return
            except av.FFmpegError:
                errors += 1
                yield None

    def seek(self, timestamp: int, byte: int | None = None) -> bool:
        """Moves to a packet near the one with that timestamp and position, and says whether it could."""
        try:
            if byte is not None and self.format in _BROADCAST_FORMATS:  # Their timestamps may start again.
                self.container.seek(byte, unsupported_byte_offset=True)
            else:
                self.container.seek(timestamp, stream=self.stream)
        except av.FFmpegError:
            return False
        return True

    def new_decoder(self) -> Any:
        """A decoder for an excerpt. A flushed one keeps its noise generator, and so depends on what was read before."""
        # PyAV copies all of a codec's parameters only to a stream that is to be written.
        output = av.open(io.BytesIO(), "w", format="null")
        return output.add_stream_from_template(self.stream, opaque=True).codec_context


class DecodedPacket(NamedTuple):
    """A packet's frames, and the time in seconds at which they start."""

    packet: av.Packet | None
    """None for what the decoder still held at the end."""
    frames: list[av.AudioFrame]
    start: float


def decode(decoder: Any, packet: av.Packet | None) -> list[av.AudioFrame] | None:
    """The packet's frames, or None if it is broken."""
    try:
        return list(decoder.decode(packet))
    except av.FFmpegError:
        return None


def counted_seconds(demuxer: Demuxer) -> float | None:
    """An MP3's length from its packets' durations, or None unless packets of one duration fill the file.

    Only the first and the last packets are decoded, since the decoder trims those.
    """
    packets = filter(None, demuxer.packets())
    first = list(itertools.islice(packets, _TRIMMED_PACKETS))
    last: deque[av.Packet] = deque()
    ticks = 0
    for packet in packets:
        if packet.duration != first[-1].duration or not bytes(packet).startswith(_SYNC_BYTES):
            return None
        last.append(packet)
        if len(last) > _TRIMMED_PACKETS:
            ticks += last.popleft().duration or 0
    if not last or demuxer.audio.size - (last[-1].pos or 0) - last[-1].size not in (0, _ID3V1_BYTES):
        return None
    frames = [frame for packet in [*first, *last] for frame in decode(demuxer.stream.codec_context, packet) or []]
    return float(ticks * (demuxer.stream.time_base or 0)) + sum(frame.samples / frame.sample_rate for frame in frames)


def _skipped_before(packet: bytes, file: OffsetFile, position: int) -> bytes:
    """FFmpeg passes over what is no frame with no word, and leaves it out of the packets' positions."""
    if file.read_at(position, len(packet)) == packet:
        return b""
    ahead = file.read_at(position, _SEARCHED_BYTES)
    return ahead[: max(0, ahead.find(packet))]


class DecodingPass:
    """One pass over a stream, which finds each packet's time, the stream's end and its damage.

    Times are seconds on a player's clock: from the start of a video, or else from the first sample.
    """

    def __init__(self, demuxer: Demuxer) -> None:
        self._demuxer = demuxer
        self._origin: float | None = None
        self.end = 0.0
        start = (demuxer.container.start_time or 0) / av.time_base
        if demuxer.format == "matroska" and start < 0:
            # What lies before time 0 is the encoder's padding, which only newer versions of FFmpeg leave out.
            self._origin = 0.0
            self.end = start
        elif demuxer.has_video:
            self._origin = start
        self._follows_timestamp = True
        self._next_byte: int | None = None
        self._sound_bytes = 0
        self._sound_packets = 0
        self._packet_seconds = 0.0
        self.damage: list[tuple[float, float]] = []
        """The spans that were lost to broken packets or gaps."""

    def __iter__(self) -> Iterator[DecodedPacket]:
        decoder = self._demuxer.stream.codec_context
        with closing(self._demuxer.audio.open()) as file:
            for packet, following in itertools.pairwise(itertools.chain(self._demuxer.packets(), [None])):
                if packet is None:
                    self._lose(self.end)
                    self._follows_timestamp = True
                elif self._demuxer.format in _BARE_FORMATS:
                    yield self._place_bare(packet, decode(decoder, packet), file, is_last=following is None)
                else:
                    yield self._place_timed(packet, decode(decoder, packet), following)
        yield self._append(None, decode(decoder, None) or [])

    def _place_timed(
        self, packet: av.Packet, frames: list[av.AudioFrame] | None, following: av.Packet | None
    ) -> DecodedPacket:
        if frames is None:
            if self._origin is None:
                self._origin = self._seconds(packet.pts)
            self._lose(self.end)
            self._follows_timestamp = True
        elif frames and (timestamp := self._seconds(frames[0].pts)) is not None:
            # A gap moves every later packet. A damaged timestamp is far from the next one.
            next_timestamp = self._seconds(following.pts) if following else None
            if next_timestamp is None or next_timestamp > timestamp - _RESTART_SECONDS:
                self._move_to(timestamp)
        return self._append(packet, frames or [])

    def _move_to(self, timestamp: float) -> None:
        if self._origin is None:
            self._origin = timestamp - self.end
        gap = timestamp - self._origin - self.end
        has_begun = self._sound_packets > 0
        is_new_clock = self._demuxer.format in _BROADCAST_FORMATS and gap > _LONGEST_BROADCAST_GAP_SECONDS
        if gap < -_RESTART_SECONDS or (has_begun and is_new_clock):
            self._origin += gap
        elif gap > (0 if self._follows_timestamp else _JITTER_SECONDS):
            if has_begun:
                self._lose(self.end + gap)
            else:
                self.end += gap
        self._follows_timestamp = False

    def _place_bare(
        self, packet: av.Packet, frames: list[av.AudioFrame] | None, file: OffsetFile, is_last: bool
    ) -> DecodedPacket:
        """Damage is skipped or run into one packet, and only its size tells how many frames it took."""
        if self._next_byte is None:
            self._next_byte = packet.pos or 0
        content = bytes(packet)
        skipped = _skipped_before(content, file, self._next_byte)
        data = skipped + content
        self._next_byte += len(data)
        is_whole = frames is not None and not skipped and data.startswith(_SYNC_BYTES)
        is_padding = is_last and len(data) <= _MOST_PADDING_BYTES and not any(data)
        # Tags lie between joined files, at the end, and throughout recorded streams. They take no time.
        if not is_whole and not is_padding and self._sound_packets and not any(tag in data for tag in _TAGS):
            held = round(len(data) * self._sound_packets / self._sound_bytes)
            lost = held - 1 if frames else max(1, held)
            self._lose(self.end + max(0, lost) * self._packet_seconds)
        return self._append(packet, frames or [])

    def _append(self, packet: av.Packet | None, frames: list[av.AudioFrame]) -> DecodedPacket:
        start = self.end
        if frames:
            self._packet_seconds = sum([frame.samples / frame.sample_rate for frame in frames])
            self._sound_packets += 1
            self._sound_bytes += packet.size if packet else 0
            self.end += self._packet_seconds
        return DecodedPacket(packet, frames, start)

    def _lose(self, until: float) -> None:
        continues = self.damage and self.damage[-1][1] == self.end
        start = self.damage.pop()[0] if continues else self.end
        self.damage.append((start, until))
        self.end = until

    def _seconds(self, timestamp: int | None) -> float | None:
        time_base = self._demuxer.stream.time_base
        if timestamp is None or time_base is None:
            return None
        return timestamp * time_base.numerator / time_base.denominator
