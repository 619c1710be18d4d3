"""Each folder in released/ was written in one format version, from the demo's speech. None ever changes."""

import itertools
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from segtrain import load_dataset, load_model
from segtrain.aligner.parameters import TyingParameters
from segtrain.alignments import layout
from segtrain.alignments.reader import StoredAlignment
from segtrain.base.storage import tensors
from segtrain.corpus import dataset
from segtrain.tasks.loading import open_model
from segtrain.training import runs
from tests.aligner import use_parameters
from tests.helpers import CORPUS, IN_TURN, NAMES, QUICK, RATE, ROOT, ctm, edges, run, samples_of, text_of
from tests.reviewing import Client

RELEASED = ROOT / "tests" / "released"
SAMPLES = [RELEASED / "1", RELEASED / "2"]  # Version 3 changed only the alignment folder.


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "sample")


def test_the_current_format_has_a_sample():
    assert str(max(dataset.FORMAT, runs.FORMAT, tensors.FORMAT)) in [path.name for path in SAMPLES]
    assert (RELEASED / f"{layout.FORMAT}/reviewed/{layout.MANIFEST}").is_file()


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


def assert_same_times(found, expected):
    """To a millisecond, which rounding may change on another processor."""
    assert [word.label for word in found] == [word.label for word in expected]
    np.testing.assert_allclose(edges(found), edges(expected), rtol=0, atol=0.0011)


def without_false_pauses(words):
    """Both samples are from before neighbours shared an edge."""
    words = list(words)
    for number, (earlier, later) in enumerate(itertools.pairwise(list(words))):
        if later.start - earlier.end < 0.05:
            middle = (earlier.end + later.start) / 2
            words[number : number + 2] = replace(words[number], end=middle), replace(later, start=middle)
    return words


def test_a_stored_aligner_gives_the_word_times_that_it_gave_and_then_moves_them_to_landmarks(sample):
    for folder in (sample / "aligner", *sample.glob("tied")):  # Version 2 brought tied states.
        stored = ctm(folder / "aligned")
        assert len(stored) == 2
        for name, words in stored.items():
            output = folder / "again" / name
            run("align", CORPUS / f"{name}.ogg", "--model", folder, "-o", output, "--set=aligner.landmarks=false")
            (plain,) = ctm(output).values()
            assert_same_times(plain, without_false_pauses(words))
            moved = load_model(folder).align(samples_of(name), text_of(name), RATE).words
            assert 0.002 < np.abs(edges(moved) - edges(plain)).mean() < 0.015


@pytest.mark.parametrize("name", ["contexts", "pretrained/aligner"])
def test_a_stored_aligner_keeps_its_second_pass_and_its_projection(name, tmp_path):
    folder = SAMPLES[1] / name
    encoder = ["--pretrained", folder.with_name("encoder")] if folder.parent.name == "pretrained" else []
    assert open_model(folder).context_gaussians.index.contexts
    for utterance, words in ctm(folder / "aligned").items():
        run("align", CORPUS / f"{utterance}.ogg", "--model", folder, "-o", tmp_path / utterance, *encoder)
        assert_same_times(*ctm(tmp_path / utterance).values(), words)


def test_a_stored_dataset_gives_its_encoders_frames_to_a_new_model(tmp_path):
    folder = SAMPLES[1] / "pretrained"
    run("train", folder / "dataset", "-o", tmp_path, "--set=model.projection=4", *QUICK)
    stored, new = (open_model(one).projection for one in (folder / "aligner", tmp_path))
    assert (new.encoder, new.layer) == (stored.encoder, stored.layer)
    np.testing.assert_allclose(new.matrix, stored.matrix, rtol=1e-3, atol=1e-3)


def test_a_stored_alignment_reads_as_its_ctm_does(sample):
    alignment = StoredAlignment(sample / "aligner/aligned")
    words = {record.recording: record.words for record in alignment.utterances()}
    assert alignment.manifest.counts.words == sum(map(len, words.values()))
    for name, expected in ctm(alignment.path).items():
        assert_same_times(words[name], expected)


