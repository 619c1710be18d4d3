"""Audio with a transcript, a TextGrid or an ELAN file of the same name. Subfolders are speakers."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Span, Tier, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage import tiers
from segtrain.storage.corpora.common import inner_id, speaker_of
from segtrain.storage.files import read_text
from segtrain.storage.formats.lines import parse_ctm
from segtrain.storage.listing import AUDIO, Listing, stem, suffix
from segtrain.storage.times import words_within

_PLAIN = (".lab", ".txt")
SUFFIXES = (*_PLAIN, *tiers.SUFFIXES, ".ctm")
_NOT_TRANSCRIPTS = ("readme", "license", "licence", "lexicon")


def fits(listing: Listing, _settings: CorpusSettings) -> bool:
    return 2 * sum(bool(listing.beside(stem(name), *SUFFIXES)) for name in listing.audio) > len(listing.audio)


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    for name in sorted(listing.audio, key=lambda name: AUDIO.index(suffix(name))):  # The readable of two goes first.
        base = stem(name)
        try:
            yield from _read_one(
                Utterance(base, base, listing.root / name, speaker=speaker_of(base)), listing, settings
            )
        except SegtrainError as error:
            yield Skipped(base, str(error))
    for name in listing.ending(*_PLAIN, *tiers.SUFFIXES):
        if not listing.beside(stem(name), *AUDIO) and stem(name).rpartition("/")[2].lower() not in _NOT_TRANSCRIPTS:
            yield Skipped(stem(name), f"{listing.root / name}: it has no audio; put a file of the same name beside it")


def _read_one(whole: Utterance, listing: Listing, settings: CorpusSettings) -> list[Utterance]:
    plain, annotation, ctm = (listing.beside(whole.id, *kinds) for kinds in (_PLAIN, tiers.SUFFIXES, [".ctm"]))
    if plain:
        whole = replace(whole, text=read_text(listing.root / plain, limits.TRANSCRIPT_BYTES, settings.encoding))
    if annotation:
        return _from_tiers(replace(whole, annotation=listing.root / annotation), listing.root / annotation, settings)
    if ctm:
        recordings = parse_ctm(read_text(listing.root / ctm, limits.ANNOTATION_BYTES, settings.encoding), ctm)
        return [_with_words(whole, [word for words in recordings.values() for word in words])]
    return [whole]


def _with_words(utterance: Utterance, words: list[Span]) -> Utterance:
    ordered = tuple(sorted(words, key=lambda word: word.start))
    return replace(utterance, words=ordered, text=utterance.text.strip() or " ".join(word.label for word in ordered))


def _from_tiers(whole: Utterance, path: Path, settings: CorpusSettings) -> list[Utterance]:
    word_tiers, speakers = tiers.classify(tiers.read_tiers(path, settings.encoding), settings.tiers, path)
    if not word_tiers and len(speakers) == 1 and 0 < len(whole.tokens) == len(speakers[0].spans):
        word_tiers, speakers = speakers, []
    words = sorted((word for tier in word_tiers for word in tier.spans), key=lambda word: word.start)
    if not speakers or (whole.tokens and len(speakers) == 1 and (words or len(speakers[0].spans) == 1)):
        return [_with_words(whole, words)]
    found = []
    for tier in _named_apart(speakers):
        speaker = whole.speaker if len(speakers) == 1 and whole.speaker else tier.name
        for span in tier.spans:
            start = max(0, span.start)
            name = inner_id(whole.id, tier.name, start)
            utterance = replace(whole, id=name, text=span.label, speaker=speaker, start=start, end=span.end)
            found.append(replace(utterance, words=words_within(words, utterance)))
    return found


def _named_apart(speakers: list[Tier]) -> list[Tier]:
    """Two tiers of one name are two speakers, so the later gets a number."""
    names = [tier.name for tier in speakers]
    return [
        Tier(f"{tier.name} {at + 1}" if tier.name in names[:at] else tier.name, tier.spans)
        for at, tier in enumerate(speakers)
    ]
