"""The records that pass between the layers. Times are seconds on the recording's clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Level = Literal["words", "units"]
"""Which spans are meant: the words, or their letters or phones."""

UNTYPED = "<word>"
"""The label of a word of which nothing more is known."""
NO_SPEECH = "no words were found; it may hold only silence or noise"
"""Why an alignment that needs no transcript is empty."""
EMPTIED = "you have removed its words"
"""Why an utterance that was aligned is left out of all results."""

_SHORTEST_REMAINDER_SECONDS = 1.5  # As long as a stretch must be for the aligner to name it.


@dataclass(frozen=True, slots=True)
class Span:
    """A word, letter or phone with its times."""

    label: str
    start: float
    end: float
    confidence: float = 1.0

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True, slots=True)
class Tier:
    """In a tier of points, each span starts where it ends."""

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
    start: float
    end: float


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


class Whole(NamedTuple):
    """An utterance that was aligned in parts."""

    id: str
    start: float
    end: float


class Skipped(NamedTuple):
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


@dataclass(frozen=True)
class Alignment:
    """One word for each token of the transcript, and their letters or phones. Confidence runs from 0 to 1."""

    words: list[Span]
    units: list[Span] = field(repr=False)
    confidence: float
    reason: str = ""
    """Why it is doubtful, if it is."""
    parts: tuple["Part", ...] = field(default=(), repr=False, compare=False)
    """The same words, if the recording is long or its transcript has turns."""

    @property
    def status(self) -> str:
        if self.reason == EMPTIED:
            return "skipped"
        return "doubtful" if self.reason else "ok"


@dataclass(frozen=True)
class Part:
    """A line or a stretch of a recording, with its own verdict."""

    extent: Interval
    speaker: str
    alignment: Alignment
    unexplained: tuple[Interval, ...] = ()
    """The speech beside it that the transcript lacks."""


class Hit(NamedTuple):
    """A place where a search found its query. A higher score is a better match."""

    query: str
    recording: str
    start: float
    end: float
    score: float


def still_untranscribed(
    stretches: Sequence[Interval], words: Sequence[Span], covered: Sequence[Interval]
) -> list[Interval]:
    """What remains of the stretches beside a line, once its own words and the `covered` times are taken away.

    A stretch is gone when words of that line span half of it. `covered` is in the order of time.
    """
    remaining = []
    for stretch in stretches:
        typed = [word for word in words if stretch.start <= word.middle <= stretch.end]
        if not typed or typed[-1].end - typed[0].start < (stretch.end - stretch.start) / 2:
            remaining += _remainders(stretch, covered)
    return remaining


def _remainders(stretch: Interval, covered: Sequence[Interval]) -> list[Interval]:
    inside = [one for one in covered if one.start < stretch.end and stretch.start < one.end]
    if not inside:
        return [stretch]
    pieces = []
    start = stretch.start
    for one in inside:
        pieces.append(Interval(start, one.start))
        start = max(start, one.end)
    pieces.append(Interval(start, stretch.end))
    return [piece for piece in pieces if piece.end - piece.start >= _SHORTEST_REMAINDER_SECONDS]
