"""Chooses and prepares what the report of an alignment shows."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Tier
from segtrain.learning.segmenter import SEGMENTER
from segtrain.stages.report import media
from segtrain.stages.report.word_types import commonest_types
from segtrain.storage.alignments.audio import AudioFinder
from segtrain.storage.alignments.reader import StoredAlignment
from segtrain.storage.alignments.records import UtteranceRecord
from segtrain.storage.times import WordTimes

# With these, the page stays under 20 MB whatever the corpus holds.
_MEDIA_BYTES = 13_000_000
_MARKUP_BYTES = 3_900_000
_MEDIA_BYTES_A_SECOND = 52_000
_MARKUP_BYTES_A_SPAN = 150
_EXCERPT_SECONDS = 20
_MOST_SHOWN = 80
_MOST_LISTED = 500
_MOST_SPANS = 400
_LONGEST_LABEL = 60
_LONGEST_TEXT = 200

_WORST_SHARE = 0.7  # The rest of the room shows ordinary utterances, so that the page is not all failures.
_NEIGHBOURS = 3  # On each side of a word, in looking for the least confident stretch.


class _Candidate(NamedTuple):
    confidence: float
    number: int
    media_bytes: float


@dataclass
class _Row:
    id: str
    status: str
    confidence: float
    reason: str
    text: str


@dataclass
class _Card(_Row):
    """An utterance, or an excerpt of it, to see and hear."""

    start: float
    end: float
    is_excerpt: bool
    tiers: list[Tier]
    sound: str = ""
    picture: str = ""
    problem: str = ""
    """Why it has no sound."""


def content(alignment: StoredAlignment, reference: WordTimes | None, finder: AudioFinder) -> dict[str, Any]:
    """The records are read several times, so that only the chosen ones are ever in memory."""
    types = commonest_types(alignment, finder) if alignment.manifest.origin == SEGMENTER.verb else []
    room = _MEDIA_BYTES - sum(len(clip.sound) for one in types for clip in one.clips)
    candidates = []
    for number, record in enumerate(_listed(alignment)):
        seconds = min(_EXCERPT_SECONDS, record.end - record.start)
        candidates.append(_Candidate(record.confidence, number, seconds * _MEDIA_BYTES_A_SECOND))
    worst, ordinary = _choose(sorted(candidates), room)
    chosen = {candidate.number for candidate in worst + ordinary}

    records = [record for number, record in enumerate(_listed(alignment)) if number in chosen]
    cards = _cards_that_fit(sorted(records, key=lambda record: record.confidence), reference, finder, room)
    other_rows = (_row(record) for number, record in enumerate(_listed(alignment)) if number not in chosen)
    return {
        "counts": alignment.manifest.counts,
        "units": alignment.manifest.units,
        "origin": alignment.manifest.origin,
        "types": types,
        "cards": cards,
        "total": len(candidates),
        "worst": min(len(worst), len(cards)),
        "excerpt_seconds": _EXCERPT_SECONDS,
        "rows": heapq.nsmallest(_MOST_LISTED, other_rows, key=lambda row: row.confidence),
        "skipped": list(itertools.islice(alignment.skipped(), _MOST_LISTED)),
    }


def _listed(alignment: StoredAlignment) -> Iterator[UtteranceRecord]:
    for record in alignment.utterances():
        yield record
        yield from record.untranscribed_stretches()


def _choose(ranked: list[_Candidate], room: int) -> tuple[list[_Candidate], list[_Candidate]]:
    """The least confident, and others at even steps through the rest."""
    sizes = np.array([candidate.media_bytes for candidate in ranked])
    if sizes.sum() <= room and len(ranked) <= _MOST_SHOWN:
        return ranked, []
    fitting_count = int(np.searchsorted(sizes.cumsum(), _WORST_SHARE * room))
    worst_count = min(int(_WORST_SHARE * _MOST_SHOWN), fitting_count)
    most_ordinary = min(_MOST_SHOWN, len(ranked)) - worst_count
    for ordinary_count in range(most_ordinary, -1, -1):
        ranks = np.linspace(len(ranked) - 1, worst_count, ordinary_count).astype(int)
        if sizes[:worst_count].sum() + sizes[ranks].sum() <= room:
            break
    return ranked[:worst_count], [ranked[rank] for rank in ranks]


def _cards_that_fit(
    records: list[UtteranceRecord], reference: WordTimes | None, finder: AudioFinder, room: int
) -> list[_Card]:
    cards = []
    used_bytes = 0
    for record in records:
        card = _card(record, reference, finder)
        span_count = sum(len(tier.spans) for tier in card.tiers)
        used_bytes += len(repr(card)) + _MARKUP_BYTES_A_SPAN * span_count
        if used_bytes >= room + _MARKUP_BYTES:
            break
        cards.append(card)
    return cards


def _row(record: UtteranceRecord) -> _Row:
    text = " ".join(word.label for word in record.words)
    return _Row(record.id, record.status, record.confidence, record.reason, text[:_LONGEST_TEXT])


def _card(record: UtteranceRecord, reference: WordTimes | None, finder: AudioFinder) -> _Card:
    is_excerpt = record.end - record.start > _EXCERPT_SECONDS
    start, end = _least_confident_excerpt(record) if is_excerpt else (record.start, record.end)
    tiers = [Tier("words", record.words), Tier("units", record.units)]
    if reference:
        tiers.append(Tier("reference", _reference_words(record, reference)))
    visible_tiers = [_visible_part(tier, start, end) for tier in tiers if tier.spans]

    card = _Card(**vars(_row(record)), start=start, end=end, is_excerpt=is_excerpt, tiers=visible_tiers)
    try:
        samples = media.for_listening(finder.audio_of(record), start, end, record.channel)
    except SegtrainError as error:
        return replace(card, problem=str(error))
    return replace(card, sound=media.sound_url(samples), picture=media.spectrogram_url(samples))


def _least_confident_excerpt(record: UtteranceRecord) -> tuple[float, float]:
    if not record.words:  # The transcript has none there, or the user has removed them all.
        return record.start, record.start + _EXCERPT_SECONDS
    doubts = [1 - word.confidence for word in record.words]
    doubt_nearby = np.convolve(doubts, np.ones(2 * _NEIGHBOURS + 1))[_NEIGHBOURS:-_NEIGHBOURS]
    middle = record.words[doubt_nearby.argmax()].middle
    start = float(np.clip(middle - _EXCERPT_SECONDS / 2, record.start, record.end - _EXCERPT_SECONDS))
    return round(start, 3), round(start + _EXCERPT_SECONDS, 3)


def _reference_words(record: UtteranceRecord, reference: WordTimes) -> list[Span]:
    return list(reference.attach(record.utterance).words)


def _visible_part(tier: Tier, start: float, end: float) -> Tier:
    inside = [span for span in tier.spans if start <= span.middle <= end]
    shortened = [replace(span, label=span.label[:_LONGEST_LABEL]) for span in inside[:_MOST_SPANS]]
    return Tier(tier.name, shortened)
