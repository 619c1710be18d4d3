"""A dataset keeps its settings, by whichever way it is made again."""

import shutil

import pytest

from segtrain import load_dataset
from segtrain.corpus.dataset import StoredDataset
from segtrain.training import runs
from tests.helpers import CORPUS, QUICK, REFERENCE, run, write

MINE = "features: {cepstra: 20}\nsegments: {resample_to: 24}\ncorpus: {speaker_from_name: 4}\ntext: {units: [th]}\n"


def shape(dataset):
    return load_dataset(dataset).segments.shape[1:]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inheritance")
    (folder / "corpus").mkdir()
    for path in sorted((CORPUS / "awb").iterdir())[:6]:
        shutil.copy(path, folder / "corpus")
    run("run", folder / "corpus", "-o", folder / "results", "-c", write(folder / "my.yaml", MINE), *QUICK)
    return folder


@pytest.fixture
def job(finished, tmp_path):
    """The corpus, and a copy of its results."""
    return finished / "corpus", shutil.copytree(finished / "results", tmp_path / "results")


def test_prep_into_the_same_folder_inherits_and_says_what(corpus, tmp_path):
    out = tmp_path / "dataset"
    assert "nherited" not in run("prep", corpus, "-o", out, "-c", write(tmp_path / "my.yaml", MINE)).stdout
    before = StoredDataset(out).settings
    screen = run("prep", corpus, "-o", out, "--times", REFERENCE).stdout
    assert (shape(out), StoredDataset(out).settings) == ((24, 60), before)
    told = "corpus.speaker_from_name=4, text.units=[th], features.cepstra=20, segments.resample_to=24"
    assert f"Settings inherited from {out}: {told}\n" in screen
    assert "frames reused" in screen


def test_a_file_and_an_override_outrank_what_is_inherited(job, tmp_path):
    corpus, results = job
    other = write(tmp_path / "other.yaml", "features: {cepstra: 13}")
    command = "prep", corpus, "-o", results / "dataset", "--times", results / "run"
    screen = run(*command, "-c", other, "--set=text.units=[]").stdout
    assert shape(results / "dataset") == (24, 39)
    assert "dataset: corpus.speaker_from_name=4, segments.resample_to=24\n" in screen


@pytest.mark.parametrize("times", ["", "run", "run/aligned", "run/aligned/words.ctm", "run/aligned/textgrids"])
def test_a_new_dataset_inherits_from_the_run_whose_times_it_takes(times, job, tmp_path):
    corpus, results = job
    screen = run("prep", corpus, "-o", tmp_path / "new", "--times", results / times).stdout
    assert shape(tmp_path / "new") == (24, 60)
    assert f"Settings inherited from {results / 'run'}: " in screen


def test_a_datasets_own_settings_outrank_those_of_the_run(job, tmp_path):
    corpus, results = job
    run("prep", corpus, "-o", tmp_path / "plain")
    assert "nherited" not in run("prep", corpus, "-o", tmp_path / "plain", "--times", results / "run").stdout
    assert shape(tmp_path / "plain") == (32, 39)


def test_run_again_keeps_how_the_words_were_cut_since(job):
    corpus, results = job
    run("prep", corpus, "-o", results / "dataset", "--times", results / "run", "--set=segments.resample_to=10")
    assert "segments.resample_to=10" in run("run", corpus, "-o", results).stdout
    assert shape(results / "dataset") == (10, 60)


def test_a_new_run_keeps_the_settings_of_the_dataset_that_is_there(job):
    corpus, results = job
    run("run", corpus, "-o", results, "--overwrite", *QUICK)
    assert shape(results / "dataset") == (24, 60)


def test_how_one_corpus_was_read_is_not_applied_to_another_unless_it_has_only_moved(corpus, tmp_path):
    out = tmp_path / "dataset"
    run("prep", corpus, "-o", out, "-c", write(tmp_path / "my.yaml", MINE))
    moved = corpus.rename(tmp_path / "moved")
    run("prep", moved, "-o", out)
    assert StoredDataset(out).settings.corpus.speaker_from_name == "4"
    run("prep", shutil.copytree(moved, corpus), "-o", out)
    settings = StoredDataset(out).settings
    assert (settings.corpus.speaker_from_name, settings.features.cepstra) == (None, 20)


def test_a_dataset_of_untranscribed_audio_stays_one(corpus, tmp_path):
    for path in corpus.rglob("*.lab"):
        path.unlink()
    run("prep", corpus, "-o", tmp_path / "dataset", "-c", "discovery")
    assert "task=discovery" in run("prep", corpus, "-o", tmp_path / "dataset").stdout


def test_a_repaired_dataset_keeps_its_settings(job):
    corpus, results = job
    write(results / "dataset/dataset.json", "{")
    run("prep", corpus, "-o", results / "dataset")
    assert StoredDataset(results / "dataset").settings.features.cepstra == 20


def test_naming_the_epochs_gets_them_all_also_in_adapting_a_model(finished, tmp_path):
    results = finished / "results"
    run("train", results / "dataset", "-o", tmp_path, "--init", results, *QUICK)
    assert runs.read_record(tmp_path).settings.train.settled_ms is None
