"""The last pass over the edges: each moves to the acoustic landmark beside it, in a spectrum of 2.5 ms steps.

A network's frames hear about 100 ms, so its edges miss the burst or the closure that a phonetician would mark. Here
the old edge is the centre of a narrow prior, the spectrum weighs each candidate time, and the new edge is the median.
"""

import itertools
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.parameters import Landmarks
from segtrain.audio.fine_spectrum import STEP_SECONDS, FineSpectrum, steps_in
from segtrain.base.arrays import Floats, Integers, Mask

_Decibels = NDArray[np.float32]


class _Kind(IntEnum):
    JOIN = 0
    START = 1
    """After a pause."""
    END = 2
    """Before a pause."""
    FIXED = 3


class _Edges(NamedTuple):
    """In seconds, each with the edges on both sides of it."""

    times: Floats
    previous: Floats
    following: Floats


def snap(words: Sequence[Floats], spectrum: FineSpectrum, seconds: float, moves_words: bool | Mask) -> list[Floats]:
    """Each word has the times before its units and after its last, in audio that lasts `seconds`.

    Neighbours that share an edge go on sharing it. `moves_words` is for all words or for each; without it, only
    the edges inside a word move.
    """
    times, kinds, places = _in_a_row(words, np.broadcast_to(moves_words, len(words)))
    kinds[(times <= 0) | (times >= seconds)] = _Kind.FIXED  # The audio was cut there.
    bounded = np.r_[0, times, seconds]
    moved = times.copy()
    stretch_numbers = times // Landmarks.STRETCH_SECONDS
    for stretch in np.split(np.arange(len(times)), np.flatnonzero(np.diff(stretch_numbers)) + 1):
        excerpt = _Excerpt(spectrum, times[stretch[0]], times[stretch[-1]])
        for kind, place in ((_Kind.JOIN, excerpt.joins), (_Kind.START, excerpt.starts), (_Kind.END, excerpt.ends)):
            chosen = stretch[kinds[stretch] == kind]
            moved[chosen] = place(_Edges(times[chosen], bounded[chosen], bounded[chosen + 2]))
    ordered = _in_order(moved, times, kinds == _Kind.FIXED, seconds)
    return [ordered[place].copy() for place in places]


def _in_a_row(words: Sequence[Floats], moves_words: Mask) -> tuple[Floats, Integers, list[slice]]:
    """The times and kinds of all edges, with a shared one only once, and where each word's are among them."""
    times: list[float] = []
    kinds: list[_Kind] = []
    places = []
    for word, moves in zip(words, moves_words):
        if times and word[0] <= times[-1]:
            kinds[-1] = _Kind.FIXED if kinds[-1] is _Kind.FIXED else _Kind.JOIN
        else:
            times.append(word[0])
            kinds.append(_Kind.START)
        first = len(times) - 1
        times.extend(word[1:])
        kinds.extend(itertools.repeat(_Kind.JOIN, len(word) - 2))
        kinds.append(_Kind.END)
        places.append(slice(first, len(times)))
        if not moves:
            kinds[first] = kinds[-1] = _Kind.FIXED
    return np.array(times), np.array(kinds), places


def _in_order(moved: Floats, before: Floats, is_fixed: NDArray[np.bool_], seconds: float) -> Floats:
    """Two edges that went to one landmark stand on both sides of it, so that no letter vanishes."""
    least_lengths = np.minimum(np.diff(before, prepend=before[0]), Landmarks.SHORTEST_UNIT_SECONDS)
    reserved = least_lengths.cumsum()
    # With those lengths taken off, the edges only have to be in order.
    fixed_slack = before - reserved
    lowest = np.maximum.accumulate(np.where(is_fixed, fixed_slack, 0))
    highest = np.minimum.accumulate(np.where(is_fixed, fixed_slack, seconds - reserved[-1])[::-1])[::-1]
    slack = (moved - reserved).clip(lowest, highest)
    pushed_later = np.maximum.accumulate(slack)
    pushed_earlier = np.minimum.accumulate(slack[::-1])[::-1]
    ordered: Floats = (pushed_later + pushed_earlier) / 2 + reserved
    return np.where(is_fixed, before, ordered)


