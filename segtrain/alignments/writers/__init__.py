"""The table of an alignment folder's outputs, and the loop that feeds them."""

from collections.abc import Iterable, Sequence

from segtrain.alignments.records import SkippedRecord
from segtrain.alignments.writers.base import Destination, Recording, Writer
from segtrain.alignments.writers.clips import ClipWriter
from segtrain.alignments.writers.dictionary import DictionaryWriter
from segtrain.alignments.writers.elan import ElanWriter
from segtrain.alignments.writers.listings import (
    CtmWriter,
    JsonWriter,
    MismatchTableWriter,
    UnitTableWriter,
    UtteranceTableWriter,
    WordTableWriter,
)
from segtrain.alignments.writers.subtitles import SrtWriter, VttWriter
from segtrain.alignments.writers.textgrids import TextGridWriter
from segtrain.alignments.writers.training_sets import (
    AudiofolderWriter,
    LjspeechWriter,
    NemoWriter,
    SentenceCutter,
    TrainingSetWriter,
)
from segtrain.base.statistics import AlignmentCounts
from segtrain.base.storage.folder import OutputFolder

ALWAYS: list[type[Writer]] = [CtmWriter, UtteranceTableWriter, MismatchTableWriter, TextGridWriter]
ON_REQUEST: dict[str, type[Writer]] = {
    "eaf": ElanWriter,
    "srt": SrtWriter,
    "vtt": VttWriter,
    "json": JsonWriter,
    "csv": WordTableWriter,
    "units": UnitTableWriter,
    "audiofolder": AudiofolderWriter,
    "nemo": NemoWriter,
    "ljspeech": LjspeechWriter,
    "clips": ClipWriter,
    "dictionary": DictionaryWriter,
}
"""By the names that `--also` and `export --to` take."""


def every_output() -> list[str]:
    return [pattern for writer_class in (*ALWAYS, *ON_REQUEST.values()) for pattern in writer_class.own_files()]


def requested_before(folder: OutputFolder) -> set[str]:
    return {name for name, writer_class in ON_REQUEST.items() if folder.holds(*writer_class.own_files())}


def opened(classes: Iterable[type[Writer]], destination: Destination) -> list[Writer]:
    """Makes the writers. Training sets get their clips from one more, so that the audio is cut once for all."""
    writers = [writer_class(destination) for writer_class in classes]
    sets = [writer for writer in writers if isinstance(writer, TrainingSetWriter)]
    return [*writers, SentenceCutter(destination, sets)] if sets else writers


def feed(writers: Sequence[Writer], contents: Iterable[Recording | SkippedRecord]) -> AlignmentCounts:
    """Hands each recording or skipped input to all writers in turn, so that memory does not follow the corpus."""
    counts = AlignmentCounts()
    for item in contents:
        if isinstance(item, SkippedRecord):
            counts.skipped += 1
            for writer in writers:
                writer.add_skipped(item)
            continue
        for utterance in item.utterances:
            counts.add(utterance)
        for writer in writers:
            writer.add_recording(item)
    for writer in writers:
        writer.finish()
    return counts
