"""Trains a word encoder by CTC on each segment's spelling, and by a term that draws one word's vectors together."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from segtrain.base.arrays import Frames, Integers
from segtrain.ctc.search import greedy_decode
from segtrain.embeddings.model import WordsModel
from segtrain.evaluation import error_rates
from segtrain.evaluation.average_precision import average_precision
from segtrain.training import augmentation
from segtrain.training.objective import Forward
from segtrain.training.standard_ctc import LabelledBatch, StandardCtcObjective

_VALIDATION_WORDS = 3_000  # Bounds the pairs that average precision compares.
_TEMPERATURE = 0.1
_EXCLUDED = -1e4  # Within the range of float16.
_BYTES_PER_PAIR = 16  # Of items in a batch, for the contrastive term's matrices.


class WordsObjective(StandardCtcObjective[WordsModel]):
    batches_by_length = False

    def change_timing(self, frames: Frames, labels: Sequence[int], random: np.random.Generator) -> Frames:
        return augmentation.change_rhythm(frames, self.settings.augment, random)

    def batch(self, indices: Integers, random: np.random.Generator) -> LabelledBatch:
        """Takes every word twice, augmented differently, so that even a word that is heard once has a partner."""
        return super().batch(np.repeat(indices, 2), random)

    def step_bytes(self, example_count: int, frame_count: int, precision: torch.dtype) -> int:
        item_count = 2 * example_count
        return super().step_bytes(item_count, frame_count, precision) + _BYTES_PER_PAIR * item_count**2

    def loss(self, forward: Forward, batch: LabelledBatch, share_done: float) -> Tensor:
        logits, vectors = forward(batch.frames, None)
        contrastive_loss = _supervised_contrastive_loss(vectors, batch.label_types)
        return self.ctc_loss(logits, batch) + self.settings.train.contrast * contrastive_loss

    def validate(self, model: WordsModel) -> dict[str, float]:
        examples = list(itertools.islice(self.validation, _VALIDATION_WORDS))
        if not examples:
            return {}
        logits, vectors = model.encode(np.stack([example.frames for example in examples]))
        references = [model.labels(example.tokens) for example in examples]
        pairs = list(zip(references, greedy_decode(logits, batch_first=True)))
        correct = [reference for reference, hypothesis in pairs if reference == hypothesis]
        figures = {
            "validation_cer": error_rates.edit_counts(pairs)["rate"],
            "validation_word_accuracy": round(100 * len(correct) / len(pairs), 2),
        }
        speakers = [example.speaker for example in examples]
        has_speakers = len(set(speakers)) > 1
        precision = average_precision(vectors, list(map(str, references)), speakers if has_speakers else None)
        if precision is not None:
            figures["validation_average_precision"] = round(precision, 4)
        return figures


def _supervised_contrastive_loss(vectors: Tensor, label_types: Tensor) -> Tensor:
    """The loss of Khosla et al. (2020), in which the other items with the same labels are an item's positives."""
    is_itself = torch.eye(len(vectors), dtype=torch.bool, device=vectors.device)
    is_positive = (label_types[:, None] == label_types) & ~is_itself
    similarities = vectors @ vectors.T / _TEMPERATURE
    log_probs = similarities.masked_fill(is_itself, _EXCLUDED).log_softmax(dim=1)
    positive_sums = log_probs.masked_fill(~is_positive, 0).sum(dim=1)
    return -(positive_sums / is_positive.sum(dim=1)).mean()
