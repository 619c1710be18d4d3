"""Fits the Gaussians of the second pass, which scoring/contexts.py describes."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.aligner.decoding import Posteriors
from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.graph import NO_CLASS, PAUSE
from segtrain.aligner.scoring.contexts import ContextGaussians, ContextIndex, common_contexts
from segtrain.aligner.scoring.gaussians import Gaussians, sufficient_statistics
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.aligner.timing import Aligner
from segtrain.aligner.training.estimation import estimate_weights, fitted_gaussians, zero_sums
from segtrain.aligner.training.targets import example_words
from segtrain.base.arrays import Frames, Integers
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.parallel.sharing import shared_map
from segtrain.base.progress import Progress
from segtrain.training.examples import Examples


class _Decoded(NamedTuple):
    """What every round needs of an utterance."""

    scores: AcousticScores
    first_pass: Posteriors
    statistics: Frames


class _StateSums(NamedTuple):
    """The summed statistics of each state of an utterance's HMM, and where they belong."""

    sums: Frames
    classes: NDArray[np.int32]
    states_in_context: Integers
    context_states: Integers

    @classmethod
    def of(cls, decoded: _Decoded, posteriors: NDArray[np.float32], index: ContextIndex) -> Self:
        scores, first_pass, statistics = decoded
        classes = first_pass.hmm.graph.classes
        posteriors[:, classes == PAUSE] *= ~scores.is_speech[:, None]
        return cls(posteriors.T @ statistics, classes, *index.states_in(first_pass.hmm, first_pass.spellings))


def fit_context_gaussians(
    aligner: Aligner, examples: Examples, rounds: int = 1, group: ProcessGroup | None = None
) -> ContextGaussians:
    """The first round fits them to the network's alignment. Each later one fits them to what they find with it."""
    model, parameters = aligner.model, aligner.parameters.contexts
    spellings = (word[0] for example in examples for word in example_words(model.pronouncer, example))
    index = ContextIndex(common_contexts(spellings, model.alphabet, parameters), model.alphabet, model.states_per_unit)

    def first_round(number: int) -> tuple[_StateSums, _Decoded | None] | None:
        example = examples[number]
        scores = model.scores(example.frames, aligner.parameters.scores)
        first_pass = aligner.first_pass(scores, example_words(model.pronouncer, example), example.corrected)
        if first_pass is None:
            return None
        without_posteriors = replace(first_pass, probabilities=np.empty((0, 0), np.float32))  # They are large.
        decoded = _Decoded(scores, without_posteriors, sufficient_statistics(example.frames, model.front_end))
        return _StateSums.of(decoded, first_pass.probabilities, index), decoded if rounds > 1 else None

    sums = _Sums(aligner, index)
    kept = []
    results = shared_map(first_round, len(examples), group or ProcessGroup(), Progress(), "", not model.needs_torch)
    for state_sums, for_later_rounds in filter(None, results):
        sums.add(state_sums)
        if for_later_rounds:
            kept.append(for_later_rounds)

    for _ in range(rounds - 1):
        fitted, sums = sums.gaussians(), _Sums(aligner, index)
        for decoded in kept:
            scores, first_pass, statistics = decoded
            emissions, hmm = fitted.rescore(scores, statistics, first_pass.hmm, first_pass.spellings, parameters)
            probabilities = forward_backward(emissions, hmm.graph)
            if probabilities is not None:
                sums.add(_StateSums.of(decoded, probabilities, index))
    return sums.gaussians()


class _Sums:
    """The summed statistics of each class and of each context's states."""

    def __init__(self, aligner: Aligner, index: ContextIndex) -> None:
        model = aligner.model
        self._index = index
        self._class_count = model.class_count
        self._class_frames = aligner.parameters.contexts.class_frames
        self._parents = torch.from_numpy(model.units.state_classes[[one.unit for one in index.contexts]].ravel())
        self._of_classes = zero_sums(model.units.garbage_class + 1, model.front_end)
        self._of_contexts = zero_sums(len(self._parents), model.front_end)

    def add(self, states: _StateSums) -> None:
        sums = torch.from_numpy(states.sums).double()
        self._of_classes.index_add_(0, torch.from_numpy(states.classes), sums)
        self._of_contexts.index_add_(0, torch.from_numpy(states.context_states), sums[states.states_in_context])

    def gaussians(self) -> ContextGaussians:
        """Each context is drawn towards its class."""
        parents = self._parents
        class_sums = self._of_classes[: self._class_count]
        of_classes = fitted_gaussians(class_sums)
        class_means = class_sums / class_sums[:, :1].clamp(min=1)
        smoothed_sums = self._of_contexts + self._class_frames * class_means[parents]
        # The classes come too, so that there is a mean variance even without any context.
        weights = estimate_weights(torch.cat([smoothed_sums, class_sums]))[:, : len(parents)]
        context_weights = torch.where(parents == NO_CLASS, 0, weights - of_classes.weights[:, parents])
        as_arrays = Gaussians(of_classes.weights.numpy(), of_classes.prior.numpy())
        return ContextGaussians(self._index, as_arrays, context_weights.contiguous().numpy())
