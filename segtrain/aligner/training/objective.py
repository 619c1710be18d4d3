"""What every training of the hybrid network shares: a cross-entropy on each frame, against the HMM's posteriors.

self_training.py and distillation.py differ in whose scores those posteriors come from.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.decoding import mean_llr
from segtrain.aligner.graph import FIRST_UNIT_CLASS
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.remembering import remembered
from segtrain.aligner.scoring.scores import Emissions, emissions
from segtrain.aligner.timing import Aligner
from segtrain.aligner.training.second_pass import fit_context_gaussians
from segtrain.aligner.training.targets import HmmBatch, example_words, training_hmm
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.base.arrays import Frames, Integers
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.sharing import shared_map
from segtrain.base.progress import Progress
from segtrain.ctc.graph import Graph
from segtrain.training import augmentation
from segtrain.training.degradation import degraded
from segtrain.training.examples import Example, Examples, padded
from segtrain.training.objective import Batch, CtcObjective

# The names under which checkpoints hold the objective's state.
GAUSSIANS = "gaussians"
_RUNNING_LLR = "fit"

_MOST_KEPT_STATES = 400_000  # Of the graphs that serve every epoch: about two hours of speech, in 30 MB.
_LEAST_PRIOR = 1e-8


@dataclass
class AlignerBatch(Batch):
    clean: HmmBatch
    is_corrected: Tensor


class AlignerObjective(CtcObjective[AlignerModel, AlignerBatch]):
    """One training of an aligner's network."""

    is_final = False
    """Whether its model times the words, and is not only a teacher."""
    logit_copies = 6

    def __init__(
        self, model: AlignerModel, examples: Examples, group: ProcessGroup, progress: Progress, parameters: Parameters
    ) -> None:
        super().__init__(model, examples, group, progress)
        self._parameters = parameters
        self._graphs: dict[int, Graph] = {}
        self._kept_states = 0
        self._speech_seconds = examples.frame_counts.sum() * model.clock.frame_seconds

    def _sample(self, seconds: float) -> Examples:
        random = np.random.default_rng(self.settings.train.seed)
        return self.examples.sample(self.model.clock.frames_in(seconds), random)

    def _graph(self, index: int, example: Example) -> Graph:
        if index in self._graphs:
            return self._graphs[index]
        graph = training_hmm(self.model, example, self._parameters, variants=True).graph
        if self._kept_states < _MOST_KEPT_STATES:
            self._graphs[index] = graph
            self._kept_states += len(graph.classes)
        return graph

    def batch(self, indices: Integers, random: np.random.Generator) -> AlignerBatch:
        examples = [self.examples[index] for index in indices]
        return self._batch_of(indices, examples, [self._augmented(example.frames, random) for example in examples])

    def _batch_of(self, indices: Integers, examples: Sequence[Example], augmented: Sequence[Frames]) -> AlignerBatch:
        graphs = list(map(self._graph, indices.tolist(), examples))
        clean = HmmBatch.of([example.frames for example in examples], graphs)
        is_corrected = torch.tensor([bool(one.corrected and one.corrected.is_found.all()) for one in examples])
        return AlignerBatch(padded(augmented), clean, is_corrected)

    def _augmented(self, frames: Frames, random: np.random.Generator) -> Frames:
        settings, front_end = self.settings.augment, self.model.front_end
        if settings.degrade and isinstance(front_end, Mfcc) and random.random() < settings.degrade:
            other_talk = self.examples[int(random.integers(len(self.examples)))]
            frames = degraded(frames, other_talk.frames, front_end, random)
        frames = augmentation.change_spectrum(frames, settings, front_end, random)
        return augmentation.mask_time(frames, settings, random)

    def _emissions(self, llrs: Tensor, acoustic_scale: float) -> Emissions[Tensor]:
        return emissions(llrs.detach(), acoustic_scale, self._parameters.scores.training_pause)

    def _trusted(self, targets: Tensor, llrs: Tensor, batch: AlignerBatch) -> Tensor:
        """An utterance that matches its transcript far worse than the others lately did loses its targets."""
        unit_targets = targets[..., FIRST_UNIT_CLASS:]
        summed_llrs = (unit_targets * llrs[..., FIRST_UNIT_CLASS:]).sum(dim=(1, 2))
        mean_llrs = summed_llrs / unit_targets.sum(dim=(1, 2)).clamp(min=1)
        batch_llr = self.group.all_reduce(mean_llrs.mean()) / self.group.world_size
        running_llr = self.state.setdefault(_RUNNING_LLR, batch_llr)
        running_llr.lerp_(batch_llr, 1 - self._parameters.training.momentum)

        is_trusted = (mean_llrs > self._parameters.training.trusted_llr_share * running_llr) | batch.is_corrected
        return torch.where(is_trusted[:, None, None], targets, 0)

    def _update_prior(self, log_probs: Tensor, lengths: Tensor) -> None:
        _, time, _ = log_probs.shape
        is_real = torch.arange(time, device=lengths.device) < lengths[:, None]
        frame_weights = is_real.flatten().float()  # Selecting the real frames would wait for the device.
        occupancies = self.group.all_reduce(frame_weights @ log_probs.exp().flatten(0, 1))
        batch_prior = (occupancies / occupancies.sum()).clamp(min=_LEAST_PRIOR)
        self.model.network.prior.lerp_(batch_prior, 1 - self._parameters.training.momentum)

    def run_kernel(self, logits: Tensor, batch: AlignerBatch, triton: bool) -> tuple[Tensor, Tensor]:
        from segtrain.ctc import backend  # It starts numba, which the CPU does without.

        scores = self._emissions(logits.log_softmax(dim=2), self.settings.aligner.scale).scores
        return backend.posteriors(scores, batch.clean.lengths, batch.clean.tables, triton=triton)

    def _freeze(self) -> None:
        self.model.freeze()
        self.model = remembered(self.model)

    def finish(self) -> None:
        """Measures the model's typical LLR, and fits the Gaussians of the second pass."""
        self._freeze()
        model, parameters = self.model, self._parameters
        aligner = Aligner(model, parameters)
        calibration = self._sample(parameters.training.calibration_seconds)

        def llr_of(number: int) -> float:
            example = calibration[number]
            scores, words = model.scores(example.frames, parameters.scores), example_words(model.pronouncer, example)
            if model.is_wide:
                posteriors = aligner.both_passes(example.frames, scores, words, corrected=None)
            else:
                posteriors = aligner.first_pass(scores, words, corrected=None)
            return mean_llr(posteriors, scores) if posteriors else 0.0

        mean_llrs = list(shared_map(llr_of, len(calibration), self.group, Progress(), "", not model.needs_torch))
        model.typical_llr = max(parameters.training.least_typical_llr, float(np.median(mean_llrs)))
        if self.is_final and self._speech_seconds >= parameters.contexts.least_seconds:
            sample = self._sample(parameters.contexts.sample_seconds)
            model.context_gaussians = fit_context_gaussians(aligner, sample, group=self.group)
