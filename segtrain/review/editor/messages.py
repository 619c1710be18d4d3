"""What the editor's page and its server say to each other."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from segtrain.base import limits
from segtrain.base.alignment import Alignment
from segtrain.base.records import Interval, Span
from segtrain.base.storage.checksums import digest_of
from segtrain.review.editor.ordering import rank_of
from segtrain.review.mismatch_places import Place, PlaceKind, places_of

LONGEST_SOUND_SECONDS = 400  # The page's widest view, with its margins.
_LONGEST_NAME = 200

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
    def extent(self) -> Interval:
        return Interval(self.start, self.end)


class _Place(Stretch):
    kind: PlaceKind
    first: int = Field(ge=0)
    stop: int = Field(ge=0)

    @property
    def place(self) -> Place:
        return Place(self.kind, self.start, self.end, self.first, self.stop)


class _Span(Stretch):
    label: str = Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")
    confidence: float = Field(1.0, ge=0, le=1)


def _in_order(spans: list[_Span]) -> list[_Span]:
    if any(later.start < earlier.start for earlier, later in itertools.pairwise(spans)):
        raise ValueError("they are not in the order of time")
    return spans


_Spans = Annotated[list[_Span], AfterValidator(_in_order)]


class Change(BaseModel):
    """What a page asks to save."""

    version: str
    """Of the utterance that it was made to."""
    words: _Spans
    units: _Spans
    checked: bool
    speaker: Annotated[str, Field(max_length=_LONGEST_NAME, pattern=r"^[^\x00]*$")] | None = None
    dismissals: list[Stretch] | None = None
    """All of its unwritten speech that needs no transcript."""


class Retyping(BaseModel):
    """What a page asks to have timed."""

    text: str = Field(max_length=limits.RETYPED_CHARACTERS)
    words: _Spans
    """Those that the text replaces."""
    units: _Spans
    range: Stretch | None = None
    mismatch: _Place | None = None
    """The one that the text settles. Whatever the text has in its place is said."""


def spans_of(spans: Sequence[_Span]) -> list[Span]:
    return [Span(span.label, span.start, span.end, span.confidence) for span in spans]


def span_message(span: Span) -> dict[str, Any]:
    return {"label": span.label, "start": span.start, "end": span.end, "confidence": span.confidence}


def spans_message(words: Sequence[Span], units: Sequence[Span]) -> dict[str, Any]:
    return {"words": list(map(span_message, words)), "units": list(map(span_message, units))}


def content_message(record: Alignment) -> dict[str, Any]:
    """All that a change can change, but for the dismissals, which a record does not hold."""
    return spans_message(record.words, record.units) | {"checked": record.is_checked, "speaker": record.speaker}


def version_of(record: Alignment, dismissals: Sequence[Interval]) -> str:
    """A digest of an utterance's content. A change names it, so that none overwrites another unseen."""
    spans = [(span.label, span.start, span.end) for span in (*record.words, *record.units)]
    return digest_of([record.is_checked, record.speaker, len(record.words), spans, dismissals])


def row_message(record: Alignment, is_edited: bool = False, is_stretch: bool = False) -> dict[str, Any]:
    return {
        "id": record.id,
        "recording": record.recording,
        "start": record.start,
        "end": record.end,
        "speaker": record.speaker,
        "status": record.status,
        "confidence": record.confidence,
        "rank": rank_of(record),
        "text": " ".join(record.labels),
        "checked": record.is_checked,
        "edited": is_edited,
        "isStretch": is_stretch,
        "mismatchCount": len(places_of(record)),
    }
