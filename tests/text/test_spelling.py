"""What a word is aligned by: the readings of Chinese characters, and a lexicon that lacks words."""

import csv
import shutil

import pytest

from segtrain import SegtrainError, load_model
from segtrain.base.settings import Settings, TextSettings
from segtrain.base.storage.folder import output_folder
from segtrain.base.storage.tensors import load_arrays, save_arrays
from segtrain.tasks.loading import open_model
from segtrain.text.pronunciation import Pronouncer
from segtrain.text.word_lists import read_queries, read_type_names
from tests.helpers import CORPUS, FIRST, QUICK, RATE, VERBATIM, refusal, rows, run, samples_of, tiers_of, write


@pytest.mark.parametrize(
    "text",
    [
        "# animals, 2024; by hand\nwater\n  #fire\nC#\n",
        "#words\r\nwater\t# the common one\r\nC#  # a note\r\n",
        '"# animals, 2024"\nwater\nC#\n',
        "# all on one line\nwater, C#\n",
    ],
)
def test_a_word_list_has_comments(text, tmp_path):
    assert read_queries(write(tmp_path / "words.txt", text), "utf-8") == ["water", "C#"]


def test_a_list_of_types_has_comments_and_keeps_its_line_numbers(tmp_path):
    path = write(tmp_path / "names.csv", "w1,water\n# unsure; ask again\nw2,fire\n")
    assert read_type_names(path, "utf-8") == {"w1": "water", "w2": "fire"}
    with pytest.raises(SegtrainError, match=r"names\.csv:3: expected a type"):
        read_type_names(write(path, "w1,water\n# unsure\nfire,w2\n"), "utf-8")


def small_corpus(folder, texts):
    """The demo's first recordings, with these transcripts."""
    folder.mkdir()
    for path, text in zip(sorted((CORPUS / "awb").glob("*.ogg")), texts):
        write(folder / f"{path.stem}.lab", text)
        shutil.copy(path, folder)
    return folder


JAPANESE = ["私 は 水 を 飲み ます", "山 と 川 が 見え ます", "東京 大学"]


@pytest.fixture(scope="module")
def japanese(tmp_path_factory):
    """The corpus, its results, and what `run` said."""
    folder = tmp_path_factory.mktemp("japanese")
    corpus = small_corpus(folder / "corpus", JAPANESE)
    return corpus, folder / "results", run("run", corpus, "-o", folder / "results", *QUICK).output


def test_kanji_are_letters_of_their_own_even_in_a_file_without_kana(japanese):
    corpus, results, screen = japanese
    model = open_model(results)
    assert set("私水東京大学ha") <= set(model.alphabet.units)
    assert model.pronouncer.letters("東京") == ("東", "京")
    assert model.pronouncer.letters("飲み") == ("飲", "m", "i")
    assert all(part in screen for part in ("Japanese", "kanji have no readings", "--lexicon"))
    assert "was finished already" in run("run", corpus, "-o", results, "-c", results / "dataset/settings.yaml").stderr


def test_another_aligner_does_not_read_japanese_as_mandarin(aligner, tmp_path):
    corpus = small_corpus(tmp_path / "corpus", JAPANESE)
    assert "kanji have no readings" in run("align", corpus, "--model", aligner, "-o", tmp_path / "out").output
    assert "estimated times for '東京', '大学'" in list(rows(tmp_path / "out/utterances.csv").values())[-1]["reason"]
    model = load_model(aligner)
    assert "estimated times for '私'" in model.align(samples_of(), JAPANESE[0], RATE).reason
    assert "estimated" not in model.align(samples_of(), "我 喝 水", RATE).reason

    told = "align", corpus, "--model", aligner, "-o", tmp_path / "out", "--set=aligner.mandarin=true"
    assert "kanji" not in run(*told).output
    assert not any("estimated" in row["reason"] for row in rows(tmp_path / "out/utterances.csv").values())


def test_a_list_with_kana_is_not_searched_in_mandarin(aligner, tmp_path):
    words = write(tmp_path / "words.txt", "東京\nさくら\n")
    run("search", CORPUS / f"{FIRST}.ogg", "--model", aligner, "--words", words, "-o", tmp_path / "found")
    assert "lacks its letters 東, 京; write it in kana" in rows(tmp_path / "found/skipped.csv")["東京"]["reason"]


