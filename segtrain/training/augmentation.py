"""Random changes to stored frames, so that one dataset serves every task."""

import numpy as np

from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Floats, Frames
from segtrain.base.settings import AugmentSettings

_LONGEST_MASK_FRAMES = 10
_BAND_MASKS = 2
_RHYTHM_KNOTS = 4


def change_spectrum(
    frames: Frames, settings: AugmentSettings, front_end: FrontEnd, random: np.random.Generator
) -> Frames:
    """Warps and masks the mel axis, and masks static features. All are one linear map, which serves the deltas too."""
    size = front_end.static_size
    if front_end.mel_bands and (settings.warp or settings.band_mask):
        matrix = front_end.remix_bands(_band_mixing(front_end.mel_bands, settings, random))
    else:
        matrix = np.eye(size)
    is_masked = random.random(size) < settings.cepstrum_mask
    matrix[:, is_masked] = 0
    own, projected = np.hsplit(frames, [front_end.own_size])
    changed = (own.reshape(-1, size) @ matrix.astype(np.float32)).reshape(own.shape)
    return np.hstack([changed, projected]) if projected.size else changed


def _band_mixing(band_count: int, settings: AugmentSettings, random: np.random.Generator) -> Floats:
    """[source, result]: vocal tract length perturbation, and then SpecAugment's frequency masks."""
    bands = np.arange(band_count)
    strength = random.uniform(-1, 1) * settings.warp * band_count
    sources = bands + strength * np.sin(np.pi * bands / (band_count - 1)) / np.pi
    mixing = np.maximum(0, 1 - np.abs(bands[:, None] - sources))
    for _ in range(_BAND_MASKS):
        first = random.integers(band_count)
        width = round(random.uniform(0, settings.band_mask) * band_count)
        mixing[:, first : first + width] = 0
    return mixing


def change_speed(frames: Frames, settings: AugmentSettings, fewest_frames: int, random: np.random.Generator) -> Frames:
    """Makes the frames faster or slower at random, but keeps at least `fewest_frames`."""
    stretch = 1 + random.uniform(-settings.speed, settings.speed)
    frame_count = max(fewest_frames, round(len(frames) * stretch))
    return interpolated(frames, np.linspace(0, len(frames) - 1, frame_count))


def change_rhythm(frames: Frames, settings: AugmentSettings, random: np.random.Generator) -> Frames:
    """Moves the middle and the edges of a word segment at random, since its length is fixed."""
    knots = np.linspace(0, 1, _RHYTHM_KNOTS)
    moved_knots = np.sort(knots + random.uniform(-1, 1, _RHYTHM_KNOTS) * settings.speed / 2)
    shares = np.interp(np.linspace(0, 1, len(frames)), knots, moved_knots).clip(0, 1)
    return interpolated(frames, shares * (len(frames) - 1))


def interpolated(frames: Frames, positions: Floats) -> Frames:
    earlier = positions.astype(int)
    later = np.minimum(earlier + 1, len(frames) - 1)
    fraction = (positions - earlier).astype(np.float32)[:, None]
    return frames[earlier] * (1 - fraction) + frames[later] * fraction


def mask_time(frames: Frames, settings: AugmentSettings, random: np.random.Generator) -> Frames:
    """Applies SpecAugment's time masks, in place. A masked frame is zero, which is the utterance's mean."""
    expected_masks = 2 * settings.time_mask * len(frames) / _LONGEST_MASK_FRAMES
    for _ in range(random.poisson(expected_masks)):
        first = random.integers(len(frames))
        width = random.integers(_LONGEST_MASK_FRAMES + 1)
        frames[first : first + width] = 0
    return frames
