"""What an alignment folder stores: its manifest, and a line of JSON for each input."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from segtrain.base.ids import inner_id
from segtrain.base.records import Alignment, Interval, Line, Part, Sound, Span, Utterance, Whole, still_untranscribed
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.manifests import fields_of
from segtrain.base.wholes import unexplained_reason
from segtrain.text.spacing import spaced

SKIPPED = "skipped"
ALIGN = "align"
UNTRANSCRIBED = "untranscribed"

_EDIT_FIELDS = ("is_checked", "corpus_speaker", "added_at", "covered")
"""A record's fields that come from the TextGrid, as edits do, and are not stored with it."""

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
    corpus_speaker: str | None = None
    """Whom the corpus names, if the user has given the utterance to another speaker."""
    added_at: float | None = None
    """For a line that the user has typed: the start of the untranscribed stretch that was there."""
    covered: tuple[Interval, ...] = ()
    """The times that added lines and dismissals take from `unexplained`."""

    @property
    def extent(self) -> Interval:
        return Interval(self.utterance.start, round(self.utterance.start + self.sound.seconds, 3))

    @property
    def is_added(self) -> bool:
        return self.added_at is not None

    @property
    def open_stretches(self) -> list[Interval]:
        return still_untranscribed(self.unexplained, self.alignment.words, self.covered)

    @property
    def unedited_speaker(self) -> str:
        return self.utterance.speaker if self.corpus_speaker is None else self.corpus_speaker

    def without_edits(self) -> "Aligned":
        """As the corpus and the model gave it."""
        of_model = replace(self, utterance=replace(self.utterance, speaker=self.unedited_speaker), unedited=None)
        return replace(of_model, alignment=self.unedited or self.alignment, is_checked=False, corpus_speaker=None)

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
    typed: str = ""
    corpus_speaker: str | None = None
    added_at: float | None = None
    covered: tuple[Interval, ...] = field(default=(), compare=False)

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
            corpus_speaker=aligned.corpus_speaker,
            added_at=aligned.added_at,
            covered=aligned.covered,
        )

    @property
    def extent(self) -> Interval:
        return Interval(self.start, self.end)

    @property
    def is_added(self) -> bool:
        return self.added_at is not None

    @property
    def open_stretches(self) -> list[Interval]:
        """The speech beside it that nobody has transcribed or dismissed."""
        return still_untranscribed(self.unexplained, self.words, self.covered)

    def untranscribed_stretches(self) -> list["UtteranceRecord"]:
        return list(map(self.stretch_beside, self.open_stretches))

    def stretch_beside(self, stretch: Interval) -> "UtteranceRecord":
        """A record without words or speaker, for listing and showing. It is not stored."""
        return UtteranceRecord(
            id=inner_id(self.whole.id if self.whole else self.recording, UNTRANSCRIBED, stretch.start),
            status="doubtful",
            confidence=0.0,
            reason=unexplained_reason([stretch]),
            recording=self.recording,
            speaker="",
            start=stretch.start,
            end=stretch.end,
            audio=self.audio,
            words=[],
            units=[],
            channel=self.channel,
            audio_checksum=self.audio_checksum,
            source=self.source,
            whole=self.whole,
            annotation=self.annotation,
        )

    def said_by(self, speaker: str) -> "UtteranceRecord":
        if self.is_added:
            return replace(self, speaker=speaker)
        named = self.speaker if self.corpus_speaker is None else self.corpus_speaker
        return replace(self, speaker=speaker, corpus_speaker=None if speaker == named else named)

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
        edits = {name: getattr(self, name) for name in _EDIT_FIELDS}
        return replace(aligned, **edits, held=self.held, typed=self.typed)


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
    for key in _EDIT_FIELDS:
        del fields[key]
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
