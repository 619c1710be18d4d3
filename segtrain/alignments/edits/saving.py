"""Saves the editor's changes and restored versions into the TextGrids, where every command looks for edits."""

import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from segtrain.alignments import layout
from segtrain.alignments.edits import marks, stretches
from segtrain.alignments.edits.in_textgrid import EditedTextGrid, as_edit_of, as_tiers_have_them, with_textgrid_edits
from segtrain.alignments.edits.marks import filled, model_tiers, out_of_the_way, speakers_tiers
from segtrain.alignments.edits.mismatches import as_reviewed, dismissed_in
from segtrain.alignments.edits.reader import StoredRecording
from segtrain.alignments.edits.room import Room
from segtrain.alignments.history.textgrid_file import NewTextGrid
from segtrain.alignments.history.tier_merging import merged_tiers
from segtrain.alignments.history.versions import Origin
from segtrain.alignments.reader import StoredAlignment
from segtrain.annotation.textgrid import tiled
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Interval, Mismatch, Span, Tier
from segtrain.base.storage.checksums import checksum_or_zero
from segtrain.base.storage.folder import OutputFolder

Signature = tuple[tuple[int, ...], ...]
"""Of some files. It changes whenever one of them is written, replaced or removed."""


def signature_of(folder: os.PathLike[str], names: Sequence[str]) -> Signature:
    """The inode, size and time of these files, by which the editor notices that another program has saved one."""
    signatures = []
    for name in names:
        try:
            status = os.stat(f"{os.fspath(folder)}/{name}")  # noqa: PTH116 (pathlib takes three times as long)
        except FileNotFoundError:
            continue
        signatures.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return tuple(signatures)


