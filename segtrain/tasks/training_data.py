"""A stored dataset and the files that the settings name, as the tasks see them."""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from segtrain.acoustic.model import Model
from segtrain.alignments.corrections import Corrections
from segtrain.alignments.reviewed import Reviewed
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Frames
from segtrain.base.progress import Progress
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import Settings
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.frame_spans import CorrectedSpans, JudgedEdges
from segtrain.tasks.dataset_frames import PlainFeatures
from segtrain.tasks.registry import task_of
from segtrain.text.lexicon import Lexicon, read_lexicon
from segtrain.training.examples import Example


class StoredTrainingData:
    """The `TrainingData` of a dataset on disk. The lexicon and the corrections are read only if the task asks."""

    def __init__(self, dataset: StoredDataset, settings: Settings, initial: Model | None, progress: Progress) -> None:
        self.path = dataset.path
        self.frame_counts = np.array(dataset.index["frame_count"])
        self.features = PlainFeatures(dataset)
        """A training with a pretrained encoder replaces them, once it has its projection."""
        self._dataset = dataset
        self._settings = settings
        self._initial = initial
        self._progress = progress

    def utterance(self, number: int) -> Utterance:
        return self._dataset.utterance(number)

    def utterances(self) -> Iterator[Utterance]:
        return self._dataset.utterances()

    def frames(self, number: int) -> Frames:
        return self.features.frames(number)

    def timed_words(self) -> Iterator[tuple[Utterance, Span]]:
        return self._dataset.timed_words()

    def word_segment(self, number: int) -> Example:
        row = self._dataset.word_row(number)
        source = self._dataset.word_labels(row.utterance)
        return Example(self.features.segment(number), [source.labels[row.position]], source.speaker)

    def lexicon(self) -> Lexicon | None:
        return self._lexicon

    @functools.cached_property
    def _lexicon(self) -> Lexicon | None:
        """A model to adapt carries its lexicon, which serves once the file has gone."""
        path = self._settings.text.lexicon
        if path is None:
            return None
        if self._initial and self._initial.settings.text.lexicon == path and not path.exists():
            return self._initial.pronouncer.lexicon
        return read_lexicon(path, self._settings.corpus.encoding)

    @functools.cached_property
    def _corrections(self) -> Corrections | None:
        path = self._settings.aligner.corrected
        if path is None or not task_of(self._settings).uses("aligner.corrected"):
            return None
        corrections = Corrections(path, self._settings, self._dataset.front_end.clock, self._progress)
        records = zip(self._dataset.records(), self.frame_counts.tolist())
        corrections.match((utterance, sound, frame_count) for (utterance, sound), frame_count in records)
        return corrections

    def corrections(self, utterance: Utterance) -> CorrectedSpans | None:
        return self._corrections.of(utterance) if self._corrections else None

    def count_corrected(self) -> int:
        return len(self._corrections or ())

    def corrected_times(self) -> dict[str, list[list[float]]]:
        return self._corrections.times() if self._corrections else {}

    def judged_edges(self, utterance: Utterance) -> JudgedEdges | None:
        return self._corrections.judged_edges(utterance) if self._corrections else None

    def borrowed_edits(self, output: Path) -> Mapping[str, Reviewed]:
        return {} if self._corrections is None else self._corrections.to_borrow(output)

    def unmet_corrections(self, alignment: Alignment) -> list[str]:
        return self._corrections.unmet(alignment) if self._corrections else []
