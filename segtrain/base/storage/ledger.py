"""A folder's list of the files that segtrain wrote there, with a checksum for those that people edit.

A file that is not listed, or has changed since, is the user's. Corpus readers ignore the listed files.
"""

import json
from contextlib import suppress
from pathlib import Path

from segtrain.base.storage.checksums import file_checksum

LEDGER = ".segtrain"

# The other files carry their own checksums, and a change to one is damage, which a command may repair.
_EDITABLE = (
    ".TextGrid",
    ".eaf",
    ".srt",
    ".vtt",
    ".ctm",
    ".csv",
    ".txt",
    ".yaml",
    ".wav",
    "words.json",
    "manifest.jsonl",
    "statistics.json",
)
_NOT_TAKEN = 0


class Ledger:
    """Tells segtrain's files in a folder from the user's. Names are paths below the folder, with forward slashes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.entries: dict[str, list[int]] = {}
        """The checksums of each listed file, the newest last."""
        with suppress(OSError), (folder / LEDGER).open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # A line that a crash tore.
                    self._add(*json.loads(line))

    def _add(self, name: str, checksum: int) -> None:
        """A file's last two checksums both count, since a crash may fall between the entry and the renaming."""
        self.entries[name] = [*self.entries.get(name, []), checksum][-2:]

    def belongs_to_user(self, name: str) -> bool:
        path = self._folder / name
        if not path.exists():
            return False
        if name not in self.entries or not path.is_file():
            return True
        checksums = self.entries[name]
        if not name.endswith(_EDITABLE) or checksums == [_NOT_TAKEN]:
            return False
        return file_checksum(path) not in checksums

    def is_latest(self, name: str, checksum: int) -> bool:
        """Whether that is what segtrain last wrote under the name."""
        return self.entries.get(name, [])[-1:] == [checksum]

    def record(self, name: str, checksum: int) -> None:
        if not name.endswith(_EDITABLE):
            checksum = _NOT_TAKEN
        if self.is_latest(name, checksum):
            return
        with (self._folder / LEDGER).open("a", encoding="ascii") as file:
            # The line end comes first, so that a torn line cannot spoil this one.
            file.write("\n" + json.dumps([name, checksum]))
        self._add(name, checksum)