def test_an_unfinished_run_ends_with_the_word_times_that_its_release_gave(sample, monkeypatch):
    use_parameters(
        monkeypatch, tying=TyingParameters(most_untied_units=5)
    )  # A run that began with untied states keeps them.
    run("train", sample / "dataset", "-o", sample / "unfinished", "--resume")
    resumed = ctm(sample / "unfinished/aligned")
    for name, words in ctm(sample / "resumed.ctm").items():
        assert_same_times(resumed[name], without_false_pauses(words))


def test_everything_else_that_is_stored_still_does_its_job(sample):
    assert isinstance(load_model(sample / "recognizer").transcribe(samples_of(), RATE), str)
    run("embed", sample / "dataset", "--model", sample / "words", "-o", sample / "words.npz")
    for folder in ("dataset", "aligner", "aligner/aligned"):
        run("report", sample / folder)


def test_stored_transcripts_stay_when_more_are_added(tmp_path):
    with_manifest = shutil.copytree(SAMPLES[1] / "transcribed", tmp_path / "2")
    without = shutil.copytree(with_manifest, tmp_path / "1", ignore=shutil.ignore_patterns("*.json"))
    for folder in (without, with_manifest):
        stored = (folder / "transcripts.txt").read_text()
        run("transcribe", CORPUS / f"{NAMES[1]}.ogg", "--model", SAMPLES[0] / "recognizer", "-o", folder)
        assert (folder / "transcripts.txt").read_text().startswith(stored + "0004")


@pytest.mark.parametrize("name", ["segmenter", "discovery"])
def test_a_stored_model_cuts_and_labels_the_words_that_it_did(name):
    folder = SAMPLES[1] / name
    (expected,) = ctm(folder / "expected.ctm").values()
    assert_same_times(load_model(folder).segment(CORPUS / f"{NAMES[0]}.ogg").words, expected)


def test_a_stored_aligner_searches(sample):
    """It has learnt too little to be right."""
    best, *_ = load_model(sample / "aligner").search(samples_of(), "harbour", RATE)
    assert 0 < best.start < best.end < len(samples_of()) / RATE


def test_a_stored_recording_keeps_its_lines():
    folder = SAMPLES[1] / "lines"
    first, second = StoredAlignment(folder / "aligned").utterances()
    assert (first.speaker, second.speaker, first.parent.id, len(first.unexplained)) == ("INT", "ANA", "talk", 1)
    assert first.words[0].label == "[door slams]"
    (whole,) = dataset.StoredDataset(folder / "whole").utterances()
    assert [(line.speaker, line.tokens[0]) for line in whole.lines] == [("INT", "[door slams]"), ("ANA", "Nobody")]
    assert [utterance["id"] for utterance in load_dataset(folder / "dataset")] == [first.id, second.id]


def test_a_review_of_version_2_keeps_its_check_and_the_words_that_joined_a_line_and_can_go_on(tmp_path):
    folder = shutil.copytree(RELEASED / "2/reviewed", tmp_path / "reviewed")
    for _ in range(2):
        first, second = StoredAlignment(folder).utterances()
        assert (first.utterance.text, first.open_stretches) == (" ".join(map(text_of, IN_TURN[:2])), [])
        assert (second.is_checked, second.words[1].end) == (True, 5.95)
        client = Client(folder)
        assert [row["checked"] for row in client.rows() if row["isStretch"]] == [True]
        client.save(client.open(first.id), checked=not first.is_checked)
        assert client.review.finish() == (1, True)


def test_a_review_of_version_3_keeps_its_marks_and_its_history(tmp_path):
    """An older copy with one moved edge was saved over its TextGrid."""
    folder = shutil.copytree(RELEASED / "3/reviewed", tmp_path / "reviewed")
    first, added, _, last = lines = list(StoredAlignment(folder).utterances())
    assert (first.words[1].end, first.typed) == (0.637, "The ferry leaves—the harbour shortly after dawn.")
    assert (added.is_added, added.utterance.text) == (True, text_of(IN_TURN[1]))
    assert (last.speaker, last.corpus_speaker, last.is_checked) == ("BEN", "INT", True)
    assert not any(line.open_stretches for line in lines)
    assert run("history", folder, "talk").stdout.count("changed in review") == 3
