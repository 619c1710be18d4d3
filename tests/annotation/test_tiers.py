"""Which tiers are read as what."""

import contextlib
import itertools
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segtrain import SegtrainError
from segtrain.annotation import tiers
from segtrain.annotation.tiers import candidates
from segtrain.annotation.tiers.guessing import UnclearTiersError, speech_in
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Span, Tier
from tests.reading import ANA, BEN, eaf, grid, read, report, said, timed, touching

ANA_SAID = [("Ana", text) for text, _, _ in ANA]
ANA_WORDS = touching("the cat sat down", 0) + touching("it was warm", 4)
TRANSCRIPT = "the cat sat down and it was warm all night"
IDS = [("s1", 0, 2), ("s2", 4, 6)]
TEXTS = [text for text, _, _ in ANA]
FRENCH = ["le chat est assis là", "il faisait très chaud"]
PHONES = touching("dh ax k ae t s ae t", 0, 0.25)


def read_grid(folder, spans_by_tier, **settings):
    return read(folder, {"a.wav": None, "a.TextGrid": grid(spans_by_tier)}, **settings)


def read_eaf(folder, *tiers, **parts):
    return read(folder, {"a.wav": None, "a.eaf": eaf(*tiers, **parts)})


def under(parent, **attributes):
    return {"PARENT_REF": parent, **attributes}


@pytest.mark.parametrize(
    "sentences",
    [
        ("今天天气很好。", "我们去河边吧", "我不想出门。"),
        ("วันนี้อากาศดีมากเลยนะครับ", "เราไปที่แม่น้ำกันเถอะนะ", "ฉันไม่อยากออกไปข้างนอก"),
    ],
)
def test_sentences_without_spaces_are_utterances(sentences, tmp_path):
    first, second, third = sentences
    corpus = read_grid(tmp_path, {"Ana": [(first, 0, 1), (second, 1, 2)], "Ben": [(third, 2, 4)]})
    assert said(corpus) == [("Ana", first), ("Ana", second), ("Ben", third)]
    assert not corpus.guesses


@pytest.mark.parametrize("name", ["Tone", "Ref", "FT"])
def test_a_speaker_may_be_called_like_a_kind_of_tier(name, tmp_path):
    assert (name, BEN[0][0]) in said(read_grid(tmp_path, {"Ana": ANA, name: BEN}))


@pytest.mark.parametrize("answers", [[("mhm", 0.5, 0.8)], [("never", 2.5, 3)]])
def test_a_speaker_of_single_words_is_kept_beside_a_word_tier(answers, tmp_path):
    corpus = read_grid(tmp_path, {"Ana": ANA, "Ana - words": ANA_WORDS, "Ben": answers})
    assert {one.speaker: len(one.words) for one in corpus.utterances} == {"Ana": 3, "Ben": 0}


def test_notes_that_are_the_only_text_are_read_only_if_named(tmp_path):
    with pytest.raises(SegtrainError, match=r"'notes' \(notes\).*--tier notes$"):
        read_grid(tmp_path, {"notes": ANA})
    assert [text for _, text in said(read(tmp_path, {}, tiers=["notes"]))] == TEXTS


@pytest.mark.parametrize(
    ("name", "spans"),
    [
        ("count", [("1", 0, 1), ("2", 2.5, 3)]),
        ("item", [("story.001", 0, 2), ("story.002", 2, 4)]),
        ("gestures", touching("prep stroke hold", 0)),
        ("phones", PHONES),
        ("translation", [(FRENCH[0], 0, 2)]),
        ("sounds", [("[door]", 2, 3)]),
    ],
)
def test_what_is_plainly_not_speech_is_named_and_no_guess(name, spans, tmp_path):
    corpus = read_grid(tmp_path, {name: spans, "Ana": ANA})
    assert (said(corpus), corpus.guesses) == (ANA_SAID, [])
    assert not any(one.words for one in corpus.utterances)
    assert f"utterance tiers: 'Ana'; tiers left: '{name}'" in report(corpus)


