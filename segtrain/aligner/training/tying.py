"""State tying, for a large alphabet: states that sound alike share one of a fixed number of classes.

So the network, its loss and decoding cost what they do for a small alphabet, and a rare letter borrows from the others.
Only this module keeps the states apart, and it sees those of one utterance at a time.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.forward_backward import forward_backward
from segtrain.aligner.graph import FIRST_UNIT_CLASS, NO_CLASS, PAUSE
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters, TyingParameters
from segtrain.aligner.scoring.gaussians import Gaussians, sufficient_statistics
from segtrain.aligner.scoring.scores import Emissions, emissions
from segtrain.aligner.training.estimation import estimate_weights, fitted_gaussians, zero_sums
from segtrain.aligner.training.flat_start import quiet_sums, rising_scales
from segtrain.aligner.training.targets import training_hmm, training_words
from segtrain.base.arrays import Frames, Integers
from segtrain.base.parallel.process_group import ProcessGroup
from segtrain.base.progress import Progress
from segtrain.ctc.graph import Graph
from segtrain.training.examples import Example, Examples

_LEAST_OCCUPANCY = 1e-6  # In frames, so that any state that was heard can begin a cluster.

_Scorer = Callable[[Frames], tuple[Emissions[Tensor], Tensor]]
"""From an utterance's frames to their scores, and to the values [time, size] that each state sums."""


class _Utterance(NamedTuple):
    example: Examples
    """Just the one, which is read when it is needed."""
    graph: Graph


