"""What the tasks on standard CTC share: their classes, their batches, their loss and their validation split."""

import itertools
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from segtrain.acoustic.model import Model
from segtrain.acoustic.sizes import output_frames
from segtrain.base.arrays import Frames, Integers
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.ctc import backend
from segtrain.ctc.labels import LabelBatch, Options
from segtrain.ctc.loss import batch_loss
from segtrain.text.pronunciation import Pronouncer
from segtrain.training import augmentation
from segtrain.training.examples import Examples, held_out, padded
from segtrain.training.objective import Batch, CtcObjective

BLANK = 0
SPACE = 1
FIRST_LETTER = 2

_VALIDATION_FRAMES = 100_000  # Bounds the time that validation takes.


class CtcModel(Model):
    """A model for standard CTC, whose classes are the blank, the space and the letters."""

    @property
    def class_count(self) -> int:
        return FIRST_LETTER + len(self.alphabet)

    def labels(self, tokens: Iterable[str]) -> list[int]:
        """The classes that spell the tokens, with SPACE between words. Letters without a class are left out."""
        labels: list[int] = []
        for token in tokens:
            numbers = map(self.alphabet.number, self.pronouncer.letters(token))
            word = [FIRST_LETTER + number for number in numbers if number is not None]
            if labels and word:
                labels.append(SPACE)
            labels += word
        return labels


def count_letters(pronouncer: Pronouncer, tokens: Iterable[str]) -> Counter[str]:
    return Counter(itertools.chain.from_iterable(map(pronouncer.letters, tokens)))


@dataclass
class LabelledBatch(Batch):
    labels: LabelBatch
    label_types: Tensor
    """[batch]: equal for examples with equal labels."""


_ModelT = TypeVar("_ModelT", bound=CtcModel)


class StandardCtcObjective(CtcObjective[_ModelT, LabelledBatch]):
    """Trains a `CtcModel` on augmented batches, and holds some of the examples out for validation."""

    def __init__(self, model: _ModelT, examples: Examples, group: ProcessGroup, progress: Progress) -> None:
        random = np.random.default_rng(model.settings.train.seed)
        speaker_numbers: dict[str, int] = {}
        speakers = np.array([speaker_numbers.setdefault(one.speaker, len(speaker_numbers)) for one in examples])
        is_held_out = held_out(speakers, model.settings.train.validation, random)
        super().__init__(model, examples.subset(~is_held_out), group, progress)
        self.validation = examples.subset(is_held_out).sample(_VALIDATION_FRAMES, random)
        unseen_speakers = set(speakers[is_held_out]) - set(speakers[~is_held_out])
        self.facts["validation_examples"] = len(self.validation)
        self.facts["validation_speakers"] = len(unseen_speakers)

    @abstractmethod
    def change_timing(self, frames: Frames, labels: Sequence[int], random: np.random.Generator) -> Frames:
        """The augmentation along the time axis."""

    def batch(self, indices: Integers, random: np.random.Generator) -> LabelledBatch:
        augment = self.settings.augment
        items = []
        transcripts = []
        for index in indices:
            example = self.examples[index]
            labels = self.model.labels(example.tokens)
            frames = self.change_timing(example.frames, labels, random)
            frames = augmentation.change_spectrum(frames, augment, self.model.front_end, random)
            items.append(augmentation.mask_time(frames, augment, random))
            transcripts.append(labels)

        output_lengths = [output_frames(len(item), self.settings.model.subsampling) for item in items]
        label_counts = list(map(len, transcripts))
        logits_shape = len(items), max(output_lengths), self.model.class_count
        all_labels = list(itertools.chain.from_iterable(transcripts))
        return LabelledBatch(
            frames=padded(items, round_up=self.batches_by_length),
            labels=LabelBatch.of(all_labels, output_lengths, label_counts, logits_shape, BLANK),
            label_types=torch.tensor(list(map(transcripts.index, transcripts))),
        )

    def ctc_loss(self, logits: Tensor, batch: LabelledBatch) -> Tensor:
        """The batch's CTC loss for each label."""
        return batch_loss(logits, batch.labels, self.settings.train.triton) / batch.labels.sizes.sum()

    def run_kernel(self, logits: Tensor, batch: LabelledBatch, triton: bool) -> tuple[Tensor, Tensor]:
        options = Options(from_logits=True)
        losses, backward = backend.standard(logits, batch.labels, options, with_gradient=True, triton=triton)
        assert backward is not None
        return losses, backward(torch.ones_like(losses))
