"""Decides which tiers of a TextGrid or ELAN file hold speech, words or units, unless --tier names them.

1. Tiers without text are left, and so are ELAN's tiers that annotate a transcript.
2. A tier holds words if it is called so, or spells another tier's sentences.
3. A tier that is named for something else, such as a translation, is left.
4. Of two tiers over the same stretches, the surer is read. If neither is, the file is refused.
5. Marks on another tier's speech are left, and any other tier is a speaker's.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.annotation.tiers import hierarchy
from segtrain.annotation.tiers.candidates import (
    NEARLY_ALL,
    Candidate,
    concurrent,
    is_covered,
    of_same_speaker,
    spells,
    twin_of,
)
from segtrain.annotation.tiers.names import NOT_SPEECH, Kind, split_name
from segtrain.annotation.tiers.speech import RETYPED, Speech, aligned_word_tiers, hangs_on, outdated_words
from segtrain.annotation.tracks import Track
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import comparable_id
from segtrain.base.read_report import ReadReport, listed
from segtrain.base.records import Span, Tier
from segtrain.base.shell import shell_command

_UNIT_TIER = re.compile("phone(me)?s?|phonetic|phn|ph|ipa|mau|letters?", re.IGNORECASE)


class UnclearTiersError(SegtrainError):
    """Nothing in a file tells which of its tiers is the transcript."""


def speech_in(tiers: Sequence[Tier], chosen: Sequence[str], path: Path, report: ReadReport) -> Speech:
    """Sorts a file's tiers into words, utterances and the rest. `chosen` holds the names given with --tier."""
    candidates = hierarchy.candidates_of(tiers)
    speech = Speech(path, aligned_word_tiers(candidates))
    if not chosen:
        _guess(speech, [tier for tier in candidates if not tier.why_no_text], hierarchy.transcripts_in(candidates))
    elif named := _named_tiers(candidates, chosen, report):
        _find_unnamed_word_tiers(named)
        speech.words = [tier for tier in named if tier.is_word_tier]
        others = [tier for tier in named if not tier.is_word_tier]
        _pair_with_words(speech, others)
        for tier in others:
            speech.take(tier)
    else:
        raise SegtrainError(f"{path}: no tier named {' or '.join(chosen)} has text; its tiers are {_names_of(tiers)}")

    for tier in set(candidates) - {*speech.words, *speech.utterances, *speech.left}:
        speech.leave(tier, "not named with --tier" if chosen else tier.why_no_text)
    speech.words.sort(key=lambda tier: tier.position)
    speech.utterances.sort(key=lambda tier: tier.position)
    return speech


def _named_tiers(tiers: Sequence[Candidate], chosen: Sequence[str], report: ReadReport) -> list[Candidate]:
    """The tiers with text that --tier names, in any letter case."""
    wanted = set(map(_loose, chosen))
    named = [tier for tier in tiers if tier.spans and not tier.tier.points and _loose(tier.name) in wanted]
    found = {_loose(tier.name) for tier in named}
    report.found_tiers.update(name for name in chosen if _loose(name) in found)
    return named


def _names_of(tiers: Sequence[Tier | Candidate]) -> str:
    return listed([repr(tier.name) for tier in tiers]) or "none"


def _loose(name: str) -> str:
    return comparable_id(name).strip().casefold()


def _guess(speech: Speech, tiers: list[Candidate], transcripts: set[Candidate]) -> None:
    """Fills in `speech` from the tiers with text. The surest go first, and each is judged beside those read so far."""
    _find_unnamed_word_tiers([tier for tier in tiers if tier in transcripts or not tier.has_sentences])
    # An aligner's word tiers go first, and of those the latest, since each export to ELAN adds its own.
    word_tiers = [tier for tier in tiers if tier.is_word_tier]
    word_tiers.sort(key=lambda tier: -tier.position if tier in speech.aligned else 1)
    twins = {tier: _judge_words(speech, tier) for tier in word_tiers}

    others = [tier for tier in tiers if tier in transcripts and not tier.is_word_tier]
    _pair_with_words(speech, others)
    others = [tier for tier in others if tier.kind not in NOT_SPEECH or tier in speech.paired]
    others.sort(key=lambda tier: (_doubt(speech, tier), not tier.has_sentences, -tier.seconds))
    twins |= {tier: _judge(speech, tier) for tier in others}
    if any(twins.values()):
        raise _refusal(speech.path, twins, speech.words + speech.utterances)

    speech.doubtful += [tier for tier in speech.utterances if _doubt(speech, tier) > 1 and _may_be_notes(speech, tier)]
    for tier in (tier for tier in tiers if tier not in twins):
        reason = tier.kind.value if tier in transcripts else "annotates another tier"
        speech.leave(tier, reason, may_be_speech=not speech.aligned and _may_be_speech(speech, tier))


