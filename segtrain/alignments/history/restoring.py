"""Brings back what a recording's history holds: an earlier version's edits, or the model's times after damage."""

from collections.abc import Sequence

from segtrain.alignments.edits.in_textgrid import EditedTextGrid, with_textgrid_edits
from segtrain.alignments.edits.marks import filled, model_tiers
from segtrain.alignments.edits.reader import EditReader, StoredRecording
from segtrain.alignments.history.textgrid_file import NewTextGrid
from segtrain.alignments.history.tier_merging import merged_tiers
from segtrain.alignments.history.versions import Origin
from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.folder import OutputFolder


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
    of_model = filled(model_tiers(recording.unedited), seconds)
    current = file.content.tiers if file.exists and not is_alone else of_model
    new = NewTextGrid(merged_tiers(file.model_tiers_at(number), current, wanted), seconds)
    with_textgrid_edits(recording.unedited, EditedTextGrid(file.path, new.tiers))  # Refuses what could not be read.
    if new.checksum == file.checksum and not file.content.older_copy:
        return False
    with folder.together():
        file.replace(folder, new, Origin.RESTORED)
    return True


def rebuilt(edits: EditReader, new: Sequence[Alignment]) -> StoredRecording:
    """What a folder with damaged records had for the recording that is aligned again as `new`.

    The history has the model's earlier times. Without one, all that differs from the new times counts as an edit.
    """
    name = new[0].recording
    records = list(new)
    file = edits.textgrid_file(name)
    if file.may_have_edits and file.history.versions:
        earlier = EditedTextGrid(file.path, file.model_tiers_at(len(file.history.versions) - 1))
        timed = with_textgrid_edits(records, earlier)
        records = [record.with_spans(old.words, old.units) for record, old in zip(records, timed)]
    return edits.recording(name, records)
