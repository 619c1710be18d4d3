"""What an alignment folder stores: its manifest, and a line of JSON for each input."""

import json
from dataclasses import dataclass
from typing import Self

from segtrain.base.records import Alignment, Skipped, Sound, Span, Utterance
from segtrain.base.statistics import AlignmentCounts
from segtrain.storage.manifests import fields_of

SKIPPED = "skipped"

_SPAN_LISTS = ("words", "units")


@dataclass
class AlignmentManifest:
    format: int
    counts: AlignmentCounts
    corpus: str
    units: str
    """The name of the tier below the words: `letters` or `phones`."""


@dataclass
class Aligned:
    """An utterance with its times, on its way to the writers."""

    utterance: Utterance
    sound: Sound
    alignment: Alignment


@dataclass
class UtteranceRecord:
    id: str
    status: str
    confidence: float
    reason: str
    recording: str
    speaker: str
    start: float
    end: float
    audio: str
    words: list[Span]
    units: list[Span]

    @classmethod
    def of(cls, aligned: Aligned) -> Self:
        utterance = aligned.utterance
        alignment = aligned.alignment
        return cls(
            id=utterance.id,
            status=alignment.status,
            confidence=alignment.confidence,
            reason=alignment.reason,
            recording=utterance.recording,
            speaker=utterance.speaker,
            start=utterance.start,
            end=round(utterance.start + aligned.sound.seconds, 3),
            audio=str(utterance.audio),
            words=alignment.words,
            units=alignment.units,
        )


def encode_record(record: UtteranceRecord | Skipped) -> str:
    if isinstance(record, Skipped):
        return json.dumps({"id": record.id, "status": SKIPPED, "reason": record.reason}) + "\n"
    fields = fields_of(record)
    for key in _SPAN_LISTS:
        fields[key] = [(span.label, span.start, span.end, span.confidence) for span in fields[key]]
    return json.dumps(fields) + "\n"


def decode_record(line: bytes) -> UtteranceRecord | Skipped:
    fields = json.loads(line)
    if fields["status"] == SKIPPED:
        return Skipped(fields["id"], fields["reason"])
    for key in _SPAN_LISTS:
        fields[key] = [Span(*span) for span in fields[key]]
    return UtteranceRecord(**fields)
