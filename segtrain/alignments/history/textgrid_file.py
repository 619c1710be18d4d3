"""A recording's TextGrid in an alignment folder: what the user means by it, and replacing it without loss.

Praat saves what it read, so a file may be an older copy that lacks what was saved here since. The history tells which
version the file was made from. Only the changes from that version are the user's, and they join the latest one.

The tiers of mismatches only show what follows from the other tiers and the records. They are added as the file is
written and dropped as it is read, so neither the history nor a merge meets them.
"""

import functools
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.edits.in_textgrid import DECIMALS, EditedTextGrid, OlderCopy, have_same_content, plain_name
from segtrain.alignments.edits.marks import filled, mismatch_tiers, model_tiers, out_of_the_way
from segtrain.alignments.history.tier_merging import is_own_tier, merged_tiers
from segtrain.alignments.history.versions import Entry, History, Origin, entries_of
from segtrain.alignments.matching import spans_overlap
from segtrain.annotation import tiers
from segtrain.annotation.textgrid import format_textgrid
from segtrain.annotation.tiers.mismatches import is_mismatch_tier, without_mismatch_tiers
from segtrain.base.alignment import UNIT_TIERS, WORDS, Alignment
from segtrain.base.records import Span, Tier
from segtrain.base.storage.checksums import file_checksum
from segtrain.base.storage.folder import OutputFolder
from segtrain.base.storage.ledger import Ledger

_BY_A_MODEL = (Origin.MODEL, Origin.REALIGNED, Origin.DELETED)


class NewTextGrid:
    """A TextGrid that is ready to be written, with its checksum."""

    def __init__(self, new_tiers: Sequence[Tier], seconds: float, records: Sequence[Alignment]) -> None:
        """The mismatches of the `records` go last, so that the other tiers have the same numbers in every file."""
        self.seconds = seconds
        self.mismatch_tiers = filled(mismatch_tiers(sorted(records, key=attrgetter("start"))), seconds)
        self.tiers = filled(out_of_the_way(new_tiers, self.mismatch_tiers), seconds)
        self.text = format_textgrid(self.tiers + self.mismatch_tiers, seconds)
        self.checksum = zlib.crc32(self.text.encode(errors="replace"))


