"""The last pass, on made sounds whose edges are known to the sample, and through the commands."""

import itertools
import shutil

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from segtrain import load_model
from segtrain.aligner.parameters import LandmarkParameters
from segtrain.aligner.refinement.landmarks import snap
from segtrain.audio.fine_spectrum import STEP_SECONDS, fine_spectrum
from tests.helpers import (
    FIRST,
    IN_TURN,
    QUICK,
    RATE,
    REFERENCE,
    ctm,
    edges,
    run,
    samples_of,
    text_of,
    write_corpus,
    write_wave,
)


def sound(kind, seconds, level=1.0):
    times = np.arange(round(seconds * RATE)) / RATE
    noise = np.random.default_rng(len(times)).normal(size=len(times))
    vowel = sum(np.sin(2 * np.pi * 200 * harmonic * times) / harmonic for harmonic in range(1, 12))
    kinds = {"room": 0 * times, "vowel": 0.2 * vowel, "hiss": 0.03 * np.diff(noise, prepend=0)}
    return (level * kinds[kind] + 1e-4 * noise).astype(np.float32)


def snapped(sounds, *words, moves_words=True):
    samples = np.concatenate(sounds)
    spectrum = fine_spectrum(iter([samples]), RATE)
    times = [np.array(word, float) for word in words]
    moved = snap(times, spectrum, len(samples) / RATE, np.full(len(words), moves_words), LandmarkParameters())
    return [word.tolist() for word in moved]


SYLLABLES = [sound("room", 0.3), sound("vowel", 0.2), sound("hiss", 0.1), sound("vowel", 0.2), sound("room", 0.3)]


@pytest.mark.parametrize("miss", [-0.014, 0.012])
def test_edges_inside_and_between_words_go_to_the_change_beside_them(miss):
    first, second = snapped(SYLLABLES, [0.3, 0.5 + miss, 0.6 + miss], [0.6 + miss, 0.8])
    assert first[1:] == pytest.approx([0.5, 0.6], abs=0.005)
    assert first[-1] == second[0]


def test_an_early_start_goes_to_the_onset_and_a_late_end_to_the_offset():
    ((start, end),) = snapped(SYLLABLES, [0.27, 0.825])
    assert start == pytest.approx(0.3, abs=0.01)
    assert end == pytest.approx(0.8, abs=0.01)


def test_a_start_stays_where_noise_hides_the_words_soft_beginning():
    word = [sound("room", 0.3), sound("hiss", 0.03, 0.3), sound("vowel", 0.3), sound("room", 0.3)]
    noisy = [part + sound("hiss", len(part) / RATE) for part in word]
    ((start, _),) = snapped(noisy, [0.3, 0.63])
    assert start == pytest.approx(0.3, abs=0.001)


def test_a_change_far_from_the_edge_does_not_draw_it():
    ((_, inner, _),) = snapped(SYLLABLES, [0.3, 0.42, 0.8])
    assert inner == pytest.approx(0.42, abs=0.006)


def test_of_two_changes_the_edge_takes_the_one_from_its_first_sound_to_its_second():
    closure = sound("room", 0.02)
    for order, expected in (((1, 0.02), 0.5), ((0.02, 1), 0.52)):
        before, after = (sound("vowel", 0.2, level) for level in order)
        ((_, inner, _),) = snapped([sound("room", 0.3), before, closure, after], [0.3, 0.509, 0.72])
        assert inner == pytest.approx(expected, abs=0.006)


def test_corrected_words_keep_their_edges_and_their_letters_still_move():
    first, second = snapped(SYLLABLES, [0.27, 0.488, 0.612], [0.612, 0.83], moves_words=False)
    assert [first[0], first[2], *second] == [0.27, 0.612, 0.612, 0.83]
    assert first[1] == pytest.approx(0.5, abs=0.004)


def test_an_edge_where_the_audio_was_cut_stays_there():
    assert snapped([sound("room", 0.02), sound("vowel", 0.2), sound("room", 0.02)], [0, 0.24]) == [[0, 0.24]]


def test_digital_silence_around_noisy_speech_changes_nothing():
    noisy = [part + sound("hiss", len(part) / RATE, 0.1) for part in SYLLABLES]
    (plain,) = snapped(noisy, [0.28, 0.81])
    (padded,) = snapped([np.zeros(RATE, np.float32), *noisy], [1.28, 1.81])
    assert np.subtract(padded, 1) == pytest.approx(plain, abs=0.001)


