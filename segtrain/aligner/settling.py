"""Whether training still moves the word edges. It follows those of a fixed sample from epoch to epoch."""

import math

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner import hmm, scores
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import FlatStart, Settling
from segtrain.base.statistics import EpochFigures
from segtrain.ctc import cpu_graph
from segtrain.ctc.graph import GraphBatch
from segtrain.training.examples import Examples, padded

MOVEMENT = "moved_ms"
"""Its name among an epoch's figures."""


class WatchedEdges:
    def __init__(self, model: AlignerModel, sample: Examples) -> None:
        by_length = np.argsort(sample.frame_counts, kind="stable")
        batch_count = math.ceil(len(sample) / FlatStart.BATCH_UTTERANCES)
        self._batches = [_Batch(model, sample.subset(indices)) for indices in np.array_split(by_length, batch_count)]

    def milliseconds(self, model: AlignerModel) -> Tensor:
        """The expected time of each word's start and end."""
        frames = torch.cat([batch.edge_frames(model) for batch in self._batches])
        return frames * (1000 * model.clock.frame_seconds)


class _Batch:
    def __init__(self, model: AlignerModel, examples: Examples) -> None:
        members = list(examples)
        self._hmms = [hmm.flat_start_hmm(model, example.tokens, example.corrected) for example in members]
        self._graphs = GraphBatch.of([one.graph for one in self._hmms])
        self._frames = padded([example.frames for example in members])
        self._lengths = torch.from_numpy(examples.frame_counts)

    def edge_frames(self, model: AlignerModel) -> Tensor:
        with torch.no_grad():
            logits, _ = model.network(self._frames.to(model.device))
            llrs = logits.log_softmax(dim=2).cpu() - model.log_prior()
        emissions = scores.emissions(llrs, model.settings.aligner.scale)
        _, posteriors = cpu_graph.forward_backward(emissions.scores, self._lengths, self._graphs, by_state=True)
        # The states are in the order of time, so the frames that they hold add up to when each is left.
        state_ends = posteriors.sum(dim=1).cumsum(dim=1)
        edges = [ends[np.flatnonzero(np.diff(one.is_gap))] for ends, one in zip(state_ends, self._hmms)]
        return torch.cat(edges)


def movement(earlier: Tensor, later: Tensor) -> float:
    """The mean, in which a word that jumps elsewhere counts no more than one that has clearly moved."""
    return round(float((later - earlier).abs().clamp(max=Settling.LONGEST_MOVE_MS).mean()), 2)


def has_settled(history: list[EpochFigures], settled_ms: float | None) -> bool:
    latest = [figures.get(MOVEMENT, math.inf) for figures in history[-Settling.EPOCHS :]]
    return settled_ms is not None and len(latest) == Settling.EPOCHS and sum(latest) / len(latest) < settled_ms


def planned_epochs(corpus_seconds: float) -> int:
    return max(Settling.FEWEST_PLANNED_EPOCHS, math.ceil(Settling.PLANNED_SECONDS / corpus_seconds))
