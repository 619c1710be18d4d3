"""Standard CTC, on whole utterances for a recogniser and on word segments for embeddings."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from segtrain.base.progress import Progress
from segtrain.core import metrics
from segtrain.core.ctc import backend
from segtrain.core.ctc.labels import LabelBatch, frames_needed
from segtrain.core.ctc.loss import batch_loss
from segtrain.core.ctc.search import greedy_decode
from segtrain.core.encoder import output_frames
from segtrain.core.features import Frames
from segtrain.core.team import Team
from segtrain.learning import augment
from segtrain.learning.decoding import split_words
from segtrain.learning.examples import Examples, Numbers, held_out, padded
from segtrain.learning.model import BLANK, Model
from segtrain.learning.objective import Batch, Forward, Objective

_VALIDATION_FRAMES = 100_000  # Bounds the time that validation takes, and the pairs of words that it compares.
_VALIDATION_WORDS = 3_000
_TEMPERATURE = 0.1


@dataclass
class _Targets:
    labels: LabelBatch
    kinds: Tensor
    """Equal for examples with equal labels."""


class _StandardObjective(Objective):
    def __init__(self, model: Model, examples: Examples, team: Team, progress: Progress) -> None:
        random = np.random.default_rng(model.settings.train.seed)
        speakers: dict[str, int] = {}
        owners = [speakers.setdefault(example.speaker, len(speakers)) for example in examples]
        apart = held_out(owners, model.settings.train.validation, random)
        super().__init__(model, examples.subset(~apart), team, progress)
        self.validation = examples.subset(apart).sample(_VALIDATION_FRAMES, random)
        unseen = set(np.array(owners)[apart]) - set(np.array(owners)[~apart])
        self.facts |= {"validation_examples": len(self.validation), "validation_speakers": len(unseen)}

    def _retimed(self, frames: Frames, labels: list[int], random: np.random.Generator) -> Frames:
        shortest = frames_needed(labels) * self.settings.model.subsampling
        return augment.change_speed(frames, self.settings.augment, shortest, random)

    def batch(self, indices: Numbers, random: np.random.Generator) -> Batch:
        settings, items, spellings = self.settings, [], []
        for example in map(self.examples.__getitem__, indices):
            spellings.append(self.model.labels(example.tokens))
            frames = self._retimed(example.frames, spellings[-1], random)
            frames = augment.change_spectrum(frames, settings.augment, settings.features, random)
            items.append(augment.mask_time(frames, settings.augment, random))
        lengths = [output_frames(len(item), settings.model.subsampling) for item in items]
        shape = len(items), max(lengths), len(self.model.network.prior)
        labels = LabelBatch.of(sum(spellings, []), lengths, list(map(len, spellings)), shape, BLANK)  # noqa: RUF017
        kinds = torch.tensor(list(map(spellings.index, spellings)))
        return Batch(padded(items, exact=not self.by_length), _Targets(labels, kinds))

    def _ctc(self, logits: Tensor, batch: Batch) -> Tensor:
        labels = batch.targets.labels
        return batch_loss(logits, labels, self.settings.train.triton).sum() / labels.sizes.sum()

    def run_kernel(self, logits: Tensor, batch: Batch, triton: bool) -> tuple[Tensor, Tensor | None]:
        return backend.standard(logits, batch.targets.labels, True, torch.ones(len(logits)), triton)


class RecognizerObjective(_StandardObjective):
    def loss(self, forward: Forward, batch: Batch, done: float) -> Tensor:
        return self._ctc(forward(batch.frames, batch.targets.labels.frames)[0], batch)

    def validate(self, model: Model) -> dict[str, float]:
        pairs = [(model.labels(one.tokens), greedy_decode(model.log_probs(one.frames))[0]) for one in self.validation]
        if not pairs:
            return {}
        words = metrics.edit_counts((split_words(truth), split_words(heard)) for truth, heard in pairs)
        return {"validation_cer": metrics.edit_counts(pairs)["rate"], "validation_wer": words["rate"]}


class WordsObjective(_StandardObjective):
    by_length = False

    def _retimed(self, frames: Frames, labels: list[int], random: np.random.Generator) -> Frames:
        return augment.change_rhythm(frames, self.settings.augment, random)

    def batch(self, indices: Numbers, random: np.random.Generator) -> Batch:
        """Every word comes twice, changed differently, so that even one heard once has a partner."""
        return super().batch(np.repeat(indices, 2), random)

    def loss(self, forward: Forward, batch: Batch, done: float) -> Tensor:
        """CTC, and a supervised contrastive term (Khosla et al., 2020) that draws vectors of one word together."""
        logits, vectors = forward(batch.frames, None)
        itself = torch.eye(len(vectors), dtype=torch.bool, device=vectors.device)
        same = (batch.targets.kinds[:, None] == batch.targets.kinds) & ~itself
        shares = (vectors @ vectors.T / _TEMPERATURE).masked_fill(itself, -1e4).log_softmax(dim=1)
        contrast = -((shares * same).sum(dim=1) / same.sum(dim=1)).mean()
        return self._ctc(logits, batch) + self.settings.train.contrast * contrast

    def validate(self, model: Model) -> dict[str, float]:
        examples = list(itertools.islice(self.validation, _VALIDATION_WORDS))
        if not examples:
            return {}
        logits, vectors = model.encode_segments(np.stack([example.frames for example in examples]))
        pairs = list(zip((model.labels(one.tokens) for one in examples), greedy_decode(logits, batch_first=True)))
        words, speakers = [str(truth) for truth, _ in pairs], [example.speaker for example in examples]
        precision = metrics.average_precision(vectors, words, speakers if len(set(speakers)) > 1 else None)
        return {
            "validation_cer": metrics.edit_counts(pairs)["rate"],
            "validation_word_accuracy": round(100 * sum(truth == heard for truth, heard in pairs) / len(pairs), 2),
        } | ({} if precision is None else {"validation_average_precision": round(precision, 4)})
