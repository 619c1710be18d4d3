"""CSV and TSV tables: Common Voice, Hugging Face's audiofolder, or a spreadsheet's."""

from collections.abc import Iterator

from segtrain.base import limits
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.corpora.common import from_row
from segtrain.storage.files import read_text
from segtrain.storage.formats.table import find_header, parse_table
from segtrain.storage.listing import Listing

_MOST_TEXT_FILES = 20  # More .txt files than this are transcripts, and not tables saved as text.


def _tables(listing: Listing, settings: CorpusSettings) -> Iterator[tuple[str, str]]:
    texts = listing.ending(".txt")
    # Common Voice's other tables repeat the validated clips, or hold rejected ones.
    names = listing.called("validated.tsv") or listing.ending(".csv", ".tsv") + texts * (len(texts) <= _MOST_TEXT_FILES)
    for name in names:
        text = read_text(listing.root / name, limits.TABLE_BYTES, settings.encoding)
        if find_header(text) or (settings.format == "table" and len(names) == 1):
            yield name, text


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    return bool(listing.ending(".csv", ".tsv") or not listing.ending(".lab")) and any(_tables(listing, settings))


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name, text in _tables(listing, settings):
        path = listing.root / name
        for place, row in parse_table(text, str(path)):
            if isinstance(row, str):
                yield Skipped(name + place.removeprefix(str(path)), f"{place}: {row}")
            else:
                yield from_row(row, place, listing, path.parent)
