"""Finds the place in a pause where a cut does least harm."""

import numpy as np
import soxr

from segtrain.base.arrays import Samples

_RATE = 16_000  # So that the same place is found at any sample rate.
_PRE_EMPHASIS = 0.97  # Rumble is louder than a word's last fricative.
_WINDOW_SAMPLES = 160
_SILENT_POWER = 1e-10
_STRAYING_DB = 30  # By which a place must be quieter, to count as much half the pause away from the preferred one.
_DB_A_TENFOLD_WEIGHT = 16
_NOISE_DB = 20  # Above the pause's usual level. A click or a breath that is so loud is not cut in two.


def quiet_place(samples: Samples, rate: int, preferred: float) -> float:
    """The quietest place near the preferred one, in seconds from the start of a pause's samples.

    The quietest place of all is often inside a word: the closure of a `t` or `d` that the word's times have missed.
    So places count for less the further they stray, and the result is the middle of those that count most.
    """
    sound = soxr.resample(samples, rate, _RATE) if rate != _RATE else samples
    if len(sound) <= _WINDOW_SAMPLES:
        return preferred
    emphasised = sound[1:].astype(np.float64) - _PRE_EMPHASIS * sound[:-1]
    power = np.convolve(emphasised**2, np.ones(_WINDOW_SAMPLES) / _WINDOW_SAMPLES, "valid")
    level = 10 * np.log10(power + _SILENT_POWER)
    times = (np.arange(len(power)) + 1 + _WINDOW_SAMPLES / 2) / _RATE
    straying = (times - preferred) / (len(sound) / _RATE / 2)
    cost = level + _STRAYING_DB * straying**2
    middle = np.average(times, weights=10 ** ((cost.min() - cost) / _DB_A_TENFOLD_WEIGHT))
    quiet_times = times[level <= np.median(level) + _NOISE_DB]
    return float(quiet_times[np.abs(quiet_times - middle).argmin()])
