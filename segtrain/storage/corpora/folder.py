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
from segtrain.storage.listing import AUDIO, Listing, last_part, stem, suffix
from segtrain.storage.times import words_within

_PLAIN = (".lab", ".txt")
SUFFIXES = (*_PLAIN, *tiers.SUFFIXES, ".ctm")
_NOT_TRANSCRIPTS = ("readme", "license", "licence", "lexicon")


def fits(listing: Listing, _settings: CorpusSettings) -> bool:
    """Whether most of the audio has a transcript beside it."""
    transcribed = sum(1 for name in listing.audio if listing.beside(stem(name), *SUFFIXES))
    return transcribed > len(listing.audio) / 2


def read(listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    # Of two files with one stem, the first is kept, so the readable formats go first.
    for name in sorted(listing.audio, key=lambda name: AUDIO.index(suffix(name))):
        recording = stem(name)
        whole = Utterance(id=recording, recording=recording, audio=listing.root / name, speaker=speaker_of(recording))
        try:
            yield from _read_recording(whole, listing, settings)
        except SegtrainError as error:
            yield Skipped(recording, str(error))
    yield from _transcripts_without_audio(listing)


def _transcripts_without_audio(listing: Listing) -> Iterator[Skipped]:
    for name in listing.ending(*_PLAIN, *tiers.SUFFIXES):
        recording = stem(name)
        is_transcript = last_part(recording).lower() not in _NOT_TRANSCRIPTS
        if is_transcript and not listing.beside(recording, *AUDIO):
            yield Skipped(recording, f"{listing.root / name}: it has no audio; put a file of the same name beside it")


def _read_recording(whole: Utterance, listing: Listing, settings: CorpusSettings) -> list[Utterance]:
    """`whole` spans the recording, and has no text yet."""
    transcript_name = listing.beside(whole.id, *_PLAIN)
    if transcript_name:
        text = read_text(listing.root / transcript_name, limits.TRANSCRIPT_BYTES, settings.encoding)
        whole = replace(whole, text=text)

    annotation_name = listing.beside(whole.id, *tiers.SUFFIXES)
    if annotation_name:
        annotation = listing.root / annotation_name
        return _from_tiers(replace(whole, annotation=annotation), annotation, settings)

    ctm_name = listing.beside(whole.id, ".ctm")
    if ctm_name:
        ctm_text = read_text(listing.root / ctm_name, limits.ANNOTATION_BYTES, settings.encoding)
        words: list[Span] = []
        for words_of_one_id in parse_ctm(ctm_text, ctm_name).values():
            words += words_of_one_id
        return [_with_words(whole, words)]
    return [whole]


def _with_words(utterance: Utterance, words: list[Span]) -> Utterance:
    """Without a transcript, it takes the words' labels."""
    ordered = tuple(sorted(words, key=lambda word: word.start))
    text = utterance.text.strip() or " ".join(word.label for word in ordered)
    return replace(utterance, words=ordered, text=text)


def _from_tiers(whole: Utterance, path: Path, settings: CorpusSettings) -> list[Utterance]:
    all_tiers = tiers.read_tiers(path, settings.encoding)
    word_tiers, speaker_tiers = tiers.classify(all_tiers, settings.tiers, path)
    words = tiers.spans_in_order(word_tiers)
    if not speaker_tiers:
        return [_with_words(whole, words)]

    # A transcript file outranks a lone speaker's tier, unless that tier is all that divides the recording.
    if whole.tokens and len(speaker_tiers) == 1:
        spans = speaker_tiers[0].spans
        has_one_span_per_token = len(spans) == len(whole.tokens)
        if not word_tiers and has_one_span_per_token:
            return [_with_words(whole, spans)]
        if words or len(spans) == 1:
            return [_with_words(whole, words)]
    return _split_into_utterances(whole, speaker_tiers, words)


def _split_into_utterances(whole: Utterance, speaker_tiers: list[Tier], words: list[Span]) -> list[Utterance]:
    """One utterance for each span. The tiers name the speakers, unless there is one tier and the folder names it."""
    folder_names_speaker = len(speaker_tiers) == 1 and bool(whole.speaker)
    utterances = []
    for tier in _named_apart(speaker_tiers):
        speaker = whole.speaker if folder_names_speaker else tier.name
        for span in tier.spans:
            start = max(0, span.start)
            utterance_id = inner_id(whole.id, tier.name, start)
            utterance = replace(whole, id=utterance_id, text=span.label, speaker=speaker, start=start, end=span.end)
            utterances.append(replace(utterance, words=words_within(words, utterance)))
    return utterances


def _named_apart(speaker_tiers: list[Tier]) -> list[Tier]:
    """Two tiers of one name are two speakers, so the later gets a number."""
    earlier_names = set()
    renamed = []
    for number, tier in enumerate(speaker_tiers, 1):
        name = f"{tier.name} {number}" if tier.name in earlier_names else tier.name
        renamed.append(Tier(name, tier.spans))
        earlier_names.add(tier.name)
    return renamed
