"""Subtitles and CHAT as their specifications have them, and timed turns that overlap."""

import numpy as np
import pytest

from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus
from tests.helpers import IN_TURN, RATE, ctm, edges, run, samples_of, text_of, write, write_wave
from tests.reading import extents, grid, guesses_of, said, spoken, spoken_with_times


def clock(seconds):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}"


def webvtt(*texts):
    """The cues touch."""
    return "WEBVTT\n\n" + "\n".join(f"{clock(at)} --> {clock(at + 1)}\n{text}\n" for at, text in enumerate(texts))


def subrip(*turns):
    cues = (f"{n}\n{clock(start)} --> {clock(end)}\n{text}\n" for n, (text, start, end) in enumerate(turns, 1))
    return "\n".join(cues)


def words(text):
    return " ".join(tokens for _, tokens in spoken(text)).replace("|", " ")


@pytest.mark.parametrize(
    ("cue", "expected"),
    [
        ("so<00:00:00.300><c> tell</c><00:00:00.600><c> me</c>", "so tell me"),
        ("so\n\nNOTE checked from 00:00:01.000 to 00:00:02.000\nby ear", "so"),
        ("so\n\nNOTE 00:00:01.000 --> 00:00:02.000 is unclear", "so"),
        ("from 00:00:01.000 to 00:00:02.000", "from 00:00:01.000 to 00:00:02.000"),
        ("it was in\n1950", "it was in 1950"),
        ("NOTE the time", "NOTE the time"),
        ("<ruby>so<rt>sou</ruby> <lang en>you &amp; I</lang>", "so you & I"),
    ],
)
def test_a_cue_holds_what_is_shown(cue, expected):
    assert words(webvtt(cue, "well", cue)) == f"{expected} well {expected}"


@pytest.mark.parametrize("between", ["\n\n2\n", "\n2\n", "\n \n7\n", "\n\n", "\n\n\n2\n"])
def test_a_number_at_the_end_of_a_subrip_cue_is_said(between):
    text = f"1\n00:00:01,000 --> 00:00:02,000 X1:4 X2:9\nin\n1950{between}00:00:03,000 --> 00:00:04,000\nor\n\nat\n12\n"
    assert spoken_with_times(text) == [("", "in|1950", 1, 2), ("", "or", 3, 4), ("", "at|12", 3, 4)]


def test_times_and_names_as_meeting_software_writes_them():
    text = "WEBVTT\n\n0:0:0.0 --> 0:0:3.49\n<v Ana>so</v>\n\nab-12/3-0\n0:0:3.490 --> 0:1:4.5\n<v Ben>well</v>\n"
    assert spoken_with_times(text) == [("Ana", "so", 0, 3.049), ("Ben", "well", 3.49, 64.005)]


@pytest.mark.parametrize(
    "cue",
    [
        "<v Ana>so tell\nme</v> <v Ben>well</v>",
        "Ana (she/her): so tell\nme\nBen: well",
        "- Ana: so tell me\n- Ben: well",
    ],
)
def test_two_speakers_in_one_cue(cue):
    other = cue.replace("so tell", "do tell").replace("well", "no")
    expected = [("Ana", "so|tell|me"), ("Ben", "well"), ("Ana", "do|tell|me"), ("Ben", "no")]
    assert spoken(webvtt(cue, other)) == expected


@pytest.mark.parametrize(
    "cues",
    [
        [" \nwe left early", "we left early\n ", "we left early\nno", "no\n ", "no\nno", "no\n ", "no\nwe stayed"],
        ["we left early", "we left early\nno", "no\nno", "no\nwe stayed"],
        ["we", "we left", "we left early", "we left early no", "left early no no we stayed"],
    ],
    ids=["with pauses between", "two lines", "word by word"],
)
def test_text_that_is_carried_over_is_said_once(cues):
    assert words(webvtt(*cues)) == "we left early no no we stayed"


@pytest.mark.parametrize(
    "cues",
    [
        ["No.", "No."],
        ["No.", "No.", "No. Never."],
        ["let it be so", "let it be so", "let it be so"],
        ["we went down to the sea", "the sea was grey", "grey as slate"],
        ["row the boat", "row the boat ashore", "and sing", "all day", "all night"],
        ["one", "two", "row the boat", "row the boat\nand sing", "three"],
    ],
)
def test_a_real_repetition_stays(cues):
    assert words(webvtt(*cues)) == " ".join(cues).replace("\n", " ")


@pytest.mark.parametrize("second", ["Salimos temprano.", "¿Salimos?", "Мы ушли рано."])
def test_a_translation_stays_as_a_line_of_its_own(second):
    text = webvtt(*4 * [f"We left early.\n{second}", f"We stayed behind.\n{second}"])
    assert spoken_with_times(text)[:2] == [("", "We|left|early.", 0, 1), ("", second.replace(" ", "|"), 0, 1)]
    assert len(spoken(text)) == 16
    assert guesses_of(text) == ""


