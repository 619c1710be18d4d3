"""What a training set is asked for, and what it is made of."""

import enum
import statistics
from dataclasses import dataclass
from typing import NamedTuple

from segtrain.alignments.passages import Token, without_unsaid
from segtrain.base.alignment import PHONES, Alignment
from segtrain.base.errors import SettingsError
from segtrain.text.as_said import as_said, has_digits
from segtrain.text.spacing import as_text
from segtrain.text.tokens import is_event

_LONGEST_CLIP_SECONDS = 600


@dataclass(frozen=True)
class ClipOptions:
    min_seconds: float = 1
    max_seconds: float = 20
    sample_rate: int | None = None
    """None keeps each recording's own."""
    drafts: bool = False
    """Whether a draft's lines are taken although nobody has checked them."""

    def __post_init__(self) -> None:
        if not 0 <= self.min_seconds < self.max_seconds <= _LONGEST_CLIP_SECONDS:
            rule = f"--min-seconds must be below --max-seconds, and both from 0 to {_LONGEST_CLIP_SECONDS}"
            raise SettingsError(f"clips cannot last from {self.min_seconds:g} to {self.max_seconds:g} s; {rule}")


class Cause(enum.Enum):
    """The kinds of reason for leaving a sentence out. The values are what left-out.csv and the summary say."""

    NO_TEXT = "no text"
    DRAFT = "unchecked draft"
    UNSAID = "unsaid word"
    UNWRITTEN = "unwritten speech"
    DOUBT = "doubt"
    OVERLAP = "overlap"
    NO_PAUSE = "no pause"
    TOO_LONG = "too long"
    TOO_SHORT = "too short"
    NO_AUDIO = "no audio"


class Fault(NamedTuple):
    cause: Cause
    reason: str


@dataclass(frozen=True)
class Clip:
    """A stretch of one speaker's words. It is usually a sentence, but may be a part of one or several."""

    tokens: list[Token]
    start: float
    end: float
    fault: Fault | None = None
    """Why it is left out, if it is."""

    @classmethod
    def of(cls, tokens: list[Token]) -> "Clip":
        """From the first sound to the last, without margins."""
        spans = [token.span for token in tokens if token.has_sound] or [tokens[0].span]
        return cls(tokens, spans[0].start, max(span.end for span in spans))

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, 6)

    @property
    def line(self) -> Alignment:
        """The stored line that it begins in, which has its recording, speaker, channel and language."""
        return self.tokens[0].line

    @property
    def text(self) -> str:
        """As typed. A clip that is kept, because it was checked, still lacks its unsaid words."""
        return as_text(token.span.label for token in (self.tokens if self.fault else without_unsaid(self.tokens)))

    @property
    def text_as_said(self) -> str:
        said = without_unsaid(self.tokens)
        phones = [_phones_of(token) if has_digits(token.span.label) else [] for token in said]
        return as_said([token.span for token in said], phones, self.line.language)

    @property
    def words(self) -> list[Token]:
        """The tokens that are heard, without events."""
        return [token for token in self.tokens if token.has_sound and not is_event(token.span.label.strip())]

    @property
    def confidence(self) -> float:
        return round(statistics.fmean(word.span.confidence for word in self.words), 3)


def _phones_of(token: Token) -> list[str]:
    if token.line.unit_tier != PHONES:
        return []
    return [phone.label for phone in token.line.units_by_word()[token.number]]
