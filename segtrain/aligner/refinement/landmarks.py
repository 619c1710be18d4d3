"""Moves each edge to the acoustic landmark beside it, in a spectrum of 2.5 ms steps.

A network's frames hear about 100 ms, so its edges miss the burst or the closure that a phonetician would mark. Here
the old edge is the centre of a narrow prior, the spectrum weighs each candidate time, and the new edge is the median.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.parameters import LandmarkParameters, PauseEdgeParameters
from segtrain.aligner.refinement.edges import SHORTEST_UNIT_SECONDS, median_candidates, smoothed
from segtrain.audio.fine_spectrum import STEP_SECONDS, FineSpectrum, steps_in
from segtrain.audio.frontends.transforms import DECIBEL
from segtrain.base.arrays import Floats, Integers, Mask, percentiles
from segtrain.compiled.kernel import kernel

_Decibels = NDArray[np.float32]

_REACH_SPREADS = 5  # Beyond this many of its standard deviations, a prior has no candidates.
_JOIN, _START, _END, _FIXED = range(4)  # The kinds of edges. A start follows a pause, and an end precedes one.


def snap(
    words: Sequence[Floats], spectrum: FineSpectrum, seconds: float, moves_words: Mask, parameters: LandmarkParameters
) -> list[Floats]:
    """Moves the times before each word's units and after its last, in audio that lasts `seconds`.

    Neighbours that share an edge go on sharing it. Where `moves_words` is false, only a word's inner edges move.
    """
    times, kinds, places = _in_a_row(words, moves_words)
    kinds[(times <= 0) | (times >= seconds)] = _FIXED  # The audio was cut there.
    previous, following = np.append(0, times[:-1]), np.append(times[1:], seconds)
    moved = times.copy()
    stretch_numbers = times // parameters.excerpt_seconds
    for stretch in np.split(np.arange(len(times)), np.flatnonzero(np.diff(stretch_numbers)) + 1):
        excerpt = _Excerpt(spectrum, times[stretch[0]], times[stretch[-1]], parameters)
        joins, starts, ends = (stretch[kinds[stretch] == kind] for kind in (_JOIN, _START, _END))
        moved[joins] = excerpt.joins(times[joins], previous[joins], following[joins])
        moved[starts] = excerpt.starts(times[starts], previous[starts])
        moved[ends] = excerpt.ends(times[ends], following[ends])
    ordered = _in_order(moved, times, kinds == _FIXED, seconds)
    return [ordered[place].copy() for place in places]


def _in_a_row(words: Sequence[Floats], moves_words: Mask) -> tuple[Floats, Integers, list[slice]]:
    """The times and kinds of all edges, with a shared one only once, and where each word's are among them."""
    times: list[float] = []
    kinds: list[int] = []
    places = []
    for word, moves in zip(words, moves_words):
        if times and word[0] <= times[-1]:
            kinds[-1] = _FIXED if kinds[-1] == _FIXED else _JOIN
        else:
            times.append(word[0])
            kinds.append(_START)
        first = len(times) - 1
        times.extend(word[1:])
        kinds += [_JOIN] * (len(word) - 2) + [_END]
        places.append(slice(first, len(times)))
        if not moves:
            kinds[first] = kinds[-1] = _FIXED
    return np.array(times), np.array(kinds), places


def _in_order(moved: Floats, before: Floats, is_fixed: Mask, seconds: float) -> Floats:
    """Restores the edges' order. Two that went to one landmark stand on both sides of it, so no letter vanishes."""
    least_lengths = np.minimum(np.diff(before, prepend=before[0]), SHORTEST_UNIT_SECONDS)
    reserved = least_lengths.cumsum()
    # With those lengths taken off, the edges only have to be in order.
    fixed_slack = before - reserved
    lowest = np.maximum.accumulate(np.where(is_fixed, fixed_slack, 0))
    highest = np.minimum.accumulate(np.where(is_fixed, fixed_slack, seconds - reserved[-1])[::-1])[::-1]
    slack = (moved - reserved).clip(lowest, highest)
    pushed_later = np.maximum.accumulate(slack)
    pushed_earlier = np.minimum.accumulate(slack[::-1])[::-1]
    return np.where(is_fixed, before, (pushed_later + pushed_earlier) / 2 + reserved)