@pytest.mark.parametrize(
    ("name", "spans"),
    [
        ("translation", [(FRENCH[0], 2, 4)]),
        ("voice", touching("creak creak creak creak", 2)),
        ("hand", touching("prep stroke hold", 0.2)),
        ("notes", [("a door slams", 2, 3)]),
    ],
)
def test_a_tier_that_may_be_speech_is_a_guess_that_can_be_overruled(name, spans, tmp_path):
    corpus = read_grid(tmp_path, {"Ana": ANA, name: spans})
    assert said(corpus) == ANA_SAID
    (guess,) = corpus.guesses
    assert f"'{name}'" in guess and "--tier" in guess
    overruled = read_grid(tmp_path, {"Ana": ANA, name: spans}, tiers=["Ana", name])
    assert {one.speaker for one in overruled.utterances} == {"Ana", name}
    assert not overruled.guesses


@pytest.mark.parametrize(
    "spans", [[(FRENCH[0], 0, 2)], [(FRENCH[0], 0.1, 1.9)], [(FRENCH[0], 0, 2), (FRENCH[1], 4, 6)]]
)
def test_a_refusal_lists_the_tiers_and_its_options_read_every_speaker(spans, tmp_path):
    with pytest.raises(SegtrainError, match="'Ana M', 'French', 'Ben' that are spoken") as refusal:
        read_grid(tmp_path, {"Ana M": ANA, "French": spans, "Ben": BEN})
    options = shlex.split(str(refusal.value).partition(" as in ")[2])
    assert options == ["--tier", "Ana M", "--tier", "Ben"]
    corpus = read(tmp_path, {}, tiers=options[1::2])
    assert ([one.speaker for one in corpus.utterances], corpus.guesses) == (["Ana M", "Ben", "Ana M"], [])


def test_sentences_without_time_of_their_own_are_read_with_a_warning(tmp_path):
    corpus = read_grid(tmp_path, {"Ana": ANA, "x": [("she points left", 0.5, 1.5)]})
    (guess,) = corpus.guesses
    assert ("x", "she points left") in said(corpus)
    assert "may be notes or a translation ('x')" in guess


def test_sentences_that_the_only_words_do_not_spell_are_left_with_a_warning(tmp_path):
    corpus = read_grid(tmp_path, {"words": touching("the cat sat down", 0.5), "French": [(FRENCH[0], 0, 3)]})
    assert said(corpus) == [("", "the cat sat down")]
    assert "'French'" in corpus.guesses[0]


def test_a_word_tier_may_have_any_name_and_loose_punctuation(tmp_path):
    words = [("the --", 0, 0.5), *ANA_WORDS[1:]]
    corpus = read_grid(tmp_path, {"Ana": ANA, "palabras": words})
    assert (said(corpus), corpus.guesses) == (ANA_SAID, [])
    assert [word for one in corpus.utterances for word in timed(one)] == words


def test_phones_that_spell_a_pronunciation_are_no_words(tmp_path):
    pronunciation = [("dh ax", 0, 0.5), ("k ae t", 0.5, 1.25), ("s ae t", 1.25, 2)]
    words = [(word, start, end) for word, (_, start, end) in zip(["the", "cat", "sat"], pronunciation)]
    corpus = read_grid(tmp_path, {"ORT": words, "KAN": pronunciation, "MAUS": PHONES})
    assert (said(corpus), corpus.guesses) == ([("", "the cat sat")], [])


def test_codes_under_a_speaker_without_words_are_no_transcript(tmp_path):
    untranscribed = [("0.", 2, 3), ("0.", 3, 4)]
    corpus = read_eaf(tmp_path, ("Ana", {}, ANA), ("CHI", {}, untranscribed), ("xds", under("CHI"), ["A", "C"]))
    assert said(corpus) == ANA_SAID


def test_one_speakers_aligned_words_do_not_claim_anothers_transcript(tmp_path):
    ours = {"Ana - words": ANA_WORDS, "Ana - letters": PHONES, "Ben - words": [("mhm", 1, 1.5)], "Ben - letters": []}
    corpus = read_grid(tmp_path, {"transcript": ANA} | ours)
    assert [(one.speaker, len(one.words)) for one in corpus.utterances] == [("Ana", 4), ("Ben", 1), ("Ana", 3)]


