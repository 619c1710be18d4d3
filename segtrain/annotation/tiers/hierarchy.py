"""Finds the transcript in each family of ELAN tiers: a top-level tier and all that hang on it."""

from collections.abc import Sequence

from segtrain.annotation.tiers.candidates import Candidate
from segtrain.annotation.tiers.names import Hint, hint_in


def families(tiers: Sequence[Candidate]) -> list[list[Candidate]]:
    """Each begins with its top-level tier, and parents precede their children."""
    names = {tier.name for tier in tiers}
    children: dict[str, list[Candidate]] = {}
    tops = []
    for tier in tiers:
        if tier.tier.parent and tier.tier.parent in names:
            children.setdefault(tier.tier.parent, []).append(tier)
        else:
            tops.append(tier)
    all_families = []
    for top in tops:
        family = [top]
        for parent in family:  # The list grows as the loop walks down.
            family += children.pop(parent.name, [])
        all_families.append(family)
    in_loops = [[tier] for orphans in children.values() for tier in orphans]
    return all_families + in_loops


def share_participants(tiers: Sequence[Candidate]) -> None:
    """A tier without a participant has its parent's, or that of a tier whose name has the same code after an @."""
    by_code = {_code(tier): tier.tier.participant for tier in tiers if tier.tier.participant and _code(tier)}
    by_name: dict[str, str] = {}
    for family in families(tiers):
        for tier in family:
            participant = tier.tier.participant or by_name.get(tier.tier.parent) or by_code.get(_code(tier), "")
            if tier.name:
                by_name[tier.name] = participant
            tier.speaker = participant or tier.speaker


def _code(tier: Candidate) -> str:
    _kind, _, code = tier.name.partition("@")
    return code


def possible_transcripts(top: Candidate | None, below: Sequence[Candidate]) -> list[Candidate]:
    """`top` is None if it holds only ids or nothing. Several of one speaker mean that the structure does not tell."""
    named = [tier for tier in below if tier.hint is Hint.TEXT]
    if top is None:
        unnamed = [tier for tier in below if tier.hint is Hint.NONE]
        sentences = [tier for tier in unnamed if tier.has_sentences]
        # FLEx may keep the text only as a subdivision into words.
        subdivisions = [tier for tier in below if tier.hint is Hint.WORDS and tier.tier.dependent]
        return _first_of_each_speaker(named) or _topmost(sentences or unnamed) or subdivisions[:1]
    if not named or top.hint is Hint.TEXT:
        return [top]
    if top.hint.is_against_speech or not top.has_sentences:
        return _first_of_each_speaker(named)
    # A linguistic type alone, which a translation may share with its text, casts no doubt on the top tier.
    return [top, *(tier for tier in named if hint_in(tier.name) is Hint.TEXT)]


def _first_of_each_speaker(tiers: Sequence[Candidate]) -> list[Candidate]:
    """A tier that is called a transcript outranks one that only has such a type."""
    by_name = [tier for tier in tiers if hint_in(tier.name) is Hint.TEXT]
    if not by_name:
        return _topmost(tiers)
    first: dict[str, Candidate] = {}
    for tier in by_name:
        first.setdefault(tier.speaker, tier)
    return list(first.values())


def _topmost(tiers: Sequence[Candidate]) -> list[Candidate]:
    """The first and its siblings."""
    return [tier for tier in tiers if tier.tier.parent == tiers[0].tier.parent]
