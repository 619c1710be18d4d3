"""The kinds of array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Frames = NDArray[np.float32]
"""[time, features]"""
LayerFrames = NDArray[np.float16]
"""[time, width]: one layer of a pretrained encoder, at the encoder's own rate."""
Energy = NDArray[np.float32]
"""[time]: each frame's log energy, normalised if the frames are."""
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
NamedArrays = dict[str, NDArray[Any]]


def unit_rows(vectors: Frames) -> Frames:
    """Scales each row to length 1, so that their products are cosines. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("...f,...f->...", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-6)[..., None], np.float32)
