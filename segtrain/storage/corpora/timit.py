"""TIMIT: beside each recording, a .txt and a .wrd whose lines begin with two sample offsets."""

import re
from collections.abc import Iterator

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.core.audio import sample_rate_of
from segtrain.storage.corpora.common import speaker_of
from segtrain.storage.files import read_text
from segtrain.storage.formats.lines import parse_timit
from segtrain.storage.listing import AUDIO, Listing, stem

_OFFSETS = re.compile(r"\s*\d+\s+\d{4,}\s+(?=\S)")


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    if listing.ending(".wrd"):
        return True
    paths = [listing.root / name for name in listing.ending(".txt") if listing.beside(stem(name), *AUDIO)][:10]
    try:
        texts = [read_text(path, limits.TRANSCRIPT_BYTES, settings.encoding) for path in paths]
    except SegtrainError:
        return False
    return bool(texts) and all(_OFFSETS.match(text) and text.split()[0] == "0" for text in texts)


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name in listing.audio:
        try:
            yield _read_one(name, listing, settings)
        except SegtrainError as error:
            yield Skipped(stem(name), str(error))
    for base in dict.fromkeys(map(stem, listing.ending(".wrd", ".txt"))):
        if not listing.find_audio(base):
            yield Skipped(base, f"{listing.root / base}: it has no audio; put a file of the same name beside it")


def _read_one(name: str, listing: Listing, settings: CorpusSettings) -> Utterance:
    base, audio = stem(name), listing.root / name
    words: list[Span] = []
    if times := listing.beside(base, ".wrd"):
        path = listing.root / times
        words = parse_timit(
            read_text(path, limits.TRANSCRIPT_BYTES, settings.encoding), str(path), sample_rate_of(audio)
        )
    text = " ".join(word.label for word in words)
    if sentence := listing.beside(base, ".txt", ".lab"):
        text = read_text(listing.root / sentence, limits.TRANSCRIPT_BYTES, settings.encoding)
        text = text[offsets.end() :] if (offsets := _OFFSETS.match(text)) else text
    return Utterance(base, base, audio, text, speaker_of(base), words=tuple(words))