class EditableRecording:
    """A recording that the editor has open. Its items are its utterances and the untranscribed stretches.

    It holds what the files had when it was read, and the changes that were saved through it since.
    """

    def __init__(self, alignment: StoredAlignment, name: str) -> None:
        self.name = name
        self._folder = alignment.path
        self._file_names = alignment.edits.textgrid_names(name)
        self.signature: Signature | None = signature_of(alignment.path, self._file_names)
        stored = alignment.recording(name)
        assert stored
        self._file = stored.file
        self.overwritten = _overwritten_in(stored)
        self._take(stored.utterances, stored.dismissed)

    def _take(self, utterances: Sequence[Alignment], dismissed: list[Interval]) -> None:
        self.utterances = sorted(utterances, key=attrgetter("start"))
        self.stretches = stretches.as_items(self.utterances, dismissed)
        self.items = {record.id: record for record in (*self.stretches, *self.utterances)}
        self._stretch_ids = {stretch.id for stretch in self.stretches}
        self._dismissed = dismissed

    @property
    def is_current(self) -> bool:
        return self.signature == signature_of(self._folder, self._file_names)

    @property
    def speakers(self) -> list[str]:
        return list(dict.fromkeys(record.speaker for record in self.utterances))

    def is_stretch(self, item: Alignment) -> bool:
        """Whether the item is an untranscribed stretch, or a line that was typed into one."""
        return item.is_added or item.id in self._stretch_ids

    def unedited(self, item: Alignment) -> Alignment:
        return replace(item, is_checked=False) if item.id in self._stretch_ids else item.unedited or item

    def dismissed_in(self, item: Alignment) -> list[Mismatch]:
        """The unwritten speech in an utterance that the user has dismissed."""
        return [] if self.is_stretch(item) else dismissed_in(item, self._dismissed)

    def room_of(self, item: Alignment, seconds: float) -> Interval:
        """The time that an item's words may take: between those of its speaker's other utterances."""
        return Room(item, self._same_speaker(item), seconds).extent

    def _same_speaker(self, item: Alignment) -> list[Alignment]:
        return [other for other in self.utterances if other.id != item.id and other.speaker == item.speaker]

    def save(
        self, folder: OutputFolder, changed: Alignment, seconds: float, dismissals: Sequence[Interval] | None = None
    ) -> Alignment:
        """Writes a changed item into the TextGrid, and returns it as stored. `seconds` is the recording's length.

        A stretch with words becomes an added line. One without is dismissed if it is checked. `dismissals` are the
        times of all the unwritten speech in an utterance that is to be dismissed from now on; None changes none.
        Lines that are never said move out of the way.
        """
        old = self.items[changed.id]
        room = Room(old if old.speaker == changed.speaker else changed, self._same_speaker(changed), seconds)
        _require_room(old, changed, room.extent, seconds)
        moved = {line.id: line for line in room.giving_way_to(changed.words)}
        textgrid = self._file.content
        if not self._file.exists:
            textgrid = EditedTextGrid(self._file.path, filled(speakers_tiers(self.utterances), seconds))
        seconds = max([textgrid.seconds, *(word.end for word in changed.words)])
        utterances = [moved.get(record.id, record) for record in self.utterances if record.id != changed.id]
        dismissed = self._dismissed_after(old, dismissals)
        if changed.words or not self.is_stretch(old):
            unedited = old.unedited or old
            if self.is_stretch(old):
                stretch_start = changed.start if changed.added_at is None else changed.added_at
                spoken = marks.spoken_span(changed)
                unedited = stretches.blank_line(stretch_start, changed.speaker, spoken, self.utterances, seconds)
            changed = _read_back(unedited, changed, utterances, seconds)
            utterances.append(changed)
        elif changed.is_checked:
            dismissed.append(old.extent)

        utterances = as_reviewed(utterances, dismissed)
        replaced = [old, *(self.items[line_id] for line_id in moved)]
        tiers = self._tiers_with(textgrid, replaced, utterances, dismissed)
        self._write(folder, NewTextGrid(tiers, seconds, utterances))
        self._take(utterances, dismissed)
        return self.items.get(changed.id, changed)

    def _dismissed_after(self, old: Alignment, dismissals: Sequence[Interval] | None) -> list[Interval]:
        """The recording's dismissals, with these in place of the item's own."""
        if self.is_stretch(old):
            return [stretch for stretch in self._dismissed if stretch != old.extent]
        if dismissals is None:
            return list(self._dismissed)
        others = [stretch for stretch in self._dismissed if not dismissed_in(old, [stretch])]
        return others + [Interval(speech.start, speech.end) for speech in dismissed_in(old, dismissals)]

    def _write(self, folder: OutputFolder, new: NewTextGrid) -> None:
        path = self._file.path
        was_current = self.is_current
        self.signature = None  # Whatever fails from here on, the recording is read again.
        if not was_current:
            raise SegtrainError(f"{path}: another program has just saved it; try again")
        self._file.catch_up([one.unedited or one for one in self.utterances])
        with folder.together():
            self._file.replace(folder, new, Origin.REVIEW)
        signature = signature_of(self._folder, self._file_names)
        if checksum_or_zero(path) == new.checksum:  # If not, the history has the change, and the next reading has both.
            self.signature = signature

    def _tiers_with(
        self,
        textgrid: EditedTextGrid,
        replaced: list[Alignment],
        utterances: list[Alignment],
        dismissed: list[Interval],
    ) -> list[Tier]:
        """The TextGrid's tiers after the change. The user's own tiers and empty intervals stay as they are."""
        old_prefixes = layout.tier_prefixes(self.speakers)
        new_prefixes = layout.tier_prefixes(record.speaker for record in utterances)
        new_tiers = {}
        for speaker, prefix in new_prefixes.items():
            own = [record for record in utterances if record.speaker == speaker]
            before = textgrid.tiers_of_speaker(old_prefixes[speaker]) if speaker in old_prefixes else None
            new_tiers[speaker] = self._speakers_tiers(before or (Tier("", []), None), prefix, replaced, own)
        written = [tier for own_tiers in new_tiers.values() for tier in own_tiers]

        speaker_of = {id(tier): one for one, prefix in old_prefixes.items() for tier in textgrid.own_tiers(prefix)}
        all_tiers = []
        for tier in textgrid.tiers:
            if id(tier) in speaker_of:
                all_tiers += new_tiers.pop(speaker_of[id(tier)], [])
            elif tier is not textgrid.dismissal_tier:
                all_tiers += [tier] if old_prefixes == new_prefixes else out_of_the_way([tier], written)
        return [*all_tiers, *itertools.chain(*new_tiers.values()), *marks.dismissal_tiers(dismissed)]

    def _speakers_tiers(
        self, before: tuple[Tier, Tier | None], prefix: str, replaced: list[Alignment], own: list[Alignment]
    ) -> list[Tier]:
        """One speaker's tiers: without the `replaced` items that were theirs, and with those that are now."""
        ids = {record.id for record in replaced}
        gone = [record for record in replaced if record.speaker == own[0].speaker]
        new = [record for record in own if record.id in ids]
        old_words, new_words = ([word for record in records for word in record.words] for records in (gone, new))
        old_units, new_units = ([unit for record in records for unit in record.units] for records in (gone, new))
        word_tier, unit_tier = before
        own_tiers = [_spliced(word_tier, prefix + WORDS, old_words, new_words)]
        if unit_tier or new_units:
            kind = layout.kind_of_tier(unit_tier.name) if unit_tier else new[0].unit_tier
            own_tiers.append(_spliced(unit_tier or Tier("", []), prefix + kind, old_units, new_units))
        return own_tiers + marks.tiers_of(marks.marks_of(own), prefix)


