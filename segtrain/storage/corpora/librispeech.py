"""LibriSpeech: each chapter's folder has a .trans.txt of ids and texts. An id begins with its speaker."""

from collections.abc import Iterator

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Skipped, Utterance
from segtrain.base.settings import CorpusSettings
from segtrain.storage.account import SPEAKERS, TRANSCRIPTS, Account
from segtrain.storage.files import read_text
from segtrain.storage.formats.lines import parse_keyed
from segtrain.storage.listing import Listing, last_part


def fits(listing: Listing, _settings: CorpusSettings) -> bool:
    return bool(listing.ending(".trans.txt"))


def read(listing: Listing, settings: CorpusSettings, account: Account) -> Iterator[Utterance | Skipped]:
    account.note(TRANSCRIPTS, ".trans.txt files")
    account.note(SPEAKERS, "the start of each id")
    for name in listing.ending(".trans.txt"):
        account.used_files.add(name)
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
