"""How a spelling is read, as rules that give a letter its sound by the letters around it.

A phone model has an orthography for each language that it was trained on. With no language given, a text is read by
the letters' usual sounds, and also by the orthography that it resembles most. The audio chooses for each word.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from segtrain.base.arrays import Floats
from segtrain.text.phones import Sound
from segtrain.text.usual_sounds import usual_sounds, without_repeats

Rules = dict[str, str]
"""From a letter in its context, as `context` writes it, to its broad phones."""

CONTEXT_SIZES = ((0, 0), (0, 1), (1, 0), (1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (4, 4))
"""The letters that a rule may look at, before and after. A later size outranks an earlier one."""

_UNSEEN_COST = 11  # In nats, of an n-gram that an orthography does not list.
_KEPT_NGRAMS = 2**14


@dataclass(frozen=True)
class Orthography:
    """One language's spelling."""

    rules: Rules
    """Only those that differ from the usual sounds."""
    ngram_costs: dict[str, float]
    """The negative log frequency of its commonest letters and trigrams, by which a text is recognised."""


@dataclass(frozen=True)
class LetterSounds:
    """All that a phone model knows about reading letters."""

    orthographies: dict[str, Orthography] = field(default_factory=dict)
    """By language."""
    learnt: Rules = field(default_factory=dict)
    """From the user's audio. They outrank every orthography."""

    def nearest(self, words: Iterable[Sequence[str]]) -> Orthography | None:
        """The orthography in which these words' letters are likeliest, if any has them."""
        ngrams = Counter(ngram for letters in words for ngram in ngrams_of(letters))
        if not ngrams or not self.orthographies:
            return None
        costs = list(ngrams.values()) @ np.array(list(map(self._costs_of, ngrams)))
        best = list(self.orthographies.values())[costs.argmin()]
        return None if best.ngram_costs.keys().isdisjoint(ngrams) else best

    @functools.cached_property
    def _costs_of(self) -> Callable[[str], Floats]:
        """From an n-gram to its cost in each orthography."""
        tables = [one.ngram_costs for one in self.orthographies.values()]
        return functools.lru_cache(_KEPT_NGRAMS)(
            lambda ngram: np.array([one.get(ngram, _UNSEEN_COST) for one in tables], float)
        )

    def read(self, letters: Sequence[str], orthography: Orthography | None) -> list[Sound]:
        """The sound of each letter of a word, by that orthography or else by the usual sounds."""
        sounds = usual_sounds(letters)
        if orthography:
            sounds = applied(orthography.rules, letters, sounds)
        return without_repeats(applied(self.learnt, letters, sounds))


def context(letters: Sequence[str], position: int, size: tuple[int, int]) -> str:
    """A letter between brackets, with its neighbours, as in `t[h]e`. A space stands for what is outside the word."""
    before, after = size
    left, right = letters[max(0, position - before) : position], letters[position + 1 : position + 1 + after]
    return (
        f"{' ' * (before - len(left))}{''.join(left)}[{letters[position]}]{''.join(right)}{' ' * (after - len(right))}"
    )


def applied(rules: Mapping[str, str], letters: Sequence[str], sounds: Sequence[Sound]) -> list[Sound]:
    """Each letter's sound by the widest rule that fits it. A letter without one keeps its sound."""
    result = list(sounds)
    for position in range(len(letters)) if rules else ():
        for size in reversed(CONTEXT_SIZES):
            if (phones := rules.get(context(letters, position, size))) is not None:
                result[position] = tuple(phones)
                break
    return result


def ngrams_of(letters: Sequence[str]) -> Iterator[str]:
    """A word's letters, and its trigrams with a space at each end."""
    padded = [" ", *letters, " "]
    yield from letters
    yield from map("".join, zip(padded, padded[1:], padded[2:]))


def ngram_costs(counts: Counter[str], most: int) -> dict[str, float]:
    total = counts.total()
    return {ngram: round(math.log(total / count), 1) for ngram, count in counts.most_common(most)}
