"""The whole file decides what is a label, a header or a table, and one odd line changes only itself."""

import pytest

from segtrain.base.errors import SegtrainError
from segtrain.base.settings import CorpusSettings
from segtrain.corpus.layouts import read_corpus
from tests.helpers import write, write_wave
from tests.reading import guesses_of, lines_of, spoken, spoken_with_times

TEXTS = ["The boat left early.", "We stayed behind.", "Why was that?", "It was raining.", "I see."]
NAMES = ["Ana Reed", "Ben Ash", "Ana Reed", "Ben Ash", "Ana Reed"]
TURNS = [(name, text.replace(" ", "|")) for name, text in zip(NAMES, TEXTS)]


def typed_as(form, names=NAMES):
    return "\n".join(form.format(name=name, text=text, n=n + 1) for n, (name, text) in enumerate(zip(names, TEXTS)))


def as_words(text):
    return [("", "|".join(line.split())) for line in text.split("\n") if line.strip()]


FORMS = [
    "{name}   {text}",
    "{name}  {text}",
    "[{name}] 10:26:4{n}\n{text}\n",
    "({name}) {text}",
    "<{name}> {text}",
    "【{name}】{text}",
    "{name} (she/her): {text}",
    "{name} (00:00:0{n}):\n{text}\n",
    "{name}  0:0{n}  \n{text}\n",
    "{name} 0:0{n} {text}",
    "{name}\n0:0{n}\n{text}\n",
    "{name}\n{text}\n",
    "{name}\n\n{text}\n",
    "0:0{n} - {name} - {text}",
    "{name} | {text}",
    "{name} > {text}",
    "{name} = {text}",
    "{name}—{text}",
    "{name}) {text}",
    "- **{name}**: \\[01:0{n}\\] {text}",
    "2021-03-04 10:26:4{n} {name}: {text}",
    "{name}, 0:0{n}\n{text}",
    "## {name}\n{text}\n",
    "{n}. {name}：{text}",
    "[0.5s -> {n}.5s] {name}: {text}",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "pair", [("Ana Reed", "Ben Ash"), ("INT", "MARIA"), ("speaker 0", "speaker 1"), ("सीता", "राम")]
)
def test_what_recurs_at_the_start_of_turns_is_a_label(form, pair):
    names = [*pair, *pair, pair[0]]
    text = typed_as(form, names)
    assert spoken(text) == [(name, words) for name, (_, words) in zip(names, TURNS)]


@pytest.mark.parametrize(
    ("form", "pair"),
    [
        ("{name} {text}", ("INT", "MARIA")),
        ("{name}. {text}", ("HAMLET", "HORATIO")),
        ("{name}: {text}", ("Reed, Ana", "Dr. Ben van Ash")),
        ("{name}: {text}", ("Ana Reed", "ben's phone")),
        ("[{name}] 10:26:4{n}\n{text}\n", ("HQ - Room 2", "ana")),
    ],
)
def test_a_name_may_look_like_anything(form, pair):
    assert [speaker for speaker, _ in spoken(typed_as(form, [*pair, *pair, pair[0]]))] == [*pair, *pair, pair[0]]


@pytest.mark.parametrize(
    "text",
    [
        "The sea was grey\nAnd cold the wind\nThe sky was low\nAnd dark the land\nThe end",
        "I went down\nA dog barked\nI ran\nA gate shut\nI fell",
        "Lord, have mercy\nChrist, have mercy\nLord, have mercy\nChrist, have mercy",
        "At 10:30 we left\nBy 11:00 we ate\nAt 12:30 we slept\nBy 13:00 we woke",
        "We row the boat\nHallelujah\nWe trim the sail\nAmen\nThe river is deep\nHallelujah\nThe river is wide\nAmen",
        "\n".join(f"We row {n} miles, and rest\n{('Hallelujah', 'Amen')[n % 2]}" for n in range(12)),
        "[Music]\nhello all\n[Applause]\nthanks\n[Music]\nbye\n[Applause]\nsee you",
        "Time, words, and water\nrun to the sea\nand are gone",
        "Place 2 eggs in the bowl\n\nand stir",
        "ka: ta pe\nmi: no ta:\nka: pe li:\nmi: ta",
        "ma3 ta1 pe2\nni3 hao3\nma3 li4\nni3 ta1",
        "yes\nno\nyes\nno\nyes\nno",
        "Cat\nDog\nCat\nDog\nCat\nDog",
        "Place the cup down\n\nand sit",
        "Yes, we went, and came back\nNo, we stayed, and slept\nYes, we ate, and left",
        "it was\n10:30\nwhen we left at   11:45\nor so",
    ],
)
def test_lines_that_only_begin_alike_lose_no_word(text):
    assert spoken(text) == as_words(text)


