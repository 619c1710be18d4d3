"""Finds the speaker and the transcript of each family of ELAN tiers: a top-level tier and all that hang on it."""

from collections import defaultdict
from collections.abc import Sequence

from segtrain.annotation.tiers.candidates import Candidate
from segtrain.annotation.tiers.names import Kind, kind_named
from segtrain.base.records import Tier


def candidates_of(tiers: Sequence[Tier]) -> list[Candidate]:
    """Prepares a file's tiers to be judged.

    A tier without a participant has its parent's, or that of a tier whose name has the same code after an @.
    """
    candidates = [Candidate(tier, position) for position, tier in enumerate(tiers)]
    by_code = {_code(tier): tier.participant for tier in tiers if tier.participant and _code(tier)}
    for family in _families(candidates):
        by_name: dict[str, str] = {}
        for candidate in family:
            tier = candidate.tier
            by_name[tier.name] = tier.participant or by_name.get(tier.parent) or by_code.get(_code(tier), "")
            candidate.speaker = by_name[tier.name] or candidate.speaker
    return candidates


def transcripts_in(tiers: Sequence[Candidate]) -> set[Candidate]:
    """The tiers that their place allows to be a transcript: the top-level ones, or the text under a tier of ids."""
    return {tier for family in _families(tiers) for tier in _possible_transcripts(*family)}


def _code(tier: Tier) -> str:
    return tier.name.partition("@")[2]


def _families(tiers: Sequence[Candidate]) -> list[list[Candidate]]:
    """Each begins with its top-level tier, and parents precede their children. A TextGrid's tiers stand alone."""
    names = {tier.name for tier in tiers if tier.name}
    children = defaultdict(list)
    for tier in tiers:
        if tier.tier.parent in names:
            children[tier.tier.parent].append(tier)
    found = [[tier] for tier in tiers if tier.tier.parent not in names]
    for family in found:
        for parent in family:  # The list grows as the loop walks down.
            family += children.pop(parent.name, [])
    in_loops = [[tier] for orphans in children.values() for tier in orphans]
    return found + in_loops


def _possible_transcripts(top: Candidate, *below: Candidate) -> list[Candidate]:
    with_text = [tier for tier in below if not tier.why_no_text]
    by_type = [tier for tier in with_text if tier.kind is Kind.TRANSCRIPT]
    by_name = [tier for tier in by_type if kind_named(tier.name) is Kind.TRANSCRIPT]
    if not top.why_no_text:
        if top.kind is Kind.TRANSCRIPT or not by_type:
            return [top]
        if top.has_sentences and top.kind is Kind.UNKNOWN:
            return [top, *by_name]  # A translation may share its type with its text, so a type casts no doubt.
    unnamed = [tier for tier in below if tier.kind in (Kind.UNKNOWN, Kind.TRANSCRIPT)]
    # If the first text tier is still empty, the next may be its translation.
    if (top.spans and not top.is_ids) or (unnamed and not unnamed[0].spans):
        unnamed = []
    # FLEx may keep the text only as a subdivision into words.
    subdivisions = [tier for tier in with_text if tier.kind is Kind.WORDS and tier.tier.dependent]
    best = by_name or by_type or [tier for tier in unnamed if tier in with_text] or subdivisions[:1]
    return [tier for tier in best if all(tier.tier.parent != other.name for other in best)]