def test_one_kana_does_not_make_a_chinese_text_japanese():
    pronouncer = Pronouncer.of(Settings())
    assert pronouncer.for_text([*"我们今天去喝水" * 9, "の"]).letters("水") == tuple("shui")
    assert pronouncer.for_text(["日本国憲法改正案", "の", "審議"]).letters("水") == ("水",)


def test_a_model_of_an_earlier_release_keeps_its_readings_and_says_so(japanese, tmp_path):
    corpus, results, _ = japanese
    weights, notes = load_arrays(results / "run/model.safetensors", remedy="")
    del notes["settings"]["aligner"]["mandarin"]
    with output_folder(tmp_path / "earlier") as folder:
        save_arrays(folder, "model.safetensors", weights, notes)
    assert open_model(tmp_path / "earlier").pronouncer.letters("水") == tuple("shui")
    screen = run("align", corpus, "--model", tmp_path / "earlier", "-o", tmp_path / "out").stderr
    assert "this model reads kanji as Mandarin; train it anew" in screen


LEXICON = {"self": ["S E L F"], "knowledge": ["N O L", "N A L"], "l'": ["L"], "eau": ["O"], "'s": ["Z"], "x-ray": ["X"]}


@pytest.mark.parametrize(
    ("token", "pronunciations"),
    [
        ("Self-knowledge,", ["S E L F N O L", "S E L F N A L"]),
        ("self‑self/eau", ["S E L F S E L F O"]),
        ("l’eau", ["L O"]),
        ("self's", ["S E L F Z"]),
        ("X-ray", ["X"]),
        ("x-ray's", ["X Z"]),
    ],
)
def test_a_compound_is_looked_up_by_its_parts(token, pronunciations):
    variants = Pronouncer(TextSettings(), LEXICON).variants(token)
    assert ["".join(variant).strip() for variant in variants] == pronunciations


def test_a_compound_needs_all_its_parts_and_has_few_variants():
    pronouncer = Pronouncer(TextSettings(), LEXICON)
    assert pronouncer.variants("self-help") == [tuple("selfhelp")]
    assert len(pronouncer.variants("-".join(["knowledge"] * 40))) == 8
    assert Pronouncer(TextSettings(letters="'"), LEXICON).variants("self's") == [tuple("self's")]


def missing_words(folder):
    with (folder / "missing_words.csv").open(encoding="utf-8", newline="") as file:
        return [tuple(row.values()) for row in csv.DictReader(file)]


def test_words_that_the_lexicon_lacks_are_listed_and_get_no_phones(tmp_path):
    corpus = small_corpus(tmp_path / "corpus", ["The ferry-leaves [laugh] Harbour at harbour, 9", "the dawn"])
    entries = "the DH AH\nferry F EH R IY\nleaves L IY V Z\nat AE T\n"
    lexicon = write(tmp_path / "lexicon.txt", entries)
    screen = run("run", corpus, "-o", tmp_path / "results", "--lexicon", lexicon, *QUICK, VERBATIM).stderr
    aligned = tmp_path / "results/run/aligned"
    first, second = sorted(path.stem for path in corpus.glob("*.lab"))
    assert missing_words(aligned) == [("harbour", "2", first), ("9", "1", first), ("dawn", "1", second)]
    assert "the lexicon lacks 3 words: harbour, 9, dawn" in screen
    assert str(aligned / "missing_words.csv") in screen
    phones = [phone.label for phone in tiers_of(aligned / f"textgrids/{first}.TextGrid")["phones"]]
    assert " ".join(phones) == "DH AH F EH R IY L IY V Z ? spn AE T spn spn"

    out = tmp_path / "out"
    for name in (first, second):
        screen = run("align", corpus / f"{name}.ogg", "--model", tmp_path / "results", "-o", out).stderr
    assert "the lexicon lacks 3 words" in screen
    assert missing_words(out) == missing_words(aligned)

    write(lexicon, entries + "harbour AH R\n9 AE\ndawn AH\n")
    again = "align", corpus, "--model", tmp_path / "results", "--lexicon", lexicon, "-o"
    assert "lacks" not in run(*again, out).stderr
    assert not (out / "missing_words.csv").exists()
    write(tmp_path / "mine/missing_words.csv", "my notes")
    assert "segtrain did not write it" in refusal(*again, tmp_path / "mine")