class StateTying:
    """Finds the ties. The classes of `untied`, one for every state, number the states here; its network is not used."""

    def __init__(
        self, untied: AlignerModel, examples: Examples, group: ProcessGroup, progress: Progress, parameters: Parameters
    ) -> None:
        self._parameters = parameters
        self._untied = untied
        self._examples = examples
        self._group = group
        self._progress = progress
        self._random = np.random.default_rng(untied.settings.train.seed)

    def from_flat_start(self) -> tuple[Integers, Gaussians[Tensor]]:
        """The ties [units, states], and each class's Gaussian. Every round of the flat start ties the states anew."""
        front_end, parameters = self._untied.front_end, self._parameters.flat_start
        sample = self._examples.sample(front_end.clock.frames_in(parameters.sample_seconds), self._random)
        utterances = self._own_share(sample)
        scales = rising_scales(self._untied, parameters)
        self._progress.start("Flat start", len(scales))

        # At first, all states share one class. Without statistics, its Gaussian is the standard normal.
        classes = torch.full((self._untied.class_count,), FIRST_UNIT_CLASS)
        classes[PAUSE] = PAUSE
        statistics = zero_sums(FIRST_UNIT_CLASS + 1, front_end)
        for (example,), _ in utterances:
            statistics[PAUSE] += quiet_sums(torch.tensor(example.frames), front_end, parameters)
        self._group.all_reduce(statistics)

        for number, scale in enumerate(scales, 1):
            if number == len(scales):  # The letters that the sample lacks get their classes in the last round.
                utterances += self._own_share(self._with_rare_units(sample))
            scorer = functools.partial(self._gaussian_scores, estimate_weights(statistics), scale)
            state_statistics = self._state_sums(utterances, classes, scorer, statistics.shape[1])
            classes = _clustered(state_statistics, self._random, self._parameters.tying)
            statistics = _pooled(state_statistics, classes)
            self._progress.advance()
        return self._as_ties(classes), fitted_gaussians(statistics)

    def _gaussian_scores(
        self, weights: Tensor, acoustic_scale: float, frames: Frames
    ) -> tuple[Emissions[Tensor], Tensor]:
        statistics = sufficient_statistics(torch.tensor(frames), self._untied.front_end)
        return emissions(statistics @ weights, acoustic_scale, self._parameters.scores.training_pause), statistics

    def from_model(self, initial: AlignerModel) -> Integers:
        """The states of a model to adapt keep their classes. Every other takes the class that scores best on it."""
        known = torch.tensor([PAUSE, *initial.units.state_classes.flat])
        classes = torch.full((self._untied.class_count,), NO_CLASS)
        classes[: len(known)] = known

        def scorer(frames: Frames) -> tuple[Emissions[Tensor], Tensor]:
            scores = initial.scores(frames, self._parameters.scores)
            llrs = torch.from_numpy(scores.llrs)
            return emissions(llrs, scores.acoustic_scale, self._parameters.scores.training_pause), llrs

        is_new = (self._as_ties(classes) == NO_CLASS).any(axis=1)
        utterances = self._own_share(self._covering(self._examples, is_new * self._parameters.tying.hearings))
        summed_llrs = self._state_sums(utterances, classes, scorer, initial.class_count)
        best = FIRST_UNIT_CLASS + summed_llrs[:, FIRST_UNIT_CLASS:].argmax(dim=1)
        is_newly_heard = (classes == NO_CLASS) & summed_llrs.any(dim=1)
        return self._as_ties(torch.where(is_newly_heard, best, classes))

    def _as_ties(self, classes: Tensor) -> Integers:
        return classes[FIRST_UNIT_CLASS:].numpy().reshape(-1, self._untied.states_per_unit)

    def _unit_numbers(self, example: Example) -> Integers:
        words = training_words(self._untied.pronouncer, example, self._parameters)
        numbers = (self._untied.alphabet.number(unit) for usual, *_ in words for unit in usual)
        return np.array([number for number in numbers if number is not None], np.int64)

    def _with_rare_units(self, sample: Examples) -> Examples:
        """Of the examples outside the sample, those that make up for the units that it seldom has."""
        wanted = np.full(len(self._untied.alphabet), self._parameters.tying.hearings)
        for example in sample:
            np.subtract.at(wanted, self._unit_numbers(example), 1)
        others = self._examples.subset(~np.isin(self._examples.numbers, sample.numbers))
        return self._covering(others, wanted)

    def _covering(self, examples: Examples, wanted: Integers) -> Examples:
        """The first examples that hold each unit as often as it is wanted."""
        is_chosen = np.zeros(len(examples), bool)
        for index, example in enumerate(examples):
            numbers = self._unit_numbers(example)
            if (wanted[numbers] > 0).any():
                is_chosen[index] = True
                np.subtract.at(wanted, numbers, 1)
        return examples.subset(is_chosen)

    def _own_share(self, examples: Examples) -> list[_Utterance]:
        own = examples.subset(np.array(self._group.own_share(range(len(examples))), np.int64))
        return [
            _Utterance(
                own.subset(np.array([number])), training_hmm(self._untied, one, self._parameters, variants=False).graph
            )
            for number, one in enumerate(own)
        ]

    def _state_sums(self, utterances: list[_Utterance], classes: Tensor, scorer: _Scorer, size: int) -> Tensor:
        """[states, size]: the scorer's values, weighted by each state's posteriors under the ties in `classes`."""
        classes_and_unknown = np.append(classes.numpy(), NO_CLASS)
        sums = torch.zeros(len(classes_and_unknown), size, dtype=torch.float64)
        for (example,), graph in utterances:
            (scores, silence_share), values = scorer(example.frames)
            tied = classes_and_unknown[graph.classes]
            unknown_class = scores.shape[1] - 1
            tied_graph = replace(graph, classes=np.where(tied == NO_CLASS, unknown_class, tied).astype(np.int32))
            if (posteriors := forward_backward(scores.numpy(), tied_graph)) is not None:
                posteriors[:, graph.classes == PAUSE] *= silence_share.numpy()[:, None]
                sums.index_add_(0, torch.from_numpy(graph.classes), (torch.from_numpy(posteriors).T @ values).double())
        return self._group.all_reduce(sums[:-1])


def _clustered(state_statistics: Tensor, random: np.random.Generator, parameters: TyingParameters) -> Tensor:
    """Each state's class, by k-means: a state joins the Gaussian under which its frames are likeliest."""
    is_heard = state_statistics[:, 0] > 0
    is_heard[PAUSE] = False
    classes = torch.full((len(state_statistics),), NO_CLASS)
    classes[PAUSE] = PAUSE
    heard = state_statistics[is_heard].float()
    shares = heard[:, 0].double().numpy() + _LEAST_OCCUPANCY
    seeds = random.choice(len(heard), min(parameters.classes, len(heard)), replace=False, p=shares / shares.sum())
    centres = heard[seeds]
    for _ in range(parameters.clustering_rounds):
        likeliest = (heard @ estimate_weights(centres)).argmax(dim=1)
        _, clusters = likeliest.unique(return_inverse=True)  # Without those that no state has joined.
        centres = _pooled(heard, clusters)
    classes[is_heard] = FIRST_UNIT_CLASS + clusters
    return classes


def _pooled(statistics: Tensor, classes: Tensor) -> Tensor:
    """From [states, size] to [classes, size]."""
    has_class = classes != NO_CLASS
    pooled = statistics.new_zeros(int(classes.max()) + 1, statistics.shape[1])
    return pooled.index_add_(0, classes[has_class], statistics[has_class])
