"""Closes the false pauses at utterance joins, where one utterance ends as its speaker's next begins.

Each is aligned alone, so neither knows that the speech goes on.
"""

from dataclasses import replace

from segtrain.aligner.parameters import EdgeParameters
from segtrain.base.alignment import Alignment

_TOUCHING_SECONDS = 0.001


def close_join(earlier: Alignment, later: Alignment, parameters: EdgeParameters) -> None:
    """If the utterances touch, words with less than a pause between them meet at the join. It works in place."""
    end = earlier.words[-1].end
    start = later.words[0].start
    is_touching = abs(later.start - earlier.end) < _TOUCHING_SECONDS
    if not is_touching or not 0 < start - end < parameters.shortest_pause_seconds:
        return
    meeting = min(max(round(later.start, 3), end), start)
    for spans in (earlier.words, earlier.units):
        if spans and spans[-1].end == end:  # Bare punctuation has no units.
            spans[-1] = replace(spans[-1], end=meeting)
    for spans in (later.words, later.units):
        if spans and spans[0].start == start:
            spans[0] = replace(spans[0], start=meeting)
