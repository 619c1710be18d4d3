"""Tells the words, the utterances and the rest apart among the tiers of a TextGrid or ELAN file."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.storage.files import read_text
from segtrain.storage.formats.elan import parse_elan
from segtrain.storage.formats.textgrid import parse_textgrid

SUFFIXES = (".textgrid", ".eaf")
DISPLACED = " (original)"
"""Added to the name of a user's tier when ours takes that name."""


def _tier_name_pattern(keywords: str) -> re.Pattern[str]:
    """A keyword alone or set off from the rest of the name, as in `Ana - words` and `tx@Ana`."""
    return re.compile(rf"(.*[\W_])?({keywords})([@_ -].*)?", re.IGNORECASE)


_WORDS_NAME = _tier_name_pattern("words?|wrd|ort-mau")
_TRANSCRIPT_NAME = _tier_name_pattern("tx|transcription")
_NOT_SPEECH_NAME = _tier_name_pattern(
    "phone(me)?s?|phn|letters?|syllables?|tones?|notes?|comments?|translations?|gloss(es)?|ft|mau|ref"
)
_PAUSES = {"", "sil", "sp", "<sil>", "<eps>", "<p:>", "h#"}
_TOUCHING_SECONDS = 0.02
_MAX_OVERLAP = 0.8  # Two tiers that share more of their time are one speech written twice, and not two speakers.


class SpeechTiers(NamedTuple):
    """With their spoken spans only."""

    words: list[Tier]
    utterances: list[Tier]


def read_tiers(path: Path, encoding: str) -> list[Tier]:
    text = read_text(path, limits.ANNOTATION_BYTES, encoding)
    if path.suffix.lower() == ".eaf":
        return parse_elan(text, str(path))
    return parse_textgrid(text, str(path))


def spoken(tier: Tier) -> list[Span]:
    """The spans that are not pauses, in the order of time, with single spaces in their labels."""
    spans = []
    for span in tier.spans:
        label = " ".join(span.label.split())
        if label not in _PAUSES:
            spans.append(Span(label, span.start, span.end))
    return sorted(spans, key=lambda span: span.start)


def spans_in_order(tiers: Sequence[Tier]) -> list[Span]:
    """The spans of all the tiers, by their start."""
    spans = itertools.chain.from_iterable(tier.spans for tier in tiers)
    return sorted(spans, key=lambda span: span.start)


def classify(tiers: Sequence[Tier], chosen: Sequence[str], path: Path) -> SpeechTiers:
    """`chosen` holds the names given with --tier. Without any, the tiers' names and contents decide."""
    interval_tiers = [Tier(tier.name, spoken(tier), dependent=tier.dependent) for tier in tiers if not tier.points]
    if chosen:
        return _classify_chosen(interval_tiers, chosen, path)
    speech = _classify_unchosen(interval_tiers)
    _refuse_same_speech(speech.words, path)
    _refuse_same_speech(speech.utterances, path)
    return speech


def _classify_chosen(tiers: list[Tier], chosen: Sequence[str], path: Path) -> SpeechTiers:
    wanted = {name.casefold() for name in chosen}
    candidates = [tier for tier in tiers if tier.spans and tier.name.strip().casefold() in wanted]
    if not candidates:
        names = ", ".join(repr(tier.name) for tier in tiers) or "none"
        raise SegtrainError(f"{path}: no tier named {' or '.join(chosen)} has text; its tiers are {names}")
    named_word_tiers = [tier for tier in candidates if _is_named_word_tier(tier)]
    others = [tier for tier in candidates if not _is_named_word_tier(tier)]
    return _classify_by_content(named_word_tiers, others)


def _classify_unchosen(tiers: list[Tier]) -> SpeechTiers:
    named_word_tiers = []
    others = []
    for tier in tiers:
        if not tier.spans or tier.name.endswith(DISPLACED) or _NOT_SPEECH_NAME.fullmatch(tier.name):
            continue
        if _is_named_word_tier(tier):
            # A dependent tier has only its parent's times, which are not the words'.
            if not tier.dependent:
                named_word_tiers.append(tier)
        elif not tier.dependent or _TRANSCRIPT_NAME.fullmatch(tier.name):
            others.append(tier)
    return _classify_by_content(named_word_tiers, others)


def _classify_by_content(named_word_tiers: list[Tier], others: list[Tier]) -> SpeechTiers:
    """Where no tier is named for words, those of single words that run on are the word tiers."""
    word_tiers = named_word_tiers
    if not word_tiers:
        word_tiers = [tier for tier in others if _has_single_words(tier) and _runs_on(tier)]
    if not word_tiers:
        return SpeechTiers(words=[], utterances=others)
    utterance_tiers = [tier for tier in others if not _has_single_words(tier)]
    return SpeechTiers(word_tiers, utterance_tiers)


def _refuse_same_speech(tiers: list[Tier], path: Path) -> None:
    for first, second in itertools.combinations(tiers, 2):
        if _overlap(first, second) > _MAX_OVERLAP:
            cause = f"the tiers {first.name!r} and {second.name!r} cover the same speech"
            raise SegtrainError(f"{path}: {cause}; name the one with the transcript, with --tier")


def read_word_times(path: Path, chosen: Sequence[str], encoding: str) -> list[Span]:
    speech = classify(read_tiers(path, encoding), chosen, path)
    word_tiers = speech.words or [tier for tier in speech.utterances if _has_single_words(tier)]
    if not word_tiers:
        raise SegtrainError(f"{path}: it has no tier of single words; call it `words`, or name it with --tier")
    return spans_in_order(word_tiers)


def _is_named_word_tier(tier: Tier) -> bool:
    return bool(_WORDS_NAME.fullmatch(tier.name)) and _has_single_words(tier)


def _has_single_words(tier: Tier) -> bool:
    """One label in ten may hold several words."""
    phrases = sum(1 for span in tier.spans if " " in span.label)
    return phrases <= len(tier.spans) // 10


def _runs_on(tier: Tier) -> bool:
    """Words in speech touch each other, where the items of a word list stand apart."""
    gaps = (right.start - left.end for left, right in itertools.pairwise(tier.spans))
    touching = sum(1 for gap in gaps if gap < _TOUCHING_SECONDS)
    return touching > 0 and touching >= len(tier.spans) / 4


def _overlap(first: Tier, second: Tier) -> float:
    """The share of the fuller tier's time that the other also covers."""
    shared_seconds = 0.0
    covered_until = float("-inf")
    for span in spans_in_order([first, second]):
        shared_seconds += max(0, min(covered_until, span.end) - span.start)
        covered_until = max(covered_until, span.end)
    return shared_seconds / max(_total_seconds(first), _total_seconds(second), 1e-9)


def _total_seconds(tier: Tier) -> float:
    return sum(span.end - span.start for span in tier.spans)