class _Excerpt:
    """The spectrum around some edges. Its peak and its floor are its own, since a long recording's level changes."""

    def __init__(self, spectrum: FineSpectrum, earliest: float, latest: float) -> None:
        self._first_step = max(0, steps_in(earliest - Landmarks.MARGIN_SECONDS))
        bands = spectrum.decibels[self._first_step : steps_in(latest + Landmarks.MARGIN_SECONDS)].astype(np.float32)
        self._step_count = len(bands)
        bands -= bands.max()

        powers = (10 ** (bands / 10)).mean(axis=1)
        smoothing = steps_in(Landmarks.LEVEL_SECONDS)
        padded = np.pad(powers, smoothing // 2, "edge")
        self._level = 10 * np.log10(np.convolve(padded, np.ones(smoothing) / smoothing, "valid"))
        is_sounding = self._level > self._level.max() - Landmarks.DIGITAL_SILENCE_DB
        percentiles = [Landmarks.FLOOR_PERCENTILE, Landmarks.PEAK_PERCENTILE]
        self._floor, self._peak = np.percentile(self._level[is_sounding], percentiles)

        loud_band = np.percentile(bands[is_sounding], Landmarks.PEAK_PERCENTILE)
        np.maximum(bands, loud_band - Landmarks.RANGE_DB, out=bands)
        mean_band = bands.mean(axis=1, keepdims=True)
        self._rise = _changes(mean_band, steps_in(Landmarks.RISE_SECONDS)).ravel()
        shapes = bands - (1 - Landmarks.LEVEL_WEIGHT) * mean_band
        self._change = _changes(shapes, steps_in(Landmarks.CHANGE_SECONDS))
        self._running_sum = _running_sum(shapes)

    def joins(self, edges: _Edges) -> Floats:
        """To where the spectrum changes most, above all in the direction from the one sound to the other."""
        before = self._mean_shapes(np.maximum(edges.previous, edges.times - Landmarks.SOUND_SECONDS), edges.times)
        after = self._mean_shapes(edges.times, np.minimum(edges.following, edges.times + Landmarks.SOUND_SECONDS))
        directions = after - before
        directions /= _root_mean_square(directions)[:, None] + np.finfo(np.float32).tiny

        steps, log_weights = _prior(edges.times + Landmarks.JOIN_SHIFT_SECONDS, Landmarks.JOIN_SPREAD_SECONDS)
        changes = self._change[self._rows(steps)]
        along = np.einsum("ecb,eb->ec", changes, directions).clip(min=0) / changes.shape[2]
        share = Landmarks.DIRECTED_SHARE
        strengths = share * along + (1 - share) * _root_mean_square(changes)
        log_weights += Landmarks.JOIN_POWER * np.log(strengths + Landmarks.LEAST_CHANGE_DB)
        return _medians(steps, log_weights)

    def starts(self, edges: _Edges) -> Floats:
        """To where the level rises, and comes out of the pause's. In noise, only part of the way or not at all."""
        rule = Landmarks.START
        steps, log_weights = _prior(edges.times + Landmarks.START_SHIFT_SECONDS, rule.spread_seconds)
        rows = self._rows(steps)
        log_weights += rule.slope_power * np.log(self._rise[rows].clip(min=0) + Landmarks.LEAST_SLOPE_DB)
        log_weights -= rule.loudness_weight * self._loudness_before(rows, rule.below_peak_db, rule.above_floor_db)
        onsets = np.maximum(edges.previous, _medians(steps, log_weights))
        trust = np.interp(self._peak - self._floor, [Landmarks.NOISY_RANGE_DB, Landmarks.CLEAN_RANGE_DB], [0, 1])
        starts: Floats = edges.times + trust * (onsets - edges.times)
        return starts

    def ends(self, edges: _Edges) -> Floats:
        """To where the level falls, and sinks into the pause's."""
        rule = Landmarks.END
        steps, log_weights = _prior(edges.times, rule.spread_seconds)
        rows = self._rows(steps)
        log_weights += rule.slope_power * np.log((-self._rise[rows]).clip(min=0) + Landmarks.LEAST_SLOPE_DB)
        log_weights += rule.loudness_weight * self._loudness_before(rows, rule.below_peak_db, rule.above_floor_db)
        return np.minimum(edges.following, _medians(steps, log_weights))

    def _loudness_before(self, rows: Integers, below_peak_db: float, above_floor_db: float) -> Floats:
        """For each candidate, the loud steps less the quiet ones that come before it."""
        threshold = max(self._peak - below_peak_db, self._floor + above_floor_db)
        loudness = np.tanh((self._level[rows] - threshold) / Landmarks.SOFTNESS_DB)
        before: Floats = loudness.cumsum(axis=1) - loudness / 2
        return before

    def _rows(self, steps: Integers) -> Integers:
        return (steps - self._first_step).clip(0, self._step_count - 1)

    def _mean_shapes(self, starts: Floats, ends: Floats) -> _Decibels:
        """[spans, bands]. A span holds at least one step."""
        firsts = self._rows(_nearest_steps(starts))
        stops = np.maximum(firsts + 1, self._rows(_nearest_steps(ends)))
        sums = self._running_sum[stops] - self._running_sum[firsts]
        means: _Decibels = (sums / (stops - firsts)[:, None]).astype(np.float32)
        return means


def _nearest_steps(times: Floats) -> Integers:
    return np.rint(times / STEP_SECONDS).astype(np.int64)


def _running_sum(values: _Decibels) -> Floats:
    """Row i is the sum of the rows before i."""
    sums = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, dtype=np.float64, out=sums[1:])
    return sums


def _changes(values: _Decibels, width: int) -> _Decibels:
    """For each step, the mean of the `width` steps after it less that of those before it."""
    sums = _running_sum(np.pad(values, [(width, width), (0, 0)], "edge"))
    means = ((sums[width:] - sums[:-width]) / width).astype(np.float32)
    return means[width + 1 :] - means[: len(values)]


def _root_mean_square(spectra: _Decibels) -> _Decibels:
    result: _Decibels = np.sqrt(np.einsum("...b,...b->...", spectra, spectra) / spectra.shape[-1])
    return result


def _prior(centres: Floats, spread: float) -> tuple[Integers, Floats]:
    """The candidate steps [edges, candidates], and their log weights under a normal distribution."""
    reach = steps_in(Landmarks.REACH_SPREADS * spread)
    steps = _nearest_steps(centres)[:, None] + np.arange(-reach, reach + 1)
    distances = steps * STEP_SECONDS - centres[:, None]
    return steps, -0.5 * np.square(distances / spread)


def _medians(steps: Integers, log_weights: Floats) -> Floats:
    """In seconds. Each candidate's weight is spread evenly over its step."""
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    running = weights.cumsum(axis=1)
    half = running[:, -1] / 2
    middle = np.arange(len(steps)), (running < half[:, None]).sum(axis=1)
    overshoot = (running[middle] - half) / weights[middle]
    seconds: Floats = (steps[middle] + 0.5 - overshoot) * STEP_SECONDS
    return seconds
