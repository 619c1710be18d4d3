"""ELAN files that segtrain exported: how they link their audio, and what is read from them afterwards."""

import shutil
from pathlib import PureWindowsPath
from xml.etree import ElementTree

import pytest

from segtrain import load_dataset
from segtrain.alignments.writers import elan
from tests.helpers import FIRST, NAMES, ctm, joined, run, text_of, write, write_wave
from tests.reading import ANA, BEN, eaf, grid, read, report, said, timed, touching

SAMPLES, EXTENTS, _ = joined(NAMES[:3])
TEXTS = [text_of(name) for name in NAMES[:3]]
TURNS = list(zip(["Ana", "Ben", "Ana"], TEXTS, EXTENTS))
TRANSCRIPTS = {
    "a.txt": "".join(f"{speaker}: {text}\n" for speaker, text, _ in TURNS),
    "a.lab": " ".join(TEXTS),
    "a.TextGrid": grid({"Ana": [(text, *extent) for _, text, extent in TURNS]}, EXTENTS[-1][1]),
    "list.tsv": "audio\tspeaker\ttext\tstart\tend\n"
    + "".join(f"a.wav\t{speaker}\t{text}\t{start}\t{end}\n" for speaker, text, (start, end) in TURNS),
}
OUTDATED = "no longer spell their utterance"


@pytest.fixture
def exported_into(aligner, tmp_path):
    def corpus_with_export(transcript):
        corpus = write_wave(tmp_path / "corpus/a.wav", SAMPLES).parent
        write(corpus / transcript, TRANSCRIPTS[transcript])
        run("align", corpus, "--model", aligner, "-o", tmp_path / "out")
        run("export", tmp_path / "out", "--to=eaf", "-o", corpus)
        return corpus

    return corpus_with_export


def prepared(corpus, *options, status=0):
    """The screen, and the segments' starts and words."""
    screen = run("prep", corpus, "-o", corpus.parent / "dataset", *options, status=status).output
    words = load_dataset(corpus.parent / "dataset").words
    return screen, [(round(word["start"], 3), word["word"]) for word in words]


