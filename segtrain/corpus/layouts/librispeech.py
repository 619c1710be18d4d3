"""LibriSpeech: each chapter's folder has a .trans.txt of ids and texts. An id begins with its speaker."""

from collections.abc import Iterator

from segtrain.annotation.line_formats import parse_keyed
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import last_part
from segtrain.base.read_report import SPEAKERS, TRANSCRIPTS, ReadReport
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.base.storage.files import read_text
from segtrain.corpus.listing import Listing


def fits(listing: Listing, _settings: CorpusSettings) -> bool:
    return bool(listing.ending(".trans.txt"))


def read(listing: Listing, settings: CorpusSettings, report: ReadReport) -> Iterator[Utterance | Skipped]:
    report.note(TRANSCRIPTS, ".trans.txt files")
    report.note(SPEAKERS, "the start of each id")
    for name in listing.ending(".trans.txt"):
        report.used_files.add(name)
        yield from _read_chapter(name, listing, settings)


def _read_chapter(name: str, listing: Listing, settings: CorpusSettings) -> Iterator[Utterance | Skipped]:
    path = listing.root / name
    try:
        content = read_text(path, limits.ANNOTATION_BYTES, settings.encoding)
        texts = parse_keyed(content, str(path))
    except SegtrainError as error:
        yield Skipped(name, str(error))
        return
    folder_prefix = name.removesuffix(last_part(name))
    for key, text in texts.items():
        recording = folder_prefix + key
        audio = listing.find_audio(recording)
        if audio:
            speaker, _, _ = key.partition("-")
            yield Utterance(id=recording, recording=recording, audio=audio, text=text, speaker=speaker)
        else:
            yield Skipped(recording, f"{path}: {key!r} has no audio; put its file beside the transcript")
