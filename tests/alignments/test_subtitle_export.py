"""Where exported subtitles break, and how they show the transcript's text."""

import itertools
import textwrap
from dataclasses import replace

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain.base.records import Span
from segtrain.text import subtitle_layout
from segtrain.text.sentences import sentences_of
from tests.helpers import NAMES, VERBATIM, edit_tier, joined, run, text_of, write, write_wave
from tests.reading import grid

SAMPLES, EXTENTS, _ = joined(NAMES[:3])
TEXTS = [text_of(name) for name in NAMES[:3]]


def cues_of(words):
    return subtitle_layout.cues_of([("", [words[sentence] for sentence in sentences_of(words)])])


def cue_lines(text, seconds=0.3):
    """A `/` stands for a short pause."""
    words = []
    time = 0
    for label in text.split():
        if label != "/":
            words.append(Span(f" {label}", time, time + seconds))
        time += 0.3 if label == "/" else seconds
    return [cue.lines for cue in cues_of(words)]


@pytest.fixture
def aligned(aligner, tmp_path):
    def align(transcript, name="a.txt", options=()):
        write_wave(tmp_path / "corpus/a.wav", SAMPLES)
        write(tmp_path / "corpus" / name, transcript)
        options = "--set=corpus.speakers=Ana,Ben", *options
        run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out", *options)
        return tmp_path / "out"

    return align


def shown(folder, kind="srt"):
    run("export", folder, "--to", kind, "-o", folder.parent / "subtitles")
    return [event.plaintext for event in pysubs2.load(str(folder.parent / f"subtitles/a.{kind}"))]


@given(st.lists(st.tuples(st.text("aB,.", max_size=13), st.floats(0.05, 1), st.floats(0, 1.5))))
def test_cues_are_short_in_order_and_complete(parts):
    words = []
    for label, seconds, pause in parts:
        start = (words[-1].end if words else 0) + pause
        words.append(Span(f" a{label}", start, start + seconds))
    found = cues_of(words)
    assert " ".join(line for cue in found for line in cue.lines).split() == [word.label.strip() for word in words]
    assert all(len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42 for cue in found)
    assert all(0 < cue.end - cue.start <= 7 for cue in found)
    assert all(earlier.end <= later.start for earlier, later in itertools.pairwise(found))


def test_a_brief_sentence_shares_the_cue_of_the_next():
    assert cue_lines("It was late. Nobody had seen the ferry leave us") == [
        ["It was late.", "Nobody had seen the ferry leave us"]
    ]


@pytest.mark.parametrize(
    "short_form",
    [
        *("Dr. visits", "Dr. Smith", "Mrs. / Jones", "Prof. Adams", "J. / Smith", "U.S. Army", "approx. seven"),
        *("bzw. Peter", "3. Mai", "ул. Ленина", "κ. Παπά", "डॉ. शर्मा", "د. أحمد"),
    ],
)
def test_nothing_breaks_after_an_abbreviation(short_form):
    before, after = "The ferry leaves the harbour shortly after dawn with", "who has come over the water to see"
    found = cue_lines(f"{before} {short_form} {after}")
    assert len(found) == 2
    assert any(short_form.replace("/ ", "") in line for lines in found for line in lines)


@pytest.mark.parametrize(
    "sentences",
    [
        ["We waited for the whole day.", "Then the ferry came in."],
        ["Nobody had come to see us. /", "Then the ferry came in."],
        ["Ana said that she is Ana.", "Then the ferry came in."],
        ["He asked “is it here?”", "Then the ferry came in."],
        ["« Il est déjà là ! »", "« Non, pas encore du tout. »"],
        ["we waited all the evening.", "then the ferry came in."],
        ["नाव अब आ गई है।", "हम घर जा रहे हैं।"],
        ["کشتی اب آ گئی ہے۔", "ہم گھر جا رہے ہیں۔"],
        ["Նավը արդեն եկել է այստեղ։", "Մենք գնում ենք տուն։"],
        ["배가 이제 항구에 들어 왔다.", "우리는 집에 가고 있다."],
    ],
)
def test_a_cue_ends_with_its_sentence_in_any_script(sentences):
    assert cue_lines(" ".join(sentences)) == [[sentence.removesuffix(" /")] for sentence in sentences]


def test_wrapped_lines_give_the_cues_of_the_sentences(aligned):
    in_sentences = shown(aligned("\n".join(TEXTS)))
    assert [text.replace("\n", " ") for text in in_sentences] == TEXTS
    assert shown(aligned(textwrap.fill("Ana: " + " ".join(TEXTS) + "\n", 30))) == in_sentences


def test_a_long_recordings_wrapped_lines_run_on(aligned):
    lines = textwrap.wrap(" ".join(TEXTS[:2]), 30)
    found = shown(aligned("Ana: " + "\n".join(lines) + f"\nBen: {TEXTS[2]}"))
    assert [text.replace("\n", " ") for text in found] == [f"Ana: {TEXTS[0]}", TEXTS[1], f"Ben: {TEXTS[2]}"]


def test_lines_stand_for_the_sentences_that_a_transcript_does_not_mark(aligned):
    first, second, third = (text.lower().replace(".", "") for text in TEXTS)
    found = shown(aligned(f"Ana: {first}\n{second}\nBen: {third}"))
    assert [text.replace("\n", " ") for text in found] == [f"Ana: {first}", second, f"Ben: {third}"]


@pytest.mark.parametrize(
    "text",
    [
        "Theferryleavestheharbourshortlyafterdawn",
        "the ferry—leaves the--harbour",
        "我用iPhone打电话，她用 iPad 看书。",
        "วันนี้อากาศดีมากเลยนะครับ เราไปที่แม่น้ำกันเถอะนะ",
        "我们 去 河边 吧。",
    ],
)
def test_text_is_as_typed(text, aligned):
    found = [line for cue in shown(aligned(text, options=[VERBATIM])) for line in cue.split("\n")]
    assert all(line in text for line in found)
    assert "".join(found).replace(" ", "") == text.replace(" ", "")


def test_words_that_were_edited_keep_the_spaces_around_them(aligned):
    out = aligned("我用iPhone打电话，她用 iPad 看书。", options=[VERBATIM])
    changes = {"iPhone": "Nokia", "书。": "报。"}
    edit_tier(
        out / "textgrids/a.TextGrid",
        "words",
        lambda spans: [replace(span, label=changes.get(span.label, span.label)) for span in spans],
    )
    lines = [line for cue in shown(out) for line in cue.split("\n")]
    assert all(line in "我用Nokia打电话，她用 iPad 看报。" for line in lines)
    assert "Nokia" in "".join(lines)


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_a_speakers_name_cannot_break_the_file(kind, aligned):
    names = ["Ana\n\nReed", "Ben --> <b>Cy"]
    tiers = {name: [(text, *extent)] for name, text, extent in zip(names, TEXTS, EXTENTS)}
    out = aligned(grid(tiers, EXTENTS[-1][1]), "a.TextGrid")
    assert len(shown(out, kind)) == 2
    text = (out.parent / f"subtitles/a.{kind}").read_text(encoding="utf-8")
    assert "Ana Reed" in text and "<b>" not in text
    assert all(block.count("-->") == 1 for block in text.removeprefix("WEBVTT").strip().split("\n\n"))
