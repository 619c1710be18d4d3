"""What a tier's name says about its content and its speaker."""

import enum
import re
from collections.abc import Iterable, Sequence

from segtrain.annotation.elan import TYPE_PREFIX
from segtrain.base.records import Tier

DISPLACED = " (original)"
"""Added to the name of a user's tier when ours takes that name."""
HIT_TIER = "confirmed hits"
"""The name and the kind of the tiers to which a search is exported."""


class Kind(enum.Enum):
    """What a tier is named for. The value is the reason that is shown when such a tier is left."""

    TRANSLATION = "translation"
    NOTES = "notes"
    EVENTS = "gestures or events"
    UNITS = "parts of words"
    CODES = "marks"
    """Short names such as `Tone` or `FT`, which may also be a person's."""
    WORDS = "words"
    TRANSCRIPT = "transcript"
    UNKNOWN = ""


NOT_SPEECH = (Kind.TRANSLATION, Kind.NOTES, Kind.EVENTS, Kind.UNITS)

# Praat's, Toolbox's, FLEx's, DoReCo's and MAUS's customs. The first that fits is taken, as `word-gls` is a gloss.
_KEYWORDS = {
    Kind.TRANSLATION: "translations?|transl|traduction|traducci[oó]n|traduzione|tradução|übersetzung|gloss(es)?|gls",
    Kind.NOTES: (
        "notes?|notas?|notiz(en)?|[ck]omm?ent(s|ar(e|ios?|i)?|ários?|aires?|[oi])?|remarks?|remarques?|(an|be)merkung(en)?"
        "|observa(tions?|ci[oó]n(es)?|ções)|osservazioni|misc|title"
    ),
    Kind.EVENTS: "gestures?|gaze|events?|noises?|silences|vad",
    Kind.UNITS: "phone(me)?s?|phonetic|phn|ipa|letters?|syllables?|sylls?|morph(eme)?s?|vowels?|consonants?",
    Kind.CODES: "tones?|breaks|accents?|stress|ref|id|segnum|pos|ps|ft[a-z]?|fte?n|lit|gl|ge|nt|mb|ph|mau|kan|vot",
    Kind.WORDS: "words?|wrd|wd",
    Kind.TRANSCRIPT: "tx|txt|text|transcripts?|transcriptions?|orth|ortho|orthography|utterances?|sentences?",
}
_MAUS_WORDS = re.compile(r"\s*ort\s*|.*ort-mau", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d_]+")
_WORD_KEYWORD = re.compile(rf"(?<![^\W\d_])({_KEYWORDS[Kind.WORDS]})(?![^\W\d_])", re.IGNORECASE)
_WITH_SPEAKER = re.compile(r"(?P<speaker>.+) - (?P<content>.+)", re.DOTALL)


def split_name(name: str) -> tuple[str, str]:
    """The content and the speaker of `Ana - words` or `wd@Ana`. Any other name is all content."""
    if match := _WITH_SPEAKER.fullmatch(name):
        return match["content"], match["speaker"]
    content, _, speaker = name.partition("@")
    return content, speaker


def kind_named(name: str) -> Kind:
    if _MAUS_WORDS.fullmatch(name):
        return Kind.WORDS
    content, _speaker = split_name(name)
    for text in (content, name.partition("@")[0]):  # Some programs write `words - Ana`.
        for kind, keywords in _KEYWORDS.items():
            if any(re.fullmatch(keywords, word, re.IGNORECASE) for word in _LETTERS.findall(text)):
                return kind
    return Kind.UNKNOWN


def kind_of(tier: Tier) -> Kind:
    """What a tier is named for, or else its linguistic type. Top-level tiers mostly share a type that says nothing."""
    if tier.name == tier.participant:
        return Kind.UNKNOWN
    kind = kind_named(tier.name)
    return kind_named(tier.linguistic_type.removesuffix("T")) if kind is Kind.UNKNOWN and tier.parent else kind


def is_hit_tier(tier: Tier) -> bool:
    """Whether a search was exported to it. Its type outlasts a new name, and its name a conversion to a TextGrid."""
    return tier.linguistic_type.startswith(TYPE_PREFIX + HIT_TIER) or HIT_TIER in tier.name


def speaker_of_word_tier(name: str) -> str:
    """The speaker in a word tier's name: `Ana` for `Ana - words` or `wd@Ana`, and empty for any other name."""
    content, speaker = split_name(name)
    return speaker if kind_named(content) is Kind.WORDS else ""


def without_word_keyword(name: str) -> str:
    """The rest of a word tier's name: `Ana` for `Ana_words`."""
    return _WORD_KEYWORD.sub("", name).strip(" -_@.:")


def in_tier_order(speakers: Iterable[str], tiers: Sequence[Tier]) -> list[str]:
    """The speakers in the order of their first tiers. Those without one follow, in the order given."""
    positions: dict[str, int] = {}
    for position, tier in enumerate(tiers):
        for name in (tier.participant, tier.name, speaker_of_word_tier(tier.name), without_word_keyword(tier.name)):
            positions.setdefault(name, position)
    return sorted(speakers, key=lambda speaker: positions.get(speaker, len(tiers)))
