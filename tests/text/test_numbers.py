"""Numbers written out in words, which needs no program."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segtrain.base import limits
from segtrain.text.languages.numbers import NumberReader


@pytest.mark.parametrize(
    ("tag", "word", "likeliest", "others"),
    [
        ("en-us", "1984", "nineteen eighty four", ["one nine eight four", "nineteen hundred and eighty four"]),
        ("en-us", "105", "one hundred five", ["a hundred and five", "one oh five", "one zero five"]),
        ("en-us", "4900", "four thousand nine hundred", ["forty nine hundred"]),
        ("en-us", "007", "zero zero seven", ["oh oh seven"]),
        ("en-us", "23rd", "twenty third", []),
        ("en-us", "1990s", "nineteen nineties", []),
        ("en-us", "$1", "one dollar", []),
        ("en-us", "$3.50", "three dollars fifty", ["three dollars and fifty cents", "three fifty"]),
        ("en-us", "1,250", "one thousand two hundred fifty", ["one point two five zero"]),
        ("en-us", "1.250,5", "one thousand two hundred fifty point five", []),
        ("en-us", "10:05", "ten oh five", []),
        ("en-us", "5-10", "five to ten", ["five ten"]),
        ("en-us", "555-1234", "five five five one two three four", []),
        ("en-us", "١٢", "twelve", []),
        ("de", "1.250", "eintausendzweihundertfünfzig", []),
        ("de", "1", "eins", ["eine", "einem"]),
        ("fr-fr", "1er", "premier", []),
        ("fr-fr", "2 000", "deux mille", []),
        ("ru", "22000", "двадцать две тысячи", []),
        ("cs", "2000", "dva tisíce", []),
        ("cmn-latn-pinyin", "2005", "二 零 零 五", ["二千零五"]),
        ("eu", "12", "12", ["1 2"]),
    ],
)
def test_readings(tag, word, likeliest, others):
    readings = NumberReader(tag).readings(word)
    assert readings[0] == likeliest
    assert set(others) <= set(readings)


def test_a_period_suggests_an_ordinal_in_german_but_not_in_english():
    assert "dritten" in NumberReader("de").readings("3", before_period=True)
    assert NumberReader("en-us").readings("3", before_period=True) == ["three"]


def test_roman_numerals():
    assert NumberReader("en-us").roman_readings("XIV") == ["fourteen", "fourteenth", "the fourteenth"]


@pytest.mark.parametrize("tag", ["en-us", "de", "ru", "cmn", "eu"])
def test_any_token_with_digits_gets_a_bounded_list(tag):
    reader = NumberReader(tag)

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(st.text("0123456789.,:-/'$%sA", max_size=20), st.text("0123456789.,:-/'€%sA", max_size=19))
    def check(start, end):
        assert 1 <= len(reader.readings(f"{start}1{end}")) <= limits.NUMBER_VARIANTS

    check()
    assert reader.readings("9" * 400) == []
