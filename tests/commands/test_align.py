import itertools
import json
import re
import shutil

import numpy as np
import pytest
import soundfile

from segtrain import SegtrainError, load_dataset, load_model
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base.records import Span, Tier
from tests import helpers
from tests.helpers import (
    CORPUS,
    FIRST,
    NAMES,
    RATE,
    REFERENCE,
    ctm,
    edges,
    refusal,
    rows,
    run,
    samples_of,
    text_of,
    write,
    write_wave,
)


@pytest.fixture(scope="module")
def model(aligner):
    return load_model(aligner, "cpu")


def test_the_demo_times_every_word_well(demo):
    scores = json.loads(run("evaluate", REFERENCE, demo / "run/aligned", "--json").stdout)
    assert scores["coverage"] == 100
    # Just above the 11.3 ms of a processor without bfloat16; others round differently.
    assert scores["mean_ms"] < 12.2
    assert scores["within_20ms"] > 82
    assert scores["within_50ms"] > 96.5
    screen = (demo / "screen.txt").read_text(encoding="utf-8")
    assert f"mean {scores['mean_ms']} ms" in screen
    assert "synthetic" in screen
    assert len(load_dataset(demo / "dataset").segments) == sum(map(len, ctm(REFERENCE).values()))
    assert sum(row["status"] == "ok" for row in rows(demo / "run/aligned/utterances.csv").values()) > 0.9 * len(NAMES)


def test_a_file_alone_gets_the_times_that_it_gets_in_a_corpus(aligner, model, tmp_path):
    expected = edges(ctm(aligner / "aligned")[FIRST])
    for name, text in (("typed", text_of()), ("file", CORPUS / f"{FIRST}.lab")):
        run("align", CORPUS / f"{FIRST}.ogg", "--text", text, "--model", aligner, "-o", tmp_path / name)
        np.testing.assert_array_equal(edges(*ctm(tmp_path / name).values()), expected)
    np.testing.assert_array_equal(edges(model.align(samples_of(), text_of(), RATE).words), expected)


@pytest.mark.parametrize(
    ("kind", "estimated"), [("aligner", ["42", "[laugh]"]), ("letter_aligner", ["42", "[laugh]", "жжж"])]
)
def test_every_token_comes_out_as_typed(kind, estimated, request):
    model = load_model(request.getfixturevalue(kind), "cpu")
    tokens = ["«", *text_of().split(), "!"]
    tokens[2:5] = "42", "[laugh]", "жжж"
    alignment = model.align(samples_of(), " ".join(tokens), RATE)
    assert [word.label for word in alignment.words] == tokens
    assert (np.diff(edges(alignment.words).ravel()) >= 0).all()
    assert all(word.end > word.start for word in alignment.words)
    assert all(word.confidence == 0 for word in alignment.words if word.label in estimated)
    assert f"estimated times for {', '.join(map(repr, estimated))}:" in alignment.reason
    assert np.abs(edges(alignment.words[6:-1]) - edges(ctm(REFERENCE)[FIRST][5:])).mean() < 0.05


def test_swapped_transcripts_are_doubtful(model):
    swapped = [model.align(samples_of(one), text_of(other), RATE) for one, other in itertools.pairwise(NAMES[:21])]
    assert all("not said" in alignment.reason for alignment in swapped)
    assert np.mean([one.confidence for one in swapped]) < 0.3 < model.align(samples_of(), text_of(), RATE).confidence


def test_untranscribed_speech_is_doubtful_and_does_not_move_the_words(model):
    alignment = model.align(helpers.joined(NAMES[:2])[0], text_of(), RATE)
    assert "unwritten speech after 'dawn.'" in alignment.reason
    assert np.abs(edges(alignment.words) - edges(ctm(REFERENCE)[FIRST])).mean() < 0.05


def test_implausible_durations_are_doubtful(model):
    assert model.align(samples_of(), text_of(), 3 * RATE).status == "doubtful"


def test_what_cannot_be_aligned_is_skipped_by_name(corpus, aligner, model, tmp_path):
    write(corpus / f"{FIRST}.lab", "many letters " * 99), write_wave(corpus / "mute.wav")
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    table = rows(tmp_path / "out/utterances.csv")
    assert (len(table), len(ctm(tmp_path / "out")), table["mute"]["status"]) == (7, 5, "skipped")
    assert re.search(r" \d{3} phones cannot fit into 2.88 s", table[FIRST]["reason"])
    assert "--strict" in refusal("align", corpus, "--model", aligner, "-o", tmp_path / "out", "--strict")
    with pytest.raises(SegtrainError, match="no words"):
        model.align(samples_of(), "?!", RATE)


