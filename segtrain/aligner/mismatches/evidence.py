"""What the judge's path says for and against each word's place. confidence.py weighs it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.mismatches.graph import LooseHmm, Role
from segtrain.aligner.parameters import EvidenceParameters
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.base.arrays import Floats, Integers, Mask, Scores
from segtrain.corpus.frame_spans import FrameSpans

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
_WEIGHTS = (1e-5, 1e3)  # The range that a graph allows for an arc.


def word_evidence(
    hmm: LooseHmm, path: Integers, emissions: Scores, scores: AcousticScores, parameters: EvidenceParameters
) -> Floats:
    """[words, EVIDENCE]. The rows of unsaid words mean nothing."""
    spans = hmm.word_spans(path)
    if not spans.is_found.any():
        return np.zeros((len(spans), len(EVIDENCE)))
    frames_in = scores.clock.frames_in
    starts, stops = spans.starts, spans.stops
    is_said = hmm.roles[path] == Role.SAID
    path_scores = emissions[np.arange(len(path)), hmm.graph.classes[path]]
    deficits = (scores.expected_llrs - path_scores) * is_said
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


def _elsewhere(hmm: LooseHmm, spans: FrameSpans, emissions: Scores, acoustic_scale: float, tolerance: int) -> Floats:
    """At a low acoustic scale, the rivals of the best path have their say."""
    graph = replace(hmm.graph, weights=(hmm.graph.weights**acoustic_scale).clip(*_WEIGHTS))
    # Gaps and words take turns, so edge e lies between the groups e and e + 1.
    group_count = 2 * len(spans) + 1
    posteriors = forward_backward(acoustic_scale * emissions, graph, 2 * hmm.word + ~hmm.is_gap, group_count)
    if posteriors is None:
        posteriors = np.zeros((len(emissions), group_count), np.float32)
    # One row more at each end, for the time before the audio and the time after it.
    still_before = np.zeros((len(posteriors) + 2, group_count), np.float32)
    still_before[0] = 1
    posteriors.cumsum(axis=1, out=still_before[1:-1])
    edges, numbers = spans.edges, np.arange(2 * len(spans))
    earlier, later = ((edges + shift).clip(0, len(still_before) - 1) for shift in (-tolerance, tolerance + 1))
    is_near = still_before[earlier, numbers] - still_before[later, numbers]
    return np.asarray(np.log((1 - is_near).clip(min=_LEAST_PROBABILITY)).reshape(-1, 2).sum(axis=1))


def _means(values: NDArray[np.float32] | Mask, starts: Integers, stops: Integers) -> Floats:
    """Over each range of frames, as far as it lies in the audio."""
    sums = np.zeros(len(values) + 1)
    values.cumsum(dtype=np.float64, out=sums[1:])
    starts, stops = np.minimum(np.maximum([starts, stops], 0), len(values))
    return np.asarray((sums[stops] - sums[starts]) / np.maximum(1, stops - starts))
