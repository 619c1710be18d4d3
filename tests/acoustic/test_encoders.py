"""Running a pretrained encoder, and projecting its frames."""

import shutil
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

from segtrain.acoustic.pretrained import encoder as encoder_module
from segtrain.acoustic.pretrained.projection import Projection
from segtrain.acoustic.pretrained.spec import EncoderSpec
from segtrain.acoustic.pretrained.spool import spooled
from segtrain.audio.frontends import front_end_for
from segtrain.base.clock import Clock
from segtrain.base.settings import AugmentSettings, FeatureSettings
from segtrain.training.augmentation import change_spectrum
from tests.helpers import (
    RATE,
    samples_of,
)
from tests.tiny_encoders import KINDS, encoded, encoder_of, tiny


def standardised(hidden):
    return torch.nn.functional.layer_norm(hidden[0], hidden.shape[-1:]).numpy(force=True)


@pytest.mark.parametrize("kind", KINDS)
def test_layers_agree_with_transformers_and_no_deeper_one_is_loaded(kind, encoders):
    samples = np.resize(samples_of(), 4 * RATE)
    model = tiny(kind)
    if kind == "whisper":
        model = model.model.encoder
        inputs = transformers.WhisperFeatureExtractor(chunk_length=4)(samples, sampling_rate=RATE, return_tensors="pt")
    else:
        inputs = transformers.Wav2Vec2FeatureExtractor()(samples, sampling_rate=RATE, return_tensors="pt")
    expected = model(**inputs, output_hidden_states=True).hidden_states
    encoder = encoder_of(encoders / kind, layers=[2, 4])
    for layer in (2, 4):
        np.testing.assert_allclose(*encoded(encoder, samples, layer=layer), standardised(expected[layer]), atol=4e-3)
    names = " ".join(encoder._network._model.state_dict())
    assert "layers.3." in names
    assert "layers.4." not in names.replace("conv_layers", "")
    assert "decoder" not in names


def test_weight_norm_is_read_under_its_old_names(encoders, tmp_path):
    path = shutil.copytree(encoders / "wav2vec2", tmp_path / "old") / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    for new, old in (("original0", "weight_g"), ("original1", "weight_v")):
        weights = {name.replace(f"parametrizations.weight.{new}", old): value for name, value in weights.items()}
    safetensors.torch.save_file(weights, path)
    found, expected = (encoded(encoder_of(folder), samples_of()) for folder in (path.parent, encoders / "wav2vec2"))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_padded_batch_agrees_with_single_chunks(kind, encoders):
    utterances = [samples_of()[:length] for length in (800, 30_001, 12_345, 959, 20_160)]
    encoder = encoder_of(encoders / kind)
    alone = encoded(encoder, *utterances)
    encoder.batch_seconds = 8
    assert [len(batch) for batch in encoder._batches(SimpleNamespace(samples=one) for one in utterances)] == [4, 1]
    for found, expected in zip(encoded(encoder, *utterances), alone):
        np.testing.assert_allclose(found, expected, atol=4e-3)


def test_a_batch_that_does_not_fit_is_halved(encoders, monkeypatch):
    encoder = encoder_of(encoders / "whisper")
    encoder.batch_seconds = 100
    outputs = encoder._network.layer_outputs

    def small_gpu(embedded, is_real):
        if len(embedded) > 2:
            raise torch.OutOfMemoryError
        return outputs(embedded, is_real)

    monkeypatch.setattr(encoder._network, "layer_outputs", small_gpu)
    assert [len(frames) for frames in encoded(encoder, *[samples_of()[:RATE]] * 5)] == [50] * 5


@pytest.mark.parametrize(("kind", "first_centre_ms", "frame_count"), [("whisper", 0, 551), ("xls-r", 12.5, 550)])
def test_frames_keep_their_times_across_chunks(kind, first_centre_ms, frame_count, encoders, monkeypatch):
    """With the transformer left out, the frames that a click changes lie evenly around it."""
    monkeypatch.setattr(encoder_module, "CHUNK_SECONDS", 4)
    encoder = encoder_of(encoders / kind, layers=[1])
    assert (encoder.spec.hop, encoder.spec.first_centre) == (320, first_centre_ms * 16)
    monkeypatch.setattr(encoder._network, "layer_outputs", lambda embedded, _: [embedded])
    monkeypatch.setattr(encoder._network, "_normalises", False, raising=False)
    noise = np.random.default_rng(0).normal(0, 0.01, 11 * RATE + 200).astype(np.float32)
    clicked = noise.copy()
    frames = np.arange(20, 550, 23)
    for frame in frames:
        centre = int(frame * 320 + encoder.spec.first_centre)
        clicked[centre - 8 : centre + 8] += 0.5
    before, after = encoded(encoder, noise, clicked, layer=1)
    assert len(before) == frame_count
    changed = np.flatnonzero(np.linalg.norm(after - before, axis=1) > 0.01)
    np.testing.assert_array_equal(changed.reshape(len(frames), -1).mean(axis=1), frames)


def test_a_long_recording_is_encoded_in_bounded_memory(encoders, chunks_encoded):
    encoder = encoder_of(encoders / "whisper", layers=[1])
    second = samples_of()[:RATE]
    tracemalloc.start()
    shares = [part.share for part in encoder.encode([spooled([second] * 200, RATE)])]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200 * second.nbytes / 2
    assert max(chunks_encoded) <= 4 * RATE
    assert (len(shares), sum(shares)) == (100, pytest.approx(1))


@pytest.mark.parametrize("clock", [Clock(16_000, 400, 160), Clock(8_000, 256, 40)])
def test_projected_columns_are_on_the_front_ends_clock(clock):
    spec = EncoderSpec("a", None, "", depth=1, width=1, hop=320, first_centre=200)
    encoder_centres_ms = 12.5 + 20 * np.arange(50)
    centres_ms = (np.arange(90) * clock.hop + clock.window / 2) / clock.sample_rate * 1000
    projection = Projection(spec, 1, np.ones((1, 1), np.float32))
    found = projection.joined(np.zeros((90, 2), np.float32), clock, [encoder_centres_ms[:, None].astype(np.float16)])
    np.testing.assert_allclose(found[:, 2] + encoder_centres_ms.mean(), centres_ms, atol=1e-3)


def test_a_long_recording_loses_its_local_mean():
    spec = EncoderSpec("a", None, "", depth=1, width=1, hop=320, first_centre=0)
    two_speakers = np.repeat([[1], [5]], 3000, axis=0).astype(np.float16)
    projection = Projection(spec, 1, np.ones((1, 1), np.float32))
    found = projection.joined(np.zeros((12_000, 1), np.float32), Clock(RATE, 400, 160), [two_speakers])
    np.testing.assert_allclose(found[np.r_[:4000, 8000:12_000], 1], 0, atol=1e-4)


def test_spectral_changes_and_cmvn_leave_the_projected_columns():
    front_end = front_end_for(FeatureSettings(), projected_size=5)
    frames = np.random.default_rng(0).normal(3, 2, (80, front_end.size)).astype(np.float32)
    augment = AugmentSettings(warp=0.3, band_mask=0.3, cepstrum_mask=0.5)
    changed = change_spectrum(frames, augment, front_end, np.random.default_rng(0))
    plain = change_spectrum(frames[:, :39], augment, front_end_for(FeatureSettings()), np.random.default_rng(0))
    np.testing.assert_array_equal(changed, np.hstack([plain, frames[:, 39:]]))
    np.testing.assert_allclose(front_end.renormalised(frames)[:, 39:], frames[:, 39:] - frames[:, 39:].mean(axis=0))
