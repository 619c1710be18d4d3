"""Goes through the extracted frames once, to write a dataset's index, records and segments, and to sum it up."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from segtrain.audio import vad
from segtrain.audio.frontends import front_end_for
from segtrain.base import limits
from segtrain.base.arrays import Frames
from segtrain.base.formatting import counted, first_few
from segtrain.base.progress import Progress
from segtrain.base.records import Skipped, Sound, Span, Utterance, has_turns
from segtrain.base.settings import Settings
from segtrain.base.statistics import CorpusSummary
from segtrain.corpus import dataset
from segtrain.corpus.dataset import DatasetFiles, DatasetManifest, IndexRow
from segtrain.corpus.layouts import Corpus, nothing_usable
from segtrain.corpus.preparation.extraction import Shard, read_receipt
from segtrain.corpus.preparation.word_segments import Cutter
from segtrain.corpus.store import NewFile, Store
from segtrain.text.alphabet import UNKNOWN
from segtrain.text.pronunciation import Pronouncer

_RARE_BELOW = 5
_OUTSIDE_SECONDS = 0.02


class AlignedAudio(Protocol):
    """What an alignment folder knows of the audio that its times were made on."""

    def is_outdated(self, utterance: Utterance, sound: Sound) -> bool: ...

    def is_of_other_bytes(self, utterance: Utterance, sound: Sound) -> bool: ...


@dataclass
class Assembler:
    """Writes the index, the records and the word segments of a dataset whose shards have been extracted."""

    corpus: Corpus
    store: Store
    settings: Settings
    needs_text: bool
    cuts: bool
    aligned: AlignedAudio | None

    def __post_init__(self) -> None:
        self._front_end = front_end_for(self.settings.features)
        self._pronouncer = Pronouncer(self.settings.text)
        self._fingerprint = hashlib.sha256()
        self._shard_files: list[str] = []
        self._skipped = list(self.corpus.skipped)
        self._uncut: list[Skipped] = []
        self._unsaid: list[Skipped] = []
        self._unsaid_counts: Counter[str] = Counter()
        self._warnings: list[str] = []
        self._other_files: dict[str, None] = {}
        self.places: list[tuple[int, int]] = []
        """Of each utterance that the dataset keeps: its shard, and its position there."""

    def assemble(self, shards: Sequence[Shard], progress: Progress) -> DatasetManifest:
        progress.start("Cutting segments" if self.cuts else "Indexing", len(self.corpus.utterances))
        with ExitStack() as stack:
            files = [stack.enter_context(self.store.create(kind)) for kind in ("index", "records", "segments", "words")]
            index, records, segments, words = files
            self._cutter = Cutter(self.settings.segments, self._front_end.clock, self._pronouncer, segments, words)
            summary = self._summary(self._write_utterances(shards, index, records, progress))
            self._cutter.flush()
            if not self.places:
                raise nothing_usable(self.corpus.path, self._skipped)
        for line in self.corpus.unsaid_lines if self.cuts else ():
            self._without_unsaid_words(line)
        if self._other_files:
            cause = f"the times were made on other files than {first_few(list(self._other_files))}"
            summary.warnings.insert(0, f"{cause}; align again, unless these are copies of the same recordings")
        return DatasetManifest(
            format=dataset.FORMAT,
            corpus=str(self.corpus.path.absolute()),
            settings=self.settings,
            fingerprint=self._fingerprint.hexdigest(),
            files=DatasetFiles(*(file.name for file in files)),
            shards=self._shard_files,
            summary=summary,
            statistics=self._cutter.statistics(self._unsaid_counts.total()),
            skipped=self._skipped,
            uncut=self._uncut,
            receipts=[self.store.receipt(shard.key).name for shard in shards],
            reading=self.corpus.reading,
            guesses=self.corpus.guesses,
            unsaid=self._unsaid,
        )

    def _write_utterances(
        self, shards: Sequence[Shard], index: NewFile, records: NewFile, progress: Progress
    ) -> Iterator[tuple[Utterance, Sound]]:
        """Yields each usable utterance once it is written."""
        for shard_number, shard in enumerate(shards):
            file, entries = read_receipt(self.store, shard)
            shard_frames = np.asarray(self.store.map(file, dataset.FRAME_TYPE, self._front_end.size))
            self._shard_files.append(file)
            self._fingerprint.update(file.encode())
            stop = 0
            for position, (utterance, entry) in enumerate(zip(shard.utterances, entries)):
                if isinstance(entry, str):
                    self._skipped.append(Skipped(utterance.id, entry))
                    continue
                frame_count, sound = entry
                first, stop = stop, stop + frame_count
                if self.needs_text and not any(map(self._pronouncer.is_word, utterance.tokens)):
                    reason = f"{utterance.audio}: its transcript has no words; write down what is said"
                    self._skipped.append(Skipped(utterance.id, reason))
                    continue
                utterance, dropped_frames = self._cut(utterance, sound, shard_frames[first:stop])
                record = dataset.encode_record(utterance, sound)
                row = IndexRow(shard_number, first, frame_count, records.size, len(record), dropped_frames)
                records.append(record)
                index.append(np.array([row], dataset.INDEX_ROW_TYPE))
                self.places.append((shard_number, position))
                self._fingerprint.update(f"{utterance.id}\n{utterance.speaker}\n{utterance.text}\n".encode())
                if has_turns(utterance.lines) or utterance.tokens != utterance.text.split():  # The lines say more.
                    self._fingerprint.update(ascii(utterance.lines).encode())
                self._fingerprint.update(utterance.language.encode())
                yield utterance, sound
            progress.advance(len(shard.utterances))

    def _cut(self, utterance: Utterance, sound: Sound, frames: Frames) -> tuple[Utterance, int]:
        """Cuts an utterance's words. Returns it with the times to store, and the frames of its dropped words."""
        if self.settings.corpus.one_word and not utterance.words:
            utterance = replace(utterance, words=(self._only_word(utterance, sound, frames),))
        if not self.cuts:
            return replace(utterance, words=()), 0
        if self.aligned and self.aligned.is_outdated(utterance, sound):
            reason = f"{utterance.audio}: it has changed since it was aligned; align it again"
            self._uncut.append(Skipped(utterance.id, reason))
            return replace(utterance, words=()), 0
        utterance = self._without_unsaid_words(utterance)
        if not utterance.words and utterance.id in self._unsaid_counts:
            return utterance, 0
        if problem := self._cutter.problem(utterance, sound, len(frames)):
            self._uncut.append(Skipped(utterance.id, f"{utterance.audio}: {problem}"))
            return utterance, 0
        if self.aligned and self.aligned.is_of_other_bytes(utterance, sound):
            self._other_files[str(utterance.audio)] = None
        return utterance, self._cutter.add(len(self.places), utterance, frames)

    def _without_unsaid_words(self, utterance: Utterance) -> Utterance:
        """Counts and lists them. The dataset keeps no times for them, so nothing can cut them or learn from them."""
        unsaid = [word for word in utterance.words if word.is_soundless and self._pronouncer.is_word(word.label)]
        if not unsaid:
            return utterance
        labels = first_few([repr(word.label) for word in unsaid])
        self._unsaid.append(Skipped(utterance.id, f"{counted(len(unsaid), 'unsaid word')} left out: {labels}"))
        self._unsaid_counts[utterance.id] = len(unsaid)
        left_out = set(unsaid)
        return replace(utterance, words=tuple(word for word in utterance.words if word not in left_out))

    def _only_word(self, utterance: Utterance, sound: Sound, frames: Frames) -> Span:
        energy = self._front_end.energy(frames)
        if not vad.has_syllables(energy, self._front_end.clock).any():
            self._warnings.append(f"{utterance.audio}: it sounds steady, and may hold no word; listen to it")
        edges = vad.only_word(energy, self._front_end.clock, sound.seconds)
        return Span(utterance.text, *(round(utterance.start + edge, 3) for edge in edges))

    def _summary(self, records: Iterable[tuple[Utterance, Sound]]) -> CorpusSummary:
        word_count = 0
        seconds = []
        speakers: set[str] = set()
        sample_rates: Counter[str] = Counter()
        letters: Counter[str] = Counter()
        for utterance, sound in records:
            spellings = list(filter(None, map(self._pronouncer.letters, utterance.tokens)))
            word_count += len(spellings)
            seconds.append(sound.seconds)
            speakers.update(utterance.speakers)
            sample_rates[str(sound.sample_rate)] += 1
            letters.update(letter for spelling in spellings for letter in spelling)

            timed_count = sum(self._pronouncer.is_word(word.label) for word in utterance.words)
            timed_count += self._unsaid_counts[utterance.id]
            is_one_phrase = [word.label for word in utterance.words] == [utterance.text]
            if timed_count and timed_count != len(spellings) and not is_one_phrase:
                mismatch = f"its times have {timed_count} words, and its transcript {len(spellings)}"
                self._warnings.append(f"{utterance.id}: {mismatch}")
            if clipped := [word.label for word in utterance.words if _reaches_outside(word, utterance)]:
                self._warnings.append(f"{utterance.id}: cut only as far as the utterance reaches: {first_few(clipped)}")
            if sound.warning:
                self._warnings.append(sound.warning)

        spelt = [letter for letter in letters if letter != UNKNOWN]
        spelt.sort(key=lambda letter: unicodedata.normalize("NFD", letter))  # An accent goes with its base letter.
        return CorpusSummary(
            utterances=len(seconds),
            words=word_count,
            long_recordings=sum(length > limits.UTTERANCE_SECONDS for length in seconds),
            seconds=sum(seconds),
            speakers=len(speakers),
            sample_rates=dict(sample_rates),
            alphabet={letter: letters[letter] for letter in spelt},
            rare_letters=[letter for letter in spelt if letters[letter] < _RARE_BELOW],
            unspelt=letters[UNKNOWN],
            warnings=self._warnings,
            layout=self.corpus.layout,
        )


def _reaches_outside(word: Span, utterance: Utterance) -> bool:
    if word.start < utterance.start - _OUTSIDE_SECONDS:
        return True
    return utterance.end is not None and word.end > utterance.end + _OUTSIDE_SECONDS
