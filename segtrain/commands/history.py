"""Lists the earlier versions of an alignment folder's TextGrids, and restores their edits."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from segtrain.alignments import layout
from segtrain.alignments.edits import saving
from segtrain.alignments.edits.reader import StoredRecording
from segtrain.alignments.history.versions import Entry, History, Origin
from segtrain.alignments.reader import StoredAlignment, open_alignment
from segtrain.alignments.rewriting import refresh
from segtrain.base.alignment import UNIT_TIERS
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.progress import Progress
from segtrain.base.storage.folder import output_folder

_EVENTS = {
    Origin.MODEL: "timed by the model",
    Origin.REALIGNED: "aligned again, around your edits",
    Origin.REVIEW: "changed in review",
    Origin.OUTSIDE: "saved by another program",
    Origin.OLDER_COPY: "an older copy, saved by another program",
    Origin.MERGED: "joined with your other edits",
    Origin.CTM: f"with your edits to {layout.CTM}",
    Origin.RESTORED: "restored",
    Origin.DELETED: "deleted, which gave up its edits",
}
_BY_HAND = (Origin.REVIEW, Origin.OUTSIDE)
_LABELS_SHOWN = 3


class Listed(NamedTuple):
    """A version of a TextGrid. The first has the number 1."""

    number: int
    time: datetime
    event: str


def recordings_with_history(path: Path, progress: Progress) -> Iterator[tuple[str, Listed]]:
    """Each recording that has more than the model's times, with its latest version."""
    alignment = open_alignment(path)
    for recording in alignment.recordings():
        file = recording.file
        if file.may_have_edits or any(version.origin != Origin.MODEL for version in file.history.versions):
            file.catch_up(recording.unedited)
            yield recording.name, _listed(file.history)[-1]
    alignment.tell_findings(progress)


def versions_of(path: Path, name: str, progress: Progress) -> list[Listed]:
    alignment = open_alignment(path)
    recording = _recording(alignment, name)
    recording.file.catch_up(recording.unedited)
    alignment.edits.tell_findings(progress)
    return _listed(recording.file.history)


def restore(path: Path, name: str, number: int, is_alone: bool, progress: Progress) -> Path | None:
    """Brings back a version's edits. Returns the TextGrid, unless it has those edits already."""
    with output_folder(open_alignment(path).path) as folder:
        alignment = StoredAlignment(folder.path)
        if alignment.edits.edited_ctm is not None and refresh(folder, progress):
            alignment = StoredAlignment(folder.path)
        recording = _recording(alignment, name)
        if not saving.restore(folder, recording, number - 1, is_alone):
            return None
        refresh(folder, progress)
    return recording.file.path


def _recording(alignment: StoredAlignment, name: str) -> StoredRecording:
    if recording := alignment.recording(name):
        return recording
    names = first_few(alignment.recording_names())
    raise SegtrainError(f"{alignment.path}: it has no recording {name!r}; give one of {names}")


def _listed(history: History) -> list[Listed]:
    listed = []
    for number, (version, changes) in enumerate(zip(history.versions, history.changed_spans()), 1):
        event = _EVENTS[version.origin]
        if version.origin in _BY_HAND and changes:
            event += f": {_described(changes)}"
        listed.append(Listed(number, version.time, event))
    return listed


def _described(changes: dict[str, tuple[list[Entry], list[Entry]]]) -> str:
    """Letters follow their words, so they are named only where nothing else has changed."""
    names = [name for name in changes if layout.kind_of_tier(name) not in UNIT_TIERS] or list(changes)
    described = []
    for name in names:
        gone, new = changes[name]
        labels = first_few([label for _, _, label in new or gone], _LABELS_SHOWN)
        start, _, _ = (new or gone)[0]
        described.append(f"{name} at {start:.1f} s ({labels if new else f'removed {labels}'})")
    return "; ".join(described)
