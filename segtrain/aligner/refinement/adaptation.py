"""Boundary adaptation: moves word edges to where one user puts them. training/adaptation.py learns that.

A log-linear model scores the candidate times around each edge by the spectrum there, and by their distance beside the
lengths of the units nearby. Its weights are a sum of shared ones, those of the edge's kind, and those of the two units
that meet and of their manners of articulation. With all of them zero, an edge stays where it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from segtrain.aligner.refinement.edges import SHORTEST_UNIT_SECONDS, median_candidates, outer_edges
from segtrain.audio.fine_spectrum import STEP_SECONDS, FineSpectrum, steps_in
from segtrain.base.arrays import Floats, Integers
from segtrain.text.alphabet import Alphabet, Spelling

_EDGES_AT_ONCE = 256

# By the first letter of a unit's Latin form. A unit that was seldom corrected learns from others of its manner.
_MANNERS = {"vowel": "aeiouy", "sonorant": "jlmnrw", "stop": "bcdgkpqt", "fricative": "fhsvxz"}
_MANNER_NUMBERS = {letter: number for number, letters in enumerate(_MANNERS.values(), 1) for letter in letters}
_MANNER_COUNT = len(_MANNERS) + 1  # 0 is for a pause, or a unit without a Latin form.

# The rows of the weights. Manners and units each have rows for before an edge, and then rows for after one.
SHARED = 0
JOIN, START, END = 1, 2, 3
_FIRST_MANNER_ROW = 4
_FIRST_PAIR_ROW = _FIRST_MANNER_ROW + 2 * _MANNER_COUNT
_FIRST_UNIT_ROW = _FIRST_PAIR_ROW + _MANNER_COUNT**2
_ROWS_AN_EDGE = 7

# Stored weights depend on all of these.
REACH_SECONDS = 0.12
_STRIDE = 2  # Steps of the fine spectrum, from one candidate to the next.
_PRIOR_SECONDS = 0.012  # How far an edge strays before anything is learnt, on average.
_CHANGE_SECONDS = (0.01, 0.025)  # On each side of a candidate.
_LOW_BANDS = slice(None, 5)  # Voicing, up to about 700 Hz.
_HIGH_BANDS = slice(13, None)  # Frication, from about 2.7 kHz.
_RANGE_DB = 50
_USUAL_UNIT_SECONDS = 0.07

_REACH = steps_in(REACH_SECONDS)
_CANDIDATE_STEPS = np.arange(-_REACH, _REACH + 1, _STRIDE)
SHIFTS = _CANDIDATE_STEPS * STEP_SECONDS
"""Of the candidates from the old edge, in seconds."""


class WordEdges(NamedTuple):
    """The starts and ends of an utterance's words that can move, with one that two words share only once."""

    times: Floats
    rows: Integers
    """[edges, 7]: the rows whose weights add up for each."""
    unit_seconds: Floats
    """[edges, 4]: how long the two units or pauses before each last, and the two after it."""
    numbers: Integers
    """[words, 2]: which of them each start and end is, or -1 if the audio was cut there."""


@dataclass
class BoundaryAdaptation:
    """What corrections have taught, as a model stores it."""

    alphabet: Alphabet
    weights: Floats
    """[rows, features]"""

    def placed(
        self, words: Sequence[Floats], spellings: Sequence[Spelling], spectrum: FineSpectrum, seconds: float
    ) -> Floats:
        """From the times around each word's units to its start and end as the user would put them, [words, 2]."""
        edges = word_edges(words, spellings, self.alphabet, seconds)
        shifts = np.zeros(len(edges.times) + 1)  # The last is for the edges that cannot move.
        for first in range(0, len(edges.times), _EDGES_AT_ONCE):
            some = slice(first, min(first + _EDGES_AT_ONCE, len(edges.times)))
            features = candidate_features(spectrum, edges.times[some], edges.unit_seconds[some])
            shifts[some] = median_shifts(log_scores(self.weights, edges.rows[some], features))
        # No edge takes more than half of a word or pause, so their order stays.
        times = outer_edges(words).ravel()
        spare = (np.diff(times, prepend=0, append=seconds) - SHORTEST_UNIT_SECONDS).clip(min=0) / 2
        numbers = edges.numbers.ravel()
        earlier, later = spare[:-1].copy(), spare[1:].copy()
        is_shared = numbers[:-1] == numbers[1:]
        earlier[1:][is_shared] = earlier[:-1][is_shared]
        later[:-1][is_shared] = later[1:][is_shared]
        return (times + shifts[numbers].clip(-earlier, later)).reshape(-1, 2)


def row_count(alphabet: Alphabet) -> int:
    """The rows of the weights. Each side of an edge has one more, for a pause or a unit that the model lacks."""
    return _FIRST_UNIT_ROW + 2 * (len(alphabet) + 1)


