"""Groups an utterance's mismatches into the places that the editor and the report show, and that a user settles."""

import bisect
import itertools
from collections.abc import Iterator
from typing import Any, Final, Literal, NamedTuple

from segtrain.base.alignment import Alignment
from segtrain.base.records import UNSAID, UNWRITTEN

PlaceKind = Literal["unsaid", "unwritten", "wrong"]
WRONG: Final = "wrong"
"""Unsaid words with unwritten speech in their place."""

_LONGEST_LABEL = 60


class Place(NamedTuple):
    """A run of unsaid words, a stretch of unwritten speech, or both. Its times are the speech's, if it has any."""

    kind: PlaceKind
    start: float
    end: float
    first: int
    stop: int
    """Its tokens are `words[first:stop]`. Unwritten speech has none, and its words belong before `first`."""


def places_of(record: Alignment) -> list[Place]:
    """In the order of the text."""
    if not record.mismatches:
        return []
    middles = [word.middle for word in record.words]
    speech = []
    for _, start, end, _ in record.unwritten:
        position = bisect.bisect(middles, (start + end) / 2)
        speech.append(Place(UNWRITTEN, start, end, position, position))
    places = []
    for gap, first, stop in _unsaid_runs(record):
        if in_gap := [one for one in speech if gap.start <= one.first <= gap.stop]:
            places.append(Place(WRONG, in_gap[0].start, in_gap[-1].end, first, stop))
            speech = [one for one in speech if one not in in_gap]
        else:
            places.append(Place(UNSAID, record.words[first].start, record.words[stop - 1].end, first, stop))
    return sorted([*places, *speech], key=lambda place: (place.first, place.start))


def _unsaid_runs(record: Alignment) -> Iterator[tuple[range, int, int]]:
    """The tokens between two that sound, and where the unsaid ones among them begin and stop.

    Bare punctuation does not part a run. In a line that is never said, it belongs to the run.
    """
    unsaid = record.unsaid
    is_silent = [number in unsaid or word.lasts_a_millisecond for number, word in enumerate(record.words)]
    for _, group in itertools.groupby(range(len(is_silent)), is_silent.__getitem__):
        numbers = list(group)
        if run := [number for number in numbers if number in unsaid]:
            run = numbers if all(is_silent) else run
            yield range(numbers[0], numbers[-1] + 1), run[0], run[-1] + 1


def place_message(place: Place, record: Alignment) -> dict[str, Any]:
    """As a page's scripts get it, with the label of its marker."""
    label = " ".join(word.label for word in record.words[place.first : place.stop]) or "no transcript"
    return place._asdict() | {"label": label[:_LONGEST_LABEL] + "…" * (len(label) > _LONGEST_LABEL)}
