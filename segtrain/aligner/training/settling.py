"""Tells when training can stop, by following the word edges of a fixed sample from epoch to epoch."""

import math

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters, SettlingParameters
from segtrain.aligner.scoring.scores import emissions
from segtrain.aligner.training.targets import HmmBatch, training_hmm
from segtrain.training.examples import Examples


class WatchedEdges:
    """The sample, in batches that serve every epoch."""

    def __init__(self, model: AlignerModel, sample: Examples, parameters: Parameters) -> None:
        self._pause = parameters.scores.training_pause
        self._batches = []
        by_length = np.argsort(sample.frame_counts, kind="stable")
        for indices in np.array_split(by_length, math.ceil(len(sample) / parameters.flat_start.batch_utterances)):
            members = list(sample.subset(indices))
            hmms = [training_hmm(model, example, parameters, variants=False) for example in members]
            batch = HmmBatch.of([example.frames for example in members], [hmm.graph for hmm in hmms])
            self._batches.append((batch, [np.flatnonzero(np.diff(hmm.is_gap)) for hmm in hmms]))

    def milliseconds(self, model: AlignerModel) -> Tensor:
        """The expected time of each word's start and end."""
        edges = []
        for batch, states_before_edges in self._batches:
            with torch.no_grad():
                logits, _ = model.network(batch.frames.to(model.device))
                llrs = logits.log_softmax(dim=2).cpu() - torch.from_numpy(model.log_prior())
            scores = emissions(llrs, model.settings.aligner.scale, self._pause).scores
            for own, length, graph, states in zip(scores, batch.lengths.tolist(), batch.graphs, states_before_edges):
                posteriors = forward_backward(own[:length].numpy(), graph)
                if posteriors is None:
                    posteriors = np.zeros((length, len(graph.classes)), np.float32)
                # The states are in the order of time, so the frames that they hold add up to when each is left.
                edges.append(posteriors.sum(axis=0).cumsum()[states])
        return torch.from_numpy(np.concatenate(edges)) * (1000 * model.clock.frame_seconds)


def movement(earlier: Tensor, later: Tensor, parameters: SettlingParameters) -> float:
    """How far the edges moved on average. One that jumps elsewhere counts no more than one that has clearly moved."""
    return round(float((later - earlier).abs().clamp(max=parameters.longest_move_ms).mean()), 2)


def planned_epochs(corpus_seconds: float, parameters: SettlingParameters) -> int:
    return max(parameters.fewest_planned_epochs, math.ceil(parameters.planned_seconds / corpus_seconds))
