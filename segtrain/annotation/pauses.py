"""Tells the labels of pauses from words that are spelt like them."""

import itertools
from collections.abc import Iterable, Sequence

from segtrain.base.records import Span
from segtrain.text.tokens import fold

TOUCHING_SECONDS = 0.02

_MARKS = {"<eps>", "<sil>", "<sp>", "<silence>", "<p:>", "<s>", "</s>", "!sil", "[sil]", "{sl}", "h#", "%ignore%"}
_ALSO_WORDS = {"sil", "sp"}
_PAUSES = _MARKS | _ALSO_WORDS
_FEWEST_FOR_A_HABIT = 3


def is_pause_label(label: str) -> bool:
    return label.lower() in _PAUSES


def word_key(label: str) -> str:
    """A word's form for comparison: without case and punctuation, in which a transcript and its times often differ."""
    return "".join(filter(str.isalnum, fold(label)))


def word_keys(labels: Iterable[str]) -> list[str]:
    """The keys of the labels that are more than punctuation."""
    return list(filter(None, map(word_key, labels)))


def without_pauses(spans: Sequence[Span]) -> list[Span]:
    """Drops the pauses from sorted spans that have no transcript. `sil` and `sp` are words if pauses are left blank."""
    labelled = [span for span in spans if span.label.lower() not in _MARKS]
    words = [span for span in labelled if span.label.lower() not in _ALSO_WORDS]
    unclear_count = len(labelled) - len(words)
    if not unclear_count:
        return words
    has_blank_pauses = any(right.start - left.end >= TOUCHING_SECONDS for left, right in itertools.pairwise(labelled))
    opens_the_recording = is_pause_label(labelled[0].label) and labelled[0].start < TOUCHING_SECONDS
    is_habit = unclear_count >= max(_FEWEST_FOR_A_HABIT, len(labelled) / 10)
    if has_blank_pauses and not opens_the_recording and not is_habit:
        return labelled
    return words


def as_transcribed(spans: Sequence[Span], tokens: Sequence[str]) -> list[Span]:
    """Drops the pauses from a transcript's spans. A pause's label is a word where the transcript has it."""
    if not any(is_pause_label(span.label) for span in spans):
        return list(spans)
    keys = word_keys(tokens)
    kept = []
    position = 0
    for span in spans:
        key = word_key(span.label)
        is_transcribed = position < len(keys) and keys[position] == key
        if is_pause_label(span.label) and not is_transcribed:
            continue
        kept.append(span)
        if key:
            position += 1
    return kept
