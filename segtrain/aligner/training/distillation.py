"""Trains a wide network, which hears half a second, on the alignments of a teacher.

A wide network tells sounds apart far better than a narrow one, above all in noise. But on its own alignments its edges
would drift. So a fixed teacher aligns the clean frames, and the wide network learns that from augmented ones. The
teacher of a new network is a narrow one. That of a network to adapt is its earlier self.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.scoring.gaussians import Gaussians, sufficient_statistics
from segtrain.aligner.timing import Aligner
from segtrain.aligner.training import pacing
from segtrain.aligner.training.objective import GAUSSIANS, AlignerBatch, AlignerObjective
from segtrain.aligner.training.second_pass import fit_context_gaussians
from segtrain.base.arrays import Integers
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.training.examples import Examples, padded
from segtrain.training.objective import Forward

_GAUSSIAN_PRIOR = "gaussian prior"  # In checkpoints.


@dataclass
class _PacedBatch(AlignerBatch):
    places: Tensor
    """[batch, time]: for each frame that the network hears, its place among the clean frames."""
    lengths: Tensor


class Distillation(AlignerObjective):
    """The teacher has the model's classes, and takes the first columns of its frames."""

    def __init__(
        self,
        model: AlignerModel,
        teacher: AlignerModel,
        examples: Examples,
        group: ProcessGroup,
        progress: Progress,
        parameters: Parameters,
    ) -> None:
        super().__init__(model, examples, group, progress, parameters)
        self._teacher = teacher.with_network(copy.deepcopy(teacher.network))

    def plan_adaptation(self) -> None:
        """Takes as many epochs as the amount of speech calls for, down to none, unless the user has named a number."""
        parameters = self._parameters.distillation
        self._gaussian_rounds = parameters.gaussian_rounds
        if self.settings.train.settled_ms is None:
            return
        planned = max(parameters.fewest_planned_epochs, math.ceil(parameters.planned_seconds / self._speech_seconds))
        self.limit_epochs(planned if self._speech_seconds >= parameters.least_seconds else 0)

    def begin(self) -> None:
        """In adapting, Gaussians of the corpus's own sounds help the teacher."""
        if self._gaussian_rounds > 1 and self.settings.train.epochs:
            sample = self._sample(self._parameters.contexts.sample_seconds)
            fitted = fit_context_gaussians(Aligner(self.model, self._parameters), sample, self._gaussian_rounds)
            self.state[GAUSSIANS], self.state[_GAUSSIAN_PRIOR] = (
                one.to(self.model.device) for one in fitted.of_classes
            )

    def batch(self, indices: Integers, random: np.random.Generator) -> AlignerBatch:
        """Also changes each utterance's pace, which the teacher's targets can follow."""
        front_end = self.model.front_end
        examples = [self.examples[index] for index in indices]
        all_places = pacing.random_places(
            [one.frames for one in examples], front_end, self._parameters.distillation.pacing, random
        )
        paced = [pacing.frames_at(places, one.frames, front_end) for places, one in zip(all_places, examples)]
        whole = self._batch_of(indices, examples, [self._augmented(frames, random) for frames in paced])
        places = padded([one[:, None].astype(np.float32) for one in all_places]).squeeze(2)
        return _PacedBatch(whole.frames, whole.clean, whole.is_corrected, places, torch.tensor(list(map(len, paced))))

    def loss(self, forward: Forward, batch: AlignerBatch, share_done: float) -> Tensor:
        assert isinstance(batch, _PacedBatch)
        logits, _ = forward(batch.frames, None)
        log_probs = logits.float().log_softmax(dim=2)
        with torch.no_grad():
            clean_targets = self._teachers_targets(batch)
            items, time = (torch.arange(size, device=logits.device) for size in batch.places.shape)
            earlier, later = (
                clean_targets[items[:, None], one.long()] for one in (batch.places.floor(), batch.places.ceil())
            )
            targets = earlier.lerp(later, batch.places.frac()[..., None]) * (time < batch.lengths[:, None])[..., None]
            self._update_prior(log_probs, batch.lengths)
        return -(targets * log_probs).sum() / batch.lengths.sum()

    def _teachers_targets(self, batch: AlignerBatch) -> Tensor:
        frames = batch.clean.frames
        network = self._teacher.network.to(frames.device)
        logits, _ = network(frames[..., : self._teacher.front_end.size])
        llrs = logits.log_softmax(dim=2) - network.prior.log()
        mixed = llrs
        if GAUSSIANS in self.state:
            contexts = self._parameters.contexts
            statistics = contexts.temperature * sufficient_statistics(frames, self.model.front_end)
            mixed = llrs.lerp(
                Gaussians(self.state[GAUSSIANS], self.state[_GAUSSIAN_PRIOR]).llrs(statistics), contexts.gaussian_share
            )
        scores = self._emissions(mixed, self._teacher.settings.aligner.scale)
        scores.silence_share.masked_fill_(
            self.model.front_end.energy(frames) < self._parameters.distillation.quiet_level, 1
        )
        return self._trusted(batch.clean.targets(scores, self.settings.train.triton), llrs, batch)
