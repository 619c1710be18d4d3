"""Notices where an utterance was retyped after its words had been aligned, so that those are no longer its words."""

import unicodedata
from collections.abc import Sequence

from segtrain.annotation.tiers.candidates import TAG, Candidate
from segtrain.annotation.tiers.names import Kind
from segtrain.annotation.tiers.overlap import is_covered
from segtrain.annotation.tracks import words_between
from segtrain.base.records import Span
from segtrain.text.tokens import fold

NOTE = "word times not used, as the words no longer spell their utterance (align it again)"

_UNKNOWN_WORD = "<unk>"  # Other aligners write it for a word that their lexicon lacks.


def spell(words: Sequence[Span], text: str) -> bool:
    """Whether the words are those of the text, apart from case, spaces, punctuation and tags such as `[laugh]`."""
    labels = [word.label for word in words]
    tokens = text.split()
    if len(labels) == len(tokens):
        labels = [token if label == _UNKNOWN_WORD else label for label, token in zip(labels, tokens)]
    timed = " ".join(labels)
    return _letters(timed) == _letters(text) or _letters(TAG.sub("", timed)) == _letters(TAG.sub("", text))


def _letters(text: str) -> str:
    """With their marks, and the digits."""
    return "".join(character for character in fold(text) if unicodedata.category(character)[0] in "LMN")


def outdated_words(words: Candidate, utterances: Candidate) -> list[Span]:
    """The words that lie in an utterance which they do not spell."""
    outdated = []
    for utterance in utterances.spans:
        inside = words_between(words.spoken, utterance.start, utterance.end)
        if not spell(inside, utterance.label):
            outdated += inside
    return outdated


def is_retyped_source(words: Candidate, tier: Candidate) -> bool:
    """Whether an aligner's words came from this tier, by its place or its name, and no longer spell all of it."""
    is_named_so = tier.kind is Kind.TRANSCRIPT or tier.name == words.speaker
    is_source = hangs_on(words, tier) or (is_named_so and is_covered(words, [tier]))
    return is_source and tier.kind in (Kind.UNKNOWN, Kind.TRANSCRIPT) and bool(outdated_words(words, tier))


def hangs_on(words: Candidate, utterances: Candidate) -> bool:
    """Whether a word tier hangs on the utterances' ELAN tier, or on the tier that gives that one its times."""
    return bool(words.tier.parent) and words.tier.parent in (utterances.name, utterances.tier.parent)
