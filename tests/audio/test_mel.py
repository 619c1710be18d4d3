"""The compiled filter bank, against numpy's FFT."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from segtrain.audio.mel import FilterBank


@given(st.integers(2, 1_100), st.integers(1, 300), st.integers(0, 20))
def test_any_window_and_hop_give_the_powers_of_numpys_fft(window, hop, more_windows):
    random = np.random.default_rng(window)
    fft_size = 1 << (window - 1).bit_length()
    filters = random.random((5, fft_size // 2 + 1)) * (random.random((5, fft_size // 2 + 1)) < 0.4)
    taper = random.random(window)
    samples = random.normal(size=window + hop * more_windows + random.integers(hop)).astype(np.float32)
    expected = np.abs(np.fft.rfft(sliding_window_view(samples, window)[::hop] * taper, fft_size)) ** 2 @ filters.T
    bank = FilterBank(taper, hop, filters)
    np.testing.assert_allclose(bank.powers(samples), expected, atol=1e-5 * expected.max())
    assert bank.powers(samples[: window - 1]).shape == (0, 5)