@pytest.mark.parametrize(
    "cue",
    [
        "We left with\nAna Reed.",
        "We left. It was\nlate.",
        "We left with Prof.\nReed.",
        "We left with...\nAna.",
        "“Go home!”\nshe said.",
        "We left. [A door slams.\nSteps.]",
        "\nWe left\n\nat dawn.",
    ],
)
def test_text_that_is_wrapped_in_a_cue_is_one_line(cue):
    assert spoken(webvtt(cue)) == spoken(webvtt(" ".join(cue.split())))
    assert len(spoken(webvtt(cue))) == 1


@pytest.mark.parametrize("cues", [webvtt("so tell\nme"), subrip(("so tell\nme", 0, 1))])
def test_a_footer_below_the_last_cue_is_a_line_of_its_own(cues):
    assert spoken(f"{cues}\nsubtitles by Ana\n") == [("", "so|tell|me"), ("", "subtitles|by|Ana")]


def test_a_cue_of_two_sentences_during_another_turn_is_one_utterance(tmp_path):
    write_wave(tmp_path / "a.wav")
    write(tmp_path / "a.srt", subrip(("A: so tell me", 0, 9), ("B: Of course.\nGo on.", 3, 4)))
    assert said(read_corpus(tmp_path, CorpusSettings())) == [("A", "so tell me"), ("B", "Of course. Go on.")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a bridge [x 3] fell .", "a bridge bridge bridge fell"),
        ("<I want> [x 2] it [!] [x 2] .", "I want I want it it"),
        ("ca↫k-k↫ke and ↫b-b↫buns .", "cake and buns"),
        ("doggie$n goed@n$v [: went] xxx@a .", "doggie goed [xxx]"),
        ("he⌈llo the⌉re ↑°so° ≠soft ↗", "hello there so soft"),
    ],
)
def test_chat_codes(line, expected):
    assert words(f"@Begin\n*CHI:\t{line}\n@End\n") == words(f"*CHI:\t{line}\n%com:\tnote\n") == expected


def test_chat_keeps_its_order_whatever_its_times():
    text = "@Begin\n*CHI:\tso . \x1590000_91000\x15\n*MOT:\twell . \x151000_2000\x15\n"
    assert words(text) == "so well"
    assert "times run backwards" in guesses_of(text)


def test_turns_that_overlap_are_cut_out_and_the_others_stay_together(tmp_path):
    turns = [("one", 1, 2), ("two", 1.9, 3), ("three", 4, 7), ("four", 6, 8), ("five", 9, 10), ("six", 11, 12)]
    write_wave(tmp_path / "a.wav")
    write(tmp_path / "a.srt", subrip(*((f"{'AB'[n % 2]}: {text}", *times) for n, (text, *times) in enumerate(turns))))
    corpus = read_corpus(tmp_path, CorpusSettings())
    assert said(corpus) == [("", "one two"), ("A", "three"), ("B", "four"), ("", "five six")]
    assert extents(corpus) == [(0, 4), (4, 7), (6, 8), (8, None)]
    assert [(line.start, line.end) for line in corpus.utterances[-1].lines] == [(1, 2), (3, 4)]


def test_turns_that_overlap_get_the_same_times_as_from_a_textgrid(aligner, tmp_path):
    first, second = (samples_of(name) for name in IN_TURN[:2])
    delay = len(first) // 2
    mixed = np.zeros(max(len(first), delay + len(second)))
    mixed[: len(first)] += first / 2
    mixed[delay : delay + len(second)] += second / 2
    ana = (text_of(IN_TURN[0]), 0, round(len(first) / RATE, 2))
    ben = (text_of(IN_TURN[1]), round(delay / RATE, 2), round((delay + len(second)) / RATE - 0.01, 2))
    transcripts = {
        "grid.TextGrid": grid({"Ana": [ana], "Ben": [ben]}, len(mixed) / RATE),
        "cues.srt": subrip((f"Ana: {ana[0]}", *ana[1:]), (f"Ben: {ben[0]}", *ben[1:])),
        "table.tsv": "text\tstart\tend\tspeaker\n{}\t{}\t{}\tAna\n{}\t{}\t{}\tBen\n".format(*ana, *ben),
    }
    for name, content in transcripts.items():
        write(tmp_path / "corpus" / name, content)
        write_wave((tmp_path / "corpus" / name).with_suffix(".wav"), mixed)
    run("align", tmp_path / "corpus", "--model", aligner, "-o", tmp_path / "out")
    times = ctm(tmp_path / "out")
    assert edges(times["cues"]) == pytest.approx(edges(times["grid"]))
    assert edges(times["table"]) == pytest.approx(edges(times["grid"]))
