"""Tells speech from silence by the level and its rhythm."""

import numpy as np

from segtrain.base.arrays import Energy, Floats, Mask, percentiles, running_maxima
from segtrain.base.clock import Clock

_LOUDEST_FRAMES = 10  # The peak is the quietest of these, so that a click does not set it.
_FLOOR_RANK = 20  # One frame in so many lies below the floor.
_STEADY_SHARE = 0.15  # Of the range of levels.
_AUDIBLE_SHARE = 0.25  # Of the same. A weak consonant is louder than this, and a pause is not.
_SHORTEST_SILENCE_SECONDS = 0.2  # A fricative may be as quiet, but is shorter.
_SYLLABLE_LAG_SECONDS = 0.09
_RHYTHM_SECONDS = 2
_LEAST_RHYTHM = 1.15  # Noise stays below 1, and speech gives about 4.


def spoken_span(energy: Energy, margin: int = 0) -> slice:
    """The span from the first loud frame to the last, with that many frames more on each side."""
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
    floor, peak = percentiles(energy, 2, 99)
    highest = running_maxima(energy, shortest)
    lowest = -running_maxima(-energy, shortest)
    is_steady = highest - lowest < _STEADY_SHARE * (peak - floor)
    is_quiet = highest < (floor + peak) / 2
    return np.convolve(is_steady & is_quiet, np.ones(shortest)) > 0


def quietness(energy: Energy) -> Floats:
    """How far each frame lies below the level of weak speech, as a share of the range of levels."""
    floor, peak = percentiles(energy, 3, 97)
    return np.asarray(_AUDIBLE_SHARE - (energy - floor) / max(peak - floor, 1e-6), np.float64)


def audible_span(energy: Energy) -> slice:
    """A single word without the silence around it. It keeps the weak consonants, which `spoken_span` leaves out."""
    audible = np.flatnonzero(quietness(energy) <= 0)
    return slice(int(audible[0]), int(audible[-1]) + 1) if len(audible) else slice(0, len(energy))


def only_word(energy: Energy, clock: Clock, seconds: float) -> tuple[float, float]:
    """The start and end of the word in a clip of that length. A clip that was cut close keeps its soft ends."""
    audible = audible_span(energy)
    start = clock.edge_time(audible.start)
    end = clock.edge_time(audible.stop)
    if start < _SHORTEST_SILENCE_SECONDS:
        start = 0
    if seconds - end < _SHORTEST_SILENCE_SECONDS:
        end = seconds
    return start, end


def has_syllables(energy: Energy, clock: Clock) -> Mask:
    """Marks where the level rises and falls as slowly as in speech, within a second or so.

    Normalising makes silence and steady noise as loud and as varied as speech. But their level differs more across
    half a syllable than between neighbours only in so far as neighbours share samples.
    """
    if len(energy) > 1:
        energy = np.append(energy[:-1], energy[-2])  # The last frame is completed with zeros.
    width = clock.frames_in(_RHYTHM_SECONDS)
    across_syllable = _local_change(energy, clock.frames_in(_SYLLABLE_LAG_SECONDS), width)
    return across_syllable > _LEAST_RHYTHM * clock.window / clock.hop * _local_change(energy, 1, width)


def may_be_speech(energy: Energy, clock: Clock) -> Mask:
    """As `has_syllables`, without the ends of a steady sound, which take their rhythm from the speech beside them."""
    marks = has_syllables(energy, clock)
    reach = clock.frames_in(_RHYTHM_SECONDS / 2)
    for own_marks, levels in ((marks, energy), (marks[::-1], energy[::-1])):
        for edge in np.flatnonzero(own_marks[1:] > own_marks[:-1]) + 1:
            if edge < reach or own_marks[edge - reach : edge].any():
                continue
            steady = levels[edge - reach : edge]
            following = levels[edge : edge + reach]
            is_alike = np.abs(following - steady.mean()) <= np.ptp(steady)
            own_marks[edge : edge + reach] &= ~np.logical_and.accumulate(is_alike)
    return marks


def _local_change(energy: Energy, lag: int, width: int) -> Floats:
    """The squared difference across `lag` frames, summed over the `width` frames around each."""
    padded = np.pad(energy.astype(np.float64), (lag // 2, lag - lag // 2), "edge")
    sums = np.r_[0, np.cumsum((padded[lag:] - padded[:-lag]) ** 2)]
    frames = np.arange(len(energy))
    return np.asarray(sums[np.minimum(frames + width // 2 + 1, len(energy))] - sums[np.maximum(frames - width // 2, 0)])
