"""Where words lie among an utterance's frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from segtrain.base.arrays import Floats, Integers, Mask
from segtrain.base.clock import Clock
from segtrain.base.records import Span, Utterance
from segtrain.corpus.segments import at_least_one_long
from segtrain.text.pronunciation import Pronouncer

_NOWHERE = -1


@dataclass
class FrameSpans:
    """The frames of each word: word w holds `starts[w] <= t < stops[w]`. An edge that is not known is negative."""

    starts: Integers
    stops: Integers

    @classmethod
    def of_words(cls, words: Sequence[Span], offset: float, frame_count: int, clock: Clock) -> Self:
        """Finds the frames of timed words. The frames begin at the time `offset`, and are no fewer than the words.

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
    def of_frames(cls, frames: Integers, word_of_frame: ArrayLike, word_count: int) -> Self:
        """From the frames that a path gives to words, in order. A word that has none is not found."""
        all_lengths = np.bincount(word_of_frame, minlength=word_count)
        words = np.flatnonzero(all_lengths)
        lengths = all_lengths[words]
        firsts = lengths.cumsum() - lengths
        spans = cls.none_found(word_count)
        spans.starts[words] = frames[firsts]
        spans.stops[words] = frames[firsts] + lengths
        return spans

    @classmethod
    def none_found(cls, word_count: int) -> Self:
        return cls(np.full(word_count, _NOWHERE), np.full(word_count, _NOWHERE))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, words: slice | Integers) -> "FrameSpans":
        return FrameSpans(self.starts[words], self.stops[words])

    @property
    def lengths(self) -> Integers:
        return self.stops - self.starts

    @property
    def is_found(self) -> Mask:
        return (self.starts >= 0) & (self.stops >= 0)

    @property
    def edges(self) -> Integers:
        """Each start and then its stop. Those that are not known are negative."""
        return np.array([self.starts, self.stops]).ravel("F")

    def gaps_of_missing(self, frame_count: int) -> list[slice]:
        """For each run of words that are not found, the frames between its neighbours."""
        found = np.flatnonzero(self.is_found)
        has_missing = np.diff(np.r_[-1, found, len(self)]) > 1
        starts, stops = np.r_[0, self.stops[found]], np.r_[self.starts[found], frame_count]
        return list(map(slice, starts[has_missing].tolist(), stops[has_missing].tolist()))

    def whole_words(self) -> "FrameSpans":
        """A copy that keeps only the words of which both edges are known."""
        whole = FrameSpans.none_found(len(self))
        whole.take_found(self)
        return whole

    def within(self, frames: slice) -> "FrameSpans":
        """The spans as counted from the first of those frames. A known edge before it moves to that frame."""
        edges = self.edges
        starts, stops = np.where(edges >= 0, np.maximum(0, edges - frames.start), _NOWHERE).reshape(-1, 2).T
        return FrameSpans(starts, stops)

    def among(self, frame_numbers: Integers) -> "FrameSpans":
        """The spans as counted in only those frames, which are in order."""
        edges = self.edges
        starts, stops = np.where(edges >= 0, np.searchsorted(frame_numbers, edges), _NOWHERE).reshape(-1, 2).T
        return FrameSpans(starts, stops)

    def shifted(self, frames: int) -> "FrameSpans":
        return FrameSpans(self.starts + frames, self.stops + frames)

    def take_found(self, other: "FrameSpans") -> None:
        self.starts[other.is_found] = other.starts[other.is_found]
        self.stops[other.is_found] = other.stops[other.is_found]

    def forget(self, words: slice | Mask | Integers) -> None:
        self.starts[words] = _NOWHERE
        self.stops[words] = _NOWHERE


class JudgedEdges(NamedTuple):
    """The edges that show where a user puts them. Both arrays are [words, 2]."""

    seconds: Floats
    """From the start of the audio. NaN where the user has not looked."""
    is_left: Mask
    """Where the user has let a model's edge pass, which says only that it was near enough."""


@dataclass
class CorrectedSpans(FrameSpans):
    """The edges that a user has set. The frames guide the alignment, and the times then replace what it finds."""

    seconds: Floats
    """[words, 2], from the start of the audio. NaN where the edge is left to the model."""

    def __getitem__(self, words: slice | Integers) -> "CorrectedSpans":
        return CorrectedSpans(self.starts[words], self.stops[words], self.seconds[words])

    @classmethod
    def of_edges(cls, seconds: Floats, frame_count: int, clock: Clock) -> Self:
        is_known = ~np.isnan(seconds)
        is_touched = is_known.any(axis=1)
        touched = seconds[is_touched]
        touched = np.where(np.isnan(touched), touched[:, ::-1], touched)
        spans = FrameSpans.of_words([Span("", start, end) for start, end in touched.tolist()], 0, frame_count, clock)
        frames = np.full(seconds.shape, _NOWHERE)
        frames[is_touched] = spans.edges.reshape(-1, 2)
        frames[~is_known] = _NOWHERE
        return cls(frames[:, 0], frames[:, 1], seconds)


def spoken_words(
    utterance: Utterance, frame_count: int, pronouncer: Pronouncer, clock: Clock
) -> tuple[list[int], FrameSpans]:
    """The positions of the timed tokens that are words, and their frames."""
    positions = [position for position, token in enumerate(utterance.words) if pronouncer.is_word(token.label)]
    words = [utterance.words[position] for position in positions]
    return positions, FrameSpans.of_words(words, utterance.start, frame_count, clock)
