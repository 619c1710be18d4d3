"""From samples to the power in mel bands of each of their windows.

numpy's FFT takes a window at a time. The kernel here takes a bundle of windows side by side, so that every step is
the same sum on whole vectors, and keeps them in the cache from the samples to the bands.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from segtrain.base.arrays import Floats, Frames, Integers, Samples
from segtrain.compiled.cache import cache_folder, kept
from segtrain.compiled.kernel import aligned, kernel, part

if TYPE_CHECKING:
    from segtrain.compiled import simd

_BUNDLE = 8  # Windows, as many as a vector has lanes.


def mel_filters(count: int, fft_size: int, sample_rate: int, low_hz: float = 0, high_hz: float | None = None) -> Floats:
    """python_speech_features' triangular filters, as [bands, bins].

    They are kept between runs, since that library imports scipy, which takes longer than aligning a sentence.
    """
    arguments = count, fft_size, sample_rate, low_hz, high_hz

    def computed() -> bytes:
        from python_speech_features import get_filterbanks

        return np.asarray(get_filterbanks(*arguments), np.float64).tobytes()

    return np.frombuffer(kept(cache_folder("mel-filters", []), arguments, computed)).reshape(count, -1)


class FilterBank:
    """Tapers windows that lie `hop` samples apart, and sums their power spectra through `filters` [bands, bins].

    The FFT's size follows from the bins, and is a power of two.
    """

    def __init__(self, taper: NDArray[np.floating], hop: int, filters: Floats) -> None:
        self._hop = hop
        self._taper = taper.astype(np.float32)
        self._band_count, bins = filters.shape
        half = bins - 1
        self._bit_reversed = np.zeros(1, np.int64)
        while len(self._bit_reversed) < half:
            self._bit_reversed = np.concatenate([2 * self._bit_reversed, 2 * self._bit_reversed + 1])
        angles = np.pi * np.arange(bins) / half
        self._twiddles = np.array([np.cos(angles), -np.sin(angles)], np.float32)
        used_bins, bands = np.nonzero(filters.T)
        first_weights = used_bins.searchsorted(np.arange(bins + 1))
        self._sparse_filters = first_weights, bands.copy(), filters[bands, used_bins].astype(np.float32)

    def window_count(self, sample_count: int) -> int:
        """The whole windows in that many samples."""
        return max(0, (sample_count - len(self._taper)) // self._hop + 1)

    def powers(self, samples: Samples) -> Frames:
        """[whole windows, bands]."""
        powers = np.empty((self.window_count(len(samples)), self._band_count), np.float32)
        spectra = aligned((len(self._bit_reversed), 2, _BUNDLE), np.float32)
        sums = aligned((self._band_count, _BUNDLE), np.float32)
        offsets = np.empty(_BUNDLE, np.int64)
        tables = self._taper, self._bit_reversed, self._twiddles, *self._sparse_filters
        _band_powers(np.ascontiguousarray(samples, np.float32), self._hop, *tables, offsets, spectra, sums, powers)
        return powers


@kernel
def _band_powers(
    samples: Samples,
    hop: int,
    taper: Samples,
    bit_reversed: Integers,
    twiddles: Frames,
    first_weights: Integers,
    bands: Integers,
    weights: Frames,
    offsets: Integers,
    spectra: Frames,
    sums: Frames,
    powers: Frames,
) -> None:
    """A window's even and odd samples are the two parts of a complex signal of half the length, which is transformed.

    `spectra` is [half, real and imaginary part, windows].
    """
    half, band_count = len(spectra), powers.shape[1]
    zeros = simd.filled(spectra, 0)
    for first_window in range(0, len(powers), _BUNDLE):
        count = min(_BUNDLE, len(powers) - first_window)
        for window in range(_BUNDLE):
            offsets[window] = (first_window + min(window, count - 1)) * hop
        for position in range(2 * half):
            tapered = simd.gather(samples[position:], offsets, 0) * taper[position] if position < len(taper) else zeros
            simd.store(spectra, (2 * bit_reversed[position >> 1] + (position & 1)) * _BUNDLE, tapered)

        span, twiddle_step = 1, half
        while span < half:
            for offset in range(span):
                cosine = simd.filled(spectra, twiddles[0, offset * twiddle_step])
                sine = simd.filled(spectra, twiddles[1, offset * twiddle_step])
                low = offset
                while low < half:
                    lower_real, lower_imaginary = _load(spectra, low)
                    upper_real, upper_imaginary = _load(spectra, low + span)
                    real = upper_real * cosine - upper_imaginary * sine
                    imaginary = upper_real * sine + upper_imaginary * cosine
                    _store(spectra, low, lower_real + real, lower_imaginary + imaginary)
                    _store(spectra, low + span, lower_real - real, lower_imaginary - imaginary)
                    low += 2 * span
            span, twiddle_step = 2 * span, twiddle_step >> 1

        for band in range(band_count):
            simd.store(sums, band * _BUNDLE, zeros)
        for bin_number in range(half + 1):
            own_real, own_imaginary = _load(spectra, bin_number & (half - 1))
            mirrored_real, mirrored_imaginary = _load(spectra, -bin_number & (half - 1))
            odd_real, odd_imaginary = own_imaginary + mirrored_imaginary, mirrored_real - own_real
            turn_real, turn_imaginary = twiddles[0, bin_number], twiddles[1, bin_number]
            real = own_real + mirrored_real + odd_real * turn_real - odd_imaginary * turn_imaginary
            imaginary = own_imaginary - mirrored_imaginary + odd_real * turn_imaginary + odd_imaginary * turn_real
            power = (real * real + imaginary * imaginary) * 0.25
            for entry in range(np.uint64(first_weights[bin_number]), np.uint64(first_weights[bin_number + 1])):
                place = bands[entry] * _BUNDLE
                simd.store(sums, place, simd.load(sums, place) + power * weights[entry])
        for window in range(count):
            for band in range(band_count):
                powers[first_window + window, band] = sums[band, window]


@part
def _load(spectra: Frames, number: int) -> tuple[Any, Any]:
    return simd.load(spectra, 2 * number * _BUNDLE), simd.load(spectra, (2 * number + 1) * _BUNDLE)


@part
def _store(spectra: Frames, number: int, real: Any, imaginary: Any) -> None:
    simd.store(spectra, 2 * number * _BUNDLE, real)
    simd.store(spectra, (2 * number + 1) * _BUNDLE, imaginary)
