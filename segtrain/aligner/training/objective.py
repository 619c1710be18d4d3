"""Trains the hybrid network: a cross-entropy on each frame, against the HMM's posteriors as soft targets.

The Gaussians of the flat start give those posteriors at first, and later the network's own scores do. Then the
gradient is that of the CTC loss over the transcript's HMM. With a pretrained encoder, the Gaussians stay.
"""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner import builtin
from segtrain.aligner.graph import FIRST_UNIT_CLASS, NO_CLASS, PAUSE
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters
from segtrain.aligner.scoring import gaussians
from segtrain.aligner.scoring.contexts import ContextGaussians, ContextIndex, common_contexts
from segtrain.aligner.scoring.gaussians import Gaussians, sufficient_statistics
from segtrain.aligner.scoring.scores import Emissions, emissions
from segtrain.aligner.text import words_of
from segtrain.aligner.timing import Aligner
from segtrain.aligner.training import settling
from segtrain.aligner.training.flat_start import flat_start, last_scale
from segtrain.aligner.training.settling import WatchedEdges
from segtrain.aligner.training.targets import HmmBatch, training_hmm
from segtrain.base.arrays import Integers
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.statistics import EpochFigures
from segtrain.ctc import backend
from segtrain.ctc.graph import Graph
from segtrain.training import augmentation
from segtrain.training.examples import Example, Examples, padded
from segtrain.training.objective import Batch, CtcObjective, Forward

# The names under which checkpoints hold the objective's state.
_GAUSSIANS = "gaussians"
_RUNNING_LLR = "fit"
_WATCHED_EDGES = "edges"

_MOVED = "moved_ms"  # Among an epoch's figures.
_MOST_KEPT_STATES = 400_000  # Of the graphs that serve every epoch: about two hours of speech, in 30 MB.
_LEAST_PRIOR = 1e-8


@dataclass
class AlignerBatch(Batch):
    clean: HmmBatch
    is_corrected: Tensor


class AlignerObjective(CtcObjective[AlignerModel, AlignerBatch]):
    """One training of the network. phases.py changes the first four attributes as each training needs."""

    needs_flat_start = True
    flat_start_result: Gaussians | None = None
    """Where tying the states has taken a flat start already."""
    may_start_from_builtin = False
    """Whether the built-in model initialises it if the corpus is small."""
    is_final = False
    """Whether its model times the words, and not only cuts long recordings."""
    logit_copies = 6

    def __init__(
        self, model: AlignerModel, examples: Examples, group: ProcessGroup, progress: Progress, parameters: Parameters
    ) -> None:
        super().__init__(model, examples, group, progress)
        self._parameters = parameters
        self._graphs: dict[int, Graph] = {}
        self._kept_states = 0
        if self.settings.train.settled_ms is None:
            return
        seconds = examples.frame_counts.sum() * model.clock.frame_seconds
        self.limit_epochs(settling.planned_epochs(seconds, parameters.settling))
        # A very small corpus is soon memorised. The defaults with a pretrained encoder are gentle already.
        small = parameters.small_corpus
        if seconds < small.below_seconds and not self._keeps_its_targets:
            self.change_training(learning_rate=self.settings.train.learning_rate * small.learning_rate_share)
            model.network.dropout.p = max(self.settings.model.dropout, small.least_dropout)

    def begin(self) -> None:
        """Makes the Gaussians that give the first targets, unless a model to adapt can give its own."""
        model, parameters = self.model, self._parameters
        from_builtin = self.may_start_from_builtin and not self._has_speech(parameters.small_corpus.below_seconds)
        if from_builtin:
            builtin.copy_hidden_layers(model)
        if self.needs_flat_start:
            fitted = self.flat_start_result or flat_start(
                model, self.examples, self.group, self.progress, parameters, from_builtin
            )
            model.network.prior.copy_(fitted.prior)
        elif self._keeps_its_targets:
            sample = self._sample(parameters.flat_start.sample_seconds)
            fitted = fit_context_gaussians(Aligner(model, parameters), sample).of_classes
        else:
            return
        self.state[_GAUSSIANS] = fitted.weights.to(model.device)

    def _has_speech(self, seconds: float) -> bool:
        return self.examples.frame_counts.sum() >= self.model.clock.frames_in(seconds)

    @property
    def _keeps_its_targets(self) -> bool:
        """A pretrained encoder's frames know their neighbours so well that a network's own targets would drift."""
        return self.model.front_end.projected_size > 0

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
        augmented = []
        for example in examples:
            frames = augmentation.change_spectrum(example.frames, self.settings.augment, self.model.front_end, random)
            augmented.append(augmentation.mask_time(frames, self.settings.augment, random))
        graphs = list(map(self._graph, indices.tolist(), examples))
        clean = HmmBatch.of([example.frames for example in examples], graphs)
        is_corrected = torch.tensor([bool(one.corrected and one.corrected.is_found.all()) for one in examples])
        return AlignerBatch(padded(augmented), clean, is_corrected)

    def loss(self, forward: Forward, batch: AlignerBatch, share_done: float) -> Tensor:
        logits, _ = forward(batch.frames, None)
        log_probs = logits.float().log_softmax(dim=2)
        with torch.no_grad():
            if self._follows_gaussians(share_done):
                likelihoods = sufficient_statistics(batch.clean.frames, self.model.front_end) @ self.state[_GAUSSIANS]
                scale = last_scale(self.model.front_end, self._parameters.flat_start)
                targets = batch.clean.targets(self._emissions(likelihoods, scale), self.settings.train.triton)
            else:
                targets = self._network_targets(log_probs, batch)
                self._update_prior(log_probs, batch.clean.lengths)
        return -(targets * log_probs).sum() / batch.clean.lengths.sum()

    def _follows_gaussians(self, share_done: float) -> bool:
        parameters = self._parameters.training
        share = parameters.gaussian_epochs / self.settings.train.epochs
        share = min(max(share, parameters.least_gaussian_share), parameters.most_gaussian_share)
        return _GAUSSIANS in self.state and (share_done < share or self._keeps_its_targets)

    def _emissions(self, llrs: Tensor, acoustic_scale: float) -> Emissions:
        return emissions(llrs, acoustic_scale, self._parameters.scores.training_pause)

    def _network_targets(self, log_probs: Tensor, batch: AlignerBatch) -> Tensor:
        """An utterance that matches its transcript far worse than the others lately did gets no targets."""
        llrs = log_probs - self.model.network.prior.log()
        targets = batch.clean.targets(self._emissions(llrs, self.settings.aligner.scale), self.settings.train.triton)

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

    def run_kernel(self, logits: Tensor, batch: AlignerBatch, triton: bool) -> tuple[Tensor, Tensor]:
        scores = self._emissions(logits.log_softmax(dim=2), self.settings.aligner.scale).scores
        return backend.posteriors(scores, batch.clean.lengths, batch.clean.graphs, triton=triton)

    def finish(self) -> None:
        """Measures the model's typical LLR, and fits the Gaussians of the second pass."""
        model, parameters = self.model, self._parameters
        aligner = Aligner(model, parameters)
        mean_llrs = []
        for example in self._sample(parameters.training.calibration_seconds):
            timing = aligner.time_utterance(example.frames, words_of(model.pronouncer, example.tokens), corrected=None)
            mean_llrs.append(timing.mean_llr if timing else 0.0)
        model.typical_llr = max(parameters.training.least_typical_llr, float(np.median(mean_llrs)))
        if self.is_final and self._has_speech(parameters.contexts.least_seconds):
            model.context_gaussians = fit_context_gaussians(aligner, self._sample(parameters.contexts.sample_seconds))