def change(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    write(path, text.replace(old, new, 1))


@pytest.mark.parametrize("transcript", TRANSCRIPTS)
def test_an_export_into_the_corpus_is_read_edited_or_not(transcript, exported_into, aligner, tmp_path):
    corpus = exported_into(transcript)
    first, second, *rest = [(round(word.start, 3), word.label) for word in ctm(tmp_path / "out")["a"]]
    assert prepared(corpus, "--strict")[1] == [first, second, *rest]

    table, export = (tmp_path / "out/utterances.csv").read_bytes(), (corpus / "a.eaf").read_bytes()
    run("align", corpus, "--model", aligner, "-o", tmp_path / "out", "--strict")
    run("export", tmp_path / "out", "--to=eaf", "-o", corpus)
    assert ((tmp_path / "out/utterances.csv").read_bytes(), (corpus / "a.eaf").read_bytes()) == (table, export)

    milliseconds = round(1000 * second[0])
    write(corpus / "a.eaf", export.replace(b'"%d"' % milliseconds, b'"%d"' % (milliseconds + 20)))
    assert prepared(corpus, "--strict")[1] == [first, ((milliseconds + 20) / 1000, second[1]), *rest]


def test_an_export_does_not_hide_a_transcript_that_was_corrected_later(exported_into):
    corpus = exported_into("list.tsv")
    change(corpus / "list.tsv", "ferry", "barge")
    screen, words = prepared(corpus)
    assert [word for _, word in words] == " ".join(TEXTS[1:]).split()
    assert "the transcript has other words" in screen
    assert "barge" in load_dataset(corpus.parent / "dataset")[0]["text"]


@pytest.mark.parametrize("keeps_transcript", [False, True])
def test_a_sentence_that_was_retyped_in_the_export_loses_its_words(keeps_transcript, exported_into):
    corpus = exported_into("a.txt")
    if not keeps_transcript:
        (corpus / "a.txt").unlink()
    change(corpus / "a.eaf", TEXTS[0], TEXTS[0].replace("ferry", "barge"))
    screen, words = prepared(corpus)
    assert [word for _, word in words] == " ".join(TEXTS[1:]).split()
    assert OUTDATED in screen
    assert ("other words than the recording's transcript" in screen) == keeps_transcript
    prepared(corpus, "--strict", status=1)


def draft(texts, words, with_letters=True):
    """Two utterances at most, with tiers as an export has them."""
    utterances = [(text, 3 * number, 3 * number + 3) for number, text in enumerate(texts)]
    spans = [span for number, one in enumerate(words) for span in touching(one, 3 * number)]
    below = {"PARENT_REF": "utterances", "LINGUISTIC_TYPE_REF": "segtrain words"}
    letters = [("letters", {"PARENT_REF": "words"}, touching("a b c", 0, 0.1))] if with_letters else []
    return eaf(("utterances", {}, utterances), ("words", below, spans), *letters)


@pytest.mark.parametrize("with_letters", [True, False])
@pytest.mark.parametrize(
    ("retyped", "words"),
    [
        ("the dog sat down", "the cat sat down"),
        ("dogs bark at night", "the cat sat down"),
        ("the cat sat down again", "the cat sat down"),
        ("yellow", "hello"),
        ("किताब दो", "कताब दो"),
        ("我们去河边吧。", "我 们 去 海 边 吧。"),
        ("the cat", "<word> <word>"),
    ],
)
def test_words_that_do_not_spell_their_utterance_are_not_used(retyped, words, with_letters, tmp_path):
    alone = read(tmp_path, {"a.wav": None, "a.eaf": draft([retyped], [words], with_letters)})
    assert [(one.text, one.words) for one in alone.utterances] == [(retyped, ())]
    assert OUTDATED in report(alone)
    among = read(tmp_path, {"a.eaf": draft([retyped, "it was warm"], [words, "it was warm"], with_letters)})
    assert [len(one.words) for one in among.utterances] == [0, 3]
    assert not among.guesses  # Aligning it again is the remedy, also under --strict.


def test_a_retyped_sentence_counts_beside_the_old_transcript_and_in_a_file_of_times(tmp_path):
    file = draft(["the dog sat", "it was warm"], ["the cat sat", "it was warm"])
    corpus = read(tmp_path / "1", {"a.wav": None, "a.eaf": file, "a.lab": "the cat sat it was warm"})
    assert [(one.text, len(one.words)) for one in corpus.utterances] == [("the dog sat", 0), ("it was warm", 3)]
    corpus = read(tmp_path / "2", {"a.wav": None}, times={"a.eaf": file})
    assert timed(corpus.utterances[0]) == touching("it was warm", 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [("The cat, it sat!", "the cat it sat"), ("a [laugh] cat sat", "a cat sat"), ("a gnu sat", "a <unk> sat")],
)
def test_case_punctuation_and_tags_are_no_retyping(text, words, tmp_path):
    (utterance,) = read(tmp_path, {"a.wav": None, "a.eaf": draft([text], [words])}).utterances
    assert [word.label for word in utterance.words] == words.split()


def test_media_links_are_written_as_elan_writes_them(corpus, aligner, tmp_path):
    audio = write_wave(tmp_path / "my corpus/sesión 1 & 50%.wav")
    shutil.copy(corpus / f"{FIRST}.lab", audio.with_suffix(".lab"))
    run("align", tmp_path / "corpus/../my corpus", "--model", aligner, "-o", tmp_path / "out", "--also=eaf")
    link = ElementTree.parse(tmp_path / f"out/eaf/{audio.stem}.eaf").find("HEADER/MEDIA_DESCRIPTOR")
    assert link.get("MEDIA_URL") == f"file://{audio}"
    assert link.get("RELATIVE_MEDIA_URL") == f"../../my corpus/{audio.name}"
    assert elan.media_url(PureWindowsPath(r"C:\my corpus\a.wav")) == "file:///C:/my corpus/a.wav"
    assert elan.media_url(PureWindowsPath(r"\\server\share\a.wav")) == "file://server/share/a.wav"


@pytest.mark.parametrize(
    ("name", "linked"), [("sesión 1", "sesión 1"), ("sesión 1", "sesi%C3%B3n%201"), ("take%20one", "take%20one")]
)
def test_a_link_is_found_with_or_without_escapes(name, linked, tmp_path):
    link = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///{}.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="{}"/>'
    header = f"<HEADER>{link.format('other', 0)}{link.format(linked, 1000)}</HEADER>"
    corpus = read(tmp_path, {f"{name}.wav": None, f"{name}.eaf": eaf(("Ben", {}, BEN), header=header)})
    assert (corpus.utterances[0].start, corpus.guesses) == (3, [])


def test_a_damaged_export_is_named(exported_into):
    corpus = exported_into("a.lab")
    write(corpus / "a.eaf", "<ANNOTATION_DOCUMENT>")
    corpus = read(corpus.parent, {"b.wav": None, "b.TextGrid": grid({"Ana": ANA})})
    assert len(said(corpus)) == len(ANA)
    assert "a.eaf: it is not valid XML" in corpus.skipped[0].reason
