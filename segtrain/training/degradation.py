"""Makes stored frames sound as if they were recorded in a room, in noise, beside other talk or over a telephone.

It works on the mel bands' powers, which add up as sounds do. So it needs no audio, and costs little beside a network.
"""

import numpy as np

from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.base.arrays import Floats, Frames

# The share of the degraded utterances that get each.
_ROOM_SHARE = 0.45
_NOISE_SHARE = 0.7
_CROSS_TALK_SHARE = 0.2
_BURST_SHARE = 0.3
_TELEPHONE_SHARE = 0.2

_REVERBERATION_SECONDS = (0.15, 0.9)  # To fall by 60 dB.
# In decibels, against the speech's mean power.
_ECHO_DB = (-15, 2)
_NOISE_DB = (-32, -4)
_CROSS_TALK_DB = (-32, -16)
_BURST_DB = (-25, -5)
_STOP_BAND_DB = (-65, -35)

_BURST_SECONDS = (0.02, 0.4)  # From a click to a breath.
_SECONDS_A_BURST = 1.5
_LOW_CUT_HZ = (100, 400)
_HIGH_CUT_HZ = (3_300, 4_100)
_COLOUR_KNOTS = 4
_COLOUR_DB = 6
_SWELL_SECONDS = 0.5
_MOST_SWELL_DB = 4


def degraded(frames: Frames, other_talk: Frames, front_end: Mfcc, random: np.random.Generator) -> Frames:
    """Applies some of the degradations at random. The columns from a pretrained encoder stay as they are."""
    frame_seconds = front_end.clock.frame_seconds
    powers = _with_unit_mean(front_end.band_powers(frames))
    if random.random() < _CROSS_TALK_SHARE:
        talk = np.resize(_with_unit_mean(front_end.band_powers(other_talk)), powers.shape)
        powers += _gain(_CROSS_TALK_DB, random) * np.roll(talk, random.integers(len(talk)), axis=0)
    if random.random() < _BURST_SHARE:
        powers += _bursts(powers.shape, frame_seconds, random)
    if random.random() < _ROOM_SHARE:
        powers += _reverberation(powers, frame_seconds, random)
    if random.random() < _NOISE_SHARE:
        powers += _noise(powers.shape, frame_seconds, random)
    if random.random() < _TELEPHONE_SHARE:
        _limit_band(powers, front_end.band_centres, random)
    return np.hstack([front_end.frames_of_bands(powers), frames[:, front_end.own_size :]])


def _with_unit_mean(powers: Frames) -> Frames:
    return powers / powers.mean()


def _gain(decibels: tuple[float, float], random: np.random.Generator) -> float:
    return float(10 ** (random.uniform(*decibels) / 10))


def _wandering(length: int, knots: int, spread_db: float, random: np.random.Generator) -> Floats:
    """A smooth random gain around 1."""
    decibels = np.interp(np.linspace(0, knots - 1, length), np.arange(knots), random.normal(0, spread_db, knots))
    gains: Floats = 10 ** (decibels / 10)
    return gains / gains.mean()


def _flicker(shape: tuple[int, ...], random: np.random.Generator) -> Floats:
    """A noise's power varies from frame to frame, and less in the high bands, which sum more frequencies."""
    _, band_count = shape
    return np.exp(random.standard_normal(shape, np.float32) * np.geomspace(0.7, 0.25, band_count))


def _noise(shape: tuple[int, ...], frame_seconds: float, random: np.random.Generator) -> Floats:
    frame_count, band_count = shape
    colour = _wandering(band_count, _COLOUR_KNOTS, _COLOUR_DB, random)
    swell_count = 2 + int(frame_count * frame_seconds / _SWELL_SECONDS)
    swell = _wandering(frame_count, swell_count, random.uniform(0, _MOST_SWELL_DB), random)
    return _gain(_NOISE_DB, random) * np.outer(swell, colour) * _flicker(shape, random)


def _bursts(shape: tuple[int, ...], frame_seconds: float, random: np.random.Generator) -> Floats:
    frame_count, band_count = shape
    powers = np.zeros(shape)
    for _ in range(random.poisson(frame_count * frame_seconds / _SECONDS_A_BURST)):
        length = max(1, round(np.exp(random.uniform(*np.log(_BURST_SECONDS))) / frame_seconds))
        burst = powers[random.integers(frame_count) :][:length]
        envelope = np.hanning(length + 2)[1 : len(burst) + 1]
        burst += _gain(_BURST_DB, random) * np.outer(
            envelope, _wandering(band_count, _COLOUR_KNOTS, _COLOUR_DB, random)
        )
    return powers * _flicker(shape, random)


def _reverberation(powers: Frames, frame_seconds: float, random: np.random.Generator) -> Floats:
    """Each band's power, smeared by an exponential decay."""
    from scipy.signal import lfilter  # Slow to import, and most trainings do not degrade.

    decay = 1e-6 ** (frame_seconds / random.uniform(*_REVERBERATION_SECONDS))
    tail: Floats = lfilter([0, 1 - decay], [1, -decay], powers, axis=0)
    return _gain(_ECHO_DB, random) * tail * _flicker(powers.shape, random)


def _limit_band(powers: Frames, centres_hz: Floats, random: np.random.Generator) -> None:
    """Outside a telephone's band there is only what the analysis window leaks, and a floor."""
    is_passed = (random.uniform(*_LOW_CUT_HZ) < centres_hz) & (centres_hz < random.uniform(*_HIGH_CUT_HZ))
    if is_passed.any():
        leaked = _gain(_STOP_BAND_DB, random) * powers[:, is_passed].mean(axis=1, keepdims=True)
        remains = (leaked + _gain(_STOP_BAND_DB, random) / 10) * _flicker(powers.shape, random)
        powers[:, ~is_passed] = remains[:, ~is_passed]
