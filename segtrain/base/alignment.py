"""The record of an alignment. Models give it, folders store it, users edit it and writers export it."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from segtrain.base.records import UNWRITTEN, Interval, Mismatch, Span, Utterance
from segtrain.base.untranscribed import long_ones, still_untranscribed, unexplained_reason

WORDS = "words"
LETTERS = "letters"
PHONES = "phones"
UNIT_TIERS = (LETTERS, PHONES)

SKIPPED = "skipped"
NO_SPEECH = "no words were found; it may hold only silence or noise"
"""Why an alignment that needs no transcript is empty."""
EMPTIED = "you have removed its words"
"""Why an utterance that was aligned is left out of all results."""
DRAFT = "a draft that nobody has checked"
"""Why a recogniser's words are doubtful, however sure it is of them."""

_MOST_DOUBTFUL_SHARE = 0.25  # Of the words. A doubtful line or two leave a recording ok.
_LOWEST_OK_CONFIDENCE = 0.5
_HIGHEST_DOUBTFUL_CONFIDENCE = 0.499


class Parent(NamedTuple):
    """The utterance that a line belongs to, usually a long recording."""

    id: str
    start: float
    end: float


@dataclass(frozen=True, repr=False)
class Alignment:
    """The timed words of one utterance or line, with their letters or phones. Times are on the recording's clock.

    >>> word, letters = Span("to", 0.1, 0.3), [Span("t", 0.1, 0.2), Span("o", 0.2, 0.3)]
    >>> alignment = Alignment({"words": [word], "letters": letters}, confidence=0.9)
    >>> alignment.status, alignment.labels, alignment.units_by_word() == [letters]
    ('ok', ['to'], True)
    """

    # What the model finds.
    tiers: Mapping[str, list[Span]]
    """`words`, with one for each token of the transcript, and `letters` or `phones`."""
    confidence: float
    """From 0 to 1."""
    reason: str = ""
    """Why it is doubtful, if it is."""
    parts: tuple["Alignment", ...] = field(default=(), compare=False)
    """The same words line by line, if the recording is long or its transcript has turns. A folder stores only these."""
    mismatches: tuple[Mismatch, ...] = ()
    """In the order of time. An unsaid word keeps a span of a millisecond in `words`, and has no units."""
    unexplained: tuple[Interval, ...] = ()
    """The longer stretches of speech beside a line that the transcript lacks. They belong to no line."""
    invented: tuple[Span, ...] = ()
    """Words that Whisper wrote in or near a draft's line, and that are not said. They are not among its `words`."""

    # What was aligned.
    id: str = ""
    """The corpus names an utterance. A line is named after its first speaker and start, and then keeps that id."""
    recording: str = ""
    speaker: str = ""
    start: float = 0.0
    end: float = 0.0
    parent: Parent | None = None
    source: str = ""
    """The corpus or file that the command was given."""
    audio: Path = Path()
    channel: int | None = None
    audio_checksum: str = ""
    annotation: Path | None = None
    """The user's TextGrid or ELAN file, whose tiers the output keeps."""
    language: str = ""
    """That its words were pronounced in, if any."""
    typed: str = ""
    """The text of the model's words, unless it has a space between each two, as `dawn—The` has not."""
    held: tuple[float, ...] = ()
    """The times of the word edges that came from corrections, and not from the model."""

    # What the user has done to it. The TextGrid stores that.
    unedited: "Alignment | None" = field(default=None, compare=False)
    """What the model gave, if the user has changed or checked it since."""
    is_checked: bool = False
    corpus_speaker: str | None = None
    """Whom the corpus names, if the user has given the utterance to another speaker."""
    added_at: float | None = None
    """For a line that the user has typed: the start of the untranscribed stretch that was there."""
    covered: tuple[Interval, ...] = field(default=(), compare=False)
    """The times that added lines and dismissals take from `unexplained`."""

    def __repr__(self) -> str:
        return f"Alignment(id={self.id!r}, words={self.words}, confidence={self.confidence}, reason={self.reason!r})"

    @property
    def words(self) -> list[Span]:
        return self.tiers[WORDS]

    @property
    def unit_tier(self) -> str:
        return PHONES if PHONES in self.tiers else LETTERS

    @property
    def units(self) -> list[Span]:
        return self.tiers.get(self.unit_tier, [])

    @property
    def labels(self) -> list[str]:
        return [word.label for word in self.words]

    @property
    def unsaid(self) -> set[int]:
        """The indices of the words that are written, but not said."""
        return {mismatch.word for mismatch in self.mismatches if mismatch.word is not None}

    @property
    def unsaid_words(self) -> list[Span]:
        return [self.words[number] for number in sorted(self.unsaid)]

    @property
    def said_words(self) -> list[Span]:
        """The tokens without the unsaid words."""
        unsaid = self.unsaid
        return [word for number, word in enumerate(self.words) if number not in unsaid]

    @property
    def is_all_unsaid(self) -> bool:
        """Whether it has unsaid words, and beside them only tokens without a sound, as a header or a footer has."""
        return bool(self.unsaid) and all(word.lasts_a_millisecond for word in self.said_words)

    @property
    def unwritten(self) -> list[Mismatch]:
        return [mismatch for mismatch in self.mismatches if mismatch.kind == UNWRITTEN]

    @property
    def status(self) -> str:
        if self.reason == EMPTIED:
            return SKIPPED
        return "doubtful" if self.reason else "ok"

    @property
    def extent(self) -> Interval:
        return Interval(self.start, self.end)

    @property
    def alignment(self) -> "Alignment":
        """Itself. The manual reaches a line's words as `part.alignment.words`."""
        return self

    @property
    def utterance(self) -> Utterance:
        """What was aligned, with the present words as its transcript."""
        place = self.speaker, self.start, self.end
        text = " ".join(self.labels)
        return Utterance(
            self.id, self.recording, self.audio, text, *place, channel=self.channel, language=self.language
        )

    @property
    def is_added(self) -> bool:
        return self.added_at is not None

    @property
    def open_stretches(self) -> list[Interval]:
        """The speech beside it that nobody has transcribed or dismissed."""
        return still_untranscribed(self.unexplained, self.words, self.covered)

    @property
    def unedited_speaker(self) -> str:
        return self.speaker if self.corpus_speaker is None else self.corpus_speaker

    def with_spans(self, words: list[Span], units: list[Span]) -> "Alignment":
        """It leaves the mismatches as they are. `with_words`, in `alignments/edits/mismatches.py`, updates them."""
        return replace(self, tiers={WORDS: words, self.unit_tier: units})

    def with_times_of(self, other: "Alignment") -> "Alignment":
        """The same utterance with another version's words and units, and its confidence in them."""
        timed = self.with_spans(other.words, other.units)
        return replace(timed, confidence=other.confidence, reason=other.reason, mismatches=other.mismatches)

    def with_reason(self, reason: str) -> "Alignment":
        """With another reason for doubt or none, and a confidence on the side of 0.5 that goes with that."""
        if reason:
            return replace(self, reason=reason, confidence=min(self.confidence, _HIGHEST_DOUBTFUL_CONFIDENCE))
        return replace(self, reason="", confidence=max(self.confidence, _LOWEST_OK_CONFIDENCE))

    def as_draft(self) -> "Alignment":
        """Doubtful until it is checked. Its confidence is halved, so that drafts keep their order."""
        return replace(self, confidence=round(self.confidence / 2, 3)).with_reason(DRAFT)

    def said_by(self, speaker: str) -> "Alignment":
        """As the user gives it to a speaker. It remembers whom the corpus names."""
        is_reassigned = not self.is_added and speaker != self.unedited_speaker
        return replace(self, speaker=speaker, corpus_speaker=self.unedited_speaker if is_reassigned else None)

    def without_edits(self) -> "Alignment":
        """As the corpus and the model gave it."""
        if self.unedited is None:
            return self
        return replace(
            self.with_times_of(self.unedited).said_by(self.unedited_speaker), unedited=None, is_checked=False
        )

    def units_by_word(self) -> list[list[Span]]:
        """Each word's letters or phones. They fill it, even if its edge was moved in Praat without its letter's."""
        as_laid_out = self.words
        if self.unedited and self.unedited.units == self.units and _are_same_words(self.unedited.words, self.words):
            as_laid_out = self.unedited.words
        groups: list[list[Span]] = [[] for _ in self.words]
        said = sorted(set(range(len(self.words))) - self.unsaid)
        starts = [as_laid_out[number].start for number in said]
        for unit in self.units if said else ():
            following = bisect.bisect(starts, unit.middle)
            neighbours = said[max(0, following - 1) : following + 1]
            groups[min(neighbours, key=lambda number: distance(as_laid_out[number], unit.middle))].append(unit)
        return [_filling(word, group) if group else [] for word, group in zip(self.words, groups)]


