"""The unwritten speech that the judge has found, as it lies in the gaps between the words' final times."""

import bisect
from typing import NamedTuple

from segtrain.aligner.clock import UtteranceClock
from segtrain.aligner.long_recordings.chunks import runs_of
from segtrain.aligner.mismatches.faintness import FAINT, Faintness
from segtrain.aligner.parameters import LineParameters
from segtrain.base.arrays import Mask
from segtrain.base.records import Interval

Gap = tuple[int, int]
"""The start and end of the time between two words, in ms."""


class _Sound(NamedTuple):
    start_ms: int
    end_ms: int
    is_faint: bool


class UnwrittenSpeech:
    def __init__(
        self, is_unwritten: Mask, faintness: Faintness, clock: UtteranceClock, parameters: LineParameters
    ) -> None:
        self._sounds = []
        for run in runs_of(is_unwritten):
            start_ms, end_ms = clock.extent_ms(run)
            self._sounds.append(_Sound(start_ms, end_ms, bool(faintness[run].mean() > FAINT)))
        self._parameters = parameters
        self._commented: set[Gap] = set()

    def _in(self, gap: Gap) -> list[_Sound]:
        """The sounds there, cut to the gap. What a comment describes does not count."""
        if gap in self._commented:
            return []
        start, end = gap
        first = bisect.bisect_right(self._sounds, start, key=lambda sound: sound.end_ms)
        stop = bisect.bisect_left(self._sounds, end, key=lambda sound: sound.start_ms)
        inside = (
            _Sound(max(start, one.start_ms), min(end, one.end_ms), one.is_faint) for one in self._sounds[first:stop]
        )
        return [
            sound
            for sound in inside
            if sound.end_ms - sound.start_ms >= 1000 * self._parameters.shortest_unwritten_seconds
        ]

    def take_for_comment(self, gap: Gap) -> tuple[int, int] | None:
        """Gives a comment the gap's sound, in ms, which then no longer counts as unwritten."""
        start, end = gap
        sounds = self._in(gap)
        if not sounds or end - start > 1000 * self._parameters.longest_comment_seconds:
            return None
        self._commented.add(gap)
        return sounds[0].start_ms, sounds[-1].end_ms

    def clear_in(self, gap: Gap) -> list[Interval]:
        """The stretches that are about as loud as the words. A short pause does not end one."""
        stretches: list[Interval] = []
        for sound in (sound for sound in self._in(gap) if not sound.is_faint):
            start, end = sound.start_ms / 1000, sound.end_ms / 1000
            if stretches and start - stretches[-1].end < self._parameters.bridged_seconds:
                start = stretches.pop().start
            stretches.append(Interval(start, end))
        return stretches

    def long_in(self, gap: Gap) -> Interval | None:
        """From the gap's first sound to its last, if there is much. It may be faint, as an interviewer's voice is."""
        sounds = self._in(gap)
        if sum(sound.end_ms - sound.start_ms for sound in sounds) < 1000 * self._parameters.unexplained_seconds:
            return None
        return Interval(sounds[0].start_ms / 1000, sounds[-1].end_ms / 1000)
