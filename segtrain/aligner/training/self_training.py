"""Trains a narrow network, which hears about 100 ms, on its own alignments.

The Gaussians of the flat start give the targets at first, and later the network's own scores do. Then the gradient is
that of the CTC loss over the transcript's HMM. With a pretrained encoder, the Gaussians stay.
"""

import functools

import torch
from torch import Tensor

from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.scoring.gaussians import Gaussians, sufficient_statistics
from segtrain.aligner.timing import Aligner
from segtrain.aligner.training import settling
from segtrain.aligner.training.flat_start import flat_start, last_scale
from segtrain.aligner.training.objective import GAUSSIANS, AlignerBatch, AlignerObjective
from segtrain.aligner.training.second_pass import fit_context_gaussians
from segtrain.aligner.training.settling import WatchedEdges
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.statistics import EpochFigures
from segtrain.training.examples import Examples
from segtrain.training.objective import Forward

_WATCHED_EDGES = "edges"  # In checkpoints.
_MOVED = "moved_ms"  # Among an epoch's figures.


class SelfTraining(AlignerObjective):
    """phases.py changes the two attributes as each training needs."""

    needs_flat_start = True
    flat_start_result: Gaussians[Tensor] | None = None
    """Where tying the states has taken a flat start already."""

    def __init__(
        self, model: AlignerModel, examples: Examples, group: ProcessGroup, progress: Progress, parameters: Parameters
    ) -> None:
        super().__init__(model, examples, group, progress, parameters)
        if self.settings.train.settled_ms is None:
            return
        self.limit_epochs(settling.planned_epochs(self._speech_seconds, parameters.settling))
        small = parameters.small_corpus
        # The defaults with a pretrained encoder are gentle already.
        if self._speech_seconds < small.below_seconds and not self._keeps_its_targets:
            self.change_training(learning_rate=self.settings.train.learning_rate * small.learning_rate_share)
            model.network.dropout.p = max(self.settings.model.dropout, small.least_dropout)

    def begin(self) -> None:
        """Makes the Gaussians that give the first targets, unless a model to adapt can give its own."""
        model, parameters = self.model, self._parameters
        if self.needs_flat_start:
            fitted = self.flat_start_result or flat_start(model, self.examples, self.group, self.progress, parameters)
            model.network.prior.copy_(fitted.prior)
            weights = fitted.weights
        elif self._keeps_its_targets:
            sample = self._sample(parameters.flat_start.sample_seconds)
            weights = torch.from_numpy(fit_context_gaussians(Aligner(model, parameters), sample).of_classes.weights)
        else:
            return
        self.state[GAUSSIANS] = weights.to(model.device)

    @property
    def _keeps_its_targets(self) -> bool:
        """A pretrained encoder's frames know their neighbours so well that a network's own targets would drift."""
        return self.model.front_end.projected_size > 0

    def loss(self, forward: Forward, batch: AlignerBatch, share_done: float) -> Tensor:
        logits, _ = forward(batch.frames, None)
        log_probs = logits.float().log_softmax(dim=2)
        with torch.no_grad():
            if self._follows_gaussians(share_done):
                likelihoods = sufficient_statistics(batch.clean.frames, self.model.front_end) @ self.state[GAUSSIANS]
                scale = last_scale(self.model.front_end, self._parameters.flat_start)
                targets = batch.clean.targets(self._emissions(likelihoods, scale), self.settings.train.triton)
            else:
                llrs = log_probs - self.model.network.prior.log()
                scores = self._emissions(llrs, self.settings.aligner.scale)
                targets = self._trusted(batch.clean.targets(scores, self.settings.train.triton), llrs, batch)
                self._update_prior(log_probs, batch.clean.lengths)
        return -(targets * log_probs).sum() / batch.clean.lengths.sum()

    def _follows_gaussians(self, share_done: float) -> bool:
        parameters = self._parameters.training
        share = parameters.gaussian_epochs / self.settings.train.epochs
        share = min(max(share, parameters.least_gaussian_share), parameters.most_gaussian_share)
        return GAUSSIANS in self.state and (share_done < share or self._keeps_its_targets)

    @functools.cached_property
    def _watched(self) -> WatchedEdges:
        return WatchedEdges(self.model, self._sample(self._parameters.settling.sample_seconds), self._parameters)

    def watch(self, model: AlignerModel, share_done: float) -> dict[str, float]:
        """Measures how far the edges have moved. While the Gaussians give the targets, that says nothing."""
        if self.settings.train.settled_ms is None or self._follows_gaussians(share_done):
            return {}
        edges = self._watched.milliseconds(model)
        earlier = self.state.get(_WATCHED_EDGES)
        self.state[_WATCHED_EDGES] = edges
        return {} if earlier is None else {_MOVED: settling.movement(earlier.cpu(), edges, self._parameters.settling)}

    def has_settled(self, history: list[EpochFigures]) -> bool:
        epochs, settled_ms = self._parameters.settling.epochs, self.settings.train.settled_ms
        latest = [figures[_MOVED] for figures in history[-epochs:] if _MOVED in figures]
        return settled_ms is not None and len(latest) == epochs and sum(latest) / epochs < settled_ms
