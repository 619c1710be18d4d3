"""Each folder in released/ was written in one format version, from two of the demo's utterances. None ever changes."""

import json
import shutil

import numpy as np
import pytest

from segtrain import load_dataset, load_model
from segtrain.stages.model import open_model
from segtrain.storage import alignments, dataset, runs
from tests.helpers import RATE, ROOT, ctm, run, samples_of, text_of

SAMPLES = sorted((ROOT / "tests" / "released").iterdir())


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "sample")


def test_the_current_format_has_a_sample():
    assert str(max(alignments.FORMAT, dataset.FORMAT, runs.FORMAT)) in [path.name for path in SAMPLES]


def test_the_stored_numbers_come_back(sample):
    expected, stored = json.loads((sample / "expected.json").read_text()), load_dataset(sample / "dataset")
    assert (len(stored.words), stored.words[3]["word"]) == (expected["words"], expected["word"])
    assert (stored[1]["frames"][100].tolist(), stored.segments[3, 4].tolist()) == (
        expected["frames"],
        expected["segment"],
    )
    for preset, scores in expected["scores"].items():
        np.testing.assert_allclose(
            open_model(sample / preset).log_probs(stored[1]["frames"])[20, :4], scores, atol=1e-4
        )


def test_everything_stored_still_does_its_job(sample):
    assert [
        word.label for word in load_model(sample / "aligner").align(samples_of(), text_of(), RATE).words
    ] == text_of().split()
    assert isinstance(load_model(sample / "recognizer").transcribe(samples_of(), RATE), str)
    run("embed", sample / "dataset", "--model", sample / "words", "-o", sample / "words.npz")
    run("train", sample / "dataset", "-o", sample / "unfinished", "--resume")
    assert ctm(sample / "unfinished/aligned").keys() == ctm(sample / "aligner/aligned").keys()
    for folder in ("dataset", "aligner", "aligner/aligned"):
        run("report", sample / folder)
