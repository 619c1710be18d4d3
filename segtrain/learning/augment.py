"""Random changes to stored frames, so that one dataset serves every preset."""

import functools

import numpy as np
from numpy.typing import NDArray

from segtrain.base.settings import AugmentSettings, FeatureSettings
from segtrain.core.features import Frames, cosine_basis

_MASK_FRAMES = 10


@functools.cache
def _to_spectrum_and_back(features: FeatureSettings) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Normalising took away each cepstrum's size. In speech it falls about as 1 / (k + 1), which is near enough."""
    basis, sizes = cosine_basis(features), 1 / (1 + np.arange(features.cepstra))
    return basis.T * sizes[:, None], basis / sizes


def change_spectrum(
    frames: Frames, settings: AugmentSettings, features: FeatureSettings, random: np.random.Generator
) -> Frames:
    """Warps and masks the mel axis, and masks cepstra. All are one linear map, which serves the deltas too."""
    matrix, filters = np.eye(features.cepstra), features.filters
    if settings.warp or settings.band_mask:
        bands = np.arange(filters)
        sources = (
            bands + random.uniform(-1, 1) * settings.warp * filters * np.sin(np.pi * bands / (filters - 1)) / np.pi
        )
        mixing = np.maximum(0, 1 - np.abs(bands[:, None] - sources))
        for _ in range(2):
            first = random.integers(filters)
            mixing[:, first : first + round(random.uniform(0, settings.band_mask) * filters)] = 0
        forth, back = _to_spectrum_and_back(features)
        matrix[1:, 1:] = (forth @ mixing @ back)[1:, 1:]
        matrix /= np.maximum(1, np.linalg.norm(matrix, axis=0))
    matrix *= random.random(features.cepstra) >= settings.cepstrum_mask
    return (frames.reshape(-1, features.cepstra) @ matrix.astype(np.float32)).reshape(frames.shape)


def change_speed(frames: Frames, settings: AugmentSettings, shortest: int, random: np.random.Generator) -> Frames:
    count = max(shortest, round(len(frames) * (1 + random.uniform(-settings.speed, settings.speed))))
    return _at(frames, np.linspace(0, len(frames) - 1, count))


def change_rhythm(frames: Frames, settings: AugmentSettings, random: np.random.Generator) -> Frames:
    """For segments, whose length is fixed: moves their middle and their edges."""
    anchors = np.linspace(0, 1, 4)
    moved = np.sort(anchors + random.uniform(-1, 1, 4) * settings.speed / 2)
    return _at(frames, np.interp(np.linspace(0, 1, len(frames)), anchors, moved).clip(0, 1) * (len(frames) - 1))


def _at(frames: Frames, places: NDArray[np.float64]) -> Frames:
    below = places.astype(int)
    rest = (places - below).astype(np.float32)[:, None]
    return frames[below] * (1 - rest) + frames[np.minimum(below + 1, len(frames) - 1)] * rest


def mask_time(frames: Frames, settings: AugmentSettings, random: np.random.Generator) -> Frames:
    """In place. Zero is the utterance's mean."""
    for _ in range(random.poisson(2 * settings.time_mask * len(frames) / _MASK_FRAMES)):
        first = random.integers(len(frames))
        frames[first : first + random.integers(_MASK_FRAMES + 1)] = 0
    return frames
