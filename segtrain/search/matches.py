"""Goes through audio a window at a time, and ranks the best matches of all windows."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.audio.frontends import front_end_for
from segtrain.audio.windows import Window, windows
from segtrain.base.arrays import Frames, Integers
from segtrain.base.clock import Clock
from segtrain.base.records import Hit
from segtrain.corpus.dataset import StoredDataset
from segtrain.search.scan import MOST_OVERLAP, Scores

Matches = NDArray[Any]
"""Rows with the fields of `Match`."""

_MATCH_TYPE = np.dtype([("query", int), ("utterance", int), ("start", int), ("stop", int), ("score", float)])
_SPARE_MATCHES = 2  # This many are kept for each hit, since some prove to be the same place as a better one.


class SearchFrames:
    """Reads a dataset's frames a window at a time, so that a long recording needs little memory. It is thread-safe."""

    def __init__(self, dataset: StoredDataset, projection: Projection | None) -> None:
        self.dataset = dataset
        self.projection = projection
        self.front_end = front_end_for(dataset.settings.features, projection.columns if projection else 0)
        self.windows = [
            (number, window)
            for number, frame_count in enumerate(dataset.index["frame_count"].tolist())
            for window in windows(frame_count, self.front_end.clock)
        ]
        """Every window of the dataset, with the number of its utterance."""

    def heard(self, utterance: int, window: Window) -> Frames:
        """Reads a window's frames, normalised by themselves, with a pretrained encoder's columns if there is one."""
        frames = self.dataset.read_frames(utterance, window.heard)
        if window.heard != window.own:
            frames = self.front_end.renormalised(frames)
        if self.projection is None:
            return frames
        clock = self.front_end.clock
        ratio = clock.frame_seconds * SAMPLE_RATE / self.projection.encoder.hop
        span = slice(round(window.heard.start * ratio), round(window.heard.stop * ratio) + 2)
        layer_frames = self.dataset.read_layer_frames(utterance, self.projection.layer, span)
        return self.projection.joined(frames, clock, [layer_frames])


class Match(NamedTuple):
    """A place where a query may be said: the frames `start <= t < stop` of an utterance."""

    query: int
    utterance: int
    start: int
    stop: int
    score: float

    def is_same_place(self, other: "Match") -> bool:
        shared = min(self.stop, other.stop) - max(self.start, other.start)
        return shared > MOST_OVERLAP * min(self.stop - self.start, other.stop - other.start)


class Finder(Protocol):
    """Scores the queries in one window, by their spelling or by examples. Several threads may use it at once."""

    form_queries: Integers
    """The number of each form's query. A query has a form for each of its pronunciations or examples."""

    def find(self, frames: Frames) -> tuple[Integers, Scores]:
        """Gives the matches as rows of a form, a start and a stop, and their scores."""


def matches_in(finder: Finder, frames: Frames, utterance: int, window: Window) -> Matches:
    """Searches a window's frames. Windows overlap, so a match counts only in the window that owns its middle."""
    places, scores = finder.find(frames)
    forms, starts, stops = places.T
    matches = np.empty(len(places), _MATCH_TYPE)
    matches["query"] = finder.form_queries[forms]
    matches["utterance"] = utterance
    matches["start"] = starts + window.heard.start
    matches["stop"] = stops + window.heard.start
    matches["score"] = scores
    middles = (matches["start"] + matches["stop"]) // 2
    return matches[(window.own.start <= middles) & (middles < window.own.stop) & (scores > 0)]


def hit_of(match: Match, query: str, recording: str, start: float, seconds: float, clock: Clock) -> Hit:
    """Puts a match on the recording's clock. Its utterance begins at `start`, and lasts `seconds`."""
    first, last = (round(start + min(clock.edge_time(edge), seconds), 3) for edge in (match.start, match.stop))
    return Hit(query, recording, first, last, round(match.score, 4))


def best_matches(by_window: Iterable[Matches], finder: Finder, top: int) -> Iterator[Match]:
    """Yields each query's `top` best matches at distinct places, best first. Memory does not grow with the audio."""
    room = _SPARE_MATCHES * top * np.bincount(finder.form_queries)
    batches = [np.empty(0, _MATCH_TYPE)]
    count = 0
    for matches in by_window:
        batches.append(matches)
        count += len(matches)
        if count > 2 * room.sum():
            batches = [_pruned(batches, room)]
            count = len(batches[0])
    matches = _pruned(batches, room)
    for of_query in np.split(matches, np.flatnonzero(np.diff(matches["query"])) + 1):
        yield from itertools.islice(_distinct(of_query), top)


def _pruned(batches: list[Matches], room: Integers) -> Matches:
    """Keeps as many of each query's matches as it has room for, by query and then best first."""
    matches = np.concatenate(batches)
    matches = matches[np.lexsort((-matches["score"], matches["query"]))]
    ranks = np.arange(len(matches)) - np.searchsorted(matches["query"], matches["query"])
    return np.asarray(matches[ranks < room[matches["query"]]])


def _distinct(of_query: Matches) -> Iterator[Match]:
    by_utterance: dict[int, list[Match]] = {}
    for match in map(Match._make, of_query.tolist()):
        better = by_utterance.setdefault(match.utterance, [])
        if not any(map(match.is_same_place, better)):
            better.append(match)
            yield match
