"""The times of words, or of letters or phones, in a TextGrid or ELAN file that is read for those alone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segtrain.annotation.tiers import retyping
from segtrain.annotation.tiers.candidates import Candidate, named_tiers, names_of
from segtrain.annotation.tiers.guessing import speech_in
from segtrain.annotation.tiers.hierarchy import candidates_of
from segtrain.annotation.tiers.names import split_name
from segtrain.annotation.tiers.speech import speaker_of_words
from segtrain.annotation.tracks import Track
from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Span, Tier

_UNIT_TIER = re.compile("phone(me)?s?|phonetic|phn|ph|ipa|mau|letters?", re.IGNORECASE)


def word_tracks_in(tiers: Sequence[Tier], chosen: Sequence[str], path: Path, report: ReadReport) -> list[Track]:
    """Each speaker's words. `chosen` holds the names given with --tier, which may be meant for the corpus instead."""
    names_words = chosen and any(not tier.has_sentences for tier in named_tiers(candidates_of(tiers), chosen, report))
    speech = speech_in(tiers, chosen if names_words else (), path, report)

    outdated = speech.outdated_words()
    if outdated:
        report.note(retyping.NOTE, path.name)
    timed_speakers = set(map(speaker_of_words, speech.words))
    for tier in speech.utterances:
        if tier.has_sentences or tier.tier.dependent or speaker_of_words(tier) in timed_speakers:
            speech.leave(tier, "utterances")
        else:
            speech.words.append(tier)
    speech.words.sort(key=lambda tier: tier.position)
    speech.doubtful = [tier for tier in speech.doubtful if tier not in speech.utterances or tier in speech.words]
    speech.utterances = []
    if not speech.words:
        remedy = "call it `words`, or name it with --tier"
        raise SegtrainError(f"{path}: it has no tier of single words among {names_of(tiers)}; {remedy}")
    speech.note_in(report)
    return [_without(outdated, track) for track in speech.tracks()]


def _without(unwanted: set[Span], track: Track) -> Track:
    words = [word for word in track.words if word not in unwanted]
    return replace(track, words=words, labelled=[span for span in track.labelled if span not in unwanted])


def unit_tracks_in(tiers: Sequence[Tier], chosen: Sequence[str], path: Path, report: ReadReport) -> list[Track]:
    """Each speaker's letters or phones. The names in `chosen` may be meant for the other side of a comparison."""
    candidates = candidates_of(tiers)
    unit_tiers = named_tiers(candidates, chosen, report) or _one_for_each_speaker(candidates, path)
    if not unit_tiers:
        remedy = "call it `phones` or `letters`, or name it with --tier"
        raise SegtrainError(f"{path}: it has no tier of letters or phones among {names_of(tiers)}; {remedy}")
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
