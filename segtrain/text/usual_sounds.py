"""What letters usually sound like, in any script or in IPA, when nothing is known of the language."""

import functools
import unicodedata
from collections.abc import Sequence

from anyascii import anyascii

from segtrain.text.alphabet import LENGTH_MARKS, UNKNOWN
from segtrain.text.phones import VOWELS, Sound, from_ipa, sound_table

# Where spellings mostly differ from IPA. Other Latin letters have their IPA values.
_LETTERS = sound_table(
    "x:ks y:j ä:ɛ å:o ö:ø ő:ø ü:y ű:y ë:ə ă:ə è:ɛ ẹ:ɛ ò:ɔ ọ:ɔ ı:ɨ ư:ɨ ơ:ə ǝ:ə ñ:ɲ ň:ɲ ń:ɲ š:ʃ ş:ʃ ș:ʃ ś:ʃ ṣ:ʃ "
    "ž:ʒ ż:ʒ ź:ʒ č:tʃ ć:tʃ ċ:tʃ ǰ:dʒ ġ:dʒ ț:ts ţ:ts ł:w ß:s þ:θ ğ:ɣ "
    "ы:ɨ ү:y ө:ø ә:æ х:x ј:j љ:l њ:ɲ θ:θ δ:ð γ:ɣ η:i υ:i"
)
_DIGRAPHS = sound_table("sh:ʃ zh:ʒ ch:tʃ dh:d th:t kh:k gh:ɡ bh:b ph:p ny:ɲ ck:k ou:u ου:u ού:u")
_FRONT_VOWELS = ("e", "i", "é", "è", "í", "ì")
_MODIFIER_LETTER = "Lm"  # Such as IPA's stress marks and its raised h.


def usual_sounds(letters: Sequence[str]) -> list[Sound]:
    """The sound of each letter of a word. A digraph's is its first letter's, and so is a double letter's."""
    sounds = list(map(_sound_of, letters))
    for position, (letter, following) in enumerate(zip(letters, [*letters[1:], None])):
        if not sounds[position]:
            continue
        if following and letter + following in _DIGRAPHS:
            sounds[position : position + 2] = _DIGRAPHS[letter + following], ()
        elif letter == "c" and following in _FRONT_VOWELS:
            sounds[position] = ("t", "ʃ")
        elif letter == "n" and following in ("g", "k"):
            sounds[position] = ("ŋ",)
        elif letter == "y" and not (following and VOWELS.intersection(sounds[position + 1])):
            sounds[position] = ("i",)
    return without_repeats(sounds)


def without_repeats(sounds: Sequence[Sound]) -> list[Sound]:
    """Says a phone once where neighbouring letters both have it. Each digit still takes its own time."""
    kept = []
    latest = None
    for sound in sounds:
        kept.append(sound[1:] if sound and sound[0] == latest != UNKNOWN else sound)
        latest = sound[-1] if sound else latest
    return kept


@functools.lru_cache(maxsize=2**12)
def _sound_of(letter: str) -> Sound:
    """A letter may bear marks, or be a multigraph that the settings list."""
    letter = letter.rstrip(LENGTH_MARKS) or letter
    if letter == UNKNOWN:
        return (UNKNOWN,)
    if known := _LETTERS.get(letter) or _DIGRAPHS.get(letter):
        return known
    if sound := from_ipa(letter):
        return sound
    if unicodedata.category(letter[0]) == _MODIFIER_LETTER:
        return ()
    # Romanisations follow English in their consonants.
    latin = [one for one in anyascii(letter).lower().replace("j", "dzh") if one.isalpha()]
    return tuple(phone for sound in usual_sounds(latin) for phone in sound)
