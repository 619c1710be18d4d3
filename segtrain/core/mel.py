"""Triangular mel filters with their corners on FFT bins, as HTK and python_speech_features place them."""

import numpy as np

from segtrain.core.arrays import Floats


def mel_filters(count: int, fft_size: int, sample_rate: int, low_hz: float = 0, high_hz: float | None = None) -> Floats:
    """[count, fft_size // 2 + 1]"""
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
