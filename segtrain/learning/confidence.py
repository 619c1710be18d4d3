"""How far to trust an alignment, and why not."""

from collections.abc import Sequence

import numpy as np

_LOWEST_TYPICAL = 0.05


def typical(fits: Sequence[float]) -> float:
    return max(_LOWEST_TYPICAL, float(np.median(fits)))