def test_a_tale_keeps_its_words_of_saying():
    tale = "从前有一只狐狸。\n他说：“走吧。”\n她说：“好。”\n天黑了。\n他说：“睡吧。”\n她说：“好。”\n天亮了。"
    assert "".join(token for line in lines_of(tale) for token in line.tokens) == tale.replace("\n", "")


@pytest.mark.parametrize("pair", [("Yes.", "No."), ("He said:", "She said:"), ("Ana Reed ", "Ben Ash ")])
def test_what_may_be_a_label_stays_speech_until_it_is_listed(pair):
    text = typed_as("{name} {text}", [*pair, *pair, pair[0]]).replace("  ", " ")
    assert spoken(text) == as_words(text)
    assert guesses_of(text) == ""
    names = [name[:-1] for name in pair]
    assert spoken(text, speakers=names)[1] == (names[1], "We|stayed|behind.")


@pytest.mark.parametrize(
    "odd",
    ["I told Ana: go home", "at 10:30 we", "10:30", "10:30 was late", "supper: then bed", "After supper: bed"],
)
@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_one_odd_line_changes_only_itself(odd, between):
    turns = [f"{name}: so we went\ndown to the shore\nand up again" for name in ("Ana", "Ben", "Ana", "Ben")]
    expected = spoken(between.join(turns))
    assert [speaker for speaker, _ in expected] == 2 * (3 * ["Ana"] + 3 * ["Ben"])
    turns[1] = turns[1].replace("down to the shore", odd)
    expected[4] = ("Ben", odd.replace(" ", "|"))
    assert spoken(between.join(turns)) == expected


def test_two_speakers_who_each_have_one_wrapped_turn():
    text = "Ana: The ferry leaves\nshortly after dawn. The\nchildren built a bridge\nfrom driftwood.\nBen: We watched."
    assert [speaker for speaker, _ in spoken(text)] == 4 * ["Ana"] + ["Ben"]
    assert spoken(text.replace("driftwood.", "driftwood for"))[-1] == ("Ana", "Ben:|We|watched.")


def test_a_lone_name_inside_a_wrapped_turn_changes_no_speaker():
    turns = typed_as("{name}: and so\n{text}")
    text = f"{turns}\nListen: go home\nand sleep.\n{turns}"
    assert spoken(text)[10:12] == [("Ana Reed", "Listen:|go|home"), ("Ana Reed", "and|sleep.")]


def test_names_before_full_stops_are_labels_unless_they_are_also_said():
    play = 2 * (typed_as("{name}. {text}", 3 * ["Ana", "Ben"]) + "\n")
    assert [speaker for speaker, _ in spoken(play)] == 2 * ["Ana", "Ben", "Ana", "Ben", "Ana"]
    answers = play.replace("Ana", "Yes").replace("Ben", "No") + "I said yes, and then no."
    assert spoken(answers) == as_words(answers)


def test_an_abbreviation_among_questions_and_answers_is_said():
    text = 4 * (typed_as("{name}. {text}", 3 * "QA") + "\n") + 3 * "Mr. Reed left.\n"
    assert spoken(text)[-3:] == 3 * [("Q", "Mr.|Reed|left.")]


@pytest.mark.parametrize("odd", ["EU:n mukaan", "a: ta pe", "[Note: door slams] so"])
def test_a_colon_that_is_no_label_changes_no_speaker(odd):
    text = 3 * (typed_as("{name}: {text}", 3 * "AB") + f"\n{odd}\n")
    assert {speaker for speaker, _ in spoken(text)} == {"A", "B"}
    assert spoken(text)[-1][1].replace("|", " ") == odd


def test_one_word_that_often_stands_before_a_dash_is_said():
    text = "OK - we left\nand came back\nOK - we slept\nand woke\nat dawn"
    assert spoken(text) == as_words(text)


