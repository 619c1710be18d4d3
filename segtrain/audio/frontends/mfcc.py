"""MFCCs on python_speech_features' filter bank. The framing is our own, so that audio can stream in float32."""

import functools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from segtrain.audio.frontends import transforms
from segtrain.audio.frontends.base import FrontEnd
from segtrain.audio.mel import FilterBank, mel_filters
from segtrain.base.arrays import Floats, Frames, Samples
from segtrain.base.settings import FeatureSettings

_WINDOWS: dict[str, Callable[[int], NDArray[np.floating]]] = {
    "hamming": np.hamming,
    "hann": np.hanning,
    "rectangular": np.ones,
}
_EPSILON = np.finfo(np.float64).eps
_LIFTER = 22
_ENERGY_SPREAD = 3.8
_FIRST_CEPSTRUM_SPREAD = 7.0
_SPREAD_DECAY = 0.8
_MOST_DEVIATIONS = 8  # Outside the speech, a normalised frame may lie so far out that its power would overflow.


def _dct_matrix(size: int) -> Floats:
    """[bands, cepstra]: the orthonormal DCT-II."""
    angles = np.pi / size * np.outer(np.arange(size) + 0.5, np.arange(size))
    matrix: Floats = np.sqrt(2 / size) * np.cos(angles)
    matrix[:, 0] /= np.sqrt(2)
    return matrix


class Mfcc(FrontEnd):
    """Mel-frequency cepstral coefficients, the default front end."""

    energy_column = 0
    """The log energy takes the place of c0."""

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings)
        window_size = self.clock.window
        self._fft_size = 1 << (window_size - 1).bit_length()
        self._window = _WINDOWS[settings.window](window_size).astype(np.float32)

        self._dct = _dct_matrix(settings.filters)[:, : settings.cepstra]
        lifter = 1 + _LIFTER / 2 * np.sin(np.pi * np.arange(settings.cepstra) / _LIFTER)
        self._liftered_dct = (self._dct * lifter).astype(np.float32)

    @functools.cached_property
    def _filters(self) -> Floats:
        """[bands, bins]. They are made when first needed, since opening a dataset does without them."""
        settings = self.settings
        return mel_filters(settings.filters, self._fft_size, settings.sample_rate, settings.low_hz, settings.high_hz)

    @functools.cached_property
    def _filter_bank(self) -> FilterBank:
        """A last filter that passes everything gives the frame's energy."""
        filters = np.vstack([self._filters, np.ones(self._filters.shape[1])])
        return FilterBank(self._window, self.clock.hop, filters / self._fft_size)

    @property
    def static_size(self) -> int:
        return self.settings.cepstra

    @property
    def mel_bands(self) -> int:
        return self.settings.filters

    @functools.cached_property
    def band_centres(self) -> Floats:
        """In hertz."""
        return self._filters.argmax(axis=1) * self.settings.sample_rate / self._fft_size

    def static_features(self, blocks: Iterable[Samples]) -> Frames:
        """A block waits for the next, so that a short utterance and its padded last frame go through in one turn."""
        clock = self.clock
        parts: list[Frames] = []
        unframed = np.zeros(0, np.float32)
        previous_sample = 0.0
        sample_count = 0
        for block in filter(len, blocks):
            left_over = self._take_frames(unframed, parts)
            unframed = self._preemphasised(block, previous_sample)
            if len(left_over):
                unframed = np.concatenate([left_over, unframed])
            previous_sample = block[-1]
            sample_count += len(block)
        frames_left = clock.frame_count(sample_count) - sum(map(len, parts))
        padding = np.zeros(max(0, (frames_left - 1) * clock.hop + clock.window - len(unframed)), np.float32)
        self._take_frames(np.concatenate([unframed, padding]), parts)
        return np.concatenate(parts)

    def _take_frames(self, samples: Samples, parts: list[Frames]) -> Samples:
        """Adds the cepstra of all whole windows to `parts`. Returns the samples from the next window on."""
        if len(samples) < self.clock.window:
            return samples
        energies = self._filter_bank.powers(samples)
        parts.append(self._cepstra(energies))
        return samples[len(energies) * self.clock.hop :]

    def _preemphasised(self, block: Samples, previous_sample: float) -> Samples:
        factor = self.settings.preemphasis
        result = np.empty_like(block)
        result[0] = block[0] - factor * previous_sample
        np.multiply(block[:-1], np.float32(-factor), out=result[1:])
        result[1:] += block[1:]
        return result

    def _cepstra(self, energies: Frames) -> Frames:
        """From [frames, bands and the total] to [frames, cepstra]."""
        energies[energies == 0] = _EPSILON
        np.log(energies, out=energies)
        log_mel = energies[:, : self.mel_bands]
        log_energy = energies[:, self.mel_bands]
        cepstra = log_mel @ self._liftered_dct
        cepstra[:, self.energy_column] = log_energy
        return cepstra

    def band_powers(self, frames: Frames) -> Frames:
        """About the mel bands' powers that gave normalised frames, with the utterance's mean spectrum taken as flat."""
        cepstra = frames[:, : self.static_size].clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS) * self._usual_spreads
        shapes = np.exp(cepstra[:, 1:] @ self._dct.T[1:].astype(np.float32))
        return shapes * np.exp(cepstra[:, :1]) / shapes.sum(axis=1, keepdims=True)

    def frames_of_bands(self, powers: Frames) -> Frames:
        """The inverse of `band_powers`."""
        powers = np.maximum(powers, np.finfo(np.float32).tiny)
        static = np.log(powers) @ self._liftered_dct
        static[:, self.energy_column] = np.log(powers.sum(axis=1))
        return self.renormalised(transforms.with_deltas(static, self.settings.deltas))

    @functools.cached_property
    def _usual_spreads(self) -> Frames:
        """The standard deviations that normalising took away, as they are in read speech."""
        spreads = _FIRST_CEPSTRUM_SPREAD / np.maximum(1, np.arange(self.static_size)) ** _SPREAD_DECAY
        spreads[self.energy_column] = _ENERGY_SPREAD
        return spreads.astype(np.float32)

    def remix_bands(self, mixing: Floats) -> Floats:
        # Normalising took away each cepstrum's size. In speech it falls about as 1 / (k + 1), which is near enough.
        sizes = 1 / (1 + np.arange(self.static_size))
        to_bands = self._dct.T * sizes[:, None]
        to_cepstra = self._dct / sizes
        remixed = to_bands @ mixing @ to_cepstra
        without_energy = slice(self.energy_column + 1, None)
        matrix = np.eye(self.static_size)
        matrix[without_energy, without_energy] = remixed[without_energy, without_energy]
        return matrix / np.maximum(1, np.linalg.norm(matrix, axis=0))
