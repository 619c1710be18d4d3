"""Finds a place in a stream again, to the sample.

A container seeks only roughly, and its timestamps afterwards may be rounded or guessed. So one pass notes where each
packet's samples lie, and after a seek some of the packets are known again by their position and content.
"""

import bisect
import itertools
import math
import zlib
from array import array
from collections.abc import Iterable, Iterator

import av

from segtrain.audio.reading.decoding import DecodedPacket
from segtrain.audio.reading.demuxer import Demuxer

_SECONDS_BETWEEN_MARKS = 1
_MARKS_BACK = (1, 4, 30)  # A seek may land late, and is then tried from further back.
_PRE_ROLL_SECONDS = 0.3  # A decoder needs the packets before, for overlap, prediction and MP3's bit reservoir.
_PRE_ROLL_PACKETS = 3


class PacketIndex:
    """The time of each packet of a stream, and marks to seek by. Packets are numbered in the order of the file."""

    def __init__(self, packets: Iterable[DecodedPacket]) -> None:
        self.starts = array("d")
        """Each packet's time in seconds, and last that of what the decoder holds at the end."""
        self._marks: list[tuple[int, int]] = []  # Packets' numbers and timestamps.
        self._marked_numbers: dict[tuple[int | None, int], int] = {}
        next_mark = 0.0
        previous_byte = None
        for number, (packet, _, start) in enumerate(packets):
            self.starts.append(start)
            if packet is None or packet.pos is None or packet.pos == previous_byte:
                continue  # Of packets that share a position, only the first can be told from the others.
            previous_byte = packet.pos
            if start >= next_mark and packet.pts is not None:
                self._marks.append((number, packet.pts))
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
            _, timestamp = self._marks[marks_before - 1 - back]
            if not demuxer.seek(timestamp):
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
