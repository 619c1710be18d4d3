"""Edges from the posteriors, and the refiners that move them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.aligner.parameters import Edges
from segtrain.aligner.posteriors import StatePosteriors
from segtrain.base.arrays import Energy, Floats, Integers
from segtrain.base.clock import Clock

WordEdges = Floats
"""Before each unit of a word and after its last, in frames and their fractions. Edge i lies before frame i."""


@dataclass
class Context:
    """What a refiner knows of the utterance."""

    energy: Energy
    clock: Clock
    is_corrected: bool


Refiner = Callable[[list[WordEdges], Context], None]
"""Moves the edges of an utterance's words, in place, and keeps their order."""


def median_edges(posteriors: StatePosteriors, states_per_unit: int) -> list[WordEdges]:
    """The median of an edge's posterior has the least expected error."""
    states_by_word = [
        first_state + states_per_unit * np.arange(len(spelling) + 1)
        for (first_state,), spelling in zip(posteriors.hmm.first_states, posteriors.spellings)
    ]
    edges = _median_arrivals(posteriors.probabilities, np.concatenate(states_by_word))
    word_ends = np.cumsum(list(map(len, states_by_word)))
    return np.split(edges, word_ends[:-1])


def _median_arrivals(probabilities: NDArray[np.float32], states: Integers) -> Floats:
    """When the probability of having reached each state passes a half, interpolated between the frames' centres."""
    frame_count = len(probabilities)
    still_before = torch.from_numpy(probabilities).cumsum(dim=1).numpy()[:, states - 1]
    # One row more at each end, for the time before the audio and the time after it.
    reached = np.ones((frame_count + 2, len(states)), np.float32)
    reached[0] = 0
    reached[1:-1] = 1 - still_before

    row = (reached >= 0.5).argmax(axis=0)
    columns = np.arange(len(states))
    below = reached[row - 1, columns]
    above = reached[row, columns]
    centre_below = row - 1.5  # Row r is frame r - 1, whose centre is at r - 0.5.
    arrivals = centre_below + (0.5 - below) / (above - below)
    return np.maximum.accumulate(arrivals.clip(0, frame_count))


def subtract_lag(words: list[WordEdges], context: Context) -> None:
    """An edge at the end of the audio was cut off and not heard, so it has no lag."""
    lag = Edges.LAG_SECONDS / context.clock.frame_seconds
    last_frame = len(context.energy) - 1
    for edges in words:
        edges[edges < last_frame] -= lag
        edges.clip(min=0, out=edges)


def follow_fade(words: list[WordEdges], context: Context) -> None:
    """A model takes a fading sound for a pause, so a word before one goes on while it is still loud and falling."""
    if context.is_corrected:
        return
    longest_fade = context.clock.frames_in(Edges.LONGEST_FADE_SECONDS)
    around = context.clock.frames_in(Edges.FADE_CONTEXT_SECONDS)
    energy = _smoothed(context.energy, Edges.FADE_SMOOTHING_FRAMES)
    starts = [round(edges[0]) for edges in words]
    next_starts = [*starts[1:], len(energy) + longest_fade]
    for edges, start, next_start in zip(words, starts, next_starts):
        end = round(edges[-1])
        is_before_pause = next_start - end >= longest_fade
        if not is_before_pause or not start < end < len(energy):
            continue
        before = energy[max(start, end - around) : end]
        after = energy[end : min(next_start, end + around)]
        edges[-1] += min(longest_fade, _fading_frames(before, after))


def _smoothed(energy: Energy, width: int) -> Energy:
    padded = np.pad(energy, width // 2, "edge")
    return np.convolve(padded, np.ones(width) / width, "valid").astype(np.float32)


def _fading_frames(word: Energy, pause: Energy) -> int:
    floor = pause.min()
    drop = word.max() - floor
    is_falling = pause < np.minimum.accumulate(pause) + Edges.RIPPLE_SHARE * drop
    is_loud = pause > floor + Edges.STILL_LOUD_SHARE * drop
    first_not_fading = (is_falling & is_loud).argmin()
    return int(first_not_fading)


REFINERS: list[Refiner] = [subtract_lag, follow_fade]
"""In the order in which they run."""


def close_gaps(words: Sequence[Floats], shortest_pauses: Floats) -> None:
    """Neighbours with less than a pause between them meet in the middle, in place. All times are in one unit."""
    for (earlier, later), shortest in zip(itertools.pairwise(words), shortest_pauses):
        if later[0] - earlier[-1] < shortest:
            middle = (earlier[-1] + later[0]) / 2
            # Where they overlapped, their inner edges give way.
            earlier.clip(max=middle, out=earlier)
            later.clip(min=middle, out=later)
            earlier[-1] = later[0] = middle
