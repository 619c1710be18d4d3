"""Finds the user's edits in an alignment folder's TextGrids and CTM file, and puts them into a recording's records."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.edits.in_textgrid import (
    EditedTextGrid,
    OlderCopy,
    as_edit_of,
    edited_spans,
    with_edited_spans,
    with_textgrid_edits,
)
from segtrain.alignments.edits.mismatches import as_reviewed, with_words
from segtrain.alignments.history.textgrid_file import TextGridFile
from segtrain.alignments.history.tier_merging import merged_words
from segtrain.alignments.history.versions import Entry, History, Origin
from segtrain.alignments.utterance_table import UtteranceTable
from segtrain.annotation import tiers
from segtrain.annotation.line_formats import format_ctm, parse_ctm
from segtrain.base import limits
from segtrain.base.alignment import WORDS, Alignment
from segtrain.base.formatting import first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.records import Interval, Span
from segtrain.base.shell import shell_command
from segtrain.base.storage.checksums import file_checksum
from segtrain.base.storage.files import read_text
from segtrain.base.storage.ledger import Ledger

_CTM_DECIMALS = 3


@dataclass
class StoredRecording:
    """What a folder has of one recording: its utterances with the user's edits, and its TextGrid."""

    name: str
    utterances: list[Alignment]
    file: TextGridFile
    textgrid: EditedTextGrid | None
    """None if the file has gone, or if neither it nor the recording's lines of the CTM file were edited."""
    has_ctm_edits: bool = False

    @property
    def unedited(self) -> list[Alignment]:
        return [one.unedited or one for one in self.utterances]

    @property
    def is_edited(self) -> bool:
        return any(one.unedited for one in self.utterances)

    @property
    def is_ahead_of_its_file(self) -> bool:
        """Whether the TextGrid must be written again to hold all of the edits."""
        older_copy = self.textgrid and self.textgrid.older_copy
        return self.has_ctm_edits or bool(older_copy and older_copy.is_merged)

    def users_statuses(self, table: UtteranceTable) -> dict[str, dict[str, str]]:
        """The status and reason of each utterance whose status the user has changed in that table."""
        was_edited = any(version.origin != Origin.MODEL for version in self.file.history.versions)
        return {one.id: cells for one in self.utterances if (cells := table.users_status(one, was_edited))}

    @property
    def dismissed(self) -> list[Interval]:
        return self.textgrid.dismissed if self.textgrid else []


