"""The kinds of array that pass between modules."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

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
Values = TypeVar("Values", NDArray[np.float32], "Tensor")
"""For arithmetic that decoding does on arrays, and training on tensors."""

_NEGLIGIBLE = -60


def library_of(values: Values) -> ModuleType:
    """numpy or torch, whose functions have the same names for what is used here."""
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def log_sum_exp(scores: Values) -> Values:
    """Over the last axis. Terms that would underflow are raised, since they take ten times as long."""
    library = library_of(scores)
    largest = library.amax(scores, axis=-1)
    terms = scores - largest[..., None]
    library.exp(library.clip(terms, _NEGLIGIBLE, None, out=terms), out=terms)
    return largest + library.log(terms.sum(-1))


def log_softmax(scores: Scores) -> Scores:
    return scores - log_sum_exp(scores)[:, None]


def unit_rows(vectors: Frames) -> Frames:
    """Scales each row to length 1, so that their products are cosines. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("...f,...f->...", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-6)[..., None], np.float32)
