"""LibriSpeech: each chapter's folder has a .trans.txt of ids and texts. An id begins with its speaker."""

from collections.abc import Iterator

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.files import read_text
from segtrain.storage.formats.lines import parse_keyed
from segtrain.storage.listing import Listing


def fits(listing: Listing, _settings: CorpusSettings) -> bool:
    return bool(listing.ending(".trans.txt"))


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name in listing.ending(".trans.txt"):
        path, prefix = listing.root / name, name[: name.rfind("/") + 1]
        try:
            texts = parse_keyed(read_text(path, limits.ANNOTATION_BYTES, settings.encoding), str(path))
        except SegtrainError as error:
            yield Skipped(name, str(error))
            continue
        for key, text in texts.items():
            if audio := listing.find_audio(prefix + key):
                yield Utterance(prefix + key, prefix + key, audio, text, key.partition("-")[0])
            else:
                yield Skipped(prefix + key, f"{path}: {key!r} has no audio; put its file beside the transcript")
