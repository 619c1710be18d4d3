"""LJSpeech: a metadata.csv of `id|text|normalised text`, with no header. The last text is the one spoken."""

from collections.abc import Iterator

from segtrain.base import limits
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.corpora.common import from_row
from segtrain.storage.files import read_text
from segtrain.storage.formats.table import split_rows
from segtrain.storage.listing import Listing

_SNIFFED_CHARACTERS = 2000


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    for name in listing.called("metadata.csv"):
        content = read_text(listing.root / name, limits.TABLE_BYTES, settings.encoding)
        if "|" in content[:_SNIFFED_CHARACTERS]:
            return True
    return False


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name in listing.called("metadata.csv"):
        yield from _read_metadata(name, listing, settings)


def _read_metadata(name: str, listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    path = listing.root / name
    content = read_text(path, limits.TABLE_BYTES, settings.encoding)
    for number, raw_cells in split_rows(content, "|", str(path)):
        cells = [cell.strip() for cell in raw_cells]
        if not any(cells):
            continue
        audio, *texts = cells
        place = f"{path}:{number}"
        if texts:
            row = {"audio": audio, "text": _last_filled(texts)}
            yield from_row(row, place, listing, path.parent)
        else:
            yield Skipped(f"{name}:{number}", f"{place}: expected `id|text`; correct or remove the line")


def _last_filled(texts: list[str]) -> str:
    for text in reversed(texts):
        if text:
            return text
    return ""
