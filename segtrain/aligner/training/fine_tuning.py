"""Adapts a trained wide network, such as the built-in model's, to a corpus, as far as the amount of speech allows.

The network is its own teacher, for too few epochs to drift. It has never heard a pretrained encoder's columns, so with
one, Gaussians of the corpus's sounds bring those into its targets.

Where it already aligns a corpus well, its targets would hardly change. Then it learns briefly, from its first scores.
"""

import copy
import math

import torch
from torch import Tensor

from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.remembering import remembered
from segtrain.aligner.scoring.gaussians import Gaussians, sufficient_statistics
from segtrain.aligner.timing import Aligner
from segtrain.aligner.training.distillation import Distillation
from segtrain.aligner.training.objective import GAUSSIANS
from segtrain.aligner.training.second_pass import fit_context_gaussians
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.training.examples import Examples

_GAUSSIAN_PRIOR = "gaussian prior"  # In checkpoints.


class FineTuning(Distillation):
    """With too little speech it takes no step, and the model times words just as it did."""

    def __init__(
        self,
        model: AlignerModel,
        examples: Examples,
        group: ProcessGroup,
        progress: Progress,
        parameters: Parameters,
        is_easy: bool,
    ) -> None:
        """A corpus `is_easy` if the model hears it clearly, and its text is verbatim and has no corrected times."""
        super().__init__(model, model, examples, group, progress, parameters)
        plan = parameters.fine_tuning
        if self.settings.train.settled_ms is None:
            return
        if self._speech_seconds < plan.least_seconds:
            self.limit_epochs(0)
        elif is_easy and not model.front_end.projected_size:
            self.limit_epochs(math.ceil(plan.easy_planned_seconds / self._speech_seconds))
            self.change_training(learning_rate=plan.easy_learning_rate_factor * self.settings.train.learning_rate)
            untrained = copy.copy(model)
            untrained.freeze()
            self._teacher = remembered(untrained)
        else:
            self.limit_epochs(max(plan.fewest_epochs, math.ceil(plan.planned_seconds / self._speech_seconds)))

    def begin(self) -> None:
        rounds = self._parameters.fine_tuning.gaussian_rounds
        if self.settings.train.epochs and self.model.front_end.projected_size:
            sample = self._sample(self._parameters.contexts.sample_seconds)
            fitted = fit_context_gaussians(Aligner(self.model, self._parameters), sample, rounds)
            weights, prior = map(torch.from_numpy, (fitted.of_classes.weights, fitted.of_classes.prior))
            self.state |= {GAUSSIANS: weights.to(self.model.device), _GAUSSIAN_PRIOR: prior.to(self.model.device)}

    def _with_help(self, llrs: Tensor, frames: Tensor) -> Tensor:
        if GAUSSIANS not in self.state:
            return llrs
        parameters = self._parameters.contexts
        statistics = parameters.temperature * sufficient_statistics(frames, self.model.front_end)
        gaussians = Gaussians(self.state[GAUSSIANS], self.state[_GAUSSIAN_PRIOR])
        return llrs.lerp(gaussians.llrs(statistics), parameters.gaussian_share)

    def finish(self) -> None:
        """An adapted model keeps the spelling that it was trained with."""
        if self.settings.train.epochs:
            self.model.settings = self.model.settings.with_values({"aligner.learn_spelling": False})
            self.model.is_judged_by_builtin = True
            super().finish()
        else:
            self._freeze()