def _find_unnamed_word_tiers(tiers: list[Candidate]) -> None:
    """Marks each tier that spells another's sentences as words. Phones that spell a named pronunciation are none."""
    plain = [tier for tier in tiers if tier.kind in (Kind.UNKNOWN, Kind.TRANSCRIPT)]
    with_sentences = [tier for tier in plain if tier.has_sentences]
    for tier in (tier for tier in plain if not tier.has_sentences and not tier.tier.dependent):
        if any(spells(tier, sentences) for sentences in of_same_speaker(tier, concurrent(tier, with_sentences))):
            tier.kind = Kind.WORDS


def _pair_with_words(speech: Speech, tiers: list[Candidate]) -> None:
    """Finds each utterance tier's words. The tier that an aligner read keeps them, even if it has been retyped."""
    by_speaker = {words.speaker: words for words in speech.words if words.speaker}
    for tier in (tier for tier in tiers if tier.has_sentences):
        spelling = (words for words in concurrent(tier, of_same_speaker(tier, speech.words)) if spells(words, tier))
        if words := by_speaker.get(tier.name) or next(spelling, None):
            speech.pair(tier, words)
    for words in sorted(speech.words, key=lambda words: words.position):
        if words in speech.aligned and words not in speech.paired.values():
            free = concurrent(words, (tier for tier in of_same_speaker(words, tiers) if tier not in speech.paired))
            if source := next((tier for tier in free if _is_retyped_source(words, tier)), None):
                speech.pair(source, words)


def _is_retyped_source(words: Candidate, tier: Candidate) -> bool:
    """Whether an aligner's words came from this tier, by its place or its name, and no longer spell all of it."""
    is_named_so = tier.kind is Kind.TRANSCRIPT or tier.name == words.speaker
    is_source = hangs_on(words, tier) or (is_named_so and is_covered(words, [tier]))
    return is_source and tier.kind in (Kind.UNKNOWN, Kind.TRANSCRIPT) and bool(outdated_words(words, tier))


def _doubt(speech: Speech, tier: Candidate) -> int:
    """The lower, the surer that the tier is speech."""
    if tier.is_word_tier or tier in speech.paired:
        return 0
    return {Kind.TRANSCRIPT: 1, Kind.CODES: 3}.get(tier.kind, 2)


def _judge_words(speech: Speech, tier: Candidate) -> Candidate | None:
    """Takes or leaves a word tier, and returns any other one from which nothing tells it apart."""
    rivals = concurrent(tier, speech.words)
    twin = twin_of(tier, of_same_speaker(tier, rivals))
    if (speech.aligned and tier not in speech.aligned and is_covered(tier, rivals)) or (twin and tier.tier.parent):
        speech.leave(tier, "replaced")
        return None
    speech.words.append(tier)
    return twin


def _judge(speech: Speech, tier: Candidate) -> Candidate | None:
    """Takes or leaves a tier, or else returns the tier from which nothing tells it apart."""
    own_words = speech.paired.get(tier)
    rivals = concurrent(tier, of_same_speaker(tier, speech.utterances) if own_words else speech.utterances)
    is_transcript = own_words or (tier.kind is Kind.TRANSCRIPT and tier.has_sentences and not speech.aligned)
    if not is_transcript:
        rivals += concurrent(tier, of_same_speaker(tier, speech.words))
    twin = twin_of(tier, rivals)

    if own_words and _is_divided_into(own_words, tier):
        speech.leave(tier, "its words are on another tier")
    elif twin and _doubt(speech, twin) >= _doubt(speech, tier) > 0 and not speech.aligned:
        return twin
    elif twin:
        is_plain = twin in speech.paired or tier.kind is Kind.CODES or (twin.is_word_tier and not tier.has_sentences)
        speech.leave(tier, "the same speech as another tier", may_be_speech=not is_plain)
    elif not is_transcript and _is_marks(speech, tier, rivals):
        is_plain = tier.kind is Kind.CODES and is_covered(tier, rivals)
        speech.leave(tier, "marks on another tier's speech", may_be_speech=not is_plain)
    else:
        speech.take(tier)
    return None


def _is_divided_into(words: Candidate, tier: Candidate) -> bool:
    """Whether its sentences have no spaces, so that only the word tier shows their words."""
    return not tier.has_phrases and len(words.spans) > len(tier.spans) and not outdated_words(words, tier)


def _is_marks(speech: Speech, tier: Candidate, rivals: list[Candidate]) -> bool:
    """Whether it annotates the rivals. Sentences and short answers may overlap others, but not their own speaker."""
    own = of_same_speaker(tier, rivals)
    stated = [other for other in own if tier.speaker and other.speaker]
    if tier.has_sentences:
        lone_words = speech.aligned | (set(speech.words) - set(speech.paired.values()))
        return is_covered(tier, {*stated, *(other for other in own if other in lone_words)})
    return not tier.is_backchannels and bool(stated or (tier.is_categories and rivals) or is_covered(tier, own))


