"""Which letters or phones belong to which word."""

import bisect
from collections.abc import Sequence

from segtrain.alignments.records import Aligned
from segtrain.base.records import Span


def units_by_word(aligned: Aligned) -> list[list[Span]]:
    """They fill their word. In Praat, a word's edge may have been moved without that of its letter."""
    words = aligned.alignment.words
    units = aligned.alignment.units
    layout = aligned.alignment
    if aligned.unedited and aligned.unedited.units == units and len(aligned.unedited.words) == len(words):
        layout = aligned.unedited
    groups: list[list[Span]] = [[] for _ in words]
    starts = [word.start for word in layout.words]
    for unit in units if words else ():
        following = bisect.bisect(starts, unit.middle)
        neighbours = range(max(0, following - 1), min(following + 1, len(words)))
        nearest = min(neighbours, key=lambda number: _distance(layout.words[number], unit.middle))
        groups[nearest].append(unit)
    return [_filling(word, group) if group else [] for word, group in zip(words, groups)]


def _distance(word: Span, time: float) -> float:
    """Negative inside it."""
    return max(word.start - time, time - word.end)


def _filling(word: Span, units: Sequence[Span]) -> list[Span]:
    """The inner edges stay if the word still holds them, and otherwise keep their proportions."""
    starts = [unit.start for unit in units]
    ends = [unit.end for unit in units]
    if ends[0] <= word.start or word.end <= starts[-1]:
        first = starts[0]
        scale = (word.end - word.start) / ((ends[-1] - first) or 1)
        starts = [round(word.start + scale * (time - first), 6) for time in starts]
        ends = [round(word.start + scale * (time - first), 6) for time in ends]
    starts[0] = word.start
    ends[-1] = word.end
    return [Span(unit.label, start, end, unit.confidence) for unit, start, end in zip(units, starts, ends)]
