"""The files below a folder, without litter and without segtrain's own output."""

import bisect
import functools
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath

from segtrain.audio.reading.suffixes import LOSSLESS_SUFFIXES, SUFFIXES, VIDEO_SUFFIXES
from segtrain.base.ids import comparable_id, last_part, stem, suffix
from segtrain.base.records import Skipped
from segtrain.base.storage.ledger import LEDGER, Ledger
from segtrain.corpus.store import is_store_file

AUDIO = SUFFIXES

_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}
_HIDDEN_PREFIXES = (".", "~$")  # The second marks Microsoft Office's lock files.
_ENDING_SEPARATORS = "._-"


def is_audio(name: str) -> bool:
    return name.lower().endswith(AUDIO)


class Listing:
    """Finds a corpus's files by name. Names are paths below the root, with forward slashes, in a fixed order."""

    def __init__(self, root: Path, own_output: bool = False, names: list[str] | None = None) -> None:
        self.root = root.absolute()
        self.unreadable: list[Skipped] = []
        self.written: dict[str, tuple[Ledger, str]] = {}
        """The files that are left out since segtrain wrote them, each with its ledger and its name there."""
        self.names = sorted(self._walk(own_output) if names is None else names)

    def _walk(self, own_output: bool) -> Iterator[str]:
        in_ledgers: dict[str, tuple[Ledger, str]] = {}
        # Each folder comes with the prefix of its files' names, and with the folders above it, their links resolved.
        pending = [(self.root, "", frozenset[Path]())]
        while pending:
            folder, prefix, ancestors = pending.pop()
            try:
                entries = list(os.scandir(folder))
                resolved = folder.resolve()
            except OSError as error:
                self.unreadable.append(Skipped(prefix, f"{folder}: {error.strerror}; check its permissions"))
                continue
            if resolved in ancestors:
                reason = f"{folder}: it is a link to a folder that holds it; remove the link"
                self.unreadable.append(Skipped(prefix, reason))
                continue
            if not own_output and any(entry.name == LEDGER for entry in entries):
                ledger = Ledger(folder)
                in_ledgers |= {prefix + name: (ledger, name) for name in ledger.entries}
            for entry in entries:
                name = prefix + entry.name
                if name in in_ledgers:
                    self.written[name] = in_ledgers[name]
                    continue
                if _is_litter(entry.name):
                    continue
                shown = name.encode(errors="replace").decode()
                if shown != name:
                    self.unreadable.append(Skipped(shown, f"{self.root / shown}: its name is not UTF-8; rename it"))
                elif entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (pathlib raises on some links)
                    reason = f"{entry.path}: it is a link to itself or to nothing; mend or remove the link"
                    self.unreadable.append(Skipped(name, reason))
                elif entry.is_dir():
                    pending.append((Path(entry.path), name + "/", ancestors | {resolved}))
                elif entry.is_file():
                    yield name

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def called(self, file_name: str) -> list[str]:
        return [name for name in self.names if last_part(name.lower()) == file_name]

    @functools.cached_property
    def audio(self) -> list[str]:
        """The recordings, without their lossy or video copies."""
        return [name for name in self.ending(*AUDIO) if not self.is_lesser_copy(name)]

    def is_lesser_copy(self, name: str) -> bool:
        """Whether it is a lossy file beside a lossless one of the same name, or a video beside its sound."""
        if not is_audio(name) or suffix(name) in LOSSLESS_SUFFIXES:
            return False
        better = AUDIO if suffix(name) in VIDEO_SUFFIXES else LOSSLESS_SUFFIXES
        return self.beside(stem(name), *better) not in (None, name)

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        return _grouped(self.names, stem)

    def beside(self, base: str, *suffixes: str) -> str | None:
        """The file with that stem and the first of the suffixes.

        Letter case matters only where it tells two recordings apart.
        """
        loose_matches = self._by_stem.get(_loose(base), [])
        candidates = [name for name in loose_matches if stem(name) == base]
        recordings = {stem(name) for name in loose_matches if is_audio(name)}
        if len(recordings) <= 1:
            candidates += loose_matches
        for wanted in suffixes:
            for name in candidates:
                if suffix(name) == wanted:
                    return name
        return None

    def companions(self, base: str) -> Iterator[str]:
        """The files named after a recording, as `a.mb` and `a_trans.txt` are after `a`, that are not another's."""
        for separator in _ENDING_SEPARATORS:
            prefix = base + separator
            for index in range(bisect.bisect_left(self.names, prefix), len(self.names)):
                name = self.names[index]
                if not name.startswith(prefix):
                    break
                is_in_subfolder = "/" in name.removeprefix(base)
                is_anothers = stem(name) != base and self.beside(stem(name), *AUDIO)
                if not (is_audio(name) or is_in_subfolder or is_anothers):
                    yield name

    def find_audio(self, base: str) -> Path | None:
        name = self.beside(base, *AUDIO)
        return self.root / name if name else None

    @functools.cached_property
    def _audio_by_last_part(self) -> dict[str, list[str]]:
        return _grouped(self.audio, lambda name: last_part(stem(name)))

    def locate(self, written: str, folder: Path) -> Path:
        """The audio that a table in `folder` means: as written, or else the only file below the root that ends so."""
        written = _as_local(written)
        if path := _first_existing(written, (folder, folder / "clips", folder / "wavs", self.root)):
            return path
        matches = self._audio_ending_like(written)
        if len(matches) == 1:
            return self.root / matches[0]
        return _first_existing(written, [Path()]) or folder / written

    def locate_text(self, written: str, folder: Path) -> Path | None:
        """The text file that a manifest in `folder` means."""
        return _first_existing(_as_local(written), (folder, self.root, Path()))

    def _audio_ending_like(self, written: str) -> list[str]:
        """Paths are compared from the end, without the suffix, for as many parts as the shorter has."""
        written_parts = _loose(_without_audio_suffix(written)).split("/")
        matches = []
        for name in self._audio_by_last_part.get(written_parts[-1], []):
            parts = _loose(stem(name)).split("/")
            shared = min(len(parts), len(written_parts))
            if parts[-shared:] == written_parts[-shared:]:
                matches.append(name)
        return matches

    def name_of(self, path: PurePath) -> str:
        """A path as a name. For a file outside the root, it starts at the folder that holds both, or at its drive."""
        path = _normalised(path)
        root = _normalised(self.root)
        for folder in itertools.chain([root], root.parents):
            if path.is_relative_to(folder):
                return path.relative_to(folder).as_posix()
        return path.relative_to(path.anchor).as_posix()

    def id_of(self, path: PurePath) -> str:
        """The id of the recording at that path."""
        return _without_audio_suffix(self.name_of(path))

    def describe(self) -> str:
        """The commonest kinds of file, as in `12 .wav, 3 .pdf`."""
        counts = Counter(suffix(name) or "without an extension" for name in self.names)
        return ", ".join(f"{count} {kind}" for kind, count in counts.most_common(5)) or "no files"


def _grouped(names: list[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_loose(key(name)), []).append(name)
    return groups


def _as_local(written: str) -> str:
    path = written.replace("\\", "/")
    return path if "\0" in path else os.path.expanduser(path)  # noqa: PTH111 (pathlib raises on unknown users)


def _first_existing(written: str, folders: Iterable[Path]) -> Path | None:
    for folder in folders:
        if os.path.isfile(folder / written):  # noqa: PTH113 (pathlib raises on names that are too long)
            return Path(os.path.normpath((folder / written).absolute()))
    return None


def _normalised(path: PurePath) -> PurePath:
    return type(path)(os.path.normpath(path)) if ".." in path.parts else path


def _is_litter(file_name: str) -> bool:
    return file_name.startswith(_HIDDEN_PREFIXES) or file_name.lower() in _LITTER or is_store_file(file_name)


def _without_audio_suffix(name: str) -> str:
    return stem(name) if is_audio(name) else name


def _loose(name: str) -> str:
    """Without differences of case and Unicode form."""
    return comparable_id(name).lower()
