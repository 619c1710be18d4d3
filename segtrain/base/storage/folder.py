"""Output folders: one writer at a time, nothing of the user's overwritten, and results that change all at once.

Files that belong together are first written to a hidden folder. Once all are whole, a journal lists them, and they are
moved into place. After a crash, the next command finishes a journal's moves, or throws away files without one.
"""

import fnmatch
import json
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock

from segtrain.base.errors import SegtrainError
from segtrain.base.formatting import counted
from segtrain.base.records import Skipped
from segtrain.base.storage.checksums import file_checksum
from segtrain.base.storage.files import csv_line, damage_in, seal, write_error, writing
from segtrain.base.storage.ledger import LEDGER, Ledger

REPORT = "report.html"
"""Any output folder may have one. New results outdate it."""
SKIPPED = "skipped.csv"
SETTINGS = "settings.yaml"

_LOCK = f"{LEDGER}.lock"
_STAGING = f"{LEDGER}-staged"
_JOURNAL = f"{_STAGING}/journal"
_WAIT_FOR_LOCK_SECONDS = 5  # Long enough for a review to save a change.
_WAIT_FOR_MOVES_SECONDS = 30

Write = Callable[[str | bytes], None]


class _Change(NamedTuple):
    name: str
    checksum: int | None
    """Of the new content. None removes the file."""
    edited_checksum: int | None = None
    """Of the user's version that the new content was merged with."""
    is_adopted: bool = False
    """Whether the file is segtrain's again afterwards."""


class OutputFolder:
    """Writes and removes a command's files, and never those of the user. `output_folder` opens one.

    Names are paths below the folder, with forward slashes.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ledger = Ledger(path)
        self._current: set[str] = set()
        self._adopted: dict[str, int] = {}
        self._staged: list[_Change] | None = None

    def claim(self, names: Iterable[str]) -> None:
        """Refuses early, before any work is done, if one of the files is the user's."""
        for name in filter(self._ledger.belongs_to_user, (name for name in names if name not in self._adopted)):
            cause = "it was edited after segtrain wrote it" if self.has_written(name) else "segtrain did not write it"
            raise SegtrainError(f"{self.path / name}: {cause}, so it is not replaced; move it, or choose another -o")

    def adopt(self, name: str, checksum: int) -> None:
        """Lets that edited version of a file be replaced. The caller sees to it that the edits are kept."""
        self._adopted[name] = checksum

    def ignores_case(self) -> bool:
        """Whether the disk ignores case in names, as most do on macOS and Windows. The folder must be locked."""
        return (self.path / _LOCK.upper()).exists()

    def has_written(self, name: str) -> bool:
        """Whether segtrain ever wrote a file of that name here, even if the file has gone since."""
        return name in self._ledger.entries

    def holds(self, *patterns: str) -> bool:
        """Whether a file that segtrain wrote under such a name, as `clips/*.wav`, is still there."""
        return any((self.path / name).exists() for name in self._written(patterns))

    def _written(self, patterns: Iterable[str]) -> list[str]:
        return [name for pattern in patterns for name in fnmatch.filter(self._ledger.entries, pattern)]

    @contextmanager
    def open(self, name: str, durable: bool = True, edited_checksum: int | None = None) -> Iterator[Write]:
        """Writes a file in pieces. It appears when the block ends, or else when the `together` around the block does.

        With `edited_checksum`, it replaces that version of a file that the user has edited, and stays the user's.
        """
        if edited_checksum is None:
            self.claim([name])
        checksum = 0

        def write(piece: str | bytes) -> None:
            nonlocal checksum
            data = piece.encode(errors="replace") if isinstance(piece, str) else piece
            checksum = zlib.crc32(data, checksum)
            file.write(data)

        folder = None if self._staged is None else self.path / _STAGING
        with writing(self.path / name, folder) as (file, partial):
            yield write
            seal(file, durable)
            self._current.add(name)
            is_adopted = edited_checksum is None and name in self._adopted
            change = _Change(name, checksum, self._adopted[name] if is_adopted else edited_checksum, is_adopted)
            if self._staged is None:
                self._move_into_place(partial, change)
            else:
                partial.replace(self._staged_file(len(self._staged)))
                self._staged.append(change)

    def write(self, name: str, content: str | bytes, durable: bool = True, edited_checksum: int | None = None) -> None:
        with self.open(name, durable, edited_checksum) as write:
            write(content)

    def keep(self, name: str) -> None:
        """Spares a file from `remove`."""
        self._current.add(name)

    def remove(self, *patterns: str) -> None:
        """Removes what earlier commands wrote under such names, unless the user has edited it."""
        for name in self._written(patterns):
            if name not in self._current:
                self.discard(name)

    def discard(self, name: str) -> None:
        """Removes one file, unless it is the user's."""
        if self._staged is not None:
            self._staged.append(_Change(name, checksum=None))
        elif self._is_inside(name) and not self._ledger.belongs_to_user(name):
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def together(self) -> Iterator[None]:
        """All that the block writes and removes takes effect when it ends, or none of it does."""
        if self._staged is not None:  # Within another such block, whose end counts.
            yield
            return
        self._staged = []
        try:
            yield
            with writing(self.path / _JOURNAL) as (file, partial):
                file.write(json.dumps(self._staged).encode())
                seal(file)
                partial.replace(self.path / _JOURNAL)
        finally:
            self._staged = None
            self.settle()

    def settle(self) -> None:
        """Carries out the journal, if there is one, and throws away all else that is staged."""
        journal = self.path / _JOURNAL
        if journal.is_file():
            with damage_in(journal, f"delete the folder {journal.parent}, and run the last command again"):
                changes = [_Change(*fields) for fields in json.loads(journal.read_bytes())]
            for number, change in enumerate(changes):
                if change.checksum is None:
                    self.discard(change.name)
                elif self._staged_file(number).exists() and self._may_replace(change):
                    self._move_into_place(self._staged_file(number), change)
            journal.unlink()
        shutil.rmtree(self.path / _STAGING, ignore_errors=True)

    def _staged_file(self, number: int) -> Path:
        return self.path / _STAGING / str(number)

    def _is_inside(self, name: str) -> bool:
        return (self.path / name).resolve().is_relative_to(self.path.resolve())

    def _may_replace(self, change: _Change) -> bool:
        """Whether a staged file may take its place. An edit that was saved while the command ran wins."""
        path = self.path / change.name
        if ".." in Path(change.name).parts or Path(change.name).anchor:
            return False
        if change.edited_checksum is not None and path.is_file():
            return file_checksum(path) == change.edited_checksum
        return not self._ledger.belongs_to_user(change.name)

    def _move_into_place(self, whole_file: Path, change: _Change) -> None:
        path = self.path / change.name
        try:
            if change.checksum is not None and (change.edited_checksum is None or change.is_adopted):
                self._ledger.record(change.name, change.checksum)
            path.parent.mkdir(parents=True, exist_ok=True)
            whole_file.replace(path)
        except OSError as error:
            raise write_error(path, error) from error


