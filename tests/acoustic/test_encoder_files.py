"""Finding an encoder by folder or name, and refusing what cannot be used."""

import json
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import errors as hub_errors

from segtrain.acoustic.pretrained.encoder import Encoder
from segtrain.acoustic.pretrained.files import locate
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from tests.helpers import (
    QUICK,
    RATE,
    contents,
    refusal,
    run,
    samples_of,
    write,
)
from tests.tiny_encoders import CPU, encoded, encoder_of, save_extractor, save_processor


def edit_config(folder, **changes):
    write(folder / "config.json", json.dumps(json.loads((folder / "config.json").read_text()) | changes))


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
def test_a_wrong_folder_is_refused_and_changes_nothing(spoil, message, encoders, corpus, dataset, tmp_path):
    spoil(shutil.copytree(encoders / "whisper", tmp_path / "encoder"))
    before = contents(dataset)
    line = refusal("prep", corpus, "-o", dataset, "--pretrained", tmp_path / "encoder")
    assert message in line
    assert str(tmp_path / "encoder") in line
    assert contents(dataset) == before


@pytest.mark.parametrize("save", [save_extractor, save_processor])
def test_how_samples_are_prepared_is_read_wherever_transformers_saves_it(save, encoders, tmp_path):
    folder = shutil.copytree(encoders / "xls-r", tmp_path / "encoder")
    for normalises in (False, True):
        save(folder, do_normalize=normalises)
        assert locate(str(folder), Progress()).normalises == normalises
    save(folder, sampling_rate=8000)
    with pytest.raises(SegtrainError, match="the model takes 8000 Hz"):
        locate(str(folder), Progress())
    cut_short(next(folder.glob("*processor_config.json")))
    with pytest.raises(SegtrainError, match="not a JSON object"):
        locate(str(folder), Progress())


def test_a_processor_without_an_extractor_changes_nothing_and_a_wrong_one_is_refused(encoders, tmp_path):
    folder = shutil.copytree(encoders / "xls-r", tmp_path / "encoder")
    write(folder / "processor_config.json", '{"processor_class": "Wav2Vec2Processor"}')
    assert locate(str(folder), Progress()).normalises
    write(folder / "processor_config.json", '{"feature_extractor": 5}')
    with pytest.raises(SegtrainError, match="settings cannot be read"):
        locate(str(folder), Progress())


def test_a_model_goes_on_hearing_samples_as_in_its_training(encoders, corpus, tmp_path):
    """Earlier releases overlooked processor_config.json, and so trained as if it were not there."""
    folder = shutil.copytree(encoders / "xls-r", tmp_path / "encoder")
    run("run", corpus, "-o", tmp_path / "results", "--pretrained", folder, *QUICK)
    align = "align", corpus / "awb", "--model", tmp_path / "results/run", "-o"
    run(*align, tmp_path / "before")
    save_processor(folder, do_normalize=False)
    run(*align, tmp_path / "after")
    assert (tmp_path / "after/words.ctm").read_text() == (tmp_path / "before/words.ctm").read_text()


def test_the_command_that_is_suggested_converts_pickled_weights(encoders, tmp_path):
    folder = shutil.copytree(encoders / "wavlm", tmp_path / "my wavlm")
    save_extractor(folder, do_normalize=False)
    expected = encoded(encoder_of(folder), samples_of())
    torch.save(safetensors.torch.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(SegtrainError) as refused:
        locate(str(folder), Progress())
    _, _, command = str(refused.value).partition(": python ")
    *arguments, copy = shlex.split(command)
    subprocess.run([sys.executable, *arguments, copy], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(encoded(encoder_of(tmp_path / copy), samples_of()), expected)


@pytest.fixture
def offline_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "cache"


def test_a_model_keeps_its_revision_and_needs_no_network(offline_cache, encoders, corpus, tmp_path):
    def publish(folder, commit):
        shutil.copytree(folder, offline_cache / "models--a--b" / "snapshots" / commit)
        write(offline_cache / "models--a--b" / "refs" / "main", commit)

    publish(encoders / "whisper", "1" * 40)
    run("prep", corpus, "-o", tmp_path / "dataset", "--pretrained", "a/b")
    run("train", tmp_path / "dataset", "-o", tmp_path / "run", *QUICK)
    publish(encoders / "other", "2" * 40)
    assert "a/b at revision 11111111" in run("prep", corpus, "-o", tmp_path / "dataset").stdout
    arguments = "align", corpus / "awb", "--model", tmp_path / "run", "-o", tmp_path / "out"
    run(*arguments)
    shutil.rmtree(offline_cache / "models--a--b" / "snapshots" / ("1" * 40))
    assert "cannot be reached; check the name, unset HF_HUB_OFFLINE, or give --pretrained" in refusal(*arguments)
    run(*arguments, "--pretrained", encoders / "whisper")


@pytest.mark.parametrize(
    ("error_class", "status", "message"),
    [
        (hub_errors.RepositoryNotFoundError, 401, "offers no such model; check the name"),
        (hub_errors.GatedRepoError, 403, "set HF_TOKEN"),
        (hub_errors.HfHubHTTPError, 503, "try again later"),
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
