"""A stored dataset and the files that the settings name, as the tasks see them."""

import functools
from collections.abc import Iterator

import numpy as np

from segtrain.base.progress import Progress
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import Settings
from segtrain.core.arrays import Frames
from segtrain.core.frame_spans import FrameSpans
from segtrain.core.text import Lexicon
from segtrain.learning.model import Model
from segtrain.learning.training.examples import Example
from segtrain.storage.alignments.corrections import Corrections
from segtrain.storage.dataset import StoredDataset
from segtrain.storage.formats.lexicon import read_lexicon


class StoredTrainingData:
    """Implements `TrainingData`. A file is read only if the task asks for it."""

    def __init__(self, dataset: StoredDataset, settings: Settings, initial: Model | None, progress: Progress) -> None:
        self.path = dataset.path
        self.frame_counts = np.array(dataset.index["frame_count"])
        self._dataset = dataset
        self._settings = settings
        self._initial = initial
        self._progress = progress

    def utterance(self, number: int) -> Utterance:
        return self._dataset.utterance(number)

    def utterances(self) -> Iterator[Utterance]:
        return self._dataset.utterances()

    def frames(self, number: int) -> Frames:
        return np.asarray(self._dataset.frames(number))  # A plain array is quicker to index than a memmap.

    def timed_words(self) -> Iterator[tuple[Utterance, Span]]:
        return self._dataset.timed_words()

    def word_segment(self, number: int) -> Example:
        row = self._dataset.word_row(number)
        utterance = self._dataset.utterance(row.utterance)
        word = utterance.words[row.position]
        return Example(np.asarray(self._dataset.segments[number]), [word.label], utterance.speaker)

    def lexicon(self) -> Lexicon | None:
        """A model to adapt carries its lexicon, which serves once the file has gone."""
        path = self._settings.text.lexicon
        if path is None:
            return None
        if self._initial and self._initial.settings.text.lexicon == path and not path.exists():
            return self._initial.speller.lexicon
        return read_lexicon(path, self._settings.corpus.encoding)

    @functools.cached_property
    def _corrections(self) -> Corrections | None:
        path = self._settings.aligner.corrected
        return Corrections(path, self._settings, self._dataset.front_end.clock) if path else None

    def corrections(self, utterance: Utterance, frame_count: int) -> FrameSpans | None:
        return self._corrections.of(utterance, frame_count) if self._corrections else None

    def count_corrected(self) -> int:
        if self._corrections is None:
            return 0
        recordings = []
        for utterance, frame_count in zip(self.utterances(), self.frame_counts):
            if self._corrections.of(utterance, frame_count):
                recordings.append(utterance.recording)
        self._corrections.name_unused(recordings, self._progress)
        return len(recordings)