@pytest.mark.parametrize("label", ["about the cat", "reading"])
def test_headings_over_long_stretches_are_no_speaker(label, tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "a.TextGrid": grid({"part": [(label, 0, 60)], "Ana": ANA}, 60)})
    assert said(corpus) == ANA_SAID
    assert "'part'" in corpus.guesses[0]


_LABELS = ["", "sil", "<eps>", "a", "1", "s1", "!", "yes", "cat", "the cat", "[x]", "今天天气很好。"]
_NAMES = ["", "Ana", "words", "Ana - words", "Ana - letters", "Ben - words", "notes", "ref", "tx@A", "phones"]
_SPANS = st.lists(st.tuples(st.sampled_from(_LABELS), st.integers(0, 6), st.integers(0, 3)), max_size=5)
_TIERS = st.tuples(st.sampled_from(_NAMES), st.sampled_from(_NAMES), st.sampled_from(["", "Ana", "Cy"]), _SPANS)


@given(st.lists(_TIERS, max_size=5))
def test_every_tier_gets_one_role_or_the_file_is_refused(drawn):
    all_tiers = []
    for name, parent, participant, spans in drawn:
        spans = [Span(label, start, start + length) for label, start, length in spans]
        all_tiers.append(Tier(name, spans, parent=parent, participant=participant))
    with contextlib.suppress(UnclearTiersError):
        speech = speech_in(all_tiers, [], Path("a"), ReadReport())
        judged = [*speech.words, *speech.utterances, *speech.left]
        assert sorted(tier.position for tier in judged) == list(range(len(all_tiers)))


def test_a_translation_of_two_speakers_is_no_third(tmp_path):
    french = [("un deux", 0, 2), ("trois quatre", 2, 4), ("cinq six", 4, 6)]
    with pytest.raises(SegtrainError, match=r"'French' cover the same speech.*--tier"):
        read_grid(tmp_path, {"Ana": ANA, "Ben": BEN, "French": french})


def test_a_file_without_speech_is_refused_with_its_tiers(tmp_path):
    with pytest.raises(SegtrainError, match=r"'phones' \(parts of words\).*--tier"):
        read_grid(tmp_path, {"phones": PHONES})


def test_unnamed_words_and_phones_need_a_choice(tmp_path):
    with pytest.raises(SegtrainError, match=r"'1' and '2' cover the same speech.*--tier"):
        read_grid(tmp_path, {"1": PHONES, "2": touching("the cat sat down", 0)})
    corpus = read(tmp_path, {}, tiers=["2"])
    assert ([one.id for one in corpus.utterances], said(corpus)) == (["a"], [("", "the cat sat down")])


def test_many_like_files_give_one_guess_and_two_lines(tmp_path):
    files = {}
    for number in range(12):
        files |= {f"{number}.wav": None, f"{number}.TextGrid": grid({"Ana": ANA, f"notes{number}": [("a door", 0, 2)]})}
    corpus = read(tmp_path, files)
    assert (len(corpus.guesses), len(corpus.reading)) == (1, 2)
    assert "and 11 more" in corpus.guesses[0]


def test_the_work_grows_with_the_number_of_tiers(tmp_path, monkeypatch):
    calls = []
    repeats = candidates._repeats
    monkeypatch.setattr(candidates, "_repeats", lambda tier, others: calls.extend(others) or repeats(tier, others))
    many = {f"speaker {number}": [("one two", number / 200, (number + 1) / 200)] for number in range(1000)}
    assert len(read_grid(tmp_path, many).utterances) == 1000
    assert len(calls) < 20 * len(many)


