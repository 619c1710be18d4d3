import unicodedata
from collections import Counter

import pytest

from segtrain.base.settings import TextSettings
from segtrain.text.alphabet import UNKNOWN, Alphabet
from segtrain.text.pronunciation import Pronouncer


@pytest.mark.parametrize(
    ("token", "letters"),
    [
        ("Bonjour,", list("bonjour")),
        ("j’arrive", list("jarrive")),
        ("!", []),
        ("42", [UNKNOWN] * 2),
        ("[laugh]", [UNKNOWN]),
        ("&", [UNKNOWN]),
        ("mǎ", ["m", "ǎ"]),
        ("kɔ̃", ["k", "ɔ̃"]),
        ("ka:", ["k", "a:"]),
        ("ʔaʼa", list("ʔaʼa")),
        ("Ёж", ["ё", "ж"]),
        ("हिंदी", list("हिंदी")),
        ("كَتَب", list("كَتَب")),
        ("한", list(unicodedata.normalize("NFD", "한"))),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_letters_and_marks_are_kept(token, letters, form):
    assert Pronouncer(TextSettings()).letters(unicodedata.normalize(form, token)) == tuple(letters)


def test_punctuation_and_units_can_be_set():
    pronouncer = Pronouncer(TextSettings(punctuation=":3", letters="'", units=["ng", "ngw", "ts'"]))
    assert pronouncer.letters("NGWa:3'ngts'") == ("ngw", "a", "'", "ng", "ts'")
    assert pronouncer.key("\"Ts’a'!") == "ts'a'"


def test_a_rare_or_unseen_marked_letter_shares_its_plain_letters_class():
    alphabet = Alphabet.of(Counter({"a": 99, "à": 99, "é": 2, UNKNOWN: 5}), known=["z"], share_rare=True)
    assert alphabet.units == ["z", "a", "e", "à"]
    assert list(map(alphabet.number, ["à", "á", "é", "q", UNKNOWN])) == [3, 1, 2, None, None]
