"""Turns what espeak-ng prints into IPA phones. Where a voice has no IPA for a phoneme, it prints its own symbol."""

import functools
import itertools
import re
import unicodedata

STRESS_MARKS = "ˈˌ"

_VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏ"
_LANGUAGE_SWITCH = re.compile(r"\([^)]*\)")
# The digits are the program's own numbers for contours, not the language's tones. It prints a 3 as ɜ.
_TONE = re.compile(r"\d|(?<=.)ɜ$")
_SYMBOLS = str.maketrans(
    "ABCDEGHIJLMNOQRSTUVWXYZg?@&:[^;~εᵻᵿ",
    "ɑβçðɛɣħɪɟɫɱŋɔɣrʃθʊʌœχøʒɡʔəæː̪ʲʲ̃ɛɨʉ",
    "ᵝ\u0361\u035c",
)
_LIGATURES = {"ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"}
_REPAIRS = {"ts.": "ʈʂ", "s.": "ʂ", "z.": "ʐ", "r.": "ɽ", "nɡ": "ŋ", 'u"': "ʉ", "ɪ^": "ʲ", **_LIGATURES}
_REPAIRS_BY_LANGUAGE = {
    "cmn": {"i.": "ɨ", "i̪": "ɨ", "ər": "ɚ", "o-": "ɤ", "yu": "y", "yi": "y"},
    "de": {"??": "ʊɐ"},
    "ky": {"oe": "ø"},
    "ru": {"ɭ": "l"},
    "sv": {"sx": "ɧ"},
    "yue": {"oe": "œ", "eo": "ɵ", "yu": "y"},
}
_SOUND = re.compile(r"([^\u02b0-\u036f])[\u02b0-\u036f]*")


def phones_of(printed: str, language: str) -> list[str]:
    """Splits the program's output into phones: `h_ə_l_ˈoʊ` gives h, ə, l and ˈoʊ."""
    phones: list[str] = []
    stress = ""
    for phoneme in _LANGUAGE_SWITCH.sub("_", printed).replace("_", " ").split():
        if phoneme[0] in STRESS_MARKS:
            stress = phoneme[0]
        for phone in _phones_of_phoneme(phoneme, language):
            if not _SOUND.match(phone):
                if phones and phone not in phones[-1]:
                    phones[-1] += phone
            elif is_vowel(phone) or "\u0329" in phone:
                phones.append(stress + phone)
                stress = ""
            elif phone != "ɹ" or phones[-1:] != ["ɹ"]:  # A linking r follows even a vowel that has its own.
                phones.append(phone)
    return [unicodedata.normalize("NFC", phone) for phone in phones]


def unstressed(phones: str) -> str:
    return re.sub(f"[{STRESS_MARKS}]", "", phones)


def is_vowel(phone: str) -> bool:
    return unicodedata.normalize("NFD", phone)[0] in _VOWELS


@functools.cache
def _phones_of_phoneme(phoneme: str, language: str) -> tuple[str, ...]:
    """Gives a phoneme's phones, or a bare modifier. The program takes some sequences, such as əl, for one phoneme."""
    phoneme = _TONE.sub("", unstressed(phoneme))
    for printed, meant in (_REPAIRS_BY_LANGUAGE.get(language, {}) | _REPAIRS).items():
        phoneme = phoneme.replace(printed, meant)
    phoneme = unicodedata.normalize("NFD", phoneme.replace("??", "").translate(_SYMBOLS))
    phoneme = "".join(symbol for symbol in phoneme if unicodedata.category(symbol) in ("Ll", "Lm", "Lo", "Mn"))
    phoneme = re.sub(f"(?<=[^{_VOWELS}ː])h$", "ʰ", phoneme)
    sounds = [match[0] for match in _SOUND.finditer(phoneme)]
    if not sounds:
        return (phoneme,) if phoneme else ()
    return tuple(_with_length_mark("".join(run)) for _, run in itertools.groupby(sounds, is_vowel))


def _with_length_mark(phone: str) -> str:
    """Writes a doubled sound as a long one, and a doubled modifier once."""
    phone = re.sub(r"^(.+)\1$", r"\1ː", phone)
    return re.sub(r"([ːʲ])\1+", r"\1", phone)
