"""LJSpeech: a metadata.csv of `id|text|normalised text`, with no header. The last text is the one spoken."""

from collections.abc import Iterator

from segtrain.base import limits
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.corpora.common import from_row
from segtrain.storage.files import read_text
from segtrain.storage.formats.table import split_rows
from segtrain.storage.listing import Listing


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    names = listing.called("metadata.csv")
    return any("|" in read_text(listing.root / name, limits.TABLE_BYTES, settings.encoding)[:2000] for name in names)


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name in listing.called("metadata.csv"):
        path = listing.root / name
        for line, cells in split_rows(read_text(path, limits.TABLE_BYTES, settings.encoding), "|", str(path)):
            audio, *texts = (cell.strip() for cell in cells or [""])
            if texts and (audio or any(texts)):
                row = {"audio": audio, "text": next(filter(None, reversed(texts)), "")}
                yield from_row(row, f"{path}:{line}", listing, path.parent)
            elif audio:
                yield Skipped(f"{name}:{line}", f"{path}:{line}: expected `id|text`; correct or remove the line")
