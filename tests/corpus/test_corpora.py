import json
import unicodedata

import pytest

from segtrain import SegtrainError
from segtrain.annotation.textgrid import format_textgrid
from segtrain.base import limits
from segtrain.base.records import Span, Tier
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus
from tests.annotation.test_formats import ELAN
from tests.helpers import write, write_wave


@pytest.fixture
def read(tmp_path):
    """Writes files, with None for audio, and reads the folder."""

    def write_and_read(files, **settings):
        for name, content in files.items():
            write_wave(tmp_path / name, format="WAV") if content is None else write(tmp_path / name, content)
        return read_corpus(tmp_path, CorpusSettings(**settings))

    return write_and_read


def brief(corpus):
    return [(one.id, one.speaker, one.text) for one in corpus.utterances]


def reasons(corpus):
    return {one.id: one.reason for one in corpus.skipped}


def textgrid(**tiers):
    return format_textgrid([Tier(name, [Span(*span) for span in spans]) for name, spans in tiers.items()], 3)


def test_ids_are_distinct_and_litter_is_ignored(read):
    names = {"a/1": ".wav", "b/1": ".wav", "a/1 2": ".wav", "x.y": ".WAV", "é": ".flac"}
    files = {name + kind: None for name, kind in names.items()} | {f"{name}.TXT": "hi" for name in names}
    files[unicodedata.normalize("NFD", "é.lab")] = files.pop("é.TXT")
    corpus = read(files | {"a/._1.wav": b"\0", ".DS_Store": b"\0", "__MACOSX/a/1.wav": b"\0", "README.txt": "notes"})
    assert {one.id: one.speaker for one in corpus.utterances} == {name: name.rpartition("/")[0] for name in names}
    assert not corpus.skipped


def test_every_input_is_read_or_skipped_with_a_reason(read):
    files = {f"{name}.wav": None for name in ("good", "mute", "empty", "latin", "huge", "unspaced")}
    files |= {"good.lab": "hi", "good.flac": None, "empty.lab": " \n", "lonely.lab": "hi", "latin.lab": b"caf\xe9"}
    corpus = read(files | {"huge.lab": "a " * limits.TRANSCRIPT_BYTES, "unspaced.lab": "a" * 501})
    expected = {"mute": "no transcript", "empty": "empty", "lonely": "no audio", "latin": "--encoding cp1252"}
    expected |= {"good.wav": "share the id", "huge": "limit of 4 MB", "unspaced": "limit is 500"}
    assert brief(corpus) == [("good", "", "hi")]
    assert reasons(corpus).keys() == expected.keys()
    assert all(cause in reasons(corpus)[name] for name, cause in expected.items())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_transcript_reads_the_same_however_it_was_saved(encoding, read):
    content = "\r\ndéjà\u00a0vu\r\n\r\n!\r\n".encode(encoding)
    settings = {"encoding": encoding} if encoding == "cp1252" else {}
    assert brief(read({"a.wav": None, "a.lab": content}, **settings)) == [("a", "", "déjà vu !")]


def test_utterance_tiers_are_speakers(read):
    tiers = textgrid(Ana=[("one two", 0.5, 1)], Bo=[("three four", 1.2, 2)], notes=[("a door slams", 0, 3)])
    corpus = read({"talk.wav": None, "talk.TextGrid": tiers, "story.wav": None, "story.eaf": ELAN})
    assert [(one.recording, one.speaker, one.text, one.start, one.end) for one in corpus.utterances] == [
        ("story", "Ana", "one & two", 0.1, 0.5),
        ("talk", "Ana", "one two", 0.5, 1),
        ("talk", "Bo", "three four", 1.2, 2),
    ]


def test_a_toolbox_elan_file_is_read_from_its_text_tier(read):
    corpus = read({"a.wav": None, "a.eaf": ELAN.replace("Ana", "ref@A").replace("English", "tx@A")})
    assert [one.text for one in corpus.utterances] == ["a gloss"]


def test_a_word_tier_gives_times_and_not_utterances(read):
    tiers = textgrid(words=[("one", 0.5, 1), ("sil", 1, 1.5), ("two", 1.5, 2)], phones=[("w", 0.5, 0.6)])
    (utterance,) = read({"a.wav": None, "a.TextGrid": tiers}).utterances
    assert (utterance.id, utterance.text, utterance.words) == (
        "a",
        "one two",
        (Span("one", 0.5, 1), Span("two", 1.5, 2)),
    )


def test_tiers_that_could_be_confused_need_a_choice(read):
    files = {"a.wav": None, "a.TextGrid": textgrid(Griko=[("èna dìo", 0, 2)], Italian=[("uno due", 0, 2)])}
    with pytest.raises(SegtrainError, match=r"cover the same speech.*--tier"):
        read(files)
    with pytest.raises(SegtrainError, match="its tiers are 'Griko', 'Italian'"):
        read(files, tiers=["Greek"])
    assert [one.text for one in read(files, tiers=["griko"]).utterances] == ["èna dìo"]


