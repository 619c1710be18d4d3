"""`--language`, and the languages that a corpus names."""

import json
import subprocess

import numpy as np
import pytest

from segtrain import SegtrainError, load_model
from segtrain.alignments.reader import StoredAlignment
from segtrain.text import languages
from segtrain.text.languages import espeak
from tests.helpers import (
    CORPUS,
    FIRST,
    IN_TURN,
    NAMES,
    QUICK,
    ctm,
    edges,
    mean_error_ms,
    needs_espeak,
    refusal,
    run,
    text_of,
    tiers_of,
    write,
    write_corpus,
)
from tests.reviewing import Client

FERRY = "f ˈɛ ɹ i"
DIGITS = {"two": "2", "three": "3", "four": "4", "five": "5", "six": "6", "seven": "7", "ten": "10", "twelve": "12"}


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", IN_TURN[:2])


@pytest.fixture
def nothing_pronounced_yet():
    for cached in (languages.language_for, languages._language_of, espeak.voices):
        cached.cache_clear()


def phones_in(folder, name=FIRST):
    return " ".join(phone.label for phone in tiers_of(folder / f"textgrids/{name}.TextGrid")["phones"])


def write_table(corpus, tags):
    lines = [f"{name}.ogg\t{text_of(name)}\t{tag}\n" for name, tag in zip(IN_TURN, tags)]
    return write(corpus / "corpus.tsv", "audio\ttext\tlanguage\n" + "".join(lines))


@needs_espeak
def test_it_gives_phones_with_stress_and_leaves_the_words_as_typed(nothing_pronounced_yet, tmp_path, monkeypatch):
    calls = []
    start = subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda command, **options: calls.append(command) or start(command, **options)
    )
    run("align", write_corpus(tmp_path / "corpus", IN_TURN[:12]), "--language", "en", "-o", tmp_path / "out")
    assert 0 < len(calls) <= 3
    tiers = tiers_of(tmp_path / f"out/textgrids/{FIRST}.TextGrid")
    assert list(tiers) == ["words", "phones"]
    assert [word.label for word in tiers["words"]] == text_of().split()
    assert FERRY in phones_in(tmp_path / "out")
    assert mean_error_ms(tmp_path / "out") < 22


@needs_espeak
def test_digits_are_timed_as_the_words_that_they_stand_for():
    model = load_model()
    with_numbers = [name for name in NAMES if DIGITS.keys() & text_of(name).split()][:4]
    assert len(with_numbers) == 4
    for name in with_numbers:
        tokens = [DIGITS.get(token, token) for token in text_of(name).split()]
        spelt_out, in_digits = (
            model.align(CORPUS / f"{name}.ogg", text, language="en") for text in (text_of(name), " ".join(tokens))
        )
        assert in_digits.labels == tokens
        assert "estimated" not in in_digits.reason
        np.testing.assert_allclose(edges(in_digits.words), edges(spelt_out.words), atol=0.03)
    assert model.align(CORPUS / f"{FIRST}.ogg", text_of()).unit_tier == "letters"


