"""Frames that sound degraded, and frames at another pace."""

import numpy as np
import pytest

from segtrain.aligner.parameters import PacingParameters
from segtrain.aligner.training import pacing
from segtrain.audio.frontends import front_end_for
from segtrain.base.settings import FeatureSettings
from segtrain.training import degradation
from tests.helpers import NAMES, samples_of

FRONT_END = front_end_for(FeatureSettings())
FRAMES, OTHER_TALK = (FRONT_END.frames([samples_of(name)]) for name in NAMES[:2])
LENGTHS = [1, 2, 3, 5, 20, len(FRAMES)]
SHARES = ("_ROOM_SHARE", "_NOISE_SHARE", "_CROSS_TALK_SHARE", "_BURST_SHARE", "_TELEPHONE_SHARE")


@pytest.mark.parametrize("length", LENGTHS)
def test_degraded_frames_keep_their_shape_and_an_encoders_columns(length):
    frames = np.hstack([FRAMES[-length:], np.full((length, 4), 7, np.float32)])
    for seed in range(30):
        changed = degradation.degraded(frames, OTHER_TALK[: 1 + 9 * seed], FRONT_END, np.random.default_rng(seed))
        assert (changed.shape, changed.dtype) == (frames.shape, np.float32)
        assert np.isfinite(changed).all()
        assert (changed[:, -4:] == 7).all()


@pytest.mark.parametrize("outlier", [-1000, 1000])
def test_a_frame_far_outside_the_speech_stays_finite(outlier):
    frames = FRAMES.copy()
    frames[0] = outlier
    assert np.isfinite(FRONT_END.frames_of_bands(FRONT_END.band_powers(frames))).all()


def test_frames_come_back_from_their_bands():
    back = FRONT_END.frames_of_bands(FRONT_END.band_powers(FRAMES))
    np.testing.assert_allclose(back, FRAMES, atol=0.01)


@pytest.fixture
def powers_with_only(monkeypatch):
    """The bands' powers of a burst of sound between silences, after one degradation, for each of some seeds."""
    clean = np.full((600, FRONT_END.mel_bands), 1e-9, np.float32)
    clean[200:400] = 3
    talk = np.ones((50, FRONT_END.mel_bands), np.float32)
    front_end = front_end_for(FeatureSettings())
    monkeypatch.setattr(front_end, "band_powers", np.copy)
    monkeypatch.setattr(front_end, "frames_of_bands", np.copy)

    def degrade(share):
        for name in SHARES:
            monkeypatch.setattr(degradation, name, float(name == share))
        return np.array(
            [degradation.degraded(clean, talk, front_end, np.random.default_rng(seed)) for seed in range(8)]
        )

    return degrade


def test_a_room_leaves_a_fading_tail_after_the_sound_and_nothing_before_it(powers_with_only):
    levels = powers_with_only("_ROOM_SHARE").mean(axis=2)
    assert (levels[:, :200] < 1e-8).all()
    assert (levels[:, 400] > 0.01).all()
    assert (levels[:, 440] < 0.1 * levels[:, 400]).all()


@pytest.mark.parametrize("share", ["_NOISE_SHARE", "_CROSS_TALK_SHARE"])
def test_noise_and_other_talk_fill_the_pauses_and_stay_below_the_speech(share, powers_with_only):
    pauses = powers_with_only(share)[:, :200].mean(axis=2)
    assert (pauses > 1e-5).all()
    assert (pauses.mean(axis=1) < 1).all()


def test_bursts_are_brief(powers_with_only):
    is_loud = powers_with_only("_BURST_SHARE")[:, :200].mean(axis=2) > 1e-5
    assert 0.01 < is_loud.mean() < 0.3


def test_a_telephone_passes_only_its_band(powers_with_only):
    powers, hertz = powers_with_only("_TELEPHONE_SHARE")[:, 200:400].mean(axis=1), FRONT_END.band_centres
    np.testing.assert_allclose(powers[:, (hertz > 400) & (hertz < 3_300)], 3, rtol=1e-3)
    assert (powers[:, (hertz < 100) | (hertz > 4_100)] < 0.01).all()


@pytest.mark.parametrize("length", LENGTHS)
def test_paced_frames_lie_within_the_utterance(length):
    batch = [FRAMES[-length:], OTHER_TALK]
    for seed in range(30):
        all_places = pacing.random_places(batch, FRONT_END, PacingParameters(), np.random.default_rng(seed))
        for places, frames in zip(all_places, batch, strict=True):
            assert 0 <= places.min() <= places.max() <= len(frames) - 1
            paced = pacing.frames_at(places, frames, FRONT_END)
            assert (paced.shape, paced.dtype) == ((len(places), FRONT_END.size), np.float32)
            assert np.isfinite(paced).all()


def places_with(**changes):
    unchanged = {"speeds": (1, 1), "cropped_share": 0, "seconds_a_hesitation": 1e6}
    parameters = PacingParameters(**unchanged | changes)
    (places,) = pacing.random_places([FRAMES], FRONT_END, parameters, np.random.default_rng(0))
    return places


def test_each_change_of_pace_does_its_own_part():
    np.testing.assert_allclose(pacing.frames_at(places_with(), FRAMES, FRONT_END), FRAMES, atol=0.01)
    np.testing.assert_allclose(np.diff(places_with(speeds=(1.25, 1.25))), 1.25, atol=0.01)

    cropped = places_with(cropped_share=1)
    assert 0.6 * len(FRAMES) <= len(cropped) < len(FRAMES)
    np.testing.assert_allclose(np.diff(cropped), 1)

    repeats = np.bincount(places_with(seconds_a_hesitation=0.5, wavering_frames=0).round().astype(int))
    assert repeats.min() == 1 < repeats.max()
    assert (FRONT_END.energy(FRAMES)[repeats > 1] > PacingParameters().loud_level).all()
