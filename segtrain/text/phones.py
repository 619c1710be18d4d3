"""The broad phones that one model shares among all languages, and how IPA and ARPAbet fold into them.

Length, stress, tone and secondary articulation are dropped. A diphthong or an affricate becomes two phones.
"""

import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

Sound = tuple[str, ...]
"""Broad phones in a row. A silent letter has none."""


def sound_table(entries: str) -> dict[str, Sound]:
    """Parses a table that is written as `x:ks y:j`."""
    return {symbol: tuple(sound) for symbol, sound in (entry.split(":") for entry in entries.split())}


# Each broad phone comes first in its group, before the IPA letters that it stands for.
_VOWELS = "i ɪᵻ eɘ ɛ æ a ɑɒ ɔ o ʊ u əɵɜɞ ʌɐɤ ɨɯɿʅ yʏʉ øœɶ ɚɝ"
_CONSONANTS = (
    "pʘ bɓʙ tʈǀǃǂǁ dɖɗ kcq ɡgɟɢɠʄ ʔʕʡʻ mɱ nɳ ɲ ŋɴ fɸ vβʋⱱ θ ð sɬ zɮ ʃʂɕ ʒʐʑ ç xχħɧ ɣɰ hɦ ʁʀ r ɾɽ ɹɻ lɫɭʎɺʟ jʝɥ wʍ"
)
_BROAD = {letter: group[0] for group in f"{_VOWELS} {_CONSONANTS}".split() for letter in group}
_LIGATURES = str.maketrans({"ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"})
VOWELS = frozenset(group[0] for group in _VOWELS.split())

_CMUDICT = sound_table(
    "AA:ɑ AE:æ AH:ʌ AH0:ə AO:ɔ AW:aʊ AY:aɪ EH:ɛ ER:ɚ EY:eɪ IH:ɪ IY:i OW:oʊ OY:ɔɪ UH:ʊ UW:u B:b CH:tʃ D:d DH:ð F:f G:ɡ "
    "HH:h JH:dʒ K:k L:l M:m N:n NG:ŋ P:p R:ɹ S:s SH:ʃ T:t TH:θ V:v W:w Y:j Z:z ZH:ʒ"
)
_ARPABET = _CMUDICT | sound_table("AX:ə AXR:ɚ IX:ɪ UX:u DX:ɾ NX:n Q:ʔ HV:h WH:w EL:əl EM:əm EN:ən ENG:ŋ")
_NEAREST_IN_ENGLISH = sound_table("AA:a EH:e OW:o IH:ɨ UW:y ER:ø HH:ʔçx N:ɲ G:ɣ R:ʁrɾ")
_AS_ARPABET = {sound: symbol.rstrip("0") for symbol, sound in _CMUDICT.items()} | {
    (phone,): symbol for symbol, phones in _NEAREST_IN_ENGLISH.items() for phone in phones
}
_STRESS_DIGIT = re.compile("[012]$")
_SEPARATORS = ".‿"
_MARK_CATEGORIES = ("Lm", "Sk", "Mn", "No")  # In Unicode: ˈ and ː, tone letters, diacritics, and raised tone numbers.
_LEAST_READABLE_SHARE = 0.95  # Of a lexicon's phones. X-SAMPA shares its small letters with IPA.


@functools.lru_cache(maxsize=2**12)
def from_ipa(phone: str) -> Sound:
    """Folds an IPA phone, as `ˈaɪ` to (a, ɪ) or `kʰ` to (k,). What is no IPA letter is left out."""
    letters = []
    # The long ɜ is the vowel of "bird", and the short one is nearer to a schwa.
    for character in unicodedata.normalize("NFC", phone).replace("ɜː", "ɚ").translate(_LIGATURES):
        base = character if character in _BROAD else unicodedata.normalize("NFD", character)[0]
        if base in _BROAD:
            letters.append(_BROAD[base])
    return tuple(letter for letter, _ in itertools.groupby(letters))


def from_arpabet(phone: str) -> Sound:
    """Folds a phone of CMUdict or TIMIT, in either case. Any other gives nothing."""
    symbol = phone.upper()
    return _ARPABET.get(symbol) or _ARPABET.get(_STRESS_DIGIT.sub("", symbol), ())


def as_arpabet(phones: Sequence[str]) -> list[tuple[str, Sound]]:
    """Writes broad phones in CMUdict's symbols, each with the phones that it stands for."""
    symbols = []
    position = 0
    while position < len(phones):
        pair = tuple(phones[position : position + 2])
        sound = pair if pair in _AS_ARPABET else pair[:1]
        symbols.append((_AS_ARPABET.get(sound, "?"), sound))
        position += len(sound)
    return symbols


def notation_of(pronunciations: Iterable[str]) -> str | None:
    """`arpabet` or `ipa`, if nearly all of a lexicon's phones are written in that."""
    counts = Counter(phone for pronunciation in pronunciations for phone in pronunciation.split())
    for notation, is_in_it in (("arpabet", from_arpabet), ("ipa", _is_ipa)):
        if sum(count for phone, count in counts.items() if is_in_it(phone)) >= _LEAST_READABLE_SHARE * counts.total():
            return notation
    return None


def is_mark(phone: str) -> bool:
    """Whether it is only a sign of stress, tone, length or syllables, which some lexicons set apart."""
    return all(character in _SEPARATORS or unicodedata.category(character) in _MARK_CATEGORIES for character in phone)


def _is_ipa(phone: str) -> bool:
    has_foreign_sign = any(character.isupper() or character in "@{}\\`" for character in phone)
    return not has_foreign_sign and not phone[0].isdecimal() and bool(from_ipa(phone) or is_mark(phone))
