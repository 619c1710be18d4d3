"""Gaussians for a letter beside its neighbour in the word, such as the t of "th" or the e of "ed".

The network has one model of each letter, and drifts as it learns from itself. These are fitted once to its alignment,
and mixed with its scores in a second pass. No context crosses a word's edge, where it could take the edge with it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from segtrain.aligner.graph import Hmm
from segtrain.aligner.parameters import ContextParameters
from segtrain.aligner.scoring.gaussians import Gaussians
from segtrain.aligner.scoring.scores import AcousticScores
from segtrain.base.arrays import Frames, Integers, NamedArrays, Scores
from segtrain.text.alphabet import Alphabet, Spelling

_STORED_NAMES = ("contexts.pairs", "contexts.class_weights", "contexts.class_prior", "contexts.context_weights")


class Context(NamedTuple):
    """Two units in a row, by their numbers in the alphabet, and which of the two is meant."""

    left: int
    right: int
    is_right: bool

    @property
    def unit(self) -> int:
        return self.right if self.is_right else self.left


def contexts_in(spelling: Spelling, alphabet: Alphabet) -> list[Context | None]:
    """The context of each unit. The first goes by the unit after it, and every other by the one before it."""
    numbers = [alphabet.number(unit) for unit in spelling]
    if len(numbers) == 1:
        return [None]
    contexts: list[Context | None] = []
    for position in range(len(numbers)):
        left, right = numbers[max(0, position - 1) :][:2]
        contexts.append(None if left is None or right is None else Context(left, right, is_right=position > 0))
    return contexts


def common_contexts(spellings: Iterable[Spelling], alphabet: Alphabet, parameters: ContextParameters) -> list[Context]:
    """The contexts whose pair is in several different words. Any other would learn whole words, and their errors."""
    found: Counter[Context] = Counter()
    words_with_pair: Counter[tuple[int, int]] = Counter()
    for spelling in sorted(set(map(tuple, spellings))):
        contexts = list(filter(None, contexts_in(spelling, alphabet)))
        found.update(contexts)
        words_with_pair.update({(context.left, context.right) for context in contexts})
    common = [one for one, _ in found.most_common() if words_with_pair[one.left, one.right] >= parameters.least_words]
    return common[: parameters.most_contexts]


class ContextIndex:
    """Numbers the states of the contexts: those of the first, then those of the second, and so on."""

    def __init__(self, contexts: Sequence[Context], alphabet: Alphabet, states_per_unit: int) -> None:
        self.contexts = list(contexts)
        self._numbers = {context: number for number, context in enumerate(contexts)}
        self._alphabet = alphabet
        self._states_per_unit = states_per_unit

    def states_in(self, hmm: Hmm, spellings: Sequence[Spelling]) -> tuple[Integers, Integers]:
        """The states of these words' HMM that have a context, and the number of each here."""
        contexts = [context for spelling in spellings for context in contexts_in(spelling, self._alphabet)]
        has_context = np.array([context in self._numbers for context in contexts])
        numbers = np.array([self._numbers[context] for context in contexts if context in self._numbers], np.int64)
        hmm_states = np.flatnonzero(~hmm.is_gap).reshape(-1, self._states_per_unit)[has_context]
        own_states = numbers[:, None] * self._states_per_unit + np.arange(self._states_per_unit)
        return hmm_states.ravel(), own_states.ravel()


@dataclass
class ContextGaussians:
    """The acoustic model of the second pass."""

    index: ContextIndex
    of_classes: Gaussians[Scores]
    """For the network's classes, in any context."""
    context_weights: Scores
    """[statistics, context states]: what the context adds to the log-likelihood of the state's class."""

    def rescore(
        self,
        scores: AcousticScores,
        statistics: Frames,
        hmm: Hmm,
        spellings: Sequence[Spelling],
        parameters: ContextParameters,
    ) -> tuple[Scores, Hmm]:
        """Mixes the network's scores with those of the frames' `statistics`.

        Returns the emission scores, which have a further column for each context state of these words, and a copy of
        their HMM that reads those columns.
        """
        statistics = parameters.temperature * statistics
        llrs = self.of_classes.llrs(statistics)
        class_scores = scores.mixed_with(llrs, parameters.gaussian_share).for_decoding()

        classes = hmm.graph.classes.copy()
        states, context_states = self.index.states_in(hmm, spellings)
        distinct, examples, columns = np.unique(context_states, return_index=True, return_inverse=True)
        gains = statistics @ (scores.acoustic_scale * parameters.gaussian_share * self.context_weights[:, distinct])
        context_scores = class_scores.take(classes[states[examples]], axis=1) + gains
        classes[states] = class_scores.shape[1] + columns
        return np.hstack([class_scores, context_scores]), replace(hmm, graph=replace(hmm.graph, classes=classes))

    def arrays(self) -> NamedArrays:
        """For the model's file."""
        pairs = np.array(self.index.contexts, np.int64).reshape(-1, len(Context._fields))
        return dict(zip(_STORED_NAMES, [pairs, self.of_classes.weights, self.of_classes.prior, self.context_weights]))

    @classmethod
    def taken_from(cls, weights: NamedArrays, alphabet: Alphabet, states_per_unit: int) -> Self | None:
        """Reads them from a model's stored weights, if those have any, and removes their arrays there."""
        if weights.keys().isdisjoint(_STORED_NAMES):
            return None
        pairs, class_weights, prior, context_weights = map(weights.pop, _STORED_NAMES)
        contexts = [Context(left, right, bool(is_right)) for left, right, is_right in pairs.tolist()]
        return cls(ContextIndex(contexts, alphabet, states_per_unit), Gaussians(class_weights, prior), context_weights)
