"""Gaussians for a letter beside its neighbour in the word, such as the t of "th" or the e of "ed".

The network has one model of each letter, and drifts as it learns from itself. These are fitted once to its alignment,
and mixed with its scores in a second pass. No context crosses a word's edge, where it could take the edge with it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from segtrain.aligner.parameters import Contexts
from segtrain.base.arrays import Integers, NamedArrays
from segtrain.text.alphabet import Alphabet, Spelling

NO_CONTEXT = -1

_ARRAY_PREFIX = "contexts."


class Context(NamedTuple):
    """Two units in a row, by their numbers in the alphabet, and which of the two is meant."""

    left: int
    right: int
    is_right: bool

    @property
    def unit(self) -> int:
        return self.right if self.is_right else self.left


def contexts_in(spelling: Spelling, alphabet: Alphabet) -> list[Context | None]:
    """For each unit: the first goes by the unit after it, and every other by the one before it."""
    numbers = [alphabet.number(unit) for unit in spelling]
    if len(numbers) == 1:
        return [None]
    contexts: list[Context | None] = []
    for position in range(len(numbers)):
        left, right = numbers[max(0, position - 1) :][:2]
        contexts.append(None if left is None or right is None else Context(left, right, is_right=position > 0))
    return contexts


def common_contexts(spellings: Iterable[Spelling], alphabet: Alphabet) -> list[Context]:
    """Those whose pair is in several different words. Any other would learn whole words, and their errors."""
    found: Counter[Context] = Counter()
    words_with_pair: Counter[tuple[int, int]] = Counter()
    for spelling in sorted(set(map(tuple, spellings))):
        contexts = list(filter(None, contexts_in(spelling, alphabet)))
        found.update(contexts)
        words_with_pair.update({(context.left, context.right) for context in contexts})
    by_count = [context for context, _ in found.most_common()]
    common = [context for context in by_count if words_with_pair[context.left, context.right] >= Contexts.LEAST_WORDS]
    return common[: Contexts.MOST]


class ContextIndex:
    """Numbers the states of the contexts: those of the first, then those of the second, and so on."""

    def __init__(self, contexts: Sequence[Context], alphabet: Alphabet, states_per_unit: int) -> None:
        self.contexts = list(contexts)
        self._numbers = {context: number for number, context in enumerate(contexts)}
        self._alphabet = alphabet
        self._states_per_unit = states_per_unit

    def states_of(self, spellings: Sequence[Spelling]) -> Integers:
        """For each state of each unit of these words, in order: its number, or `NO_CONTEXT`."""
        contexts = [context for spelling in spellings for context in contexts_in(spelling, self._alphabet)]
        numbers = np.array([self._numbers.get(context, NO_CONTEXT) if context else NO_CONTEXT for context in contexts])
        states = numbers[:, None] * self._states_per_unit + np.arange(self._states_per_unit)
        states[numbers == NO_CONTEXT] = NO_CONTEXT
        return states.ravel()


@dataclass
class ContextGaussians:
    """Weights map a frame's sufficient statistics to log-likelihoods, as those of the flat start do."""

    index: ContextIndex
    class_weights: Tensor
    """[statistics, classes]: for the network's classes, in any context."""
    class_prior: Tensor
    context_weights: Tensor
    """[statistics, context states]: what the context adds to the log-likelihood of the state's class."""

    def arrays(self) -> NamedArrays:
        """For the model's file."""
        arrays = {
            "pairs": np.array(self.index.contexts, np.int64).reshape(-1, len(Context._fields)),
            "class_weights": self.class_weights.numpy(),
            "class_prior": self.class_prior.numpy(),
            "context_weights": self.context_weights.numpy(),
        }
        return {_ARRAY_PREFIX + name: array for name, array in arrays.items()}

    @classmethod
    def taken_from(cls, weights: NamedArrays, alphabet: Alphabet, states_per_unit: int) -> Self | None:
        """Removes its arrays from a model's weights. None if they have none."""
        names = [name for name in weights if name.startswith(_ARRAY_PREFIX)]
        if not names:
            return None
        arrays = {name.removeprefix(_ARRAY_PREFIX): weights.pop(name) for name in names}
        contexts = [Context(left, right, bool(is_right)) for left, right, is_right in arrays["pairs"].tolist()]
        return cls(
            ContextIndex(contexts, alphabet, states_per_unit),
            torch.from_numpy(arrays["class_weights"]),
            torch.from_numpy(arrays["class_prior"]),
            torch.from_numpy(arrays["context_weights"]),
        )
