"""The second step of word timing: forward-backward, for the posterior of each state or class on each frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.aligner.hmm import Hmm, Word, decoding_hmm
from segtrain.aligner.model import PAUSE, AlignerModel
from segtrain.aligner.scores import Emissions
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.ctc import backend, cpu_graph
from segtrain.ctc.graph import GraphBatch
from segtrain.text.alphabet import Spelling


@dataclass
class HmmBatch:
    """Utterances for training, as they were recorded."""

    frames: Tensor
    lengths: Tensor
    graphs: GraphBatch


@dataclass
class StatePosteriors:
    """Of an HMM that has one variant for each word."""

    hmm: Hmm
    spellings: list[Spelling]
    probabilities: NDArray[np.float32]
    """[time, states]"""
    is_corrected: bool
    """Whether the HMM was held to the user's times for every edge."""


def class_targets(emissions: Emissions, batch: HmmBatch, triton: bool) -> Tensor:
    """[batch, time, classes]: the soft targets for training. Untranscribed speech and unknown units train nothing."""
    _, posteriors = backend.posteriors(emissions.scores, batch.lengths, batch.graphs, triton)
    posteriors[..., PAUSE] *= emissions.silence_share
    return posteriors[..., :-1]  # The last class is the unknown unit.


def state_posteriors(
    model: AlignerModel, scores: Tensor, words: Sequence[Word], corrected: FrameSpans | None
) -> StatePosteriors | None:
    """For each word's likeliest variant. Corrections that leave no path are given up. None if frames are too few."""
    hmm = decoding_hmm(model, words, corrected)
    probabilities = forward_backward(scores, hmm)
    if probabilities is None:
        return state_posteriors(model, scores, words, None) if corrected else None
    is_corrected = bool(corrected and corrected.is_found.all())
    if all(len(word) == 1 for word in words):
        return StatePosteriors(hmm, [spelling for (spelling,) in words], probabilities, is_corrected)

    peaks = probabilities.max(axis=0)
    likeliest = [word[peaks[first_states].argmax()] for word, first_states in zip(words, hmm.first_states)]
    hmm = decoding_hmm(model, [[spelling] for spelling in likeliest], corrected)
    probabilities = forward_backward(scores, hmm)
    if probabilities is None:
        shortest = [[min(word, key=len)] for word in words]
        return state_posteriors(model, scores, shortest, corrected)
    return StatePosteriors(hmm, likeliest, probabilities, is_corrected)


def forward_backward(scores: Tensor, hmm: Hmm) -> NDArray[np.float32] | None:
    """[time, states], or None if there is no path."""
    lengths = torch.tensor([len(scores)])
    total, (padded,) = cpu_graph.forward_backward(scores[None], lengths, GraphBatch.of([hmm.graph]), by_state=True)
    if not total.isfinite():
        return None
    probabilities: NDArray[np.float32] = padded[:, : len(hmm.graph.classes)].numpy()
    return probabilities
