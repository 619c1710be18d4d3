"""Decides which span of a recording's hypothesis stands for which span of its reference."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from rapidfuzz.distance import Hamming, Levenshtein

from segtrain.base.records import Span
from segtrain.evaluation.edit_path import MOST_CELLS, Pair, Timed, edit_path
from segtrain.text.alphabet import STRESS_DIGITS, plain
from segtrain.text.pronunciation import Pronouncer
from segtrain.text.tokens import fold

_LEAST_SIMILARITY = 0.6  # The share of its letters that another spelling of a word keeps.


@dataclass(frozen=True)
class Pairing:
    """One recording's two sides, each in the order of time, and the positions that pair."""

    reference: list[Span]
    hypothesis: list[Span]
    pairs: list[Pair]
    unlike: list[Pair] = field(default_factory=list)
    """The pairs whose labels differ."""


def pair_words(
    reference: Iterable[Span], hypothesis: Iterable[Span], pronouncer: Pronouncer, most_cells: int = MOST_CELLS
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

    path = [] if expected.keys == found.keys else matches(_edit_path(expected, found, MOST_CELLS))
    return Pairing(expected.spans, found.spans, matches(_with_even_gaps(path, expected, found)))


def _unit_key(label: str) -> str:
    return plain(fold(label)).rstrip(STRESS_DIGITS) or label


class _Side:
    """The reference or the hypothesis: its spans in the order of time, and the keys by which they are compared."""

    def __init__(self, spans: Iterable[Span], key: Callable[[str], str]) -> None:
        self.spans = sorted(spans, key=lambda span: (span.start, span.end))
        key_of = {label: key(label) for label in {span.label for span in self.spans}}
        self.keys = [key_of[span.label] for span in self.spans]

    def timed(self, numbers: dict[str, int]) -> Timed:
        labels = np.array([numbers[key] for key in self.keys], dtype=np.int64)
        middles = np.array([span.middle for span in self.spans], dtype=np.float64)
        return Timed(labels, np.maximum.accumulate(middles))  # Where speakers overlap, middles may fall.


def _pairs_by_order(expected: _Side, found: _Side) -> bool:
    """Whether both sides are as long, and no script with insertions and deletions is shorter than substituting."""
    if len(expected.keys) != len(found.keys):
        return False
    substitutions = Hamming.distance(expected.keys, found.keys)
    return Levenshtein.distance(expected.keys, found.keys, score_cutoff=substitutions) == substitutions


def _edit_path(expected: _Side, found: _Side, most_cells: int) -> list[Pair]:
    numbers = {key: number for number, key in enumerate(dict.fromkeys(expected.keys + found.keys))}
    return edit_path(expected.timed(numbers), found.timed(numbers), most_cells)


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
