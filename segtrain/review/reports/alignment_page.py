"""Chooses and prepares what the report of an alignment shows."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypedDict

import numpy as np

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.edits.stretches import open_stretches_of
from segtrain.alignments.reader import StoredAlignment
from segtrain.base import limits
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Interval, Span
from segtrain.base.statistics import AlignmentCounts, sound_without_text
from segtrain.base.storage.manifests import fields_of
from segtrain.base.untranscribed import unexplained_in
from segtrain.corpus.word_times import WordTimes
from segtrain.review.reports import media
from segtrain.segmenter import SEGMENTER
from segtrain.text.word_lists import TYPE_LABEL

# With these, the utterances that are shown take under 19 MB. Each of the others adds a row.
_MEDIA_BYTES = 15_000_000
_MARKUP_BYTES = 3_500_000
_MEDIA_BYTES_A_SECOND = 43_000
_EXCERPT_SECONDS = 20
_MOST_SHOWN = 120
_MOST_SPANS = 1_200
_LONGEST_LABEL = 60
_LONGEST_TEXT = 1_000

_WORST_SHARE = 0.7  # The rest of the room shows ordinary utterances, so that the page is not all failures.
_WHOLE_STRETCHES_SHARE = 0.5  # Of the room. Long untranscribed stretches may take this much, or all that is spare.
_NEIGHBOURS = 3  # On each side of a word, in looking for the least confident stretch.

_MOST_TYPES = 40
_CLIPS_A_TYPE = 4
_CONTEXT_SECONDS = 0.25
_TYPE_MEDIA_BYTES = 7_000_000


class _Candidate(NamedTuple):
    confidence: float
    number: int
    media_bytes: float


class _Picture(TypedDict):
    """As the page's script takes it."""

    start: float
    end: float
    focus: float
    tiers: list[dict[str, Any]]
    bands: list[dict[str, Any]]


@dataclass
class _Row:
    id: str
    status: str
    confidence: float
    reason: str
    text: str
    start: float
    end: float
    playback: media.Playback


@dataclass
class _Card(_Row):
    """An utterance, or an excerpt of it, to see and hear."""

    is_excerpt: bool
    picture: _Picture
    sound: str = ""
    problem: str = ""
    """Why it has no sound."""


def content(alignment: StoredAlignment, reference: WordTimes | None, finder: AudioFinder) -> dict[str, Any]:
    """What the template needs. The records are read twice, so that only the chosen ones are ever in memory."""
    manifest = alignment.manifest
    types = _commonest_types(alignment, finder) if manifest.origin == SEGMENTER.verb else []
    room = _MEDIA_BYTES - sum(len(clip.sound) for one in types for clip in one.clips)
    counts = AlignmentCounts(skipped=manifest.counts.skipped)
    confidences: list[float] = []
    extents: list[Interval] = []
    stretches: dict[int, Interval] = {}
    for record in alignment.utterances():
        counts.add(record)
        for one in (record, *open_stretches_of(record)):
            if one is not record:
                stretches[len(extents)] = Interval(one.start, one.end)
            confidences.append(one.confidence)
            extents.append(_shown_extent(one))
    for number in _held_whole(stretches, max(_WHOLE_STRETCHES_SHARE * room, room - sum(map(_media_bytes, extents)))):
        extents[number] = stretches[number]
    candidates = map(_Candidate, confidences, range(len(extents)), map(_media_bytes, extents))
    worst, ordinary = _choose(sorted(candidates), room)
    chosen = {candidate.number for candidate in worst + ordinary}

    maker = _Maker(reference, finder)
    shown = []
    rows = []
    for number, record in enumerate(_listed(alignment)):
        if number in chosen:
            shown.append((record, extents[number]))
        else:
            rows.append(maker.row(record))
    shown.sort(key=lambda pair: pair[0].confidence)
    cards = _cards_that_fit(itertools.starmap(maker.card, shown), room)
    rows += [maker.row(record) for record, _ in shown[len(cards) :]]
    shows_reference = any(tier["kind"] == "reference" for card in cards for tier in card.picture["tiers"])
    return {
        "counts": counts,
        "untranscribed": sound_without_text(counts),
        "origin": manifest.origin,
        "types": types,
        "cards": cards,
        "worst": min(len(worst), len(cards)),
        "rows": sorted(rows, key=lambda row: row.confidence),
        "skipped": list(alignment.skipped()),
        "lacks_reference": reference is not None and not shows_reference,
    }


def _media_bytes(extent: Interval) -> float:
    return (extent.end - extent.start) * _MEDIA_BYTES_A_SECOND


def _held_whole(stretches: dict[int, Interval], room: float) -> list[int]:
    """The long stretches that the page holds in full: the shortest, so that as many as possible fit."""
    sizes = {number: _media_bytes(one) for number, one in stretches.items() if one.end - one.start > _EXCERPT_SECONDS}
    numbers = sorted(sizes, key=sizes.__getitem__)
    return numbers[: np.searchsorted(np.cumsum(sorted(sizes.values())), room)]


