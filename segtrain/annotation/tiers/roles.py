"""Decides which tiers hold words, which hold utterances, and why the others are left."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from segtrain.annotation.tiers import hierarchy, overlap, retyping
from segtrain.annotation.tiers.candidates import Candidate
from segtrain.annotation.tiers.names import DISPLACED, Hint, are_of_one_series
from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import listed

_SAME_SPEECH = "the same speech as another tier"
_DURING_SPEECH = "marks during another tier's speech"
_HEADINGS = "too little text for its length"
_ANNOTATES = "annotates another tier"
_MOSTLY = 0.8


class UnclearTiersError(SegtrainError):
    """Nothing in a file tells which of its tiers is the transcript."""


class Left(NamedTuple):
    tier: Candidate
    reason: str
    is_guess: bool
    """Whether it may be speech after all."""


class Roles:
    def __init__(self, path: Path, aligned: Collection[Candidate]) -> None:
        """`aligned` are the word tiers that an aligner wrote. They show what the speech is, so nothing is a guess."""
        self._path = path
        self._aligned = aligned
        self.words: list[Candidate] = []
        self.utterances: list[Candidate] = []
        self.left: list[Left] = []
        self.paired: set[Candidate] = set()
        """The utterance tiers that have a word tier, and those word tiers."""
        self._spelt: dict[Candidate, Candidate] = {}
        """By utterance tier, the word tier that has its very words, and not only as many."""
        self._subdivisions: set[Candidate] = set()
        """The ELAN tiers with times of their own that hang on another, and are not the transcript."""
        self._word_timeline = overlap.Timeline()
        self._utterance_timeline = overlap.Timeline()
        self._speakers: set[str] = set()

    def take_all(self, tiers: Sequence[Candidate]) -> None:
        """For tiers that the user has named."""
        for tier in filter(_is_named_word_tier, tiers):
            self._take(tier)
        others = [tier for tier in tiers if not _is_named_word_tier(tier)]
        self._pair_with_words(others)
        for tier in others:
            if tier.has_sentences or tier not in self.paired:
                self._take(tier)

    def decide(self, all_tiers: Sequence[Candidate]) -> None:
        """The surest go first, and the rest are judged beside them."""
        tiers = [tier for family in hierarchy.families(all_tiers) for tier in self._possible_speech(family)]
        for tier in sorted(filter(_is_named_word_tier, tiers), key=self._word_tier_order):
            self._judge_named_words(tier)
        others = [tier for tier in tiers if not _is_named_word_tier(tier)]
        self._pair_with_words(others)

        sentence_tiers = [tier for tier in others if tier.has_sentences]
        for tier in sorted(sentence_tiers, key=lambda tier: (self._rank(tier), -tier.seconds)):
            self._judge_sentences(tier)
        token_tiers = [tier for tier in others if not tier.has_sentences and tier not in self.paired]
        for tier in sorted(token_tiers, key=self._token_order):
            self._judge_tokens(tier)
        self._take_retyped(others)
        if not self.words and not self.utterances:
            self._take_notes_as_transcript()

    def _possible_speech(self, family: list[Candidate]) -> list[Candidate]:
        """Leaves the tiers that cannot be speech, and those that annotate an ELAN family's transcript."""
        reasons = {tier: _why_never_speech(tier) for tier in family}
        usable = [tier for tier in family if not reasons[tier]]
        top = family[0] if family[0] in usable else None
        below = [tier for tier in usable if tier is not top]
        transcripts = hierarchy.possible_transcripts(top, below)
        for tier, reason in reasons.items():
            if reason and _may_be_untyped_transcript(tier, transcripts):
                self._leave(tier, "empty, so the next one may be its translation", is_guess=True)
            elif reason:
                self._leave(tier, reason)
        if len(transcripts) > 1 and len({tier.speaker for tier in transcripts}) < len(transcripts):
            raise self._unclear(transcripts)

        possible = []
        for tier in usable:
            may_time_words = not tier.tier.dependent and not tier.has_sentences and tier.hint in (Hint.WORDS, Hint.NONE)
            if tier in transcripts:
                possible.append(tier)
            elif may_time_words and tier is not top:
                possible.append(tier)
                self._subdivisions.add(tier)
            else:
                # With no transcript in its family, text that could be one is not simply a translation.
                is_guess = not transcripts and tier.has_sentences and tier.hint in (Hint.NOTES, Hint.UNITS)
                self._leave(tier, _ANNOTATES, is_guess)
        return possible

    def _word_tier_order(self, tier: Candidate) -> tuple[bool, int]:
        """An aligner's go first, and of those the latest, since each export to ELAN adds its own."""
        is_aligned = tier in self._aligned
        return not is_aligned, -tier.position if is_aligned else 0

    def _judge_named_words(self, tier: Candidate) -> None:
        rivals = self._word_timeline.near(tier)
        if self._aligned and tier not in self._aligned and overlap.is_covered(tier, rivals):
            self._leave(tier, "replaced")
            return
        twin = overlap.twin_of(tier, _possibly_same_speaker(tier, rivals))
        if twin is None:
            self._take(tier)
        elif tier.tier.parent:
            self._leave(tier, _SAME_SPEECH)
        else:
            raise self._unclear([twin, tier])

    def _pair_with_words(self, tiers: Sequence[Candidate]) -> None:
        """A tier whose labels spell another's sentences is a word tier, whatever its name."""
        by_speaker = {tier.speaker: tier for tier in self.words if tier.speaker}
        possible_words = overlap.Timeline()
        for tier in [*self.words, *tiers]:
            if not (tier.has_sentences or tier.hint.is_against_speech or tier.tier.dependent):
                possible_words.add(tier)
        sentence_tiers = [tier for tier in tiers if tier.has_sentences]
        nearby = {tier: _possibly_same_speaker(tier, possible_words.near(tier)) for tier in sentence_tiers}

        for tier in sentence_tiers:
            spelling = (words for words in nearby[tier] if overlap.spells(words, tier))
            if words := by_speaker.get(tier.name) or next(spelling, None):
                self._pair(tier, words)
                self._spelt[tier] = words
        # The two may be in different spellings, but an aligner keeps the transcript's.
        for tier in sentence_tiers:
            if tier in self.paired or tier.hint.is_against_speech or not tier.has_phrases or self._aligned:
                continue
            free = [words for words in nearby[tier] if words not in self.paired and _is_word_level(words)]
            if words := next((words for words in free if overlap.counts_agree(words, tier)), None):
                self._pair(tier, words)

    def _pair(self, tier: Candidate, words: Candidate) -> None:
        if not _is_named_word_tier(words) and words not in self.paired:
            self._take_as_words(words)
        self.paired |= {tier, words}
        tier.speaker = tier.speaker or words.speaker

    def _rank(self, tier: Candidate) -> int:
        """The lower, the surer that it is a transcript."""
        if tier in self._spelt:
            return 0
        if tier.hint is Hint.TEXT:
            return 1
        return 3 if tier.hint.is_against_speech or tier.is_headings else 2

    def _token_order(self, tier: Candidate) -> tuple[bool, bool, int, int]:
        """Words go before the phones and marks that are judged by them."""
        return tier in self._subdivisions, tier.is_symbols or tier.is_categories, self._rank(tier), -len(tier.spans)

    def _judge_sentences(self, tier: Candidate) -> None:
        has_words = tier in self._spelt
        rivals = self._utterance_timeline.near(tier)
        if not tier.hint.is_against_speech or has_words:
            rivals = _possibly_same_speaker(tier, rivals)
        word_tiers = _possibly_same_speaker(tier, self._word_timeline.near(tier))
        twin = overlap.twin_of(tier, rivals) or _same_speaker_at_once(tier, rivals)

        if has_words and not tier.has_phrases and not overlap.counts_agree(self._spelt[tier], tier):
            self._leave(tier, "its words are on another tier")
        elif twin and (self._aligned or has_words or tier.hint.is_against_speech):
            self._leave(tier, tier.hint.value if tier.hint.is_against_speech else _SAME_SPEECH)
        elif twin:
            self._settle(tier, twin)
        elif not has_words and (mirror := overlap.mirror_of(tier, self._utterance_timeline.near(tier))):
            self._settle_between_participants(tier, mirror)
        elif tier in self.paired:
            self._take(tier)
        elif self._is_headings_over_speech(tier):
            self._leave(tier, _HEADINGS, is_guess=True)
        elif tier.hint.is_against_speech:
            self._judge_against_its_name(tier, overlap.is_covered(tier, [*rivals, *word_tiers]))
        elif self._comments_on_words(tier, word_tiers):
            self._leave(tier, _DURING_SPEECH, is_guess=True)
        else:
            self._take(tier)

    def _is_headings_over_speech(self, tier: Candidate) -> bool:
        return tier.is_headings and tier.hint is not Hint.TEXT and bool(self.words or self.utterances)

    def _comments_on_words(self, tier: Candidate, word_tiers: list[Candidate]) -> bool:
        """Whether it lies over words that are all the transcript there is, and says something else."""
        if self._aligned:
            return overlap.is_covered(tier, word_tiers)
        lone = [words for words in word_tiers if words not in self.paired]
        return tier.hint is not Hint.TEXT and overlap.is_covered(tier, lone)

    def _settle(self, tier: Candidate, twin: Candidate) -> None:
        """Of two tiers over the same stretches, the transcript is the surer one, or else the first and fuller."""
        is_partial_afterthought = tier.position > twin.position and tier.seconds < _MOSTLY * twin.seconds
        if self._rank(twin) >= self._rank(tier) and not is_partial_afterthought:
            raise self._unclear([twin, tier])
        self._leave(tier, _SAME_SPEECH, is_guess=twin not in self._spelt)

    def _settle_between_participants(self, tier: Candidate, mirror: Candidate) -> None:
        """Their order and size do not tell: one translator's tier may serve several speakers."""
        if self._rank(mirror) >= self._rank(tier):
            raise self._unclear([mirror, tier])
        self._leave(tier, _SAME_SPEECH, is_guess=mirror not in self._spelt)

    def _judge_against_its_name(self, tier: Candidate, is_covered: bool) -> None:
        """Speech in a time of its own is a speaker's, unless the name is one that no person has."""
        may_be_speaker = tier.hint in (Hint.CODES, Hint.UNITS)
        if may_be_speaker and not is_covered:
            self._take(tier)
        else:
            is_borne_out = is_covered and tier.hint not in (Hint.CODES, Hint.NOTES)
            self._leave(tier, tier.hint.value, is_guess=not is_borne_out)

    def _judge_tokens(self, tier: Candidate) -> None:
        """Single tokens may be words, a word list, short answers, phones or marks."""
        rivals = [*self._word_timeline.near(tier), *self._utterance_timeline.near(tier)]
        is_covered = overlap.is_covered(tier, rivals)
        is_phones = tier.is_symbols and tier.runs_on
        if tier in self._subdivisions and is_covered:
            self._leave(tier, _ANNOTATES)
        elif tier.hint.is_against_speech:
            self._judge_hinted_tokens(tier, is_covered, is_phones)
        elif is_covered:
            self._judge_covered_tokens(tier, rivals, is_phones)
        elif self._is_headings_over_speech(tier):
            self._leave(tier, _HEADINGS, is_guess=True)
        elif rivals and tier.is_categories and not tier.is_backchannels and tier.hint is not Hint.TEXT:
            self._leave(tier, "a few labels, repeated", is_guess=True)
        elif tier.speaker and tier.speaker in self._speakers and tier.hint is not Hint.TEXT:
            self._leave(tier, "a second tier of one participant", is_guess=True)
        else:
            self._take(tier)

    def _judge_hinted_tokens(self, tier: Candidate, is_covered: bool, is_phones: bool) -> None:
        if tier.hint is not Hint.CODES:
            self._leave(tier, tier.hint.value, is_guess=tier.hint is Hint.NOTES and not is_covered)
        elif tier.is_backchannels and not tier.runs_on:
            self._take(tier)
        elif is_covered or is_phones:
            self._leave(tier, tier.hint.value)
        elif tier.is_symbols or tier.is_categories:
            self._leave(tier, tier.hint.value, is_guess=True)
        else:
            self._take(tier)

    def _judge_covered_tokens(self, tier: Candidate, rivals: list[Candidate], is_phones: bool) -> None:
        twin = overlap.twin_of(tier, _possibly_same_speaker(tier, rivals))
        is_marks = tier.is_symbols or tier.is_categories
        is_new_speaker = bool(tier.speaker) and tier.speaker not in self._speakers
        is_of_a_series = any(are_of_one_series(tier.name, rival.name) for rival in rivals)
        is_like_its_rivals = tier.runs_on and not tier.speaker and not self.utterances

        if is_phones:
            self._leave(tier, Hint.UNITS.value, is_guess=not all(map(_is_word_level, rivals)))
        elif twin and not is_marks and not twin.has_sentences and not _is_named_word_tier(twin):
            self._settle(tier, twin)
        elif twin:
            self._leave(tier, _SAME_SPEECH, is_guess=not is_marks and not _is_named_word_tier(twin))
        elif not is_marks and (mirror := overlap.mirror_of(tier, rivals)):
            self._settle_between_participants(tier, mirror)
        elif tier.is_backchannels or is_of_a_series or (not is_marks and (is_new_speaker or is_like_its_rivals)):
            self._take(tier)
        else:
            self._leave(tier, _DURING_SPEECH, is_guess=True)

    def _take_retyped(self, tiers: Sequence[Candidate]) -> None:
        """The tier that an aligner's words came from stays the transcript, however little of it they still spell."""
        possible = {tier for tier in tiers if not tier.hint.is_against_speech}
        left = overlap.Timeline()
        for tier in (one.tier for one in self.left if one.tier in possible):
            left.add(tier)
        for words in (words for words in self.words if words in self._aligned):
            if overlap.is_covered(words, _possibly_same_speaker(words, self._utterance_timeline.near(words))):
                continue
            sources = [tier for tier in _possibly_same_speaker(words, left.near(words)) if _is_source_of(words, tier)]
            if sources and sources[0] not in self.utterances and retyping.outdated_words(words, sources[0]):
                self.left = [one for one in self.left if one.tier is not sources[0]]
                self._pair(sources[0], words)
                self._take_as_utterances(sources[0])

    def _take_notes_as_transcript(self) -> None:
        """Where they are the only text in the file."""
        notes = [left for left in self.left if left.reason == Hint.NOTES.value and left.tier.has_sentences]
        if len(notes) == 1:
            self.left.remove(notes[0])
            self._take(notes[0].tier)

    def _take(self, tier: Candidate) -> None:
        if _is_word_level(tier):
            self._take_as_words(tier)
        else:
            self._take_as_utterances(tier)

    def _take_as_utterances(self, tier: Candidate) -> None:
        self.utterances.append(tier)
        self._utterance_timeline.add(tier)
        self._speakers.add(tier.speaker)

    def _take_as_words(self, tier: Candidate) -> None:
        self.words.append(tier)
        self._word_timeline.add(tier)
        self._speakers.add(tier.speaker)

    def _leave(self, tier: Candidate, reason: str, is_guess: bool = False) -> None:
        self.left.append(Left(tier, reason, is_guess and not self._aligned))

    def _unclear(self, tiers: Sequence[Candidate]) -> UnclearTiersError:
        *others, last = [repr(tier.name) for tier in sorted(tiers, key=lambda tier: tier.position)]
        cause = f"the tiers {listed(others)} and {last} cover the same speech"
        return UnclearTiersError(f"{self._path}: {cause}; name the one with the transcript, with --tier")


