"""Groups found words into recurring types, by the likeness of their fixed-length forms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames, Integers, unit_rows
from segtrain.corpus.frame_spans import FrameSpans

NO_TYPE = -1
MOST_WORDS = 5_000
"""Types are sought among this many words, since time and memory grow with the square of their number."""

_PARTS = 4
_ALIKE_DEVIATIONS = 4.5  # Two words of a type are this many standard deviations more alike than two at random.
_MFCC_ALIKE_DEVIATIONS = 3.3  # In MFCCs, hardly any two words are more alike than this.
_FEWEST_WORDS = 3


def word_vectors(front_end: FrontEnd, frames: Frames, words: FrameSpans) -> Frames:
    """Gives each word a unit vector, which joins the mean frames of its four quarters."""
    projected = frames[:, front_end.own_size :]
    columns = projected if projected.size else frames[:, : 2 * front_end.static_size]
    sums = np.cumsum(np.pad(columns, ((1, 0), (0, 0))), axis=0)
    edges = words.starts[:, None] + words.lengths[:, None] * np.linspace(0, 1, _PARTS + 1)
    parts = sums[np.ceil(edges[:, 1:]).astype(int)] - sums[np.floor(edges[:, :-1]).astype(int)]
    return unit_rows(unit_rows(parts).reshape(len(words), _PARTS * columns.shape[1]))


@dataclass
class WordTypes:
    """Recurring types of word. A word belongs to the nearest prototype, if their likeness reaches `least_likeness`."""

    prototypes: Frames
    """[types, size]: the mean of each type's vectors, the commonest first."""
    least_likeness: float

    @classmethod
    def among(cls, vectors: Frames, front_end: FrontEnd) -> Self:
        """Clusters words by average linkage. A word's product with a prototype is its mean likeness to that type."""
        from scipy.cluster import hierarchy  # Slow to import, and only training comes here.
        from scipy.spatial.distance import squareform

        if len(vectors) < _FEWEST_WORDS:
            return cls(vectors[:0], 1.0)
        likenesses = squareform(vectors @ vectors.T, checks=False)
        deviations = _ALIKE_DEVIATIONS if front_end.projected_size else _MFCC_ALIKE_DEVIATIONS
        least_likeness = float(likenesses.mean() + deviations * likenesses.std())
        tree = hierarchy.linkage((1 - likenesses).clip(min=0), "average")
        clusters = hierarchy.fcluster(tree, 1 - least_likeness, "distance")
        recurring = np.flatnonzero(np.bincount(clusters) >= _FEWEST_WORDS)
        means = np.array([vectors[clusters == one].mean(axis=0) for one in recurring], np.float32)
        unordered = cls(means.reshape(len(recurring), vectors.shape[1]), least_likeness)
        types = unordered.of(vectors)
        counts = np.bincount(types[types != NO_TYPE], minlength=len(recurring))
        return cls(unordered.prototypes[np.argsort(-counts, kind="stable")], least_likeness)

    def of(self, vectors: Frames) -> Integers:
        """Gives each word's type, or NO_TYPE."""
        if not len(self.prototypes):
            return np.full(len(vectors), NO_TYPE)
        likenesses = vectors @ self.prototypes.T
        return np.where(likenesses.max(axis=1) >= self.least_likeness, likenesses.argmax(axis=1), NO_TYPE)
