"""Pretrained encoders, with tiny random ones that need no network."""

import json
import shutil
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from huggingface_hub import errors as hub_errors

import segtrain
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.settings import AugmentSettings, FeatureSettings
from segtrain.core.frontends import front_end_for
from segtrain.core.pretrained import encoder as encoder_module
from segtrain.core.pretrained import networks
from segtrain.core.pretrained.encoder import Encoder
from segtrain.core.pretrained.files import locate
from segtrain.core.pretrained.projection import Projection
from segtrain.core.pretrained.spec import EncoderSpec
from segtrain.core.pretrained.spool import spooled
from segtrain.learning.training.augmentation import change_spectrum
from segtrain.stages.choices import Choices
from segtrain.stages.features import ProjectedFeatures
from segtrain.stages.listening import frame_reader
from segtrain.stages.loading import open_model
from segtrain.stages.prep import encoding, extraction
from segtrain.stages.train.workspace import Workspace
from segtrain.storage.dataset import StoredDataset
from tests.helpers import (
    CORPUS,
    FIRST,
    NAMES,
    QUICK,
    RATE,
    contents,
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

WIDTH = 24
CPU = torch.device("cpu")
BRIEF = ["--set=train.epochs=1", "--set=model.width=16", "--device=cpu"]
FAMILY = {
    "wav2vec2": (transformers.Wav2Vec2ForCTC, {}),
    "xls-r": (transformers.Wav2Vec2Model, {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
    "hubert": (transformers.HubertModel, {}),
    "wavlm": (transformers.WavLMModel, {}),
}
KINDS = ["whisper", *FAMILY]


def tiny(kind, seed=0):
    """Of six layers. The Whisper takes at most 4 s."""
    torch.manual_seed(seed)
    if kind == "whisper":
        sizes = {"d_model": WIDTH, "encoder_ffn_dim": 32, "decoder_ffn_dim": 8, "max_source_positions": 200}
        counts = {"encoder_layers": 6, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
        config = transformers.WhisperConfig(**sizes, **counts, init_std=0.1)
        return transformers.WhisperForConditionalGeneration(config).eval()
    model_class, changes = FAMILY[kind]
    sizes = {"hidden_size": WIDTH, "intermediate_size": 32, "conv_dim": [8] * 7, "num_conv_pos_embeddings": 16}
    counts = {"num_hidden_layers": 6, "num_attention_heads": 2, "num_conv_pos_embedding_groups": 2}
    return model_class(model_class.config_class(**sizes, **counts, **changes, initializer_range=0.1)).eval()


@pytest.fixture(scope="module", autouse=True)
def without_reports():
    """They show only MFCCs, and would take a third of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("segtrain.stages.run.report", lambda folder, *_, **__: folder)
        yield


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("encoders")
    for kind in KINDS:
        tiny(kind).save_pretrained(root / kind, max_shard_size="50KB" if kind == "hubert" else "1GB")
    tiny("whisper", seed=1).save_pretrained(root / "other")
    return root


@pytest.fixture(scope="module")
def results(folders, tmp_path_factory):
    """Of `run` with the tiny Whisper. Tests only read it."""
    root = tmp_path_factory.mktemp("results")
    for name in NAMES[:3] + NAMES[-3:]:
        write_wave(root / "corpus" / f"{name}.wav", name)
        write(root / "corpus" / f"{name}.lab", text_of(name))
    run("run", root / "corpus", "-o", root, "--pretrained", folders / "whisper", *QUICK)
    return root


@pytest.fixture
def chunks_encoded(monkeypatch):
    lengths = []
    embed = networks._Whisper.embed
    monkeypatch.setattr(networks._Whisper, "embed", lambda self, one: lengths.append(len(one)) or embed(self, one))
    return lengths


def encoder_of(folder, layers=(4,)):
    return Encoder(locate(str(folder), Progress()), layers, CPU, threads=2)


def encoded(encoder, *utterances, layer=4):
    parts = list(encoder.encode(spooled([samples], RATE) for samples in utterances))
    return [
        np.concatenate([part.layers[layer] for part in parts if part.utterance == number]).astype(np.float32)
        for number in range(len(utterances))
    ]


def standardised(hidden):
    return torch.nn.functional.layer_norm(hidden[0], hidden.shape[-1:]).numpy(force=True)


def edit_config(folder, **changes):
    write(folder / "config.json", json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.mark.parametrize("kind", KINDS)
def test_layers_agree_with_transformers_and_no_deeper_one_is_loaded(kind, folders):
    samples = np.resize(samples_of(), 4 * RATE)
    model = tiny(kind)
    if kind == "whisper":
        model = model.model.encoder
        inputs = transformers.WhisperFeatureExtractor(chunk_length=4)(samples, sampling_rate=RATE, return_tensors="pt")
    else:
        inputs = transformers.Wav2Vec2FeatureExtractor()(samples, sampling_rate=RATE, return_tensors="pt")
    expected = model(**inputs, output_hidden_states=True).hidden_states
    encoder = encoder_of(folders / kind, layers=[2, 4])
    for layer in (2, 4):
        np.testing.assert_allclose(*encoded(encoder, samples, layer=layer), standardised(expected[layer]), atol=4e-3)
    names = " ".join(encoder._network._model.state_dict())
    assert "layers.3." in names
    assert "layers.4." not in names.replace("conv_layers", "")
    assert "decoder" not in names


def test_weight_norm_is_read_under_its_old_names(folders, tmp_path):
    path = shutil.copytree(folders / "wav2vec2", tmp_path / "old") / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    for new, old in (("original0", "weight_g"), ("original1", "weight_v")):
        weights = {name.replace(f"parametrizations.weight.{new}", old): value for name, value in weights.items()}
    safetensors.torch.save_file(weights, path)
    found, expected = (encoded(encoder_of(folder), samples_of()) for folder in (path.parent, folders / "wav2vec2"))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_padded_batch_agrees_with_single_chunks(kind, folders):
    utterances = [samples_of()[:length] for length in (800, 30_001, 12_345, 959, 20_160)]
    encoder = encoder_of(folders / kind)
    alone = encoded(encoder, *utterances)
    encoder.batch_seconds = 8
    assert [len(batch) for batch in encoder._batches(SimpleNamespace(samples=one) for one in utterances)] == [4, 1]
    for found, expected in zip(encoded(encoder, *utterances), alone):
        np.testing.assert_allclose(found, expected, atol=4e-3)


def test_a_batch_that_does_not_fit_is_halved(folders, monkeypatch):
    encoder = encoder_of(folders / "whisper")
    encoder.batch_seconds = 100
    outputs = encoder._network.layer_outputs

    def small_gpu(embedded, is_real):
        if len(embedded) > 2:
            raise torch.OutOfMemoryError
        return outputs(embedded, is_real)

    monkeypatch.setattr(encoder._network, "layer_outputs", small_gpu)
    assert [len(frames) for frames in encoded(encoder, *[samples_of()[:RATE]] * 5)] == [50] * 5


@pytest.mark.parametrize(("kind", "first_centre_ms", "frame_count"), [("whisper", 0, 551), ("xls-r", 12.5, 550)])
def test_frames_keep_their_times_across_chunks(kind, first_centre_ms, frame_count, folders, monkeypatch):
    """With the transformer left out, the frames that a click changes lie evenly around it."""
    monkeypatch.setattr(encoder_module, "CHUNK_SECONDS", 4)
    encoder = encoder_of(folders / kind, layers=[1])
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


def test_a_long_recording_is_encoded_in_bounded_memory(folders, chunks_encoded):
    encoder = encoder_of(folders / "whisper", layers=[1])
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


def test_a_preset_changes_with_an_encoder_unless_the_user_has_chosen():
    settings = Choices.of(None, ["features.pretrained=a/b", "train.epochs=30"]).resolve()
    assert (settings.features.pretrained, settings.model.kernels, settings.train.epochs) == ("a/b", [3, 1], 30)
    assert Choices.of(None, ["features.pretrained=null"]).resolve() == Choices.of().resolve()


def test_training_and_aligning_see_the_same_whitened_frames(results, tmp_path):
    dataset = StoredDataset(results / "dataset")
    model = open_model(results / "run")
    assert (list(dataset.layers.shards), model.projection.layer, model.front_end.size) == ([4, 5], 4, 39 + WIDTH - 1)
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


def test_one_dataset_serves_every_preset_without_the_encoder_or_the_audio(results, corpus, folders, tmp_path):
    encoder = shutil.copytree(folders / "wavlm", tmp_path / "encoder")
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
    assert "there is no such folder; give --pretrained" in refusal(*arguments)
    assert "files differ from those that the model was" in refusal(*arguments, "--pretrained", folders / "hubert")
    assert not (tmp_path / "text").exists()
    run(*arguments, "--pretrained", tmp_path / "moved", "--beam=1")
    segtrain.load_model(tmp_path / "recognizer", "cpu", pretrained=tmp_path / "moved")


def test_extraction_reuses_mfccs_and_goes_on_after_an_interruption(corpus, folders, chunks_encoded, monkeypatch):
    monkeypatch.setattr(extraction, "_MEAN_UTTERANCES", 1)
    dataset = corpus.parent / "dataset"
    run("prep", corpus, "-o", dataset)
    plain = StoredDataset(dataset).manifest
    arguments = "prep", corpus, "-o", dataset, "--pretrained", folders / "whisper"
    encode_shard = encoding.LayerExtractor._encode_shard

    def interrupted(*shard):
        if len(chunks_encoded) == 2:
            raise KeyboardInterrupt
        encode_shard(*shard)

    with monkeypatch.context() as patch:
        patch.setattr(encoding.LayerExtractor, "_encode_shard", interrupted)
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


def test_adapting_keeps_the_projection_and_cuts_a_long_recording(results, corpus, folders, tmp_path, chunks_encoded):
    samples, _, _ = joined(NAMES[:24])
    write_wave(corpus / "long.wav", samples), write(corpus / "long.lab", " ".join(map(text_of, NAMES[:24])))
    run("run", corpus, "-o", tmp_path / "new", "--init", results / "run", *QUICK)
    adapted, initial = (open_model(root / "run").projection for root in (tmp_path / "new", results))
    np.testing.assert_array_equal(adapted.matrix, initial.matrix)
    assert "long" in ctm(tmp_path / "new" / "run" / "aligned")
    chunks_encoded.clear()
    assert "finished already" in run("run", corpus, "-o", tmp_path / "new").stderr
    other = "--pretrained", folders / "other"
    assert "files differ" in refusal("run", corpus, "-o", tmp_path / "wrong", "--init", results / "run", *other)
    assert not chunks_encoded


def test_plain_models_and_datasets_mix_with_pretrained_ones(results, dataset, corpus, folders, tmp_path):
    plain = tmp_path / "plain"
    run("train", results / "dataset", "-o", plain, "--set=features.pretrained=null", *QUICK)
    model = open_model(plain)
    assert (model.projection, model.front_end.size, model.settings.model.kernels) == (None, 39, [5, 3, 3])
    adapting = "-o", tmp_path / "adapted", *QUICK
    assert "dataset's is not used" in run("train", results / "dataset", "--init", plain, *adapting).stderr

    output = "-o", tmp_path / "out"
    encoder = "--pretrained", folders / "whisper"
    assert "leave out either" in refusal("run", corpus, "--init", plain, *encoder, *output)
    assert "features.pretrained is" in refusal("align", corpus, "--model", plain, *encoder, *output)
    assert "no frames from the model's encoder" in refusal("train", dataset, "--init", results / "run", *output)
    assert "run prep with --pretrained a/b" in refusal("train", dataset, "--set=features.pretrained=a/b", *output)
    assert "has 4, 5, and not 2" in refusal("train", results / "dataset", "--set=features.pretrained_layer=2", *output)
    assert "at most 23 columns" in refusal("train", results / "dataset", "--set=model.projection=24", *output)
    layer = "--set=features.pretrained_layer"
    assert "does not use features.pretrained_layer" in run("prep", corpus, "-o", dataset, f"{layer}=2").stderr
    assert "only 6 layers" in refusal("prep", corpus, "-o", dataset, *encoder, f"{layer}=7")
    assert (
        "layers kept: 2\n" in run("prep", corpus, "-o", dataset, "--pretrained", folders / "other", f"{layer}=2").stdout
    )
    assert "other weights" in refusal("train", dataset, "--init", results / "run", *output)


def cut_short(path):
    write(path, path.read_bytes()[:-100])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "there is no such folder"),
        (lambda folder: (folder / "config.json").unlink(), "it has no config.json"),
        (lambda folder: cut_short(folder / "config.json"), "not a JSON object"),
        (lambda folder: cut_short(folder / "model.safetensors"), "cut short or damaged"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "a copy in safetensors"),
        (lambda folder: edit_config(folder, auto_map={"AutoModel": "mine.Model"}), "its own code"),
        (lambda folder: edit_config(folder, model_type="bert"), "its type 'bert' is not supported"),
        (lambda folder: edit_config(folder, d_model="wide"), "does not describe an encoder"),
        (lambda folder: edit_config(folder, encoder_layers=12), "do not fit together"),
        (lambda folder: edit_config(folder, encoder_attention_heads=5), "do not fit together"),
        (lambda folder: edit_config(folder, encoder_attention_heads=0), "do not fit together"),
        (lambda folder: edit_config(folder, num_mel_bins="many"), "do not fit together"),
    ],
)
def test_a_wrong_folder_is_refused_and_changes_nothing(spoil, message, folders, corpus, dataset, tmp_path):
    spoil(shutil.copytree(folders / "whisper", tmp_path / "encoder"))
    before = contents(dataset)
    line = refusal("prep", corpus, "-o", dataset, "--pretrained", tmp_path / "encoder")
    assert message in line
    assert str(tmp_path / "encoder") in line
    assert contents(dataset) == before


def test_a_missing_extra_is_named(results, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    for command in (["prep", "--pretrained", "a/b"], ["align", "--model", results / "run"]):
        assert "pip install 'segtrain[pretrained]'" in refusal(*command, results / "corpus", "-o", tmp_path / "out")
    run("train", results / "dataset", "-o", tmp_path / "run", *QUICK)


def test_a_plain_prep_imports_no_encoder(corpus, tmp_path):
    script = (
        "import sys; from segtrain_cli.main import segtrain; segtrain(sys.argv[1:], standalone_mode=False); "
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "prep", corpus, "-o", tmp_path / "out"], check=True)


@pytest.fixture
def offline_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "cache"


def test_a_model_keeps_its_revision_and_needs_no_network(offline_cache, folders, corpus, tmp_path):
    def publish(folder, commit):
        shutil.copytree(folder, offline_cache / "models--a--b" / "snapshots" / commit)
        write(offline_cache / "models--a--b" / "refs" / "main", commit)

    publish(folders / "whisper", "1" * 40)
    run("prep", corpus, "-o", tmp_path / "dataset", "--pretrained", "a/b")
    run("train", tmp_path / "dataset", "-o", tmp_path / "run", *QUICK)
    publish(folders / "other", "2" * 40)
    assert "a/b at revision 11111111" in run("prep", corpus, "-o", tmp_path / "dataset").stdout
    arguments = "align", corpus / "awb", "--model", tmp_path / "run", "-o", tmp_path / "out"
    run(*arguments)
    shutil.rmtree(offline_cache / "models--a--b" / "snapshots" / ("1" * 40))
    assert "cannot be reached; unset HF_HUB_OFFLINE, or give --pretrained a folder" in refusal(*arguments)
    run(*arguments, "--pretrained", folders / "whisper")


@pytest.mark.parametrize(
    ("error_class", "status", "message"),
    [
        (hub_errors.RepositoryNotFoundError, 401, "offers no such model; check the name"),
        (hub_errors.GatedRepoError, 403, "set HF_TOKEN"),
        (hub_errors.HfHubHTTPError, 503, "cannot be reached"),
    ],
)
def test_the_hubs_errors_become_remedies(error_class, status, message, offline_cache, corpus, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise error_class("no", response=SimpleNamespace(status_code=status, headers={}, request=None))

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    assert message in refusal("prep", corpus, "-o", tmp_path / "out", "--pretrained", "a/b")


def test_whisper_tiny_by_name():
    try:
        files = locate("openai/whisper-tiny", Progress())
    except SegtrainError as error:
        pytest.skip(str(error))
    assert (files.spec.depth, files.spec.width, len(files.spec.revision)) == (4, 384, 40)
    samples = samples_of()[: 2 * RATE]
    loud, quiet = encoded(Encoder(files, [3], CPU), samples, samples / 4, layer=3)
    similarities = (loud - loud.mean(axis=0)) @ (quiet - quiet.mean(axis=0)).T
    assert np.mean(np.abs(similarities.argmax(axis=1) - np.arange(100)) <= 1) > 0.8
