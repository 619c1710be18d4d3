"""Everything that is known to be heard on a channel of a recording, for finding what lies in and around a sentence."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from segtrain.base.alignment import Alignment


class Sound(NamedTuple):
    start: float
    end: float
    line: Alignment | None
    """That it is a word of. None for speech that has no text."""


class Sounds:
    def __init__(self, records: Sequence[Alignment], channel: int | None) -> None:
        """A `channel` of None is the mix, in which all are heard."""
        heard = (one for one in records if channel is None or one.channel in (None, channel))
        self._sounds = sorted(itertools.chain.from_iterable(map(_sounds_of, heard)), key=lambda sound: sound.start)
        self._starts = [sound.start for sound in self._sounds]
        self._latest_ends = list(itertools.accumulate((sound.end for sound in self._sounds), max))

    def within(self, start: float, end: float) -> list[Sound]:
        """Those that reach into a stretch."""
        candidates = self._sounds[bisect.bisect(self._latest_ends, start) : bisect.bisect_left(self._starts, end)]
        return [sound for sound in candidates if sound.end > start]

    def pause_before(self, time: float) -> float:
        """How long it has been quiet. It is negative inside a sound, and infinite before the first."""
        earlier = bisect.bisect_left(self._starts, time)
        return round(time - self._latest_ends[earlier - 1], 6) if earlier else math.inf

    def pause_after(self, time: float) -> float:
        following = bisect.bisect(self._latest_ends, time)
        return round(self._starts[following] - time, 6) if following < len(self._starts) else math.inf


def _sounds_of(record: Alignment) -> Iterator[Sound]:
    for word in record.said_words:
        if not word.lasts_a_millisecond:
            yield Sound(word.start, word.end, record)
    for speech in record.unwritten:
        yield Sound(speech.start, speech.end, None)
    for stretch in record.open_stretches:
        yield Sound(*stretch, None)
