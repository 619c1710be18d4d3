"""Trains a recogniser by standard CTC on utterances, and validates it by greedy decoding."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from segtrain.base.arrays import Frames
from segtrain.ctc.labels import frames_needed
from segtrain.ctc.search import greedy_decode
from segtrain.evaluation import error_rates
from segtrain.recognizer.decoding import split_words
from segtrain.recognizer.model import RecognizerModel
from segtrain.training import augmentation
from segtrain.training.objective import Forward
from segtrain.training.standard_ctc import LabelledBatch, StandardCtcObjective


class RecognizerObjective(StandardCtcObjective[RecognizerModel]):
    def change_timing(self, frames: Frames, labels: Sequence[int], random: np.random.Generator) -> Frames:
        fewest_frames = frames_needed(labels) * self.settings.model.subsampling
        return augmentation.change_speed(frames, self.settings.augment, fewest_frames, random)

    def loss(self, forward: Forward, batch: LabelledBatch, share_done: float) -> Tensor:
        logits, _ = forward(batch.frames, batch.labels.frames)
        return self.ctc_loss(logits, batch)

    def validate(self, model: RecognizerModel) -> dict[str, float]:
        letter_pairs = []
        word_pairs = []
        for example in self.validation:
            reference = model.labels(example.tokens)
            (hypothesis,) = greedy_decode(model.log_probs(example.frames))
            letter_pairs.append((reference, hypothesis))
            word_pairs.append((split_words(reference), split_words(hypothesis)))
        if not letter_pairs:
            return {}
        return {
            "validation_cer": error_rates.edit_counts(letter_pairs)["rate"],
            "validation_wer": error_rates.edit_counts(word_pairs)["rate"],
        }
