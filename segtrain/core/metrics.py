"""Boundary errors, error rates and average precision."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from segtrain.base.records import Span


def boundary_scores(
    reference: Mapping[str, Sequence[Span]], hypothesis: Mapping[str, Sequence[Span]]
) -> dict[str, float] | None:
    """Words pair up by order, and each gives an error at both ends. None if no recording pairs up.

    A recording that is missing, or has another number of words, is a miss at every tolerance and is not in the mean.
    """

    def edges(words: Sequence[Span]) -> NDArray[np.float64]:
        return np.array(sorted((word.start, word.end) for word in words)).ravel()

    paired = [name for name, words in reference.items() if words and len(hypothesis.get(name, ())) == len(words)]
    if not paired:
        return None
    errors = np.concatenate([np.abs(edges(reference[name]) - edges(hypothesis[name])) for name in paired])
    errors, total = np.round(errors * 1000, 3), 2 * sum(map(len, reference.values()))
    scores = {"coverage": 100 * len(errors) / total, "mean_ms": errors.mean(), "median_ms": np.median(errors)}
    scores |= {f"within_{limit}ms": 100 * (errors <= limit).sum() / total for limit in (20, 50, 100)}
    return {name: round(float(value), 1) for name, value in scores.items()}


def edit_counts(pairs: Iterable[tuple[Sequence[Any], Sequence[Any]]]) -> dict[str, float]:
    """Of (reference, hypothesis) pairs. The rate is a percentage of the references' length."""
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


def average_precision(
    vectors: NDArray[Any], words: Sequence[Any], speakers: Sequence[Any] | None = None
) -> float | None:
    """How well the cosine ranks pairs of one word above other pairs. With speakers, only pairs across speakers count.

    None if there is no pair of one word.
    """
    first, second = np.triu_indices(len(vectors), 1)
    if speakers is not None:
        voices = np.unique(speakers, return_inverse=True)[1]
        across = voices[first] != voices[second]
        first, second = first[across], second[across]
    kinds = np.unique(words, return_inverse=True)[1]
    unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    distances, same = -(unit @ unit.T)[first, second], kinds[first] == kinds[second]
    if not same.any():
        return None
    hits = np.sort(distances[same])
    return float(np.mean(np.searchsorted(hits, hits, "right") / np.searchsorted(np.sort(distances), hits, "right")))