class TextGridFile:
    """A recording's TextGrid and its history, as they were when read or as this object has written them since."""

    def __init__(self, folder: Path, names: Sequence[str], recording: str, ledger: Ledger) -> None:
        """`names` are those that it may have, the usual one first."""
        checksums = {name: file_checksum(folder / name) for name in names if (folder / name).is_file()}
        changed = [name for name, checksum in checksums.items() if not ledger.is_latest(name, checksum)]
        self.name = next(iter([*changed, *checksums, *names]))
        self._usual_name = names[0]
        self.folder = folder
        self.path = folder / self.name
        self.checksum = checksums.get(self.name, 0)
        self.exists = self.name in checksums
        self.history = History(folder, recording)
        self._is_changed = bool(changed)

    @property
    def _is_news(self) -> bool:
        """Whether the history ends with another version than the file's."""
        return bool(self.history.versions) and self.history.versions[-1].checksum != self.checksum

    @property
    def may_have_edits(self) -> bool:
        return self.exists and (self._is_changed or self._is_news)

    @functools.cached_property
    def _all_tiers(self) -> list[Tier]:
        return tiers.read_tiers(self.path, "utf-8") if self.exists else []

    @property
    def saved_tiers(self) -> list[Tier]:
        return without_mismatch_tiers(self._all_tiers)

    def shows_mismatches_of(self, records: Sequence[Alignment]) -> bool:
        """Whether its tiers of mismatches are up to date. An edit in Praat leaves them as they were."""
        shown = {tier.name: tier for tier in self._all_tiers if is_mismatch_tier(tier)}
        wanted = mismatch_tiers(records)
        if shown.keys() != {tier.name for tier in wanted}:
            return False
        return all(have_same_content(tier, shown[tier.name], self.content.seconds) for tier in wanted)

    @functools.cached_property
    def content(self) -> EditedTextGrid:
        """What the user means by the file: its tiers, joined with the later changes if it is an older copy."""
        history = self.history
        latest = len(history.versions) - 1
        source = self._source_version() if self.exists and self._is_news else latest
        if source == latest:
            return EditedTextGrid(self.path, self.saved_tiers)

        base = history.last_saved_by(Origin.OUTSIDE, source)
        current, of_base = history.tiers_at(latest), history.tiers_at(base)
        merged = self.saved_tiers
        if base < latest:
            was_given_up = (history.latest_of(Origin.DELETED, latest) or -1) > base
            merged = merged_tiers(self.model_tiers_at(base) if was_given_up else of_base, current, merged)
        last_copy = history.latest_of(Origin.OLDER_COPY, latest) or 0
        known = history.tiers_at(last_copy) if last_copy > base else of_base
        overwritten = _overwritten_spans(history.tiers_at(source), known, self.model_tiers_at(latest), current, merged)
        if base == latest and not overwritten:
            return EditedTextGrid(self.path, merged)
        lacks_edits = any(version.origin not in _BY_A_MODEL for version in history.versions[base + 1 :])
        return EditedTextGrid(self.path, merged, OlderCopy(base < latest, lacks_edits, overwritten, latest))

    def _source_version(self) -> int:
        """The version from which the file was made: the latest of those that are most like it."""
        differences = []
        for of_own_tiers in (True, False):
            facts_of = functools.partial(_facts, of_own_tiers)
            facts = (fact for tier in self.saved_tiers for fact in facts_of(tier.name, entries_of(tier)))
            differences.append(list(self.history.differences(facts, facts_of)))
        return min(reversed(self.history.written), key=lambda number: [one[number] for one in differences])

    def model_tiers_at(self, number: int) -> list[Tier]:
        """The model's times beneath that version's edits."""
        of_model = self.history.tiers_at(self.history.latest_of(Origin.MODEL, number) or 0)
        kinds = [layout.kind_of_tier(tier.name) for tier in of_model]
        # A user's own tier of phones does not stand right below the words.
        return [
            tier
            for tier, kind, above in zip(of_model, kinds, ["", *kinds])
            if kind == WORDS or (kind in UNIT_TIERS and above == WORDS)
        ]

    def catch_up(self, unedited: Sequence[Alignment]) -> None:
        """Adds to the history what has become of the file since segtrain last wrote it. `unedited` are its records."""
        history = self.history
        saved_at = datetime.fromtimestamp(self.path.stat().st_mtime, UTC) if self.exists else None
        if self.exists and not history.versions and not self._is_changed:
            history.add(Origin.MODEL, self.saved_tiers, self.checksum, saved_at)
            return
        older_copy = self.content.older_copy if self.may_have_edits else None
        if unedited and not history.versions:
            # Where the corpus has tiers, the file has begun with copies of them.
            copies = [tier for tier in self.saved_tiers if unedited[0].annotation and not is_own_tier(tier.name)]
            seconds = self.content.seconds or max(record.end for record in unedited)
            history.add(Origin.MODEL, copies + model_tiers(unedited, seconds), 0, saved_at)
        if self.exists and (self._is_news or not history.versions):
            is_merged = older_copy is not None and older_copy.is_merged
            history.add(Origin.OLDER_COPY if is_merged else Origin.OUTSIDE, self.saved_tiers, self.checksum, saved_at)
        elif not self.exists and history.versions and history.versions[-1].origin not in (Origin.MODEL, Origin.DELETED):
            history.add(Origin.DELETED, history.tiers_at(len(history.versions) - 1), None)

    def note_model(self, unedited: Sequence[Alignment], seconds: float) -> None:
        """Adds the model's new times to the history when the file only gets them together with edits."""
        of_model = model_tiers(unedited, seconds)
        before = self.model_tiers_at(len(self.history.versions) - 1) if self.history.versions else []
        if _entries_by_name(of_model) != _entries_by_name(before):
            self.history.add(Origin.MODEL, of_model, None)

    def replace(self, folder: OutputFolder, new: NewTextGrid, origin: Origin, durable: bool = True) -> None:
        """Writes a new version. Call `catch_up` first, unless the file holds nothing that the new one lacks.

        A file that is saved meanwhile stays. The next reader then finds it to be an older copy, and so has both.
        """
        is_users = origin != Origin.MODEL or self.may_have_edits
        if (is_users or self.history.versions) and (self._is_news or new.checksum != self.checksum):
            self.history.add(origin, new.tiers, new.checksum)
        if not is_users:
            self.name, self.path = self._usual_name, folder.path / self._usual_name
        folder.write(self.name, new.text, durable, self.checksum if is_users else None)
        self.history.save(folder)  # Second, or a reader in between would take the file for an older copy.
        self.checksum, self.exists, self._is_changed = new.checksum, True, is_users
        self._all_tiers = new.tiers + new.mismatch_tiers
        self.content = EditedTextGrid(self.path, new.tiers)


