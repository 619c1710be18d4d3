"""The tiers that segtrain writes into a TextGrid: words, their letters or phones, and marks.

Marks say what is checked, whose words are whose, and what needs no transcript.
"""

import bisect
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from segtrain.alignments import layout
from segtrain.annotation import tiers
from segtrain.annotation.textgrid import tiled
from segtrain.annotation.tiers.mismatches import MISMATCHES, mismatch_spans
from segtrain.base.alignment import WORDS, Alignment, distance
from segtrain.base.records import Interval, Span, Tier

CHECKS = "checked"
CLAIMS = "belongs to"
TIERS = (CHECKS, CLAIMS)
"""Each speaker has their own."""
DISMISSALS = "dismissed"
"""The recording has one."""

_DISMISSED = "[nothing to transcribe]"
_TIME = r"(?P<time>\d{1,9}\.\d+)"
_ADDED = re.compile(rf"\[line added at {_TIME} s, said by (?P<speaker>.*)\]", re.DOTALL)
_REASSIGNED = re.compile(rf"\[utterance at {_TIME} s, said by (?P<speaker>.*), not by (?P<named>.*)\]", re.DOTALL)
_LABELS = {
    CHECKS: re.compile(r"\[checked\]"),
    CLAIMS: re.compile(r"\[(utterance|line added) at [\d.]+ s(, said by .*)?\]", re.DOTALL),
    DISMISSALS: re.compile(re.escape(_DISMISSED)),
}
_SLACK_SECONDS = 0.005  # Bare punctuation may stand just past an utterance's end.

Marks = dict[str, list[Span]]
"""One speaker's, by tier."""


def marks_of(records: Sequence[Alignment]) -> Marks:
    """The marks that one speaker's records need.

    An utterance claims its words wherever the stored records would give them to another, or to none.
    """
    checks = [spoken_span(record, "[checked]") for record in records if record.is_checked]
    claims = [
        spoken_span(record, claim_label(record))
        for record in records
        if record.is_added or record.corpus_speaker is not None or (len(records) > 1 and _strays(record))
    ]
    marks = {CHECKS: checks, CLAIMS: claims}
    return {name: sorted(spans, key=attrgetter("start")) for name, spans in marks.items()}


def tiers_of(marks: Marks, prefix: str) -> list[Tier]:
    return [Tier(prefix + name, spans) for name, spans in marks.items() if spans]


def dismissal_tiers(stretches: Sequence[Interval]) -> list[Tier]:
    """Two speakers' dismissals may overlap, and then they become one."""
    spans: list[Span] = []
    for start, end in sorted(stretches):
        if spans and start < spans[-1].end:
            spans[-1] = replace(spans[-1], end=max(spans[-1].end, end))
        else:
            spans.append(Span(_DISMISSED, start, end))
    return tiers_of({DISMISSALS: spans}, prefix="")


def mismatch_tiers(records: Sequence[Alignment]) -> list[Tier]:
    """A tier for each speaker who has mismatches."""
    new_tiers = []
    for speaker, prefix in layout.tier_prefixes(record.speaker for record in records).items():
        spans = mismatch_spans(record for record in records if record.speaker == speaker)
        new_tiers += tiers_of({MISMATCHES: spans}, prefix)
    return new_tiers


def holds_only_marks(tier: Tier, name: str) -> bool:
    labels = {span.label.strip().casefold() for span in tier.spans}
    return all(_LABELS[name].fullmatch(label) for label in labels if label)


def spoken_span(record: Alignment, label: str = "") -> Span:
    """From an utterance's first word to its last. Marks lie there, since a realignment may move its extent."""
    if not record.words:
        return Span(label, record.start, record.end)
    return Span(label, record.words[0].start, record.words[-1].end)


def claim_label(record: Alignment) -> str:
    if record.added_at is not None:
        return f"[line added at {record.added_at:.3f} s, said by {record.speaker}]"
    if record.corpus_speaker is not None:
        return f"[utterance at {record.start:.3f} s, said by {record.speaker}, not by {record.corpus_speaker}]"
    return f"[utterance at {record.start:.3f} s]"


