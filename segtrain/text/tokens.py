"""Compares tokens as they were typed, and tells words from events such as `[laugh]`."""

import re
import unicodedata

from anyascii import anyascii

from segtrain.text.scripts import is_unspaced

_EVENT = re.compile(r"\W*(\[.*\]|<.*>|\{.*\}|【.*】)\W*")
_NOISES = "laugh(s|ing|ter)?|coughs?|sighs?|pause|inaudible|unintelligible|crosstalk|applause|music"
_COMMENT = re.compile(rf"\W*(\(\(.*\)\)|\([^ ]* .*\)|\(({_NOISES})\))\W*", re.IGNORECASE)
_IN_PARENTHESES = re.compile(r"\W*[(（][^()（）]+[)）]\W*")
_TONE_DIGITS = re.compile(r"[a-z]'?[0-9]{1,3}(?![0-9])")
_SYLLABLE = re.compile("[aeiouvy]|^(h?m|h?ng?)[0-9]")


def fold(token: str) -> str:
    """Removes differences of case, Unicode form and the style of apostrophe."""
    lower = unicodedata.normalize("NFD", token).lower()
    return unicodedata.normalize("NFC", lower).replace("’", "'")


def is_event(token: str) -> bool:
    """Whether the token describes a sound and does not spell it, as `[laugh]`, `<unk>` or `(door slams)` do."""
    is_unspaced_comment = _IN_PARENTHESES.fullmatch(token) and is_unspaced(token)
    return bool(_EVENT.fullmatch(token) or _COMMENT.fullmatch(token) or is_unspaced_comment)


def is_comment(token: str) -> bool:
    """Whether the token is an event of several words, or of several characters in a script without spaces."""
    has_several = " " in token or (is_unspaced(token) and sum(map(str.isalpha, token)) > 1)
    return has_several and is_event(token)


def has_tone_digits(token: str) -> bool:
    """Whether the token's digits mark tones, as in `ma3` or `Ni3hao3`. In `mp3`, `CO2` or `4th`, they are said."""
    if token.isalpha() or token.isupper() or not any(map(str.isdigit, token)):
        return False
    latin = anyascii(token).lower()
    return bool(_SYLLABLE.search(latin) and _TONE_DIGITS.search(latin))
