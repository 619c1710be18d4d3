"""Goes through the extracted frames once, to write a dataset's index, records and segments."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Protocol

import numpy as np

from segtrain.audio import vad
from segtrain.audio.frontends import front_end_for
from segtrain.base.arrays import Frames
from segtrain.base.formatting import first_few
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Span, Utterance, has_turns
from segtrain.base.settings import Settings
from segtrain.corpus import dataset
from segtrain.corpus.dataset import DatasetFiles, DatasetManifest, IndexRow
from segtrain.corpus.layouts import Corpus, nothing_usable
from segtrain.corpus.preparation.extraction import Shard, read_receipt
from segtrain.corpus.preparation.statistics import CorpusTally
from segtrain.corpus.preparation.word_segments import Cutter
from segtrain.corpus.store import Store
from segtrain.text.pronunciation import Pronouncer


class AlignedAudio(Protocol):
    """What an alignment folder knows of the audio that its times were made on."""

    def is_outdated(self, utterance: Utterance, sound: Sound) -> bool: ...

    def is_of_other_bytes(self, utterance: Utterance, sound: Sound) -> bool: ...


def _lines_matter(utterance: Utterance) -> bool:
    """Whether an utterance's lines say more than its text does. Only then are they part of the fingerprint."""
    return has_turns(utterance.lines) or utterance.tokens != utterance.text.split()


class Assembler:
    """Writes the index, the records and the word segments of a dataset whose shards have been extracted."""

    def __init__(
        self,
        corpus: Corpus,
        store: Store,
        settings: Settings,
        needs_text: bool,
        cuts: bool,
        aligned: AlignedAudio | None,
    ) -> None:
        self._corpus = corpus
        self._store = store
        self._settings = settings
        self._cuts = cuts
        self._aligned = aligned
        self._needs_text = needs_text
        self._front_end = front_end_for(settings.features)
        self._pronouncer = Pronouncer(settings.text)

        self._tally = CorpusTally(self._pronouncer)
        self._fingerprint = hashlib.sha256()
        self._shard_files: list[str] = []
        self._skipped = list(corpus.skipped)
        self._uncut: list[Skipped] = []
        self._record_offset = 0
        self._other_files: dict[str, None] = {}
        self.places: list[tuple[int, int]] = []
        """Of each utterance that the dataset keeps: its shard, and its position there."""

    def assemble(self, shards: Sequence[Shard], progress: Progress) -> DatasetManifest:
        progress.start("Cutting segments" if self._cuts else "Indexing", len(self._corpus.utterances))
        with ExitStack() as new_files:
            self._index = new_files.enter_context(self._store.create("index"))
            self._records = new_files.enter_context(self._store.create("records"))
            segments = new_files.enter_context(self._store.create("segments"))
            words = new_files.enter_context(self._store.create("words"))
            self._cutter = Cutter(self._settings.segments, self._front_end.clock, self._pronouncer, segments, words)
            for shard in shards:
                self._add_shard(shard)
                progress.advance(len(shard.utterances))
            self._cutter.flush()
            if not self._tally.utterances:
                raise nothing_usable(self._corpus.path, self._skipped)
        if self._other_files:
            cause = f"the times were made on other files than {first_few(list(self._other_files))}"
            self._tally.warnings.insert(0, f"{cause}; align again, unless these are copies of the same recordings")
        return DatasetManifest(
            format=dataset.FORMAT,
            corpus=str(self._corpus.path.absolute()),
            settings=self._settings,
            fingerprint=self._fingerprint.hexdigest(),
            files=DatasetFiles(self._index.name, self._records.name, segments.name, words.name),
            shards=self._shard_files,
            summary=self._tally.summary(self._corpus.layout),
            statistics=self._cutter.tally.statistics(),
            skipped=self._skipped,
            uncut=self._uncut,
            receipts=[self._store.receipt(shard.key).name for shard in shards],
            reading=self._corpus.reading,
            guesses=self._corpus.guesses,
        )

    def _add_shard(self, shard: Shard) -> None:
        receipt = read_receipt(self._store, shard)
        shard_frames = np.asarray(self._store.map(receipt.file, dataset.FRAME_TYPE, self._front_end.size))
        shard_number = len(self._shard_files)
        self._shard_files.append(receipt.file)
        self._fingerprint.update(receipt.file.encode())
        first_frame = 0
        for position, (utterance, extracted) in enumerate(zip(shard.utterances, receipt.entries)):
            if isinstance(extracted, str):
                self._skipped.append(Skipped(utterance.id, extracted))
                continue
            frames = shard_frames[first_frame : first_frame + extracted.frame_count]
            if self._needs_text and not any(map(self._pronouncer.is_word, utterance.tokens)):
                reason = f"{utterance.audio}: its transcript has no words; write down what is said"
                self._skipped.append(Skipped(utterance.id, reason))
            else:
                self._add_utterance(utterance, extracted.sound, frames, shard_number, first_frame)
                self.places.append((shard_number, position))
            first_frame += len(frames)

    def _add_utterance(self, utterance: Utterance, sound: Sound, frames: Frames, shard: int, first_frame: int) -> None:
        dropped_frames = 0
        if self._settings.corpus.one_word and not utterance.words:
            utterance = replace(utterance, words=(self._only_word(utterance, sound, frames),))
        if not self._cuts:
            utterance = replace(utterance, words=())
        elif self._aligned and self._aligned.is_outdated(utterance, sound):
            utterance = replace(utterance, words=())
            reason = f"{utterance.audio}: it has changed since it was aligned; align it again"
            self._uncut.append(Skipped(utterance.id, reason))
        elif problem := self._cutter.problem(utterance, sound, len(frames)):
            self._uncut.append(Skipped(utterance.id, f"{utterance.audio}: {problem}"))
        else:
            dropped_frames = self._cutter.add(self._tally.utterances, utterance, frames)
            if self._aligned and self._aligned.is_of_other_bytes(utterance, sound):
                self._other_files[str(utterance.audio)] = None

        record = dataset.encode_record(utterance, sound)
        row = IndexRow(shard, first_frame, len(frames), self._record_offset, len(record), dropped_frames)
        self._records.append(record)
        self._record_offset += len(record)
        self._index.append(np.array([row], dataset.INDEX_ROW_TYPE))
        self._fingerprint.update(f"{utterance.id}\n{utterance.speaker}\n{utterance.text}\n".encode())
        if _lines_matter(utterance):
            self._fingerprint.update(ascii(utterance.lines).encode())
        self._tally.add(utterance, sound)

    def _only_word(self, utterance: Utterance, sound: Sound, frames: Frames) -> Span:
        energy = self._front_end.energy(frames)
        if not vad.has_syllables(energy, self._front_end.clock).any():
            self._tally.warnings.append(f"{utterance.audio}: it sounds steady, and may hold no word; listen to it")
        edges = vad.only_word(energy, self._front_end.clock, sound.seconds)
        return Span(utterance.text, *(round(utterance.start + edge, 3) for edge in edges))