def added_lines(tiers: Sequence[Tier]) -> dict[float, tuple[str, Span]]:
    """The speaker and the claim of each line that was typed into an untranscribed stretch, by that stretch's start."""
    return {float(match["time"]): (speaker, claim) for claim, speaker, match in _claims(tiers, _ADDED)}


def new_speakers(tiers: Sequence[Tier], records: Sequence[Alignment]) -> dict[str, str]:
    """Whom utterances were given to, by their ids.

    A mark from an older version may name a start or a speaker that the records no longer have. Then its place counts.
    """
    by_name = {(record.speaker, round(record.start, 3)): record for record in records}
    speakers = {}
    for claim, speaker, match in _claims(tiers, _REASSIGNED):
        record = by_name.get((match["named"], float(match["time"])))
        record = record or max(records, key=functools.partial(_likeness, claim))
        speakers[record.id] = speaker
    return speakers


def _likeness(claim: Span, record: Alignment) -> float:
    spoken = spoken_span(record)
    return -abs(spoken.start - claim.start) - abs(spoken.end - claim.end)


def as_now(claims: Sequence[Span], records: Sequence[Alignment]) -> list[Span]:
    """One speaker's claims, each with the label that its record has now."""
    added = {f"{record.added_at:.3f}": record for record in records if record.is_added}
    reassigned = [record for record in records if record.corpus_speaker is not None]
    labels = set(map(claim_label, records))
    renamed = []
    for claim in claims:
        record = None
        if match := _ADDED.fullmatch(claim.label.strip()):
            record = added.get(match["time"])
        elif _REASSIGNED.fullmatch(claim.label.strip()) and claim.label.strip() not in labels:
            record = max(reassigned, key=functools.partial(_likeness, claim), default=None)
        renamed.append(replace(claim, label=claim_label(record)) if record else claim)
    return renamed


def _claims(tiers: Sequence[Tier], form: re.Pattern[str]) -> Iterator[tuple[Span, str, re.Match[str]]]:
    """The claims of that form on all speakers' tiers, each with its speaker. A tier's new name outranks the label."""
    for tier in (tier for tier in tiers if layout.kind_of_tier(tier.name) == CLAIMS):
        owner, has_owner, _ = tier.name.rpartition(" - ")
        for span in tier.spans:
            if match := form.fullmatch(span.label.strip()):
                is_renamed = has_owner and owner.strip().casefold() != match["speaker"].strip().casefold()
                yield span, owner if is_renamed else match["speaker"], match


def label_at(spans: Sequence[Span], time: float) -> str:
    """The label of the span that holds this time, or an empty one."""
    following = bisect.bisect(spans, time, key=attrgetter("start"))
    if following and time < spans[following - 1].end:
        return spans[following - 1].label.strip()
    return ""


def _strays(record: Alignment) -> bool:
    outermost = record.words[:1] + record.words[-1:]
    slack = 0 if all(word.lasts_a_millisecond for word in record.words) else _SLACK_SECONDS
    return any(distance(record, word.middle) > slack for word in outermost)


def speakers_tiers(records: Sequence[Alignment], users_tiers: Sequence[Tier] = ()) -> list[Tier]:
    """Words, units and any marks for each speaker, in the order of the user's tiers."""
    speakers = dict.fromkeys(record.speaker for record in records)
    new_tiers = []
    for speaker, prefix in layout.tier_prefixes(tiers.in_tier_order(speakers, users_tiers)).items():
        own = [record for record in records if record.speaker == speaker]
        new_tiers.append(Tier(prefix + WORDS, [word for record in own for word in record.words]))
        new_tiers.append(Tier(prefix + own[0].unit_tier, [unit for record in own for unit in record.units]))
        new_tiers += tiers_of(marks_of(own), prefix)
    return new_tiers


def model_tiers(unedited: Sequence[Alignment], seconds: float) -> list[Tier]:
    return filled(speakers_tiers([record for record in unedited if not record.is_added]), seconds)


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
