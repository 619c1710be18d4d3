"""From an utterance's frames to the times that are written."""

from dataclasses import dataclass

import numpy as np

from segtrain.base.arrays import Floats
from segtrain.base.clock import Clock


@dataclass
class UtteranceClock:
    """Converts an utterance's frames to whole milliseconds of its recording, so that all formats agree."""

    clock: Clock
    frame_count: int
    start: float
    seconds: float

    @property
    def first_ms(self) -> int:
        return round(self.start * 1000)

    @property
    def last_ms(self) -> int:
        return int((self.start + self.seconds) * 1000)

    def seconds_in(self, edges: Floats) -> Floats:
        """The edges' times from the audio's start. An edge outside all frames is at its very start or end."""
        seconds = self.clock.edge_time(0) + edges * self.clock.frame_seconds
        seconds[edges <= 0] = 0
        seconds[edges >= self.frame_count] = self.seconds
        return np.minimum(seconds, self.seconds)

    def milliseconds(self, seconds_in: Floats) -> list[int]:
        first, last = self.first_ms, self.last_ms
        return [min(max(first, round(1000 * (self.start + time))), last) for time in seconds_in.tolist()]

    def extent_ms(self, frames: slice) -> list[int]:
        return self.milliseconds(self.seconds_in(np.array([frames.start, frames.stop])))
