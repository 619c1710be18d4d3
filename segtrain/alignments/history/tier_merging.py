"""Joins two versions of a TextGrid that were made from the same one, as version control joins two texts.

`theirs` is the version that is brought in. Where both have changed the same edge or label, it wins over `current`.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.alignments.edits import marks
from segtrain.alignments.edits.in_textgrid import DECIMALS, plain_name
from segtrain.alignments.history.versions import TierKey, tier_keys
from segtrain.alignments.matching import diff, spans_overlap
from segtrain.annotation.textgrid import tiled
from segtrain.base.alignment import UNIT_TIERS, WORDS
from segtrain.base.records import Span, Tier

_TIMED_KINDS = (WORDS, *UNIT_TIERS)
_OWN_KINDS = (*_TIMED_KINDS, *marks.TIERS, marks.DISMISSALS)


class _Placed(NamedTuple):
    tier: TierKey
    span: Span


class _Merged(NamedTuple):
    tier: TierKey
    span: Span
    theirs: Span | None
    """None if only the current version has it."""
    earlier_tiers: tuple[TierKey, ...] = ()
    """Its tier in the current version and in theirs, if both have it."""


def is_own_tier(name: str) -> bool:
    """Whether a tier has one of the names that segtrain gives."""
    return layout.kind_of_tier(name) in _OWN_KINDS


def merged_tiers(base: Sequence[Tier], current: Sequence[Tier], theirs: Sequence[Tier]) -> list[Tier]:
    """The changes from `base` to `theirs`, made to `current`."""
    seconds = max((span.end for tier in (*current, *theirs) for span in tier.spans), default=0.0)
    versions = [dict(zip(tier_keys(plain_name(one.name) for one in tiers), tiers)) for tiers in (base, current, theirs)]
    of_base, of_current, of_theirs = versions
    known = of_theirs | of_current
    kept = [tier for tier in known if tier not in of_base or (tier in of_current and tier in of_theirs)]

    # A line may change its speaker, and a speaker the tier's name, so all speakers' tiers of a kind count as one.
    families = defaultdict(list)
    for name, number in of_base | known:
        families[layout.kind_of_tier(name) if is_own_tier(name) else name, number].append((name, number))
    merged = []
    for family in families.values():
        merged += _merged_spans(*(_labelled(version, family) for version in versions))

    spans_of: dict[TierKey, list[_Merged]] = {tier_id: [] for tier_id in kept}
    for one in _on_living_tiers(merged, kept):
        spans_of.setdefault(one.tier, []).append(one)
    result = []
    for tier_id, own in spans_of.items():
        tier = known.get(tier_id) or Tier(_spelt_as_its_words(tier_id, known), [])
        spans = sorted((one.span for one in own), key=attrgetter("start")) if tier.points else _in_order(own)
        # A tier that one version has just so keeps the boundaries between its empty intervals too.
        versions_of_tier = [version for version in (of_theirs, of_current) if tier_id in version]
        same = [version for version in versions_of_tier if [one.span for one in _labelled(version, [tier_id])] == spans]
        joined = replace(tier, spans=spans if tier.points else tiled(spans, seconds))
        result.append(same[0][tier_id] if same else joined)
    return result


def merged_words(base: Sequence[Span], current: Sequence[Span], theirs: Sequence[Span]) -> list[Span]:
    """As `merged_tiers`, for the words of one utterance."""
    placed = ([_Placed((WORDS, 0), word) for word in words] for words in (base, current, theirs))
    return _in_order(_merged_spans(*placed))


def _labelled(version: dict[TierKey, Tier], family: Iterable[TierKey]) -> list[_Placed]:
    """The labelled spans of these tiers, in the order of time."""
    tiers = [(tier_id, version[tier_id]) for tier_id in family if tier_id in version]
    placed = [_Placed(one, span) for one, tier in tiers for span in tier.spans if tier.points or span.label.strip()]
    return sorted(placed, key=lambda one: one.span.start)


def _time(seconds: float) -> float:
    return round(seconds, DECIMALS)


def _key(span: Span) -> tuple[str, float, float]:
    return span.label, _time(span.start), _time(span.end)


def _merged_spans(base: list[_Placed], current: list[_Placed], theirs: list[_Placed]) -> list[_Merged]:
    in_current = _paired(base, current)
    origin_of = {position: number for number, position in _paired(base, theirs).items()}

    # An edge that they have left where it was goes where the current version has put it.
    starts, ends = {}, {}
    for number, position in in_current.items():
        old, new = base[number], current[position]
        starts[old.tier, _time(old.span.start)] = new.span.start
        ends[old.tier, _time(old.span.end)] = new.span.end

    added_positions = set(range(len(current))) - set(in_current.values())
    added = {_key(current[position].span): current[position] for position in sorted(added_positions)}
    merged = []
    for position, (tier, span) in enumerate(theirs):
        origin = origin_of.get(position)
        old = theirs[position] if origin is None else base[origin]
        start_key, end_key = (old.tier, _time(span.start)), (old.tier, _time(span.end))
        start = starts.get(start_key, ends.get(start_key, span.start))
        end = ends.get(end_key, starts.get(end_key, span.end))
        if origin is None:
            twin = added.pop(_key(span), None)
            merged.append(_Merged(tier, twin.span if twin else replace(span, start=start, end=end), span))
        elif origin in in_current:
            now = current[in_current[origin]]
            label = now.span.label if span.label == old.span.label else span.label
            moved = replace(now.span, label=label, start=start, end=end)
            merged.append(_Merged(now.tier if tier == old.tier else tier, moved, span, (now.tier, tier)))
        elif (tier, _key(span)) != (old.tier, _key(old.span)):
            merged.append(_Merged(tier, span, span))
    return merged + [_Merged(tier, span, None) for tier, span in added.values()]


def _paired(old: list[_Placed], new: list[_Placed]) -> dict[int, int]:
    """For each old span that is still there, however changed, its position among the new ones.

    Spans that have not changed are anchors. The others are paired only between the same two.
    """
    # Another model may put a word anywhere. Marks all have the same label, so only their times pair them.
    may_be_retimed = all(layout.kind_of_tier(name) in _TIMED_KINDS for name, _ in {one.tier for one in old})
    if may_be_retimed and [(one.tier, one.span.label) for one in old] == [(one.tier, one.span.label) for one in new]:
        return {number: number for number in range(len(old))}
    pairs = _anchors(old, new)
    anchor_at = {position: number for number, position in pairs.items()}
    old_gaps = _between_anchors(old, {number: number for number in pairs})
    new_gaps = _between_anchors(new, anchor_at)
    for anchor, numbers in old_gaps.items():
        positions = new_gaps.get(anchor, [])
        labels = [old[number].span.label for number in numbers], [new[position].span.label for position in positions]
        for first, second in diff(*labels):
            number, position = numbers[first], positions[second]
            before, after = old[number].span, new[position].span
            if (may_be_retimed and before.label == after.label) or spans_overlap(before, after):
                pairs[number] = position
    return pairs


def _anchors(old: list[_Placed], new: list[_Placed]) -> dict[int, int]:
    """Pairs the spans that are the same, on the same tier first."""
    pairs: dict[int, int] = {}
    for key_of in (lambda one: (one.tier, _key(one.span)), lambda one: _key(one.span)):
        taken = set(pairs.values())
        free = {key_of(one): position for position, one in enumerate(new) if position not in taken}
        for number, one in enumerate(old):
            if number not in pairs and (key := key_of(one)) in free:
                pairs[number] = free.pop(key)
    return pairs


def _between_anchors(spans: list[_Placed], anchors: dict[int, int]) -> dict[int, list[int]]:
    """The positions of the other spans, by the anchor before them. `anchors` names each by its position."""
    gaps = defaultdict(list)
    anchor = -1
    for position in range(len(spans)):
        anchor = anchors.get(position, anchor)
        if position not in anchors:
            gaps[anchor].append(position)
    return gaps


def _prefix_of(tier: TierKey) -> str:
    return tier[0].removesuffix(layout.kind_of_tier(tier[0]))


def _on_living_tiers(merged: list[_Merged], kept: Sequence[TierKey]) -> list[_Merged]:
    """Moves what one version has added to a tier that the other has renamed. It follows that tier's nearest word."""
    prefixes = {_prefix_of(tier) for tier in kept if layout.kind_of_tier(tier[0]) == WORDS}
    words = [one for one in merged if one.tier in kept and layout.kind_of_tier(one.tier[0]) == WORDS]
    placed = []
    for one in merged:
        prefix, kind = _prefix_of(one.tier), layout.kind_of_tier(one.tier[0])
        is_stranded = kind in marks.TIERS or (kind in _TIMED_KINDS and one.tier not in kept)
        if words and is_stranded and prefix not in prefixes:
            side = 0 if one.theirs is None else 1
            mates = [word for word in words if word.earlier_tiers and _prefix_of(word.earlier_tiers[side]) == prefix]
            nearest = min(mates or words, key=lambda word: abs(word.span.middle - one.span.middle))
            one = one._replace(tier=(_prefix_of(nearest.tier) + kind, 0))
        placed.append(one)
    return placed


