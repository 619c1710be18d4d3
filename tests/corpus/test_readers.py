"""Whatever a user gives is used or named."""

import json
import math
import ntpath
import os
import shutil
import subprocess
from pathlib import PureWindowsPath

import pytest

from segtrain import SegtrainError
from segtrain.annotation.textgrid import format_textgrid, parse_textgrid
from segtrain.annotation.tiers import read_tiers
from segtrain.base import ids
from segtrain.base.records import Span, Tier
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus
from segtrain.corpus.listing import Listing
from segtrain.recognizer.ngrams import parse_arpa
from segtrain.text.lexicon import parse_lexicon
from tests.helpers import refusal, write
from tests.reading import ANA, BEN, eaf, extents, grid, read, read_times, report, said, timed, touching


def manifest(**fields):
    return json.dumps({"audio_filepath": "a.wav", "text": "hi"} | fields)


def test_the_reading_names_what_was_and_was_not_used(tmp_path):
    files = {"s/a.wav": None, "s/a.lab": "hi", "s/a.txt": "x", "s/a.srt": "x", "s/b.srt": "x"}
    files |= {"s/b.wav": None, "s/b.TextGrid": grid({"Ana": ANA}), "s/b.eaf": eaf()}
    first, second = read(tmp_path, files, tiers=["Ana", "Bo"], channel=2, transcript_suffix="mb").reading
    assert first == (
        "folder layout: 3 utterances in 2 recordings, 1 speaker; "
        "transcripts from .lab files, .TextGrid files; speakers from subfolders"
    )
    assert "files not used: s/a.srt and 1 more .srt, s/a.txt, s/b.eaf" in second
    assert all(option in second for option in ("--tier Bo", "--transcript-suffix .mb", "--channel 2"))


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
def test_a_binary_textgrid_reads_as_its_text_form(tmp_path):
    tiers = [Tier("Zoë", [Span("plain", 0, 1), Span('é "𐌰" x', 1, 2)]), Tier("t", [Span("H*", 1, 1)], points=True)]
    write(tmp_path / "a.TextGrid", format_textgrid(tiers, 2))
    script = write(tmp_path / "s.praat", 'Read from file: "a.TextGrid"\nSave as binary file: "b.TextGrid"\n')
    subprocess.run(["praat", "--no-pref-files", "--run", script], check=True)
    binary = tmp_path / "b.TextGrid"
    assert read_tiers(binary, "utf-8") == tiers


def test_a_cut_binary_textgrid_is_named_as_such(tmp_path):
    with pytest.raises(SegtrainError, match="binary TextGrid that is cut short"):
        read_tiers(write(tmp_path / "a.TextGrid", b"ooBinaryFile\x08TextGrid\0\0\0"), "utf-8")


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.json", f"[{manifest()}]", "JSON array"),
        ("m.json", f"[\n{manifest()},\n{manifest()}\n]", "JSON array"),
        ("m.json", json.dumps(json.loads(manifest()), indent=1), "several lines"),
        ("m.json", '{"clip": "a.wav", "text": "hi"}', r"keys \(clip, text\) names the audio"),
        ("m.json", '{"audio_filepath": "a.wav", "label": "hi"}', "names the transcript"),
        ("t.csv", "audio,utterance\na.wav,hi\n", "no text column, only audio, utterance"),
        ("t.tsv", "clip\ttext\na.wav\thi\n", "no audio column"),
    ],
)
def test_a_list_that_cannot_be_read_gets_its_true_cause(name, content, cause, is_named, tmp_path):
    with pytest.raises(SegtrainError, match=cause):
        if is_named:
            read_corpus(write(tmp_path / name, content), CorpusSettings())
        else:
            read(tmp_path, {"a.wav": None, name: content})


@pytest.mark.parametrize("name", ["other.json", "other.csv", "other.txt", "metadata.csv"])
def test_an_unrelated_file_in_another_encoding_is_only_named(name, tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "t.csv": "audio,text\na.wav,hi\n", name: b"caf\xe9"})
    assert said(corpus) == [("", "hi")]
    assert name in report(corpus)


