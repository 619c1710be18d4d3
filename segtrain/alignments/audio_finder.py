"""Finds the audio that an alignment's times were made on, also after the corpus has moved."""

from pathlib import Path

from segtrain.base.alignment import Alignment
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.checksums import audio_checksum
from segtrain.corpus.listing import Listing


class AudioFinder:
    """Finds the audio and the annotation file of a stored utterance."""

    def __init__(self, corpus: Path | None) -> None:
        """`corpus` is the new place of the folder, table or file that was aligned."""
        if corpus and not corpus.exists():
            raise SegtrainError(f"{corpus}: there is no such folder or file; check the path")
        self._listing = Listing(corpus if corpus.is_dir() else corpus.parent) if corpus else None

    def audio_of(self, record: Alignment) -> Path:
        """The file that was aligned. One that has changed since is refused."""
        candidates = self._candidates(record)
        for path in candidates:
            if record.audio_checksum in ("", audio_checksum(path)):
                return path
        raise SegtrainError(f"{candidates[0]}: it has changed since it was aligned; align it again")

    def place_of(self, record: Alignment) -> Path:
        """Where the audio is now. The file is not read, so it may have changed."""
        return self._candidates(record)[0]

    def _candidates(self, record: Alignment) -> list[Path]:
        new_place = self._moved(record.audio)
        if self._listing and not new_place:
            new_place = self._listing.locate(record.recording, self._listing.root)
        if found := [path for path in (new_place, record.audio) if path and path.is_file()]:
            return found
        where = f", nor below {self._listing.root}" if self._listing else ""
        raise SegtrainError(f"{record.audio}: it is no longer there{where}; give the corpus's new place with --corpus")

    def annotation_of(self, record: Alignment, audio: Path) -> Path | None:
        """The user's TextGrid or ELAN file, even if it has gone. Format version 1 does not name it."""
        if record.annotation:
            return self._moved(record.annotation) or record.annotation
        if record.audio_checksum:  # Since version 2, an ELAN file beside the audio may be an earlier export.
            return None
        beside = (audio.with_suffix(suffix) for suffix in (".eaf", ".EAF"))
        return next(filter(Path.is_file, beside), None)

    def _moved(self, old_path: Path) -> Path | None:
        """The longest end of the old path that leads to a file. The path may have been written on Windows."""
        if self._listing is None:
            return None
        parts = str(old_path).replace("\\", "/").split("/")
        paths = (self._listing.root.joinpath(*parts[first:]) for first in range(1, len(parts)))
        return next(filter(Path.is_file, paths), None)