@needs_espeak
@pytest.mark.parametrize("command", ["align", "prep", "run"])
def test_an_unknown_language_is_refused_before_any_work(command, corpus, tmp_path):
    assert "leave the language out" in refusal(command, corpus, "--language", "Elvish", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_without_the_program_a_language_is_refused_and_a_corpus_with_one_is_still_aligned(
    nothing_pronounced_yet, corpus, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    for command in ("align", "run"):
        assert "apt install espeak-ng" in refusal(command, corpus, "--language", "en", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(SegtrainError, match="espeak-ng"):
        load_model().align(CORPUS / f"{FIRST}.ogg", text_of(), language="en")
    assert "is read by its letters" in run("align", write_table(corpus, ["en", "en"]), "-o", tmp_path / "out").stderr
    assert len(ctm(tmp_path / "out")) == 2


@needs_espeak
def test_a_model_of_letters_refuses_it(corpus, quick_run, tmp_path):
    options = "--language", "en", "-o", tmp_path / "out"
    assert "leave out --language" in refusal("align", corpus, "--model", quick_run, *options)
    assert "leave out --language" in refusal("run", corpus, "--init", quick_run, *options)


@needs_espeak
@pytest.mark.parametrize("options", [[], QUICK], ids=["adapting", "from scratch"])
def test_train_inherits_it_from_prep_and_align_from_the_run(options, corpus, tmp_path):
    run("prep", corpus, "--language", "en", "-o", tmp_path / "dataset")
    run("train", tmp_path / "dataset", "-o", tmp_path / "run", *options)
    run("align", corpus, "--model", tmp_path / "run", "-o", tmp_path / "out")
    assert FERRY in phones_in(tmp_path / "run/aligned")
    assert FERRY in phones_in(tmp_path / "out")


@needs_espeak
def test_the_output_folder_keeps_it_for_align_and_for_the_editor(corpus, tmp_path):
    out = tmp_path / "out"
    run("align", corpus, "--language", "en", "-o", out)
    assert f"Language inherited from {out}: en" in run("align", corpus, "-o", out).stdout
    assert FERRY in phones_in(out)
    client = Client(out)
    retyped = client.retype(client.open(), text_of().replace("harbour", "harbor"))
    assert "h ˈɑː ɹ b ɚ" in " ".join(unit["label"] for unit in retyped["units"])

    run("align", corpus, "-o", out, "--set=text.language=null")
    assert "letters" in tiers_of(out / f"textgrids/{FIRST}.TextGrid")


@needs_espeak
def test_another_recording_in_the_folder_inherits_no_language_and_each_keeps_its_tier(tmp_path):
    run("align", CORPUS / f"{IN_TURN[0]}.ogg", "--language", "en", "-o", tmp_path)
    run("align", CORPUS / f"{IN_TURN[1]}.ogg", "-o", tmp_path)
    tiers = {(record.language, record.unit_tier) for record in StoredAlignment(tmp_path).utterances()}
    assert tiers == {("en", "phones"), ("", "letters")}


@needs_espeak
def test_words_in_ipa_are_read_as_they_are_typed():
    alignment = load_model().align(CORPUS / f"{FIRST}.ogg", text_of().replace("ferry", "ˈfɛɹi"), language="de")
    assert [unit.label for unit in alignment.units_by_word()[1]] == ["f", "ɛ", "ɹ", "i"]


@needs_espeak
@pytest.mark.parametrize("layout", ["table", "manifest"])
def test_the_corpus_outranks_it(layout, corpus, tmp_path):
    path = write_table(corpus, ["en", ""])
    if layout == "manifest":
        items = [{"audio_filepath": f"{name}.ogg", "text": text_of(name)} for name in IN_TURN[:2]]
        items[0]["lang"] = "en"
        path = write(corpus / "manifest.jsonl", "".join(json.dumps(item) + "\n" for item in items))
    run("align", path, "--language", "es", "-o", tmp_path / "out")
    run("align", CORPUS / f"{IN_TURN[1]}.ogg", "--language", "es", "-o", tmp_path / "es")
    assert FERRY in phones_in(tmp_path / "out")
    assert phones_in(tmp_path / "out", IN_TURN[1]) == phones_in(tmp_path / "es", IN_TURN[1].partition("/")[2])

    client = Client(tmp_path / "out")
    retyped = client.retype(client.open(), text_of().replace("harbour", "ferry"))
    assert " ".join(unit["label"] for unit in retyped["units"]).count(FERRY) == 2


@needs_espeak
@pytest.mark.parametrize(("command", "folder"), [("align", ""), ("run", "run/aligned")])
def test_a_tag_of_the_corpus_that_is_unknown_only_warns(command, folder, corpus, tmp_path):
    screen = run(command, write_table(corpus, ["en", "Elvish"]), "-o", tmp_path / "out").stderr
    assert screen.count("the corpus's text in Elvish is read by its letters") == 1
    assert FERRY in phones_in(tmp_path / "out" / folder)
    assert len(ctm(tmp_path / "out" / folder)) == 2
    assert mean_error_ms(tmp_path / "out" / folder) < 40
