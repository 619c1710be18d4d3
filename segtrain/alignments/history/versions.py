"""Every version of a recording's TextGrid that segtrain has written or replaced, so that none is lost.

The file has a line for each version: a heading, a tab, and how its tiers differ from those of the version before.
"""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.base import ids
from segtrain.base.ids import comparable_id
from segtrain.base.records import Span, Tier
from segtrain.base.storage.files import damage_in, damaged
from segtrain.base.storage.folder import OutputFolder

_REMEDY = "move it away, which gives up the earlier versions of that TextGrid"


class Origin(StrEnum):
    """How a version came about. The values are stored."""

    MODEL = "model"
    """The model's times, without any edit."""
    REALIGNED = "realigned"
    """A model's new times, around the edits."""
    REVIEW = "review"
    OUTSIDE = "outside"
    """Saved by another program."""
    OLDER_COPY = "older copy"
    """Saved by a program that had not read the version before."""
    MERGED = "merged"
    """With the edits of an older copy."""
    CTM = "ctm"
    """With the edits of the CTM file."""
    RESTORED = "restored"
    DELETED = "deleted"
    """The user deleted the file, and so gave up its edits. The tiers are those of the version before."""


class Version(NamedTuple):
    origin: Origin
    time: datetime
    checksum: int | None
    """Of the TextGrid. None if the file never held this version, and 0 if it did with bytes that are not known."""


Entry = tuple[float, float, str]
"""An interval's or a point's start, end and label."""
TierKey = tuple[str, int]
"""A tier's name, and its number among the tiers of that name."""
_State = dict[TierKey, tuple[bool, set[Entry]]]
"""Whether each tier holds points, and its entries."""
FactsOf = Callable[[str, Iterable[Entry]], Iterable[Hashable]]
"""What to compare versions by, given a tier's name and some of its entries."""


class _TierChange(NamedTuple):
    name: str
    points: bool
    removed: list[Entry] | None
    """None if nothing of a tier of that name is kept."""
    added: list[Entry]


