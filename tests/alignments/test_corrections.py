"""--corrected: what counts as the user's, that it holds exactly, and what it teaches."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain import load_model
from segtrain.aligner.parameters import AdaptationParameters, EdgeParameters
from segtrain.aligner.refinement import adaptation
from segtrain.aligner.refinement.edges import around_fixed
from segtrain.aligner.training.adaptation import Evidence, learn
from segtrain.alignments.reader import StoredAlignment
from segtrain.annotation.line_formats import format_ctm
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.audio.fine_spectrum import FineSpectrum
from segtrain.base.records import Span, Tier
from segtrain.text.alphabet import Alphabet
from tests.helpers import (
    CORPUS,
    FIRST,
    IN_TURN,
    NAMES,
    QUICK,
    REFERENCE,
    ctm,
    edges,
    edit_tier,
    joined,
    move_end,
    run,
    text_of,
    write,
    write_wave,
)

ALPHABET = Alphabet(["a", "b"])
BRIEFLY = "--set=train.epochs=1", "--set=train.learning_rate=0.0001"


@pytest.fixture
def out(corpus, aligner, tmp_path):
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    return tmp_path / "out"


def grid(folder, name=FIRST):
    return folder / f"textgrids/{name}.TextGrid"


def check_in_praat(path):
    tiers = read_tiers(path, "utf-8")
    seconds = tiers[0].spans[-1].end
    write(path, format_textgrid([*tiers, Tier("checked", [Span("[checked]", 0, seconds)])], seconds))


def test_one_moved_edge_holds_exactly_through_two_trainings_and_frees_the_others(out, dataset, tmp_path):
    time = move_end(grid(out), seconds=-0.043)
    screen = run("train", dataset, "-o", tmp_path / "second", "--corrected", out, *QUICK).stdout
    assert "constrained 1 utterance" in screen
    assert "are too few to learn" in screen
    words = ctm(tmp_path / "second/aligned")[FIRST]
    assert words[1].end == words[2].start == time
    assert (edges(words[3:]) != edges(ctm(out)[FIRST][3:])).any()

    other_time = move_end(grid(tmp_path / "second/aligned", NAMES[1]), word=2, seconds=-0.011)
    run("train", dataset, "-o", tmp_path / "third", "--corrected", tmp_path / "second", *QUICK)
    third = ctm(tmp_path / "third/aligned")
    assert (third[FIRST][1].end, third[NAMES[1]][2].end) == (time, other_time)


def test_a_folder_without_changes_gives_nothing_and_says_so(out, dataset, tmp_path):
    result = run("train", dataset, "-o", tmp_path / "run", "--corrected", out, *QUICK)
    assert "nothing is changed or checked there" in result.stderr
    assert "constrained" not in result.stdout


def test_checked_and_retyped_utterances_arrive_whole_in_another_folder(out, dataset, tmp_path):
    check_in_praat(grid(out))
    edit_tier(grid(out, NAMES[1]), "words", lambda spans: [replace(spans[0], label="Other"), *spans[1:-1]])
    theirs = list(StoredAlignment(out).utterances())[:2]
    for _ in range(2):
        screen = run("train", dataset, "-o", tmp_path / "run", "--corrected", out, "--overwrite", *QUICK).stdout
        ours = list(StoredAlignment(tmp_path / "run/aligned").utterances())
        assert (len(ours), ours[:2]) == (6, theirs)
    assert f"the {len(set(edges(theirs[0].words).ravel()))} edges of what you reviewed" in screen


def test_one_edge_of_a_long_recording_holds_exactly(aligner, tmp_path):
    names = IN_TURN[:26]
    samples, _, truth = joined(names)
    write_wave(tmp_path / "corpus/talk.wav", samples)
    write(tmp_path / "corpus/talk.txt", " ".join(map(text_of, names)))
    run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out")
    word = sum(len(text_of(name).split()) for name in names[:12]) + 2
    time = move_end(grid(tmp_path / "out", "talk"), word, seconds=0.041)
    options = "--init", aligner, "--corrected", tmp_path / "out", *BRIEFLY
    assert "corrected" not in run("run", tmp_path / "corpus", "-o", tmp_path / "again", *options).stderr
    words = ctm(tmp_path / "again/run/aligned")["talk"]
    assert words[word].end == words[word + 1].start == time
    assert np.median(np.abs(edges(words) - truth)) < 0.015


def test_a_users_habit_reaches_the_other_utterances_and_new_audio(demo, letter_aligner, tmp_path):
    """This user ends a word before a pause 40 ms later than the reference does."""
    wanted = {
        name: [*words[:-1], replace(words[-1], end=words[-1].end + 0.04)] for name, words in ctm(REFERENCE).items()
    }
    given, others = NAMES[::5], sorted(set(NAMES) - set(NAMES[::5]))
    corrected = write(tmp_path / "corrected.ctm", "".join(format_ctm(name, wanted[name]) for name in given))
    options = "--init", letter_aligner, "--corrected", corrected, *BRIEFLY
    assert "it learnt where you put edges" in run("train", demo / "dataset", "-o", tmp_path / "run", *options).stdout
    before, after = ctm(letter_aligner / "aligned"), ctm(tmp_path / "run/aligned")

    def end_error(found):
        return np.mean([abs(found[name][-1].end - wanted[name][-1].end) for name in others])

    assert end_error(after) < 0.7 * end_error(before)
    assert all(edges(after[name]) == pytest.approx(edges(wanted[name]), abs=0.0011) for name in given)
    loaded = load_model(tmp_path / "run").align(CORPUS / f"{others[0]}.ogg", text_of(others[0]))
    assert edges(loaded.words) == pytest.approx(edges(after[others[0]]), abs=0.0011)


def noise_spectrum():
    return FineSpectrum(np.random.default_rng(0).normal(0, 8, (4000, 20)).astype(np.float16))


@pytest.mark.parametrize(("bias", "is_applied"), [(0, False), (0.02, True)])
def test_habits_are_applied_only_if_cross_validation_shows_a_gain(bias, is_applied):
    outer = np.arange(1, 201).reshape(-1, 2) / 21
    found = adaptation.word_edges(list(outer), [("a", "b")] * 100, ALPHABET, 10)
    shifts = np.random.default_rng(1).normal(bias, 0.015, 200)
    features = adaptation.candidate_features(noise_spectrum(), found.times, found.unit_seconds)
    evidence = Evidence(found.rows, features, shifts, np.zeros(200, bool))
    learnt, report = learn(ALPHABET, [evidence], AdaptationParameters())
    gains_much = report["after_ms"] < 0.8 * report["before_ms"]
    assert (learnt is not None, report["is_applied"], gains_much) == (is_applied,) * 3


def test_the_edges_that_a_user_leaves_count_as_near_enough():
    """The aligner is 15 ms early, and this user moves only what is off by over 25 ms."""
    found = adaptation.word_edges(list(np.arange(1, 401).reshape(-1, 2) / 41), [("a", "b")] * 200, ALPHABET, 10)
    true_shifts = np.random.default_rng(1).normal(0.015, 0.015, 400)
    is_left = np.abs(true_shifts) < 0.025
    features = adaptation.candidate_features(noise_spectrum(), found.times, found.unit_seconds)
    evidence = Evidence(found.rows, features, np.where(is_left, 0, true_shifts), is_left)
    learnt, _ = learn(ALPHABET, [evidence], AdaptationParameters())
    predicted = adaptation.median_shifts(adaptation.log_scores(learnt.weights, found.rows, features))
    assert 0.004 < predicted.mean() < 0.015


WORDS = st.lists(st.tuples(st.sampled_from([0, 0, 60, 400]), st.integers(1, 400)), min_size=1, max_size=8)


def laid_out(words):
    return (10 + np.cumsum(words)).reshape(-1, 2) / 1000


@given(WORDS, st.sampled_from([0, 1, 30]))
def test_habits_keep_the_order_and_the_joins_and_move_nothing_untrained(words, size):
    outer = laid_out(words)
    feature_count = adaptation.candidate_features(noise_spectrum(), np.ones(1), np.ones((1, 4))).shape[2]
    weights = size * np.random.default_rng(len(words)).normal(size=(adaptation.row_count(ALPHABET), feature_count))
    placed = adaptation.BoundaryAdaptation(ALPHABET, weights).placed(
        list(outer), [("a", "x")] * len(outer), noise_spectrum(), 10
    )
    assert np.sign(np.diff(placed.ravel())).tolist() == np.sign(np.diff(outer.ravel())).tolist()
    assert size or placed == pytest.approx(outer)


@given(WORDS, WORDS, st.lists(st.booleans(), min_size=16, max_size=16))
def test_fixed_edges_hold_whatever_was_found(users, found, is_fixed):
    count = min(len(users), len(found))
    is_fixed = np.reshape(is_fixed, (-1, 2))[:count]
    fixed = np.where(is_fixed, laid_out(users[:count]), np.nan)
    placed = around_fixed(fixed, laid_out(found[:count]), EdgeParameters().shortest_pause_seconds)
    assert placed[is_fixed].tolist() == fixed[is_fixed].tolist()
    assert (np.diff(placed.ravel(), prepend=0) >= 0).all()
