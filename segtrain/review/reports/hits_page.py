"""The page of a search: each query's hits, to hear in their context."""

import functools
import itertools
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted
from segtrain.base.records import Skipped
from segtrain.base.storage.checksums import audio_checksum
from segtrain.pages import render
from segtrain.review.reports import media
from segtrain.search.hits import LocatedHit

_MOST_LISTED = 20_000
_MOST_SKIPPED_LISTED = 500
_CONTEXT_SECONDS = 0.7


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
    by_rank = [
        (rank, located)
        for _, of_query in itertools.groupby(hits, lambda located: located.hit.query)
        for rank, located in enumerate(of_query, 1)
    ]
    listed = sorted(by_rank, key=lambda pair: (pair[0], -pair[1].hit.score))[:_MOST_LISTED]
    by_query: dict[str, list[dict[str, Any]]] = {query: [] for query in queries}
    playback_of = functools.cache(media.playback_of)
    used_bytes = 0
    for rank, (hit, utterance, sound) in listed:
        clip = None
        # A dataset outlives its audio, which may have changed or gone.
        if used_bytes <= media_bytes and audio_checksum(utterance.audio) == sound.checksum:
            with suppress(SegtrainError):
                clip = media.clip_of(utterance.audio, hit.start, hit.end, utterance.channel, _CONTEXT_SECONDS)
                used_bytes += len(clip.sound)
        playback = None if clip else playback_of(utterance.audio, utterance.channel)
        by_query[hit.query].append({"hit": hit, "rank": rank, "clip": clip, "playback": playback})

    skipped = [*skipped_queries, *skipped_audio]
    skipped_counts = {"example" if by_example else "word": len(skipped_queries), "recording": len(skipped_audio)}
    content = {
        "unsearched": " and ".join(counted(count, noun) for noun, count in skipped_counts.items() if count),
        "skipped": skipped[:_MOST_SKIPPED_LISTED],
        "skipped_total": len(skipped),
        "by_query": by_query,
        "by_example": by_example,
        "total": len(hits),
        "listed": len(listed),
        "held": sum(row["clip"] is not None for rows in by_query.values() for row in rows),
        "context_seconds": _CONTEXT_SECONDS,
    }
    return render("hits.html", folder, content)
