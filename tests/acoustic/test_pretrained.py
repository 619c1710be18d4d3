"""The commands with --pretrained."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch

import segtrain
from segtrain.acoustic.pretrained.projection import Projection
from segtrain.base.progress import Progress
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.preparation import encoder_layers, extraction
from segtrain.tasks.audio_frames import frame_reader
from segtrain.tasks.loading import open_model
from segtrain.tasks.projection import ProjectedFeatures
from segtrain.tasks.user_settings import Choices
from segtrain.training.phases import Workspace
from tests.helpers import (
    CORPUS,
    FIRST,
    NAMES,
    QUICK,
    RATE,
    ctm,
    edges,
    joined,
    refusal,
    run,
    samples_of,
    text_of,
    write,
    write_wave,
)
from tests.tiny_encoders import WIDTH, encoded, encoder_of

BRIEF = ["--set=train.epochs=1", "--set=model.width=16", "--device=cpu"]


@pytest.fixture(scope="module", autouse=True)
def without_reports():
    """They show only MFCCs, and would take a third of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("segtrain.commands.run.report", lambda folder, *_, **__: folder)
        yield


@pytest.fixture(scope="module")
def results(encoders, tmp_path_factory):
    """Of `run` with the tiny Whisper. Tests only read it."""
    root = tmp_path_factory.mktemp("results")
    for name in NAMES[:3] + NAMES[-3:]:
        write_wave(root / "corpus" / f"{name}.wav", name)
        write(root / "corpus" / f"{name}.lab", text_of(name))
    run("run", root / "corpus", "-o", root, "--pretrained", encoders / "whisper", *QUICK)
    return root


def test_a_preset_changes_with_an_encoder_unless_the_user_has_chosen():
    settings = Choices.of(None, ["features.pretrained=a/b", "train.epochs=30"]).resolve()
    assert (settings.features.pretrained, settings.model.kernels, settings.train.epochs) == ("a/b", [3, 1], 30)
    assert Choices.of(None, ["features.pretrained=null"]).resolve() == Choices.of().resolve()


def test_training_and_aligning_see_the_same_whitened_frames(results, tmp_path):
    dataset = StoredDataset(results / "dataset")
    model = open_model(results / "run")
    assert (list(dataset.layers.shards), model.projection.layer, model.front_end.size) == ([4, 5, 6], 4, 39 + WIDTH - 1)
    assert segtrain.load_dataset(results / "dataset")[0]["frames"].shape[1] == dataset.segments.shape[2] == 39

    features = ProjectedFeatures(dataset, model.projection, scratch=tmp_path)
    reader = frame_reader(model, None, Progress())
    for number in (3, 0, 3):
        np.testing.assert_allclose(reader.read(dataset.utterance(number).audio)[0], features.frames(number), atol=1e-3)
    layers = [dataset.layer_frames(number, 4).astype(np.float32) for number in range(len(dataset))]
    projected = np.vstack([layer - layer.mean(axis=0) for layer in layers]) @ model.projection.matrix
    np.testing.assert_allclose(np.cov(projected.T), np.eye(WIDTH - 1), atol=0.01)

    run("align", results / "corpus", "--model", results / "run", "-o", tmp_path / "out")
    trained = edges(ctm(results / "run" / "aligned")[FIRST])
    np.testing.assert_allclose(edges(ctm(tmp_path / "out")[FIRST]), trained, atol=0.002)
    alignment = segtrain.load_model(results / "run", "cpu").align(samples_of(), text_of(), sample_rate=RATE)
    np.testing.assert_allclose(edges(alignment.words), trained, atol=0.01)


def test_a_segments_projected_columns_span_the_same_frames(results):
    dataset = StoredDataset(results / "dataset")
    copying = SimpleNamespace(columns=39, layer=4, joined=lambda frames, *_: np.hstack([frames, frames]))
    features = ProjectedFeatures(dataset, copying)
    for number in reversed(range(len(dataset.words))):
        np.testing.assert_allclose(*np.hsplit(features.segment(number), 2), atol=1e-4)


