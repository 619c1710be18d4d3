"""Rules that move edges: for the lag, for fading sounds, for gaps too short to be pauses, and for the user's own edges.

Each word is an array of the edges before its units and after its last; only `close_join` takes alignments.
Every rule keeps their order.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segtrain.aligner.parameters import EdgeParameters
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Energy, Floats, Integers, Mask, with_ends_repeated
from segtrain.base.clock import Clock

SHORTEST_UNIT_SECONDS = 0.005
"""No refinement squeezes a unit below this. The features of a stored boundary adaptation depend on it."""
_TOUCHING_SECONDS = 0.001


def outer_edges(words: Sequence[Floats]) -> Floats:
    """Each word's start and end, [words, 2]."""
    return np.array([(word[0], word[-1]) for word in words])


def subtract_lag(words: list[Floats], frame_count: int, clock: Clock, lag_seconds: float) -> None:
    """Moves edges in frames earlier, in place. One at the audio's end was cut off and not heard, so it has no lag."""
    lag = lag_seconds / clock.frame_seconds
    for edges in words:
        edges[edges < frame_count - 1] -= lag
        np.maximum(edges, 0, out=edges)


def follow_fade(
    words: list[Floats], energy: Energy, clock: Clock, parameters: EdgeParameters, is_unwritten: Mask | None = None
) -> None:
    """Extends a word before a pause while it is still loud and falling, in place: a model takes a fade for a pause."""
    longest_fade = clock.frames_in(parameters.longest_fade_seconds)
    around = clock.frames_in(parameters.fade_context_seconds)
    energy = smoothed(energy, parameters.fade_smoothing_frames).astype(np.float32)
    starts = [round(edges[0]) for edges in words]
    next_starts = [*starts[1:], len(energy) + longest_fade]
    for edges, start, next_start in zip(words, starts, next_starts):
        end = round(edges[-1])
        is_before_speech = is_unwritten is not None and is_unwritten[end : end + longest_fade].any()
        is_before_pause = next_start - end >= longest_fade and not is_before_speech
        if not is_before_pause or not start < end < len(energy):
            continue
        pause = energy[end : min(next_start, end + around)]
        floor = pause.min()
        drop = energy[max(start, end - around) : end].max() - floor
        is_falling = pause < np.minimum.accumulate(pause) + parameters.ripple_share * drop
        is_loud = pause > floor + parameters.still_loud_share * drop
        edges[-1] += min(longest_fade, int((is_falling & is_loud).argmin()))


def smoothed(values: Energy, width: int) -> Floats:
    """The moving average over an odd number of values."""
    return np.convolve(with_ends_repeated(values, width // 2), np.ones(width) / width, "valid")


def close_gaps(words: Sequence[Floats], shortest_pauses: Floats) -> None:
    """Lets neighbours with less than a pause between them meet in the middle, in place."""
    for (earlier, later), shortest in zip(itertools.pairwise(words), shortest_pauses):
        if later[0] - earlier[-1] < shortest:
            middle = (earlier[-1] + later[0]) / 2
            # Where they overlapped, their inner edges give way.
            np.minimum(earlier, middle, out=earlier)
            np.maximum(later, middle, out=later)
            earlier[-1] = later[0] = middle


def close_join(earlier: Alignment, later: Alignment, parameters: EdgeParameters) -> None:
    """Closes a false pause between a speaker's touching utterances, in place: neither knew that the speech goes on."""
    end = earlier.words[-1].end
    start = later.words[0].start
    is_touching = abs(later.start - earlier.end) < _TOUCHING_SECONDS
    if not is_touching or not 0 < start - end < parameters.shortest_pause_seconds:
        return
    meeting = min(max(round(later.start, 3), end), start)
    for spans in (earlier.words, earlier.units):
        if spans and spans[-1].end == end:  # Bare punctuation has no units.
            spans[-1] = replace(spans[-1], end=meeting)
    for spans in (later.words, later.units):
        if spans and spans[0].start == start:
            spans[0] = replace(spans[0], start=meeting)


def around_fixed(fixed: Floats, found: Floats, shortest_pause: float) -> Floats:
    """Completes the user's edges, [words, 2] in seconds. Each NaN becomes the found edge, as far as there is room."""
    is_fixed = ~np.isnan(fixed.ravel())
    reserved = SHORTEST_UNIT_SECONDS * ((np.arange(found.size) + 1) // 2)
    # With the least length of each word taken off, the edges only have to be in order.
    slack = np.where(is_fixed, fixed.ravel(), found.ravel()) - reserved
    lowest = np.maximum.accumulate(np.where(is_fixed, slack, 0))
    highest = np.minimum.accumulate(np.where(is_fixed, slack, np.inf)[::-1])[::-1]
    edges = np.where(is_fixed, fixed.ravel(), slack.clip(lowest, highest) + reserved)
    # A free edge stays joined to a fixed one of the next word, or the one before.
    ends, starts = edges[1:-1:2], edges[2::2]
    is_joined = (found[:-1, 1] == found[1:, 0]) & (starts - ends < shortest_pause)
    ends_are_fixed, starts_are_fixed = is_fixed[1:-1:2], is_fixed[2::2]
    starts[:] = np.where(is_joined & ~starts_are_fixed, ends, starts)
    ends[:] = np.where(is_joined & ~ends_are_fixed, starts, ends)
    next_fixed = np.minimum.accumulate(np.where(is_fixed, edges, np.inf)[::-1])[::-1]
    return np.maximum.accumulate(np.minimum(edges, next_fixed)).reshape(-1, 2)


def with_outer_edges(words: list[Floats], outer: Floats) -> list[Floats]:
    """Gives each word a new start and end, in seconds. Its inner edges stay where it still has room for them."""
    moved = []
    for word, (start, end) in zip(words, outer.tolist()):
        unit_count = len(word) - 1
        reserved = np.arange(unit_count + 1) * min(SHORTEST_UNIT_SECONDS, (end - start) / unit_count)
        edges = word.clip(start + reserved, end - reserved[::-1])
        edges[0] = start
        edges[-1] = end
        moved.append(edges)
    return moved


def median_candidates(log_weights: Floats) -> tuple[Integers, Floats]:
    """For each row of [edges, candidates]: the candidate that holds the median, and its share that lies beyond that."""
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    running = weights.cumsum(axis=1)
    half = running[:, -1] / 2
    rows, middles = np.arange(len(weights)), (running < half[:, None]).sum(axis=1)
    return middles, (running[rows, middles] - half) / weights[rows, middles]
