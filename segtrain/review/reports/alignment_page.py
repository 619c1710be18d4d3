"""Chooses and prepares what the report of an alignment shows."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.edits.stretches import open_stretches_of
from segtrain.alignments.reader import StoredAlignment
from segtrain.base import limits
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Integers
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Interval, Span
from segtrain.base.statistics import AlignmentCounts, sound_without_text
from segtrain.base.storage.manifests import fields_of
from segtrain.corpus.time_files import WordTimes
from segtrain.review.mismatch_places import Place, place_message, places_of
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
_BESIDE_UNSAID_LINE_SECONDS = 1

_WORST_SHARE = 0.7  # The rest of the room shows ordinary utterances, so that the page is not all failures.
_WHOLE_STRETCHES_SHARE = 0.5  # Of the room. Long untranscribed stretches may take this much, or all that is spare.
_NEIGHBOURS = 3  # On each side of a word, in looking for the least confident stretch.

_MOST_TYPES = 40
_CLIPS_A_TYPE = 4
_CONTEXT_SECONDS = 0.25
_TYPE_MEDIA_BYTES = 7_000_000

_Row = dict[str, Any]


def content(alignment: StoredAlignment, reference: WordTimes | None, finder: AudioFinder) -> dict[str, Any]:
    """Gathers the values for alignment.html. The records are read twice, so that only the chosen stay in memory."""
    manifest = alignment.manifest
    types = _commonest_types(alignment, finder) if manifest.origin == SEGMENTER.verb else []
    room = _MEDIA_BYTES - sum(len(clip.sound) for one in types for clip in one["clips"])
    counts = AlignmentCounts(skipped=manifest.counts.skipped)
    confidences: list[float] = []
    extents: list[Interval] = []
    stretches: dict[int, Interval] = {}
    for record in alignment.utterances():
        counts.add(record)
        for one in (record, *open_stretches_of(record)):
            if one is not record:
                stretches[len(extents)] = Interval(one.start, one.end)
            confidences.append(1.0 if _has_no_sound(one) else one.confidence)  # Headers must not fill the page.
            extents.append(_shown_extent(one))
    for number in _held_whole(stretches, max(_WHOLE_STRETCHES_SHARE * room, room - sum(map(_media_bytes, extents)))):
        extents[number] = stretches[number]
    worst, ordinary = _choose(np.argsort(confidences, kind="stable"), extents, room)
    chosen = {*worst, *ordinary}

    playback_of = functools.cache(media.playback_of)
    shown = []
    rows = []
    for number, record in enumerate(_listed(alignment)):
        row = _row(record, finder, playback_of)
        if number in chosen:
            shown.append((row, record, extents[number]))
        else:
            rows.append(row)
    cards = []
    used_bytes = 0
    for row, record, extent in sorted(shown, key=lambda one: one[1].confidence):
        card = _card(row, record, extent, reference, finder)
        used_bytes += len(ascii(card))
        if used_bytes < room + _MARKUP_BYTES:
            cards.append(card)
        else:
            rows.append(row)
    shows_reference = any(tier["kind"] == "reference" for card in cards for tier in card["picture"]["tiers"])
    return {
        "counts": counts,
        "untranscribed": sound_without_text(counts),
        "origin": manifest.origin,
        "types": types,
        "cards": cards,
        "worst": min(len(worst), len(cards)),
        "rows": sorted(rows, key=lambda row: row["confidence"]),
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


def _choose(ranked: Integers, extents: list[Interval], room: int) -> tuple[Integers, Integers]:
    """From numbers that rise in confidence, picks the least confident, and others at even steps through the rest."""
    sizes = np.array([_media_bytes(extents[number]) for number in ranked])
    if sizes.sum() <= room and len(ranked) <= _MOST_SHOWN:
        return ranked, ranked[:0]
    fitting_count = int(np.searchsorted(sizes.cumsum(), _WORST_SHARE * room))
    worst_count = min(int(_WORST_SHARE * _MOST_SHOWN), fitting_count)
    most_ordinary = min(_MOST_SHOWN, len(ranked)) - worst_count
    for ordinary_count in range(most_ordinary, -1, -1):
        ranks = np.linspace(len(ranked) - 1, worst_count, ordinary_count).astype(int)
        if sizes[:worst_count].sum() + sizes[ranks].sum() <= room:
            break
    return ranked[:worst_count], ranked[ranks]


def _row(record: Alignment, finder: AudioFinder, playback_of: Callable[[Path, int | None], media.Playback]) -> _Row:
    """Gives what the page lists of an utterance."""
    audio = record.audio
    with suppress(SegtrainError):  # The cards say what is wrong with the audio.
        audio = finder.place_of(record)
    return {
        "id": record.id,
        "status": "checked" if record.is_checked else record.status,
        "confidence": record.confidence,
        "reason": record.reason,
        "pieces": list(_pieces_of_text(record)),
        "start": record.start,
        "end": record.end,
        "playback": playback_of(audio, record.channel),
    }


def _pieces_of_text(record: Alignment) -> Iterator[tuple[str, Place | None]]:
    """The transcript, cut where each mismatch begins and ends. A very long one is abridged, but keeps them all."""
    cuts: list[tuple[int, Place | None]] = []
    for place in places_of(record):
        cuts += [(place.first, None), (place.stop, place)]
    first = length = 0
    for stop, of_piece in [*cuts, (len(record.words), None)]:
        text = " ".join(word.label for word in record.words[first:stop])
        room = max(_LONGEST_TEXT - length, _LONGEST_LABEL)
        if text and first:
            yield " ", None
        if text or of_piece:
            yield text[:room] + "…" * (len(text) > room), of_piece
        first, length = stop, length + len(text)


def _card(row: _Row, record: Alignment, extent: Interval, reference: WordTimes | None, finder: AudioFinder) -> _Row:
    """Adds the picture and the sound of `extent` to a row, or the `problem` that keeps it from having a sound."""
    start, end = extent
    tiers = [("words", "words", record.words), ("units", record.unit_tier, record.units)]
    if reference:
        tiers.append(("reference", "reference", list(reference.attach(record.utterance).words)))
    places = places_of(record)
    picture = {
        "start": start,
        "end": end,
        "focus": places[0].start if places else start,
        "tiers": [
            {"kind": kind, "name": name, "spans": _visible(spans, *extent)} for kind, name, spans in tiers if spans
        ],
        "mismatches": [place_message(place, record) for place in places],
    }
    card = row | {"is_excerpt": record.start < start or end < record.end, "picture": picture}
    try:
        clip = media.clip_of(finder.audio_of(record), start, end, record.channel)
    except SegtrainError as error:
        return card | {"sound": "", "problem": str(error)}
    return card | {"sound": clip.sound, "problem": ""}


def _has_no_sound(record: Alignment) -> bool:
    """Whether it is a line that is never said, with no other speech in its place."""
    return record.parent is not None and record.is_all_unsaid and not record.unwritten


def _shown_extent(record: Alignment) -> Interval:
    """The time that an utterance's card shows. A doubtful one is shown in full, since the cause may be anywhere."""
    start = min([record.start, *(word.start for word in record.words[:1])])
    end = max([record.end, *(word.end for word in record.words[-1:])])
    if record.parent and _has_no_sound(record):
        start = max(record.parent.start, round(start - _BESIDE_UNSAID_LINE_SECONDS, 3))
        end = min(record.parent.end, round(end + _BESIDE_UNSAID_LINE_SECONDS, 3))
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


def _commonest_types(alignment: StoredAlignment, finder: AudioFinder) -> list[dict[str, Any]]:
    """Lists the commonest types of word that discovery has found, each with a few clips from all over the corpus."""
    counts: Counter[str] = Counter()
    for record in alignment.utterances():
        counts.update(word.label for word in record.words if TYPE_LABEL.fullmatch(word.label))
    clips: dict[str, list[media.Clip]] = {label: [] for label, _ in counts.most_common(_MOST_TYPES)}
    chosen = {label: np.linspace(1, counts[label], _CLIPS_A_TYPE).round() for label in clips}

    seen: Counter[str] = Counter()
    used_bytes = 0
    for record in alignment.utterances() if clips else ():
        for word in (word for word in record.words if word.label in clips):
            seen[word.label] += 1
            if seen[word.label] not in chosen[word.label] or used_bytes > _TYPE_MEDIA_BYTES:
                continue
            with suppress(SegtrainError):  # The page's utterances say what is wrong with the audio.
                clip = media.clip_of(finder.audio_of(record), word.start, word.end, record.channel, _CONTEXT_SECONDS)
                clips[word.label].append(clip)
                used_bytes += len(clip.sound)
    return [{"label": label, "count": counts[label], "clips": clips[label]} for label in clips]
