"""Boundary precision, recall and F1, which need no labels.

A cut lies midway between two neighbours of the hypothesis. A junction is the gap between two neighbours of the
reference, widened by the tolerance, and takes one cut.
"""

import bisect
import itertools
from collections.abc import Iterable, Sequence

from segtrain.base.records import Span
from segtrain.core.scoring.pairing import Pairing

_TOLERANCE_SECONDS = 0.02


def cut_scores(recordings: Iterable[Pairing]) -> dict[str, float]:
    """In percent. The pairs play no part."""
    hits = 0
    cut_count = 0
    junction_count = 0
    for recording in recordings:
        if not recording.reference:
            continue
        cuts = _inner_cuts(recording.reference, recording.hypothesis)
        hits += _hit_count(recording.reference, cuts)
        cut_count += len(cuts)
        junction_count += len(recording.reference) - 1
    return {
        "boundary_precision": round(100 * hits / max(1, cut_count), 1),
        "boundary_recall": round(100 * hits / max(1, junction_count), 1),
        "boundary_f1": round(200 * hits / max(1, cut_count + junction_count), 1),
    }


def _inner_cuts(reference: Sequence[Span], hypothesis: Sequence[Span]) -> list[float]:
    """The two ends of a recording's speech are too easy to count."""
    first = reference[0].start + _TOLERANCE_SECONDS
    last = reference[-1].end - _TOLERANCE_SECONDS
    cuts = ((left.end + right.start) / 2 for left, right in itertools.pairwise(hypothesis))
    return [cut for cut in cuts if first < cut < last]


def _hit_count(reference: Sequence[Span], cuts: Sequence[float]) -> int:
    """Each cut takes the first free junction that holds it."""
    neighbours = list(itertools.pairwise(reference))
    lows = [min(left.end, right.start) - _TOLERANCE_SECONDS for left, right in neighbours]
    highs = [max(left.end, right.start) + _TOLERANCE_SECONDS for left, right in neighbours]
    # Overlapping spans leave the junctions out of order, so the search goes by bounds that are in order.
    highest_so_far = list(itertools.accumulate(highs, max))
    lowest_to_come = list(itertools.accumulate(reversed(lows), min))[::-1]
    taken: set[int] = set()
    for cut in cuts:
        for junction in range(bisect.bisect_left(highest_so_far, cut), bisect.bisect_right(lowest_to_come, cut)):
            if junction not in taken and lows[junction] <= cut <= highs[junction]:
                taken.add(junction)
                break
    return len(taken)
