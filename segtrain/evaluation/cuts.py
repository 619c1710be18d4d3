"""Scores where speech was cut into words, whatever their labels: boundary and token F1.

A cut lies midway between two neighbours of the hypothesis. A junction is the gap between two neighbours of the
reference, widened by the tolerance. A cut is right if it falls in a junction that no other cut has taken. A token is
right if both of its cuts are, with no junction between them.
"""

import bisect
import itertools
from collections.abc import Iterable, Sequence

from segtrain.base.records import Span

TOLERANCE_SECONDS = 0.02


def cut_scores(
    recordings: Iterable[tuple[Sequence[Span], Sequence[Span]]], tolerance: float = TOLERANCE_SECONDS
) -> dict[str, float]:
    """Gives precision, recall and the two F1 scores in percent, from each recording's reference and hypothesis."""
    hits = 0
    right_tokens = 0
    cut_count = 0
    junction_count = 0
    recording_count = 0
    for reference, hypothesis in recordings:
        if not reference:
            continue
        cuts = [(left.end + right.start) / 2 for left, right in itertools.pairwise(hypothesis)]
        # The two ends of the speech are too easy to count.
        inner_cuts = [cut for cut in cuts if reference[0].start + tolerance < cut < reference[-1].end - tolerance]
        taken = _taken_junctions(reference, inner_cuts, tolerance)
        hits += sum(junction is not None for junction in taken)
        if hypothesis:
            edges = [-1, *taken, len(reference) - 1]  # The two ends of the speech are given.
            right_tokens += sum(left is not None and right == left + 1 for left, right in itertools.pairwise(edges))
        cut_count += len(taken)
        junction_count += len(reference) - 1
        recording_count += 1
    return {
        "precision": round(100 * hits / max(1, cut_count), 1),
        "recall": round(100 * hits / max(1, junction_count), 1),
        "boundary_f1": round(200 * hits / max(1, cut_count + junction_count), 1),
        "token_f1": round(200 * right_tokens / max(1, cut_count + junction_count + 2 * recording_count), 1),
    }


def _taken_junctions(reference: Sequence[Span], cuts: Sequence[float], tolerance: float) -> list[int | None]:
    """Gives each cut the number of the first free junction that holds it, or None."""
    neighbours = list(itertools.pairwise(reference))
    lows = [min(left.end, right.start) - tolerance for left, right in neighbours]
    highs = [max(left.end, right.start) + tolerance for left, right in neighbours]
    # Overlapping spans leave the junctions out of order, so the search goes by bounds that are in order.
    highest_so_far = list(itertools.accumulate(highs, max))
    lowest_to_come = list(itertools.accumulate(reversed(lows), min))[::-1]
    is_free = [True] * len(neighbours)
    taken: list[int | None] = []
    for cut in cuts:
        near = range(bisect.bisect_left(highest_so_far, cut), bisect.bisect_right(lowest_to_come, cut))
        junction = next((one for one in near if is_free[one] and lows[one] <= cut <= highs[one]), None)
        if junction is not None:
            is_free[junction] = False
        taken.append(junction)
    return taken
