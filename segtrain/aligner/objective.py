"""Trains the hybrid network: a cross-entropy on each frame, against the HMM's posteriors as soft targets.

The Gaussians of the flat start give those posteriors at first, and later the network's own scores do. Then the
gradient is that of the CTC loss over the transcript's HMM. With a pretrained encoder, the Gaussians stay.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner import confidence, head_start, hmm, rescoring, settling, timing
from segtrain.aligner.flat_start import FlatStartResult, Gaussians, flat_start, gaussian_size, last_scale, rising_scales
from segtrain.aligner.model import FIRST_UNIT_CLASS, AlignerModel
from segtrain.aligner.parameters import Contexts, FlatStart, HeadStart, Hybrid, Settling
from segtrain.aligner.posteriors import HmmBatch, class_targets
from segtrain.aligner.scores import emissions
from segtrain.aligner.settling import MOVEMENT, WatchedEdges
from segtrain.base.arrays import Integers
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.base.statistics import EpochFigures
from segtrain.ctc import backend
from segtrain.ctc.graph import Graph, GraphBatch
from segtrain.training import augmentation
from segtrain.training.examples import Example, Examples, padded, split_into_batches
from segtrain.training.objective import Batch, CtcObjective, Forward

# The names under which checkpoints hold the objective's state.
_GAUSSIANS = "gaussians"
_RUNNING_LLR = "fit"
_WATCHED_EDGES = "edges"

_MOST_KEPT_STATES = 400_000  # Of the graphs that serve every epoch: about two hours of speech, in 30 MB.


@dataclass
class AlignerBatch(Batch):
    clean: HmmBatch
    is_corrected: Tensor


class AlignerObjective(CtcObjective[AlignerModel, AlignerBatch]):
    needs_flat_start = True
    flat_start_result: FlatStartResult | None = None
    """Where tying the states has taken a flat start already."""
    has_head_start = False
    is_final = False
    """Whether its model times the words, and not only cuts long recordings."""
    logit_copies = 6

    def __init__(self, model: AlignerModel, examples: Examples, group: ProcessGroup, progress: Progress) -> None:
        super().__init__(model, examples, group, progress)
        self._graphs: dict[int, Graph] = {}
        self._kept_states = 0
        if self.settings.train.settled_ms is not None:
            self._suit_corpus(seconds=examples.frame_counts.sum() * model.clock.frame_seconds)

    def _suit_corpus(self, seconds: float) -> None:
        """A very small corpus is soon memorised. The defaults with a pretrained encoder are gentle already."""
        self.limit_epochs(settling.planned_epochs(seconds))
        if seconds >= HeadStart.BELOW_SECONDS or self._keeps_its_targets:
            return
        self.change_training(learning_rate=self.settings.train.learning_rate * HeadStart.LEARNING_RATE_SHARE)
        self.model.network.dropout.p = max(self.settings.model.dropout, HeadStart.LEAST_DROPOUT)

    def begin(self) -> None:
        if self.has_head_start:
            head_start.copy_hidden_layers(self.model)
        if self.needs_flat_start:
            gaussians, prior = self.flat_start_result or self._flat_start()
            self.model.network.prior.copy_(prior)
        elif self._keeps_its_targets:
            fitted = rescoring.fit_context_gaussians(self.model, self._sample(FlatStart.SECONDS))
            gaussians = Gaussians(fitted.class_weights)
        else:
            return
        self.state[_GAUSSIANS] = gaussians.weights.to(self.model.device)

    @property
    def _keeps_its_targets(self) -> bool:
        """A pretrained encoder's frames know their neighbours so well that a network's own targets would drift."""
        return self.model.front_end.projected_size > 0

    def _sample(self, seconds: float) -> Examples:
        random = np.random.default_rng(self.settings.train.seed)
        return self.examples.sample(self.model.clock.frames_in(seconds), random)

    def _flat_start(self) -> FlatStartResult:
        random = np.random.default_rng(self.settings.train.seed)
        sample = self.examples.sample(self.model.clock.frames_in(FlatStart.SECONDS), random)
        batch_count = math.ceil(len(sample) / FlatStart.BATCH_UTTERANCES)
        all_batches = split_into_batches(sample.frame_counts, batch_count, random)
        own_batches = [sample.subset(indices) for indices in self.group.own_share(all_batches)]
        front_end = self.model.front_end
        batches = [self._flat_start_batch(examples) for examples in own_batches]
        rounds = self.settings.aligner.flat_start_rounds
        if self.has_head_start:
            means = head_start.first_means(self.model, sample)
            scales = rising_scales(front_end, rounds, HeadStart.FIRST_SCALE)
        else:
            means = torch.zeros(self.model.class_count, gaussian_size(front_end))
            scales = rising_scales(front_end, rounds)
        self.progress.start("Flat start", len(scales))
        return flat_start(batches, front_end, means, scales, self.group, self.progress)

    def _flat_start_batch(self, examples: Examples) -> HmmBatch:
        """With only the columns that the Gaussians model, since all rounds keep it in memory."""
        size = gaussian_size(self.model.front_end)
        members = list(examples)
        frames = padded([example.frames[:, :size] for example in members], round_up=False)
        graphs = [hmm.flat_start_hmm(self.model, example.tokens, example.corrected).graph for example in members]
        return HmmBatch(frames, torch.from_numpy(examples.frame_counts), GraphBatch.of(graphs))

    def _graph(self, index: int, example: Example) -> Graph:
        if index in self._graphs:
            return self._graphs[index]
        words = hmm.training_words_of(self.model.pronouncer, example.tokens)
        graph = hmm.training_hmm(self.model, words, example.corrected).graph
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
        clean = HmmBatch(
            frames=padded([example.frames for example in examples]),
            lengths=torch.from_numpy(self.examples.frame_counts[indices]),
            graphs=GraphBatch.of(list(map(self._graph, indices.tolist(), examples))),
        )
        is_corrected = torch.tensor([bool(one.corrected and one.corrected.is_found.all()) for one in examples])
        return AlignerBatch(padded(augmented), clean, is_corrected)

    def loss(self, forward: Forward, batch: AlignerBatch, share_done: float) -> Tensor:
        logits, _ = forward(batch.frames, None)
        log_probs = logits.float().log_softmax(dim=2)
        with torch.no_grad():
            if self._follows_gaussians(share_done):
                targets = self._gaussian_targets(batch)
            else:
                targets = self._network_targets(log_probs, batch)
                self._update_prior(log_probs, batch.clean.lengths)
        return -(targets * log_probs).sum() / batch.clean.lengths.sum()

    def _follows_gaussians(self, share_done: float) -> bool:
        share = Hybrid.GAUSSIAN_EPOCHS / self.settings.train.epochs
        share = min(max(share, Hybrid.LEAST_GAUSSIAN_SHARE), Hybrid.MOST_GAUSSIAN_SHARE)
        return _GAUSSIANS in self.state and (share_done < share or self._keeps_its_targets)

    def _gaussian_targets(self, batch: AlignerBatch) -> Tensor:
        scores = Gaussians(self.state[_GAUSSIANS]).emissions(batch.clean.frames, last_scale(self.model.front_end))
        return class_targets(scores, batch.clean, self.settings.train.triton)

    def _network_targets(self, log_probs: Tensor, batch: AlignerBatch) -> Tensor:
        """An utterance that matches its transcript far worse than the others lately did gets no targets."""
        llrs = log_probs - self.model.network.prior.log()
        targets = class_targets(emissions(llrs, self.settings.aligner.scale), batch.clean, self.settings.train.triton)

        unit_targets = targets[..., FIRST_UNIT_CLASS:]
        summed_llrs = (unit_targets * llrs[..., FIRST_UNIT_CLASS:]).sum(dim=(1, 2))
        mean_llrs = summed_llrs / unit_targets.sum(dim=(1, 2)).clamp(min=1)
        batch_llr = self.group.all_reduce(mean_llrs.mean()) / self.group.world_size
        running_llr = self.state.setdefault(_RUNNING_LLR, batch_llr)
        running_llr.lerp_(batch_llr, 1 - Hybrid.MOMENTUM)

        is_trusted = (mean_llrs > Hybrid.TRUSTED_LLR_SHARE * running_llr) | batch.is_corrected
        return torch.where(is_trusted[:, None, None], targets, 0)

    def _update_prior(self, log_probs: Tensor, lengths: Tensor) -> None:
        _, time, _ = log_probs.shape
        is_real = torch.arange(time, device=lengths.device) < lengths[:, None]
        frame_weights = is_real.flatten().float()  # Selecting the real frames would wait for the device.
        occupancies = self.group.all_reduce(frame_weights @ log_probs.exp().flatten(0, 1))
        batch_prior = (occupancies / occupancies.sum()).clamp(min=Hybrid.LEAST_PRIOR)
        self.model.network.prior.lerp_(batch_prior, 1 - Hybrid.MOMENTUM)

    @functools.cached_property
    def _watched(self) -> WatchedEdges:
        return WatchedEdges(self.model, self._sample(Settling.SECONDS))

    def watch(self, model: AlignerModel, share_done: float) -> dict[str, float]:
        """While the Gaussians give the targets, the edges stand still whatever is left to learn."""
        if self.settings.train.settled_ms is None or self._follows_gaussians(share_done):
            return {}
        edges = self._watched.milliseconds(model)
        earlier = self.state.get(_WATCHED_EDGES)
        self.state[_WATCHED_EDGES] = edges
        return {} if earlier is None else {MOVEMENT: settling.movement(earlier.cpu(), edges)}

    def has_settled(self, history: list[EpochFigures]) -> bool:
        return settling.has_settled(history, self.settings.train.settled_ms)

    def run_kernel(self, logits: Tensor, batch: AlignerBatch, triton: bool) -> tuple[Tensor, Tensor]:
        scores = emissions(logits.log_softmax(dim=2), self.settings.aligner.scale).scores
        return backend.posteriors(scores, batch.clean.lengths, batch.clean.graphs, triton=triton)

    def finish(self) -> None:
        sample = self._sample(Hybrid.CALIBRATION_SECONDS)
        mean_llrs = [timing.mean_llr(self.model, example.frames, example.tokens) for example in sample]
        self.model.typical_llr = confidence.typical_llr(mean_llrs)
        has_enough = self.examples.frame_counts.sum() >= self.model.clock.frames_in(Contexts.LEAST_SECONDS)
        if self.is_final and has_enough:
            self.model.context_gaussians = rescoring.fit_context_gaussians(self.model, self._sample(Contexts.SECONDS))