def test_a_name_in_lower_case_that_stands_once_among_saved_captions():
    text = typed_as("[{name}] 10:26:4{n}\n{text}\n", [*NAMES[:4], "cy moss"])
    assert spoken(text)[-1] == ("cy moss", "I|see.")


@pytest.mark.parametrize("text", ["We left.\n\n## The storm\n\nIt was raining.", 3 * "ja (lacht) gut\n"])
def test_what_may_be_a_comment_stays_speech(text):
    assert spoken(text) == as_words(text)
    assert guesses_of(text) == ""


def test_a_listed_name_at_the_start_of_a_sentence_is_said():
    text = "Ana went home\nand slept\nA dog barked\nall night"
    assert spoken(text, speakers=["Ana", "B"]) == as_words(text)


def test_a_line_without_a_label_among_full_names_is_said():
    text = typed_as("{name}: {text}") + "\nSo I went.\nSo I left."
    assert spoken(text) == [*TURNS, ("Ana Reed", "So|I|went."), ("Ana Reed", "So|I|left.")]


def test_a_speaker_whose_labels_all_stand_inside_lines():
    text = "Host: Where? Reed:At sea.\nHost: When? Reed:In May.\nHost: And— Reed: No more."
    assert [speaker for speaker, _ in spoken(text)] == 3 * ["Host", "Reed"]
    assert spoken(text + 3 * "\nHost: so Reed: yes")[-1] == ("Host", "so|Reed:|yes")


@pytest.mark.parametrize(
    "opening", ["Cy: the boat left\nDee: we stayed\n\n", "Cy: Hello\nDee: Hi\n\n", "Date: 3 May\nCy: the boat left\n\n"]
)
def test_opening_turns_above_a_blank_line_are_said(opening):
    labelled = [line.split(": ") for line in opening.split("\n") if line[:2] in ("Cy", "De")]
    expected = [(name, text.replace(" ", "|")) for name, text in labelled]
    assert spoken(opening + typed_as("{name}: {text}")) == expected + TURNS


@pytest.mark.parametrize(
    "top", ["once there was a fox", "Hello", "Good Morning", "We met in her kitchen.", "it was dawn\n-----"]
)
def test_what_may_be_a_header_stays_speech(top):
    text = f"{top}\n{typed_as('{name}: {text}')}"
    assert spoken(text) == [("unnamed", top.split("\n")[0].replace(" ", "|")), *TURNS]
    assert guesses_of(text) == ""


def test_a_markdown_file_has_its_metadata_left_out():
    assert spoken("---\ntitle: the boat\nabout: a tale\n  of the sea.\n---\n# The boat\n\nWe left.") == [
        ("", "We|left.")
    ]


@pytest.mark.parametrize("form", ["{name}  0:0{n}\n{text}\n", "{name}: {text}", "{n}.0\t{n}.5\t{name}\t{text}"])
@pytest.mark.parametrize("footer", ["Transcribed by https://example.org", "End of the first tape"])
def test_a_footer_stays_as_a_line_of_its_own(form, footer):
    text = f"{typed_as(form)}\n\n{footer}"
    assert spoken(text) == [*TURNS, ("Ana Reed", footer.replace(" ", "|"))]
    assert guesses_of(text) == ""


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("speaker,words\n", "{name},{text}"),
        ("Text;Name\n", '"{text}";{name}'),
        ("Speaker\tText\n", "{name}\t{text}"),
        ("timestamp,speaker,words,tags\n", ",{name}:,{text},"),
        ("Sprecher,Text\n", "{name},{text}"),
        ("", "{name},{text}"),
        ("", "{n};{name};{text}"),
    ],
)
def test_a_table_without_times(header, form, tmp_path):
    assert spoken(header + typed_as(form)) == TURNS
    write_wave(tmp_path / "a.wav"), write(tmp_path / "a.csv", header + typed_as(form))
    assert read_corpus(tmp_path, CorpusSettings()).utterances[0].text == " ".join(TEXTS)


def test_a_first_row_that_may_name_the_columns_stays_speech():
    text = "locuteur;paroles\n" + typed_as("{name};{text}")
    assert spoken(text) == [("locuteur", "paroles"), *TURNS]
    assert guesses_of(text) == ""


