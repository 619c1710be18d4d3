"""The page of a search: each query's hits, to hear in their context."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from segtrain.base.errors import SegtrainError
from segtrain.base.records import Hit
from segtrain.stages.report import media
from segtrain.storage.checksums import audio_checksum
from segtrain.storage.hits import LocatedHit
from segtrain.storage.pages import render

_MEDIA_BYTES = 13_000_000
_MOST_LISTED = 20_000
_CONTEXT_SECONDS = 0.7


@dataclass
class _Row:
    located: LocatedHit
    rank: int
    clip: media.Clip | None = None
    """Without one, the browser plays the recording itself."""

    @property
    def hit(self) -> Hit:
        return self.located.hit

    @property
    def file(self) -> str:
        return self.located.utterance.audio.as_uri()


def hits_page(folder: Path, queries: Sequence[str], hits: Sequence[LocatedHit], by_example: bool) -> str:
    """The hits stand by query, and then best first."""
    rows = [
        _Row(located, rank)
        for _, of_query in itertools.groupby(hits, lambda located: located.hit.query)
        for rank, located in enumerate(of_query, 1)
    ]
    listed = sorted(rows, key=lambda row: (row.rank, -row.hit.score))[:_MOST_LISTED]
    _add_clips(listed)
    by_query: dict[str, list[_Row]] = {query: [] for query in queries}
    for row in listed:
        by_query[row.hit.query].append(row)
    content = {
        "by_query": by_query,
        "by_example": by_example,
        "total": len(rows),
        "listed": len(listed),
        "held": sum(row.clip is not None for row in listed),
        "context_seconds": _CONTEXT_SECONDS,
    }
    return render("hits.html", folder, content)


def _add_clips(rows: Sequence[_Row]) -> None:
    used_bytes = 0
    for row in rows:
        if used_bytes > _MEDIA_BYTES:
            return
        _, utterance, sound = row.located
        if audio_checksum(utterance.audio) != sound.checksum:  # A dataset outlives its audio.
            continue
        try:
            row.clip = media.clip_of(utterance.audio, row.hit.start, row.hit.end, utterance.channel, _CONTEXT_SECONDS)
        except SegtrainError:
            continue
        used_bytes += len(row.clip.sound)