@pytest.mark.parametrize(
    "family",
    [
        [("ref@A", {}, IDS), ("orth@A", under("ref@A"), TEXTS), ("ft@A", under("ref@A"), FRENCH)],
        [("top", {}, IDS), ("Griko", under("top"), TEXTS), ("French", under("Griko"), FRENCH)],
        [("top", {}, [("", 0, 2), ("", 4, 6)]), ("Griko", under("top"), TEXTS)],
        [
            ("top", {}, IDS),
            ("x", under("top", LINGUISTIC_TYPE_REF="Translation"), FRENCH),
            ("y", under("top", LINGUISTIC_TYPE_REF="orthT"), TEXTS),
        ],
        [
            ("A_phrase-segnum-en", {}, [("1", 0, 2), ("2", 4, 6)]),
            ("A_phrase-gls-fr", under("A_phrase-segnum-en"), FRENCH),
            ("A_word-txt-qaa", under("A_phrase-segnum-en"), TEXTS),
        ],
        [
            ("A_interlinear-text-title-en", {}, [("A story of a cat", 0, 6)]),
            ("A_phrase-txt-qaa", under("A_interlinear-text-title-en"), ANA),
            ("A_phrase-gls-fr", under("A_phrase-txt-qaa"), FRENCH),
        ],
        [("Transcription", {}, [*ANA, ("%ignore%", 2, 4)]), ("Free Translation", under("Transcription"), FRENCH)],
    ],
    ids=["toolbox", "chain", "empty top", "types", "flex words", "flex title", "saymore"],
)
def test_elans_text_tier_is_found_and_its_participant_speaks(family, tmp_path):
    (name, _, annotations), *below = family
    corpus = read_eaf(tmp_path, (name, {"PARTICIPANT": "Ana"}, annotations), *below)
    assert (said(corpus), corpus.guesses) == (ANA_SAID, [])


def test_two_texts_under_one_id_need_a_choice(tmp_path):
    with pytest.raises(SegtrainError, match=r"'Griko' and 'French'.*--tier"):
        read_eaf(tmp_path, ("ref", {}, IDS), ("Griko", under("ref"), TEXTS), ("French", under("ref"), FRENCH))


def test_a_subdivision_with_times_gives_word_times(tmp_path):
    corpus = read_eaf(
        tmp_path,
        ("ref@A", {"PARTICIPANT": "Ana"}, IDS),
        ("tx@A", under("ref@A"), TEXTS),
        ("wd@A", under("ref@A"), [*ANA_WORDS, ("<p:>", 5.5, 6)]),
        ("ph@A", under("wd@A"), PHONES),
    )
    assert [one.id for one in corpus.utterances] == ["a_tx@A_00000000", "a_tx@A_00004000"]
    assert [word for one in corpus.utterances for word in timed(one)] == ANA_WORDS


def test_participants_who_talk_at_once_are_two_speakers(tmp_path):
    both = [("x", {"PARTICIPANT": "Ana"}, [("one two", 0, 2)]), ("y", {"PARTICIPANT": "Ben"}, [("three four", 0, 2)])]
    assert said(read_eaf(tmp_path, *both)) == [("Ana", "one two"), ("Ben", "three four")]


def test_a_controlled_vocabulary_is_not_speech(tmp_path):
    types = '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="acts" CONTROLLED_VOCABULARY_REF="list"/>'
    acts = ("x", {"LINGUISTIC_TYPE_REF": "acts"}, [("looks away", 2, 4)])
    assert said(read_eaf(tmp_path, ("Ana", {}, ANA), acts, types=types)) == ANA_SAID


@pytest.mark.parametrize(
    "marks",
    [
        {"v": [("a", 0.1, 0.2), ("i", 0.5, 0.6)]},
        {"voice": [("creaky voice", 1, 2), ("breathy", 3, 4)]},
        {"parts": [("intro", 0, 3), ("the end", 3, 6)]},
        {"Ana": [("the cat", 0, 1), ("sat down", 1, 2)]},
        {"segments": PHONES},
        {"x": [("high rise", 1, 2)], "y": [("very loud", 1, 2)]},
    ],
)
def test_a_few_marks_do_not_hide_the_transcript(marks, tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "a.TextGrid": grid(marks), "a.txt": TRANSCRIPT})
    assert [(one.id, one.text, one.words) for one in corpus.utterances] == [("a", TRANSCRIPT, ())]


