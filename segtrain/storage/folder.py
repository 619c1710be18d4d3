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
_EDITABLE = (".TextGrid", ".ctm", ".csv", ".txt", ".yaml")

Write = Callable[[str | bytes], None]


def read_ledger(folder: Path) -> dict[str, list[int]]:
    """A file's last two checksums both count, since a crash may fall between the entry and the renaming."""
    entries: dict[str, list[int]] = {}
    with suppress(OSError), (folder / LEDGER).open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):  # A line that a crash tore.
                name, checksum = json.loads(line)
                entries[name] = [*entries.get(name, [])[-1:], checksum]
    return entries


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = read_ledger(path)
        self._written: set[str] = set()

    def claim(self, names: Iterable[str]) -> None:
        """Refuses early, before any work is done."""
        for name in names:
            if self._is_users(name):
                cause = (
                    "it was edited after segtrain wrote it" if name in self._entries else "segtrain did not write it"
                )
                raise SegtrainError(
                    f"{self.path / name}: {cause}, so it is not replaced; move it, or choose another -o"
                )

    def _is_users(self, name: str) -> bool:
        path = self.path / name
        if not path.exists():
            return False
        if name not in self._entries or not path.is_file():
            return True
        return name.endswith(_EDITABLE) and zlib.crc32(path.read_bytes()) not in self._entries[name]

    @contextmanager
    def open(self, name: str, durable: bool = True) -> Iterator[Write]:
        """The file appears, whole, when the block ends."""
        self.claim([name])
        checksum = 0

        def write(piece: str | bytes) -> None:
            nonlocal checksum
            data = piece.encode(errors="replace") if isinstance(piece, str) else piece
            checksum = zlib.crc32(data, checksum) if name.endswith(_EDITABLE) else 0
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
        if self._entries.get(name, [])[-1:] != [checksum]:
            with (self.path / LEDGER).open("a", encoding="ascii") as ledger:
                ledger.write("\n" + json.dumps([name, checksum]))
            self._entries[name] = [*self._entries.get(name, [])[-1:], checksum]

    def remove(self, *prefixes: str) -> None:
        """Removes what earlier commands wrote under these names, unless the user has edited it."""
        for name in self._entries.keys() - self._written:
            if name.startswith(prefixes):
                self.discard(name)

    def discard(self, name: str) -> None:
        inside = (self.path / name).resolve().is_relative_to(self.path.resolve())
        if inside and not self._is_users(name):
            (self.path / name).unlink(missing_ok=True)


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
