"""Tells speech from silence by the level alone."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segtrain.core.arrays import Energy, Mask

_LOUDEST_FRAMES = 10  # The peak is the quietest of these, so that a click does not set it.
_FLOOR_RANK = 20  # One frame in so many lies below the floor.
_STEADY_SHARE = 0.15  # Of the range of levels.


def spoken_span(energy: Energy, margin: int = 0) -> slice:
    """From the first loud frame to the last, with that many frames more on each side."""
    ordered = np.sort(energy)
    floor = ordered[len(ordered) // _FLOOR_RANK]
    peak = ordered[-min(_LOUDEST_FRAMES, len(ordered))]
    threshold = min(peak, (floor + peak) / 2)
    loud_frames = np.flatnonzero(energy >= threshold)
    return slice(max(0, loud_frames[0] - margin), loud_frames[-1] + 1 + margin)


def steady_and_quiet(energy: Energy, shortest: int) -> Mask:
    """Marks stretches of at least `shortest` frames whose level is low and barely moves, as speech's never is."""
    if len(energy) < shortest:
        return np.zeros(len(energy), bool)
    floor, peak = np.percentile(energy, [2, 99])
    windows = sliding_window_view(energy, shortest)
    highest = windows.max(axis=1)
    lowest = windows.min(axis=1)
    is_steady = highest - lowest < _STEADY_SHARE * (peak - floor)
    is_quiet = highest < (floor + peak) / 2
    return np.convolve(is_steady & is_quiet, np.ones(shortest)) > 0
