"""MFCCs as python_speech_features defines them, their deltas, and normalisation that pauses do not disturb."""

from collections.abc import Callable, Iterable

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from python_speech_features import get_filterbanks

from segtrain.base.settings import FeatureSettings

Frames = NDArray[np.float32]

_WINDOWS: dict[str, Callable[[int], NDArray[np.floating]]] = {
    "hamming": np.hamming,
    "hann": np.hanning,
    "rectangular": np.ones,
}
_BLOCK = 256  # Frames at a time: few enough to stay in the cache.
_EPSILON = np.finfo(np.float64).eps
_DECIBEL = np.log(10) / 10  # In units of c0, the natural logarithm of a frame's energy.
_SILENT_DB = 80
_EDGE_FRAMES = 25
_STEADY = 0.15  # Of the range of levels.


class Mfcc:
    """Holds the window, filterbank and DCT. The first coefficient is the frame's log energy."""

    def __init__(self, settings: FeatureSettings) -> None:
        self._settings = settings
        self._clock = settings.clock
        size = self._clock.window
        self._fft_size = 1 << (size - 1).bit_length()
        self._window = _WINDOWS[settings.window](size).astype(np.float32)
        bank = get_filterbanks(
            settings.filters, self._fft_size, settings.sample_rate, settings.low_hz, settings.high_hz
        )
        self._bank = (np.vstack([bank, np.ones(bank.shape[1])]).T / self._fft_size).astype(np.float32)
        lifter = 1 + 11 * np.sin(np.pi * np.arange(settings.cepstra) / 22)
        self._dct = (cosine_basis(settings) * lifter).astype(np.float32)

    def __call__(self, blocks: Iterable[Frames]) -> Frames:
        """[frames, cepstra] of a signal that arrives in pieces of any size."""
        hop, size = self._clock.hop, self._clock.window
        parts: list[Frames] = []
        pending, last, samples = np.zeros(0, np.float32), 0.0, 0
        for block in filter(len, blocks):
            emphasised = block * np.float32(-self._settings.preemphasis)
            emphasised[1:], emphasised[0] = emphasised[:-1] + block[1:], block[0] - self._settings.preemphasis * last
            pending, last, samples = np.concatenate([pending, emphasised]), block[-1], samples + len(block)
            if len(pending) >= size:
                windows = sliding_window_view(pending, size)[::hop]
                parts += [self._cepstra(windows[at : at + _BLOCK]) for at in range(0, len(windows), _BLOCK)]
                pending = pending[len(windows) * hop :]
        if sum(map(len, parts)) < self._clock.frame_count(samples):
            parts.append(self._cepstra(np.pad(pending, (0, size - len(pending)))[None]))
        return np.concatenate(parts)

    def _cepstra(self, windows: Frames) -> Frames:
        padded = np.zeros((len(windows), self._fft_size), np.float32)
        np.multiply(windows, self._window, out=padded[:, : windows.shape[1]])
        power = np.abs(scipy.fft.rfft(padded))
        energies = np.square(power, out=power) @ self._bank
        energies[energies == 0] = _EPSILON
        np.log(energies, out=energies)
        cepstra = energies[:, :-1] @ self._dct
        cepstra[:, 0] = energies[:, -1]
        return cepstra


def cosine_basis(settings: FeatureSettings) -> NDArray[np.float64]:
    """[filters, cepstra], orthonormal."""
    return scipy.fft.dct(np.eye(settings.filters), norm="ortho")[:, : settings.cepstra]


def with_deltas(cepstra: Frames, orders: int) -> Frames:
    """Appends regressions over two frames on each side; the edge frames are repeated."""
    columns = [cepstra]
    for _ in range(orders):
        last = columns[-1]
        padded = np.concatenate([last[:1], last[:1], last, last[-1:], last[-1:]])
        columns.append((padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / np.float32(10))
    return np.hstack(columns)


def fill_digital_silence(cepstra: Frames) -> None:
    """Gives frames of digital silence the recording's own quietest sound, so that they look like any other pause."""
    energy = cepstra[:, 0]
    silent = energy < energy.max() - _SILENT_DB * _DECIBEL
    if not silent.any():
        return
    # Frames that are partly silence are no example of the room either.
    touched = np.convolve(silent, np.ones(5))[2:-2] > 0
    if not touched.all():
        others = cepstra[~touched]
        quiet = others[np.argsort(others[:, 0])[: max(1, len(others) // 20)]].mean(axis=0)
        cepstra[touched & (energy < quiet[0])] = quiet


def spoken_span(energy: Frames, margin: int = _EDGE_FRAMES) -> slice:
    """From a little before the first loud frame to a little after the last."""
    ordered = np.sort(energy)
    floor, peak = ordered[len(ordered) // 20], ordered[-min(10, len(ordered))]
    loud = np.flatnonzero(energy >= min(peak, (floor + peak) / 2))
    return slice(max(0, loud[0] - margin), loud[-1] + 1 + margin)


def steady_and_quiet(energy: Frames, frames: int) -> NDArray[np.bool_]:
    """Marks stretches of at least that many frames whose level is low and barely moves, as speech's never is."""
    if len(energy) < frames:
        return np.zeros(len(energy), bool)
    floor, peak = np.percentile(energy, [2, 99])
    windows = sliding_window_view(energy, frames)
    high, low = windows.max(axis=1), windows.min(axis=1)
    steady = (high - low < _STEADY * (peak - floor)) & (high < (floor + peak) / 2)
    return np.convolve(steady, np.ones(frames)) > 0


def normalise(frames: Frames, out: Frames | None = None) -> Frames:
    """Zero mean and unit variance over the spoken span, however much silence surrounds it."""
    span = frames[spoken_span(frames[:, 0])]
    mean = span.mean(axis=0, dtype=np.float64)
    variance = np.einsum("tf,tf->f", span, span, dtype=np.float64) / len(span) - mean**2
    centred = np.subtract(frames, mean.astype(np.float32), out=out)
    centred /= np.sqrt(np.maximum(variance, 1e-6)).astype(np.float32)
    return centred


def finish(cepstra: Frames, settings: FeatureSettings) -> Frames:
    """From plain cepstra to the frames that datasets store and encoders take."""
    if not settings.normalise:
        return with_deltas(cepstra, settings.deltas)
    fill_digital_silence(cepstra)
    frames = with_deltas(cepstra, settings.deltas)
    return normalise(frames, out=frames)