def _why_never_speech(tier: Candidate) -> str | None:
    if tier.tier.points:
        return "points"
    if not tier.spans:
        return "empty"
    if tier.name.endswith(DISPLACED):
        return "replaced"
    if tier.hint in (Hint.WORDS, Hint.TEXT):
        return None
    if tier.tier.controlled:
        return "a controlled vocabulary"
    if tier.is_numbers:
        return "numbers or ids"
    return "tags" if tier.is_tags else None


def _may_be_untyped_transcript(tier: Candidate, transcripts: Sequence[Candidate]) -> bool:
    """Whether it is empty and stands before a sibling that was taken for the transcript for want of another."""
    if tier.spans or not tier.tier.parent or tier.hint.is_against_speech:
        return False
    siblings = [other for other in transcripts if other.tier.parent == tier.tier.parent]
    return any(other.hint is Hint.NONE and other.position > tier.position for other in siblings)


def _is_source_of(words: Candidate, tier: Candidate) -> bool:
    is_named_so = tier.hint is Hint.TEXT or tier.name == words.speaker
    return retyping.hangs_on(words, tier) or (is_named_so and overlap.is_covered(words, [tier]))


def _is_named_word_tier(tier: Candidate) -> bool:
    return tier.hint is Hint.WORDS and not tier.has_phrases and not tier.tier.dependent


def _is_word_level(tier: Candidate) -> bool:
    """A dependent tier has only its parent's times, which are not the words'."""
    return _is_named_word_tier(tier) or (tier.runs_on and not tier.has_sentences and not tier.tier.dependent)


def _possibly_same_speaker(tier: Candidate, others: Sequence[Candidate]) -> list[Candidate]:
    """Without those that the file gives to someone else."""
    return [other for other in others if not tier.speaker or other.speaker in ("", tier.speaker)]


def _same_speaker_at_once(tier: Candidate, others: Sequence[Candidate]) -> Candidate | None:
    """Nobody says two things at once."""
    own = [other for other in others if tier.speaker and other.speaker == tier.speaker]
    return own[0] if own and overlap.is_covered(tier, own) else None
