"""Finds words and pauses from the evidence on each frame, as the best path of a semi-Markov model."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from segtrain.base.arrays import Floats, Integers
from segtrain.base.clock import Clock
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.ctc.kernel_cache import cached_jit

_SHORTEST_WORD_SECONDS = 0.03
_LONGEST_WORD_SECONDS = 2
_SHORTEST_PAUSE_SECONDS = 0.05
_PAUSE_SCALE = 0.3  # Frames are far from independent.
_LEAST_SPREAD = 0.2
_BONUS_RANGE = 10.0
_BISECTIONS = 10


class Evidence(NamedTuple):
    """The log odds of a word edge and of a pause on each frame, each [time]."""

    edge: Floats
    """For a word's start or end at the beginning of the frame."""
    pause: Floats


class Durations(NamedTuple):
    """A log-normal distribution of words' lengths in seconds."""

    log_mean: float
    log_spread: float

    @classmethod
    def of(cls, seconds: Floats) -> Self:
        logs = np.log(np.maximum(seconds, _SHORTEST_WORD_SECONDS))
        return cls(float(logs.mean()), max(_LEAST_SPREAD, float(logs.std())))

    @property
    def mean_seconds(self) -> float:
        return float(np.exp(self.log_mean + self.log_spread**2 / 2))

    def scores(self, clock: Clock, weight: float) -> Floats:
        """Scores each length in frames by its weighted log density, shifted to be 0 at the median."""
        lengths = np.arange(clock.frames_in(_LONGEST_WORD_SECONDS) + 1)
        deviations = np.log(np.maximum(lengths, 1) * clock.frame_seconds) - self.log_mean
        scores = -weight * (0.5 * (deviations / self.log_spread) ** 2 + deviations)
        return np.where(lengths < clock.frames_in(_SHORTEST_WORD_SECONDS), -np.inf, scores)


def best_words(evidence: Evidence, length_scores: Floats, clock: Clock) -> FrameSpans:
    """Finds the words that best fit the evidence, where `length_scores[n]` scores a word of n frames."""
    edge = np.append(evidence.edge, 0).astype(np.float64)
    pause_sums = np.r_[0, np.cumsum(_PAUSE_SCALE * evidence.pause, dtype=np.float64)]
    starts, stops = _best_path(edge, pause_sums, length_scores, clock.frames_in(_SHORTEST_PAUSE_SECONDS)).T
    return FrameSpans(starts, stops)


def bonus_for(mean_seconds: float, sample: Sequence[Evidence], length_scores: Floats, clock: Clock) -> float:
    """Finds, by bisection, the score to add for each word so that the sample's words have that mean length."""
    low, high = -_BONUS_RANGE, _BONUS_RANGE
    for _ in range(_BISECTIONS):
        bonus = (low + high) / 2
        lengths = np.concatenate([best_words(one, length_scores + bonus, clock).lengths for one in sample])
        are_too_long = not len(lengths) or lengths.mean() * clock.frame_seconds > mean_seconds
        low, high = (bonus, high) if are_too_long else (low, bonus)
    return bonus


@cached_jit(nogil=True)
def _best_path(edge: Floats, pause_sums: Floats, length_scores: Floats, shortest_pause: int) -> Integers:
    """Gives the words' frames as [words, 2]. An edge between two words counts fully, and one at a pause by half."""
    frame_count = len(edge) - 1
    # For each edge: the best score of a path whose word, or whose pause, ends there, and where that began.
    word_totals = np.full(frame_count + 1, -np.inf)
    pause_totals = np.zeros(frame_count + 1)
    word_starts = np.zeros(frame_count + 1, np.int64)
    pause_starts = np.zeros(frame_count + 1, np.int64)
    # For each edge: the best score with which a word can begin there, and whether a pause comes before it.
    entries = np.zeros(frame_count + 1)
    follows_pause = np.ones(frame_count + 1, np.bool_)
    for stop in range(1, frame_count + 1):
        pause_totals[stop] = pause_totals[stop - 1] + pause_sums[stop] - pause_sums[stop - 1]
        pause_starts[stop] = pause_starts[stop - 1]
        start = max(0, stop - shortest_pause)
        new_pause = word_totals[start] + edge[start] / 2 + pause_sums[stop] - pause_sums[start]
        if new_pause > pause_totals[stop]:
            pause_totals[stop] = new_pause
            pause_starts[stop] = start

        for start in range(max(0, stop + 1 - len(length_scores)), stop):
            total = entries[start] + length_scores[stop - start]
            if total > word_totals[stop]:
                word_totals[stop] = total
                word_starts[stop] = start

        after_word = word_totals[stop] + edge[stop]
        after_pause = pause_totals[stop] + edge[stop] / 2
        entries[stop] = max(after_word, after_pause)
        follows_pause[stop] = after_pause > after_word

    words = np.empty((frame_count, 2), np.int64)
    first = frame_count
    stop = frame_count
    is_pause = pause_totals[stop] > word_totals[stop]
    while stop > 0:
        if is_pause:
            stop = pause_starts[stop]
            is_pause = False
        else:
            first -= 1
            words[first, 0], words[first, 1] = word_starts[stop], stop
            stop = word_starts[stop]
            is_pause = follows_pause[stop]
    return words[first:]
