"""Decides whether an utterance or a line is `ok`, and words the reasons if it is not."""

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from segtrain.aligner.decoding import TimedWord
from segtrain.aligner.parameters import ConfidenceParameters
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.formatting import first_few
from segtrain.base.mismatches import mismatch_reasons, quoted_runs
from segtrain.base.records import Mismatch, Span
from segtrain.text.tokens import is_event

_NAMED_WORDS = 3


class SaidWord(NamedTuple):
    """A token that is said, with its final times."""

    token: int
    """Its index among all of the transcript's tokens."""
    timed: TimedWord
    edges_ms: list[int]
    """Before each of its units and after the last, on the recording's clock."""
    confidence: float
    deficit: float
    """By how much its mean LLR is below what the network expects there. For a right word, that is mostly negative."""


def assessed(
    tiers: Mapping[str, list[Span]],
    mismatches: Sequence[Mismatch],
    said: Mapping[int, SaidWord],
    excuses_events: bool,
    parameters: ConfidenceParameters,
) -> Alignment:
    """Makes the alignment of these spans, whose confidence is the mean of its words', or half of that if in doubt.

    `said` goes by the tokens' indices. With `excuses_events`, the estimated times of [laughs] are no reason for doubt.
    """
    words = tiers[WORDS]
    reasons = [
        *mismatch_reasons(mismatches, words),
        *([] if mismatches else _poor_fit(said.values(), parameters)),
        *_unsure(words, said, parameters),
        *_estimated([words[number].label for number, word in said.items() if word.timed.is_estimated], excuses_events),
    ]
    confidences = [words[number].confidence for number, word in said.items() if not word.timed.is_estimated]
    confidences += [0.0 for mismatch in mismatches if mismatch.word is not None]
    confidence = statistics.fmean(confidences or [0.0]) / (2 if reasons else 1)
    return Alignment(tiers, round(confidence, 3), mismatches=tuple(mismatches)).with_reason("; ".join(reasons))


def _poor_fit(said: Iterable[SaidWord], parameters: ConfidenceParameters) -> Iterator[str]:
    """In unclear speech, a wrong transcript may have no single word that is clearly wrong."""
    judged = [word for word in said if not word.timed.is_estimated and not word.timed.is_corrected]
    lengths = [1 + word.edges_ms[-1] - word.edges_ms[0] for word in judged]
    if judged and statistics.fmean([word.deficit for word in judged], lengths) > parameters.most_deficit:
        yield "the transcript fits the audio poorly"


def _unsure(words: Sequence[Span], said: Mapping[int, SaidWord], parameters: ConfidenceParameters) -> Iterator[str]:
    timed = (number for number, word in said.items() if not word.timed.is_estimated and not word.timed.is_corrected)
    if unsure := {number for number in timed if words[number].confidence < parameters.least_sure}:
        yield f"unsure times for {first_few(list(quoted_runs(words, unsure)))}"


def _estimated(tokens: Sequence[str], excuses_events: bool) -> Iterator[str]:
    if names := [repr(token) for token in dict.fromkeys(tokens) if not (excuses_events and is_event(token))]:
        hint = " (--language reads numbers)" if any(map(str.isdigit, "".join(names))) else ""
        yield f"estimated times for {', '.join(names[:_NAMED_WORDS])}: no known letters to align{hint}"
