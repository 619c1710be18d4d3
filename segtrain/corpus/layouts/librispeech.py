"""LibriSpeech: each chapter's folder has a .trans.txt of ids and texts. An id begins with its speaker."""

from collections.abc import Iterator

from segtrain.annotation.line_formats import parse_keyed
from segtrain.base import limits
from segtrain.base.ids import last_part
from segtrain.base.read_report import SPEAKERS, TRANSCRIPTS
from segtrain.base.records import Utterance
from segtrain.corpus.layouts.files import CorpusFiles


def fits(files: CorpusFiles) -> bool:
    return bool(files.ending(".trans.txt"))


def read(files: CorpusFiles) -> Iterator[Utterance]:
    files.report.note(TRANSCRIPTS, ".trans.txt files")
    files.report.note(SPEAKERS, "the start of each id")
    for name in files.ending(".trans.txt"):
        path = files.root / name
        with files.skipping(name):
            for key, text in parse_keyed(files.text(name, limits.ANNOTATION_BYTES), str(path)).items():
                recording = name.removesuffix(last_part(name)) + key
                if audio := files.find_audio(recording):
                    yield Utterance(recording, recording, audio, text, speaker=key.partition("-")[0])
                else:
                    files.skip(recording, f"{path}: {key!r} has no audio; put its file beside the transcript")
