"""TIMIT: beside each recording, a .txt and a .wrd whose lines begin with two sample offsets."""

import re
from collections.abc import Iterator

from segtrain.annotation.line_formats import parse_timit
from segtrain.audio.reading import sample_rate_of
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import stem, suffix
from segtrain.base.read_report import TRANSCRIPTS, ReadReport
from segtrain.base.records import Skipped, Span, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import read_text
from segtrain.corpus.layouts.speakers import speaker_of
from segtrain.corpus.listing import AUDIO, Listing

_OFFSETS = re.compile(r"\s*(?P<start>\d+)\s+(?P<end>\d{4,})\s+(?=\S)")
_SNIFFED_FILES = 10


def fits(listing: Listing, settings: CorpusSettings) -> bool:
    if listing.ending(".wrd"):
        return True
    transcript_names = [name for name in listing.ending(".txt") if listing.beside(stem(name), *AUDIO)]
    try:
        texts = [_read_file(name, listing, settings) for name in transcript_names[:_SNIFFED_FILES]]
    except SegtrainError:
        return False
    return bool(texts) and all(offsets and offsets["start"] == "0" for offsets in map(_OFFSETS.match, texts))


def read(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Utterance | Skipped]:
    for name in listing.audio:
        try:
            yield _read_recording(name, listing, settings, report)
        except SegtrainError as error:
            yield Skipped(stem(name), str(error))
    transcribed_recordings = dict.fromkeys(stem(name) for name in listing.ending(".wrd", ".txt"))
    for recording in transcribed_recordings:
        if not listing.find_audio(recording):
            reason = f"{listing.root / recording}: it has no audio; put a file of the same name beside it"
            yield Skipped(recording, reason)


def _read_recording(name: str, listing: Listing, settings: CorpusSettings, report: ReadReport) -> Utterance:
    recording = stem(name)
    audio = listing.root / name

    words: list[Span] = []
    words_name = listing.beside(recording, ".wrd")
    if words_name:
        report.used_files.add(words_name)
        content = _read_file(words_name, listing, settings)
        words = parse_timit(content, str(listing.root / words_name), sample_rate_of(audio))

    transcript_name = listing.beside(recording, ".txt", ".lab")
    if transcript_name:
        report.used_files.add(transcript_name)
        report.note(TRANSCRIPTS, f"{suffix(transcript_name)} files")
        text = _without_offsets(_read_file(transcript_name, listing, settings))
    else:
        report.note(TRANSCRIPTS, ".wrd files")
        text = " ".join(word.label for word in words)
    speaker = speaker_of(recording, audio, settings, report)
    return Utterance(id=recording, recording=recording, audio=audio, text=text, speaker=speaker, words=tuple(words))


def _read_file(name: str, listing: Listing, settings: CorpusSettings) -> str:
    return read_text(listing.root / name, limits.TRANSCRIPT_BYTES, settings.encoding)


def _without_offsets(text: str) -> str:
    offsets = _OFFSETS.match(text)
    return text[offsets.end() :] if offsets else text
