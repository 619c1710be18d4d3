"""The built-in model learns from the audio what a spelling's letters sound like."""

import numpy as np
import pytest

from segtrain import load_model
from segtrain.tasks.loading import open_model
from tests.helpers import (
    FIRST,
    IN_TURN,
    RATE,
    ctm,
    edges,
    joined,
    mean_error_ms,
    run,
    text_of,
    write,
    write_corpus,
    write_wave,
)
from tests.reviewing import Client

NAMES = IN_TURN[:24]
NO_LEARNING = "--set=aligner.learn_spelling=false"


def respelt(text):
    """In a spelling where s and m have changed places, and so have t and l."""
    return text.lower().translate(str.maketrans("smtl", "mslt"))


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    """A folder with a respelt corpus and its alignment."""
    folder = tmp_path_factory.mktemp("respelt")
    screen = run("align", write_corpus(folder / "corpus", NAMES, respelt), "-o", folder / "out").stdout
    assert "[m] as s" in screen
    return folder


def test_misleading_letters_are_learnt(learnt, tmp_path):
    assert "Learnt" not in run("align", learnt / "corpus", "-o", tmp_path, NO_LEARNING).stdout
    assert mean_error_ms(learnt / "out") < 0.7 * mean_error_ms(tmp_path)


def test_a_run_learns_the_same_and_its_model_keeps_it(learnt, tmp_path):
    run("run", learnt / "corpus", "-o", tmp_path)
    assert ctm(tmp_path / "run/aligned") == ctm(learnt / "out")
    assert open_model(tmp_path).pronouncer.letter_sounds.learnt["[m]"] == "s"


def test_the_editor_reads_by_what_was_learnt(learnt):
    client = Client(learnt / "out")
    timed = client.retype(client.open(), respelt(text_of()))["words"]
    found = [(word["start"], word["end"]) for word in timed]
    np.testing.assert_allclose(found, edges(ctm(learnt / "out")[FIRST]), atol=0.0011)


def test_they_are_learnt_from_a_long_recording_too(tmp_path):
    samples, _, truth = joined(NAMES)
    text = respelt(" ".join(map(text_of, NAMES)))
    assert len(samples) > 60 * RATE
    story = write_wave(tmp_path / "story.wav", samples)
    run("align", story, "--text", write(tmp_path / "story.txt", text), "-o", tmp_path / "out", NO_LEARNING)
    error_without = np.abs(edges(ctm(tmp_path / "out")["story"]) - truth).mean()
    assert np.abs(edges(load_model().align(story, text).words) - truth).mean() < 0.7 * error_without


def test_a_right_spelling_changes_little(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", NAMES)
    run("align", corpus, "-o", tmp_path / "with")
    run("align", corpus, "-o", tmp_path / "without", NO_LEARNING)
    assert mean_error_ms(tmp_path / "with") == pytest.approx(mean_error_ms(tmp_path / "without"), abs=2)
