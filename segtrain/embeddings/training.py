"""Trains a word encoder by CTC on each segment's spelling, and by a term that draws one word's vectors together."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.acoustic.sizes import output_frames
from segtrain.base.arrays import Frames, Integers
from segtrain.ctc.labels import frames_needed
from segtrain.ctc.search import greedy_decode
from segtrain.embeddings.model import WordsModel
from segtrain.evaluation import error_rates
from segtrain.text.pronunciation import Pronouncer
from segtrain.training import augmentation
from segtrain.training.examples import Examples
from segtrain.training.job import Job
from segtrain.training.objective import Forward
from segtrain.training.standard_ctc import LabelledBatch, StandardCtcObjective, count_letters
from segtrain.training.task import Phase, Training

_ENOUGH_WORDS = 500
_WORD = np.dtype([("type", np.int64), ("is_doubtful", np.bool_)])

_VALIDATION_WORDS = 3_000  # Bounds the pairs that average precision compares.
_TEMPERATURE = 0.1
_EXCLUDED = -1e4  # Within the range of float16.
_BYTES_PER_PAIR = 16  # Of items in a batch, for the contrastive term's matrices.


def phases(job: Job) -> Iterator[Phase]:
    word_types: dict[str, int] = {}
    rows = (
        (word_types.setdefault(word.label, len(word_types)), utterance.doubtful)
        for utterance, word in job.data.timed_words()
    )
    words = np.fromiter(rows, _WORD)
    pronouncer = Pronouncer(job.settings.text)
    model = job.new_model(WordsModel, pronouncer, job.alphabet(count_letters(pronouncer, word_types)))

    segments = job.settings.segments
    subsampling = job.settings.model.subsampling
    needed_by_type = np.array([frames_needed(model.labels([label])) for label in word_types])
    needed = needed_by_type[words["type"]]
    fits = needed <= output_frames(segments.length, subsampling)
    length_that_fits_all = int(needed.max() - 1) * subsampling + 1
    length_key = "segments.resample_to" if segments.resample_to else "segments.max_frames"
    remedy = f"{length_key}={length_that_fits_all} in prep would fit all"

    examples = Examples.of(job.data.word_segment, np.full(len(words), segments.length))
    examples = job.keep_usable(examples, fits, f"words have more labels than {segments.length} frames hold; {remedy}")
    examples = job.keep_usable(examples, needed[examples.numbers] > 0, "words have no letters")
    is_trusted = ~words["is_doubtful"][examples.numbers]
    if is_trusted.mean() > 0.5:  # Otherwise the doubtful words are most of what there is to learn from.
        examples = examples.subset(is_trusted)
    job.warn_if_little(len(examples), _ENOUGH_WORDS, "words")

    objective = WordsObjective(model, examples, job.group, job.progress)
    objective.facts["words_too_long"] = int(np.count_nonzero(~fits))
    objective.facts["length_that_fits_all"] = length_that_fits_all
    yield Training(objective)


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


def average_precision(
    vectors: NDArray[Any], words: Sequence[Any], speakers: Sequence[Any] | None = None
) -> float | None:
    """Measures how well the cosine ranks pairs of one word above other pairs. None if there is no pair of one word.

    This is the same-different task, on `vectors` [items, size]. With speakers, only pairs across speakers count.
    """
    _, word_ids = np.unique(words, return_inverse=True)
    _, speaker_ids = np.unique(range(len(words)) if speakers is None else speakers, return_inverse=True)
    is_pair = np.triu(speaker_ids[:, None] != speaker_ids)
    same_word = (word_ids[:, None] == word_ids)[is_pair]
    if not same_word.any():
        return None
    unit_vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    distances = -(unit_vectors @ unit_vectors.T)[is_pair]

    # Each pair of one word is a threshold, which retrieves every pair that is no further apart.
    thresholds = np.sort(distances[same_word])
    relevant = np.searchsorted(thresholds, thresholds, side="right")
    retrieved = np.searchsorted(np.sort(distances), thresholds, side="right")
    return float(np.mean(relevant / retrieved))
