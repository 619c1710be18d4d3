"""The page of a search: each query's hits, to hear in their context."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted
from segtrain.base.records import Hit, Skipped
from segtrain.base.storage.checksums import audio_checksum
from segtrain.pages import render
from segtrain.review.reports import media
from segtrain.search.hits import LocatedHit

_MOST_LISTED = 20_000
_MOST_SKIPPED_LISTED = 500
_CONTEXT_SECONDS = 0.7


@dataclass
class _Row:
    located: LocatedHit
    rank: int
    clip: media.Clip | None = None
    playback: media.Playback = field(default_factory=media.Playback)
    """How to play the hit from its recording, if the page holds no clip of it."""

    @property
    def hit(self) -> Hit:
        return self.located.hit


def hits_page(
    folder: Path,
    queries: Sequence[str],
    hits: Sequence[LocatedHit],
    skipped_queries: Sequence[Skipped],
    skipped_audio: Sequence[Skipped],
    by_example: bool,
    media_bytes: int = 13_000_000,
) -> str:
    """Renders the page for hits that stand by query and then best first. It holds about `media_bytes` of sound."""
    rows = [
        _Row(located, rank)
        for _, of_query in itertools.groupby(hits, lambda located: located.hit.query)
        for rank, located in enumerate(of_query, 1)
    ]
    listed = sorted(rows, key=lambda row: (row.rank, -row.hit.score))[:_MOST_LISTED]
    _add_clips(listed, media_bytes)
    by_query: dict[str, list[_Row]] = {query: [] for query in queries}
    cached_playback = functools.cache(media.playback_of)
    for row in listed:
        if row.clip is None:
            row.playback = cached_playback(row.located.utterance.audio, row.located.utterance.channel)
        by_query[row.hit.query].append(row)
    skipped = [*skipped_queries, *skipped_audio]
    content = {
        "unsearched": _unsearched(len(skipped_queries), len(skipped_audio), by_example),
        "skipped": skipped[:_MOST_SKIPPED_LISTED],
        "skipped_total": len(skipped),
        "by_query": by_query,
        "by_example": by_example,
        "total": len(rows),
        "listed": len(listed),
        "held": sum(row.clip is not None for row in listed),
        "context_seconds": _CONTEXT_SECONDS,
    }
    return render("hits.html", folder, content)


def _unsearched(query_count: int, recording_count: int, by_example: bool) -> str:
    counts = {"example" if by_example else "word": query_count, "recording": recording_count}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count)


def _add_clips(rows: Sequence[_Row], media_bytes: int) -> None:
    used_bytes = 0
    for row in rows:
        if used_bytes > media_bytes:
            return
        _, utterance, sound = row.located
        if audio_checksum(utterance.audio) != sound.checksum:  # A dataset outlives its audio.
            continue
        try:
            row.clip = media.clip_of(utterance.audio, row.hit.start, row.hit.end, utterance.channel, _CONTEXT_SECONDS)
        except SegtrainError:
            continue
        used_bytes += len(row.clip.sound)
