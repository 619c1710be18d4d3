"""Trains a wide network, which hears half a second, on the alignments of a teacher.

A wide network tells sounds apart far better than a narrow one, above all in noise. But on its own alignments its edges
would drift. So a narrow network aligns the clean frames, and the wide one learns that from augmented ones.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.training import pacing
from segtrain.aligner.training.objective import AlignerBatch, AlignerObjective
from segtrain.aligner.training.targets import HmmBatch
from segtrain.base.arrays import Integers
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.training.examples import Examples, padded
from segtrain.training.objective import Forward


@dataclass
class _PacedBatch(AlignerBatch):
    places: Tensor
    """[batch, time]: for each frame that the network hears, its place among the clean frames."""
    lengths: Tensor


class Distillation(AlignerObjective):
    """The teacher has the model's classes and its front end."""

    may_skip_padding = True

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
        self._teacher = teacher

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
        logits, _ = forward(batch.frames, batch.lengths)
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

    def check_kernel(self, batch: AlignerBatch) -> None:
        """The graphs belong to the clean frames, whose pace is unchanged."""
        super().check_kernel(replace(batch, frames=batch.clean.frames))

    def _teachers_targets(self, batch: AlignerBatch) -> Tensor:
        frames = batch.clean.frames
        llrs = self._teachers_llrs(batch.clean)
        scores = self._emissions(self._with_help(llrs, frames), self.settings.aligner.scale)
        is_quiet = self.model.front_end.energy(frames) < self._parameters.distillation.quiet_level
        scores.silence_share.masked_fill_(is_quiet, 1)
        return self._trusted(batch.clean.targets(scores, self.settings.train.triton), llrs, batch)

    def _teachers_llrs(self, clean: HmmBatch) -> Tensor:
        teacher = self._teacher
        if teacher.is_frozen and clean.frames.device.type == "cpu":
            utterances = zip(clean.frames.numpy(), clean.lengths.tolist())
            return padded([teacher.log_probs(frames[:length]) - teacher.log_prior() for frames, length in utterances])
        network = teacher.network.to(clean.frames.device)
        logits, _ = (self.network if teacher is self.model else network)(clean.frames, clean.lengths)
        return logits.log_softmax(dim=2) - network.prior.log()

    def _with_help(self, llrs: Tensor, frames: Tensor) -> Tensor:
        """A subclass may mix other scores of the frames into the teacher's."""
        return llrs