def _may_be_notes(speech: Speech, tier: Candidate) -> bool:
    """For a tier that is read: whether it has hardly any time of its own, or its participant has a fuller tier."""
    others = concurrent(tier, (other for other in speech.utterances + speech.words if other is not tier))
    is_second_tier = any(
        tier.speaker and other.speaker == tier.speaker and other.seconds > tier.seconds for other in others
    )
    return not tier.is_backchannels and (is_second_tier or is_covered(tier, others, NEARLY_ALL))


def _may_be_speech(speech: Speech, tier: Candidate) -> bool:
    """For a tier that its name or its parent keeps from being read: whether it is notes, or lies outside speech."""
    is_parent = tier.name and any(other.tier.parent == tier.name for other in speech.utterances)
    if is_parent or tier.kind is Kind.EVENTS or (tier.is_marks and not tier.has_sentences):
        return False
    is_notes = tier.kind is Kind.NOTES and not tier.tier.parent
    return is_notes or not is_covered(tier, concurrent(tier, speech.utterances + speech.words))


def _refusal(path: Path, twins: dict[Candidate, Candidate | None], read: list[Candidate]) -> UnclearTiersError:
    """The error for tiers that cover the same speech. Its example keeps the first of each two, and every speaker."""
    tiers = sorted(twins, key=lambda tier: tier.position)
    pairs = [sorted([tier, twin], key=tiers.index) for tier in tiers if (twin := twins[tier])]
    firsts, seconds = zip(*pairs)
    example = {*read, *firsts} - set(seconds)
    options = shell_command(*(word for tier in tiers if tier in example for word in ("--tier", tier.name)))
    cause = f"the tiers {firsts[0].name!r} and {seconds[0].name!r} cover the same speech"
    return UnclearTiersError(f"{path}: {cause}; name those of {_names_of(tiers)} that are spoken, as in {options}")


def word_tracks_in(tiers: Sequence[Tier], chosen: Sequence[str], path: Path, report: ReadReport) -> list[Track]:
    """Each speaker's words. `chosen` holds the names given with --tier, which may be meant for the corpus instead."""
    named = _named_tiers(hierarchy.candidates_of(tiers), chosen, report) if chosen else []
    speech = speech_in(tiers, () if all(tier.has_sentences for tier in named) else chosen, path, report)

    outdated = speech.outdated_words()
    if outdated:
        report.note(RETYPED, path.name)
    timed_speakers = {tier.speaker_of_words for tier in speech.words}
    for tier in speech.utterances:
        if tier.has_sentences or tier.tier.dependent or tier.speaker_of_words in timed_speakers:
            speech.leave(tier, "utterances")
        else:
            speech.words.append(tier)
    speech.words.sort(key=lambda tier: tier.position)
    speech.doubtful = [tier for tier in speech.doubtful if tier not in speech.utterances or tier in speech.words]
    speech.utterances = []
    if not speech.words:
        remedy = "call it `words`, or name it with --tier"
        raise SegtrainError(f"{path}: it has no tier of single words among {_names_of(tiers)}; {remedy}")
    speech.note_in(report)
    return [_without(outdated, track) for track in speech.tracks()]


def _without(unwanted: set[Span], track: Track) -> Track:
    words = [word for word in track.words if word not in unwanted]
    return replace(track, words=words, labelled=[span for span in track.labelled if span not in unwanted])


def unit_tracks_in(tiers: Sequence[Tier], chosen: Sequence[str], path: Path, report: ReadReport) -> list[Track]:
    """Each speaker's letters or phones. The names in `chosen` may be meant for the other side of a comparison."""
    candidates = hierarchy.candidates_of(tiers)
    unit_tiers = _named_tiers(candidates, chosen, report) or _one_for_each_speaker(candidates, path)
    if not unit_tiers:
        remedy = "call it `phones` or `letters`, or name it with --tier"
        raise SegtrainError(f"{path}: it has no tier of letters or phones among {_names_of(tiers)}; {remedy}")
    report.note("unit tiers", *(repr(tier.name) for tier in unit_tiers))
    report.note("tiers left", *(repr(tier.name) for tier in candidates if tier not in unit_tiers))
    return [Track(tier.spans, tier.labelled) for tier in unit_tiers]


def _one_for_each_speaker(candidates: Sequence[Candidate], path: Path) -> list[Candidate]:
    by_speaker: dict[str, Candidate] = {}
    for candidate in candidates:
        content, speaker = split_name(candidate.name)
        has_own_intervals = candidate.spans and not candidate.tier.points and not candidate.tier.dependent
        if not (has_own_intervals and _UNIT_TIER.fullmatch(content.strip())):
            continue
        earlier = by_speaker.setdefault(candidate.tier.participant or speaker, candidate)
        if earlier is not candidate:
            cause = f"the tiers {earlier.name!r} and {candidate.name!r} both hold letters or phones"
            raise SegtrainError(f"{path}: {cause}; name the one to score, with --tier")
    return list(by_speaker.values())
