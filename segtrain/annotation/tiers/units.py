"""The tiers of letters or phones in a TextGrid or ELAN file."""

from collections.abc import Sequence
from pathlib import Path

from segtrain.annotation.tiers.candidates import Candidate
from segtrain.annotation.tiers.names import speaker_of_unit_tier
from segtrain.annotation.tiers.speech import named_tiers
from segtrain.annotation.tracks import Track
from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import ReadReport, listed
from segtrain.base.records import Tier


def unit_tracks_in(tiers: Sequence[Tier], chosen: Sequence[str], path: Path, report: ReadReport) -> list[Track]:
    """`chosen` holds the names given with --tier. They serve both sides of a comparison, so a file may have none."""
    candidates = [Candidate(tier, position) for position, tier in enumerate(tiers)]
    unit_tiers = named_tiers(candidates, chosen, report) or _one_for_each_speaker(candidates, path)
    if not unit_tiers:
        names = listed([repr(tier.name) for tier in tiers]) or "none"
        remedy = "call it `phones` or `letters`, or name it with --tier"
        raise SegtrainError(f"{path}: it has no tier of letters or phones among {names}; {remedy}")
    report.note("unit tiers", *(repr(tier.name) for tier in unit_tiers))
    report.note("tiers left", *(repr(tier.name) for tier in candidates if tier not in unit_tiers))
    return [Track(tier.spans, tier.labelled) for tier in unit_tiers]


def _one_for_each_speaker(candidates: Sequence[Candidate], path: Path) -> list[Candidate]:
    by_speaker: dict[str, Candidate] = {}
    for candidate in candidates:
        stated = speaker_of_unit_tier(candidate.name)
        has_own_intervals = candidate.spans and not candidate.tier.points and not candidate.tier.dependent
        if stated is None or not has_own_intervals:
            continue
        earlier = by_speaker.setdefault(candidate.tier.participant or stated, candidate)
        if earlier is not candidate:
            cause = f"the tiers {earlier.name!r} and {candidate.name!r} both hold letters or phones"
            raise SegtrainError(f"{path}: {cause}; name the one to score, with --tier")
    return list(by_speaker.values())
