"""Pronounces a language's words, numbers and abbreviations in IPA, with espeak-ng.

>>> language_for("en").pronunciations('"Hello,')
['h ə l ˈoʊ']
"""

import functools
import re
import threading
import unicodedata
from collections.abc import Iterable, Sequence

from rapidfuzz.distance import Levenshtein

from segtrain.base import limits
from segtrain.text.languages import espeak
from segtrain.text.languages.espeak import Request, Voice
from segtrain.text.languages.numbers import NumberReader, spelt_out
from segtrain.text.languages.phones import phones_of, unstressed
from segtrain.text.languages.tags import UnknownLanguageError, voice_for
from segtrain.text.scripts import is_han, is_unspaced
from segtrain.text.tokens import has_tone_digits

__all__ = ["Language", "UnknownLanguageError", "language_for"]

_SHORT_WORD = 4  # In characters. Longer words seldom have a weak form.
_LONGEST_WORD_BYTES = 150  # The program cuts off a longer one.
_BEFORE_CONSONANT = "t'a"
_BEFORE_VOWEL = "'a"
# The scripts that voices read besides Latin, by the first word of their letters' names in Unicode.
# Thai is left out, since its voice garbles most words.
_SCRIPTS = {
    "ARABIC": "ar fa sd ug ur",
    "ARMENIAN": "hy hyw",
    "BENGALI": "as bn bpy",
    "CHEROKEE": "chr",
    "CJK": "cmn hak yue",
    "CYRILLIC": "ba be bg bs cv kk ky mk nog ru sr tt uk uz",
    "DEVANAGARI": "hi kok mr ne",
    "ETHIOPIC": "am ti",
    "GEORGIAN": "ka",
    "GREEK": "el grc",
    "GUJARATI": "gu",
    "GURMUKHI": "pa",
    "HANGUL": "ko",
    "HEBREW": "he",
    "HIRAGANA": "ja",
    "KANNADA": "kn",
    "KATAKANA": "ja",
    "MALAYALAM": "ml",
    "MYANMAR": "my shn",
    "ORIYA": "or",
    "SINHALA": "si",
    "TAMIL": "ta",
    "TELUGU": "te",
}
_PLAIN_FORMS = str.maketrans("’‘‐‑–−٫٬٪׳", "''----.,%'", "\u00ad\u0640")
_WIDE_FORMS = re.compile("[\ufb00-\uffef]+")
_ENGLISH_WEAK_VOWEL = re.compile(r"(?P<with_r>(ɔː|ɑː|ʊ) ɹ$|ɜː$)|(?<!\S)(æ|a|ʌ|ɒ|ɔː|ɑː|ʊ|uː)(?!\S)")


