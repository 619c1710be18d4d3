"""From IPA, ARPAbet and the letters of any script to the broad phones of a phone model."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segtrain.aligner import builtin
from segtrain.base.settings import Settings
from segtrain.text import phones
from segtrain.text.alphabet import UNKNOWN, shown
from segtrain.text.orthography import LetterSounds, Orthography, applied, context
from segtrain.text.orthography_fitting import fit_orthography
from segtrain.text.phone_pronunciation import PhonePronouncer
from segtrain.text.usual_sounds import usual_sounds

FOR_PHONES = Settings().with_values({"aligner.phones": True})
LETTER_SOUNDS = builtin.model().pronouncer.letter_sounds


def joined(sounds):
    return "|".join(map("".join, sounds))


def said(pronouncer, token):
    return ["".join(map(shown, variant)) for variant in pronouncer.for_text([token]).variants(token)]


@pytest.mark.parametrize(
    ("ipa", "broad"),
    [
        ("ˈaɪ", "aɪ"),
        ("kʰ", "k"),
        ("t͡ɕ", "tʃ"),
        ("ʤ", "dʒ"),
        ("ɑ̃", "ɑ"),
        ("ç", "ç"),
        ("ɜː", "ɚ"),
        ("ee", "e"),
        ("˥", ""),
    ],
)
def test_ipa_folds_into_broad_phones(ipa, broad):
    assert phones.from_ipa(ipa) == tuple(broad)


@pytest.mark.parametrize(("symbol", "broad"), [("AH0", "ə"), ("AH1", "ʌ"), ("ch", "tʃ"), ("DX", "ɾ"), ("XX", "")])
def test_arpabet_folds_into_broad_phones(symbol, broad):
    assert phones.from_arpabet(symbol) == tuple(broad)


def test_broad_phones_are_written_in_arpabet():
    assert [symbol for symbol, _ in phones.as_arpabet([*"tʃaɪtxa", UNKNOWN])] == ["CH", "AY", "T", "HH", "AA", "?"]


@pytest.mark.parametrize(
    ("pronunciation", "notation"),
    [
        ("HH AH0 L OW1", "arpabet"),
        ("hh ax l ow", "arpabet"),
        ("h ə l ˈoʊ", "ipa"),
        ("ˈ m a ˧˥ . m a ⁵⁵", "ipa"),
        ("h @ l @U", None),
        ("п р и в е т", None),
        ("12 7 31", None),
    ],
)
def test_a_lexicons_notation_is_recognised(pronunciation, notation):
    assert phones.notation_of([pronunciation]) == notation


def test_a_mark_that_a_lexicon_sets_apart_takes_no_time():
    pronouncer = PhonePronouncer(FOR_PHONES, {"mama": ["ˈ m a ˧˥ . m a"]}, LetterSounds())
    assert said(pronouncer, "mama") == ["mama"]


@pytest.mark.parametrize(
    ("word", "sounds"),
    [
        ("shell", "ʃ||e|l|"),
        ("cinco", "tʃ|i|n|k|o"),
        ("yanky", "j|a|ŋ|k|i"),
        ("žäx", "ʒ|ɛ|ks"),
        ("ˈʃʰɔ", "|ʃ||ɔ"),
        ("щука", "ʃtʃ|u|k|a"),
        ("моја", "m|o|j|a"),
        ("μου", "m|u|"),
        ("ჯამი", "dʒ|a|m|i"),
    ],
)
def test_letters_have_their_usual_sounds(word, sounds):
    assert joined(usual_sounds(tuple(word))) == sounds


def test_each_digit_takes_its_own_time():
    assert usual_sounds([UNKNOWN, UNKNOWN]) == [(UNKNOWN,), (UNKNOWN,)]


def test_the_widest_rule_counts_and_a_learnt_one_outranks_them_all():
    assert context("the", 0, (1, 2)) == " [t]he"
    rules = {"[c]": "k", "[c]e": "s", "c[e] ": ""}
    assert joined(applied(rules, "cace", usual_sounds("cace"))) == "k|a|s|"
    assert joined(LetterSounds(learnt={"[c]": "θ"}).read("cace", Orthography(rules, {}))) == "θ|a|θ|"


def fitted(pronunciations):
    by_letters = {tuple(word): tuple(sound) for word, sound in pronunciations.items()}
    return fit_orthography(Counter(by_letters.keys()), by_letters)


def test_an_orthography_reads_new_words_and_is_recognised_by_their_letters():
    german = fitted({"wal": "val", "wo": "vo", "wir": "vir", "zal": "tsal", "zu": "tsu", "zum": "tsum"})
    french = fitted({"lame": "lam", "rame": "ram", "dune": "dun", "lune": "lun"})
    sounds = LetterSounds({"de": german, "fr": french})
    assert joined(sounds.read("zwo", german)) == "ts|v|o"
    assert joined(sounds.read("dame", french)) == "d|a|m|"
    assert sounds.nearest(["dame", "rune"]) is french
    assert sounds.nearest(["wum"]) is german
    assert sounds.nearest(["вода"]) is None


def test_one_rare_word_makes_no_rule():
    assert fitted({"wal": "val", "lama": "lama"}).rules == {}


def test_running_speech_may_drop_a_last_stop_unless_the_model_is_new():
    assert said(PhonePronouncer(FOR_PHONES, None, LetterSounds()), "last") == ["last", "las"]
    new = PhonePronouncer(FOR_PHONES.with_values({"aligner.from_scratch": True}), None, LetterSounds())
    assert said(new.for_training(), "last") == ["last"]


SCRIPTS = [
    (0x20, 0x7E),
    (0xC0, 0x36F),
    (0x370, 0x6FF),
    (0x900, 0x13FF),
    (0x3040, 0x30FF),
    (0x4E00, 0xD7A3),
    (0, 0x1FFFF),
]
TOKENS = st.one_of(
    *(
        st.text(st.characters(min_codepoint=first, max_codepoint=last), min_size=1, max_size=8)
        for first, last in SCRIPTS
    )
)


@pytest.mark.parametrize("lexicon", [None, {"a": ["EY1"]}, {"a": ["ˈeɪ"]}], ids=["letters", "ARPAbet", "IPA"])
@settings(max_examples=300)
@given(token=TOKENS)
def test_any_word_has_a_variant_and_its_labels_cover_its_units(lexicon, token):
    pronouncer = PhonePronouncer(FOR_PHONES, lexicon, LETTER_SOUNDS).for_text([token])
    if not pronouncer.is_word(token):
        return
    variants = pronouncer.variants(token)
    assert variants
    for variant in variants:
        labels = pronouncer.labels(token, variant)
        assert sum(count for _, count in labels) == len(variant) > 0
        assert all(label for label, _ in labels)