def fit_context_gaussians(aligner: Aligner, examples: Examples) -> ContextGaussians:
    """Fits the second pass's Gaussians to the first pass. Each context is drawn towards its class, fitted too."""
    model, parameters = aligner.model, aligner.parameters.contexts
    spellings = (word[0] for example in examples for word in words_of(model.pronouncer, example.tokens))
    index = ContextIndex(common_contexts(spellings, model.alphabet, parameters), model.alphabet, model.states_per_unit)
    parents = torch.from_numpy(model.units.state_classes[[context.unit for context in index.contexts]].ravel())

    class_sums = gaussians.zero_sums(model.units.garbage_class + 1, model.front_end)
    context_sums = gaussians.zero_sums(len(parents), model.front_end)
    for example in examples:
        words = words_of(model.pronouncer, example.tokens)
        scores, posteriors = aligner.first_pass(example.frames, words, example.corrected)
        if posteriors is None:
            continue
        classes = torch.from_numpy(posteriors.hmm.graph.classes)
        probabilities = torch.from_numpy(posteriors.probabilities)
        probabilities[:, classes == PAUSE] *= ~scores.is_speech[:, None]
        statistics = sufficient_statistics(torch.tensor(example.frames), model.front_end)
        state_sums = (probabilities.T @ statistics).double()
        class_sums.index_add_(0, classes, state_sums)
        states, context_states = index.states_in(posteriors.hmm, posteriors.spellings)
        context_sums.index_add_(0, torch.from_numpy(context_states), state_sums[states])

    class_sums = class_sums[: model.class_count]
    of_classes = Gaussians.of(class_sums)
    class_means = class_sums / class_sums[:, :1].clamp(min=1)
    smoothed_sums = context_sums + parameters.class_frames * class_means[parents]
    # The classes come too, so that there is a mean variance even without any context.
    weights = gaussians.estimate_weights(torch.cat([smoothed_sums, class_sums]))[:, : len(parents)]
    context_weights = torch.where(parents == NO_CLASS, 0, weights - of_classes.weights[:, parents])
    return ContextGaussians(index, of_classes, context_weights.contiguous())
