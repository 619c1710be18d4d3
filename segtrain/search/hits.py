"""Writes the folder of a search. Each search replaces the hits of the one before, and keeps its frames."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.annotation.textgrid import format_textgrid
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Hit, Skipped, Sound, Span, Tier, Utterance
from segtrain.base.storage.files import csv_line
from segtrain.base.storage.folder import REPORT, SKIPPED, OutputFolder, save_skipped

HITS = "hits.csv"
FRAMES = "frames"


class LocatedHit(NamedTuple):
    """A hit with its utterance and audio, which the page needs to play it."""

    hit: Hit
    utterance: Utterance
    sound: Sound


def is_search(path: Path) -> bool:
    return (path / HITS).is_file()


def claim(folder: OutputFolder) -> None:
    """Refuses a folder that holds another command's results, since a search would replace files of the same names."""
    folder.claim([HITS, REPORT, SKIPPED])
    if folder.holds("*") and not folder.has_written(HITS):
        raise SegtrainError(f"{folder.path}: it holds another command's results; give the search a folder of its own")


def write_hits(folder: OutputFolder, located: Sequence[LocatedHit], skipped: Sequence[Skipped], page: str) -> None:
    spans: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))  # By recording and query.
    seconds: dict[str, float] = {}
    for hit, _, sound in located:
        spans[hit.recording][hit.query].append(Span(f"{hit.query} {hit.score:.2f}", hit.start, hit.end))
        seconds[hit.recording] = max(sound.recording_seconds, seconds.get(hit.recording, 0))
    with folder.together():
        folder.write(HITS, "".join(map(csv_line, [Hit._fields, *(one.hit for one in located)])))
        for recording, by_query in spans.items():
            tiers = [Tier(query, sorted(own, key=lambda span: span.start)) for query, own in by_query.items()]
            folder.write(layout.textgrid_name(recording), format_textgrid(tiers, seconds[recording]), durable=False)
        folder.remove(f"{layout.TEXTGRIDS}/*.TextGrid")
        save_skipped(folder, skipped)
        folder.write(REPORT, page)
