"""Scores word embeddings by the same-different task."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def average_precision(
    vectors: NDArray[Any], words: Sequence[Any], speakers: Sequence[Any] | None = None
) -> float | None:
    """Measures how well the cosine ranks pairs of one word above other pairs. None if there is no pair of one word.

    `vectors` is [items, size], with a word and a speaker for each item. With speakers, only pairs across speakers
    count.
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
