"""Chooses and prepares what the report of an alignment shows."""

import heapq
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Span, Utterance
from segtrain.core.audio import read_excerpt
from segtrain.stages.report import media
from segtrain.storage import alignments
from segtrain.storage.times import WordTimes

Record = dict[str, Any]

# With these, the page stays under 20 MB whatever the corpus holds.
_MEDIA_BYTES = 13_000_000
_BYTES_A_SECOND = 52_000
_EXCERPT_SECONDS = 20
_MOST_SHOWN, _MOST_LISTED = 80, 500
_MOST_SPANS = 400
_LONGEST_LABEL = 60
_WORST_SHARE = 0.7  # The rest of the room shows ordinary utterances, so that the page is not all failures.


def content(folder: Path, reference: WordTimes | None) -> dict[str, Any]:
    manifest = alignments.read_manifest(folder)

    def timed() -> Iterator[tuple[int, Record]]:
        return (
            (at, record) for at, record in enumerate(alignments.read_records(folder)) if record["status"] != "skipped"
        )

    ranked = sorted(
        (record["confidence"], at, min(_EXCERPT_SECONDS, record["end"] - record["start"])) for at, record in timed()
    )
    worst, ordinary = _choose(ranked)
    chosen = set(worst + ordinary)
    shown, room = [], _MEDIA_BYTES * 1.3
    for _, record in sorted(
        (entry for entry in timed() if entry[0] in chosen), key=lambda entry: entry[1]["confidence"]
    ):
        card = _card(record, reference)
        room -= len(str(card)) + 150 * sum(len(spans) for _, spans in card["tiers"])
        if room > 0:
            shown.append(card)
    others = (_row(record) for at, record in timed() if at not in chosen)
    skipped = (record for record in alignments.read_records(folder) if record["status"] == "skipped")
    return {
        "counts": manifest["counts"],
        "units": manifest["units"],
        "cards": shown,
        "total": len(ranked),
        "worst": min(len(worst), len(shown)),
        "excerpt_seconds": _EXCERPT_SECONDS,
        "rows": heapq.nsmallest(_MOST_LISTED, others, key=lambda row: row["confidence"]),
        "skipped": list(itertools.islice(skipped, _MOST_LISTED)),
    }


def _choose(ranked: list[tuple[float, int, float]]) -> tuple[list[int], list[int]]:
    """The least confident, and others at even steps through the rest."""
    numbers, costs = [at for _, at, _ in ranked], np.array([seconds for *_, seconds in ranked]) * _BYTES_A_SECOND
    if costs.sum() <= _MEDIA_BYTES and len(ranked) <= _MOST_SHOWN:
        return numbers, []
    worst = min(int(_WORST_SHARE * _MOST_SHOWN), int(np.searchsorted(costs.cumsum(), _WORST_SHARE * _MEDIA_BYTES)))
    for count in range(min(_MOST_SHOWN, len(ranked)) - worst, -1, -1):
        others = np.linspace(len(ranked) - 1, worst, count).astype(int)
        if costs[:worst].sum() + costs[others].sum() <= _MEDIA_BYTES:
            break
    return numbers[:worst], [numbers[at] for at in others]


def _row(record: Record) -> Record:
    text = " ".join(word[0] for word in record["words"][:100])
    return {name: record[name] for name in ("id", "status", "confidence", "reason")} | {"text": text[:200]}


def _card(record: Record, reference: WordTimes | None) -> Record:
    words, start, end = [Span(*word) for word in record["words"]], record["start"], record["end"]
    tiers = [("words", words), ("units", [Span(*unit) for unit in record["units"]])]
    audio = Path(record["audio"])
    if reference:
        whole = Utterance(
            record["id"], record["recording"], audio, " ".join(word.label for word in words), "", start, end
        )
        tiers.append(("reference", list(reference.attach(whole).words)))
    card = _row(record) | {"is_excerpt": end - start > _EXCERPT_SECONDS, "sound": "", "picture": "", "problem": ""}
    if card["is_excerpt"]:
        nearby = np.convolve([1 - word.confidence for word in words], np.ones(7))[3:-3]
        start = float(np.clip(words[nearby.argmax()].middle - _EXCERPT_SECONDS / 2, start, end - _EXCERPT_SECONDS))
        start, end = round(start, 3), round(start + _EXCERPT_SECONDS, 3)
    try:
        samples = media.for_listening(*read_excerpt(audio, start, end))
        card |= {"sound": media.sound_url(samples), "picture": media.spectrogram_url(samples)}
    except SegtrainError as error:
        card["problem"] = str(error)

    def visible(spans: list[Span]) -> list[Span]:
        inside = [span for span in spans if start <= span.middle <= end][:_MOST_SPANS]
        return [Span(span.label[:_LONGEST_LABEL], span.start, span.end, span.confidence) for span in inside]

    return card | {"start": start, "end": end, "tiers": [(name, visible(spans)) for name, spans in tiers if spans]}
