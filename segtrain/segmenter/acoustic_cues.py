"""Signs of word edges, pauses and syllables that need no training. Discovery makes its first cuts by them."""

import numpy as np
from scipy import ndimage

from segtrain.audio import vad
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Floats, Frames, Integers, unit_rows

_DIP_SMOOTHING_SECONDS = 0.015
_DIP_REACH_SECONDS = 0.12
_LEVEL_SMOOTHING_SECONDS = 0.03
_CHANGE_SECONDS = 0.06
_SLOW_CHANGE_SECONDS = 0.08
_STRONGEST_COLUMNS = 32
_PEAK_DEPTH = 0.075  # Of the range of levels.
_PEAK_SMOOTHING_SECONDS = 0.02
_PAUSE_SLOPE = 10
_SUREST_PAUSE = 3

WEIGHTS = np.array([0.7, 0.3, 1.0, 0.7, 0.8])
"""The weight of each column of `edge_cues`, once the columns are standardised."""


def edge_cues(front_end: FrontEnd, frames: Frames) -> Floats:
    """Measures the signs of a word edge on each frame, as [time, cues].

    The first two are a dip and a fall of the level. A pretrained encoder adds a quick change, a slow change and
    nearness to the mean. In MFCCs, a change marks every sound's edge, and so says nothing about words.
    """
    clock = front_end.clock
    quietness = vad.quietness(front_end.energy(frames))
    dip = _dips(-_smoothed(quietness, _DIP_SMOOTHING_SECONDS, front_end), clock.frames_in(_DIP_REACH_SECONDS))
    slow = np.pad(_smoothed(quietness, _LEVEL_SMOOTHING_SECONDS, front_end), 1, "edge")
    cues = [dip, slow[2:] - slow[:-2]]
    projected = frames[:, front_end.own_size :]
    if projected.size:
        cues.append(_change(projected, clock.frames_in(_CHANGE_SECONDS)))
        cues.append(_change(projected[:, :_STRONGEST_COLUMNS], clock.frames_in(_SLOW_CHANGE_SECONDS)))
        cues.append(-np.linalg.norm(projected, axis=1))  # Between two words, the frames come near their mean.
    return np.column_stack(cues)


def pause_cue(front_end: FrontEnd, frames: Frames) -> Floats:
    """Gives each frame's log odds of being in a pause, by its level."""
    quietness = _smoothed(vad.quietness(front_end.energy(frames)), _LEVEL_SMOOTHING_SECONDS, front_end)
    return np.asarray((_PAUSE_SLOPE * quietness).clip(-_SUREST_PAUSE, _SUREST_PAUSE))


def level_peaks(front_end: FrontEnd, frames: Frames) -> Integers:
    """Finds the frames on which the level has a clear peak. Most are the vowels of syllables."""
    from scipy.signal import find_peaks  # Slow to import, and only training comes here.

    level = -_smoothed(vad.quietness(front_end.energy(frames)), _PEAK_SMOOTHING_SECONDS, front_end)
    peaks: Integers = find_peaks(level, prominence=_PEAK_DEPTH)[0]
    return peaks


def _smoothed(values: Floats, seconds: float, front_end: FrontEnd) -> Floats:
    return np.asarray(ndimage.gaussian_filter1d(values, seconds / front_end.clock.frame_seconds))


def _dips(level: Floats, reach: int) -> Floats:
    """How far each frame lies below the lower of the peaks before and after it."""
    before = ndimage.maximum_filter1d(level, reach + 1, origin=reach // 2)
    after = ndimage.maximum_filter1d(level, reach + 1, origin=-(reach // 2))
    return np.asarray(np.minimum(before, after) - level)


def _change(columns: Frames, width: int) -> Floats:
    """The cosine distance between the means of that many frames before and after each edge."""
    sums = np.cumsum(np.pad(columns, ((width + 1, width), (0, 0)), "edge"), axis=0)
    means = unit_rows(sums[width:] - sums[:-width])
    return np.asarray(1 - np.einsum("tf,tf->t", means[: len(columns)], means[width : width + len(columns)]))
