import struct
from unittest import mock

import numpy as np
import pytest
import python_speech_features as peer
import soundfile
import soxr

from segtrain import SegtrainError, load_model
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.audio.frontends.transforms import with_deltas
from segtrain.audio.reading.reader import FrameReader, to_mono
from segtrain.base import limits
from segtrain.base.settings import FeatureSettings
from tests.helpers import NAMES, RATE, edges, samples_of, text_of, write, write_wave

READER = FrameReader(Mfcc(FeatureSettings()))


@pytest.mark.parametrize(("window", "shape"), [("hamming", np.hamming), ("rectangular", np.ones)])
@pytest.mark.parametrize(("rate", "fft_size"), [(16_000, 512), (44_100, 2048)])
def test_mfccs_and_deltas_agree_with_python_speech_features(window, shape, rate, fft_size):
    samples = np.r_[np.zeros(2000), samples_of() + np.random.default_rng(0).normal(0, 1e-3, len(samples_of()))]
    cepstra = peer.mfcc(samples, rate, nfft=fft_size, winfunc=shape)
    expected = np.hstack([cepstra, peer.delta(cepstra, 2), peer.delta(peer.delta(cepstra, 2), 2)])
    blocks = np.array_split(samples.astype(np.float32), [1, 300, 9000])
    ours = with_deltas(Mfcc(FeatureSettings(sample_rate=rate, window=window)).static_features(blocks), 2)
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_the_filter_bank_comes_from_python_speech_features(monkeypatch, tmp_path):
    monkeypatch.setattr("segtrain.audio.mel.cache_folder", lambda *_: tmp_path)
    bank = mock.Mock(wraps=peer.get_filterbanks)
    monkeypatch.setattr(peer, "get_filterbanks", bank)
    for _ in range(2):  # The second finds it in the cache.
        Mfcc(FeatureSettings(filters=40, low_hz=300, high_hz=7_000)).static_features([np.ones(RATE, np.float32)])
    bank.assert_called_once_with(40, 512, RATE, 300, 7_000)


def at(rate):
    return lambda samples: (soxr.resample(samples, RATE, rate), rate, 0)


def surrounded(level):
    edge = np.random.default_rng(0).normal(0, level, 3 * RATE)
    return lambda samples: (np.r_[edge, samples, edge], RATE, 3)


