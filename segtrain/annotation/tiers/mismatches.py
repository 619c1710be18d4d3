"""The tier that shows, in a TextGrid or ELAN file, where the transcript and the audio disagree.

It is made anew from the records whenever the file is written, and nothing is ever read from it.
"""

import re
from collections.abc import Iterable, Iterator
from operator import attrgetter

from segtrain.base.alignment import Alignment
from segtrain.base.records import UNSAID, UNWRITTEN, Span, Tier

MISMATCHES = "mismatches"

_NAME = re.compile(rf"(.* - )?(new )*{MISMATCHES}", re.DOTALL | re.IGNORECASE)  # ELAN's later exports add `new`.
_LABEL = re.compile(rf"\[{UNSAID}: |\[{UNWRITTEN}\]")


def is_mismatch_tier(tier: Tier) -> bool:
    """Whether segtrain wrote it. A tier of that name with other labels is the user's own."""
    if tier.points or not _NAME.fullmatch(tier.name.strip()):
        return False
    return all(_LABEL.match(span.label.strip()) for span in tier.spans if span.label.strip())


def without_mismatch_tiers(tiers: Iterable[Tier]) -> list[Tier]:
    return [tier for tier in tiers if not is_mismatch_tier(tier)]


def mismatch_spans(records: Iterable[Alignment]) -> list[Span]:
    """One speaker's mismatches, in the order of time."""
    return sorted((span for record in records for span in _spans_of(record)), key=attrgetter("start"))


def _spans_of(record: Alignment) -> Iterator[Span]:
    """A tier allows no overlap, so unwritten speech is parted by any unsaid word that stands in it."""
    unsaid = record.unsaid_words
    for word in unsaid:
        yield Span(f"[{UNSAID}: {word.label}]", word.start, word.end)
    for speech in record.unwritten:
        inside = [word for word in unsaid if speech.start < word.end and word.start < speech.end]
        starts = [speech.start, *(word.end for word in inside)]
        ends = [*(word.start for word in inside), speech.end]
        yield from (Span(f"[{UNWRITTEN}]", start, end) for start, end in zip(starts, ends) if start < end)
