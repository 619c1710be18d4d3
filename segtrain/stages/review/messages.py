"""What the editor's page and its server say to each other."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from segtrain.base import limits
from segtrain.base.records import Interval, Span, without_words, words_in
from segtrain.storage.alignments.records import UtteranceRecord
from segtrain.storage.checksums import digest_of

LONGEST_SOUND_SECONDS = 400  # The page's widest view, with its margins.

_Seconds = Annotated[float, Field(ge=0, le=limits.RECORDING_SECONDS + LONGEST_SOUND_SECONDS)]


class Stretch(BaseModel):
    start: _Seconds
    end: _Seconds

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end < self.start:
            raise ValueError("it ends before it starts")
        return self

    @property
    def interval(self) -> Interval:
        return Interval(self.start, self.end)


class SoundStretch(Stretch):
    @model_validator(mode="after")
    def _is_brief(self) -> Self:
        if self.end - self.start > LONGEST_SOUND_SECONDS:
            raise ValueError(f"at most {LONGEST_SOUND_SECONDS} s are sent at once")
        return self


class _Span(Stretch):
    label: str = Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")
    confidence: float = Field(1.0, ge=0, le=1)


def _in_order(spans: list[_Span]) -> list[_Span]:
    if any(later.start < earlier.start for earlier, later in itertools.pairwise(spans)):
        raise ValueError("they are not in the order of time")
    return spans


_Spans = Annotated[list[_Span], AfterValidator(_in_order)]


class Change(BaseModel):
    version: str
    """Of the utterance that it was made to."""
    words: _Spans
    units: _Spans
    checked: bool


class Retyping(BaseModel):
    text: str = Field(max_length=limits.RETYPED_CHARACTERS)
    words: _Spans
    """Those that the text replaces."""
    units: _Spans
    range: Stretch | None = None


def spans_of(spans: Sequence[_Span]) -> list[Span]:
    return [Span(span.label, span.start, span.end, span.confidence) for span in spans]


def span_message(span: Span) -> dict[str, Any]:
    return {"label": span.label, "start": span.start, "end": span.end, "confidence": span.confidence}


def spans_message(words: Sequence[Span], units: Sequence[Span]) -> dict[str, Any]:
    return {"words": list(map(span_message, words)), "units": list(map(span_message, units))}


def content_message(record: UtteranceRecord) -> dict[str, Any]:
    """All that a change can change."""
    return spans_message(record.words, record.units) | {"checked": record.is_checked}


def version_of(record: UtteranceRecord) -> str:
    spans = [(span.label, span.start, span.end) for span in (*record.words, *record.units)]
    return digest_of([record.is_checked, len(record.words), spans])


def row_message(record: UtteranceRecord, is_edited: bool) -> dict[str, Any]:
    return {
        "id": record.id,
        "speaker": record.speaker,
        "status": record.status,
        "confidence": record.confidence,
        "text": " ".join(word.label for word in record.words),
        "checked": record.is_checked,
        "edited": is_edited,
    }


def row_messages(record: UtteranceRecord, is_edited: bool) -> list[dict[str, Any]]:
    """Its own, and one for each untranscribed stretch beside it, which opens it there."""
    rows = [row_message(record, is_edited)]
    if not record.unexplained:
        return rows
    still_open = without_words(record.unexplained, record.words)
    # A stretch that has been filled keeps its row, since the page removes none.
    for stretch in replace(record, words=[]).untranscribed_stretches():
        extent = Interval(stretch.start, stretch.end)
        stretch.words = words_in(extent, record.words)
        if extent not in still_open:
            stretch.status, stretch.confidence = record.status, record.confidence
        place = {"owner": record.id, "stretch": extent._asdict()}
        rows.append(row_message(stretch, bool(stretch.words)) | place | {"checked": record.is_checked})
    return rows
