"""Writes the folder of a search. Each search replaces the hits of the one before, and keeps its frames."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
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


def claim(folder: OutputFolder) -> None:
    """Refuses a folder that holds another command's results, since a search would replace files of the same names."""
    folder.claim([HITS, REPORT, SKIPPED])
    if folder.holds("*") and not folder.has_written(HITS):
        raise SegtrainError(f"{folder.path}: it holds another command's results; give the search a folder of its own")


def write_hits(folder: OutputFolder, located: Sequence[LocatedHit], skipped: Sequence[Skipped], page: str) -> None:
    by_recording = defaultdict(list)
    for one in located:
        by_recording[one.hit.recording].append(one)
    with folder.together():
        folder.write(HITS, "".join(map(csv_line, [Hit._fields, *(one.hit for one in located)])))
        for recording, of_recording in by_recording.items():
            seconds = max(one.sound.recording_seconds for one in of_recording)
            textgrid = format_textgrid(list(_tiers([one.hit for one in of_recording])), seconds)
            folder.write(layout.textgrid_name(recording), textgrid, durable=False)
        folder.remove(f"{layout.TEXTGRIDS}/*.TextGrid")
        save_skipped(folder, skipped)
        folder.write(REPORT, page)


def _tiers(hits: Sequence[Hit]) -> Iterator[Tier]:
    """Makes a tier for each query, from hits that are grouped by query."""
    for query, of_query in itertools.groupby(hits, lambda hit: hit.query):
        in_time = sorted(of_query, key=lambda hit: hit.start)
        yield Tier(query, [Span(f"{query} {hit.score:.2f}", hit.start, hit.end) for hit in in_time])