class EditReader:
    """Reads the user's edits of one folder, and collects the warnings that they call for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ledger = Ledger(folder)
        self._older_copies: dict[str, tuple[Path, OlderCopy]] = {}
        self._conflicts: dict[str, None] = {}
        self._older_in_ctm: dict[str, None] = {}

    def recording(self, name: str, stored: list[Alignment]) -> StoredRecording:
        """Puts the edits into one recording's stored records."""
        file = self.textgrid_file(name)
        recording = StoredRecording(name, stored, file, file.content if file.may_have_edits else None)
        if recording.textgrid:
            recording.utterances = with_textgrid_edits(stored, recording.textgrid)
            if recording.textgrid.older_copy:
                self._older_copies[name] = file.path, recording.textgrid.older_copy
        listed = None if self.edited_ctm is None else self.edited_ctm.get(comparable_id(name), [])
        if listed is None or _words_in(listed, recording.utterances) == [one.words for one in recording.utterances]:
            return recording

        file.catch_up(recording.unedited)
        utterances = self._with_ctm_edits(name, recording.utterances, listed, file.history)
        if utterances == recording.utterances:
            return recording
        utterances = as_reviewed(utterances, recording.dismissed)
        textgrid = file.content if file.exists else None
        return replace(recording, utterances=utterances, textgrid=textgrid, has_ctm_edits=True)

    def _with_ctm_edits(
        self, name: str, records: list[Alignment], listed: list[Span], history: History
    ) -> list[Alignment]:
        """Adds the CTM file's edits to one recording's records, which already have the TextGrid's.

        The file may be older than those, or than the model's times. So only what differs from the version that it was
        made from is an edit.
        """
        entries = [(word.start, word.end, word.label) for word in listed]
        differences = list(history.differences(_facts(WORDS, entries), _facts))
        source = history.last_saved_by(Origin.CTM, min(reversed(history.written), key=differences.__getitem__))
        word_tiers = [tier for tier in history.tiers_at(source) if layout.kind_of_tier(tier.name) == WORDS]
        of_source = _as_listed(span for tier in word_tiers for span in tier.spans if span.label.strip())

        utterances = []
        is_yet_to_be_listed = history.versions[-1].origin in (Origin.OUTSIDE, Origin.OLDER_COPY)
        shares = zip(_words_in(of_source, records), _words_in(listed, records))
        for record, (base, words) in zip(records, shares):
            of_model = record.unedited or record
            if _as_keys(words) in (_as_keys(base), _as_keys(record.words)):
                lacks_edit = record.words != of_model.words and _as_keys(words) != _as_keys(record.words)
                if lacks_edit and not is_yet_to_be_listed:
                    self._older_in_ctm[name] = None
                words = record.words
            elif base != record.words and record.words != of_model.words:
                words = record.words
                self._conflicts[name] = None
            elif base != record.words:
                words = merged_words(base, record.words, words)
            if words != record.words:
                record = as_edit_of(of_model, with_edited_spans(record, words, record.units))
            utterances.append(record)
        return utterances

    def rebuilt(self, name: str, new: list[Alignment]) -> StoredRecording:
        """What a folder with damaged records had for the recording that is aligned again as `new`.

        The history has the model's earlier times. Without one, all that differs from the new times counts as an edit.
        """
        file = self.textgrid_file(name)
        if file.may_have_edits and file.history.versions:
            earlier = EditedTextGrid(file.path, file.model_tiers_at(len(file.history.versions) - 1))
            new = [with_words(one, old.words, old.units) for one, old in zip(new, with_textgrid_edits(new, earlier))]
        return self.recording(name, new)

    def textgrid_file(self, recording: str) -> TextGridFile:
        return TextGridFile(self._folder, self.textgrid_names(recording), recording, self._ledger)

    def textgrid_names(self, recording: str) -> list[str]:
        """The names that a recording's TextGrid may have: today's, an earlier release's, or another Unicode form."""
        names = layout.textgrid_names(recording)
        if recording.isascii():
            return names
        other_forms = [other for name in names for other in self._annotation_files.get(comparable_id(name), [])]
        return list(dict.fromkeys([*names, *other_forms]))

    @functools.cached_property
    def _annotation_files(self) -> dict[str, list[str]]:
        """By their names in one Unicode form, since a trip through macOS may change that."""
        files = defaultdict(list)
        for path in sorted((self._folder / layout.TEXTGRIDS).rglob("[!.]*")):
            name = path.relative_to(self._folder).as_posix()
            if path.suffix.lower() in tiers.SUFFIXES:
                files[comparable_id(name)].append(name)
        return dict(files)

    def checksum_if_edited(self, name: str) -> int | None:
        """The checksum of a file in the folder, or None if it is as segtrain wrote it."""
        if not (self._folder / name).is_file():
            return None
        checksum = file_checksum(self._folder / name)
        return None if self._ledger.is_latest(name, checksum) else checksum

    @functools.cached_property
    def edited_ctm(self) -> dict[str, list[Span]] | None:
        """The CTM file's words by recording, or None if it is as segtrain wrote it."""
        if self.checksum_if_edited(layout.CTM) is None:
            return None
        path = self._folder / layout.CTM
        return parse_ctm(read_text(path, limits.ANNOTATION_BYTES, None), str(path))

    def tell_findings(self, progress: Progress) -> None:
        """Warns of older copies and contradicting edits in the recordings that were read since the last call."""
        older_copies, self._older_copies = self._older_copies, {}
        if paths := [str(path) for path, one in older_copies.values() if one.is_merged and not one.lacks_edits]:
            cause = f"saved from an older copy, which lacks the latest alignment: {first_few(paths)}"
            progress.warn(f"{cause}; only what you changed in the copy counts. Read the file again in Praat")
        for name, (path, older_copy) in older_copies.items():
            restoring = "segtrain", "history", self._folder, name, "--restore"
            if older_copy.is_merged and older_copy.lacks_edits:
                command = shell_command(*restoring, older_copy.latest + 2, "--only")
                cause = f"{path} was saved from an older copy, and your later edits are kept"
                progress.warn(f"{cause}; read it again in Praat or, if you meant to undo those edits: {command}")
            if older_copy.overwritten:
                times = first_few(list(dict.fromkeys(f"{span.start:.1f} s" for span in older_copy.overwritten)))
                command = shell_command(*restoring, older_copy.latest + 1)
                progress.warn(f"as it was saved, {path} undoes your edits at {times}; to restore them: {command}")
        if names := first_few(list(self._conflicts)):
            progress.warn(f"{layout.CTM} and the TextGrids of {names} were both edited; the TextGrids count")
        if names := first_few(list(self._older_in_ctm)):
            cause = f"{layout.CTM} seems to be an older copy, as it lacks edits of {names}, which are kept"
            progress.warn(f"{cause}; to undo those, use segtrain review")
        self._conflicts, self._older_in_ctm = {}, {}

    def name_unread_files(self, recordings: Iterable[str], progress: Progress) -> None:
        """Warns of TextGrids that belong to none of these recordings, such as a copy under another name."""
        known = {comparable_id(name) for recording in recordings for name in layout.textgrid_names(recording)}
        unread = [str(self._folder / names[0]) for name, names in self._annotation_files.items() if name not in known]
        if unread:
            remedy = "save an edit under the name that its TextGrid had"
            progress.warn(f"not read, as no recording's TextGrid has that name: {first_few(unread)}; {remedy}")


def in_one_field(label: str) -> str:
    """A label as a CTM file can hold it. A user may have merged words, and a space would end the field."""
    return label.replace(" ", "_")


def _as_listed(words: Iterable[Span]) -> list[Span]:
    fitting = [replace(word, label=in_one_field(word.label)) for word in words]
    return parse_ctm(format_ctm("id", fitting), "").get("id", [])


def _words_in(listed: Sequence[Span], records: Sequence[Alignment]) -> list[list[Span]]:
    """For each record, its own words if they are listed as they are, and otherwise those that are listed."""
    labels = {in_one_field(word.label): word.label for record in records for word in record.words}
    shares = edited_spans(records, attrgetter("words"), listed, _as_listed)
    return [[replace(word, label=labels.get(word.label, word.label)) for word in share] for share in shares]


def _as_keys(words: Sequence[Span]) -> list[Hashable]:
    return [(word.label, round(word.start, _CTM_DECIMALS), round(word.end, _CTM_DECIMALS)) for word in words]


def _facts(tier: str, entries: Iterable[Entry]) -> Iterator[Hashable]:
    for start, end, label in entries if layout.kind_of_tier(tier) == WORDS else ():
        if label.strip():
            yield round(start, _CTM_DECIMALS), in_one_field(label)
            yield round(end, _CTM_DECIMALS)
