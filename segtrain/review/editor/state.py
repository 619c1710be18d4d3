"""An alignment folder under review: its list of utterances, and the changes that tabs and other programs make."""

import threading
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from segtrain.alignments import layout
from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.edits import stretches
from segtrain.alignments.edits.saving import EditableRecording, Signature, signature_of
from segtrain.alignments.reader import StoredAlignment
from segtrain.alignments.rewriting import refresh
from segtrain.audio.reading.reader import duration_of
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Interval
from segtrain.base.storage.folder import output_folder
from segtrain.review.editor import messages
from segtrain.review.editor.realigning import LineToTime, speaker_called
from segtrain.review.mismatch_places import place_message, places_of

_SHARED_FILES = (layout.MANIFEST, layout.CTM)
_MOST_KEPT_UTTERANCES = 12_000
_LONG_UTTERANCES = 300
_NEARBY_SECONDS = 300
_UNSAID_LINE_REACH_SECONDS = 15


class OutdatedError(SegtrainError):
    """A change to an utterance that somebody else has changed since."""

    def __init__(self, current: dict[str, Any]) -> None:
        super().__init__(f"{current['id']}: another tab or program has changed it meanwhile")
        self.current = current


class Review:
    """What the editor's server reads and saves through.

    Threads may share one. Each call first looks at the files, so it never answers from outdated ones.
    """

    def __init__(self, alignment: StoredAlignment, finder: AudioFinder, progress: Progress) -> None:
        self._finder = finder
        self._progress = progress
        self._lock = threading.RLock()
        self._saved: set[str] = set()
        self._overwritten: dict[str, Alignment] = {}
        """The utterances whose edits an older copy has undone, as they were, until they are saved again."""
        self._revision = 0
        self.alignment = alignment
        self._signature = signature_of(alignment.path, _SHARED_FILES)

    def _read_rows(self, alignment: StoredAlignment) -> None:
        rows: dict[str, dict[str, Any]] = {}
        stretch_ids: dict[str, set[str]] = defaultdict(set)
        for record in alignment.outlines():
            rows[record.id] = messages.row_message(record)
            for stretch in stretches.as_items([record], ()) if record.unexplained else ():
                rows[stretch.id] = messages.row_message(stretch, is_stretch=True)
                stretch_ids[record.recording].add(stretch.id)
        self.alignment = alignment
        self._rows = rows
        self._stretch_ids = stretch_ids
        self._sizes = Counter(row["recording"] for row in rows.values())
        self._revision += 1
        self._first_revision = self._revision
        self._changed_at: dict[str, int] = {}
        self._seen: dict[str, Signature | None] = {}
        self._kept: OrderedDict[str, EditableRecording] = OrderedDict()

    def _follow_folder(self) -> None:
        """Reads the rows when they are first needed, and again when another command has aligned into the folder."""
        signature = signature_of(self.alignment.path, _SHARED_FILES)
        if signature != self._signature:
            self._read_rows(StoredAlignment(self.alignment.path))
            self._signature = signature
        elif not self._revision:
            self._read_rows(self.alignment)

    def prepare(self) -> None:
        """Reads the rows while the browser starts. The page's first request meets any error again."""
        with self._lock, suppress(SegtrainError, OSError):
            self._follow_folder()

    def news(self, since: str) -> dict[str, Any]:
        """The rows that have changed since that revision. Without one it gives all, at once, and reads no edits."""
        with self._lock:
            self._follow_folder()
            names = list(self._sizes)
        for name in names if since else ():
            self._look_at(name)
        with self._lock:
            known = int(since) if since.isdecimal() else 0
            is_whole = known < self._first_revision
            ids = self._rows if is_whole else [name for name, at in self._changed_at.items() if at > known]
            overwritten = [self._overwritten[name] for name in sorted(self._overwritten.keys() & self._rows.keys())]
            return {
                "revision": self._revision,
                "isWhole": is_whole,
                "rows": [self._rows[name] for name in ids],
                "overwritten": [{"id": one.id, "content": messages.content_message(one)} for one in overwritten],
            }

    def _look_at(self, name: str) -> None:
        alignment = self.alignment
        edits = alignment.edits
        signature = signature_of(alignment.path, edits.textgrid_names(name))
        if self._seen.get(name) == signature:
            return
        has_news = name in self._seen or edits.edited_ctm is not None or edits.textgrid_file(name).may_have_edits
        # A long recording takes a moment to read, so that is done before it is opened.
        is_read_ahead = self._sizes[name] >= _LONG_UTTERANCES and len(self._rows) <= _MOST_KEPT_UTTERANCES
        with self._lock:
            if alignment is not self.alignment:
                return
            try:
                if has_news or is_read_ahead:
                    self._recording(name)
            except SegtrainError as error:  # The page says it too, once that recording is opened.
                self._progress.warn(str(error))
            self._seen[name] = signature

    def _recording(self, name: str) -> EditableRecording:
        recording = self._kept.pop(name, None)
        if recording is None or not recording.is_current:
            recording = EditableRecording(self.alignment, name)
            self._list(recording, recording.utterances)
            self._overwritten |= {record.id: record for record in recording.overwritten}
            self.alignment.edits.tell_findings(self._progress)
        self._kept[name] = recording
        self._seen[name] = recording.signature
        while len(self._kept) > 1 and sum(len(one.utterances) for one in self._kept.values()) > _MOST_KEPT_UTTERANCES:
            self._kept.popitem(last=False)
        return recording

    def _list(self, recording: EditableRecording, changed: Iterable[Alignment]) -> None:
        """Updates the rows of changed items and of the stretches. If a row has gone, pages are given all anew."""
        self._revision += 1
        for item in (*changed, *recording.stretches):
            row = _row_of(recording, item)
            if row != self._rows.get(item.id):
                self._rows[item.id] = row
                self._changed_at[item.id] = self._revision
        stretch_ids = {item.id for item in recording.items.values() if recording.is_stretch(item)}
        for gone in self._stretch_ids[recording.name] - stretch_ids:
            del self._rows[gone]
            self._first_revision = self._revision
        self._stretch_ids[recording.name] = stretch_ids

    def _find(self, item_id: str) -> tuple[EditableRecording, Alignment]:
        self._follow_folder()
        recording = self._recording(self._rows[item_id]["recording"]) if item_id in self._rows else None
        if recording is None or item_id not in recording.items:
            raise SegtrainError(f"{self.alignment.path}: it has no utterance {item_id[:200]!r}; load the page again")
        return recording, recording.items[item_id]

    def utterance(self, item_id: str) -> dict[str, Any]:
        """All that the page needs to show one item."""
        with self._lock:
            return self._described(*self._find(item_id))

    def _described(self, recording: EditableRecording, record: Alignment) -> dict[str, Any]:
        seconds, problem = self._length_of(recording)
        bounds = Interval(max(0, record.start - _NEARBY_SECONDS), min(seconds, record.end + _NEARBY_SECONDS))
        others = [one for one in recording.items.values() if bounds.start < one.end and one.start < bounds.end]
        nearby = [
            messages.span_message(word) | {"utterance": other.id, "speaker": other.speaker}
            for other in others
            if other.id != record.id
            for word in other.words
        ]
        untranscribed = [one for one in others if recording.is_stretch(one) and not one.words and not one.is_checked]
        return {
            **_row_of(recording, record),
            **messages.content_message(record),
            "channel": record.channel,
            "reason": record.reason,
            "problem": problem,
            "mismatches": [place_message(place, record) for place in places_of(record)],
            "dismissals": [dismissal._asdict() for dismissal in _dismissals_in(recording, record)],
            "model": messages.content_message(recording.unedited(record)) | {"dismissals": []},
            "room": _room_of(recording, record, seconds)._asdict(),
            "bounds": bounds._asdict(),
            "nearby": nearby,
            "speakers": recording.speakers,
            "stretches": [{"id": one.id} | one.extent._asdict() for one in untranscribed],
        }

    def _length_of(self, recording: EditableRecording) -> tuple[float, str]:
        """Its seconds, and what is wrong with its audio if anything is."""
        try:
            return duration_of(self._finder.audio_of(recording.utterances[0])), ""
        except SegtrainError as error:
            return max(record.end for record in recording.items.values()), str(error)

    def audio(self, item_id: str) -> tuple[Path, int | None]:
        with self._lock:
            _, record = self._find(item_id)
        return self._finder.audio_of(record), record.channel

    def to_realign(self, item_id: str) -> LineToTime:
        with self._lock:
            recording, record = self._find(item_id)
            seconds, problem = self._length_of(recording)
            audio = None if problem else self._finder.audio_of(record)
            room = _room_of(recording, record, seconds)
            if record.is_added:  # Further words may be said in the open stretches that touch it.
                still_open = [one for one in recording.stretches if not one.is_checked]
                extents = [record, *(one for one in still_open if one.start <= record.end and record.start <= one.end)]
                record = replace(record, start=min(one.start for one in extents), end=max(one.end for one in extents))
            elif record.parent and (record.unedited or record).is_all_unsaid:
                record = _with_pause_around(record, recording.utterances)
            return LineToTime(record, audio, room, recording.speakers)

    def save(self, item_id: str, change: messages.Change) -> dict[str, Any]:
        """Saves a page's change, and returns the item as it is stored now."""
        with self._lock, output_folder(self.alignment.path) as folder:
            self._follow_folder()
            if self.alignment.edits.edited_ctm is not None:  # Or else an edit that is undone here would come back.
                refresh(folder, self._progress)
            recording, record = self._find(item_id)
            dismissals = _dismissals_in(recording, record)
            if change.version != messages.version_of(record, dismissals):
                raise OutdatedError(self._described(recording, record))
            words, units = messages.spans_of(change.words), messages.spans_of(change.units)
            speaker = record.speaker
            if change.speaker is not None:
                speaker = speaker_called(change.speaker, [*recording.speakers, recording.unedited(record).speaker])
            changed = replace(record.with_spans(words, units), is_checked=change.checked, speaker=speaker)
            seconds, _ = self._length_of(recording)
            wanted = dismissals if change.dismissals is None else [one.extent for one in change.dismissals]
            before = recording.items
            saved = recording.save(folder, changed, seconds, None if wanted == dismissals else wanted)
            self._seen[record.recording] = recording.signature
            # An unsaid line may have moved too, and a dismissal also settles other speakers' mismatches.
            self._list(recording, [one for one in recording.utterances if one != before.get(one.id)])
            self._saved.add(item_id)
            self._overwritten.pop(item_id, None)
            return self._described(recording, saved)

    def finish(self) -> tuple[int, bool]:
        """Ends the review. Returns how many utterances were saved, and whether the lists now have them."""
        with self._lock:
            if not self._saved:
                return 0, False
            with output_folder(self.alignment.path) as folder:
                return len(self._saved), refresh(folder, self._progress)


