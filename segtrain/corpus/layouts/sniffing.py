"""Reads the files that may be a corpus's table or manifest, among which there may be unrelated ones."""

from collections.abc import Iterable, Iterator

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import read_text
from segtrain.corpus.listing import Listing


def readable(names: Iterable[str], listing: Listing, settings: CorpusSettings) -> Iterator[tuple[str, str]]:
    """The name and content of each that is text. The listing keeps what is wrong with the others."""
    for name in names:
        try:
            content = read_text(listing.root / name, limits.TABLE_BYTES, settings.encoding)
        except SegtrainError as error:
            listing.not_text[name] = str(error)
            continue
        yield name, content
