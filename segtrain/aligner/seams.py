"""Closes the false pauses at the seams of a recording, where one utterance ends as its speaker's next begins.

Each is aligned alone, so neither knows that the speech goes on.
"""

from dataclasses import replace

from segtrain.aligner.parameters import Edges
from segtrain.base.alignment import Alignment
from segtrain.base.records import Utterance

_TOUCHING_SECONDS = 0.001


def touch(earlier: Utterance, later: Utterance) -> bool:
    return earlier.end is not None and abs(later.start - earlier.end) < _TOUCHING_SECONDS


def close_seam(earlier: Alignment, later: Alignment, seam: float) -> None:
    """In place. With less than a pause between them, the words meet at the seam, so each stays in its utterance."""
    end = earlier.words[-1].end
    start = later.words[0].start
    if not 0 < start - end < Edges.SHORTEST_PAUSE_SECONDS:
        return
    meeting = min(max(round(seam, 3), end), start)
    for spans in (earlier.words, earlier.units):
        if spans and spans[-1].end == end:  # Bare punctuation has no units.
            spans[-1] = replace(spans[-1], end=meeting)
    for spans in (later.words, later.units):
        if spans and spans[0].start == start:
            spans[0] = replace(spans[0], start=meeting)