def test_one_dataset_serves_every_preset_without_the_encoder_or_the_audio(results, corpus, encoders, tmp_path):
    encoder = shutil.copytree(encoders / "wavlm", tmp_path / "encoder")
    dataset = tmp_path / "dataset"
    write(corpus / "awb" / "0001.wav", b"not audio"), write(corpus / "awb" / "0001.lab", "skipped")
    write_wave(corpus / "awb" / "0002.wav"), write(corpus / "awb" / "0002.lab", "...")
    run("prep", corpus, "-o", dataset, "--pretrained", encoder, "--set=features.sample_rate=8000")
    assert (
        "layers kept: 4, 5"
        in run(
            "prep", corpus, "-o", dataset, "--times", results / "run" / "aligned", "--set=features.sample_rate=8000"
        ).stdout
    )
    encoder.rename(tmp_path / "moved"), corpus.rename(tmp_path / "audio")
    for preset in ("recognizer", "words"):
        run("train", dataset, "-c", preset, "-o", tmp_path / preset, *BRIEF)
        assert open_model(tmp_path / preset).projection.layer == 5
    run("embed", dataset, "--model", tmp_path / "words", "-o", tmp_path / "words.npz")
    stored = StoredDataset(dataset)
    assert len(np.load(tmp_path / "words.npz")["embeddings"]) == len(stored.words)
    (third,) = encoded(encoder_of(tmp_path / "moved"), samples_of(NAMES[2]))
    np.testing.assert_allclose(stored.layer_frames(2, 4), third, atol=0.1)

    arguments = "transcribe", CORPUS / f"{FIRST}.ogg", "--model", tmp_path / "recognizer", "-o", tmp_path / "text"
    assert "has gone; give its new place with --pretrained" in refusal(*arguments)
    assert "files differ from those that the model was" in refusal(*arguments, "--pretrained", encoders / "hubert")
    assert not (tmp_path / "text").exists()
    run(*arguments, "--pretrained", tmp_path / "moved", "--beam=1")
    segtrain.load_model(tmp_path / "recognizer", "cpu", pretrained=tmp_path / "moved")


def test_extraction_reuses_mfccs_and_goes_on_after_an_interruption(corpus, encoders, chunks_encoded, monkeypatch):
    monkeypatch.setattr(extraction, "_MEAN_UTTERANCES", 1)
    dataset = corpus.parent / "dataset"
    run("prep", corpus, "-o", dataset)
    plain = StoredDataset(dataset).manifest
    arguments = "prep", corpus, "-o", dataset, "--pretrained", encoders / "whisper"
    encode_shard = encoder_layers.LayerExtractor._encode_shard

    def interrupted(*shard):
        if len(chunks_encoded) == 2:
            raise KeyboardInterrupt
        encode_shard(*shard)

    with monkeypatch.context() as patch:
        patch.setattr(encoder_layers.LayerExtractor, "_encode_shard", interrupted)
        run(*arguments, status=1)
    assert StoredDataset(dataset).manifest == plain
    assert "frames reused" in run(*arguments).stdout
    run("prep", corpus, "-o", dataset)
    assert len(chunks_encoded) == 6
    manifest = StoredDataset(dataset).manifest
    assert manifest.shards == plain.shards
    assert manifest.pretrained.plain_fingerprint == plain.fingerprint != manifest.fingerprint

    damaged = dataset / "store" / manifest.pretrained.shards[5][0]
    write(damaged, damaged.read_bytes()[::-1])
    assert "run segtrain prep again" in refusal("train", dataset, "-o", corpus.parent / "run")
    run(*arguments)
    assert (len(chunks_encoded), StoredDataset(dataset).manifest) == (7, manifest)
    assert "and now has none" in run("prep", corpus, "-o", dataset, "--set=features.pretrained=null").stderr
    assert not list(dataset.glob("store/layer*"))


