"""The tiers on which a TextGrid says that an utterance is checked, and which words beyond its edges are its own."""

import bisect
import re
from collections.abc import Sequence
from operator import attrgetter

from segtrain.base.records import Span, Tier
from segtrain.storage.alignments.records import UtteranceRecord

CHECKS = "checked"
CLAIMS = "belongs to"
TIERS = (CHECKS, CLAIMS)

_LABELS = {CHECKS: re.compile(r"\[checked\]"), CLAIMS: re.compile(r"\[utterance at [\d.]+ s\]")}
_SLACK_SECONDS = 0.005  # Bare punctuation may stand just past an utterance's end.

Marks = dict[str, list[Span]]
"""One speaker's, by tier."""


def marks_of(records: Sequence[UtteranceRecord]) -> Marks:
    """Words outside their utterance are claimed for it, since they may lie nearer to another."""
    checks = [spoken_span(record, "[checked]") for record in records if record.is_checked]
    claims = [spoken_span(record, claim_label(record)) for record in records if len(records) > 1 and _strays(record)]
    marks = {CHECKS: checks, CLAIMS: claims}
    return {name: sorted(spans, key=attrgetter("start")) for name, spans in marks.items()}


def tiers_of(marks: Marks, prefix: str) -> list[Tier]:
    return [Tier(prefix + name, spans) for name, spans in marks.items() if spans]


def holds_only_marks(tier: Tier, name: str) -> bool:
    labels = {span.label.strip().casefold() for span in tier.spans}
    return all(_LABELS[name].fullmatch(label) for label in labels if label)


def spoken_span(record: UtteranceRecord, label: str = "") -> Span:
    """A mark lies over the words, which stay where they are when the recording is divided anew."""
    if not record.words:
        return Span(label, record.start, record.end)
    return Span(label, record.words[0].start, record.words[-1].end)


def claim_label(record: UtteranceRecord) -> str:
    return f"[utterance at {record.start:.3f} s]"


def label_at(spans: Sequence[Span], time: float) -> str:
    following = bisect.bisect(spans, time, key=attrgetter("start"))
    if following and time < spans[following - 1].end:
        return spans[following - 1].label.strip()
    return ""


def _strays(record: UtteranceRecord) -> bool:
    if not record.words:
        return False
    first, last = record.words[0], record.words[-1]
    return first.middle < record.start - _SLACK_SECONDS or record.end + _SLACK_SECONDS < last.middle
