import numpy as np
import pytest

from segtrain.embeddings.training import average_precision
from segtrain.evaluation import error_rates


def test_edits_are_counted_by_kind():
    counts = error_rates.edit_counts([("abcd", "axcde"), ("ab", "b")])
    assert counts == {"rate": 50, "substitutions": 1, "insertions": 1, "deletions": 1, "length": 6}


def test_average_precision_by_hand():
    angles = np.radians([0, 10, 14, 60])
    vectors = np.c_[np.cos(angles), np.sin(angles)]
    assert average_precision(vectors, list("aabb")) == pytest.approx((1 / 2 + 2 / 4) / 2)
    assert average_precision(vectors, list("aabb"), list("xyyz")) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision(vectors, list("abcd")) is None
