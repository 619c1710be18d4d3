"""What the presets share in reading a dataset."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence

import numpy as np

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from segtrain.base.records import Utterance
from segtrain.base.settings import Settings
from segtrain.core.team import Team
from segtrain.core.text import Alphabet, Speller
from segtrain.learning.examples import Edges, Example, Examples
from segtrain.learning.model import Model
from segtrain.learning.objective import Objective
from segtrain.storage.dataset import StoredDataset


class Lesson(ABC):
    def __init__(
        self, dataset: StoredDataset, settings: Settings, initial: Model | None, team: Team, progress: Progress
    ) -> None:
        self.dataset, self.settings, self.initial = dataset, settings, initial
        self.team, self.progress = team, progress
        self.speller, self.clock = Speller(settings.text), settings.features.clock
        self.sizes = np.array(dataset.index["frames"])
        self.longest = self.clock.frames_in(limits.UTTERANCE_SECONDS)

    @abstractmethod
    def objective(self) -> Objective:
        pass

    def corrections(self, utterance: Utterance, frames: int) -> Edges | None:
        return None

    def utterance(self, number: int) -> Example:
        utterance, frames = self.dataset.utterance(number), np.asarray(self.dataset.frames(number))
        return Example(frames, utterance.tokens, utterance.speaker, self.corrections(utterance, len(frames)))

    def new_model(self, counts: Counter[str], states: int = 1) -> Model:
        known = self.initial.alphabet.units if self.initial else []
        alphabet = Alphabet.of(counts, known, share_rare=self.settings.task == "aligner")
        if not len(alphabet):
            raise SegtrainError(f"{self.dataset.path}: its transcripts have no letters; spell the words out")
        model = Model.new(self.settings, self.speller, alphabet, states)
        if self.initial:
            model.inherit(self.initial)
        return model

    def usable(self, examples: Examples, fits: Sequence[bool], problem: str) -> Examples:
        """`problem` says what is wrong with the others."""
        kept = examples.subset(np.array(fits, bool))
        if not len(kept):
            raise SegtrainError(f"{self.dataset.path}: there is nothing to learn from: all {len(examples)} {problem}")
        if len(kept) < len(examples):
            self.progress.warn(f"left out of training: {len(examples) - len(kept)} of {len(examples)} {problem}")
        return kept

    def warn_if_small(self, amount: float, enough: int, unit: str) -> None:
        if amount < enough and not self.initial:
            remedy = f"bring at least {enough}, or adapt a model with --init"
            self.progress.warn(f"there is too little to learn from reliably ({unit}: {amount:.3g}); {remedy}")

    def minutes(self, examples: Examples) -> float:
        return round(float(examples.sizes.sum()) * self.clock.frame_seconds / 60, 1)
