"""From windows of samples to the power in mel bands."""

import numpy as np
from numpy.typing import NDArray

from segtrain.base.arrays import Floats, Samples
from segtrain.compiled.cache import cache_folder, kept


def mel_filters(count: int, fft_size: int, sample_rate: int, low_hz: float = 0, high_hz: float | None = None) -> Floats:
    """python_speech_features' triangular filters, as [bands, bins].

    They are kept between runs, since that library imports scipy, which takes longer than aligning a sentence.
    """
    arguments = count, fft_size, sample_rate, low_hz, high_hz

    def computed() -> bytes:
        from python_speech_features import get_filterbanks

        return np.asarray(get_filterbanks(*arguments), np.float64).tobytes()

    return np.frombuffer(kept(cache_folder("mel-filters", []), arguments, computed)).reshape(count, -1)


def band_powers(padded: Samples, filters: NDArray[np.float32]) -> NDArray[np.float32]:
    """From [windows, FFT size] to [windows, bands], through `filters` [bins, bands]. The size is a power of two."""
    _, fft_size = padded.shape
    # Only with a norm does numpy stay in float32, which is five times as fast. Undoing it is exact.
    magnitudes = np.abs(np.fft.rfft(padded, norm="forward"), dtype=np.float32)
    powers = np.square(magnitudes, out=magnitudes) @ filters
    powers *= fft_size**2
    return powers
