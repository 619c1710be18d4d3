"""The quick stand-ins for numpy's functions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from segtrain.base.arrays import percentiles, running_maxima, with_ends_repeated


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=40), st.floats(0, 100), st.integers(0, 20))
def test_they_give_numpys_results(values, percent, reach):
    values = np.array(values)
    np.testing.assert_allclose(percentiles(values, percent, 100), np.percentile(values, [percent, 100]), atol=1e-9)
    padded = with_ends_repeated(values, reach)
    assert padded.tolist() == np.pad(values, reach, "edge").tolist()
    assert running_maxima(padded, reach + 1).tolist() == sliding_window_view(padded, reach + 1).max(axis=1).tolist()
