"""Stretches of speech that the transcript lacks. Stored records and messages call them unexplained."""

from collections.abc import Sequence

from segtrain.base.formatting import first_few
from segtrain.base.records import Interval, Span

_LONG_SECONDS = 10
_NAMED_STRETCHES = 10
_SHORTEST_REMAINDER_SECONDS = 1.5  # As long as a stretch must be for the aligner to name it.


def unexplained_reason(stretches: Sequence[Interval], most: int = _NAMED_STRETCHES) -> str:
    """The reason for doubt that names these stretches."""
    places = [f"from {stretch.start:.1f} to {stretch.end:.1f} s" for stretch in stretches]
    return f"unexplained speech {first_few(places, most)}"


def long_ones(stretches: Sequence[Interval]) -> list[Interval]:
    """The stretches that are worth a warning."""
    return [stretch for stretch in stretches if stretch.end - stretch.start >= _LONG_SECONDS]


def still_untranscribed(
    stretches: Sequence[Interval], words: Sequence[Span], covered: Sequence[Interval]
) -> list[Interval]:
    """What remains of the stretches beside a line, once its own words and the `covered` times are taken away.

    A stretch is gone when words of that line span half of it. `covered` is in the order of time.
    """
    remaining = []
    for stretch in stretches:
        typed = [word for word in words if stretch.start <= word.middle <= stretch.end]
        if not typed or typed[-1].end - typed[0].start < (stretch.end - stretch.start) / 2:
            remaining += _remainders(stretch, covered)
    return remaining


def _remainders(stretch: Interval, covered: Sequence[Interval]) -> list[Interval]:
    inside = [one for one in covered if one.start < stretch.end and stretch.start < one.end]
    if not inside:
        return [stretch]
    remainders = []
    start = stretch.start
    for one in inside:
        remainders.append(Interval(start, one.start))
        start = max(start, one.end)
    remainders.append(Interval(start, stretch.end))
    return [rest for rest in remainders if rest.end - rest.start >= _SHORTEST_REMAINDER_SECONDS]