VARIANTS = {
    "8k.wav": (at(8_000), {}),
    "22k.wav": (at(22_050), {}),
    "48k.flac": (at(48_000), {"subtype": "PCM_24"}),
    "96k.wav": (at(96_000), {"subtype": "FLOAT"}),
    "a.aiff": (at(RATE), {}),
    "a.mp3": (at(44_100), {}),
    "a.ogg": (at(RATE), {}),
    "a.opus": (at(48_000), {"format": "OGG", "subtype": "OPUS"}),
    "sphere.WAV": (at(RATE), {"format": "NIST"}),
    "stereo.wav": (lambda samples: (np.c_[samples, samples / 2], RATE, 0), {}),
    "quarter.wav": (lambda samples: (samples / 4, RATE, 0), {}),
    "digital-silence.wav": (surrounded(0), {}),
    "room-tone.wav": (surrounded(3e-4), {}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_word_times_do_not_depend_on_how_the_audio_was_saved(name, aligner, tmp_path):
    model, (change, options), errors = load_model(aligner, "cpu"), VARIANTS[name], []
    for source in NAMES[::20]:
        samples, rate, shift = change(samples_of(source))
        found = model.align(write_wave(tmp_path / name, samples, rate, **options), text_of(source))
        expected = model.align(samples_of(source), text_of(source), RATE)
        errors.append(np.abs(edges(found.words) - edges(expected.words, shift)).mean())
    assert np.mean(errors) < 0.02


def test_the_channel_can_be_chosen(tmp_path):
    path = write_wave(tmp_path / "two.wav", np.c_[samples_of()[::-1], samples_of()], subtype="FLOAT")
    expected = READER.convert(samples_of(), RATE)[0]
    np.testing.assert_array_equal(FrameReader(Mfcc(FeatureSettings()), 2).read(path)[0], expected)
    with pytest.raises(SegtrainError, match="only 2 channels"):
        FrameReader(Mfcc(FeatureSettings()), 3).read(path)


def test_an_hour_at_22050_hz_does_not_drift():
    samples = np.zeros(3600 * 22_050, np.float32)
    samples[3599 * 22_050] = 1
    mfcc = Mfcc(FeatureSettings(deltas=0, normalise=False))
    frames = FrameReader(mfcc).convert(samples, 22_050)[0]
    assert mfcc.clock.edge_time(mfcc.energy(frames).argmax() + 0.5) == pytest.approx(3599, abs=0.006)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.wav", b"", "empty"),
        ("a.wav", b"not audio at all", "cannot be read as audio"),
        ("a.m4a", b"\0\0\0\x20ftypM4A " + bytes(99), "M4A .* ffmpeg -i"),
        ("renamed.wav", b"\x1a\x45\xdf\xa3" + bytes(99), "WebM .* ffmpeg -i"),
        (
            "a.sph",
            b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n".ljust(2000),
            "shorten",
        ),
        ("short.wav", np.ones(160) / 2, "10 ms of audio is too short"),
        ("nan.wav", np.r_[np.ones(9000), np.nan], "NaN"),
        ("silent.wav", np.zeros(9000), "only digital silence"),
    ],
)
def test_unusable_audio_is_refused_by_name(name, content, message, tmp_path):
    path = tmp_path / name
    write(path, content) if isinstance(content, bytes) else write_wave(path, content, subtype="FLOAT")
    with pytest.raises(SegtrainError, match=f"{name}: .*{message}"):
        READER.read(path)


def test_a_wav_that_holds_less_than_it_claims_gets_a_warning(tmp_path):
    path = write_wave(tmp_path / "a.wav")
    whole = path.read_bytes()
    assert not READER.read(path)[1].warning
    for content in (whole[:30_000], whole[:40] + struct.pack("<I", 2**32 - 2) + whole[44:]):
        assert "a.wav holds less audio than its header claims" in READER.read(write(path, content))[1].warning


def test_a_recording_past_the_limit_is_refused_from_its_header(tmp_path):
    path = tmp_path / "a.flac"
    with soundfile.SoundFile(path, "w", 4000, 1, compression_level=0) as file:
        for _ in range(limits.RECORDING_SECONDS // 600 + 1):
            file.write(np.zeros(600 * 4000, np.int16))
    with pytest.raises(SegtrainError, match=r"lasts 8\.2 hours, and the limit is 8"):
        READER.read(path)


@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (1, 0.003), (0.5, 0)])
def test_channels_in_opposite_phase_do_not_cancel(gain, noise, tmp_path):
    speech = samples_of()
    other = gain * speech + np.random.default_rng(0).normal(0, noise, len(speech)).astype(np.float32)
    opposed = np.c_[speech, -other]
    path = write_wave(tmp_path / "a.wav", opposed, subtype="FLOAT")
    expected, in_phase = READER.convert(np.c_[speech, other], RATE)
    assert not in_phase.warning
    for frames, sound in (READER.read(path), READER.convert(opposed, RATE)):
        np.testing.assert_array_equal(frames, expected)
        assert "opposite phase" in sound.warning
        assert "--channel" in sound.warning
    assert not READER.read(path, channel=2)[1].warning


def test_mono_for_listening_does_not_cancel():
    speech = samples_of()
    np.testing.assert_array_equal(to_mono(np.c_[speech, -speech]), speech)
    np.testing.assert_array_equal(to_mono(np.c_[speech, speech[::-1]]), (speech + speech[::-1]) / 2)
    assert to_mono(np.zeros((0, 2), np.float32)).shape == (0,)