@contextmanager
def output_folder(path: Path, wait_seconds: float = _WAIT_FOR_LOCK_SECONDS) -> Iterator[OutputFolder]:
    """Creates and locks a folder for one command. The operating system frees the lock when the process ends."""
    new_folders = [folder for folder in (path, *path.parents) if not folder.exists()]
    had_lock_file = (path / _LOCK).exists()
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path / _LOCK, timeout=wait_seconds))
        except filelock.Timeout as error:
            cause = "another segtrain command is writing there"
            raise SegtrainError(f"{path}: {cause}; wait, or choose another -o") from error
        except FileExistsError as error:
            raise SegtrainError(f"{path}: it is a file, and the output is a folder; choose another -o") from error
        except OSError as error:
            raise write_error(path, error) from error
        folder = OutputFolder(path)
        try:
            folder.settle()
            yield folder
        except SegtrainError:
            stack.close()
            if not had_lock_file:
                (path / _LOCK).unlink(missing_ok=True)
            raise
        finally:
            stack.close()
            with suppress(OSError):  # A command that wrote nothing leaves no new folder behind.
                for new_folder in new_folders:
                    if [entry.name for entry in new_folder.iterdir()] == [_LOCK]:
                        (new_folder / _LOCK).unlink()
                    new_folder.rmdir()


def save_skipped(folder: OutputFolder, skipped: Iterable[Skipped]) -> None:
    folder.write(SKIPPED, "".join(map(csv_line, [Skipped._fields, *skipped])))


def require_none_skipped(skipped: Sequence[Skipped], output: Path) -> None:
    """Enforces --strict before earlier results are replaced. A new folder is written first, to list the skipped."""
    if skipped:
        count = counted(len(skipped), "skipped input")
        raise SegtrainError(f"{output} stays as it was, because of --strict and {count}, as in {skipped[0].reason}")


def finish_interrupted(path: Path) -> None:
    """Completes the moves of a command that died while it replaced its results. Readers call this first."""
    if (path / _JOURNAL).is_file():
        with output_folder(path, _WAIT_FOR_MOVES_SECONDS):
            pass
