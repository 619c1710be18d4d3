"""The time that a line's words may take on its speaker's tier, where no two words can overlap.

A line that is never said, such as a translation, has a millisecond for each word. It gives way to the lines beside it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from segtrain.alignments.edits.in_textgrid import as_edit_of
from segtrain.alignments.edits.marks import spoken_span
from segtrain.alignments.edits.mismatches import without_overlaps
from segtrain.base.alignment import Alignment
from segtrain.base.records import MILLISECOND, Interval, Span


class Room:
    """Around one item, among the `others` of its speaker, in a recording of that many `seconds`."""

    def __init__(self, item: Alignment, others: Sequence[Alignment], seconds: float) -> None:
        middle = spoken_span(item).middle
        said = [spoken_span(other) for other in others if other.words and not other.is_all_unsaid]
        self._start = max((other.end for other in said if other.middle < middle), default=0.0)
        self._end = min((other.start for other in said if other.middle >= middle), default=math.inf)
        unsaid = sorted((other for other in others if other.is_all_unsaid), key=lambda line: line.words[0].start)
        self._before = [line for line in unsaid if self._start < spoken_span(line).middle < middle]
        self._after = [line for line in unsaid if middle <= spoken_span(line).middle < self._end]
        if self._after:
            self._end = min(self._end, max(int(1000 * seconds) / 1000, self._after[-1].words[-1].end))

    @property
    def extent(self) -> Interval:
        """Between the lines that are said, less the milliseconds of those that are not."""
        before, after = (MILLISECOND * sum(len(line.words) for line in side) for side in (self._before, self._after))
        start = round(self._start + before, 6) if before else self._start
        return Interval(start, round(self._end - after, 6) if after else self._end)

    def giving_way_to(self, words: Sequence[Span]) -> list[Alignment]:
        """The unsaid lines that move when the item gets these words, as they are afterwards."""
        if not words:
            return []
        before = _moved_into(self._before, Interval(self._start, words[0].start))
        return [*before, *_moved_into(self._after, Interval(words[-1].end, self._end))]


def _moved_into(lines: Sequence[Alignment], room: Interval) -> Iterator[Alignment]:
    """Each stays as near to the model's place as it can, so that it comes back when the change is undone."""
    all_words = iter(without_overlaps([word for line in lines for word in _at_models_place(line)], room))
    for line in lines:
        unedited = line.unedited or line
        words = list(itertools.islice(all_words, len(line.words)))
        if [word.start for word in words] != [word.start for word in line.words]:
            moved = unedited.said_by(line.speaker).with_spans(words, line.units)
            yield as_edit_of(unedited, replace(moved, is_checked=line.is_checked))


def _at_models_place(line: Alignment) -> list[Span]:
    unedited = line.unedited or line
    return unedited.words if unedited.is_all_unsaid and unedited.labels == line.labels else line.words
