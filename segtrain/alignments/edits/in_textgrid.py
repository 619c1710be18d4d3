"""What a user has changed in a recording's TextGrid.

The records keep what the model gave. An edit is whatever differs from them, so deleting a TextGrid undoes it.
"""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.alignments.edits import marks, stretches
from segtrain.alignments.edits.marks import Marks
from segtrain.alignments.edits.mismatches import as_reviewed
from segtrain.annotation.pauses import is_pause_label
from segtrain.annotation.textgrid import tiled
from segtrain.base.alignment import EMPTIED, UNIT_TIERS, WORDS, Alignment, distance
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Interval, Span, Tier

DECIMALS = 6  # Other programs round the times that they save.


class _Key(NamedTuple):
    """What makes two spans the same."""

    label: str
    start: float
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


class OlderCopy(NamedTuple):
    """What it means that a file was not made from the latest version in its history."""

    is_merged: bool
    """Whether segtrain has written since, so that the file's changes were joined with the latest version."""
    lacks_edits: bool
    """If not, it lacks only a model's new times."""
    overwritten: list[Span]
    """Where it has undone edits."""
    latest: int
    """The number of the version that has those edits."""


@dataclass
class EditedTextGrid:
    """The tiers of a TextGrid that may have been edited. It tells segtrain's own tiers from the user's."""

    path: Path
    tiers: list[Tier]
    older_copy: OlderCopy | None = None

    @functools.cached_property
    def seconds(self) -> float:
        return max((span.end for tier in self.tiers for span in tier.spans), default=0.0)

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, tier in enumerate(self.tiers):
            if not tier.points:
                positions[plain_name(tier.name)].append(position)
        return positions

    def _position_of(self, name: str) -> int | None:
        """Finds a tier by its name, in any letter case unless the case tells two tiers apart."""
        positions = self._positions.get(plain_name(name), [])
        positions = [position for position in positions if self.tiers[position].name == name] or positions
        if any(self.tiers[position].spans != self.tiers[positions[0]].spans for position in positions):
            raise SegtrainError(f"{self.path}: two different tiers are called {name!r}; rename the one not to use")
        return positions[0] if positions else None

    def tiers_of_speaker(self, prefix: str) -> tuple[Tier, Tier | None]:
        """A speaker's tier of words, and that of letters or phones unless the user has removed it."""
        words = self._position_of(prefix + WORDS)
        if words is None:
            remedy = "give the tier its name back, or move the file away"
            raise SegtrainError(f"{self.path}: it has no tier {prefix + WORDS!r} any more; {remedy}")
        # A user's own tier of phones stands above the one that segtrain wrote.
        units = {self._position_of(prefix + name) for name in UNIT_TIERS}
        last_units = max((position for position in units if position is not None), default=None)
        return self.tiers[words], None if last_units is None else self.tiers[last_units]

    def mark_tiers(self, prefix: str) -> dict[str, Tier]:
        return {name: tier for name in marks.TIERS if (tier := self._mark_tier(name, prefix))}

    def _mark_tier(self, name: str, prefix: str = "") -> Tier | None:
        """A tier of such a name with other labels is the user's own."""
        named = (self.tiers[position] for position in self._positions.get(plain_name(prefix + name), []))
        return next((tier for tier in named if marks.holds_only_marks(tier, name)), None)

    @property
    def dismissal_tier(self) -> Tier | None:
        return self._mark_tier(marks.DISMISSALS)

    @property
    def dismissed(self) -> list[Interval]:
        spans = self.dismissal_tier.spans if self.dismissal_tier else []
        return [Interval(span.start, span.end) for span in spans if span.label.strip()]

    def own_tiers(self, prefix: str) -> list[Tier]:
        """The tiers that segtrain wrote for a speaker."""
        return [tier for tier in (*self.tiers_of_speaker(prefix), *self.mark_tiers(prefix).values()) if tier]

    def other_tiers(self, speakers: Iterable[str]) -> list[Tier]:
        """All tiers but those that segtrain wrote for these speakers."""
        own = {id(tier) for prefix in layout.tier_prefixes(speakers).values() for tier in self.own_tiers(prefix)}
        return [tier for tier in self.tiers if id(tier) not in own]


def plain_name(name: str) -> str:
    return name.strip().casefold()


def with_textgrid_edits(stored: Sequence[Alignment], textgrid: EditedTextGrid) -> list[Alignment]:
    """One recording's records with the file's edits, and the lines that the user has added."""
    stored = [record for record in stored if not record.is_added]
    added = marks.added_lines(textgrid.tiers)
    blanks = [stretches.blank_line(start, *line, stored, textgrid.seconds) for start, line in added.items()]
    unedited = sorted([*stored, *blanks], key=attrgetter("start")) if blanks else stored
    speakers = marks.new_speakers(textgrid.tiers, stored)
    records = [one.said_by(speakers[one.id]) if one.id in speakers else one for one in unedited]

    edited: dict[str, Alignment] = {}
    for speaker, prefix in layout.tier_prefixes(record.speaker for record in records).items():
        own = [record for record in records if record.speaker == speaker]
        words, units = (tier.spans if tier else [] for tier in textgrid.tiers_of_speaker(prefix))
        marked = {name: tier.spans for name, tier in textgrid.mark_tiers(prefix).items()}
        edited |= {record.id: record for record in as_tiers_have_them(own, words, units, marked, textgrid.seconds)}
    return as_reviewed([as_edit_of(one, edited[one.id]) for one in unedited], textgrid.dismissed)