def test_kaldi_never_runs_a_pipe(read, tmp_path):
    files = {"audio/r.wav": None, "data/wav.scp": f"r audio/r.wav\np touch {tmp_path}/ran |\n"}
    files |= {"data/segments": "u r 0.5 1.5\nv r 1.5 -1\nw p 0 1\n", "data/text": "u one\nv two\nw three\nx four\n"}
    corpus = read(files | {"data/utt2spk": "u ana\n"})
    assert [(one.id, one.recording, one.speaker, one.start, one.end) for one in corpus.utterances] == [
        ("u", "r", "ana", 0.5, 1.5),
        ("v", "r", "", 1.5, None),
    ]
    assert reasons(corpus).keys() == {"w", "x"}
    assert "never executed; run it yourself" in reasons(corpus)["w"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit(case, read):
    files = {
        "dr1/f/sa1.wav": None,
        "dr1/f/sa1.txt": "0 46797 She had.\n",
        "dr1/f/sa1.wrd": "1600 4800 she\n4000 8000 had\n",
    }
    (utterance,) = read({case(name): content for name, content in files.items()}).utterances
    assert (utterance.id, utterance.text) == (case("dr1/f/sa1"), "She had.")
    assert utterance.words == (Span("she", 0.1, 0.3), Span("had", 0.25, 0.5))


@pytest.mark.parametrize(
    ("layout", "files", "expected"),
    [
        (
            "librispeech",
            {"19/8/19-8-0.flac": None, "19/8/19-8.trans.txt": "19-8-0 A B\n"},
            ("19/8/19-8-0", "19", "A B"),
        ),
        ("ljspeech", {"wavs/L1.wav": None, "metadata.csv": 'L1|"In 1|"In one\n'}, ("wavs/L1", "wavs", '"In one')),
        ("timit", {"a.wav": None, "a.txt": "0 46797 She had.\n"}, ("a", "", "She had.")),
        (
            "table",
            {"train/a.wav": None, "train/metadata.csv": "file_name,transcription\na.wav,hi\n"},
            ("train/a", "train", "hi"),
        ),
        (
            "table",
            {
                "clips/a.mp3": None,
                "validated.tsv": 'client_id\tpath\tsentence\nc\ta.mp3\t"Go," I said\n',
                "other.tsv": "path\ttext\nb\tc",
            },
            ("clips/a", "c", '"Go," I said'),
        ),
        (
            "nemo",
            {
                "a.wav": None,
                "m.json": json.dumps({"audio_filepath": "/moved/a.wav", "text": "hi", "offset": 1, "duration": 1}),
            },
            ("a_00001000", "", "hi"),
        ),
    ],
)
def test_layouts_are_recognised(layout, files, expected, read):
    corpus = read(files)
    assert (corpus.layout, brief(corpus), corpus.skipped) == (layout, [expected], [])


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(separator, encoding, read):
    lines = [
        "Field notes, 2024|||",
        "|||",
        '"File Name"|TEXT| Start |End',
        "|||",
        'sub\\a.wav|"é, ""b"";\nc"|"0,5"|0:02',
        "|||",
    ]
    content = "\r\n".join(lines).replace("|", separator).encode(encoding)
    corpus = read({"sub/a.wav": None, "notes.csv": content})
    assert [(one.text, one.start, one.end) for one in corpus.utterances] == [('é, "b"; c', 0.5, 2)]
    assert not corpus.skipped


def test_bad_rows_are_named_by_their_line(read):
    corpus = read({"a.wav": None, "t.csv": "audio,text,start\na.wav,hi,\na.wav,x,soon\na.wav,one,0,two\n,orphan,\n"})
    assert brief(corpus) == [("a", "", "hi")]
    assert list(reasons(corpus)) == ["t.csv:3", "t.csv:4", "t.csv:5"]


def test_the_layout_can_be_overridden(read):
    files = {"a.wav": None, "a.lab": "beside", "t.csv": "audio,text\na,listed\n"}
    assert [read(files, format=name).utterances[0].text for name in ("auto", "table")] == ["beside", "listed"]


def test_a_folder_that_fits_no_layout_says_what_it_found(read):
    with pytest.raises(SegtrainError, match=r"found 2 \.wav, 1 \.docx; expected audio with a \.lab"):
        read({"a.wav": None, "b.wav": None, "notes.docx": b"PK"})


@pytest.mark.parametrize(("lossy", "lossless"), [("mp3", "wav"), ("ogg", "sph"), ("m4a", "wv"), ("MP3", "flac")])
@pytest.mark.parametrize("transcript", [{"a.lab": "hi"}, {"list.csv": "audio,text\nold/a,hi\n"}])
def test_a_lossy_copy_is_left_for_the_lossless_file(lossy, lossless, transcript, read):
    corpus = read({f"a.{lossy}": None, f"a.{lossless}": None} | transcript)
    assert ([one.audio.name for one in corpus.utterances], corpus.skipped) == ([f"a.{lossless}"], [])
    assert f"of the same name: a.{lossy}" in corpus.reading[-1]
