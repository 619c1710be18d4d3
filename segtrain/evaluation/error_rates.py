"""Error rates and average precision."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein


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

    `vectors` is [items, size], with one word and one speaker for each item. None if there is no pair of one word.
    """
    first, second = np.triu_indices(len(vectors), 1)
    if speakers is not None:
        _, speaker_ids = np.unique(speakers, return_inverse=True)
        across_speakers = speaker_ids[first] != speaker_ids[second]
        first = first[across_speakers]
        second = second[across_speakers]
    _, word_ids = np.unique(words, return_inverse=True)
    same_word = word_ids[first] == word_ids[second]

    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit_vectors = vectors / np.maximum(norms, 1e-12)
    distances = -(unit_vectors @ unit_vectors.T)[first, second]
    if not same_word.any():
        return None

    # Each pair of one word is a threshold, which retrieves every pair that is no further apart.
    thresholds = np.sort(distances[same_word])
    relevant = np.searchsorted(thresholds, thresholds, side="right")
    retrieved = np.searchsorted(np.sort(distances), thresholds, side="right")
    return float(np.mean(relevant / retrieved))