def _listed(alignment: StoredAlignment) -> Iterator[Alignment]:
    for record in alignment.utterances():
        yield record
        yield from open_stretches_of(record)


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


def _cards_that_fit(offered: Iterable[_Card], room: int) -> list[_Card]:
    cards = []
    used_bytes = 0
    for card in offered:
        used_bytes += len(ascii(card))
        if used_bytes >= room + _MARKUP_BYTES:
            break
        cards.append(card)
    return cards


class _Maker:
    """Makes a row or a card of a record."""

    def __init__(self, reference: WordTimes | None, finder: AudioFinder) -> None:
        self._reference = reference
        self._finder = finder
        self._playback_of = functools.cache(media.playback_of)

    def row(self, record: Alignment) -> _Row:
        text = " ".join(record.labels)
        if len(text) > _LONGEST_TEXT:
            text = text[:_LONGEST_TEXT] + "…"
        audio = record.audio
        with suppress(SegtrainError):  # The cards say what is wrong with the audio.
            audio = self._finder.place_of(record)
        playback = self._playback_of(audio, record.channel)
        status = "checked" if record.is_checked else record.status
        return _Row(record.id, status, record.confidence, record.reason, text, record.start, record.end, playback)

    def card(self, record: Alignment, extent: Interval) -> _Card:
        is_excerpt = record.start < extent.start or extent.end < record.end
        card = _Card(**vars(self.row(record)), is_excerpt=is_excerpt, picture=self._picture(record, *extent))
        try:
            samples = media.for_listening(self._finder.audio_of(record), *extent, record.channel)
        except SegtrainError as error:
            return replace(card, problem=str(error))
        return replace(card, sound=media.sound_url(samples))

    def _picture(self, record: Alignment, start: float, end: float) -> _Picture:
        tiers = [("words", "words", record.words), ("units", record.unit_tier, record.units)]
        if self._reference:
            tiers.append(("reference", "reference", list(self._reference.attach(record.utterance).words)))
        unexplained = unexplained_in(record.reason)
        return _Picture(
            start=start,
            end=end,
            focus=unexplained[0].start if unexplained else start,
            tiers=[
                {"kind": kind, "name": name, "spans": _visible(spans, start, end)}
                for kind, name, spans in tiers
                if spans
            ],
            bands=[{"kind": "untranscribed", "label": "no transcript"} | one._asdict() for one in unexplained],
        )


def _shown_extent(record: Alignment) -> Interval:
    """The time that an utterance's card shows. A doubtful one is shown in full, since the cause may be anywhere."""
    start = min([record.start, *(word.start for word in record.words[:1])])
    end = max([record.end, *(word.end for word in record.words[-1:])])
    longest = limits.UTTERANCE_SECONDS if record.reason and record.words else _EXCERPT_SECONDS
    if end - start <= longest:
        return Interval(start, end)
    if record.words:
        doubts = [1 - word.confidence for word in record.words]
        doubt_nearby = np.convolve(doubts, np.ones(2 * _NEIGHBOURS + 1))[_NEIGHBOURS:-_NEIGHBOURS]
        middle = record.words[doubt_nearby.argmax()].middle
        start = float(np.clip(middle - longest / 2, start, end - longest))
    return Interval(round(start, 3), round(start + longest, 3))


def _visible(spans: list[Span], start: float, end: float) -> list[dict[str, Any]]:
    inside = [span for span in spans if start <= span.middle <= end]
    return [fields_of(replace(span, label=span.label[:_LONGEST_LABEL])) for span in inside[:_MOST_SPANS]]


@dataclass
class _ShownType:
    label: str
    count: int
    clips: list[media.Clip] = field(default_factory=list)


def _commonest_types(alignment: StoredAlignment, finder: AudioFinder) -> list[_ShownType]:
    """Lists the commonest types of word that discovery has found, each with a few clips from all over the corpus."""
    counts: Counter[str] = Counter()
    for record in alignment.utterances():
        counts.update(word.label for word in record.words if TYPE_LABEL.fullmatch(word.label))
    shown = {label: _ShownType(label, count) for label, count in counts.most_common(_MOST_TYPES)}
    chosen = {label: np.linspace(1, counts[label], _CLIPS_A_TYPE).round() for label in shown}

    seen: Counter[str] = Counter()
    used_bytes = 0
    for record in alignment.utterances() if shown else ():
        for word in (word for word in record.words if word.label in shown):
            seen[word.label] += 1
            if seen[word.label] not in chosen[word.label] or used_bytes > _TYPE_MEDIA_BYTES:
                continue
            with suppress(SegtrainError):  # The page's utterances say what is wrong with the audio.
                clip = media.clip_of(finder.audio_of(record), word.start, word.end, record.channel, _CONTEXT_SECONDS)
                shown[word.label].clips.append(clip)
                used_bytes += len(clip.sound)
    return list(shown.values())
