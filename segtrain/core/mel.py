"""From windows of samples to the power in mel bands."""

import numpy as np
from numpy.typing import NDArray

from segtrain.core.arrays import Floats, Samples


def band_powers(padded: Samples, filters: NDArray[np.float32]) -> NDArray[np.float32]:
    """From [windows, FFT size] to [windows, bands], through `filters` [bins, bands]. The size is a power of two."""
    _, fft_size = padded.shape
    # Only with a norm does numpy stay in float32, which is five times as fast. Undoing it is exact.
    magnitudes = np.abs(np.fft.rfft(padded, norm="forward"), dtype=np.float32)
    powers = np.square(magnitudes, out=magnitudes) @ filters
    powers *= fft_size**2
    return powers


def mel_filters(count: int, fft_size: int, sample_rate: int, low_hz: float = 0, high_hz: float | None = None) -> Floats:
    """[count, fft_size // 2 + 1]: triangles with their corners on bins, as python_speech_features places them."""
    corner_mels = np.linspace(_to_mel(low_hz), _to_mel(high_hz or sample_rate / 2), count + 2)
    corners = np.floor((fft_size + 1) * _to_hz(corner_mels) / sample_rate)[:, None]
    starts = corners[:-2]
    peaks = corners[1:-1]
    stops = corners[2:]

    bins = np.arange(fft_size // 2 + 1)
    # Corners may share a bin. Such a slope then holds no bin, whatever it is divided by.
    rising = (bins - starts) / np.maximum(peaks - starts, 1)
    falling = (stops - bins) / np.maximum(stops - peaks, 1)
    return np.where(bins < peaks, rising, falling).clip(min=0)


def _to_mel(hz: float) -> float:
    return float(2595 * np.log10(1 + hz / 700))


def _to_hz(mels: Floats) -> Floats:
    return 700 * (10 ** (mels / 2595) - 1)