def _row_of(recording: EditableRecording, item: Alignment) -> dict[str, Any]:
    unedited = recording.unedited(item)
    dismissals = _dismissals_in(recording, item)
    is_edited = (item.words, item.units, item.speaker) != (unedited.words, unedited.units, unedited.speaker)
    row = messages.row_message(item, is_edited or bool(dismissals), recording.is_stretch(item))
    return row | {"version": messages.version_of(item, dismissals)}


def _dismissals_in(recording: EditableRecording, item: Alignment) -> list[Interval]:
    return [Interval(speech.start, speech.end) for speech in recording.dismissed_in(item)]


def _room_of(recording: EditableRecording, item: Alignment, seconds: float) -> Interval:
    room = recording.room_of(item, seconds)
    return Interval(room.start, min(room.end, int(1000 * seconds) / 1000))


def _with_pause_around(line: Alignment, utterances: Iterable[Alignment]) -> Alignment:
    """A line that the model took for unsaid has no time of its own. If it is said, that is between the others."""
    said = [word for other in utterances if other.id != line.id and not other.is_all_unsaid for word in other.words]
    earlier_ends = [word.end for word in said if word.start < line.start]
    later_starts = [word.start for word in said if line.end < word.end]
    start = max([line.start - _UNSAID_LINE_REACH_SECONDS, *earlier_ends])
    end = min([line.end + _UNSAID_LINE_REACH_SECONDS, *later_starts])
    return replace(line, start=min(start, line.start), end=max(end, line.end))
