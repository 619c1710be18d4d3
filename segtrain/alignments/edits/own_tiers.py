"""The tiers that segtrain writes into a TextGrid."""

from collections.abc import Sequence
from dataclasses import replace

from segtrain.alignments import layout
from segtrain.alignments.edits import marks
from segtrain.annotation import tiers
from segtrain.annotation.textgrid import tiled
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.records import Tier


def speakers_tiers(records: Sequence[Alignment], users_tiers: Sequence[Tier] = ()) -> list[Tier]:
    """Words, units and any marks for each speaker, in the order of the user's tiers."""
    speakers = dict.fromkeys(record.speaker for record in records)
    new_tiers = []
    for speaker, prefix in layout.tier_prefixes(tiers.in_tier_order(speakers, users_tiers)).items():
        own = [record for record in records if record.speaker == speaker]
        new_tiers.append(Tier(prefix + WORDS, [word for record in own for word in record.words]))
        new_tiers.append(Tier(prefix + own[0].unit_tier, [unit for record in own for unit in record.units]))
        new_tiers += marks.tiers_of(marks.marks_of(own), prefix)
    return new_tiers


def model_tiers(unedited: Sequence[Alignment]) -> list[Tier]:
    return speakers_tiers([record for record in unedited if not record.is_added])


def filled(some_tiers: Sequence[Tier], seconds: float) -> list[Tier]:
    """The tiers with their pauses, as a TextGrid of that length holds them."""
    return [tier if tier.points else replace(tier, spans=tiled(tier.spans, seconds)) for tier in some_tiers]


def out_of_the_way(users_tiers: Sequence[Tier], new_tiers: Sequence[Tier]) -> list[Tier]:
    """The user's tiers, renamed where they have the name of a new one."""
    taken_names = {tier.name.strip().casefold() for tier in new_tiers}
    return [
        replace(tier, name=tier.name + tiers.DISPLACED) if tier.name.strip().casefold() in taken_names else tier
        for tier in users_tiers
    ]