def test_a_quiet_stretch_of_a_long_recording_has_its_own_levels():
    quiet = [part / 1000 for part in SYLLABLES]
    _, (start, _) = snapped([*SYLLABLES, sound("room", 38.9) / 1000, *quiet], [0.3, 0.8], [40.27, 40.8])
    assert start == pytest.approx(40.3, abs=0.01)


@given(st.lists(st.lists(st.integers(0, 1100), min_size=2, max_size=4), min_size=1, max_size=6), st.booleans())
def test_edges_stay_in_order_and_no_letter_vanishes(milliseconds, moves_words):
    times = iter(sorted(itertools.chain(*milliseconds)))
    words = [[next(times) / 1000 for _ in word] for word in milliseconds]
    moved = snapped(SYLLABLES, *words, moves_words=moves_words)
    lengths_before = np.diff([0, *itertools.chain(*words), 1.1])
    lengths = np.diff([0, *itertools.chain(*moved), 1.1])
    assert (lengths >= -1e-9).all()
    assert (lengths[1:-1] >= np.minimum(lengths_before[1:-1], 0.005) - 1e-9).all()


def test_the_spectrum_does_not_depend_on_blocks_or_sample_rate():
    samples = np.concatenate(SYLLABLES)
    whole = fine_spectrum(iter([samples]), RATE).decibels
    assert len(whole) == round(1.1 / STEP_SECONDS) + 1
    in_blocks = fine_spectrum(iter(np.split(samples, [0, 1, 30, 170, 171, 9000])), RATE).decibels
    np.testing.assert_allclose(in_blocks, whole, atol=0.1)
    resampled = fine_spectrum(iter(np.array_split(soxr.resample(samples, RATE, 44_100), 7)), 44_100).decibels
    np.testing.assert_allclose(resampled[5:-5, :-1], whole[5:-5, :-1], atol=1)


def starts_after_pauses(times, truth):
    return np.mean([abs(times[name][0].start - truth[name][0].start) for name in times])


def test_landmarks_are_on_by_default_and_bring_first_words_nearer(letter_aligner, tmp_path):
    command = "align", write_corpus(tmp_path / "corpus", IN_TURN[:40]), "--model", letter_aligner, "-o"
    run(*command, tmp_path / "on")
    run(*command, tmp_path / "off", "--set", "aligner.landmarks=false")
    truth = ctm(REFERENCE)
    assert starts_after_pauses(ctm(tmp_path / "on"), truth) < 0.8 * starts_after_pauses(ctm(tmp_path / "off"), truth)


def test_neighbours_share_an_edge_or_have_a_real_pause_between_them(aligner):
    gaps = np.concatenate([times[1:, 0] - times[:-1, 1] for times in map(edges, ctm(aligner / "aligned").values())])
    gaps = gaps.round(3)
    assert (gaps == 0).any()
    assert gaps[gaps != 0].min() >= 0.049


def test_training_without_the_audio_works_and_names_what_it_skipped(corpus, dataset, tmp_path):
    assert "landmarks" not in run("train", dataset, "-o", tmp_path / "whole", *QUICK).stderr
    write_wave(corpus / f"{FIRST}.wav", samples_of()[::-1])
    shutil.rmtree(corpus / "slt")
    screen = run("train", dataset, "-o", tmp_path / "without", *QUICK).stderr
    assert "the edges of 4 utterances were not moved to their landmarks" in screen
    assert str(corpus / f"{FIRST}.wav") in screen

    whole, without = ctm(tmp_path / "whole/aligned"), ctm(tmp_path / "without/aligned")
    assert [name for name in whole if whole[name] == without[name]] == ["awb/0004", "awb/0008"]
    silent = run("train", dataset, "-o", tmp_path / "off", *QUICK, "--set=aligner.landmarks=false")
    assert "landmarks" not in silent.stderr
    assert ctm(tmp_path / "off/aligned")[FIRST] == without[FIRST]
    by_api = load_model(tmp_path / "off").align(samples_of(), text_of(), RATE)
    np.testing.assert_allclose(edges(by_api.words), edges(without[FIRST]), atol=0.0011)
