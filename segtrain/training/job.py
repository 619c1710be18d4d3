"""What a task is given to train with."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from segtrain.acoustic.model import SMALLER_NETWORK, Model
from segtrain.acoustic.sizes import weight_bytes
from segtrain.audio.frontends import front_end_for
from segtrain.base import limits, memory
from segtrain.base.arrays import Frames, Integers, Mask
from segtrain.base.clock import Clock
from segtrain.base.errors import SegtrainError, UnusableDataError
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.records import Span, Utterance
from segtrain.base.settings import Settings
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import UNKNOWN, Alphabet
from segtrain.text.lexicon import Lexicon
from segtrain.text.pronunciation import Pronouncer
from segtrain.training.examples import Example, Examples
from segtrain.training.task import ModelT

# The network, its average, the best so far and Adam's two moments are in a checkpoint. The gradient is not.
_SAVED_COPIES = 5
_TRAINING_COPIES = _SAVED_COPIES + 1
_SAVING_COPIES = 2 * _SAVED_COPIES  # As each tensor's bytes, and as the file's.


class TrainingData(Protocol):
    """A dataset, and the user's files that the settings name."""

    path: Path
    frame_counts: Integers
    """Of each utterance."""

    def utterance(self, number: int) -> Utterance: ...

    def utterances(self) -> Iterator[Utterance]: ...

    def frames(self, number: int) -> Frames:
        """[time, front_end.size]: the front end's own columns, and then any from a pretrained encoder."""

    def timed_words(self) -> Iterator[tuple[Utterance, Span]]:
        """One for each word segment."""

    def word_segment(self, number: int) -> Example: ...

    def lexicon(self) -> Lexicon | None: ...

    def corrections(self, utterance: Utterance) -> FrameSpans | None:
        """The words' frames, if the user has corrected them. Times that came with the corpus are never used."""

    def count_corrected(self) -> int:
        """The utterances that have corrections. It names the corrections that cannot be used."""


@dataclass
class Job:
    """One training as its task sees it: the settings, the data, the device, and the means to make a model."""

    settings: Settings
    data: TrainingData
    initial: Model | None
    """The model to adapt, which is of the same task."""
    group: ProcessGroup
    device: torch.device
    progress: Progress
    phases_behind_checkpoint: Collection[str] | None = None
    """If the main training goes on from a checkpoint: the earlier phases that the run has stored."""

    def __post_init__(self) -> None:
        self.front_end = front_end_for(self.settings.features, self.settings.projected_size)
        # Before any phase begins. Each training checks again, once its classes and its batches are known.
        self.require_room(weight_bytes(self.settings.model, self.front_end.size, classes=1, embeds=False))

    def require_room(self, weight_bytes: int, step_bytes: int = 0) -> None:
        """Refuses a training that would not fit into memory. `step_bytes` is what the largest batch takes."""
        usable = memory.usable_bytes(self.group.local_world_size)
        what, remedy = "training this network", SMALLER_NETWORK
        needed = (_TRAINING_COPIES + _SAVING_COPIES) * weight_bytes
        if needed <= usable and self.device.type == "cpu":  # A GPU's own memory is left to its allocator.
            what = "a training step"
            remedy = f"lower train.batch_size from {self.settings.train.batch_size}, or {remedy}"
            needed = _TRAINING_COPIES * weight_bytes + step_bytes
        if needed > usable:
            amounts = f"about {memory.gigabytes(needed)} of memory, and there is room for {memory.gigabytes(usable)}"
            raise SegtrainError(f"{what} needs {amounts}; {remedy}")

    @property
    def clock(self) -> Clock:
        return self.front_end.clock

    @property
    def is_long(self) -> Mask:
        """Marks the long recordings among the utterances."""
        return self.data.frame_counts > self.clock.frames_in(limits.UTTERANCE_SECONDS)

    def example(self, number: int) -> Example:
        utterance = self.data.utterance(number)
        return Example(self.data.frames(number), utterance.tokens, utterance.speaker, language=utterance.language)

    def alphabet(self, unit_counts: Counter[str], share_rare: bool = False) -> Alphabet:
        """The alphabet of a new model. The units of the model to adapt keep their numbers."""
        known = self.initial.alphabet.units if self.initial else []
        if not unit_counts.keys() - {UNKNOWN}:
            raise self.unusable("its transcripts have no letters; spell the words out")
        return Alphabet.of(unit_counts, known, share_rare)

    def new_model(self, model_class: type[ModelT], pronouncer: Pronouncer, alphabet: Alphabet, **fields: Any) -> ModelT:
        """Builds a model, with the weights of the model to adapt if there is one."""
        model = model_class(self.settings, pronouncer, alphabet, **fields)
        if self.initial:
            model.inherit(self.initial)
        return model

    def keep_usable(self, examples: Examples, is_usable: Sequence[bool] | Mask, problem: str) -> Examples:
        """Keeps the usable examples, and warns of the others. `problem` says what is wrong with those."""
        kept = examples.subset(np.array(is_usable, bool))
        if not len(kept):
            raise self.unusable(f"there is nothing to learn from: all {len(examples)} {problem}")
        if len(kept) < len(examples):
            self.progress.warn(f"left out of training: {len(examples) - len(kept)} of {len(examples)} {problem}")
        return kept

    def unusable(self, cause_and_remedy: str) -> UnusableDataError:
        return UnusableDataError(f"{self.data.path}: {cause_and_remedy}")

    def warn_if_little(self, amount: float, enough: int, unit: str) -> None:
        if amount < enough and not self.initial:
            remedy = f"bring at least {enough}, or adapt a model with --init"
            self.progress.warn(f"there is too little to learn from reliably ({unit}: {amount:.3g}); {remedy}")

    def warn_if_little_speech(self, examples: Examples, enough_minutes: int) -> None:
        seconds = float(examples.frame_counts.sum()) * self.clock.frame_seconds
        self.warn_if_little(round(seconds / 60, 1), enough_minutes, "minutes of speech")
