"""What an alignment folder stores: its manifest, and a line of JSON for each input."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from segtrain.base.records import Alignment, Interval, Line, Part, Sound, Span, Utterance, Whole, without_words
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.wholes import unexplained_reason
from segtrain.core.spacing import spaced
from segtrain.storage.manifests import fields_of
from segtrain.storage.tracks import inner_id

SKIPPED = "skipped"
ALIGN = "align"
UNTRANSCRIBED = "untranscribed"

_SPAN_LISTS = ("words", "units")
_OPTIONAL_KEYS = ("annotation", "held", "typed")


@dataclass
class AlignmentManifest:
    format: int
    counts: AlignmentCounts
    corpus: str
    """The source that the folder began with, or that its model was last trained on."""
    units: str
    """The name of the tier below the words: `letters` or `phones`."""
    records_checksum: int | None = None
    """Format version 1 has none."""
    origin: str = ALIGN
    """The command that timed the words: `align`, or else one that guesses them."""
    model: str = ""
    """Where the aligner was that last wrote there, unless that is the run which holds the folder."""


@dataclass
class Aligned:
    """An utterance with its times, on its way to the writers."""

    utterance: Utterance
    sound: Sound
    alignment: Alignment
    source: str = ""
    """The corpus or file that the command was given."""
    unedited: Alignment | None = None
    """What the model gave, if the user has changed it since."""
    whole: Whole | None = None
    """What it is a line or a stretch of."""
    unexplained: tuple[Interval, ...] = ()
    """The speech beside it that the whole's transcript lacks."""
    is_checked: bool = False
    """Whether the user has vouched for it."""
    held: tuple[float, ...] = ()
    """The times of the word edges that came from corrections, and not from the model."""
    typed: str = ""
    """The text of the model's words, unless it has a space between each two, as `dawn—The` has not."""

    def in_parts(self) -> list["Aligned"]:
        """Itself, if its alignment has none."""
        utterance = self.utterance
        whole = Whole(utterance.id, utterance.start, round(utterance.start + self.sound.seconds, 3))
        parts = [self._of_part(part, whole) for part in self.alignment.parts] or [self]
        pieces = iter(spaced([word.label for part in parts for word in part.alignment.words], utterance.text))
        return [part._with_typed(list(itertools.islice(pieces, len(part.alignment.words)))) for part in parts]

    def _with_typed(self, pieces: list[str]) -> "Aligned":
        has_every_space = all(piece.startswith(" ") for piece in pieces[1:])
        return replace(self, typed="" if has_every_space else "".join(pieces).lstrip())

    def _of_part(self, part: Part, whole: Whole) -> "Aligned":
        speaker = part.speaker or self.utterance.speaker
        utterance = part_of(
            self.utterance,
            inner_id(whole.id, part.speaker, part.extent.start),
            speaker,
            part.extent,
            part.alignment.words,
        )
        sound = replace(self.sound, seconds=part.extent.end - part.extent.start)
        held = tuple(time for time in self.held if part.extent.start <= time <= part.extent.end)
        aligned = Aligned(utterance, sound, part.alignment, self.source, whole=whole, unexplained=part.unexplained)
        return replace(aligned, held=held)


def part_of(whole: Utterance, name: str, speaker: str, extent: Interval, words: Sequence[Span]) -> Utterance:
    """With the labels of those words as its tokens."""
    labels = tuple(word.label for word in words)
    lines = (Line(labels),) if any(" " in label for label in labels) else ()
    start, end = extent
    return replace(whole, id=name, text=" ".join(labels), lines=lines, words=(), speaker=speaker, start=start, end=end)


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
    channel: int | None = None
    audio_checksum: str = ""
    source: str = ""
    whole: Whole | None = None
    unexplained: tuple[Interval, ...] = ()
    annotation: str = ""
    held: tuple[float, ...] = ()
    is_checked: bool = False
    """It is stored in the TextGrid, as edits are."""
    typed: str = ""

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
            channel=utterance.channel,
            audio_checksum=aligned.sound.checksum,
            source=aligned.source,
            whole=aligned.whole,
            unexplained=aligned.unexplained,
            annotation=str(utterance.annotation or ""),
            held=aligned.held,
            is_checked=aligned.is_checked,
            typed=aligned.typed,
        )

    def untranscribed_stretches(self) -> list["UtteranceRecord"]:
        """The unexplained speech beside it, for listing and showing. These records are not stored."""
        whole_id = self.whole.id if self.whole else self.recording
        blank = replace(self, status="doubtful", confidence=0.0, speaker="", words=[], units=[], unexplained=())
        return [
            replace(
                blank,
                id=inner_id(whole_id, UNTRANSCRIBED, stretch.start),
                reason=unexplained_reason([stretch]),
                start=stretch.start,
                end=stretch.end,
            )
            for stretch in without_words(self.unexplained, self.words)
        ]

    @property
    def alignment(self) -> Alignment:
        return Alignment(self.words, self.units, self.confidence, self.reason)

    @property
    def utterance(self) -> Utterance:
        text = " ".join(word.label for word in self.words)
        utterance = Utterance(self.id, self.recording, Path(self.audio), text, self.speaker, self.start, self.end)
        return replace(utterance, channel=self.channel, annotation=Path(self.annotation) if self.annotation else None)

    def as_aligned(self) -> Aligned:
        """A record does not say how long its whole recording is, or at what rate it was sampled."""
        sound = Sound(self.end - self.start, recording_seconds=0, sample_rate=0, checksum=self.audio_checksum)
        aligned = Aligned(self.utterance, sound, self.alignment, self.source, None, self.whole, self.unexplained)
        return replace(aligned, is_checked=self.is_checked, held=self.held, typed=self.typed)


@dataclass
class SkippedRecord:
    id: str
    reason: str
    source: str = ""


def encode_record(record: UtteranceRecord | SkippedRecord) -> str:
    fields = fields_of(record)
    if isinstance(record, SkippedRecord):
        return json.dumps(fields | {"status": SKIPPED}) + "\n"
    for key in _SPAN_LISTS:
        fields[key] = [(span.label, span.start, span.end, span.confidence) for span in fields[key]]
    if record.whole is None:
        del fields["whole"], fields["unexplained"]
    for key in _OPTIONAL_KEYS:
        if not fields[key]:
            del fields[key]
    del fields["is_checked"]
    return json.dumps(fields) + "\n"


def decode_record(line: bytes, usual_source: str, with_units: bool = True) -> UtteranceRecord | SkippedRecord:
    """In format version 1, a folder has one source, which its records do not name."""
    fields = {"source": usual_source} | json.loads(line)
    if fields["status"] == SKIPPED:
        return SkippedRecord(fields["id"], fields["reason"], fields["source"])
    if not with_units:
        fields["units"] = []
    for key in _SPAN_LISTS:
        fields[key] = [Span(*span) for span in fields[key]]
    if "whole" in fields:
        fields["whole"] = Whole(*fields["whole"])
        fields["unexplained"] = tuple(Interval(*stretch) for stretch in fields["unexplained"])
    fields["held"] = tuple(fields.get("held", ()))
    return UtteranceRecord(**fields)
