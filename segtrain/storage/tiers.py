"""Tells the words, the utterances and the rest apart among the tiers of a TextGrid or ELAN file."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.storage.files import read_text
from segtrain.storage.formats.elan import parse_elan
from segtrain.storage.formats.textgrid import parse_textgrid

SUFFIXES = (".textgrid", ".eaf")
DISPLACED = " (original)"
"""Added to the name of a user's tier when ours takes that name."""

_WORDS = re.compile(r"(.*[\W_])?(words?|wrd|ort-mau)([@_ -].*)?", re.IGNORECASE)
_NOT_SPEECH = re.compile(
    r"(.*[\W_])?(phone(me)?s?|phn|letters?|syllables?|tones?|notes?|comments?|translations?|gloss(es)?|ft|mau|ref)"
    r"([@_ -].*)?",
    re.IGNORECASE,
)
_TRANSCRIPT = re.compile(r"(.*[\W_])?(tx|transcription)([@_ -].*)?", re.IGNORECASE)
_PAUSES = {"", "sil", "sp", "<sil>", "<eps>", "<p:>", "h#"}


def read_tiers(path: Path, encoding: str) -> list[Tier]:
    parse = parse_elan if path.suffix.lower() == ".eaf" else parse_textgrid
    return parse(read_text(path, limits.ANNOTATION_BYTES, encoding), str(path))


def spoken(tier: Tier) -> list[Span]:
    spans = (Span(" ".join(span.label.split()), span.start, span.end) for span in tier.spans)
    return sorted((span for span in spans if span.label not in _PAUSES), key=lambda span: span.start)


def classify(tiers: Sequence[Tier], chosen: Sequence[str], path: Path) -> tuple[list[Tier], list[Tier]]:
    """The word tiers and the utterance tiers, with their spoken spans only."""
    filled = [Tier(tier.name, spoken(tier), dependent=tier.dependent) for tier in tiers if not tier.points]
    names = ", ".join(repr(tier.name) for tier in filled) or "none"
    filled = [tier for tier in filled if tier.spans]
    if chosen:
        wanted = {name.casefold() for name in chosen}
        filled = [tier for tier in filled if tier.name.strip().casefold() in wanted]
        if not filled:
            raise SegtrainError(f"{path}: no tier named {' or '.join(chosen)} has text; its tiers are {names}")
    else:
        filled = [tier for tier in filled if not tier.name.endswith(DISPLACED) and not _NOT_SPEECH.fullmatch(tier.name)]
    named = [tier for tier in filled if _WORDS.fullmatch(tier.name) and _single_words(tier)]
    others = [
        tier
        for tier in filled
        if tier not in named and (chosen or not tier.dependent or _TRANSCRIPT.fullmatch(tier.name))
    ]
    words = [tier for tier in named if chosen or not tier.dependent]
    words = words or [tier for tier in others if _single_words(tier) and _runs_on(tier)]
    utterances = [tier for tier in others if not (_single_words(tier) and (words or _runs_on(tier)))]
    for first, second in itertools.chain(itertools.combinations(words, 2), itertools.combinations(utterances, 2)):
        if not chosen and _overlap(first, second) > 0.8:
            both = f"the tiers {first.name!r} and {second.name!r} cover the same speech"
            raise SegtrainError(f"{path}: {both}; name the one with the transcript, with --tier")
    return words, utterances


def read_word_times(path: Path, chosen: Sequence[str], encoding: str) -> list[Span]:
    words, utterances = classify(read_tiers(path, encoding), chosen, path)
    words = words or [tier for tier in utterances if _single_words(tier)]
    if not words:
        raise SegtrainError(f"{path}: it has no tier of single words; call it `words`, or name it with --tier")
    return sorted((span for tier in words for span in tier.spans), key=lambda span: span.start)


def _single_words(tier: Tier) -> bool:
    return sum(" " in span.label for span in tier.spans) <= len(tier.spans) // 10


def _runs_on(tier: Tier) -> bool:
    """Words in speech touch each other, where the items of a word list stand apart."""
    touching = sum(right.start - left.end < 0.02 for left, right in itertools.pairwise(tier.spans))
    return touching > 0 and touching >= len(tier.spans) / 4


def _overlap(first: Tier, second: Tier) -> float:
    """The share of the fuller tier's time that the other also covers."""
    sizes = [sum(span.end - span.start for span in tier.spans) for tier in (first, second)]
    shared, reached = 0.0, float("-inf")
    for span in sorted([*first.spans, *second.spans], key=lambda span: span.start):
        shared += max(0, min(reached, span.end) - span.start)
        reached = max(reached, span.end)
    return shared / max(*sizes, 1e-9)
