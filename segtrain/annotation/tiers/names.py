"""What a tier's name hints at. Its labels and its place among the other tiers have to bear that out."""

import enum
import re
from collections.abc import Iterable, Sequence

from segtrain.base.records import Tier

DISPLACED = " (original)"
"""Added to the name of a user's tier when ours takes that name."""


class Hint(enum.Enum):
    """The values are what a tier of that kind is called when it is left."""

    TRANSLATION = "translation"
    NOTES = "notes"
    EVENTS = "gestures or events"
    UNITS = "parts of words"
    CODES = "marks"
    """Names that may also be a person's name or initials."""
    WORDS = "words"
    TEXT = "transcript"
    NONE = ""

    @property
    def is_against_speech(self) -> bool:
        return self not in (Hint.WORDS, Hint.TEXT, Hint.NONE)


# Praat's, Toolbox's, FLEx's, DoReCo's and MAUS's customs. The first that fits is taken, as `word-gls` is a gloss.
_KEYWORDS = {
    Hint.TRANSLATION: "translations?|transl|traduction|traducci[oó]n|traduzione|tradução|übersetzung|gloss(es)?|gls",
    Hint.NOTES: (
        "notes?|notas?|notiz(en)?|[ck]omm?ent(s|ar(e|ios?|i)?|ários?|aires?|[oi])?|remarks?|remarques?|(an|be)merkung(en)?"
        "|observa(tions?|ci[oó]n(es)?|ções)|osservazioni|misc|title"
    ),
    Hint.EVENTS: "gestures?|gaze|events?|noises?|silences|vad",
    Hint.UNITS: "phone(me)?s?|phonetic|phn|ipa|letters?|syllables?|sylls?|morph(eme)?s?|vowels?|consonants?",
    Hint.CODES: "tones?|breaks|accents?|stress|ref|id|segnum|pos|ps|ft[a-z]?|fte?n|lit|gl|ge|nt|mb|ph|mau|kan|vot",
    Hint.WORDS: "words?|wrd|wd",
    Hint.TEXT: "tx|txt|text|transcripts?|transcriptions?|orth|ortho|orthography|utterances?|sentences?",
}
_PATTERNS = {hint: re.compile(keywords, re.IGNORECASE) for hint, keywords in _KEYWORDS.items()}
_PART = re.compile(r"[^\W\d_]+")
_SPEAKER_FIRST = re.compile(r"(?P<speaker>.+) - (?P<kind>.+)", re.DOTALL)
_SPEAKER_LAST = re.compile(r"(?P<kind>[^@]+)@(?P<speaker>.+)", re.DOTALL)
# Fewer than hint at parts of words, since syllables and morphemes are not units.
_UNIT_TIER = re.compile("phone(me)?s?|phonetic|phn|ph|ipa|mau|letters?", re.IGNORECASE)
_MAUS_WORDS = ("ort-mau", "ort")
_SEPARATORS = " -_@.:"
_NUMBERING = re.compile(r"\d+|(?<![^\W\d_])[^\W\d_](?![^\W\d_])")


def hint_in(name: str) -> Hint:
    """The speaker's part of `Tone - words` or `tx@Ref` does not count."""
    match = _SPEAKER_FIRST.fullmatch(name) or _SPEAKER_LAST.fullmatch(name)
    if match and (hint := _hint_in_parts(match["kind"])) is not Hint.NONE:
        return hint
    if match and match.re is _SPEAKER_LAST:
        return Hint.NONE
    return _hint_in_parts(name)


def _hint_in_parts(name: str) -> Hint:
    if name.strip().lower() in _MAUS_WORDS or name.lower().endswith("ort-mau"):
        return Hint.WORDS
    parts = _PART.findall(name)
    for hint, pattern in _PATTERNS.items():
        if any(map(pattern.fullmatch, parts)):
            return hint
    return Hint.NONE


def hint_of(tier: Tier) -> Hint:
    if tier.name == tier.participant:
        return Hint.NONE
    hint = hint_in(tier.name)
    # Top-level tiers mostly share one type, which then says nothing about each.
    if hint is Hint.NONE and tier.parent:
        return hint_in(tier.linguistic_type.removesuffix("T"))
    return hint


def stated_speaker(name: str) -> str:
    """As in `Ana - words`, which segtrain and the Montreal Forced Aligner write, or `wd@Ana`."""
    match = _SPEAKER_FIRST.fullmatch(name) or _SPEAKER_LAST.fullmatch(name)
    if match and _hint_in_parts(match["kind"]) is Hint.WORDS:
        return match["speaker"]
    return ""


def speaker_of_unit_tier(name: str) -> str | None:
    """`Ana` for `Ana - phones` or `ph@Ana`, and empty for `phones`. None unless it names letters or phones."""
    match = _SPEAKER_FIRST.fullmatch(name) or _SPEAKER_LAST.fullmatch(name)
    kind = match["kind"] if match else name
    if not _UNIT_TIER.fullmatch(kind.strip()):
        return None
    return match["speaker"] if match else ""


def without_word_keyword(name: str) -> str:
    """`Ana` for `Ana_words`."""
    rest = _PART.sub(lambda part: "" if _PATTERNS[Hint.WORDS].fullmatch(part.group()) else part.group(), name)
    return rest.strip(_SEPARATORS)


def are_of_one_series(first: str, second: str) -> bool:
    """As `Speaker 1` and `Speaker 2` are, or `A` and `B`."""
    return _NUMBERING.sub("#", first) == _NUMBERING.sub("#", second)


def in_tier_order(speakers: Iterable[str], tiers: Sequence[Tier]) -> list[str]:
    """The speakers in the order of their first tiers. Those without one follow, in the order given."""
    positions: dict[str, int] = {}
    for position, tier in enumerate(tiers):
        for name in (tier.participant, tier.name, stated_speaker(tier.name), without_word_keyword(tier.name)):
            positions.setdefault(name, position)
    return sorted(speakers, key=lambda speaker: positions.get(speaker, len(tiers)))