def word_edges(words: Sequence[Floats], spellings: Sequence[Spelling], alphabet: Alphabet, seconds: float) -> WordEdges:
    """Lists the edges that can move, with the rows of the weights that each takes."""
    outer = outer_edges(words)
    times: list[float] = []
    rows = []
    numbers = np.full(outer.shape, -1)

    def add(time: float, kind: int, before: str | None, after: str | None) -> int:
        if not 0 < time < seconds:
            return -1
        times.append(time)
        rows.append((SHARED, kind, *_rows_of_units(before, after, alphabet)))
        return len(times) - 1

    for word, ((start, end), spelling) in enumerate(zip(outer.tolist(), spellings)):
        if word and outer[word - 1, 1] == start:
            numbers[word, 0] = numbers[word - 1, 1]
        else:
            numbers[word, 0] = add(start, START, None, spelling[0])
        if word + 1 < len(outer) and outer[word + 1, 0] == end:
            numbers[word, 1] = add(end, JOIN, spelling[-1], spellings[word + 1][0])
        else:
            numbers[word, 1] = add(end, END, spelling[-1], None)
    all_times = np.unique(np.concatenate([[0, seconds], *words]))
    places = np.searchsorted(all_times, times)
    unit_seconds = np.diff(all_times).take(places[:, None] + np.arange(-2, 2), mode="clip")
    return WordEdges(np.array(times), np.array(rows, np.int64).reshape(-1, _ROWS_AN_EDGE), unit_seconds, numbers)


def _rows_of_units(before: str | None, after: str | None, alphabet: Alphabet) -> list[int]:
    """The rows for the manners on each side of an edge, for their pair, and for the two units. None is a pause."""
    manners, unit_rows = [], []
    for side, unit in enumerate((before, after)):
        letters = anyascii(unit or "").lower()
        manners.append(next((_MANNER_NUMBERS[letter] for letter in letters if letter in _MANNER_NUMBERS), 0))
        number = None if unit is None else alphabet.number(unit)
        unit_rows.append(_FIRST_UNIT_ROW + side * (len(alphabet) + 1) + (len(alphabet) if number is None else number))
    first, second = manners
    pair_row = _FIRST_PAIR_ROW + first * _MANNER_COUNT + second
    return [_FIRST_MANNER_ROW + first, _FIRST_MANNER_ROW + _MANNER_COUNT + second, pair_row, *unit_rows]


def candidate_features(spectrum: FineSpectrum, times: Floats, unit_seconds: Floats) -> NDArray[np.float32]:
    """Describes the candidates around these times, as [edges, candidates, features].

    All weights have one penalty, so a feature's scale says how far it is trusted.
    """
    features = [*_spectral_features(spectrum, times), *_distance_features(unit_seconds)]
    return np.stack(np.broadcast_arrays(*features), axis=2).astype(np.float32)


def _distance_features(unit_seconds: Floats) -> list[Floats]:
    """A unit that is far longer than usual has probably taken time from its neighbour."""
    lengths = unit_seconds.clip(SHORTEST_UNIT_SECONDS, 1).T[:, :, None]
    _, before, after, _ = lengths
    distances = SHIFTS / (2 * _PRIOR_SECONDS)
    stretching = np.log(lengths / _USUAL_UNIT_SECONDS).clip(-1.5, 1.5)
    share_of_unit = np.maximum(-SHIFTS / before, SHIFTS / after).clip(max=2)
    heavy_tail = 2 * np.log1p(np.abs(distances))  # In noise, most edges are near and some are far off.
    return [np.abs(distances), heavy_tail, 0.5 * distances, *(0.4 * distances * stretching), share_of_unit]


def _spectral_features(spectrum: FineSpectrum, times: Floats) -> list[Floats]:
    """The change of shape, rise and fall over each width. Over the last, also two bands' changes and the level."""
    widths = [steps_in(seconds) for seconds in _CHANGE_SECONDS]
    margin = _REACH + max(widths)
    steps = np.rint(times / STEP_SECONDS).astype(np.int64)[:, None] + np.arange(-margin, margin + 1)
    bands = spectrum.decibels[steps.clip(0, len(spectrum.decibels) - 1)].astype(np.float32)
    bands -= bands.max(axis=(1, 2), keepdims=True)
    np.maximum(bands, -_RANGE_DB, out=bands)
    sums = np.pad(bands.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    centres = margin + _CANDIDATE_STEPS

    features = []
    for width in widths:
        before = (sums[:, centres] - sums[:, centres - width]) / width
        after = (sums[:, centres + 1 + width] - sums[:, centres + 1]) / width
        change = after - before
        rise = change.mean(axis=2)
        features += [np.log1p(change.std(axis=2)), np.log1p(rise.clip(min=0)), np.log1p(-rise.clip(max=0))]
    for chosen in (_LOW_BANDS, _HIGH_BANDS):
        features.append(np.arcsinh(change[..., chosen].mean(axis=2) / 3))
    level = (before + after).mean(axis=2) / 2
    return [*features, level / 10]


def log_scores(weights: Floats, rows: Integers, features: NDArray[np.float32]) -> Floats:
    """Scores each edge's candidates, [edges, candidates]. They are not normalised."""
    return np.einsum("ecf,ef->ec", features, weights[rows].sum(axis=1)) - np.abs(SHIFTS) / _PRIOR_SECONDS


def median_shifts(scores: Floats) -> Floats:
    """How far each edge moves, in seconds. A candidate's weight is spread evenly over its stride."""
    middles, overshoots = median_candidates(scores)
    return SHIFTS[middles] + (0.5 - overshoots) * _STRIDE * STEP_SECONDS