def test_a_resumed_run_keeps_its_projection(results, tmp_path, monkeypatch):
    save_checkpoint = Workspace.save_checkpoint

    def interrupted(*arguments):
        save_checkpoint(*arguments)
        raise KeyboardInterrupt

    arguments = "train", results / "dataset", "-o", tmp_path / "run", *QUICK
    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "save_checkpoint", interrupted)
        run(*arguments, status=1)
    monkeypatch.delattr(Projection, "fit")
    run(*arguments, "--resume")
    resumed, whole = (safetensors.torch.load_file(root / "run" / "model.safetensors") for root in (tmp_path, results))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_adapting_keeps_the_projection_and_cuts_a_long_recording(results, corpus, encoders, tmp_path, chunks_encoded):
    samples, _, _ = joined(NAMES[:24])
    write_wave(corpus / "long.wav", samples), write(corpus / "long.lab", " ".join(map(text_of, NAMES[:24])))
    run("run", corpus, "-o", tmp_path / "new", "--init", results / "run", *QUICK)
    adapted, initial = (open_model(root / "run").projection for root in (tmp_path / "new", results))
    np.testing.assert_array_equal(adapted.matrix, initial.matrix)
    assert "long" in ctm(tmp_path / "new" / "run" / "aligned")
    chunks_encoded.clear()
    assert "finished already" in run("run", corpus, "-o", tmp_path / "new").stderr
    other = "--pretrained", encoders / "other"
    assert "files differ" in refusal("run", corpus, "-o", tmp_path / "wrong", "--init", results / "run", *other)
    assert not chunks_encoded


def test_plain_models_and_datasets_mix_with_pretrained_ones(results, dataset, corpus, encoders, tmp_path):
    plain = tmp_path / "plain"
    run("train", results / "dataset", "-o", plain, "--set=features.pretrained=null", *QUICK)
    model = open_model(plain)
    assert (model.projection, model.front_end.size, model.settings.model.kernels) == (None, 39, [5, 3, 3])
    adapting = "-o", tmp_path / "adapted", *QUICK
    assert "dataset's is not used" in run("train", results / "dataset", "--init", plain, *adapting).stderr

    output = "-o", tmp_path / "out"
    encoder = "--pretrained", encoders / "whisper"
    assert "leave out either" in refusal("run", corpus, "--init", plain, *encoder, *output)
    assert "trained without a pretrained encoder" in refusal("align", corpus, "--model", plain, *encoder, *output)
    assert "no frames from the model's encoder" in refusal("train", dataset, "--init", results / "run", *output)
    assert "run prep with --pretrained a/b" in refusal("train", dataset, "--set=features.pretrained=a/b", *output)
    assert "has 4, 5, 6, and not 2" in refusal(
        "train", results / "dataset", "--set=features.pretrained_layer=2", *output
    )
    assert "at most 23 columns" in refusal("train", results / "dataset", "--set=model.projection=24", *output)
    layer = "--set=features.pretrained_layer"
    assert "does not use features.pretrained_layer" in run("prep", corpus, "-o", dataset, f"{layer}=2").stderr
    assert "only 6 layers" in refusal("prep", corpus, "-o", dataset, *encoder, f"{layer}=7")
    assert (
        "layers kept: 2\n"
        in run("prep", corpus, "-o", dataset, "--pretrained", encoders / "other", f"{layer}=2").stdout
    )
    assert "other weights" in refusal("train", dataset, "--init", results / "run", *output)


def test_a_missing_extra_is_named(results, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    for command in (["prep", "--pretrained", "a/b"], ["align", "--model", results / "run"]):
        assert 'pip install "segtrain[pretrained]"' in refusal(*command, results / "corpus", "-o", tmp_path / "out")
    run("train", results / "dataset", "-o", tmp_path / "run", *QUICK)


def test_a_plain_prep_imports_no_encoder(corpus, tmp_path):
    script = (
        "import sys; from segtrain_cli.main import segtrain; segtrain(sys.argv[1:], standalone_mode=False); "
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "prep", corpus, "-o", tmp_path / "out"], check=True)
