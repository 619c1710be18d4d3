"""The tiers of a TextGrid or ELAN file, sorted into words, utterances and those that are left."""

import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from segtrain.annotation.elan import TYPE_PREFIX
from segtrain.annotation.tiers.candidates import TAG, Candidate
from segtrain.annotation.tiers.names import Kind
from segtrain.annotation.tracks import Track, in_order, words_between
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Span
from segtrain.text.tokens import fold

RETYPED = "word times not used, as the words no longer spell their utterance (align it again)"

_UNKNOWN_WORD = "<unk>"  # Other aligners write it for a word that their lexicon lacks.


@dataclass
class Speech:
    """Which of a file's tiers are read as what."""

    path: Path
    aligned: set[Candidate]
    """The word tiers that an aligner wrote. They show what the speech is, so nothing beside them is a guess."""
    words: list[Candidate] = field(default_factory=list)
    utterances: list[Candidate] = field(default_factory=list)
    left: dict[Candidate, str] = field(default_factory=dict)
    """The reason for each tier that is not read."""
    paired: dict[Candidate, Candidate] = field(default_factory=dict)
    """By utterance tier, the word tier that times it."""
    doubtful: list[Candidate] = field(default_factory=list)
    """The tiers that were read or left on a guess."""

    def take(self, tier: Candidate) -> None:
        """Reads a tier, as word times if its words run on, and else as utterances."""
        is_words = tier.is_running_words and tier not in self.paired
        (self.words if is_words else self.utterances).append(tier)

    def pair(self, tier: Candidate, words: Candidate) -> None:
        """Records that a word tier times a tier of utterances, which then has its speaker."""
        self.paired[tier] = words
        tier.speaker = tier.speaker or words.speaker

    def leave(self, tier: Candidate, reason: str, may_be_speech: bool = False) -> None:
        self.left[tier] = reason
        if may_be_speech:
            self.doubtful.append(tier)

    def tracks(self) -> list[Track]:
        """The words of each word tier. A lone one names its speaker only if the file states one."""
        is_lone = len(self.words) == 1 and not self.utterances
        names = named_apart([tier.speaker_of_words for tier in self.words])
        units = in_order(tier.spans for tier in self.left if tier.kind is Kind.UNITS)
        tracks = []
        for tier, name in zip(self.words, names):
            words, labelled = (self._with_unsaid(tier, spans) for spans in (_words_of(tier, units), tier.labelled))
            tracks.append(Track(words, labelled, tier.speaker if is_lone else name))
        return tracks

    def _with_unsaid(self, tier: Candidate, words: list[Span]) -> list[Span]:
        """A tier has no confidences. On one that an aligner wrote, a millisecond is enough to show an unsaid word."""
        if tier not in self.aligned:
            return words
        return [replace(word, confidence=0.0) if word.lasts_a_millisecond else word for word in words]

    def outdated_words(self) -> set[Span]:
        """The words of an exported ELAN file whose utterance has been retyped since."""
        outdated = set()
        for words, tier in itertools.product(self.words, self.utterances):
            if self.aligned and hangs_on(words, tier):
                outdated.update(self._with_unsaid(words, outdated_words(words, tier)))
        return outdated

    def note_in(self, report: ReadReport) -> None:
        """Tells the user which tiers were read, and warns of each guess."""
        report.note("utterance tiers", *(repr(tier.name) for tier in self.utterances))
        report.note("word tiers", *(repr(tier.name) for tier in self.words))
        guesses = [] if self.aligned else sorted(self.doubtful, key=lambda tier: tier.position)
        # Guesses go first, since a long list is cut short.
        for tier in sorted(self.left, key=lambda tier: (tier not in guesses, not tier.spans, tier.position)):
            report.note("tiers left", f"{tier.name!r} ({self.left[tier]})")
        for tier in guesses:
            if tier in self.left:
                cause, remedy = f"a tier was not read: {self.left[tier]}", "if that is speech"
            else:
                cause, remedy = "a tier was read as speech, but may be notes or a translation", "to be sure"
            report.guess(self.path, cause, f"{remedy}, name each tier to read with --tier", [repr(tier.name)])


def aligned_word_tiers(tiers: Sequence[Candidate]) -> set[Candidate]:
    """Each `words` tier that is followed by its `letters` or `phones`, as segtrain writes them, or has its type."""
    aligned = {tier for tier in tiers if tier.tier.linguistic_type.startswith(f"{TYPE_PREFIX}words")}
    for first, second in itertools.pairwise(tiers):
        prefix = first.name.removesuffix("words")
        if prefix != first.name and second.name in (f"{prefix}letters", f"{prefix}phones"):
            aligned.add(first)
    return aligned


def _words_of(tier: Candidate, units: list[Span]) -> list[Span]:
    """A `sil` with letters or phones under it is a word."""
    pauses = set(tier.labelled) - set(tier.spoken)
    return [span for span in tier.labelled if span not in pauses or len(words_between(units, span.start, span.end)) > 1]


def named_apart(names: Sequence[str]) -> list[str]:
    """Makes names distinct. Two tiers of one name are two speakers, so the later gets a number."""
    earlier_names = set()
    distinct = []
    for number, name in enumerate(names, 1):
        distinct.append(f"{name} {number}" if name in earlier_names else name)
        earlier_names.add(name)
    return distinct


def are_words_of(words: Sequence[Span], text: str) -> bool:
    """Whether the words are those of the text, apart from case, spaces, punctuation and tags such as `[laugh]`."""
    labels = [word.label for word in words]
    tokens = text.split()
    if len(labels) == len(tokens):
        labels = [token if label == _UNKNOWN_WORD else label for label, token in zip(labels, tokens)]
    timed = " ".join(labels)
    return _letters(timed) == _letters(text) or _letters(TAG.sub("", timed)) == _letters(TAG.sub("", text))


def _letters(text: str) -> str:
    """With their marks, and the digits."""
    return "".join(character for character in fold(text) if unicodedata.category(character)[0] in "LMN")


def outdated_words(words: Candidate, utterances: Candidate) -> list[Span]:
    """The words that lie in an utterance which they do not spell, as it was retyped after they had been aligned."""
    outdated = []
    for utterance in utterances.spans:
        inside = words_between(words.spoken, utterance.start, utterance.end)
        if not are_words_of(inside, utterance.label):
            outdated += inside
    return outdated


def hangs_on(words: Candidate, utterances: Candidate) -> bool:
    """Whether a word tier hangs on the utterances' ELAN tier, or on the tier that gives that one its times."""
    return bool(words.tier.parent) and words.tier.parent in (utterances.name, utterances.tier.parent)