def test_the_only_table_in_another_encoding_is_the_cause(tmp_path):
    with pytest.raises(SegtrainError, match=r"t\.csv.*--encoding"):
        read(tmp_path, {"a.wav": None, "t.csv": b"audio,text\na.wav,caf\xe9\n"})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"duration": 2.5}, ("a_00000000", 0, 2.5)),
        ({"duration": 2, "offset": None}, ("a_00000000", 0, 2)),
        ({"offset": 1, "duration": 0}, ("a_00001000", 1, None)),
        ({"offset": 1, "duration": None}, ("a_00001000", 1, None)),
        ({"end": 2}, ("a_00000000", 0, 2)),
        ({"duration": 0}, ("a", 0, None)),
        ({"duration": 5.95}, ("a", 0, None)),
        ({"duration": 6000}, ("a", 0, None)),
    ],
)
def test_some_of_the_time_fields(fields, expected, tmp_path):
    (utterance,) = read(tmp_path, {"a.wav": None, "m.json": manifest(**fields)}).utterances
    assert (utterance.id, utterance.start, utterance.end) == expected


def test_a_tables_duration_alone_and_its_unused_id(tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "b.wav": None, "t.csv": "id,audio,text,duration\nx,a,hi,2\ny,b,ho,6\n"})
    assert ([one.id for one in corpus.utterances], extents(corpus)) == (["x", "b"], [(0, 2), (0, None)])
    assert "'y'" in report(corpus)


def test_nemos_other_keys(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    write(tmp_path / "home.txt", "at home")
    lines = [
        {"audio_filename": "~/corpus/x/a.wav", "text_filepath": "one.text", "normalized_text": "no"},
        {"audio_filepath": "y/a.wav", "text_filepath": "~/home.txt"},
        {"audio_filepath": "b.wav", "normalized_text": "three"},
        {"audio_filepath": "b.wav", "text_filepath": "gone.text"},
    ]
    files = {"x/a.wav": None, "y/a.wav": None, "b.wav": None, "one.text": "one\ntwo\n"}
    corpus = read(tmp_path, files | {"m.json": "\n".join(map(json.dumps, lines))})
    assert [one.text for one in corpus.utterances] == ["three", "one two", "at home"]
    assert ["gone.text" in one.reason for one in corpus.skipped] == [True]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("ice cream\taɪ s k", {"ice cream": ["aɪ s k"]}),
        ("a\t1\t0.1\t1\t1\tə", {"a": ["ə"]}),
        ("a\t1\t1\t1\t1\tə", {"a": ["ə"]}),
        ("a 1 0.1 1 1 ə", {"a": ["ə"]}),
        ("a 1 ə\nb 0.5 2 l", {"a": ["ə"], "b": ["2 l"]}),
        ("a\t1e-05\tə", {"a": ["ə"]}),
        ("œ\t9\t# a vowel", {"œ": ["9"]}),
        ("öl\t2\tl # a noun", {"öl": ["2 l"]}),
        ("öl\t2\tl\ny 1 l\n#SIGN  S AY1 N\t", {"öl": ["2 l"], "y": ["1 l"], "#sign": ["S AY1 N"]}),
    ],
)
def test_lexicon_lines(lines, expected):
    assert parse_lexicon(lines, "a") == expected


def test_arpa_words_that_differ_in_case_are_merged():
    unigrams = [(0.3, "the", 0.5), (0.1, "THE", 1), (0.2, "cat", 1), (0.4, "x", 1)]
    lines = [f"{math.log10(share)} {word} {math.log10(backoff)}" for share, word, backoff in unigrams]
    model = parse_arpa("\n".join(["\\1-grams:", *lines, "\\2-grams:", f"{math.log10(0.6)} the cat", "\\end\\"]), "a")
    assert math.exp(model.score((), "the")) == pytest.approx(0.4)
    assert math.exp(model.score(("the",), "cat")) == pytest.approx(0.75 * 0.6 + 0.25 * 0.2)
    assert sum(math.exp(model.score(("the",), word)) for word in model.words()) == pytest.approx(1)


