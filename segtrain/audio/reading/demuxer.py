"""Takes the packets of one audio stream out of a container, through PyAV."""

import io
from collections.abc import Iterator
from typing import Any

import av

from segtrain.audio.reading.headers import CheckedFile
from segtrain.audio.reading.sources import UndecodableError
from segtrain.base.errors import SegtrainError

# Only formats that hold their own audio. Playlists and scripts, which name other files and URLs, are left out.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,nut,ogg,qcp,rm,shn,tak,tta,voc,w64,wav,wv"
)
_MOST_ERRORS_IN_A_ROW = 100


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

    def seek(self, timestamp: int) -> bool:
        """Moves to a packet near the one with that timestamp, and says whether it could."""
        try:
            self.container.seek(timestamp, stream=self.stream)
        except av.FFmpegError:
            return False
        return True

    def new_decoder(self) -> Any:
        """A decoder for an excerpt. A flushed one keeps its noise generator, and so depends on what was read before."""
        # PyAV copies all of a codec's parameters only to a stream that is to be written.
        output = av.open(io.BytesIO(), "w", format="null")
        return output.add_stream_from_template(self.stream, opaque=True).codec_context