def distance(timed: Span | Alignment, time: float) -> float:
    """How far a time lies outside a word or an utterance. It is negative inside."""
    return max(timed.start - time, time - timed.end)


def _are_same_words(old: Sequence[Span], new: Sequence[Span]) -> bool:
    """Whether each was at most moved or respelt. Deleting one word and typing another also keeps the count."""
    return len(old) == len(new) and all(
        one.label == other.label or (one.start < other.end and other.start < one.end) for one, other in zip(old, new)
    )


def _filling(word: Span, units: Sequence[Span]) -> list[Span]:
    """The inner edges stay if the word still holds them, and otherwise keep their proportions."""
    starts = [unit.start for unit in units]
    ends = [unit.end for unit in units]
    if ends[0] <= word.start or word.end <= starts[-1]:
        first = starts[0]
        scale = (word.end - word.start) / ((ends[-1] - first) or 1)
        starts = [round(word.start + scale * (time - first), 6) for time in starts]
        ends = [round(word.start + scale * (time - first), 6) for time in ends]
    starts[0] = word.start
    ends[-1] = word.end
    return [Span(unit.label, start, end, unit.confidence) for unit, start, end in zip(units, starts, ends)]


def joined(lines: Sequence[Alignment]) -> Alignment:
    """The alignment of these lines' parent. A few doubtful lines or short untranscribed stretches leave it `ok`."""
    names = dict.fromkeys(name for line in lines for name in line.tiers)
    tiers = {name: [span for line in lines for span in line.tiers.get(name, [])] for name in names}
    spoken = [line for line in lines if line.words]
    word_count = max(1, len(tiers[WORDS]))
    confidence = sum(line.confidence * len(line.words) for line in spoken) / word_count
    doubtful = [line for line in spoken if line.reason]
    reasons = []
    if long_stretches := long_ones([stretch for line in lines for stretch in line.open_stretches]):
        reasons.append(unexplained_reason(long_stretches))
    if sum(len(line.words) for line in doubtful) > _MOST_DOUBTFUL_SHARE * word_count:
        reasons.append(f"{len(doubtful)} of its {len(spoken)} lines or stretches are doubtful")
    whole = Alignment(tiers, round(confidence, 3), parts=tuple(lines), mismatches=tuple(_mismatches_of(lines)))
    return whole.with_reason("; ".join(reasons))


def _mismatches_of(lines: Sequence[Alignment]) -> Iterator[Mismatch]:
    """With the words counted through all of the lines."""
    first_word = 0
    for line in lines:
        for mismatch in line.mismatches:
            yield mismatch if mismatch.word is None else mismatch._replace(word=first_word + mismatch.word)
        first_word += len(line.words)
