"""Lets a command replace the CTM file and the table of utterances after a user has edited them.

The CTM file's edits go into the TextGrids, and the table's into the new table. The history keeps a copy of each file.
"""

from collections.abc import Iterable
from pathlib import Path

from segtrain.alignments import layout
from segtrain.alignments.edits.reader import EditReader
from segtrain.alignments.utterance_table import read_table
from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import first_few
from segtrain.base.ids import comparable_id
from segtrain.base.progress import Progress
from segtrain.base.storage.checksums import checksum_or_zero
from segtrain.base.storage.folder import OutputFolder

_WHAT_COUNTS = {layout.CTM: "your words and times", layout.UTTERANCE_TABLE: "your statuses and added columns"}


class EditedLists:
    """The CTM file and the table of utterances of a folder that is about to be written again."""

    def __init__(self, folder: OutputFolder, edits: EditReader, recordings: Iterable[str]) -> None:
        """Refuses a CTM file with words that none of these recordings' TextGrids could keep."""
        self._folder = folder
        self._checksums: dict[str, int] = {}
        if edits.edited_ctm:
            if strangers := sorted(edits.edited_ctm.keys() - map(comparable_id, recordings)):
                cause = f"you have added lines for {first_few(strangers)}, which this folder has not aligned"
                raise SegtrainError(f"{folder.path / layout.CTM}: {cause}; move those lines to another file")
            self._adopt(layout.CTM, edits)
        self._adopt(layout.UTTERANCE_TABLE, edits)
        # Also a table that segtrain wrote last may hold statuses and columns that it carried over.
        self.table = read_table(folder.path) if folder.has_written(layout.UTTERANCE_TABLE) else None

    def _adopt(self, name: str, edits: EditReader) -> None:
        checksum = edits.checksum_if_edited(name)
        if checksum is not None and self._folder.has_written(name):
            self._folder.adopt(name, checksum)
            self._checksums[name] = checksum

    def keep_copies(self) -> None:
        """Copies the edited files into the history, since they may hold more, such as comments."""
        for name in self._checksums:
            copy = self._copy_of(name)
            replaced = checksum_or_zero(self._folder.path / copy)
            self._folder.write(copy, (self._folder.path / name).read_bytes(), edited_checksum=replaced)

    def _copy_of(self, name: str) -> str:
        return f"{layout.HISTORY}/{Path(name).stem}-{self._checksums[name]:08x}{Path(name).suffix}"

    def tell(self, progress: Progress) -> None:
        for name in self._checksums:
            copy = self._folder.path / self._copy_of(name)
            progress.note(f"Kept: {_WHAT_COUNTS[name]} in {name}, and nothing else of it; your file is now {copy}")