def test_hostile_ids_and_words_stay_inside_and_stay_text(aligner, tmp_path):
    folder, out = tmp_path / "corpus", tmp_path / "deep" / "out"
    write_wave(folder / "a.wav"), write(folder / "wav.scp", "../../x a.wav\n=y a.wav\n")
    write(folder / "text", f"../../x =1+1 {text_of()}\n=y {text_of()}\n")
    run("align", folder, "--model", aligner, "-o", out, "--also=csv", "--also=json", "--also=clips")
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]
    assert len(list((out / "textgrids").rglob("*.TextGrid"))) == 2
    assert set(rows(out / "utterances.csv")) == {"../../x", "'=y"}
    assert ",'=1+1," in (out / "words.csv").read_text()
    word = json.loads((out / "words.json").read_text())[1]["words"][1]
    clip = soundfile.info(out / "clips" / "=y" / f"002_{word['label']}.wav")
    assert clip.duration == pytest.approx(word["end"] - word["start"], abs=1e-3)


def test_output_inside_the_corpus_is_not_read_back_and_corrections_are_kept(corpus, aligner):
    write_wave(corpus / "a b.wav"), write(corpus / "a b.lab", text_of())
    command = "align", corpus, "--model", aligner, "-o", corpus / "out", "--strict", "--also=clips"
    run(*command)
    (corpus / f"{FIRST}.wav").unlink(), (corpus / f"{FIRST}.lab").unlink()
    run(*command)
    assert (corpus / "out/words.ctm").read_text().startswith("a%20b 1 ")
    assert not (corpus / f"out/textgrids/{FIRST}.TextGrid").exists()
    edited = corpus / "out/textgrids/a b.TextGrid"
    write(edited, edited.read_text().replace("letters", "mine"))
    run(*command)
    assert "mine" in edited.read_text()
    write(corpus / "out/words.ctm", ";; mine")
    assert "edited after segtrain wrote it" in refusal(*command)


def test_a_textgrid_tiles_a_recording_whose_speech_runs_to_the_last_sample(aligner, tmp_path):
    samples = samples_of()[: int((ctm(REFERENCE)[FIRST][-1].end - 0.08) * RATE) + 7]
    run(
        "align",
        write_wave(tmp_path / "a.wav", samples),
        "--text",
        text_of() + " !",
        "--model",
        aligner,
        "-o",
        tmp_path / "out",
    )
    words, letters = read_tiers(tmp_path / "out/textgrids/a.TextGrid", "utf-8")
    assert (words.name, letters.name) == ("words", "letters")
    assert [span.label for span in words.spans if span.label] == [*text_of().split(), "!"]
    assert "".join(span.label for span in letters.spans) == "".join(filter(str.isalpha, text_of().lower()))
    assert words.spans[-1].end == letters.spans[-1].end == len(samples) / RATE


def test_utterances_in_a_recording_come_out_on_its_clock_beside_the_users_tiers(aligner, tmp_path):
    names, folder = NAMES[:4], tmp_path / "corpus"
    samples, extents, truth = helpers.joined(names)
    spans = [Span(text_of(name), *extent) for name, extent in zip(names, extents)]
    own = [Tier("Ana", spans[::2]), Tier("Bo", spans[1::2]), Tier("tones", [Span("H*", 1, 1)], points=True)]
    write_wave(folder / "talk.wav", samples), write(folder / "talk.TextGrid", format_textgrid(own, extents[-1][1]))
    run("align", folder, "--model", aligner, "-o", tmp_path / "out")
    assert np.abs(edges(ctm(tmp_path / "out")["talk"]) - truth).mean() < 0.03
    written = helpers.tiers_of(tmp_path / "out/textgrids/talk.TextGrid")
    assert list(written) == ["Ana", "Bo", "tones", "Ana - words", "Ana - letters", "Bo - words", "Bo - letters"]
    assert all(written[tier.name] == tier.spans for tier in own)
    run("prep", folder, "-o", tmp_path / "a", "--times", tmp_path / "out/textgrids")
    shutil.copy(tmp_path / "out/textgrids/talk.TextGrid", folder)
    run("prep", folder, "-o", tmp_path / "b")
    assert len(load_dataset(tmp_path / "a").segments) == len(load_dataset(tmp_path / "b").segments) == len(truth)


def test_doubtful_utterances_are_cut_and_marked(corpus, aligner, tmp_path):
    write(corpus / f"{FIRST}.lab", text_of(NAMES[9]))
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
    run("prep", corpus, "-o", tmp_path / "dataset", "--times", tmp_path / "out/words.ctm")
    assert {word["utterance"] for word in load_dataset(tmp_path / "dataset").words if word["doubtful"]} == {FIRST}


def test_text_is_a_plain_transcript(aligner, model, tmp_path):
    assert model.align(samples_of(), CORPUS / f"{FIRST}.lab", RATE) == model.align(samples_of(), text_of(), RATE)
    for text, cause in (("a.TextGrid", "takes plain text"), ("mistyped.txt", "No such file")):
        assert cause in refusal("align", CORPUS / f"{FIRST}.ogg", "--text", text, "--model", aligner, "-o", tmp_path)