@pytest.mark.parametrize("as_times", [False, True])
def test_a_ctms_pauses_are_no_words(as_times, tmp_path):
    ctm = {"a.ctm": "a 1 0 1 <eps>\na 1 1 1 one\na 1 2 1 SIL\na 1 3 1 two\n"}
    corpus = read(tmp_path, {"a.wav": None}, ctm) if as_times else read(tmp_path, {"a.wav": None} | ctm)
    assert timed(corpus.utterances[0]) == [("one", 1, 2), ("two", 3, 4)]


def test_a_ctm_beside_a_recording_may_hold_other_ids(tmp_path):
    ctm = "a 1 0 1 mine\nz 1 0 1 theirs\n"
    corpus = read(tmp_path, {"s/a.wav": None, "s/a.ctm": ctm, "s/b.wav": None, "s/b.ctm": ctm})
    assert said(corpus) == [("s", "mine")]
    assert "has the ids a, z" in corpus.skipped[0].reason


def test_a_tier_may_be_named_absent():
    empty = '"ooTextFile" "TextGrid" 0 1 <absent>'
    assert parse_textgrid(empty, "a").tiers == []
    named = empty.replace("<absent>", '<exists> 1 "IntervalTier" "<absent>" 0 1 1 0 1 "x"')
    assert parse_textgrid(named, "a").tiers == [Tier("<absent>", [Span("x", 0, 1)])]


def test_a_textgrid_of_no_length_keeps_its_labels():
    (tier,) = parse_textgrid(format_textgrid([Tier("words", [Span("x", 0, 0)])], 0), "a").tiers
    assert [span.label for span in tier.spans] == ["x"]


@pytest.mark.parametrize(("name", "header"), [("t.csv", "audio|text\n"), ("metadata.csv", "")])
def test_quoted_cells_between_bars(name, header, tmp_path):
    assert said(read(tmp_path, {"a.wav": None, name: f'{header}a|"one | two"\n'})) == [("", "one | two")]


def test_of_two_files_of_times_the_textgrid_is_used_and_the_other_named(tmp_path):
    times = read_times(tmp_path, {"a.TextGrid": grid({"words": [("edited", 0, 1)]}), "a.ctm": "a 1 0 1 old\n"})
    assert [word.label for word in times.recordings["a"]] == ["edited"]
    assert "a.TextGrid is used and not a.ctm" in "".join(times.reading)


