"""Finding where the transcript and the audio disagree, on the demo's speech."""

import numpy as np
import pytest

from segtrain import load_model
from segtrain.aligner.training import phases
from segtrain.base.records import UNSAID, UNWRITTEN
from segtrain.tasks.loading import open_model
from tests.helpers import (
    FIRST,
    IN_TURN,
    QUICK,
    RATE,
    ctm,
    edges,
    joined,
    rows,
    run,
    samples_of,
    share_within_50_ms,
    text_of,
    tiers_of,
    write,
    write_corpus,
    write_wave,
)

WORDS = text_of().split()  # The ferry leaves the harbour shortly after dawn.
SAMPLES, _, TRUTH = joined([FIRST])


@pytest.fixture(scope="module", params=["built-in", "adapted", "letters"])
def model(request):
    folders = {"adapted": "aligner", "letters": "letter_aligner"}
    return load_model(request.getfixturevalue(folders[request.param])) if request.param in folders else load_model()


def aligned(model, words, samples=SAMPLES):
    return model.align(samples, " ".join(words), RATE)


def kinds(alignment):
    return [(mismatch.kind, mismatch.word) for mismatch in alignment.mismatches]


def test_a_true_sentence_has_no_mismatch_and_sure_words(model):
    alignment = aligned(model, WORDS)
    assert (alignment.status, alignment.mismatches) == ("ok", ())
    assert min(word.confidence for word in alignment.words) > 0.8


@pytest.mark.parametrize("position", [0, 3, len(WORDS)])
def test_an_unsaid_word_is_named_and_moves_no_neighbour(model, position):
    alignment = aligned(model, [*WORDS[:position], "quickly", *WORDS[position:]])
    assert kinds(alignment) == [(UNSAID, position)]
    assert (alignment.status, alignment.reason) == ("doubtful", "not said: 'quickly'")
    assert alignment.words[position].is_soundless
    assert alignment.units_by_word()[position] == []
    np.testing.assert_allclose(edges(alignment.said_words), edges(aligned(model, WORDS).words), atol=0.0021)


def test_unwritten_speech_is_found_and_the_other_words_keep_their_places(model):
    alignment = aligned(model, WORDS[:4] + WORDS[6:])
    (speech,) = alignment.mismatches
    assert speech.kind == UNWRITTEN
    np.testing.assert_allclose([speech.start, speech.end], [TRUTH[4, 0], TRUTH[5, 1]], atol=0.08)
    assert alignment.reason.startswith("unwritten speech after 'the' from")
    assert share_within_50_ms(alignment.words, np.delete(TRUTH, [4, 5], axis=0)) > 0.8


def test_a_wrong_word_is_both(model):
    assert sorted(kinds(aligned(model, [*WORDS[:4], "kitchen", *WORDS[5:]]))) == [(UNSAID, 4), (UNWRITTEN, None)]


def test_a_repetition_is_unwritten(model):
    start, end = round(TRUTH[4, 0] * RATE), round(TRUTH[5, 1] * RATE)
    assert kinds(aligned(model, WORDS, np.r_[SAMPLES[:end], SAMPLES[start:]])) == [(UNWRITTEN, None)]


def test_no_sentence_is_ok_with_anothers_text_and_each_is_with_its_own():
    model, names = load_model(), IN_TURN[:10]
    for name, other in zip(names, [*names[1:], names[0]]):
        assert model.align(samples_of(name), text_of(name), RATE).status == "ok"
        wrong = model.align(samples_of(name), text_of(other), RATE)
        assert wrong.status == "doubtful"
        assert wrong.unsaid


@pytest.mark.parametrize("options", [[], QUICK], ids=["adapted", "from scratch"])
def test_a_model_that_has_learnt_a_wrong_text_by_heart_does_not_judge_it(options, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [FIRST], lambda _: text_of(IN_TURN[1]))
    run("run", corpus, "-o", tmp_path / "out", *options, "--set=train.epochs=20")
    assert open_model(tmp_path / "out").is_judged_by_builtin
    assert rows(tmp_path / "out/run/aligned/utterances.csv")[FIRST]["reason"].startswith("not said: ")


def test_a_hiss_is_not_taken_for_the_words():
    alignment = load_model().align(np.random.default_rng(0).normal(0, 1e-3, 3 * RATE), text_of(), RATE)
    assert alignment.status == "doubtful"


