"""What a training learns from: a stored dataset and the files that the settings name. It also tells if they changed."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from segtrain.acoustic.model import Model
from segtrain.alignments.corrections import Corrections
from segtrain.alignments.word_times import Reviewed
from segtrain.base.alignment import Alignment
from segtrain.base.arrays import Frames
from segtrain.base.progress import Progress
from segtrain.base.records import Utterance
from segtrain.base.settings import Settings
from segtrain.base.storage.checksums import digest_of, file_checksum
from segtrain.corpus.dataset import StoredDataset
from segtrain.corpus.frame_spans import CorrectedSpans, JudgedEdges
from segtrain.tasks import compatibility
from segtrain.tasks.loading import lexicon_at, open_model
from segtrain.tasks.projection import ProjectedFeatures
from segtrain.tasks.registry import task_of
from segtrain.tasks.user_settings import Choices
from segtrain.text.lexicon import Lexicon
from segtrain.training.examples import Example
from segtrain.training.runs import RunRecord, find_model

# Runs store these names, and messages show them.
_LEXICON = "the lexicon"
_CORRECTIONS = "the corrected times"
_INITIAL_MODEL = "the model to adapt"
_WORD_LABELS = "the labels of the word segments"


class StoredTrainingData:
    """The `TrainingData` of a dataset on disk. The lexicon and the corrections are read only if the task uses them."""

    def __init__(self, dataset: StoredDataset, settings: Settings, initial: Model | None, progress: Progress) -> None:
        self.path = dataset.path
        self.frame_counts = np.array(dataset.index["frame_count"])
        self.utterance = dataset.utterance
        self.utterances = dataset.utterances
        self.timed_words = dataset.timed_words
        self.lexicon = functools.cache(self._read_lexicon)
        self.features: StoredDataset | ProjectedFeatures = dataset
        """A training with a pretrained encoder replaces them, once it has its projection."""
        self._dataset = dataset
        self._settings = settings
        self._initial = initial
        self._corrections = None
        if settings.aligner.corrected and task_of(settings).uses("aligner.corrected"):
            self._corrections = Corrections(settings.aligner.corrected, settings, dataset.front_end.clock, progress)
            records = zip(dataset.records(), self.frame_counts.tolist())
            self._corrections.match((utterance, sound, frame_count) for (utterance, sound), frame_count in records)

    def frames(self, number: int) -> Frames:
        return np.asarray(self.features.frames(number))  # A plain array is quicker to index than a memmap.

    def word_segment(self, number: int) -> Example:
        row = self._dataset.word_row(number)
        source = self._dataset.word_labels(row.utterance)
        return Example(np.asarray(self.features.segment(number)), [source.labels[row.position]], source.speaker)

    def _read_lexicon(self) -> Lexicon | None:
        """A model to adapt carries its lexicon, which serves once the file has gone."""
        path = self._settings.text.lexicon
        if path is None:
            return None
        if self._initial and self._initial.settings.text.lexicon == path and not path.exists():
            return self._initial.pronouncer.lexicon
        return lexicon_at(path, self._settings)

    def corrections(self, utterance: Utterance) -> CorrectedSpans | None:
        return self._corrections.of(utterance) if self._corrections else None

    def count_corrected(self) -> int:
        return len(self._corrections or ())

    def judged_edges(self, utterance: Utterance) -> JudgedEdges | None:
        return self._corrections.judged_edges(utterance) if self._corrections else None

    def borrowed_edits(self, output: Path) -> Mapping[str, Reviewed]:
        return {} if self._corrections is None else self._corrections.to_borrow(output)

    def unmet_corrections(self, alignment: Alignment) -> list[str]:
        return self._corrections.unmet(alignment) if self._corrections else []

    def digests(self, init: Path | None) -> dict[str, str]:
        """A digest of each input besides frames and transcripts, by its name. Saving a file again changes none."""
        task = task_of(self._settings)
        digests = {}
        if task.uses("text.lexicon") and self._settings.text.lexicon:
            digests[_LEXICON] = digest_of(self.lexicon())
        if self._corrections is not None:
            digests[_CORRECTIONS] = digest_of(self._corrections.times())
        if task.needs_segments:
            digests[_WORD_LABELS] = digest_of([word.label for _, word in self.timed_words()])
        if init:
            digests[_INITIAL_MODEL] = f"{file_checksum(find_model(init)):08x}"
        return digests


def change_since_finishing(
    run: Path, finished: RunRecord, dataset: StoredDataset, choices: Choices, init: Path | None
) -> str:
    """Says how a new training would differ from the finished run, or gives "" if the run can be reused.

    A file that has gone, and that this command does not name, is no change.
    """
    model = open_model(run)  # A damaged model must not pass for a finished run.
    settings = choices.resolve(finished.settings)
    fingerprint = compatibility.data_fingerprint(dataset, settings)
    if change := compatibility.training_against_run(settings, finished, fingerprint):
        return change

    recorded = dict(finished.inputs or {})
    if finished.inputs is None and model.pronouncer.lexicon:  # Format version 1, where only the model's copy can tell.
        recorded[_LEXICON] = digest_of(model.pronouncer.lexicon)

    corrected = settings.aligner.corrected
    if corrected and not corrected.exists() and "aligner.corrected" not in choices.entries:
        settings = settings.with_values({"aligner.corrected": None})
    if init and finished.init and find_model(init).samefile(find_model(run)):
        init = None  # The finished model has taken the place of the one that it was adapted from.
    found = StoredTrainingData(dataset, settings, model, Progress()).digests(init)

    if finished.inputs is None:
        if _INITIAL_MODEL in found and not finished.init:
            return "it was not adapted from a model"
        found = {name: digest for name, digest in found.items() if name in recorded}
    return compatibility.inputs_against_inputs(found, {name: recorded.get(name, "") for name in found})