def _spelt_as_its_words(tier: TierKey, known: dict[TierKey, Tier]) -> str:
    """The name for a tier that neither version has."""
    words = known[_prefix_of(tier) + WORDS, 0].name.rstrip()
    return words[: -len(WORDS)] + layout.kind_of_tier(tier[0])


def _in_order(merged: Sequence[_Merged]) -> list[Span]:
    """The merged spans without overlaps.

    Where edges of the two versions cross, theirs count. A span that only the current version has takes what the
    others leave of its time around its middle.
    """
    shared = sorted(((one.span, one.theirs) for one in merged if one.theirs), key=lambda pair: pair[1].start)
    times = [time for span, _ in shared for time in (span.start, span.end)]
    their_times = [time for _, span in shared for time in (span.start, span.end)]
    unchecked = list(range(len(times) - 1))
    while unchecked:
        edge = unchecked.pop()
        is_inside_a_span = edge % 2 == 0
        if times[edge] > times[edge + 1] or (is_inside_a_span and times[edge] == times[edge + 1]):
            # Both edges go back to their times, each with the edge that it is joined to there.
            for near in range(max(0, edge - 1), min(edge + 3, len(times))):
                if their_times[near] in their_times[edge : edge + 2] and times[near] != their_times[near]:
                    times[near] = their_times[near]
                    unchecked += range(max(0, near - 1), min(near + 1, len(times) - 1))
    spans = [replace(span, start=start, end=end) for (span, _), start, end in zip(shared, times[::2], times[1::2])]
    placed = list(spans)
    for other in (one.span for one in merged if one.theirs is None):
        following = bisect.bisect(spans, other.middle, key=attrgetter("start"))
        earliest = spans[following - 1].end if following else other.start
        latest = spans[following].start if following < len(spans) else other.end
        start, end = max(earliest, other.start), min(latest, other.end)
        if start < end:
            placed.append(replace(other, start=start, end=end))
    return sorted(placed, key=attrgetter("start"))
