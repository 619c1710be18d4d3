"""Decides which span of a recording's hypothesis stands for which span of its reference.

Plain edit distance fails with a partial reference, since `the` matches anywhere at the same cost. Pairing each span
with the nearest would hide the very errors that are to be measured. So a run of consecutive pairs pays for its offset
in time once, and then only for changes in that offset. A phrase thus stays together however late it was timed, and a
lone word goes to its nearest occurrence.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Hamming, Levenshtein

from segtrain.base.records import Span
from segtrain.text.alphabet import STRESS_DIGITS, plain
from segtrain.text.pronunciation import Pronouncer
from segtrain.text.tokens import fold

_LEAST_SIMILARITY = 0.6  # The share of its letters that another spelling of a word keeps.

Pair = tuple[int, int]
"""A position in the reference, and one in the hypothesis."""

# A pair gains the edits that it saves over a deletion and an insertion. Skipping is then free, which suits a band.
_MATCH_GAIN = 2.0
_SUBSTITUTION_GAIN = 1.0
_RUN_COST = 0.3  # Less than an edit, so an unbroken phrase wins a tie, but never beats a matching label.
_OFFSET_COST = 0.5  # Times log(1 + seconds): one edit at 6 s, and four at an hour.
_DRIFT_COST = 1.0  # Times the same. A run breaks at a change of 0.35 s, which is about an untimed word.

_MOST_CELLS = 20_000_000
_NARROWEST_BAND = 200

# Each cell keeps these flags for the traceback.
_ENDS_IN_PAIR = 1
_SKIPS_REFERENCE = 2
_CONTINUES_RUN = 4


@dataclass(frozen=True)
class Pairing:
    """One recording's two sides, each in the order of time, and the positions that pair."""

    reference: list[Span]
    hypothesis: list[Span]
    pairs: list[Pair]
    unlike: list[Pair] = field(default_factory=list)
    """The pairs whose labels differ."""


def pair_words(
    reference: Iterable[Span], hypothesis: Iterable[Span], pronouncer: Pronouncer, most_cells: int = _MOST_CELLS
) -> Pairing:
    """Pairs words by their order if that takes the fewest edits, or else by edit distance, without bare punctuation."""

    def key(label: str) -> str:
        return pronouncer.key(label).casefold().rstrip(":")

    expected = _Side(reference, key)
    found = _Side(hypothesis, key)
    if expected.spans and found.spans and not _pairs_by_order(expected, found):
        expected = _Side(_without_punctuation(expected.spans, pronouncer), key)
        found = _Side(_without_punctuation(found.spans, pronouncer), key)
    if _pairs_by_order(expected, found):
        pairs = [(position, position) for position in range(len(expected.spans))]
    else:
        alike = _spelt_alike(_edit_path(expected, found, most_cells), expected, found)
        pairs = _with_even_gaps(alike, expected, found)
    unlike = [(row, column) for row, column in pairs if expected.keys[row] != found.keys[column]]
    return Pairing(expected.spans, found.spans, pairs, unlike)


def _without_punctuation(words: list[Span], pronouncer: Pronouncer) -> list[Span]:
    """Drops bare punctuation, unless there is nothing else. Such marks stand for words, and must count as misses."""
    return [word for word in words if pronouncer.is_word(word.label)] or words


def pair_units(reference: Iterable[Span], hypothesis: Iterable[Span]) -> Pairing:
    """Pairs letters or phones with equal labels. Order is not enough: as many letters as phones need not correspond."""
    expected = _Side(reference, _unit_key)
    found = _Side(hypothesis, _unit_key)

    def matches(pairs: list[Pair]) -> list[Pair]:
        return [(row, column) for row, column in pairs if expected.keys[row] == found.keys[column]]

    path = [] if expected.keys == found.keys else matches(_edit_path(expected, found, _MOST_CELLS))
    return Pairing(expected.spans, found.spans, matches(_with_even_gaps(path, expected, found)))


def _unit_key(label: str) -> str:
    return plain(fold(label)).rstrip(STRESS_DIGITS) or label


class _Side:
    """The reference or the hypothesis: its spans in the order of time, and the keys by which they are compared."""

    def __init__(self, spans: Iterable[Span], key: Callable[[str], str]) -> None:
        self.spans = sorted(spans, key=lambda span: (span.start, span.end))
        key_of = {label: key(label) for label in {span.label for span in self.spans}}
        self.keys = [key_of[span.label] for span in self.spans]
        self.hashes = np.array([hash(key) for key in self.keys])  # numpy compares these faster than strings.
        self.times = np.maximum.accumulate([span.middle for span in self.spans])  # Overlaps can make middles fall.


def _pairs_by_order(expected: _Side, found: _Side) -> bool:
    """Whether both sides are as long, and no script with insertions and deletions is shorter than substituting."""
    if len(expected.keys) != len(found.keys):
        return False
    substitutions = Hamming.distance(expected.keys, found.keys)
    return Levenshtein.distance(expected.keys, found.keys, score_cutoff=substitutions) == substitutions