def as_edit_of(unedited: Alignment, changed: Alignment) -> Alignment:
    """The changed record, which knows the unedited one if they differ. That of an added line has no words."""
    if unedited.is_added:
        unedited = replace(unedited, start=changed.start, end=changed.end)
    return unedited if changed == unedited else replace(changed, unedited=unedited)


def as_tiers_have_them(
    records: Sequence[Alignment], words: list[Span], units: list[Span], marked: Marks, seconds: float
) -> list[Alignment]:
    """One speaker's records, with what that speaker's tiers hold in a TextGrid of that length."""
    as_written = functools.partial(tiled, seconds=seconds)
    claims = marks.as_now(marked.get(marks.CLAIMS, []), records)
    word_shares = edited_spans(records, attrgetter("words"), words, as_written, claims)
    unit_shares = edited_spans(records, attrgetter("units"), units, as_written, claims)
    edited = []
    for record, own_words, own_units in zip(records, word_shares, unit_shares):
        record = with_edited_spans(record, own_words, own_units)
        if record.is_added and own_words:
            record = stretches.around(record, marks.spoken_span(record), seconds)
        if marks.label_at(marked.get(marks.CHECKS, []), marks.spoken_span(record).middle):
            record = replace(record, is_checked=True)
        edited.append(record)
    return edited


def with_edited_spans(record: Alignment, words: list[Span], units: list[Span]) -> Alignment:
    """An utterance that loses all of its words loses the model's confidence in them too."""
    edited = record.with_spans(words, units)
    is_emptied = not words and (record.words or record.is_added)
    return replace(edited, confidence=0.0, reason=EMPTIED) if is_emptied else edited


def have_same_content(first: Tier, second: Tier, seconds: float) -> bool:
    """Whether a TextGrid of that length would hold the same labelled spans for both tiers."""
    written = [tier.spans if tier.points else tiled(tier.spans, seconds) for tier in (first, second)]
    first_keys, second_keys = ([_key(span) for span in spans if span.label.strip()] for spans in written)
    return first_keys == second_keys


def edited_spans(
    records: Sequence[Alignment],
    spans_of: Callable[[Alignment], list[Span]],
    found: Sequence[Span],
    as_written: Callable[[list[Span]], list[Span]],
    claims: Sequence[Span] = (),
) -> list[list[Span]]:
    """Compares a file's spans with the stored ones. This is how edits are found, in TextGrids and in CTM files.

    Each record gets its own spans if the file has them as they were written, and otherwise its share of the file's.
    """
    key_of = functools.cache(_key)  # Most spans come three times: stored, as written, and as found.
    stored = list(map(spans_of, records))
    stored_keys = [list(map(key_of, spans)) for spans in stored]
    owners = _Owners(records, stored_keys)
    expected_shares = owners.shares([key_of(span) for span in as_written(list(itertools.chain(*stored)))])
    stored_labels = {span.label for spans in stored for span in spans}
    spoken = [span for span in found if span.label in stored_labels or not is_pause_label(span.label.strip())]
    found_shares = owners.shares(list(map(key_of, spoken)), claims)

    edited = []
    for own, own_keys, expected, share in zip(stored, stored_keys, expected_shares, found_shares):
        if share == expected:
            edited.append(own)
            continue
        unchanged = dict(zip(own_keys, own))  # These keep the model's confidence.
        edited.append([unchanged.get(key, Span(*key)) for key in share])
    return edited


def _key(span: Span) -> _Key:
    return _Key(" ".join(span.label.split()), round(span.start, DECIMALS), round(span.end, DECIMALS))


class _Owners:
    """Tells which of a recording's utterances a span belongs to."""

    def __init__(self, records: Sequence[Alignment], stored: list[list[_Key]]) -> None:
        self._records = records
        self._by_key = {key: number for number, keys in enumerate(stored) for key in keys}
        self._by_start = sorted(range(len(records)), key=lambda number: records[number].start)
        self._starts = [records[number].start for number in self._by_start]

    def shares(self, keys: Sequence[_Key], claims: Sequence[Span] = ()) -> list[list[_Key]]:
        """The labelled spans of each utterance, in order."""
        gone = defaultdict(list)
        for key in self._by_key.keys() - keys:
            gone[key.label].append(key)
        shares: list[list[_Key]] = [[] for _ in self._records]
        claimants = {marks.claim_label(record): number for number, record in enumerate(self._records)}
        for key in sorted(keys, key=attrgetter("start")):
            if not key.label:
                continue
            claim = marks.label_at(claims, key.middle) if claims else ""
            owner = claimants[claim] if claim in claimants else self._owner(key, gone[key.label])
            shares[owner].append(key)
        return shares

    def _owner(self, key: _Key, gone: list[_Key]) -> int:
        """A span whose edge was moved still overlaps its old self. A new one goes to the nearest utterance."""
        if key in self._by_key:
            return self._by_key[key]
        old_selves = [old for old in gone if old.start < key.end and key.start < old.end]
        if old_selves:
            return self._by_key[min(old_selves)]
        following = bisect.bisect(self._starts, key.middle)
        neighbours = self._by_start[max(0, following - 1) : following + 1]
        return min(neighbours, key=lambda number: distance(self._records[number], key.middle))
