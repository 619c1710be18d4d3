"""Handles scripts without spaces, and scripts with a character for each syllable or word."""

import functools
import re
import unicodedata
from collections.abc import Mapping

from anyascii import anyascii

_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u3096\u309d\u309e\u30a1-\u30fa\u30fc-\u30fe\uff66-\uff9f"
_YI = "\ua000-\ua48c"
# Thai, Lao, Burmese, Khmer, the Tai scripts, Balinese and Javanese, without their digits and punctuation.
_ABUGIDAS = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u0edc-\u0edf\u1000-\u103f\u1050-\u108f\u1780-\u17d3"
    "\u1950-\u19c9\u1a20-\u1a7c\u1b00-\u1b4c\ua980-\ua9c0\uaa80-\uaac2"
)
_UNSPACED = re.compile(f"[{_HAN}{_KANA}{_YI}{_ABUGIDAS}]")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_KANA_CHARACTER = re.compile(f"[{_KANA}]")
_LEAST_KANA_SHARE = 0.05  # Even a Japanese heading has more. A Chinese text may quote a few.
# Ethiopic, Cherokee, Canadian syllabics and Vai are written with spaces.
_SYLLABIC = re.compile(f"[{_HAN}{_KANA}{_YI}\u1200-\u135a\u13a0-\u13fd\uab70-\uabbf\u1401-\u166c\ua500-\ua60b]+")

_JOINS_PREVIOUS = set("ぁぃぅぇぉゃゅょっァィゥェォャュョッーｰﾞﾟะาำๅະາຳ:ːˑ")
_JOINS_NEXT = set("เแโใไເແໂໃໄ\u1039\u17d2\u1a60")  # Vowels that are written first, and signs that stack consonants.
_KILLS_VOWEL = set("\u103a\u0e4c")  # Such a consonant closes the syllable before it.
OPENING_CATEGORIES = ("Ps", "Pi")  # Of brackets and quotation marks.


def is_unspaced(text: str) -> bool:
    """Whether any of the text is in a script that has no spaces."""
    return bool(_UNSPACED.search(text))


def is_han(unit: str) -> bool:
    """Whether the unit is a Chinese character, which Japanese calls a kanji."""
    return bool(_HAN_CHARACTER.match(unit))


def count_han(characters: Mapping[str, int]) -> int:
    return sum(count for character, count in characters.items() if is_han(character))


def is_japanese(characters: Mapping[str, int]) -> bool:
    """Whether a text has kana among its Chinese characters. `characters` says how often each occurs in it."""
    kana_count = sum(count for character, count in characters.items() if _KANA_CHARACTER.match(character))
    return kana_count > _LEAST_KANA_SHARE * (kana_count + count_han(characters))


def clusters(token: str, any_script: bool = False) -> list[str]:
    """Splits a token of an unspaced script into characters, each with its marks and the punctuation beside it.

    Joined, they give the token again. A number is not split, nor is a word in a spaced script unless `any_script` is
    set.
    """
    found: list[str] = []
    waits_for_letter = False
    in_spaced_word = False
    for character, following in zip(token, token[1:] + " "):
        category = unicodedata.category(character)
        is_base = category[0] in "LN" and character not in _JOINS_PREVIOUS and following not in _KILLS_VOWEL
        stands_alone = is_unspaced(character) or (any_script and category[0] == "L")
        goes_on = waits_for_letter or (in_spaced_word and not stands_alone)
        if not found or (is_base and not goes_on) or (category in OPENING_CATEGORIES and not waits_for_letter):
            found.append("")
        found[-1] += character
        if is_base:
            in_spaced_word = not stands_alone
        elif category[0] == "P" and not (character.isascii() and following.isascii()):
            in_spaced_word = False
        has_no_letter = not any(map(str.isalnum, found[-1][:8]))
        waits_for_letter = character in _JOINS_NEXT or has_no_letter
    return found


@functools.lru_cache(maxsize=2**14)
def romanised(unit: str) -> tuple[str, ...]:
    """Spells a character that stands for a syllable or a word in Latin letters. Any other unit stays as it is.

    Chinese characters get their commonest reading in Mandarin.
    """
    letters = tuple(filter(str.isalpha, anyascii(unit).lower())) if _SYLLABIC.fullmatch(unit) else ()
    return letters or (unit,)