def _spelt_alike(path: Sequence[Pair], expected: _Side, found: _Side) -> list[Pair]:
    """Keeps the pairs that are spelt alike. Time alone may have chosen the others, which would flatter the score."""

    def is_alike(row: int, column: int) -> bool:
        return Levenshtein.normalized_similarity(expected.keys[row], found.keys[column]) >= _LEAST_SIMILARITY

    taken = {column for _, column in path}
    alike = []
    for row, column in path:
        # The path may have substituted an extra word, and passed over the other spelling beside it.
        free = [near for near in (column - 1, column + 1) if 0 <= near < len(found.keys) and near not in taken]
        for candidate in (column, *free):
            if is_alike(row, candidate):
                alike.append((row, candidate))
                taken.add(candidate)
                break
    return alike


def _with_even_gaps(pairs: Sequence[Pair], expected: _Side, found: _Side) -> list[Pair]:
    """Also pairs the spans between two pairs, or between a pair and an end, where both sides have as many."""
    before_all = (-1, -1)
    after_all = (len(expected.spans), len(found.spans))
    filled = list(pairs)
    for (row, column), (next_row, next_column) in itertools.pairwise([before_all, *pairs, after_all]):
        if next_row - row == next_column - column:
            filled += zip(range(row + 1, next_row), range(column + 1, next_column))
    return sorted(filled)


def _edit_path(reference: _Side, hypothesis: _Side, most_cells: int) -> list[Pair]:
    """Finds the matches and substitutions, in order. It searches a band of about `most_cells` cells, a byte each."""
    rows = len(reference.keys)
    columns = len(hypothesis.keys)
    if not rows or not columns:
        return []
    width = min(columns, max(_NARROWEST_BAND, most_cells // rows))
    # A partial reference is found by its times, and a hypothesis that is minutes off by its labels.
    guides = [np.searchsorted(hypothesis.times, reference.times)]
    if width < columns:
        guides.append(_levenshtein_guide(reference, hypothesis))
    paths = []
    for guide in guides:
        band_starts = np.clip(guide - width // 2, 0, columns - width)
        paths.append(_best_in_band(reference, hypothesis, band_starts.tolist(), width))
    _, pairs = max(paths, key=lambda path: path[0])
    return pairs


def _levenshtein_guide(reference: _Side, hypothesis: _Side) -> NDArray[np.int64]:
    """Gives, for each reference position, the hypothesis's position on a shortest edit script."""
    guide = np.zeros(len(reference.keys), dtype=np.int64)
    for block in Levenshtein.opcodes(reference.keys, hypothesis.keys):
        positions = block.dest_start + np.arange(block.src_end - block.src_start)
        guide[block.src_start : block.src_end] = np.minimum(positions, block.dest_end)
    return guide


def _best_in_band(reference: _Side, hypothesis: _Side, band_starts: list[int], width: int) -> tuple[float, list[Pair]]:
    """Gives the best gain and its pairs. Each reference position pairs within `width` of its band's start."""
    flags = np.zeros((len(band_starts), width), dtype=np.uint8)
    # Entry k of these is about the hypothesis's first k spans. A row updates only the entries of its band.
    best = np.zeros(len(hypothesis.keys) + 1)
    ending_in_pair = np.full_like(best, -np.inf)
    last_offsets = np.zeros_like(best)
    reached = 0
    for row, start in enumerate(band_starts):
        band = slice(start, start + width)
        after = slice(start + 1, start + width + 1)
        best[reached : after.stop] = best[reached]
        reached = band.stop

        offsets = hypothesis.times[band] - reference.times[row]
        opening = best[band] - _RUN_COST - _OFFSET_COST * np.log1p(np.abs(offsets))
        continuing = ending_in_pair[band] - _DRIFT_COST * np.log1p(np.abs(offsets - last_offsets[band]))
        gains = np.where(hypothesis.hashes[band] == reference.hashes[row], _MATCH_GAIN, _SUBSTITUTION_GAIN)
        paired = np.maximum(opening, continuing) + gains
        row_best = np.maximum(best[after], np.maximum.accumulate(paired))

        flags[row] = (
            _ENDS_IN_PAIR * (row_best == paired)
            + _SKIPS_REFERENCE * (row_best == best[after])
            + _CONTINUES_RUN * (continuing >= opening)
        )
        best[after] = row_best
        ending_in_pair[start] = -np.inf
        ending_in_pair[after] = paired
        last_offsets[after] = offsets
    return float(best[reached]), _trace_back(flags, band_starts)


def _trace_back(flags: NDArray[np.uint8], band_starts: list[int]) -> list[Pair]:
    width = flags.shape[1]
    pairs = []
    column = band_starts[-1] + width - 1
    is_in_run = False
    for row in reversed(range(len(band_starts))):
        start = band_starts[row]
        column = min(column, start + width - 1)
        if column < start:
            continue
        if not is_in_run:
            while not flags[row, column - start] & (_ENDS_IN_PAIR | _SKIPS_REFERENCE):
                column -= 1
            if not flags[row, column - start] & _ENDS_IN_PAIR:
                continue
        pairs.append((row, column))
        is_in_run = bool(flags[row, column - start] & _CONTINUES_RUN)
        column -= 1
    return pairs[::-1]
