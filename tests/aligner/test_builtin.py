"""Aligning and searching with no model given."""

import tomllib

import numpy as np
import pytest

from segtrain import load_model
from segtrain.aligner import builtin
from segtrain.text.alphabet import phone_unit
from segtrain.text.phones import VOWELS
from tests.helpers import (
    CORPUS,
    CYRILLIC,
    FIRST,
    IN_TURN,
    RATE,
    REFERENCE,
    ROOT,
    VERBATIM,
    ctm,
    edges,
    mean_error_ms,
    refusal,
    rows,
    run,
    samples_of,
    text_of,
    tiers_of,
    write,
    write_corpus,
)
from tests.reviewing import Client

AUDIO = CORPUS / f"{FIRST}.ogg"
TRUTH = ctm(REFERENCE)[FIRST]
IN_IPA = "ðə ˈfɛɹi liːvz ðə ˈhɑːbə ˈʃɔːtli ˈɑːftə dɔːn"
LEXICONS = {
    "ARPAbet": {"the": "DH AH0", "ferry": "F EH1 R IY0", "leaves": "L IY1 V Z", "shortly": "SH AO1 R T L IY0"},
    "IPA": {"the": "ð ə", "ferry": "f ˈɛ ɹ i", "leaves": "ɫ iː v z", "shortly": "ʃ ɔː ʈ l i"},
}


def aligned_alone(folder, text, *options):
    """The tiers of the demo's first utterance."""
    run("align", AUDIO, "--text", text, "-o", folder, *options)
    return tiers_of(folder / f"textgrids/{AUDIO.stem}.TextGrid")


def error_ms(words):
    return 1000 * np.abs(edges(words) - edges(TRUTH)).mean()


def labels_within(word, units):
    return [unit.label for unit in units if word.start < unit.middle < word.end]


def write_lexicon(path, entries):
    return write(path, "".join(f"{word}\t{phones}\n" for word, phones in entries.items()))


def test_it_is_small_and_ships_with_the_package():
    assert builtin.FILE.stat().st_size < 10**7
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert builtin.FILE.name in project["tool"]["setuptools"]["package-data"][builtin.__package__]


def test_it_has_every_vowel_and_the_consonants_of_the_latin_letters():
    units = builtin.model().alphabet.units
    assert {phone_unit(phone) for phone in VOWELS | set("bdfɡhjklmnprstvwzʃʒŋ")} <= set(units)


@pytest.mark.parametrize(
    "text", [text_of(), text_of().lower().translate(CYRILLIC), IN_IPA], ids=["Latin", "Cyrillic", "IPA"]
)
def test_one_file_gets_its_words_and_every_letter_as_typed(text, tmp_path):
    # English that is spelt letter by letter in Cyrillic does not say "leaves".
    tiers = aligned_alone(tmp_path, text, *([VERBATIM] if "ферри" in text else []))
    assert list(tiers) == ["words", "letters"]
    assert [word.label for word in tiers["words"]] == text.split()
    assert error_ms(tiers["words"]) < 40
    for word in tiers["words"]:
        assert "".join(labels_within(word, tiers["letters"])) == word.label.lower().strip(".")


def test_silent_letters_share_the_time_of_their_neighbours():
    text = text_of().replace("ferry", "ʰferrrrry")
    alignment = load_model().align(samples_of(), text, RATE)
    assert "".join(letter.label for letter in alignment.units) == "".join(filter(str.isalpha, text.lower()))
    assert all(letter.end > letter.start for letter in alignment.units)
    assert set(edges(alignment.words).ravel()) <= set(edges(alignment.units).ravel())
    assert error_ms(alignment.words) < 40


def test_a_corpus_is_timed_well(tmp_path):
    run("align", write_corpus(tmp_path / "corpus", IN_TURN[:12]), "-o", tmp_path / "out")
    assert mean_error_ms(tmp_path / "out") < 25
    assert [row["status"] for row in rows(tmp_path / "out/utterances.csv").values()].count("ok") >= 10