class History:
    """The versions of one recording's TextGrid. They are numbered from 0 here, and from 1 for users."""

    def __init__(self, folder: Path, recording: str) -> None:
        self._name = f"{layout.HISTORY}/{ids.file_name(comparable_id(recording))}.log"
        self._path = folder / self._name
        self._stored = self._path.read_bytes() if self._path.is_file() else b""
        self._lines = self._stored.splitlines()
        with damage_in(self._path, _REMEDY):
            self.versions = list(map(self._heading_of, self._lines))
        self._latest: _State | None = None

    def _heading_of(self, line: bytes) -> Version:
        heading, _, changes = line.partition(b"\t")
        origin, time, checksum, own_checksum = json.loads(heading)
        if zlib.crc32(changes) != own_checksum:
            raise damaged(self._path, _REMEDY)
        return Version(Origin(origin), datetime.fromisoformat(time), checksum)

    def _changes(self, number: int) -> dict[TierKey, _TierChange]:
        """How each tier of that version differs from the version before."""
        _, _, text = self._lines[number].partition(b"\t")
        changes = [
            _TierChange(name, points, removed and list(map(tuple, removed)), list(map(tuple, added)))
            for name, points, removed, added in json.loads(text)
        ]
        return dict(zip(tier_keys(change.name for change in changes), changes))

    def tiers_at(self, number: int) -> list[Tier]:
        return [
            Tier(name, [Span(label, start, end) for start, end, label in sorted(entries)], points)
            for (name, _), (points, entries) in self._state_at(number).items()
        ]

    def _state_at(self, number: int) -> _State:
        state: _State = {}
        for earlier in range(number + 1):
            state = _applied(state, self._changes(earlier))
        return state

    @property
    def written(self) -> list[int]:
        """The versions that the file has held."""
        return [number for number, version in enumerate(self.versions) if version.checksum is not None]

    def last_saved_by(self, origin: Origin, number: int) -> int:
        """That version, or the last of those that directly follow it and have this origin.

        A program knows what it has saved itself, so going back on that is the user's own doing.
        """
        while number + 1 < len(self.versions) and self.versions[number + 1].origin == origin:
            number += 1
        return number

    def latest_of(self, origin: Origin, until: int) -> int | None:
        return next((number for number in range(until, -1, -1) if self.versions[number].origin == origin), None)

    def _steps(self) -> Iterator[list[tuple[str, Iterable[Entry], int]]]:
        """For each version, the entries that go, with -1, and those that come, with 1, each with its tier's name."""
        state: _State = {}
        for changes in map(self._changes, range(len(self.versions))):
            steps: list[tuple[str, Iterable[Entry], int]] = []
            for key, (_, entries) in state.items():
                removed = changes[key].removed if key in changes else None
                steps.append((key[0], entries if removed is None else removed, -1))
            yield steps + [(change.name, change.added, 1) for change in changes.values()]
            state = _applied(state, changes)

    def differences(self, facts: Iterable[Hashable], facts_of: FactsOf) -> Iterator[tuple[int, int]]:
        """For each version, how many of a file's facts it lacks, and how many others it has.

        The file was made from the version with the least. The first count weighs most, since nobody types a version's
        times by chance. The work follows the size of the changes.
        """
        wanted = set(facts)
        counts: Counter[Hashable] = Counter()
        shared = 0
        for steps in self._steps():
            for name, entries, step in steps:
                for fact in facts_of(name, entries):
                    was_there = fact in counts
                    counts[fact] += step
                    if not counts[fact]:
                        del counts[fact]
                    if fact in wanted:
                        shared += (fact in counts) - was_there
            yield len(wanted) - shared, len(counts) - shared

    def changed_spans(self) -> Iterator[dict[str, tuple[list[Entry], list[Entry]]]]:
        """For each version, by tier: the labelled entries that have gone, and those that have come."""
        for steps in self._steps():
            balances: dict[str, Counter[Entry]] = defaultdict(Counter)
            for name, entries, step in steps:
                balances[name].update({entry: step for entry in entries if entry[2].strip()})
            changed = {name: balance for name, balance in balances.items() if any(balance.values())}
            yield {name: (sorted(-balance), sorted(+balance)) for name, balance in changed.items()}

    def add(self, origin: Origin, tiers: Sequence[Tier], checksum: int | None, time: datetime | None = None) -> None:
        """Appends a version, whose `tiers` include their pauses. Nothing is written before `save`."""
        before = self._state_at(len(self.versions) - 1) if self._latest is None else self._latest
        state: _State = {}
        changes = []
        for key, tier in zip(tier_keys(tier.name for tier in tiers), tiers):
            entries = set(entries_of(tier))
            _, old = before.get(key, (False, set()))
            removed = old - entries
            if 2 * len(removed) >= len(old):
                changes.append(_TierChange(tier.name, tier.points, None, sorted(entries)))
            else:
                changes.append(_TierChange(tier.name, tier.points, sorted(removed), sorted(entries - old)))
            state[key] = tier.points, entries
        version = Version(origin, (time or datetime.now(UTC)).replace(microsecond=0), checksum)
        text = json.dumps(changes, separators=(",", ":")).encode()
        heading = json.dumps([origin, version.time.isoformat(), checksum, zlib.crc32(text)]).encode()
        self._lines.append(heading + b"\t" + text)
        self.versions.append(version)
        self._latest = state

    def save(self, folder: OutputFolder) -> None:
        """Writes the history. It holds the user's work, so the ledger never lists it as replaceable."""
        content = b"\n".join([*self._lines, b""])
        if content != self._stored:
            folder.write(self._name, content, edited_checksum=zlib.crc32(self._stored))
            self._stored = content


def entries_of(tier: Tier) -> Iterator[Entry]:
    return ((span.start, span.end, span.label) for span in tier.spans)


def tier_keys(names: Iterable[str]) -> Iterator[TierKey]:
    seen: Counter[str] = Counter()
    for name in names:
        yield name, seen[name]
        seen[name] += 1


def _applied(state: _State, changes: dict[TierKey, _TierChange]) -> _State:
    """The state after a version's changes. It reuses, and so changes, the sets of `state`."""
    new_state: _State = {}
    for key, change in changes.items():
        entries = set() if change.removed is None else state[key][1]
        entries.difference_update(change.removed or ())
        entries.update(change.added)
        new_state[key] = change.points, entries
    return new_state
