"""What becomes of a long recording's untranscribed stretches: a user types lines into them, or dismisses them.

Both are stored in the TextGrid alone. The records keep the stretches as the model found them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from segtrain.base.alignment import Alignment, distance
from segtrain.base.ids import inner_id
from segtrain.base.records import MILLISECOND, UNWRITTEN, Interval, Mismatch, Span
from segtrain.base.untranscribed import unexplained_reason

_MARGIN_SECONDS = 0.1  # The frames at a word's edges need some audio around them.


def open_stretches_of(line: Alignment) -> list[Alignment]:
    """A record for each untranscribed stretch beside a line, for listing and showing. They are not stored."""
    return [_stretch_beside(line, stretch) for stretch in line.open_stretches]


def _stretch_beside(line: Alignment, stretch: Interval) -> Alignment:
    return Alignment(
        {name: [] for name in line.tiers},
        confidence=0.0,
        reason=unexplained_reason([stretch]),
        mismatches=(Mismatch(UNWRITTEN, *stretch),),
        id=inner_id(line.parent.id if line.parent else line.recording, "untranscribed", stretch.start),
        recording=line.recording,
        start=stretch.start,
        end=stretch.end,
        parent=line.parent,
        source=line.source,
        audio=line.audio,
        channel=line.channel,
        audio_checksum=line.audio_checksum,
        annotation=line.annotation,
    )


def blank_line(added_at: float, speaker: str, words: Span, records: Sequence[Alignment], seconds: float) -> Alignment:
    """The record that an added line's words go into. It has the id of its stretch, and the source of its neighbour."""
    stretch = _stretch_beside(_nearest(records, added_at), Interval(added_at, words.end))
    blank = replace(stretch, confidence=1.0, reason="", mismatches=(), speaker=speaker, added_at=added_at)
    return around(blank, words, seconds)


def around(added: Alignment, words: Span, seconds: float) -> Alignment:
    """An added line reaches as far as its words, in a recording of that length."""
    start = max(0.0, words.start - _MARGIN_SECONDS)
    return replace(added, start=round(start, 3), end=round(min(seconds, words.end + _MARGIN_SECONDS), 3))


def as_items(lines: Sequence[Alignment], dismissed: Sequence[Interval]) -> list[Alignment]:
    """The stretches for an editor to list, with the speaker of the line beside them. Checked ones need no more work.

    One that the words of a neighbour have filled is checked, so that every id of the unedited records still opens.
    """
    found = []
    for line in lines:
        found += [(line, extent, True) for extent in line.unexplained]
        found += [(line, extent, False) for extent in line.open_stretches]
    for extent in dismissed:
        middle = (extent.start + extent.end) / 2
        is_inside_a_line = any(distance(line, middle) < 0 for line in lines if not line.is_added)
        if not is_inside_a_line:  # There it settles one of the line's mismatches.
            found.append((_nearest(lines, extent.start), extent, True))
    items = {}
    for neighbour, extent, is_checked in found:
        item = replace(_stretch_beside(neighbour, extent), speaker=neighbour.speaker, is_checked=is_checked)
        items[item.id] = replace(item, reason="", mismatches=()) if is_checked else item
    taken_ids = {line.id for line in lines}
    return [item for item in items.values() if item.id not in taken_ids]


def _nearest(records: Sequence[Alignment], time: float) -> Alignment:
    return min(records, key=lambda record: distance(record, time))


def with_covered(lines: Sequence[Alignment], dismissed: Iterable[Interval]) -> list[Alignment]:
    """Tells the lines of a recording how much of the stretches beside them is no longer untranscribed."""
    covered = list(dismissed)
    for line in lines:
        if line.added_at is not None:
            # Ids are made of starts, so what remains before the line must not start where its stretch did.
            covered += [line.extent, Interval(line.added_at, round(line.added_at + MILLISECOND, 3))]
    return [replace(line, covered=tuple(sorted(covered))) if line.unexplained else line for line in lines]
