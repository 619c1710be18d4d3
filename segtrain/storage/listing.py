"""The files below a folder, without litter and without segtrain's own output."""

import functools
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from segtrain.base.records import Skipped
from segtrain.core import audio
from segtrain.storage.folder import LEDGER, read_ledger
from segtrain.storage.formats.lines import comparable_id

AUDIO = (*sorted(audio.READABLE), *sorted(audio.UNREADABLE))
_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


def stem(name: str) -> str:
    base, _, suffix = name.rpartition(".")
    return base if base and "/" not in suffix else name


def suffix(name: str) -> str:
    return name[len(stem(name)) :].lower()


class Listing:
    """Names are paths below the root, with forward slashes, in a fixed order."""

    def __init__(self, root: Path, own_output: bool = False, names: list[str] | None = None) -> None:
        self.root = root.absolute()
        self.unreadable: list[Skipped] = []
        self.names = sorted(self._walk(own_output)) if names is None else names

    def _walk(self, own_output: bool) -> Iterator[str]:
        ours: set[str] = set()
        pending: list[tuple[Path, str, frozenset[Path]]] = [(self.root, "", frozenset())]
        while pending:
            folder, prefix, above = pending.pop()
            try:
                entries, real = list(os.scandir(folder)), folder.resolve()
            except OSError as error:
                self.unreadable.append(Skipped(prefix, f"{folder}: {error.strerror}; check its permissions"))
                continue
            if real in above:  # A link that leads back up.
                continue
            if not own_output and any(entry.name == LEDGER for entry in entries):
                ours.update(prefix + name for name in read_ledger(folder))
            for entry in entries:
                name = prefix + entry.name
                if entry.name.startswith((".", "~$")) or entry.name.lower() in _LITTER or name in ours:
                    continue
                if (shown := name.encode(errors="replace").decode()) != name:
                    self.unreadable.append(Skipped(shown, f"{self.root / shown}: its name is not UTF-8; rename it"))
                elif entry.is_dir():
                    pending.append((Path(entry.path), name + "/", above | {real}))
                elif entry.is_file() or entry.is_symlink():
                    yield name

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def called(self, file_name: str) -> list[str]:
        return [name for name in self.names if name.lower().rpartition("/")[2] == file_name]

    @functools.cached_property
    def audio(self) -> list[str]:
        return self.ending(*AUDIO)

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(_loose(stem(name)), []).append(name)
        return groups

    def beside(self, base: str, *suffixes: str) -> str | None:
        """The file with that stem and the first of the suffixes. Letter case matters only between rivals."""
        group = self._by_stem.get(_loose(base), [])
        exact = [name for name in group if stem(name) == base]
        rivals = {stem(name) for name in group if name.lower().endswith(AUDIO)}
        candidates = exact if len(rivals) > 1 else exact + group
        return next((name for wanted in suffixes for name in candidates if suffix(name) == wanted), None)

    def find_audio(self, base: str) -> Path | None:
        name = self.beside(base, *AUDIO)
        return self.root / name if name else None

    @functools.cached_property
    def _audio_by_last_part(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.audio:
            groups.setdefault(_loose(stem(name).rpartition("/")[2]), []).append(name)
        return groups

    def locate(self, written: str, folder: Path) -> Path:
        """The audio that a table in `folder` means: as written, or else the only file below the root that ends so."""
        written = written.replace("\\", "/")
        for base in (folder, folder / "clips", folder / "wavs", self.root):
            if os.path.isfile(base / written):  # noqa: PTH113 (pathlib raises on names that are too long)
                return Path(os.path.normpath(base / written))
        parts = _loose(stem(written) if written.lower().endswith(AUDIO) else written).split("/")
        found = [
            name
            for name in self._audio_by_last_part.get(parts[-1], [])
            if all(ours == theirs for ours, theirs in zip(_loose(stem(name)).split("/")[::-1], parts[::-1]))
        ]
        if len(found) == 1:
            return self.root / found[0]
        return Path(written).absolute() if os.path.isfile(written) else folder / written  # noqa: PTH113

    def id_of(self, path: Path) -> str:
        """For audio outside the root, the path from the folder that holds both."""
        parts = Path(os.path.relpath(path, self.root)).parts
        name = "/".join(part for part in parts if part != "..")
        return stem(name) if name.lower().endswith(AUDIO) else name

    def describe(self) -> str:
        counts = Counter(suffix(name) or "without an extension" for name in self.names).most_common(5)
        return ", ".join(f"{count} {kind}" for kind, count in counts) or "no files"


def _loose(name: str) -> str:
    return comparable_id(name).lower()
