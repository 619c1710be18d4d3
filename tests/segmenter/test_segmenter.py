"""Cutting without a transcript. The demo's word times only score it."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

from segtrain import SegtrainError, load_dataset, load_model
from segtrain.base.records import Span
from segtrain.evaluation.cuts import cut_scores
from segtrain.training.loop import Trainer
from tests.helpers import (
    CORPUS,
    FIRST,
    NAMES,
    QUICK,
    RATE,
    REFERENCE,
    contents,
    ctm,
    edges,
    joined,
    move_end,
    refusal,
    rows,
    run,
    samples_of,
    steady_sounds,
    write,
    write_wave,
)


@pytest.fixture(scope="session")
def segmenter(demo):
    run("train", demo / "dataset", "-c", "segmenter", "-o", demo / "segmenter", "--set=model.width=48")
    return demo / "segmenter"


@pytest.fixture(scope="session")
def discovered(demo, untranscribed):
    run("run", untranscribed, "-c", "discovery", "-o", demo / "discovered")
    return demo / "discovered"


def scores(alignment):
    return json.loads(run("evaluate", REFERENCE, alignment, "--cuts", "--tolerance", 40, "--json").stdout)


def test_a_segmenter_cuts_words_that_the_other_commands_take(segmenter, untranscribed, word_encoder, tmp_path):
    cut = tmp_path / "cut"
    run("segment", untranscribed, "--model", segmenter, "-o", cut, "--also", "csv")
    assert scores(cut)["boundary_f1"] > 65
    assert "--cuts" in run("evaluate", REFERENCE, cut).stderr
    words = ctm(cut)
    assert edges(load_model(segmenter).segment(CORPUS / f"{FIRST}.ogg").words) == pytest.approx(edges(words[FIRST]))
    run("prep", untranscribed, "-o", tmp_path / "dataset", "--times", cut)
    run("embed", tmp_path / "dataset", "--model", word_encoder, "-o", tmp_path / "words.npz")
    assert len(np.load(tmp_path / "words.npz")["embeddings"]) == sum(map(len, words.values()))
    run("report", cut)
    assert "No transcript was used" in (cut / "report.html").read_text(encoding="utf-8")


def test_a_long_recording_is_cut_as_well_and_its_noise_is_a_pause(segmenter, tmp_path):
    samples, extents, times = joined(NAMES[:30])
    gap = extents[15][0]
    times[times > gap] += 30
    hiss = steady_sounds(30)["hiss"][: 30 * RATE] / 30
    samples = np.insert(samples, round(gap * RATE), hiss)
    words = load_model(segmenter).segment(samples, RATE).words
    assert cut_scores([([Span("", *extent) for extent in times], words)], 0.04)["boundary_f1"] > 60
    assert not [word for word in words if gap + 1.5 < word.middle < gap + 28.5]
    assert (np.diff(edges(words).ravel()) >= 0).all()


def test_the_word_bonus_changes_how_finely_it_cuts(segmenter, corpus, tmp_path):
    counts = []
    for bonus in (-2, 2):
        result = run(
            "segment", corpus, "--model", segmenter, "-o", tmp_path / "cut", f"--set=decode.word_bonus={bonus}"
        )
        counts.append(sum(map(len, ctm(tmp_path / "cut").values())))
    assert counts[0] < counts[1]
    assert "transcripts are not used" in result.stdout
    assert "does not use" not in result.stderr


def test_noise_gives_no_words_and_a_reason(segmenter, discovered, recognizer, tmp_path):
    for name, samples in steady_sounds().items():
        write_wave(tmp_path / f"audio/{name}.wav", samples)
    for command, model in (("segment", segmenter), ("segment", discovered), ("transcribe", recognizer)):
        run(command, tmp_path / "audio", "--model", model, "-o", tmp_path / model.name)
        assert (tmp_path / model.name / "words.ctm").read_text() == ""
        table = rows(tmp_path / model.name / "utterances.csv")
        assert [row["status"] for row in table.values() if "silence or noise" in row["reason"]] == ["doubtful"] * 4
        run("report", tmp_path / model.name)
    assert "only silence or steady noise" in refusal("run", tmp_path / "audio", "-c", "discovery", "-o", tmp_path / "a")


def test_a_guess_keeps_the_users_edits_and_never_replaces_an_alignment(
    segmenter, aligner, recognizer, corpus, tmp_path
):
    run("segment", corpus, "--model", segmenter, "-o", tmp_path / "cut")
    time = move_end(tmp_path / f"cut/textgrids/{FIRST}.TextGrid", seconds=-0.013)
    run("segment", corpus, "--model", segmenter, "-o", tmp_path / "cut", "--set=decode.word_bonus=3")
    assert ctm(tmp_path / "cut")[FIRST][1].end == pytest.approx(time)

    run("align", corpus, "--model", aligner, "-o", tmp_path / "aligned")
    before = contents(tmp_path / "aligned")
    assert "from segtrain align" in refusal("segment", corpus, "--model", segmenter, "-o", tmp_path / "aligned")
    assert contents(tmp_path / "aligned") == before
    assert "which stay" in run("transcribe", corpus, "--model", recognizer, "-o", tmp_path / "aligned").stderr
    assert (tmp_path / "aligned/words.ctm").read_bytes() == before[tmp_path / "aligned/words.ctm"]


def test_a_wrong_model_or_dataset_is_named(segmenter, aligner, dataset, corpus, tmp_path):
    assert "-c segmenter" in refusal("segment", corpus, "--model", aligner, "-o", tmp_path / "out")
    assert "can segment" in refusal("align", corpus, "--model", segmenter, "-o", tmp_path / "out")
    assert "--times" in refusal("train", dataset, "-c", "segmenter", "-o", tmp_path / "out")
    names = write(tmp_path / "names.csv", "w1,a")
    assert "discovery" in refusal("segment", corpus, "--model", segmenter, "--names", names, "-o", tmp_path / "out")
    with pytest.raises(SegtrainError, match="cannot segment"):
        load_model(aligner).segment(samples_of(), RATE)


def test_discovery_beats_even_cuts_and_ends_with_segments(discovered):
    words = ctm(discovered / "run/aligned")
    even = {
        name: [Span("", start, start + 0.3) for start in np.arange(own[0].start, own[-1].end, 0.3)]
        for name, own in words.items()
    }
    by_chance = cut_scores([(truth, even[name]) for name, truth in ctm(REFERENCE).items()], 0.04)
    assert scores(discovered / "run/aligned")["boundary_f1"] > by_chance["boundary_f1"] + 8
    assert len(load_dataset(discovered / "dataset").segments) == sum(map(len, words.values()))


def test_types_recur_are_ranked_and_hold_like_words(discovered):
    truth = ctm(REFERENCE)
    spoken = {}
    for name, words in ctm(discovered / "run/aligned").items():
        for word in words:
            nearest = min(truth[name], key=lambda one: abs(one.middle - word.middle))
            spoken.setdefault(word.label, Counter())[nearest.label.lower()] += 1

    def purity(groups):
        same = sum(count * (count - 1) for group in groups for count in group.values())
        return same / sum(group.total() * (group.total() - 1) for group in groups)

    untyped = spoken.pop("<word>")
    assert spoken["w1"].total() == max(group.total() for group in spoken.values()) > 3
    assert purity(spoken.values()) > 4 * purity([untyped])


def test_types_are_heard_and_named_on_the_page_and_the_names_label_new_audio(page, discovered, untranscribed, tmp_path):
    page.goto((discovered / "run/aligned/report.html").as_uri())
    assert page.locator("#types tr").nth(1).locator(".clip").count() == 4
    page.get_by_role("button", name="Word 1").first.click()
    page.get_by_label("your word for w1", exact=True).fill('=wa"ter, cold')
    with page.expect_download() as download:
        page.click("#save-names")
    download.value.save_as(tmp_path / "names.csv")
    run("segment", untranscribed, "--model", discovered, "--names", tmp_path / "names.csv", "-o", tmp_path / "named")
    for name, words in ctm(discovered / "run/aligned").items():
        expected = ['=wa"ter,_cold' if word.label == "w1" else word.label for word in words]
        assert [word.label for word in ctm(tmp_path / "named")[name]] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("My types\r\nType;Word\r\n\r\nW1; water ;\r\nw2;\r\n", None),
        ("w1 water\n", None),
        ("w1,water\nw1,fire", "keep one"),
        ("w1,water\nfire,w2", ":2: expected"),
        ("w99999,water", "no type w99999"),
        ("type,word", "names no type"),
    ],
)
def test_names_are_read_as_users_save_them(text, cause, discovered, tmp_path):
    name = next(name for name, words in ctm(discovered / "run/aligned").items() if "w1" in [w.label for w in words])
    names = write(tmp_path / "names.csv", text)
    command = ("segment", CORPUS / f"{name}.ogg", "--model", discovered, "--names", names, "-o", tmp_path / "out")
    if cause:
        assert cause in refusal(*command)
    else:
        run(*command)
        assert " water " in (tmp_path / "out/words.ctm").read_text()


def test_discovery_on_a_long_recording_with_an_encoder_resumes_exactly(encoders, tmp_path, monkeypatch):
    audio = write_wave(tmp_path / "long.wav", joined(NAMES[:22])[0])
    options = ("-c", "discovery", "--pretrained", encoders / "whisper", "--set=model.width=16")
    run("run", audio, "-o", tmp_path / "whole", *options)
    end_epoch = Trainer._end_epoch
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_end_epoch", lambda self: 1 / 0 if self.history else end_epoch(self))
        with pytest.raises(ZeroDivisionError):
            run("run", audio, "-o", tmp_path / "stopped", *options)
    assert "Phase cues: resumed" in run("run", audio, "-o", tmp_path / "stopped", *options).stderr
    assert ctm(tmp_path / "stopped/run/aligned") == ctm(tmp_path / "whole/run/aligned")
    run("segment", audio, "--model", tmp_path / "whole", "-o", tmp_path / "again")
    assert ctm(tmp_path / "again") == ctm(tmp_path / "whole/run/aligned")


def test_a_dataset_without_the_deepest_layer_trains_on_its_nearest(corpus, encoders, tmp_path):
    run(
        "run", corpus, "-o", tmp_path, "--pretrained", encoders / "whisper", "--set=features.pretrained_layer=3", *QUICK
    )
    free = "--set=features.pretrained_layer=null"
    run("train", tmp_path / "dataset", "-c", "segmenter", "-o", tmp_path / "segmenter", free, "--set=train.epochs=1")
    assert load_model(tmp_path / "segmenter")._model.projection.layer == 3


def test_a_word_list_gives_a_segment_for_each_file(word_encoder, tmp_path):
    words = sorted(ctm(REFERENCE)[FIRST], key=lambda word: word.start - word.end)[:2]
    clips = [samples_of()[round(word.start * RATE) : round(word.end * RATE)] for word in words]
    write_wave(tmp_path / "list/Ana/water.wav", np.pad(clips[0], RATE // 2))
    write_wave(tmp_path / "list/Ana/002.wav", clips[1])
    write(tmp_path / "list/Ana/002.txt", "ice cream")
    write_wave(tmp_path / "list/Ana/z.wav", steady_sounds(1)["hiss"])
    (warning,) = run("prep", tmp_path / "list", "-o", tmp_path / "dataset", "--one-word").stderr.splitlines()
    assert "z.wav: it sounds steady" in warning
    close, padded, _ = load_dataset(tmp_path / "dataset").words
    assert (close["word"], padded["word"]) == ("ice cream", "water")
    assert (padded["start"], padded["end"]) == pytest.approx((0.5, 0.5 + len(clips[0]) / RATE), abs=0.08)
    assert close["end"] - close["start"] > 0.75 * len(clips[1]) / RATE

    run("embed", tmp_path / "dataset", "--model", word_encoder, "-o", tmp_path / "words.npz")
    vector = load_model(word_encoder).embed(tmp_path / "list/Ana/water.wav")
    np.testing.assert_allclose(vector, np.load(tmp_path / "words.npz")["embeddings"][1], atol=1e-4)


def test_python_embeds_timed_words_as_the_command_does(demo, word_encoder, tmp_path):
    run("embed", demo / "dataset", "--model", word_encoder, "-o", tmp_path / "words.npz")
    stored, model, words = np.load(tmp_path / "words.npz"), load_model(word_encoder), ctm(demo / "run/aligned")[FIRST]
    vectors = model.embed(samples_of(), RATE, words[::-1])
    np.testing.assert_allclose(vectors[::-1], stored["embeddings"][stored["utterances"] == FIRST], atol=1e-4)
    with pytest.raises(SegtrainError, match="check the times"):
        model.embed(samples_of(), RATE, [Span("late", 50, 51)])


def test_prep_takes_audio_without_text_only_where_the_preset_needs_none(untranscribed, tmp_path):
    audio = shutil.copytree(untranscribed / "slt", tmp_path / "audio")
    assert "-c discovery" in refusal("prep", audio, "-o", tmp_path / "dataset")
    assert "-c discovery" in run("prep", audio, "-c", "discovery", "-o", tmp_path / "dataset").stdout
    assert "no letters" in refusal("train", tmp_path / "dataset", "-o", tmp_path / "run")
