"""Transcripts as people type them, in each format and script."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import CorpusSettings, Settings, TextSettings
from segtrain.corpus.layouts import read_corpus
from segtrain.text import scripts
from segtrain.text.alphabet import UNKNOWN
from segtrain.text.pronunciation import Pronouncer
from tests.helpers import refusal, run, write, write_wave
from tests.reading import guesses_of, lines_of, spoken, spoken_with_times


@pytest.mark.parametrize(
    ("first", "second"),
    [("INT", "Speaker 1"), ("Ana", "Ben"), ("A", "B"), ("S1", "S2"), ("Dr. Ruiz", "Мария"), ("סבתא", "נכד")],
)
@pytest.mark.parametrize("form", ["{}: {}", "{}:\t{}", "{} : {}", "{}\t{}", "**{}:** {}", "[00:01:02] {}: {}"])
def test_a_label_is_a_speaker(first, second, form):
    text = "\n".join([form.format(first, "so tell me"), form.format(second, "well")])
    assert spoken(text) == [(first, "so|tell|me"), (second, "well")]


@pytest.mark.parametrize(
    "text",
    [
        "ka: ta pe",
        "ka: ta\nka: pe\nmi ka: no",
        "Ka: ta pe\nmi ka: no\nTa: li\nKa: ta: mo",
        "KA: TA PE",
        "E: s t",
        "He said: go\nShe said: no",
        "Note: this is all",
        "We met at 10:30\n10:45 was too late",
        "it was\n12 years\nor 13",
        "Yes. I did\nNo. Never\nwe went\nYes. We did\nand came back",
        "Kaa: ta pe\nmi no: li\nta pe",
        "1,5 kilos, 2,5 litres\nand 3,5, 4,5 more",
        "\n".join(["one more line of a tale"] * 9 + ["OK: so"]),
    ],
)
def test_what_only_looks_like_a_label_or_a_stamp_is_said(text):
    assert spoken(text) == [("", "|".join(line.split())) for line in text.split("\n")]


@pytest.mark.parametrize(
    ("form", "first", "second"),
    [
        ("{}:{}", "A", "B"),
        ("{}. {}", "Q", "A"),
        ("{} - {}", "Ana", "Ben"),
        ("[{}] {}", "Ana", "Ben"),
        ("{}: {}", "01", "02"),
    ],
)
def test_other_forms_of_labels_count_where_they_recur(form, first, second):
    turns = [(first, "So."), (second, "Well."), (first, "Yes."), (second, "No.")]
    text = "\n".join(["Tape 4", *(form.format(*turn) for turn in turns)])
    assert spoken(text) == spoken(text, speakers=[first, second]) == turns


def test_labels_inside_a_paragraph_and_one_above_a_monologue():
    assert spoken("INT: So. MAR: Well? INT: I said. Look: no. MAR: Yes.") == [
        ("INT", "So."),
        ("MAR", "Well?"),
        ("INT", "I|said.|Look:|no."),
        ("MAR", "Yes."),
    ]
    assert spoken("Maria: once\nthere was\na fox") == [("Maria", "once"), ("Maria", "there|was"), ("Maria", "a|fox")]
    assert {speaker for speaker, _ in spoken("Mar\u00eda: so\nINT: yes\nMari\u0301a: no")} == {"María", "INT"}


def test_a_line_without_a_label_goes_on_with_its_speaker():
    text = "INT:\nso\n\ntell me\nAna (smiling to herself): ka: ta\nInt:yes\nAna: no"
    assert spoken(text) == [
        ("INT", "so"),
        ("INT", "tell|me"),
        ("Ana", "(smiling to herself)|ka:|ta"),
        ("INT", "yes"),
        ("Ana", "no"),
    ]


TURNS = "Interviewer: so tell me.\nAna: well\nInterviewer: yes\nAna: no\n"


@pytest.mark.parametrize(
    "header",
    [
        "Interview with Ana, 3 May\n",
        "Tape 4\nDate: 3 May 2019\nInterviewer: Ben Okoro\n\n",
        "Interviewer: Ben Okoro\nInterviewee: Ana Ruiz\nDATE: 2019-05-03\n-----\n",
        "Datum: 3. Mai\nOrt: Bonn\n\n",
        "# recorded in the kitchen\n",
        "Oral histories of the coast\nDate: 3 May\n\n",
        "Participants:\nInterviewer: Ben Okoro (student)\nAna: Ana Ruiz, 78, farmer\n\n-----\n",
        "访谈记录\n地点：北京\n\n",
    ],
)
def test_a_header_is_not_said(header):
    assert spoken(header + TURNS) == spoken(TURNS)
    assert len(spoken(TURNS)) == 4


def test_a_header_above_a_tale_without_speakers():
    assert spoken("The fox\nLanguage: Griko\n\nonce there was\na fox") == [("", "once|there|was"), ("", "a|fox")]
    assert spoken("Interview 7\n\nonce there was") == [("", "once|there|was")]


@pytest.mark.parametrize("below", ["-----\nIt ran.", TURNS])
def test_sentences_at_the_top_are_said(below):
    assert [text for _, text in spoken("It was dawn.\nA fox came.\n" + below)[:2]] == ["It|was|dawn.", "A|fox|came."]


def test_a_header_that_may_be_speech_stays_until_its_length_is_given():
    text = "once there was a fox\n" + TURNS
    assert spoken(text) == [("unnamed", "once|there|was|a|fox"), *spoken(TURNS)]
    assert spoken(text, header_lines=1) == spoken(TURNS)


@pytest.mark.parametrize(
    "text",
    [
        "[00:00:01] so tell me\n(0:05) well <00:00:07.5> yes\nno #00:00:09-3#",
        "0:01 so tell me\n0:05 well yes\n0:09 no",
        "0:01\nso tell me\n00:00:05 - 00:00:08\nwell yes\nno",
        "1. so tell me\n2. well yes\n3. no",
    ],
)
def test_time_stamps_and_line_numbers_are_not_said(text):
    assert spoken(text) == [("", "so|tell|me"), ("", "well|yes"), ("", "no")]


def test_a_name_above_each_turn_as_dictation_services_write_it():
    text = "Speaker 1  0:03\nso tell me\n\nAna Ruiz  0:07\nwell\n\nSpeaker 1  0:09\nyes\n\nAna Ruiz  0:11\nno"
    assert spoken(text) == [("Speaker 1", "so|tell|me"), ("Ana Ruiz", "well"), ("Speaker 1", "yes"), ("Ana Ruiz", "no")]


def test_a_comment_is_one_token_and_prose_says_its_parentheses():
    assert spoken("so [door  slams], be[cause] (as you know) it {long pause}") == [
        ("", "so|[door slams],|be[cause]|(as|you|know)|it|{long pause}")
    ]
    assert spoken("INT: so (long pause) yes") == [("INT", "so|(long pause)|yes")]
    assert spoken("[ta pe di a]") == [("", "[ta|pe|di|a]")]
    assert spoken("问：好（都笑了）的\n答：好") == [("问", "好|（都笑了）|的"), ("答", "好")]
    assert not any(map(Pronouncer(TextSettings()).is_word, ["[door slams],", "（都笑了）"]))


def test_settings_overrule_each_guess():
    text = "Tape 4\nINT: so [door slams] [0:05]\nka: ta\nINT: yes"
    assert spoken(text) == [("INT", "so|[door slams]"), ("INT", "ka:|ta"), ("INT", "yes")]
    assert spoken(text, speakers=["INT", "ka"])[1] == ("ka", "ta")
    assert spoken(text, speakers=[])[:2] == [("", "Tape|4"), ("", "INT:|so|[door slams]")]
    assert spoken(text, header_lines=0)[0] == ("unnamed", "Tape|4")
    assert spoken(text, comments=False)[0] == ("INT", "so|[door|slams]")
    assert spoken(text, header_lines=3) == [("INT", "yes")]
    assert spoken(text, verbatim=True) == [("", "|".join(line.split())) for line in text.split("\n")]


SAME_TURNS = {
    "srt": "1\n00:00:01,000 --> 00:00:02,500\nANA: <i>so</i> tell\nme\n\n2\n00:00:03,000 --> 00:01:04,000\nBEN: well\n",
    "vtt": "WEBVTT\n\nNOTE by me\n\n00:01.000 --> 00:02.500 align:start\n<v ANA>so tell me</v>\n\nNOTE two\n\n"
    "second\n00:03.000 --> 01:04.000\n<v.loud BEN><00:03.100>well\n",
    "chat": "@UTF8\n@Begin\n@Participants:\tANA Adult, BEN Adult\n"
    "*ANA:\t<so> [/] &-tell (.)\n\t0you me@s . \x151000_2500\x15\n"
    "%eng:\ta translation\n*BEN:\t(oh)well [= fine] +... \x153000_64000\x15\n@End\n",
    "fave": "A\tANA\t1.0\t2.5\tso tell me\nB\tBEN\t3\t64\twell\n",
    "elan": "orth\tANA\t00:00:01.000\t00:00:02.500\t00:00:01.500\tso tell me\n"
    "orth\tBEN\t00:00:03.000\t00:01:04.000\t00:01:01.000\twell\n",
    "milliseconds": "ANA\t1000\t2500\tso tell me\nBEN\t3000\t64000\twell\n",
    "audacity": "1,000000\t2,500000\tANA: so tell me\n\\\t100\t4000\n3,000000\t64,000000\tBEN: well\n",
    "header": "Tape 4\nText;Speaker;Start (s);End (s)\nso tell me;ANA;1;2,5\n;;;\nwell;BEN;0:03;1:04\n",
    "a column each": "Begin Time - ss.msec\tEnd Time - ss.msec\tANA\tBEN\n1\t2.5\tso tell me\t\n3\t64\t\twell\n",
    "speaker last": "1\t2.5\tso tell me\tANA\n3\t64\twell\tBEN\n",
    "commas": "A,ANA,1.0,2.5,so tell me\nB,BEN,3.0,64.0,well\n",
    "praat": "tmin\ttier\ttext\ttmax\n1\tANA\tso tell me\t2.5\n3\tBEN\twell\t64\n",
}


@pytest.mark.parametrize("text", SAME_TURNS.values(), ids=SAME_TURNS)
def test_every_timed_format_gives_the_same_turns(text):
    assert spoken_with_times(text) == [("ANA", "so|tell|me", 1, 2.5), ("BEN", "well", 3, 64)]


@pytest.mark.parametrize(("name", "kind"), [("a.srt", "srt"), ("a.VTT", "vtt"), ("a.cha", "chat"), ("a.csv", "header")])
def test_a_timed_transcript_is_found_beside_its_audio(name, kind, tmp_path):
    write_wave(tmp_path / "a.wav"), write(tmp_path / name, SAME_TURNS[kind].replace("\n", "\r\n"), "utf-16")
    corpus = read_corpus(tmp_path, CorpusSettings())
    assert [utterance.text for utterance in corpus.utterances] == ["so tell me well"]
    assert "2 speakers" in corpus.reading[0]
    assert f"times, taken as hints: {name}" in corpus.reading[1]


def test_a_table_by_speaker_is_put_in_order_and_what_is_said_during_a_turn_stands_apart(tmp_path):
    write_wave(tmp_path / "a.wav")
    write(tmp_path / "a.tsv", "Ana\t0\t9\tone\nAna\t20\t22\tthree\nBen\t3\t4\tmhm\nBen\t8.8\t19\ttwo\n")
    whole, aside = read_corpus(tmp_path, CorpusSettings()).utterances
    assert (whole.text, aside.text, aside.speaker, aside.start, aside.end) == (
        "one two three",
        "mhm",
        "Ben",
        2.75,
        4.25,
    )


@pytest.mark.parametrize("header", ["", "speaker\tstart\tend\ttext\n"])
@pytest.mark.parametrize("further", [("", "check this"), ("so sag mir doch mal", "nun ja")])
def test_a_further_column_does_not_replace_the_text_and_is_named(header, further):
    text = header + "ANA\t1\t2.5\tso tell me\t{}\nBEN\t3\t64\twell\t{}\n".format(*further)
    assert spoken_with_times(text) == spoken_with_times(SAME_TURNS["fave"])
    assert "a.txt: column 5 was not read" in guesses_of(text)


def test_a_first_row_that_lacks_a_time_is_said():
    assert spoken("ANA\t\t1\tnow\n" + SAME_TURNS["milliseconds"])[0] == ("ANA", "now")


def test_a_listed_speaker_has_no_effect_only_if_no_file_has_the_label(tmp_path):
    for name in ("Ana", "Ben"):
        write_wave(tmp_path / f"{name}.wav"), write(tmp_path / f"{name}.txt", f"{name}: so")
    _, details = read_corpus(tmp_path, CorpusSettings(speakers=["Ana", "Ben", "Cy"])).reading
    assert details.endswith("no effect: the speaker Cy (no line has that label)")


def test_an_export_with_translations_needs_its_tier_named():
    text = "orth\tAna\t1\t2\tta pe\neng\tAna\t1\t2\tthe kids\n"
    with pytest.raises(SegtrainError, match=r"'orth', 'eng' cover the same stretches; .* --tier"):
        lines_of(text)
    assert spoken_with_times(text, tiers=["orth"]) == [("Ana", "ta|pe", 1, 2)]


@pytest.mark.parametrize(
    ("name", "content", "way_out"),
    [
        ("a.docx", b"PK\0", "a.docx is a word processor's file; save it as plain text"),
        ("a.trs", "<?xml?>", "import it into ELAN"),
        ("a.txt", "\\ref 1\n\\tx so", "it is a Toolbox file"),
        ("a.srt", "", "no transcript, or an empty one"),
        ("a.txt", r"{\rtf1 so}", "it holds RTF, XML or HTML"),
        ("a.srt", "00:00:01,000 --> 00:00:02,000\nso\n\n00:03 --> 00:04\nwell", "times of some cues cannot be read"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_the_way_out(name, content, way_out, tmp_path):
    write_wave(tmp_path / "corpus/a.wav"), write(tmp_path / "corpus" / name, content)
    assert way_out in refusal("prep", tmp_path / "corpus", "-o", tmp_path / "out")


def test_the_screen_says_what_was_taken_as_what(tmp_path):
    write_wave(tmp_path / "corpus/a.wav")
    write(tmp_path / "corpus/a.txt", "Tape 4\nINT: ma3 [door slams] [0:05]\nANA: 你好")
    screen = run("prep", tmp_path / "corpus", "-o", tmp_path / "out").output
    for setting, example in [
        ("corpus.header_lines", "Tape 4"),
        ("corpus.speakers", "INT, ANA"),
        ("corpus.comments", "[door slams]"),
        ("corpus.verbatim", "[0:05]"),
        ("corpus.words", "你 好"),
        ("text.tone_digits", "ma3"),
    ]:
        assert any(setting in note and example in note for note in screen.replace("\n", "; ").split("; "))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("他说：“我有20个iPhone。”", "他|说：|“我|有|20|个|iPhone。”"),
        ("今天的天气很好 我们一起去公园", "今|天|的|天|气|很|好|我|们|一|起|去|公|园"),
        ("我们 今天 去 学校。", "我们|今天|去|学校。"),
        ("我们/今天/去", "我们|今天|去"),
        ("好[笑]的", "好|[笑]|的"),
        ("好。[咳嗽声]【门响了】", "好。|[咳嗽声]|【门响了】"),
        ("きょうはコーヒー", "きょ|う|は|コー|ヒー"),
        ("เขาไปที่นั่น", "เขา|ไป|ที่|นั่|น"),
        ("เขา\u200bไป\u200bที่นั่น", "เขา|ไป|ที่นั่น"),
        ("ខ្ញុំទៅ", "ខ្ញុំ|ទៅ"),
        ("မြန်မာ", "မြန်|မာ"),
        ("བོད་སྐད།", "བོད་|སྐད།"),
        ("ሰላም፡ነው", "ሰላም፡|ነው"),
        ("and/or 한국어", "and/or|한국어"),
        ("Donaudampfschifffahrt", "Donaudampfschifffahrt"),
        ("tapedìae'sòzunefàitogelàoprìtakanafàne", "t|a|p|e|d|ì|a|e'|" + "|".join("sòzunefàitogelàoprìtakanafàne")),
    ],
)
def test_a_script_without_spaces_is_divided_by_character_unless_its_words_are_marked(text, tokens):
    assert spoken(text) == [("", tokens)]


def test_the_division_can_be_set():
    assert spoken("你好", words="spaced") == [("", "你好")]
    assert spoken("我们 去 ka:ta", words="characters") == [("", "我|们|去|k|a:|t|a")]


@given(st.text("我ょーเขาั្်ab1'，“”)", max_size=12), st.booleans())
def test_clusters_lose_nothing(chunk, any_script):
    found = scripts.clusters(chunk, any_script)
    assert "".join(found) == chunk
    assert all(found)


@given(st.text("AaB:\t\n 1.0[]()#-我", max_size=60))
def test_any_text_is_read_or_refused_in_words(text):
    try:
        lines = lines_of(text)
    except SegtrainError:
        return
    typed_characters = iter(text)
    if all(line.start is None for line in lines):
        assert all(
            character in typed_characters for line in lines for character in "".join(line.tokens).replace(" ", "")
        )


def test_an_aligner_shares_models_through_a_romanisation_and_shows_the_characters():
    pronouncer = Pronouncer.of(Settings())
    assert pronouncer.letters("妈马。") == tuple("mama")
    assert pronouncer.labels("中a", pronouncer.letters("中a")) == [("中", 5), ("a", 1)]
    assert pronouncer.letters("ёж") == ("ё", "ж")
    assert Pronouncer.of(Settings(task="recognizer")).letters("妈马") == ("妈", "马")


@pytest.mark.parametrize(
    ("token", "letters"),
    [
        ("ta35", "ta"),
        ("Ni3hao3,", "nihao"),
        ("ma⁵⁵", "ma"),
        ("ng5", "ng"),
        ("e'35", "e"),
        ("mp3", ["m", "p", UNKNOWN]),
        ("CO2", ["c", "o", UNKNOWN]),
        ("4th", [UNKNOWN, "t", "h"]),
    ],
)
def test_tone_digits_take_no_time(token, letters):
    assert Pronouncer(TextSettings()).letters(token) == tuple(letters)
    assert UNKNOWN in Pronouncer(TextSettings(tone_digits=False)).letters(token)
