"""The speech in a TextGrid or ELAN file, by speaker, and the account of which tiers it came from."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from segtrain.annotation.elan import TYPE_PREFIX
from segtrain.annotation.pauses import is_pause_label
from segtrain.annotation.tiers import retyping
from segtrain.annotation.tiers.candidates import Candidate
from segtrain.annotation.tiers.hierarchy import share_participants
from segtrain.annotation.tiers.names import Hint, without_word_keyword
from segtrain.annotation.tiers.roles import Left, Roles
from segtrain.annotation.tracks import Track, in_order, words_between
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import comparable_id
from segtrain.base.read_report import ReadReport, listed
from segtrain.base.records import Span, Tier

_OVERRULE = "if that is speech, name each tier to read with --tier"


@dataclass
class Speech:
    """The lists keep the file's order of tiers."""

    path: Path
    words: list[Candidate]
    utterances: list[Candidate]
    left: list[Left]
    paired: set[Candidate]
    """The utterance tiers that have a word tier, and those word tiers."""
    is_aligned: bool
    """Whether an aligner has written its word tiers."""

    def tracks(self) -> list[Track]:
        """A lone word tier names its speaker only if the file states one."""
        is_lone = len(self.words) == 1 and not self.utterances
        names = named_apart([_speaker_of_words(tier) for tier in self.words])
        units = in_order(left.tier.spans for left in self.left if left.tier.hint is Hint.UNITS)
        tracks = []
        for tier, name in zip(self.words, names):
            tracks.append(Track(_words_of(tier, units), tier.labelled, tier.speaker if is_lone else name))
        return tracks

    def outdated_words(self) -> set[Span]:
        """Those of an exported ELAN file whose utterance has been retyped since."""
        outdated = set()
        for words in (words for words in self.words if self.is_aligned and words.tier.parent):
            for tier in self.utterances:
                if retyping.hangs_on(words, tier):
                    outdated.update(retyping.outdated_words(words, tier))
        return outdated

    def serves_utterances(self, words: Candidate) -> bool:
        """Whether a word tier times the utterance tiers' words, and not those of a further speaker."""
        return words in self.paired or (words.hint is Hint.WORDS and not words.speaker)

    def leave_as_marks(self, tiers: Sequence[Candidate], may_be_speech: Callable[[Candidate], bool]) -> None:
        leaving = set(tiers)
        self.words = [tier for tier in self.words if tier not in leaving]
        self.utterances = [tier for tier in self.utterances if tier not in leaving]
        for tier in tiers:
            self.left.append(Left(tier, "the transcript file is used", may_be_speech(tier) and not self.is_aligned))

    def note_in(self, report: ReadReport) -> None:
        report.note("utterance tiers", *(repr(tier.name) for tier in self.utterances))
        report.note("word tiers", *(repr(tier.name) for tier in self.words))
        # Guesses go first, since a long list is cut short.
        for left in sorted(self.left, key=lambda left: (not left.is_guess, not left.tier.spans, left.tier.position)):
            report.note("tiers left", f"{left.tier.name!r} ({left.reason})")
            if left.is_guess:
                report.guess(self.path, f"a tier was not read: {left.reason}", _OVERRULE, [repr(left.tier.name)])


def _speaker_of_words(tier: Candidate) -> str:
    return tier.speaker or without_word_keyword(tier.name) or tier.name


def _words_of(tier: Candidate, units: list[Span]) -> list[Span]:
    """A `sil` with letters or phones under it is a word."""
    spoken = set(tier.spoken)
    words = []
    for span in tier.labelled:
        if span in spoken or (is_pause_label(span.label) and len(words_between(units, span.start, span.end)) > 1):
            words.append(span)
    return words


def named_apart(names: Sequence[str]) -> list[str]:
    """Two tiers of one name are two speakers, so the later gets a number."""
    earlier_names = set()
    distinct = []
    for number, name in enumerate(names, 1):
        distinct.append(f"{name} {number}" if name in earlier_names else name)
        earlier_names.add(name)
    return distinct


