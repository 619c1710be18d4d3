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
FactsOf = Callable[[str, Iterable[Entry]], Iterable[Hashable]]
"""What to compare versions by, given a tier's name and some of its entries."""


class _TierChange(NamedTuple):
    name: str
    points: bool
    removed: list[Entry] | None
    """None if nothing of a tier of that name is kept."""
    added: list[Entry]


class Difference(NamedTuple):
    """How unlike a file a version is. The version from which the file was made has the smallest."""

    unexplained: int
    """Facts of the file that the version lacks. They weigh most, since nobody types a version's times by chance."""
    missing: int


_State = dict[tuple[str, int], tuple[bool, set[Entry]]]
"""Whether each tier holds points, and its entries, by its name and its number among tiers of that name."""


class History:
    """The versions of one recording's TextGrid. They are numbered from 0 here, and from 1 for users."""

    def __init__(self, folder: Path, recording: str) -> None:
        self._name = f"{layout.HISTORY}/{ids.file_name(comparable_id(recording))}.log"
        self._path = folder / self._name
        stored = self._path.read_bytes() if self._path.is_file() else b""
        self._stored_checksum = zlib.crc32(stored)
        self._lines = stored.splitlines()
        self._stored_count = len(self._lines)
        with damage_in(self._path, _REMEDY):
            self.versions = list(map(self._heading_of, self._lines))
        self._latest: _State | None = None

    def _heading_of(self, line: bytes) -> Version:
        heading, _, changes = line.partition(b"\t")
        origin, time, checksum, own_checksum = json.loads(heading)
        if zlib.crc32(changes) != own_checksum:
            raise damaged(self._path, _REMEDY)
        return Version(Origin(origin), datetime.fromisoformat(time), checksum)

    def _changes(self, number: int) -> list[_TierChange]:
        """How each tier of that version differs from the version before."""
        _, _, changes = self._lines[number].partition(b"\t")
        return [
            _TierChange(name, points, removed and list(map(tuple, removed)), list(map(tuple, added)))
            for name, points, removed, added in json.loads(changes)
        ]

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

    def differences(self, facts: Iterable[Hashable], facts_of: FactsOf) -> Iterator[Difference]:
        """How each version differs from a file with these facts. The work follows the size of the changes."""
        wanted = set(facts)
        counts: Counter[Hashable] = Counter()
        shared = 0
        state: _State = {}
        for number in range(len(self.versions)):
            changes = self._changes(number)
            for name, entries, step in _steps(state, changes):
                for fact in facts_of(name, entries):
                    was_there = fact in counts
                    counts[fact] += step
                    if not counts[fact]:
                        del counts[fact]
                    if fact in wanted:
                        shared += (fact in counts) - was_there
            state = _applied(state, changes)
            yield Difference(len(wanted) - shared, len(counts) - shared)

    def changed_spans(self) -> Iterator[dict[str, tuple[list[Entry], list[Entry]]]]:
        """For each version, by tier: the labelled entries that have gone, and those that have come."""
        state: _State = {}
        for number in range(len(self.versions)):
            changes = self._changes(number)
            balances: dict[str, Counter[Entry]] = defaultdict(Counter)
            for name, entries, step in _steps(state, changes):
                balances[name].update({entry: step for entry in entries if entry[2].strip()})
            state = _applied(state, changes)
            changed = {name: balance for name, balance in balances.items() if any(balance.values())}
            yield {name: (sorted(-balance), sorted(+balance)) for name, balance in changed.items()}

    def add(self, origin: Origin, tiers: Sequence[Tier], checksum: int | None, time: datetime | None = None) -> None:
        """Appends a version, whose `tiers` include their pauses. Nothing is written before `save`."""
        before = self._state_at(len(self.versions) - 1) if self._latest is None else self._latest
        state: _State = {}
        changes = []
        for key, tier in zip(_keys(tier.name for tier in tiers), tiers):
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
        if len(self._lines) == self._stored_count:
            return
        content = b"\n".join([*self._lines, b""])
        folder.write(self._name, content, edited_checksum=self._stored_checksum)
        self._stored_checksum, self._stored_count = zlib.crc32(content), len(self._lines)


def entries_of(tier: Tier) -> Iterator[Entry]:
    return ((span.start, span.end, span.label) for span in tier.spans)


def _keys(names: Iterable[str]) -> Iterator[tuple[str, int]]:
    seen: Counter[str] = Counter()
    for name in names:
        yield name, seen[name]
        seen[name] += 1


def _applied(state: _State, changes: Sequence[_TierChange]) -> _State:
    """The state after a version's changes. It reuses, and so changes, the sets of `state`."""
    new_state: _State = {}
    for key, change in zip(_keys(change.name for change in changes), changes):
        entries = set() if change.removed is None else state[key][1]
        entries.difference_update(change.removed or ())
        entries.update(change.added)
        new_state[key] = change.points, entries
    return new_state


def _steps(state: _State, changes: Sequence[_TierChange]) -> Iterator[tuple[str, Iterable[Entry], int]]:
    """The entries that go, with -1, and those that come, with 1, each with the name of their tier."""
    by_key = dict(zip(_keys(change.name for change in changes), changes))
    for key, (_, entries) in state.items():
        removed = by_key[key].removed if key in by_key else None
        yield key[0], entries if removed is None else removed, -1
    for change in changes:
        yield change.name, change.added, 1