def _require_room(old: Alignment, changed: Alignment, room: Interval, seconds: float) -> None:
    earlier_end = max((word.end for word in old.words), default=0)
    for word in changed.words:
        if word.start < room.start or room.end < word.end:
            cause = f"{word.label!r} overlaps another utterance of {changed.speaker or 'the same speaker'}"
            raise SegtrainError(f"{changed.id}: {cause}; move that one's words first")
        if word.end > max(seconds, earlier_end):
            raise SegtrainError(f"{changed.id}: {word.label!r} ends after the recording does; move it")


def _read_back(unedited: Alignment, changed: Alignment, utterances: Sequence[Alignment], seconds: float) -> Alignment:
    """The changed item as a reader will find it among the other `utterances`. Refuses if a word would go to them."""
    blank = unedited.said_by(changed.speaker)
    changed = replace(blank.with_spans(changed.words, changed.units), is_checked=changed.is_checked)
    others = [other for other in utterances if other.speaker == changed.speaker]
    before = [other for other in others if other.start < changed.start]
    records = [*before[-1:], changed, *others[len(before) :][:1]]
    words = tiled([word for record in records for word in record.words], seconds)
    units = tiled([unit for record in records for unit in record.units], seconds)
    blanks = [blank if one is changed else (one.unedited or one).said_by(one.speaker) for one in records]
    found = as_tiers_have_them(blanks, words, units, marks.marks_of(records), seconds)
    for meant, read in zip(records, found):
        if meant is not changed and len(read.words) > len(meant.words):
            raise SegtrainError(f"{changed.id}: a word would count as one of {meant.id}; type it there")
    return as_edit_of(unedited, found[len(before[-1:])])


def restore(folder: OutputFolder, recording: StoredRecording, number: int, is_alone: bool) -> bool:
    """Makes that version's edits again, on the model's present times. Returns whether the TextGrid has changed.

    If it `is_alone`, all other edits are given up. The version that is replaced stays in the history.
    """
    file = recording.file
    file.catch_up(recording.unedited)
    if not 0 <= number < len(file.history.versions):
        cause = f"its history has the versions 1 to {len(file.history.versions)}"
        raise SegtrainError(f"{file.path}: {cause}; choose one of them")
    wanted = file.history.tiers_at(number)
    seconds = EditedTextGrid(file.path, wanted).seconds
    of_model = model_tiers(recording.unedited, seconds)
    current = file.content.tiers if file.exists and not is_alone else of_model
    merged = filled(merged_tiers(file.model_tiers_at(number), current, wanted), seconds)
    records = with_textgrid_edits(recording.unedited, EditedTextGrid(file.path, merged))  # It refuses unreadable tiers.
    new = NewTextGrid(merged, seconds, records)
    if new.checksum == file.checksum and not file.content.older_copy:
        return False
    with folder.together():
        file.replace(folder, new, Origin.RESTORED)
    return True


def _overwritten_in(stored: StoredRecording) -> list[Alignment]:
    """The utterances whose edits an older copy has undone, as they were with them."""
    older_copy = stored.textgrid.older_copy if stored.textgrid else None
    if older_copy is None or not older_copy.overwritten:
        return []
    before = EditedTextGrid(stored.file.path, stored.file.history.tiers_at(older_copy.latest))
    records = with_textgrid_edits(stored.unedited, before)
    now = {record.id: record for record in stored.utterances}
    times = [span.middle for span in older_copy.overwritten]
    return [
        record
        for record in records
        if record != now.get(record.id) and any(record.start <= time <= record.end for time in times)
    ]


def _spliced(tier: Tier, name: str, old: Sequence[Span], new: Sequence[Span]) -> Tier:
    start = min((span.start for span in (*old, *new)), default=math.inf)
    end = max((span.end for span in (*old, *new)), default=-math.inf)

    def stays(span: Span) -> bool:
        if span.label:
            return not start <= span.middle <= end
        return span.end < start or end < span.start  # A pause beside them is made anew, in one piece.

    return replace(tier, name=name, spans=[*filter(stays, tier.spans), *new] if old or new else tier.spans)