class _Excerpt:
    """The spectrum around some edges. Its peak and its floor are its own, since a long recording's level changes."""

    def __init__(self, spectrum: FineSpectrum, earliest: float, latest: float, parameters: LandmarkParameters) -> None:
        self._parameters = parameters
        self._first_step = max(0, steps_in(earliest - parameters.margin_seconds))
        bands = spectrum.decibels[self._first_step : steps_in(latest + parameters.margin_seconds)].astype(np.float32)
        self._step_count, band_count = bands.shape
        bands -= bands.max()
        averaging = np.full(band_count, 1 / band_count, np.float32)  # As a product, a mean is far quicker.

        powers = np.exp(DECIBEL * bands) @ averaging
        self._level = 10 * np.log10(smoothed(powers, steps_in(parameters.level_seconds)))
        is_sounding = self._level > self._level.max() - parameters.digital_silence_db
        self._floor, self._peak = percentiles(
            self._level[is_sounding], parameters.floor_percentile, parameters.peak_percentile
        )

        (loud_band,) = percentiles(bands if is_sounding.all() else bands[is_sounding], parameters.peak_percentile)
        np.maximum(bands, loud_band - parameters.range_db, out=bands)
        mean_band = bands @ averaging
        self._levels = _RunningMeans(mean_band[:, None], steps_in(parameters.rise_seconds))
        bands -= (1 - parameters.level_weight) * mean_band[:, None]
        self._shapes = _RunningMeans(bands, steps_in(parameters.change_seconds))

    def joins(self, times: Floats, previous: Floats, following: Floats) -> Floats:
        """Moves joins to where the spectrum changes most, above all in the direction from one sound to the next."""
        parameters = self._parameters
        before = self._mean_shapes(np.maximum(previous, times - parameters.sound_seconds), times)
        after = self._mean_shapes(times, np.minimum(following, times + parameters.sound_seconds))
        directions = after - before
        directions /= _root_mean_square(directions)[:, None] + np.finfo(np.float32).tiny

        steps, log_weights = _prior(times + parameters.join_shift_seconds, parameters.join_spread_seconds)
        changes = self._shapes.changes(self._rows(steps))
        along = np.einsum("ecb,eb->ec", changes, directions).clip(min=0) / changes.shape[2]
        share = parameters.directed_share
        strengths = share * along + (1 - share) * _root_mean_square(changes)
        log_weights += parameters.join_power * np.log(strengths + parameters.least_change_db)
        return _medians(steps, log_weights)

    def starts(self, times: Floats, previous: Floats) -> Floats:
        """Moves starts to where the level rises out of the pause's. In noise, they go part of the way at most."""
        parameters, rule = self._parameters, self._parameters.start
        steps, log_weights = _prior(times + parameters.start_shift_seconds, rule.spread_seconds)
        rows = self._rows(steps)
        log_weights += rule.slope_power * np.log(np.maximum(0, self._rise(rows)) + parameters.least_slope_db)
        log_weights -= rule.loudness_weight * self._loudness_before(rows, rule)
        onsets = np.maximum(previous, _medians(steps, log_weights))
        trust = np.interp(self._peak - self._floor, [parameters.noisy_range_db, parameters.clean_range_db], [0, 1])
        return times + trust * (onsets - times)

    def ends(self, times: Floats, following: Floats) -> Floats:
        """Moves ends to where the level falls into the pause's."""
        parameters, rule = self._parameters, self._parameters.end
        steps, log_weights = _prior(times, rule.spread_seconds)
        rows = self._rows(steps)
        log_weights += rule.slope_power * np.log(np.maximum(0, -self._rise(rows)) + parameters.least_slope_db)
        log_weights += rule.loudness_weight * self._loudness_before(rows, rule)
        return np.minimum(following, _medians(steps, log_weights))

    def _loudness_before(self, rows: Integers, rule: PauseEdgeParameters) -> Floats:
        """For each candidate, the loud steps less the quiet ones that come before it."""
        threshold = max(self._peak - rule.below_peak_db, self._floor + rule.above_floor_db)
        loudness = np.tanh((self._level[rows] - threshold) / self._parameters.softness_db)
        return loudness.cumsum(axis=1) - loudness / 2

    def _rise(self, rows: Integers) -> _Decibels:
        return self._levels.changes(rows)[:, :, 0]

    def _rows(self, steps: Integers) -> Integers:
        return np.minimum(np.maximum(0, steps - self._first_step), self._step_count - 1)

    def _mean_shapes(self, starts: Floats, ends: Floats) -> _Decibels:
        """[spans, bands]. A span holds at least one step."""
        firsts = self._rows(_nearest_steps(starts))
        stops = np.maximum(firsts + 1, self._rows(_nearest_steps(ends)))
        return self._shapes.between(firsts, stops)


