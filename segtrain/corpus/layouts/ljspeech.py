"""LJSpeech: a metadata.csv of `id|text|normalised text`, with no header. The last text is the one spoken."""

from collections.abc import Iterator

from segtrain.base.read_report import ReadReport
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.tables import NumberedRow, split_rows, split_unquoted
from segtrain.corpus.layouts.rows import Row, RowReader
from segtrain.corpus.listing import Listing

_SNIFFED_CHARACTERS = 2000


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    files = listing.texts(listing.called("metadata.csv"), settings.encoding)
    return any("|" in content[:_SNIFFED_CHARACTERS] for _name, content in files)


def read(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Utterance | Skipped]:
    for name, content in listing.texts(listing.called("metadata.csv"), settings.encoding):
        rows = list(_rows(name, content, listing))
        yield from RowReader(name, listing, settings, report).read(rows)


def _rows(name: str, content: str, listing: Listing) -> Iterator[Row | Skipped]:
    path = listing.root / name
    for number, raw_cells in _split(content, str(path)):
        cells = [cell.strip() for cell in raw_cells]
        if not any(cells):
            continue
        audio, *texts = cells
        place = f"{path}:{number}"
        if texts:
            yield Row(place, {"audio": audio, "text": next(filter(None, reversed(texts)), "")})
        else:
            yield Skipped(f"{name}:{number}", f"{place}: expected `id|text`; correct or remove the line")


def _split(content: str, name: str) -> list[NumberedRow]:
    """LJSpeech's own quotation marks are text. Doubled ones, or ones around an id or a bar, are a CSV writer's."""
    rows = split_rows(content, "|", name)
    holds_bar = any("|" in cell for _number, cells in rows for cell in cells)
    if holds_bar or '""' in content or content.lstrip().startswith('"'):
        return rows
    return split_unquoted(content, "|")