def speech_in(tiers: Sequence[Tier], chosen: Sequence[str], path: Path, report: ReadReport) -> Speech:
    """`chosen` holds the names given with --tier. Without any, the tiers' structure, content and names decide."""
    candidates = [Candidate(tier, position) for position, tier in enumerate(tiers)]
    share_participants(candidates)
    aligned = _aligned_word_tiers(candidates)
    roles = Roles(path, aligned)
    if chosen:
        named = named_tiers(candidates, chosen, report)
        if not named:
            names = listed([repr(tier.name) for tier in tiers]) or "none"
            raise SegtrainError(f"{path}: no tier named {' or '.join(chosen)} has text; its tiers are {names}")
        roles.take_all(named)
        unnamed = set(candidates) - set(named)
        roles.left += [Left(tier, "not named with --tier", is_guess=False) for tier in unnamed]
    else:
        roles.decide(candidates)
    words = _in_file_order(roles.words)
    return Speech(path, words, _in_file_order(roles.utterances), roles.left, roles.paired, is_aligned=bool(aligned))


def named_tiers(tiers: Sequence[Candidate], chosen: Sequence[str], report: ReadReport) -> list[Candidate]:
    wanted = set(map(_loose, chosen))
    named = [tier for tier in tiers if tier.spans and not tier.tier.points and _loose(tier.name) in wanted]
    found = {_loose(tier.name) for tier in named}
    report.found_tiers.update(name for name in chosen if _loose(name) in found)
    return named


def _loose(name: str) -> str:
    return comparable_id(name).strip().casefold()


def _in_file_order(tiers: list[Candidate]) -> list[Candidate]:
    return sorted(tiers, key=lambda tier: tier.position)


def _aligned_word_tiers(tiers: Sequence[Candidate]) -> set[Candidate]:
    """Each `words` tier that is followed by its `letters` or `phones`, as segtrain writes them, or has its type."""
    aligned = {tier for tier in tiers if tier.tier.linguistic_type.startswith(f"{TYPE_PREFIX}words")}
    for first, second in itertools.pairwise(tiers):
        prefix = first.name.removesuffix("words")
        if prefix != first.name and second.name in (f"{prefix}letters", f"{prefix}phones"):
            aligned.add(first)
    return aligned


def word_tracks_in(tiers: Sequence[Tier], chosen: Sequence[str], path: Path, report: ReadReport) -> list[Track]:
    """For a file that is read for its word times alone."""
    # --tier also serves the corpus, so the names may be those of its utterance tiers.
    candidates = [Candidate(tier, position) for position, tier in enumerate(tiers)] if chosen else []
    names_words = any(not tier.has_sentences for tier in named_tiers(candidates, chosen, report))
    speech = speech_in(tiers, chosen if names_words else (), path, report)

    outdated = speech.outdated_words()
    if outdated:
        report.note(retyping.NOTE, path.name)
    timed_speakers = set(map(_speaker_of_words, speech.words))
    for tier in speech.utterances:
        if tier.has_sentences or tier.tier.dependent or _speaker_of_words(tier) in timed_speakers:
            speech.left.append(Left(tier, "utterances", is_guess=False))
        else:
            speech.words.append(tier)
    speech.words = _in_file_order(speech.words)
    speech.utterances = []
    if not speech.words:
        names = listed([repr(tier.name) for tier in tiers]) or "none"
        remedy = "call it `words`, or name it with --tier"
        raise SegtrainError(f"{path}: it has no tier of single words among {names}; {remedy}")
    speech.note_in(report)
    return [_without(outdated, track) for track in speech.tracks()]


def _without(unwanted: set[Span], track: Track) -> Track:
    words = [word for word in track.words if word not in unwanted]
    return replace(track, words=words, labelled=[span for span in track.labelled if span not in unwanted])