def _nearest_steps(times: Floats) -> Integers:
    return np.rint(times / STEP_SECONDS).astype(np.int64)


class _RunningMeans:
    """Means of [steps, columns] over any steps. The first and the last step continue for `width` more."""

    def __init__(self, values: _Decibels, width: int) -> None:
        self._width = width
        self._sums = np.zeros((len(values) + 2 * width + 1, values.shape[1]))
        _add_up(values, width, self._sums)

    def between(self, firsts: Integers, stops: Integers) -> _Decibels:
        sums = self._sums[stops + self._width] - self._sums[firsts + self._width]
        return (sums / (stops - firsts)[:, None]).astype(np.float32)

    def changes(self, steps: Integers) -> _Decibels:
        """[..., columns]: the mean of the `width` steps after each less that of those before it."""
        changes = np.empty((*steps.shape, self._sums.shape[1]), np.float32)
        _changes(self._sums, self._width, steps, changes)
        return changes


@kernel
def _add_up(values: _Decibels, width: int, sums: Floats) -> None:
    for row in range(1, len(sums)):
        step = min(max(0, row - 1 - width), len(values) - 1)
        for column in range(values.shape[1]):
            sums[row, column] = sums[row - 1, column] + values[step, column]


@kernel
def _changes(sums: Floats, width: int, steps: Integers, changes: _Decibels) -> None:
    scale = 1 / width
    for edge in range(steps.shape[0]):
        for candidate in range(steps.shape[1]):
            own = steps[edge, candidate] + width
            for column in range(sums.shape[1]):
                after = sums[own + 1 + width, column] - sums[own + 1, column]
                before = sums[own, column] - sums[own - width, column]
                changes[edge, candidate, column] = scale * (after - before)


def _root_mean_square(spectra: _Decibels) -> _Decibels:
    return np.sqrt(np.einsum("...b,...b->...", spectra, spectra) / spectra.shape[-1])


def _prior(centres: Floats, spread: float) -> tuple[Integers, Floats]:
    """The candidate steps [edges, candidates], and their log weights under a normal distribution."""
    reach = steps_in(_REACH_SPREADS * spread)
    steps = _nearest_steps(centres)[:, None] + np.arange(-reach, reach + 1)
    distances = steps * STEP_SECONDS - centres[:, None]
    return steps, -0.5 * np.square(distances / spread)


def _medians(steps: Integers, log_weights: Floats) -> Floats:
    """Each edge's median, in seconds. A candidate's weight is spread evenly over its step."""
    middles, overshoots = median_candidates(log_weights)
    return (steps[:, 0] + middles + 0.5 - overshoots) * STEP_SECONDS
