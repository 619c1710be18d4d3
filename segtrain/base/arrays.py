"""The kinds of array that pass between modules."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Frames = NDArray[np.float32]
"""[time, features]"""
LayerFrames = NDArray[np.float16]
"""[time, width]: one layer of a pretrained encoder, at the encoder's own rate."""
Energy = NDArray[np.float32]
"""[time]: each frame's log energy, normalised if the frames are."""
Scores = NDArray[np.float32]
"""[time, classes], as logarithms unless it is said otherwise."""
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
NamedArrays = dict[str, NDArray[Any]]
_Number = TypeVar("_Number", bound=np.floating)


def percentiles(values: NDArray[np.floating], *percents: float) -> list[float]:
    """As numpy's own, which spends many times as long on its options as on an utterance's values."""
    found = []
    for percent in percents:
        rank, share = divmod(percent / 100 * (values.size - 1), 1)
        from_rank = np.partition(values, int(rank), axis=None)[int(rank) :]
        below, above = float(from_rank[0]), float(from_rank[1:].min() if share else from_rank[0])
        found.append(below + share * (above - below))
    return found


def with_ends_repeated(values: NDArray[_Number], count: int) -> NDArray[_Number]:
    """Pads [time] with that many copies of its first and of its last value."""
    return np.concatenate([values[:1].repeat(count), values, values[-1:].repeat(count)])


def running_maxima(values: NDArray[_Number], width: int) -> NDArray[_Number]:
    """The largest of each `width` values in a row. Each pass doubles the width that is covered."""
    covered = 1
    while covered < width:
        step = min(covered, width - covered)
        values = np.maximum(values[:-step], values[step:])
        covered += step
    return values


def unit_rows(vectors: Frames) -> Frames:
    """Scales each row to length 1, so that their products are cosines. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("...f,...f->...", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-6)[..., None], np.float32)