@pytest.mark.parametrize("text", ["the cat sat down it was warm", "Ana\t0.0\t2.0\tthe cat sat down\n" * 9])
def test_a_transcript_that_the_tiers_outrank_is_named(text, tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "a.TextGrid": grid({"Ana": ANA}), "a.txt": text})
    assert (said(corpus), corpus.guesses) == (ANA_SAID, [])
    assert "files not used: a.txt" in report(corpus)


@pytest.mark.parametrize("as_times", [False, True])
@pytest.mark.parametrize("names", [("Ana - words", "Tone - words"), ("words@Ana", "words@Tone")])
def test_word_tiers_of_two_speakers_keep_speakers_and_times(names, as_times, tmp_path):
    first, second = touching("one two three", 0.5), touching("yes right", 0.75)
    annotation = {"a.TextGrid": grid(dict(zip(names, (first, second))))}
    corpus = read(tmp_path, {"a.wav": None}, annotation) if as_times else read(tmp_path, {"a.wav": None} | annotation)
    assert {one.speaker: timed(one) for one in corpus.utterances} == {"Ana": first, "Tone": second}


def test_a_transcript_without_the_second_speakers_words_is_a_guess(tmp_path):
    both = grid({"Ana - words": touching("one two", 0), "Ben - words": touching("yes", 2)})
    corpus = read(tmp_path, {"a.wav": None, "a.lab": "one two", "a.TextGrid": both})
    assert timed(corpus.utterances[0]) == touching("one two", 0)
    assert "not kept apart" in corpus.guesses[0]


def test_overlapping_utterances_take_their_own_speakers_words(tmp_path):
    first, second = touching("no no", 0.5), touching("no no", 0.25)
    table = "audio,speaker,text,start,end\na.wav,Ana,no no,0,2\na.wav,Ben,No no!,0,2\n"
    times = {"a.TextGrid": grid({"Ana - words": first, "Ben - words": second})}
    corpus = read(tmp_path, {"a.wav": None, "t.csv": table}, times)
    assert [timed(one) for one in corpus.utterances] == [first, second]


def test_segtrains_own_textgrid_gives_no_guess(tmp_path):
    users = {"ref@A": IDS, "orth@A": ANA, "French": [(FRENCH[0], 0, 2), (FRENCH[1], 4, 6)], "word": ANA_WORDS}
    users |= {"Ben": BEN, "notes": [("a door slams", 0, 1)], "hand": touching("prep stroke", 0.2)}
    ours = {"A - words": ANA_WORDS, "A - letters": PHONES}
    ours |= {"Ben - words": touching(BEN[0][0], 2), "Ben - letters": touching("d o g", 2, 0.1)}
    corpus = read_grid(tmp_path, users | ours)
    assert [(one.speaker, len(one.words)) for one in corpus.utterances] == [("A", 4), ("Ben", 4), ("A", 3)]
    assert not corpus.guesses


def test_speakers_are_put_in_the_order_of_their_tiers():
    own = [Tier("Zoe", []), Tier("tx@1", [], participant="Cy"), Tier("Ana - words", [])]
    assert tiers.in_tier_order(["Ana", "Bo", "Cy", "Zoe"], own) == ["Zoe", "Cy", "Ana", "Bo"]


def test_sil_is_a_word_where_pauses_are_blank(tmp_path):
    words = [("ta", 0.5, 1), ("sil", 1, 1.5), ("ko", 2, 2.5)]
    assert timed(read_grid(tmp_path, {"words": words}).utterances[0]) == words


def test_the_transcript_tells_the_word_sil_from_the_pause(tmp_path):
    words = touching("sil ta sil ko sp", 0)
    corpus = read(tmp_path, {"a.wav": None, "a.lab": "Ta sil, ko", "a.TextGrid": grid({"words": words})})
    assert timed(corpus.utterances[0]) == words[1:4]


def test_a_translation_does_not_stand_in_for_an_empty_transcript(tmp_path):
    with pytest.raises(SegtrainError, match=r"no tier of a.eaf reads as speech: 'French'.*--tier"):
        read_eaf(tmp_path, ("ref", {}, IDS), ("Griko", under("ref"), []), ("French", under("ref"), FRENCH))