def _entries_by_name(some_tiers: Sequence[Tier]) -> dict[str, list[Entry]]:
    return {tier.name: list(entries_of(tier)) for tier in some_tiers}


def _facts(of_own_tiers: bool, name: str, entries: Iterable[Entry]) -> Iterator[Hashable]:
    """What versions are compared by. Boundaries count apart, since emptying an interval in Praat leaves them."""
    name = plain_name(name)
    for start, _, label in entries if is_own_tier(name) == of_own_tiers else ():
        yield name, round(start, DECIMALS)
        if label:
            yield name, round(start, DECIMALS), label


class _Version:
    """A version's labelled spans by the kind of their tier, since a line may have changed its speaker."""

    def __init__(self, tiers: Sequence[Tier]) -> None:
        self.spans = {(layout.kind_of_tier(tier.name), span) for tier in tiers for span in tier.spans if span.label}
        self.edges = {edge for kind, span in self.spans for edge in _edges_of(kind, span)}
        self._by_label = defaultdict(list)
        for kind, span in self.spans:
            self._by_label[kind, span.label].append(span)

    def has_label(self, kind: str, span: Span) -> bool:
        """Whether it has that label at about that time."""
        return any(spans_overlap(one, span) for one in self._by_label[kind, span.label])


def _edges_of(kind: str, span: Span) -> list[tuple[str, str, float]]:
    return [(kind, "start", round(span.start, DECIMALS)), (kind, "end", round(span.end, DECIMALS))]


def _overwritten_spans(
    source: Sequence[Tier], known: Sequence[Tier], model: Sequence[Tier], before: Sequence[Tier], after: Sequence[Tier]
) -> list[Span]:
    """Where the version `before` the copy had an edit that is gone `after` it.

    What the `model` gave is no edit. What the copy's `source` had, its user has seen and changed on purpose. And an
    edit that is `known` to the program, which saved it earlier, is not lost by being edited again.
    """
    of_source, of_known, of_model, old, new = map(_Version, (source, known, model, before, after))
    edited_anew = new.spans - old.spans - of_source.spans
    lost = []
    for kind, span in old.spans - new.spans - of_model.spans - of_source.spans:
        is_edited_again = any(kind == other_kind and spans_overlap(span, other) for other_kind, other in edited_anew)
        others = [of_source, of_model, new, *([of_known] if is_edited_again else [])]
        has_lost_edge = any(all(edge not in one.edges for one in others) for edge in _edges_of(kind, span))
        if has_lost_edge or not any(one.has_label(kind, span) for one in others):
            lost.append(span)
    for kind, span in new.spans - old.spans:
        was_there = of_source.has_label(kind, span) and of_model.has_label(kind, span)
        if was_there and not old.has_label(kind, span):  # It had been deleted, and is back.
            lost.append(span)
    return sorted(lost, key=attrgetter("start"))