class Language:
    """Gives the ways to say tokens in one language, and remembers them."""

    def __init__(self, voice: Voice) -> None:
        self._voice = voice
        self._code = voice.tag.split("-")[0]
        self._scripts = {"LATIN", *(script for script, codes in _SCRIPTS.items() if self._code in codes.split())}
        if self._code == "ja":  # Its voice would spell out romaji in English.
            self._scripts.remove("LATIN")
        self._pronunciations: dict[str, list[str]] = {}
        self._number_readings: dict[str, dict[str, str]] = {}
        """For each token with digits: the phones of each way to write it out."""
        self._lock = threading.Lock()

    def prepare(self, tokens: Iterable[str]) -> None:
        """Pronounces all new tokens together, which is far quicker than one at a time."""
        with self._lock:
            wanted = {
                token: self._requests(token) for token in dict.fromkeys(tokens) if token not in self._pronunciations
            }
            requests = list(dict.fromkeys(request for requests in wanted.values() for request in requests))
            printed = dict(zip(requests, espeak.transcribe(self._voice, requests)))
            for token, requests in wanted.items():
                said = [phones for request in requests for phones in self._said(request, printed[request])]
                limit = limits.NUMBER_VARIANTS if _has_digits(token) else limits.VARIANTS
                self._pronunciations[token] = _distinct(said)[:limit]
                if _has_digits(token):
                    readings = ((one.text, phones) for one in requests for phones in self._said(one, printed[one]))
                    self._number_readings[token] = dict(readings)

    def pronunciations(self, token: str) -> list[str]:
        """Lists the ways to say a token as it was typed, the likeliest first, each as phones with spaces between.

        There are none for bare punctuation, or for a script that the voice does not read.
        """
        if token not in self._pronunciations:
            self.prepare([token])
        return list(self._pronunciations[token])

    def number_in_words(self, token: str, heard: Sequence[str]) -> str | None:
        """Writes out a token with digits, in the reading that is nearest to the phones that were heard, if any."""
        self.prepare([token])
        readings = self._number_readings.get(token, {})
        if not heard:
            return next(iter(readings), None)
        return min(readings, key=lambda text: Levenshtein.distance(readings[text].split(), heard), default=None)

    @functools.cached_property
    def _numbers(self) -> NumberReader:
        return NumberReader(self._voice.tag)

    def _requests(self, token: str) -> list[Request]:
        if len(token) > limits.TOKEN_CHARACTERS:
            return []
        word, before_period = _bare(token)
        if not word or not self._can_read(word):
            return []
        if self._code in ("cmn", "hak", "yue") and has_tone_digits(word):
            return [Request(word.lower())]
        if _has_digits(word):
            readings = self._numbers.readings(word, before_period)
            # Japanese numbers are written out in kanji, but the voice can read the digits.
            readable = list(filter(self._can_read, readings)) or ([word] if readings else [])
            return list(map(Request, readable))
        return self._word_requests(word, before_period)

    def _word_requests(self, word: str, before_period: bool) -> list[Request]:
        if "." in word:
            return [Request(word + "." if before_period else word)]
        ordinary = word
        if word.isupper():
            ordinary = (word.replace("I", "ı") if self._code in ("az", "tr") else word).replace("İ", "i").lower()
        requests = [Request(ordinary)]
        if len(word) <= _SHORT_WORD and not is_unspaced(word):
            requests[:0] = [Request(ordinary, _BEFORE_CONSONANT), Request(ordinary, _BEFORE_VOWEL)]
            if before_period:
                requests.append(Request(ordinary + "."))
        if word.isupper() and (numerals := list(filter(self._can_read, self._numbers.roman_readings(word)))):
            # The English voices would say "Roman two".
            requests = list(map(Request, numerals)) + ([] if self._code == "en" else requests)
        return requests + list(map(Request, spelt_out(word)))

    def _can_read(self, text: str) -> bool:
        if not is_unspaced(text) and any(len(word.encode()) > _LONGEST_WORD_BYTES for word in text.split()):
            return False
        letters = {letter for letter in unicodedata.normalize("NFKC", text) if letter.isalpha()}
        scripts = {
            unicodedata.name(letter, "?").split()[0] for letter in letters if unicodedata.category(letter) != "Lm"
        }
        return scripts <= self._scripts

    def _said(self, request: Request, printed: str) -> list[str]:
        phones = phones_of(printed, self._code)
        if not phones or _names_letters(request.text, printed, len(phones)):
            return []
        said = " ".join(phones)
        if self._code == "en" and request.before == _BEFORE_CONSONANT and "ˈ" not in said:
            return [said, *self._english_weak_forms(unstressed(said))]
        return [said]

    def _english_weak_forms(self, phones: str) -> list[str]:
        """The program knows which words lose their stress, but leaves most of them a full vowel."""
        with_r = "ɚ" if self._voice.tag == "en-us" else "ə"
        weak = _ENGLISH_WEAK_VOWEL.sub(lambda vowel: with_r if vowel["with_r"] else "ə", phones)
        return [weak, weak.replace("ə n d", "ə n")]


@functools.cache
def language_for(tag: str) -> Language:
    """Gives the language of a BCP 47 tag, such as `de` or `pt-BR`. Plain `en` is American English."""
    return _language_of(voice_for(tag).file)


@functools.cache
def _language_of(voice_file: str) -> Language:
    return Language(next(voice for voice in espeak.voices() if voice.file == voice_file))


def _has_digits(text: str) -> bool:
    return any(map(str.isdecimal, text))


def _bare(token: str) -> tuple[str, bool]:
    """Strips the punctuation that is not said, and tells whether a period followed the word."""
    text = _WIDE_FORMS.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), token)
    text = unicodedata.normalize("NFC", text).translate(_PLAIN_FORMS)
    text = " ".join("".join(character if espeak.is_sayable(character) else " " for character in text).split())
    word = text.strip(" '-.,:/#=\u200c\u200d")
    before, _, after = text.partition(word) if word else ("", "", "")
    if word[:1].isdecimal() and before in ("-", "."):
        word = ("-" if before == "-" else "0.") + word
    return word, after.startswith(".")


def _names_letters(text: str, printed: str, phone_count: int) -> bool:
    """Whether the voice met a letter that it lacks, and so named the letter or spelt out the word."""
    if text.isascii() or not all(unicodedata.category(character)[0] in "LM" for character in text):
        return False
    letters = unicodedata.normalize("NFD", text)
    if "(en)" in printed and not any(map(str.isascii, letters)):
        return True
    if all(map(is_han, text)):
        return phone_count > 4 * len(text)  # Each is one syllable.
    return len(text) > 2 and not is_unspaced(text) and phone_count > 2 * len(letters) + 2


def _distinct(pronunciations: list[str]) -> list[str]:
    """Keeps the first of those that differ only in stress, between which the audio cannot choose."""
    first: dict[str, str] = {}
    for phones in pronunciations:
        first.setdefault(unstressed(phones), phones)
    return list(first.values())