@pytest.mark.parametrize("name", ["comments", "Kommentar", "observaciones", "Anmerkungen"])
def test_notes_in_other_languages_are_no_speaker(name, tmp_path):
    corpus = read_grid(tmp_path, {"Ana": ANA, name: [("a door slams", 2.5, 3)]})
    assert (said(corpus), len(corpus.guesses)) == (ANA_SAID, 1)


def test_a_misspelt_tier_beside_a_right_one_is_a_guess(tmp_path):
    corpus = read(tmp_path, {"a.wav": None, "a.TextGrid": grid({"Ana": ANA, "Ben": BEN})}, tiers=["Ana", "Benn"])
    (guess,) = corpus.guesses
    assert "'Benn'" in guess


def test_a_textgrid_that_hides_a_fuller_elan_file_is_a_guess(tmp_path):
    files = {"a.wav": None, "a.TextGrid": grid({"Ana": ANA})}
    assert not read(tmp_path, files | {"a.eaf": eaf(("Ana", {}, ANA))}).guesses
    (guess,) = read(tmp_path, files | {"a.eaf": eaf(("Ana", {}, ANA), ("Ben", {}, BEN))}).guesses
    assert "a.eaf: it has more speech" in guess
    chosen = read(tmp_path, {}, transcript_suffix=".eaf")
    assert (len(chosen.utterances), chosen.guesses) == (3, [])


def turns_of(participant, texts, places, name=None):
    spans = [(text, place / 2, (place + 1) / 2) for text, place in zip(itertools.cycle(texts), places)]
    return name or participant, {"PARTICIPANT": participant}, spans


@pytest.mark.parametrize(
    "speech",
    [
        [turns_of("Ana", TEXTS, range(2)), turns_of("Jo", FRENCH, range(2))],
        [turns_of("Ana", TEXTS, range(12)), turns_of("Jo", FRENCH, range(5))],
        [turns_of("Jo", FRENCH, range(6)), turns_of("Ana", TEXTS, [0, 2, 4]), turns_of("Ben", TEXTS, [1, 3, 5])],
        [
            turns_of("Ana", ["kitten", "river", "mountain"], [0, 2, 4]),
            turns_of("Jo", ["chaton", "fleuve", "montagne"], [0, 2, 4]),
        ],
        [turns_of("Ana", TEXTS, range(8)), turns_of("Jo", FRENCH, [1, 3, 5])],
    ],
    ids=["whole", "begun", "of two speakers", "word list", "a few intervals"],
)
def test_a_translation_with_a_participant_of_its_own_is_no_speaker(speech, tmp_path):
    with pytest.raises(SegtrainError, match=r"'Jo'.* cover the same speech.*--tier"):
        read_eaf(tmp_path, *speech)
    assert {one.speaker for one in read(tmp_path, {}, tiers=["Ana"]).utterances} == {"Ana"}


def test_a_translators_tier_is_left_beside_one_that_is_called_a_transcript(tmp_path):
    corpus = read_eaf(tmp_path, turns_of("Jo", FRENCH, range(4)), turns_of("Ana", TEXTS, range(4), "transcription"))
    assert {one.speaker for one in corpus.utterances} == {"Ana"}
    assert "'Jo'" in corpus.guesses[0]


@pytest.mark.parametrize(
    "other",
    [
        turns_of("Ben", FRENCH, [1, 2, 3, 4, 8, 9, 10]),
        turns_of("Ben", ["mhm", "yeah"], range(0, 8, 2)),
        turns_of("Ben", FRENCH, [5.4, 6.4, 7.4, 8.4]),
    ],
    ids=["also talks alone", "a listener", "overlaps"],
)
def test_speakers_who_share_intervals_are_still_read(other, tmp_path):
    corpus = read_eaf(tmp_path, turns_of("Ana", TEXTS, range(8)), other)
    assert (len(corpus.utterances), corpus.guesses) == (8 + len(other[2]), [])