def test_a_table_of_measurements_is_no_transcript(tmp_path):
    write_wave(tmp_path / "a.wav"), write(tmp_path / "a.csv", "time,vowel,f1\n0.5,a,700\n0.9,i,300\n1.4,a,710\n")
    with pytest.raises(SegtrainError, match="it has no transcript"):
        read_corpus(tmp_path, CorpusSettings())


@pytest.mark.parametrize(
    "text",
    [
        "998.5\t1012.25\tso tell me\n1012.25\t\t1020\t\twell then\n",
        "998.5\t998.5\tso tell me\n1012.25\t1020\twell then\n",
        "start,duration,text\n998.5,13.75,so tell me\n1012.25,7.75,well then\n",
        "998.5\t13.75\tso tell me\n1012.25\t7.75\twell then\n",
        "998.5\t1,012.25\tso tell me\n1,012.25\t1,020\twell then\n",
        "Beginn;Ende;Inhalt\n998,5;1.012,25;so tell me\n1.012,25;1 020,0;well then\n",
        'start,end,text\n998.5,"1,012.25",so tell me\n"1,012.25","1,020.00",well then\n',
        "start\tend\ttext\n998,500\t1,012,250\tso tell me\n1,012,250\t1,020,000\twell then\n",
        "998.50 1012.25 so tell me\n1012.25 1020.00 well then\n",
    ],
)
def test_times_in_columns_however_they_are_written(text):
    assert spoken_with_times(text) == [("", "so|tell|me", 998.5, 1012.25), ("", "well|then", 1012.25, 1020)]


@pytest.mark.parametrize("header", ["Time,Speaker,Text\n", "Zeit,Wer,Was\n", ""])
def test_a_turn_with_only_a_start_lasts_until_the_next(header):
    text = header + "0:01,Ana,so tell me\n0:05,Ben,well then\n0:09,Ana,go on\n"
    assert [line[::2] + line[3:] for line in spoken_with_times(text)] == [
        ("Ana", 1, 5),
        ("Ben", 5, 9),
        ("Ana", 9, None),
    ]


def test_a_row_without_a_name_goes_on_with_its_speaker():
    assert spoken("speaker,text\nAna,so\n,tell me\nBen,well") == [("Ana", "so"), ("Ana", "tell|me"), ("Ben", "well")]


def test_a_table_that_cannot_be_read_says_why():
    with pytest.raises(SegtrainError, match="more cells than the header; put quotes around"):
        lines_of("start,end,text\n998.5,1,012.25,so tell me\n")
    with pytest.raises(SegtrainError, match="no column holds speech"):
        lines_of("speaker,start,end\nAna,1,2\n")
    assert "some times cannot be read" in guesses_of("start\tend\ttext\n1m 2s\t1m 5s\tso tell me\n")


@pytest.mark.parametrize("dash", ["—", "--", "...", "…", "–", "!—"])
def test_a_dash_or_an_ellipsis_parts_two_words(dash):
    assert spoken(f"at dawn{dash}The self-made man") == [("", f"at|dawn{dash}|The|self-made|man")]
    assert spoken(f"dawn{dash}The", verbatim=True) == [("", f"dawn{dash}The")]


def test_a_dash_beside_one_word_or_in_a_comment_parts_nothing():
    assert spoken("—so we— said—“go” [door—slams] घर—को") == [("", "—so|we—|said—|“go”|[door—slams]|घर—|को")]


def test_brackets_across_two_turns_are_speech_if_they_are_parts_of_sentences():
    assert spoken("Ana: We left [at dawn.]\nBen: [Did you] see it?") == [
        ("Ana", "We|left|[at|dawn.]"),
        ("Ben", "[Did|you]|see|it?"),
    ]
    assert spoken("Ana: We left. [door slams]\nBen: [clears throat] Why?") == [
        ("Ana", "We|left.|[door slams]"),
        ("Ben", "[clears throat]|Why?"),
    ]


def test_names_in_a_column_of_their_own_that_only_the_first_row_of_a_turn_fills():
    text = "0.00 9.21\tANA: \tso tell me\n9.21 9.52\t     \tall of it\n9.60 10.00\tBEN: \twell then"
    assert spoken(text) == [("ANA", "so|tell|me"), ("ANA", "all|of|it"), ("BEN", "well|then")]


def test_a_dash_from_a_web_page_parts_two_words():
    assert spoken("at dawn&#8212;The R&D") == [("", "at|dawn—|The|R&D")]
