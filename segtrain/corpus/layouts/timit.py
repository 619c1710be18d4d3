"""TIMIT: beside each recording, a .txt and a .wrd whose lines begin with two sample offsets."""

import re
from collections.abc import Iterator
from pathlib import Path

from segtrain.annotation.line_formats import parse_timit
from segtrain.audio.reading.reader import sample_rate_of
from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.ids import stem, suffix
from segtrain.base.read_report import TRANSCRIPTS
from segtrain.base.records import Utterance
from segtrain.base.storage.files import read_text
from segtrain.corpus.layouts.files import CorpusFiles
from segtrain.corpus.layouts.speakers import speaker_of
from segtrain.corpus.listing import AUDIO

_OFFSETS = re.compile(r"\A\s*(?P<start>\d+)\s+\d{4,}\s+(?=\S)")
_SNIFFED_FILES = 10


def fits(files: CorpusFiles) -> bool:
    if files.ending(".wrd"):
        return True
    names = [name for name in files.ending(".txt") if files.beside(stem(name), *AUDIO)]
    try:
        paths = (files.root / name for name in names[:_SNIFFED_FILES])
        texts = [read_text(path, limits.TRANSCRIPT_BYTES, files.settings.encoding) for path in paths]
    except SegtrainError:
        return False
    return bool(texts) and all(offsets and offsets["start"] == "0" for offsets in map(_OFFSETS.match, texts))


def read(files: CorpusFiles) -> Iterator[Utterance]:
    for name in files.audio:
        with files.skipping(stem(name)):
            yield _read_recording(stem(name), files.root / name, files)
    for recording in dict.fromkeys(map(stem, files.ending(".wrd", ".txt"))):
        if not files.find_audio(recording):
            files.skip(recording, f"{files.root / recording}: it has no audio; put a file of the same name beside it")


def _read_recording(recording: str, audio: Path, files: CorpusFiles) -> Utterance:
    words = []
    if name := files.beside(recording, ".wrd"):
        words = parse_timit(files.text(name, limits.TRANSCRIPT_BYTES), str(files.root / name), sample_rate_of(audio))
    if name := files.beside(recording, ".txt", ".lab"):
        files.report.note(TRANSCRIPTS, f"{suffix(name)} files")
        text = _OFFSETS.sub("", files.text(name, limits.TRANSCRIPT_BYTES))
    else:
        files.report.note(TRANSCRIPTS, ".wrd files")
        text = " ".join(word.label for word in words)
    speaker = speaker_of(recording, audio, files.settings, files.report)
    return Utterance(id=recording, recording=recording, audio=audio, text=text, speaker=speaker, words=tuple(words))
