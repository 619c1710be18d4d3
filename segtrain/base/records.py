"""The small records that all packages share, such as a span and an utterance. Times are in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal, NamedTuple

from segtrain.base import limits

Level = Literal["words", "units"]
"""Which spans are meant: the words, or their letters or phones."""

MismatchKind = Literal["unsaid", "unwritten"]
UNSAID: Final = "unsaid"
"""A word that is written, but not said."""
UNWRITTEN: Final = "unwritten"
"""Speech that is said, but not written."""

MILLISECOND = 0.001
"""The length of a token that has no sound: an unsaid word, or bare punctuation. Praat allows no less."""

LEAST_SURE = 0.5
"""A word with a lower confidence is unsure."""

UNTYPED = "<word>"
"""The label of a word of which nothing more is known."""


@dataclass(frozen=True, slots=True)
class Span:
    """A word, letter or phone with its times, on the recording's clock."""

    label: str
    start: float
    end: float
    confidence: float = 1.0

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    @property
    def lasts_a_millisecond(self) -> bool:
        return round(self.end - self.start, 3) == MILLISECOND

    @property
    def is_soundless(self) -> bool:
        """Among word times without their records, this is all that shows a word to be unsaid."""
        return self.lasts_a_millisecond and self.confidence == 0

    def as_soundless(self) -> "Span":
        return Span(self.label, self.start, round(self.start + MILLISECOND, 6), confidence=0.0)


@dataclass(frozen=True, slots=True)
class Tier:
    """A row of spans in a TextGrid or ELAN file. In a tier of points, each span starts where it ends."""

    name: str
    spans: list[Span]
    points: bool = False
    dependent: bool = False
    """An ELAN tier without times of its own, as translations are."""
    parent: str = ""
    """The name of the ELAN tier that it hangs on."""
    participant: str = ""
    linguistic_type: str = ""
    controlled: bool = False
    """Its labels come from a controlled vocabulary."""


class Interval(NamedTuple):
    """A stretch of time without a label."""

    start: float
    end: float


class Mismatch(NamedTuple):
    """A place where the transcript and the audio disagree."""

    kind: MismatchKind
    start: float
    end: float
    word: int | None = None
    """An unsaid word's index among its utterance's tokens, from 0."""


@dataclass(frozen=True, slots=True)
class Line:
    """What is said in one line of a transcript."""

    tokens: tuple[str, ...]
    speaker: str = ""
    start: float | None = None
    end: float | None = None
    """The times that the transcript gives are only hints. They count from the utterance's start."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """One input of a corpus: a recording or a stretch of one, with its transcript if it has one."""

    id: str
    recording: str
    audio: Path
    text: str = ""
    speaker: str = ""
    start: float = 0.0
    end: float | None = None
    """None for the end of the recording."""
    words: tuple[Span, ...] = ()
    """Word times that came with it."""
    doubtful: bool = False
    annotation: Path | None = None
    """The TextGrid or ELAN file whose tiers the output keeps."""
    channel: int | None = None
    """From 1, where its speaker has a channel of their own. The setting `corpus.channel` outranks it."""
    lines: tuple[Line, ...] = ()
    """Empty if the text says it all: one line, whose tokens stand between spaces."""
    language: str = ""
    """As the corpus names it. It outranks the setting `text.language`."""

    @property
    def tokens(self) -> list[str]:
        if self.lines:
            return [token for line in self.lines for token in line.tokens]
        return self.text.split()

    @property
    def speakers(self) -> set[str]:
        return {line.speaker or self.speaker for line in self.lines} or {self.speaker}

    @property
    def all_lines(self) -> tuple[Line, ...]:
        return self.lines or (Line(tuple(self.tokens)),)


class Skipped(NamedTuple):
    """An input that could not be used, and why."""

    id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Sound:
    """What reading an utterance's audio found."""

    seconds: float
    recording_seconds: float
    sample_rate: int
    warning: str = ""
    checksum: str = ""
    """Of the audio file, where a result is stored that depends on it."""


class Hit(NamedTuple):
    """A place where a search found its query. A higher score is a better match."""

    query: str
    recording: str
    start: float
    end: float
    score: float


def has_turns(lines: Sequence[Line]) -> bool:
    """Whether a transcript's lines have speakers or times."""
    return len(lines) > 1 and any(line.speaker or line.start is not None for line in lines)


def is_aligned_by_line(lines: Sequence[Line], seconds: float) -> bool:
    """Whether each line of an utterance gets its own alignment. Line breaks alone do not divide a short utterance."""
    return seconds > limits.UTTERANCE_SECONDS or has_turns(lines)
