"""What the judge's path says for and against each word's place. confidence.py weighs it."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.aligner.mismatches.graph import LooseHmm, Role
from segtrain.aligner.parameters import EvidenceParameters
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.base.arrays import Floats, Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.ctc import cpu_graph
from segtrain.ctc.graph import GraphBatch

EVIDENCE = ("elsewhere", "llr", "deficit", "edge_deficit", "gaps", "length")
"""Of each word:

- elsewhere: the log posteriors that its start lies elsewhere and that its end does, summed.
- llr: its mean score.
- deficit: by how much that is below what the network expects there.
- edge_deficit: the same for its first or its last frames, whichever is more.
- gaps: the share of the time just before it and just after it that no word holds.
- length: the log of its number of frames.
"""

_LEAST_PROBABILITY = 1e-4
_KERNELS_WEIGHTS = (1e-5, 1e3)  # The range that they allow for an arc.


def word_evidence(
    hmm: LooseHmm, path: Integers, emissions: Tensor, scores: AcousticScores, parameters: EvidenceParameters
) -> Floats:
    """[words, EVIDENCE]. The rows of unsaid words mean nothing."""
    spans = hmm.word_spans(path)
    if not spans.is_found.any():
        return np.zeros((len(spans), len(EVIDENCE)))
    frames_in = scores.clock.frames_in
    starts, stops = spans.starts, spans.stops
    is_said = hmm.roles[path] == Role.SAID
    path_scores = emissions.numpy()[np.arange(len(path)), hmm.graph.classes[path]]
    deficits = (scores.expected_llrs().numpy() - path_scores) * is_said
    edge, beside = frames_in(parameters.edge_seconds), frames_in(parameters.beside_seconds)
    near = hmm.held_near(spans, frames_in(parameters.slack_seconds))
    columns = [
        _elsewhere(near, spans, emissions, parameters.acoustic_scale, frames_in(parameters.tolerance_seconds)),
        _means(path_scores, starts, stops),
        _means(deficits, starts, stops),
        np.maximum(_means(deficits, starts, starts + edge), _means(deficits, stops - edge, stops)),
        _means(~is_said, starts - beside, starts) + _means(~is_said, stops, stops + beside),
        np.log(spans.lengths.clip(min=1)),
    ]
    return np.column_stack(columns)


def _elsewhere(hmm: LooseHmm, spans: FrameSpans, emissions: Tensor, acoustic_scale: float, tolerance: int) -> Floats:
    """At a low acoustic scale, the rivals of the best path have their say."""
    graphs = GraphBatch.of([replace(hmm.graph, weights=(hmm.graph.weights**acoustic_scale).clip(*_KERNELS_WEIGHTS))])
    # Gaps and words take turns, so edge e lies between the groups e and e + 1.
    groups = torch.zeros_like(graphs.classes)
    groups[0, : len(hmm.word)] = torch.from_numpy(2 * hmm.word + ~hmm.is_gap)
    lengths = torch.tensor([len(emissions)])
    _, (posteriors,) = cpu_graph.forward_backward(acoustic_scale * emissions[None], lengths, graphs, groups=groups)
    # One row more at each end, for the time before the audio and the time after it.
    still_before = np.pad(posteriors.cumsum(dim=1).numpy(), ((1, 1), (0, 0)), constant_values=((1, 0), (0, 0)))
    edges, numbers = spans.edges, np.arange(2 * len(spans))
    earlier, later = ((edges + shift).clip(0, len(still_before) - 1) for shift in (-tolerance, tolerance + 1))
    is_near = still_before[earlier, numbers] - still_before[later, numbers]
    return np.asarray(np.log((1 - is_near).clip(min=_LEAST_PROBABILITY)).reshape(-1, 2).sum(axis=1))


def _means(values: NDArray[np.float32] | Mask, starts: Integers, stops: Integers) -> Floats:
    """Over each range of frames, as far as it lies in the audio."""
    sums = np.r_[0, np.cumsum(values, dtype=np.float64)]
    starts, stops = starts.clip(0, len(values)), stops.clip(0, len(values))
    return np.asarray((sums[stops] - sums[starts]) / np.maximum(1, stops - starts))
