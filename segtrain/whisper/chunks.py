"""Finds the stretches of a channel that may hold speech, and cuts them at pauses into chunks that Whisper can take."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.acoustic.pretrained.spool import Spool
from segtrain.audio import vad
from segtrain.base.arrays import Energy, Floats, Mask
from segtrain.base.clock import Clock

HOP = SAMPLE_RATE // 100
_HOPS_A_WINDOW = 3
CLOCK = Clock(SAMPLE_RATE, _HOPS_A_WINDOW * HOP, HOP)
SILENT_DB = -120.0

_BLOCK_SAMPLES = 6000 * HOP
_PREEMPHASIS = 0.97  # Against hum and rumble.
_LONGEST_SECONDS = 28  # Whisper hears 30, and loses words at their very end.
_PAUSE_SECONDS = 0.25  # Longer than a stop's closure.
_MARGIN_SECONDS = 0.3
_SHORTEST_SECONDS = 0.1


def levels_of(spool: Spool) -> Floats:
    """The level in dB of each frame."""
    powers = []
    for first in range(0, spool.length, _BLOCK_SAMPLES):
        hops = -(-min(_BLOCK_SAMPLES, spool.length - first) // HOP)
        samples = spool.read(first, first + hops * HOP + 1).astype(np.float64)
        powers.append((samples[1:] - _PREEMPHASIS * samples[:-1]).reshape(hops, HOP).var(axis=1))
    windowed = np.convolve(np.concatenate(powers), np.ones(_HOPS_A_WINDOW) / _HOPS_A_WINDOW, "same")
    return np.asarray(10 * np.log10(windowed + 10 ** (SILENT_DB / 10)))


def widened(marks: Mask, seconds: float) -> Mask:
    return np.asarray(maximum_filter1d(marks, 2 * CLOCK.frames_in(seconds) + 1))


def chunks_of(levels: Floats, is_audible: Mask) -> Iterator[slice]:
    """The frames of each chunk. Silence, steady noise and what is not audible begin and end none."""
    has_syllables = vad.may_be_speech(levels.astype(np.float32), CLOCK)
    is_speech = widened(has_syllables & is_audible, _MARGIN_SECONDS)
    pause_levels = np.where(is_speech, _around(levels), SILENT_DB)
    speech = np.flatnonzero(is_speech)
    longest = CLOCK.frames_in(_LONGEST_SECONDS)
    following = 0
    while following < len(speech):
        start = int(speech[following])
        cut = len(levels)
        if speech[-1] >= start + longest:
            cut = _quietest(pause_levels, start + longest // 2, start + longest)
        following = int(np.searchsorted(speech, cut))
        stop = int(speech[following - 1]) + 1
        if stop - start >= CLOCK.frames_in(_SHORTEST_SECONDS):
            yield slice(start, stop)


def pause_near_middle(energy: Energy) -> int:
    return _quietest(_around(energy.astype(np.float64)), len(energy) // 4, 3 * len(energy) // 4 + 1)


def _around(levels: Floats) -> Floats:
    return np.asarray(uniform_filter1d(levels, CLOCK.frames_in(_PAUSE_SECONDS)))


def _quietest(levels: Floats, first: int, stop: int) -> int:
    """The last of the lowest frames in that range."""
    return stop - 1 - int(levels[first:stop][::-1].argmin())