def test_a_tier_named_for_the_corpus_does_not_hide_the_word_times(tmp_path):
    words = touching(BEN[0][0], 2)
    times = {"a.TextGrid": grid({"Ben": BEN, "words": words})}
    corpus = read(tmp_path, {"a.wav": None, "a.TextGrid": grid({"Ben": BEN})}, times, tiers=["Ben"])
    assert timed(corpus.utterances[0]) == words


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ({"all.ctm": "x%253Ay 1 0 1 b\n"}, [[], ["b"]]),
        ({ids.file_name("x:y") + ".TextGrid": grid({"words": [("a", 0, 1)]})}, [["a"], []]),
    ],
)
def test_ids_that_escape_alike_keep_their_own_words(times, expected, tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "wav.scp": "x:y a.wav\nx%3Ay a.wav\n", "text": "x:y a\nx%3Ay b\n"}, times)
    words = {one.id: [word.label for word in one.words] for one in corpus.utterances}
    assert [words["x:y"], words["x%3Ay"]] == expected


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
@pytest.mark.parametrize("target", ["link", ".", "gone"])
def test_a_link_that_leads_nowhere_is_skipped_and_listed(target, tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/link").symlink_to(target)
    corpus = read(tmp_path, {"a.wav": None, "a.lab": "hi"})
    assert said(corpus) == [("", "hi")]
    assert ["it is a link" in one.reason for one in corpus.skipped] == [True]


def test_ids_across_windows_drives(tmp_path, monkeypatch):
    listing = Listing(tmp_path)
    listing.root = PureWindowsPath("C:/work/corpus")
    paths = ["D:/audio/a.wav", "c:/Work/Corpus/s/a.wav", "C:/work/corpus/../other/a.wav", "//server/share/s/b.wav"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "path", ntpath)
        ids = [listing.id_of(PureWindowsPath(path)) for path in paths]
    assert ids == ["audio/a", "s/a", "other/a", "s/b"]


@pytest.mark.parametrize(
    ("suffix", "name"),
    [
        (".mb", "a.MB"),
        ("MB", "a.mb"),
        (".gr.txt", "a.gr.txt"),
        ("_trans.txt", "a_Trans.TXT"),
        (".trans.txt", "a.trans.txt"),
    ],
)
def test_a_transcript_suffix(suffix, name, tmp_path):
    corpus = read(tmp_path, {"a.wav": None, name: "hi", "a.lab": "no", "a.it.txt": "no"}, transcript_suffix=suffix)
    single = read_corpus(tmp_path / "corpus/a.wav", CorpusSettings(transcript_suffix=suffix))
    assert said(corpus) == said(single) == [("", "hi")]
    assert corpus.skipped == single.skipped == []


@pytest.mark.parametrize("ending", [".mb", "_trans.txt"])
def test_an_unknown_suffix_leads_to_the_option(ending, tmp_path):
    with pytest.raises(SegtrainError, match=f"--transcript-suffix {ending}$"):
        read(tmp_path, {"a.wav": None, f"a{ending}": "hi"})


@pytest.mark.parametrize(
    ("part", "speaker"), [("4", "s1_a"), ("*_{speaker}_*", "ana"), ("S?_{speaker}.wav", "ana_b_7")]
)
@pytest.mark.parametrize(
    "files",
    [
        {"d/s1_ana_b_7.lab": "hi"},
        {"d/s1_ana_b_7.TextGrid": grid({"speech": [("hi there", 0, 1)]})},
        {"d/s1_ana_b_7.txt": "0 46797 hi"},
        {"t.csv": "audio,text\ns1_ana_b_7,hi"},
        {"wav.scp": "u d/s1_ana_b_7.wav", "text": "u hi"},
    ],
)
def test_the_speaker_from_the_files_name(part, speaker, files, tmp_path):
    (utterance,) = read(tmp_path, {"d/s1_ana_b_7.wav": None} | files, speaker_from_name=part).utterances
    assert utterance.speaker == speaker


def test_names_that_do_not_fit_and_speakers_that_the_corpus_names(tmp_path):
    files = {"d/x.wav": None, "y_1.wav": None, "t.csv": "audio,text,speaker\nx,hi,\ny_1,ho,Ana\n"}
    corpus = read(tmp_path, files, speaker_from_name="{speaker}_*")
    assert said(corpus) == [("d", "hi"), ("Ana", "ho")]
    assert "do not fit --speaker-from-name: x.wav" in report(corpus)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *[
            ("--speaker-from-name", value)
            for value in ("0", "(.*)_", "{speaker}_{speaker}", "*{speaker}", "a/{speaker}")
        ],
        *[("--transcript-suffix", value) for value in (".", "*.mb", "a/b.txt", ".WAV")],
    ],
)
def test_bad_values_are_wrong_settings(option, value, tmp_path):
    assert "cannot be" in refusal("prep", tmp_path, "-o", tmp_path / "out", option, value, status=2)


@pytest.mark.parametrize("times", ["onset,offset", "tmin,tmax", "start_s,end_s", "offset,end"])
def test_a_phoneticians_time_columns_are_read_and_other_columns_are_named(times, tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "t.csv": f"file,{times},text,participant,gloss\na.wav,1,2.5,hi,Ana,x\n"})
    assert (extents(corpus), said(corpus)) == ([(1, 2.5)], [("Ana", "hi")])
    assert "columns not used: gloss" in report(corpus)