def test_a_file_gets_the_same_times_alone_in_a_batch_and_in_python(tmp_path):
    alone = edges(aligned_alone(tmp_path / "alone", text_of())["words"])
    np.testing.assert_array_equal(edges(load_model().align(AUDIO, text_of()).words), alone)
    run("align", write_corpus(tmp_path / "corpus", IN_TURN[:40]), "-o", tmp_path / "batch")
    np.testing.assert_array_equal(edges(ctm(tmp_path / "batch")[FIRST]), alone)


@pytest.mark.parametrize(("notation", "guessed"), [("ARPAbet", ["F", "T"]), ("IPA", ["f", "t"])])
def test_a_lexicon_keeps_its_symbols_and_the_words_that_it_lacks_get_guessed_phones(notation, guessed, tmp_path):
    entries = LEXICONS[notation]
    lexicon = write_lexicon(tmp_path / "lexicon.txt", entries)
    screen = run("align", AUDIO, "--text", text_of(), "--lexicon", lexicon, "-o", tmp_path / "out").stderr
    assert "the lexicon lacks 3 words: after, dawn, harbour; their phones are guessed" in screen
    assert len((tmp_path / "out/missing_words.csv").read_text(encoding="utf-8").splitlines()) == 4

    tiers = tiers_of(tmp_path / f"out/textgrids/{AUDIO.stem}.TextGrid")
    phones = {word.label: labels_within(word, tiers["phones"]) for word in tiers["words"]}
    assert {word: " ".join(phones[word]) for word in entries} == entries
    assert phones["after"][1:3] == guessed
    assert error_ms(tiers["words"]) < 40

    client = Client(tmp_path / "out")
    retyped = client.retype(client.open(AUDIO.stem), text_of().replace("harbour", "ferry"))
    assert " ".join(unit["label"] for unit in retyped["units"]).count(entries["ferry"]) == 2


@pytest.mark.parametrize("phones", ["D @ f E r\\ i", "ф э р и"], ids=["X-SAMPA", "Cyrillic"])
def test_a_lexicon_in_other_symbols_is_refused_by_align_and_trained_on_from_scratch(phones, corpus, tmp_path):
    options = "--lexicon", write_lexicon(tmp_path / "lexicon.txt", {"ferry": phones}), "-o", tmp_path / "out"
    assert "neither IPA nor ARPAbet" in refusal("align", corpus, *options)
    assert not (tmp_path / "out").exists()
    brief = "--set=train.epochs=1", "--set=aligner.flat_start_rounds=1"
    assert "Training from scratch" in run("run", corpus, *options, *brief).stdout
    found = tiers_of(tmp_path / f"out/run/aligned/textgrids/{FIRST}.TextGrid")["phones"]
    assert phones in " ".join(phone.label for phone in found)


def test_search_finds_a_word_by_its_spelling(corpus, tmp_path):
    run("search", corpus, "--word", "shortly", "-o", tmp_path / "out")
    _, best, *_ = (tmp_path / "out/hits.csv").read_text(encoding="utf-8").splitlines()
    _, recording, start, end, _ = best.split(",")
    wanted = pytest.approx(tuple(edges(TRUTH)[5]), abs=0.12)
    assert (recording, (float(start), float(end))) == (FIRST, wanted)
    (hit,) = load_model().search(AUDIO, "shortly", top=1)
    assert (hit.start, hit.end) == wanted


def test_review_times_a_word_that_the_transcript_lacked(tmp_path):
    aligned_alone(tmp_path, text_of().replace("shortly ", ""))
    client = Client(tmp_path)
    word = client.retype(client.open(AUDIO.stem), text_of())["words"][5]
    assert (word["start"], word["end"]) == pytest.approx(tuple(edges(TRUTH)[5]), abs=0.08)


@pytest.mark.parametrize(("typed", "shown"), [("ˈfʲɛɹi", ["ˈfʲ", "ɛ", "ɹ", "i"]), ("ベ", ["ベ"])], ids=["IPA", "kana"])
def test_a_mark_gets_no_interval_of_its_own(typed, shown):
    alignment = load_model().align(AUDIO, text_of().replace("ferry", typed))
    assert [unit.label for unit in alignment.units_by_word()[1]] == shown
