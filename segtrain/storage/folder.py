"""Output folders: one writer at a time, and nothing of the user's overwritten.

A ledger lists each file that segtrain wrote there, with a checksum for those that people edit. A file that is not
listed, or has changed since, is the user's. Corpus readers ignore the listed files.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from segtrain.base.errors import SegtrainError
from segtrain.storage.files import seal, write_error, writing

LEDGER = ".segtrain"
REPORT = "report.html"
"""Any output folder may have one. New results outdate it."""

_EDITABLE = (".TextGrid", ".ctm", ".csv", ".txt", ".yaml")

Write = Callable[[str | bytes], None]


def read_ledger(folder: Path) -> dict[str, list[int]]:
    """The checksums of each listed file, the newest last."""
    entries: dict[str, list[int]] = {}
    with suppress(OSError), (folder / LEDGER).open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):  # A line that a crash tore.
                name, checksum = json.loads(line)
                _add_checksum(entries, name, checksum)
    return entries


def _add_checksum(entries: dict[str, list[int]], name: str, checksum: int) -> None:
    """A file's last two checksums both count, since a crash may fall between the entry and the renaming."""
    checksums = [*entries.get(name, []), checksum]
    entries[name] = checksums[-2:]


class OutputFolder:
    """Names are paths below the folder, with forward slashes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = read_ledger(path)
        self._written: set[str] = set()

    def claim(self, names: Iterable[str]) -> None:
        """Refuses early, before any work is done, if one of the files is the user's."""
        for name in names:
            if not self._belongs_to_user(name):
                continue
            cause = "it was edited after segtrain wrote it" if name in self._entries else "segtrain did not write it"
            raise SegtrainError(f"{self.path / name}: {cause}, so it is not replaced; move it, or choose another -o")

    def _belongs_to_user(self, name: str) -> bool:
        path = self.path / name
        if not path.exists():
            return False
        if name not in self._entries or not path.is_file():
            return True
        if not name.endswith(_EDITABLE):
            return False
        return zlib.crc32(path.read_bytes()) not in self._entries[name]

    @contextmanager
    def open(self, name: str, durable: bool = True) -> Iterator[Write]:
        """The file appears, whole, when the block ends."""
        self.claim([name])
        is_editable = name.endswith(_EDITABLE)
        checksum = 0

        def write(piece: str | bytes) -> None:
            nonlocal checksum
            data = piece.encode(errors="replace") if isinstance(piece, str) else piece
            if is_editable:
                checksum = zlib.crc32(data, checksum)
            file.write(data)

        with writing(self.path / name) as (file, partial):
            yield write
            seal(file, durable)
            self._record(name, checksum)
            partial.replace(self.path / name)

    def write(self, name: str, content: str | bytes, durable: bool = True) -> None:
        with self.open(name, durable) as write:
            write(content)

    def _record(self, name: str, checksum: int) -> None:
        self._written.add(name)
        checksums = self._entries.get(name)
        if checksums and checksums[-1] == checksum:
            return
        with (self.path / LEDGER).open("a", encoding="ascii") as ledger:
            # The line end comes first, so that a torn line cannot spoil this one.
            ledger.write("\n" + json.dumps([name, checksum]))
        _add_checksum(self._entries, name, checksum)

    def remove(self, *prefixes: str) -> None:
        """Removes what earlier commands wrote under these names, unless the user has edited it."""
        for name in self._entries.keys() - self._written:
            if name.startswith(prefixes):
                self.discard(name)

    def discard(self, name: str) -> None:
        """Removes one file, unless it is the user's or lies outside the folder."""
        path = self.path / name
        is_inside = path.resolve().is_relative_to(self.path.resolve())
        if is_inside and not self._belongs_to_user(name):
            path.unlink(missing_ok=True)


@contextmanager
def output_folder(path: Path) -> Iterator[OutputFolder]:
    """The operating system holds the lock, so it goes when the process does."""
    lock = filelock.FileLock(path / f"{LEDGER}.lock")
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except filelock.Timeout as error:
        raise SegtrainError(f"{path}: another segtrain command is writing there; wait, or choose another -o") from error
    except FileExistsError as error:
        raise SegtrainError(f"{path}: it is a file, and the output is a folder; choose another -o") from error
    except OSError as error:
        raise write_error(path, error) from error
    try:
        yield OutputFolder(path)
    finally:
        lock.release()
