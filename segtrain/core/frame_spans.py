"""Where words lie among an utterance's frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from segtrain.base.clock import Clock
from segtrain.base.records import Span
from segtrain.core.arrays import Integers, Mask
from segtrain.core.segments import at_least_one_long

_NOWHERE = -1


@dataclass
class FrameSpans:
    """Word w holds the frames `starts[w] <= t < stops[w]`, unless it was not found."""

    starts: Integers
    stops: Integers

    @classmethod
    def of_words(cls, words: Sequence[Span], offset: float, frame_count: int, clock: Clock) -> Self:
        """`offset` is the time at which the frames begin. There must be no more words than frames.

        Neighbours that overlap meet in the middle of the overlap, nothing runs past the audio, and a word has a frame.
        """
        starts = np.array([clock.nearest_edge(word.start - offset) for word in words], np.int64)
        stops = np.array([clock.nearest_edge(word.end - offset) for word in words], np.int64)
        earlier = np.flatnonzero(stops[:-1] > starts[1:])
        later = earlier + 1
        middles = (starts[later] + np.minimum(stops[earlier], stops[later])) // 2
        stops[earlier] = middles
        starts[later] = middles
        edges = np.column_stack([starts, stops]).ravel()
        starts, stops = at_least_one_long(edges, frame_count - len(words)).T
        return cls(starts, stops)

    @classmethod
    def none_found(cls, word_count: int) -> Self:
        return cls(np.full(word_count, _NOWHERE), np.full(word_count, _NOWHERE))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, words: slice) -> "FrameSpans":
        return FrameSpans(self.starts[words], self.stops[words])

    @property
    def lengths(self) -> Integers:
        return self.stops - self.starts

    @property
    def is_found(self) -> Mask:
        return self.starts >= 0

    def shifted(self, frames: int) -> "FrameSpans":
        return FrameSpans(self.starts + frames, self.stops + frames)

    def take_found(self, other: "FrameSpans") -> None:
        self.starts[other.is_found] = other.starts[other.is_found]
        self.stops[other.is_found] = other.stops[other.is_found]

    def forget(self, words: slice | Mask) -> None:
        self.starts[words] = _NOWHERE
        self.stops[words] = _NOWHERE
