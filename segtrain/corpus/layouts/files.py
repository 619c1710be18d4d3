"""What the reader of every layout works with."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.read_report import ReadReport
from segtrain.base.records import Skipped
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import read_text
from segtrain.corpus.listing import Listing, is_audio


class CorpusFiles(Listing):
    """The files of a corpus that is being read, with the settings. It collects the read report and what is skipped."""

    def __init__(self, path: Path, settings: CorpusSettings) -> None:
        """`path` is a folder, a table, or one audio file, which is listed with the files that are named after it."""
        if path.is_dir():
            super().__init__(path)
        elif path.is_file():
            names = [path.name]
            if is_audio(path.name):
                alike = [other for other in path.parent.iterdir() if other.name.startswith(path.stem)]
                siblings = [other.name for other in alike if not other.is_dir()]
                names += Listing(path.parent, names=siblings).companions(path.stem)
            super().__init__(path.parent, names=names)
        else:
            raise SegtrainError(f"{path}: there is no such folder or file; check the path")
        self.path = path
        self.settings = settings
        self.report = ReadReport()
        self.skipped: list[Skipped] = []
        self.not_text: dict[str, str] = {}
        """The message for each file that could not be read in the search for a table or a manifest."""

    def skip(self, identifier: str, reason: str) -> None:
        self.skipped.append(Skipped(identifier, reason))

    @contextmanager
    def skipping(self, identifier: str) -> Iterator[None]:
        """Makes an error in the block the reason why that input is skipped, so that the rest is still read."""
        try:
            yield
        except SegtrainError as error:
            self.skip(identifier, str(error))

    def text(self, name: str, limit: int) -> str:
        """The content of a file, which then counts as used."""
        self.report.used_files.add(name)
        return read_text(self.root / name, limit, self.settings.encoding)

    def texts(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        """The name and content of each file that is text, for the search for a table. `not_text` gets the others."""
        for name in names:
            try:
                yield name, read_text(self.root / name, limits.TABLE_BYTES, self.settings.encoding)
            except SegtrainError as error:
                self.not_text[name] = str(error)
