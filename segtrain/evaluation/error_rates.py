"""Word and character error rates."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein


def edit_counts(pairs: Iterable[tuple[Sequence[Any], Sequence[Any]]]) -> dict[str, float]:
    """Counts the edits between (reference, hypothesis) pairs. The rate is a percentage of the references' length."""
    counts: Counter[str] = Counter()
    length = 0
    for reference, hypothesis in pairs:
        counts.update(edit.tag for edit in Levenshtein.editops(reference, hypothesis))
        length += len(reference)
    return {
        "rate": round(100 * counts.total() / max(1, length), 2),
        "substitutions": counts["replace"],
        "insertions": counts["insert"],
        "deletions": counts["delete"],
        "length": length,
    }