def test_a_verbatim_text_has_no_unsaid_word_and_is_still_doubted(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", [FIRST], lambda text: text.replace("leaves", "leaves Philadelphia"))
    run("align", corpus, "-o", tmp_path / "out", "--set=aligner.mismatches=false")
    added = ctm(tmp_path / "out")[FIRST][3]
    assert added.end - added.start > 0.05
    assert "Philadelphia" in rows(tmp_path / "out/utterances.csv")[FIRST]["reason"]


def test_training_learns_neither_an_unsaid_word_nor_unwritten_speech(tmp_path, monkeypatch):
    loose = ["Suddenly", *WORDS[:4], *WORDS[6:]]
    write(write_corpus(tmp_path / "corpus", IN_TURN[:3]) / f"{FIRST}.lab", " ".join(loose))
    learnt = []
    fine_tuning = phases.FineTuning
    monkeypatch.setattr(
        phases,
        "FineTuning",
        lambda model, examples, *rest: learnt.extend(examples) or fine_tuning(model, examples, *rest),
    )
    run("run", tmp_path / "corpus", "-o", tmp_path / "out")
    by_text = {" ".join(example.tokens): len(example.frames) / 100 for example in learnt}
    expected = {text_of(name): len(samples_of(name)) / RATE for name in IN_TURN[1:3]}
    expected[" ".join(loose[1:])] = len(SAMPLES) / RATE - (TRUTH[5, 1] - TRUTH[4, 0])
    assert by_text == pytest.approx(expected, abs=0.12)


def aligned_lines(folder, suffix, text, names):
    samples, _, truth = joined(names)
    write(write_wave(folder / "talk.wav", samples).with_suffix(suffix), text)
    run("align", folder / "talk.wav", "-o", folder / "out")
    _, *lines = rows(folder / "out/utterances.csv").values()
    said = [word for word in ctm(folder / "out")["talk"] if not word.is_soundless]
    assert share_within_50_ms(said, truth) > 0.9
    return [line["status"] for line in lines]


def test_a_title_and_a_footer_are_unsaid_lines_of_their_own(tmp_path):
    turns = [f"{('Ana', 'Ben')[number % 2]}: {text_of(name)}" for number, name in enumerate(IN_TURN[:4])]
    text = "\n\n".join(["We spoke about growing up here.", *turns, "Transcribed by https://otter.ai, page 4 of 12"])
    assert aligned_lines(tmp_path, ".txt", text, IN_TURN[:4]) == ["doubtful", *["ok"] * 4, "doubtful"]
    labels = [
        span.label for name, spans in tiers_of(tmp_path / "out/textgrids/talk.TextGrid").items() for span in spans
    ]
    assert "[unsaid: Transcribed]" in labels


def test_a_footer_is_not_heard_in_the_room_tone_after_the_last_word():
    samples = np.r_[joined(IN_TURN[:4])[0], np.zeros(RATE)]
    samples += np.random.default_rng(0).normal(0, 1e-4, len(samples))
    turns = [f"{('Ana', 'Ben')[number % 2]}: {text_of(name)}" for number, name in enumerate(IN_TURN[:4])]
    *said, footer = load_model().align(samples, "\n".join([*turns, "Ana: Page 4 of 12"]), RATE).parts
    assert footer.is_all_unsaid
    assert [line.status for line in said] == ["ok"] * 4


def test_a_transcript_that_goes_on_long_after_its_audio_leaves_the_last_word_said():
    text = "\n".join(f"{('Ana', 'Ben')[number % 2]}: {text_of(name)}" for number, name in enumerate(IN_TURN[:24]))
    parts = load_model().align(joined(IN_TURN[:5])[0], text, RATE).parts
    assert [part.is_all_unsaid for part in parts] == [False] * 5 + [True] * 19
    assert not parts[4].unsaid


def test_a_subtitles_second_language_is_unsaid(tmp_path):
    _, extents, _ = joined(IN_TURN[:3])
    spanish = ["El barco sale del puerto.", "Los chicos hicieron un puente con maderos.", "Miramos la tormenta."]
    cues = [
        f"{number}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text_of(name)}\n{other}\n".replace(".", ",", 2)
        for number, (name, (start, end), other) in enumerate(zip(IN_TURN, extents, spanish), 1)
    ]
    assert aligned_lines(tmp_path, ".srt", "\n".join(cues), IN_TURN[:3]) == ["ok", "doubtful"] * 3


def test_in_a_long_recording_each_mismatch_belongs_to_its_line():
    names = IN_TURN[:24]
    samples, _, truth = joined(names)
    lines = [text_of(name).split() for name in names]
    first_word = sum(map(len, lines[:15]))
    lines[5].insert(2, "Philadelphia")
    del lines[15][-2:]
    alignment = load_model().align(samples, "\n".join(map(" ".join, lines)), RATE)
    found = {number: kinds(part) for number, part in enumerate(alignment.parts) if part.status != "ok"}
    assert found == {5: [(UNSAID, 2)], 15: [(UNWRITTEN, None)]}
    left_out = first_word + len(lines[15]) + np.arange(2)
    assert share_within_50_ms(alignment.said_words, np.delete(truth, left_out, axis=0)) > 0.93
