"""What becomes of a long recording's untranscribed stretches: a user types lines into them, or dismisses them.

Both are stored in the TextGrid alone. The records keep the stretches as the model found them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from segtrain.alignments.marks import AddedLine
from segtrain.alignments.records import Aligned, UtteranceRecord
from segtrain.base.records import Interval

_MARGIN_SECONDS = 0.1  # The frames at a word's edges need some audio around them.
_MILLISECOND = 0.001

_Line = TypeVar("_Line", UtteranceRecord, Aligned)


def blank_line(line: AddedLine, records: Sequence[UtteranceRecord], seconds: float) -> UtteranceRecord:
    """The record that an added line's words go into. It has the id of its stretch, and the source of its neighbour."""
    neighbour = _nearest(records, line.stretch_start)
    stretch = neighbour.stretch_beside(Interval(line.stretch_start, line.extent.end))
    blank = replace(stretch, status="ok", confidence=1.0, reason="", speaker=line.speaker, added_at=line.stretch_start)
    return around(blank, line.extent, seconds)


def around(added: UtteranceRecord, words: Interval, seconds: float) -> UtteranceRecord:
    """An added line reaches as far as its words, in a recording of that length."""
    start = max(0.0, words.start - _MARGIN_SECONDS)
    return replace(added, start=round(start, 3), end=round(min(seconds, words.end + _MARGIN_SECONDS), 3))


def as_items(lines: Sequence[UtteranceRecord], dismissed: Sequence[Interval]) -> list[UtteranceRecord]:
    """The stretches for an editor to list, with the speaker of the line beside them. Checked ones need no more work.

    One that the words of a neighbour have filled is checked, so that every id of the unedited records still opens.
    """
    taken_ids = {line.id for line in lines}
    items: dict[str, UtteranceRecord] = {}
    for line in lines:
        for is_checked, extents in ((True, line.unexplained), (False, line.open_stretches)):
            items |= {item.id: item for item in (_item(line, extent, is_checked) for extent in extents)}
    for extent in dismissed:
        item = _item(_nearest(lines, extent.start), extent, is_checked=True)
        items[item.id] = item
    return [item for item in items.values() if item.id not in taken_ids]


def _item(neighbour: UtteranceRecord, extent: Interval, is_checked: bool) -> UtteranceRecord:
    item = replace(neighbour.stretch_beside(extent), speaker=neighbour.speaker, is_checked=is_checked)
    return replace(item, status="ok", reason="") if is_checked else item


def _nearest(records: Sequence[UtteranceRecord], time: float) -> UtteranceRecord:
    return min(records, key=lambda record: max(record.start - time, time - record.end))


def with_covered(lines: Sequence[_Line], dismissed: Iterable[Interval]) -> list[_Line]:
    """Tells the lines of a recording how much of the stretches beside them is no longer untranscribed."""
    covered = list(dismissed)
    for line in lines:
        if line.added_at is not None:
            # Ids are made of starts, so what remains before the line must not start where its stretch did.
            covered += [line.extent, Interval(line.added_at, round(line.added_at + _MILLISECOND, 3))]
    return [replace(line, covered=tuple(sorted(covered))) if line.unexplained else line for line in lines]
