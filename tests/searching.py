"""Search folders whose hits are chosen by hand, and their review without a process or a browser."""

import csv

from segtrain.base.records import Hit, Sound, Utterance
from segtrain.base.storage.checksums import audio_checksum
from segtrain.base.storage.folder import output_folder
from segtrain.review.editor.hit_server import application
from segtrain.review.editor.hit_state import HitReview
from segtrain.search import hits as stored
from tests.helpers import RATE

ONE, OTHER = "awb/0000", "slt/0003"
HITS = [
    Hit("water", ONE, 0.5, 0.9, 1.2),
    Hit("water", OTHER, 1.0, 1.4, 0.8),
    Hit("water", ONE, 1.5, 1.8, 0.6),
    Hit("water", OTHER, 0.2, 0.5, 0.4),
    Hit("fresh water", ONE, 0.2, 0.9, 0.9),
    Hit("fresh water", OTHER, 0.7, 1.4, 0.3),
]


def write_search(folder, corpus, hits=HITS, channels=None):
    """As a search that found these hits leaves the folder. `channels` has one for each hit."""
    located = []
    for hit, channel in zip(hits, channels or [None] * len(hits)):
        audio = corpus / f"{hit.recording}.wav"
        utterance = Utterance(hit.recording, hit.recording, audio, speaker="Ana", channel=channel)
        located.append(stored.LocatedHit(hit, utterance, Sound(3, 3, RATE, checksum=audio_checksum(audio))))
    with output_folder(folder) as output:
        stored.write_hits(output, located, stored.decided_sources(folder), [], "")
    return folder


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def decisions_in(folder):
    return [(row["query"], float(row["start"]), row["decision"]) for row in table(folder / "decisions.csv")]


class HitClient:
    def __init__(self, folder, corpus=None):
        self.http = application(HitReview(folder, corpus), "secret").test_client()

    def get(self, path, **query):
        return self.http.get(path, query_string={"token": "secret"} | query)

    def post(self, path, **body):
        return self.http.post(path, query_string={"token": "secret"}, json=body).json

    def hits(self, query):
        return self.get("/hits", query=query).json["hits"]

    def decide(self, query, rank, decision="confirmed", seen=None, **more):
        seen = seen or self.hits(query)[rank]
        return self.post("/decision", query=query, rank=rank, seen=seen, decision=decision, **more)
