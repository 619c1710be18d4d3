"""A back-off n-gram model of words."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

START, END, UNLISTED = "<s>", "</s>", "<unk>"
Words = tuple[str, ...]


@dataclass
class Ngrams:
    """Natural logarithms."""

    scores: dict[Words, float]
    backoffs: dict[Words, float]

    @classmethod
    def of(cls, counts: Mapping[str, int], order: int) -> Self:
        """Interpolated Witten-Bell estimates, which need no tuning and hold up on a few hundred sentences."""
        followers: dict[Words, dict[str, int]] = defaultdict(dict)
        for text, count in counts.items():
            *history, word = text.split(" ")
            if len(history) < order:
                followers[tuple(history)][word] = count
        model = cls({}, {})
        for context in sorted(followers, key=len):
            seen = followers[context]
            kinds, total = len(seen), sum(seen.values())
            for word, count in seen.items():
                shorter = math.exp(model.score(context[1:], word)) if context else 1 / kinds
                model.scores[*context, word] = math.log((count + kinds * shorter) / (total + kinds))
            model.backoffs[context] = math.log(kinds / (total + kinds))
        return model

    def score(self, history: Words, word: str) -> float:
        """An unlisted word gets only the back-off weights."""
        total = 0.0
        for first in range(len(history) + 1):
            if (found := self.scores.get((*history[first:], word))) is not None:
                return total + found
            total += self.backoffs.get(history[first:], 0)
        return total

    def words(self) -> list[str]:
        return [words[0] for words in self.scores if len(words) == 1 and words[0] not in (START, END, UNLISTED)]


def count_ngrams(sentences: Iterable[Sequence[str]], order: int) -> Counter[str]:
    """The keys are words joined by spaces."""
    counts: Counter[str] = Counter()
    for sentence in sentences:
        words = [START, *sentence, END]
        for stop in range(2, len(words) + 1):
            counts.update(" ".join(words[first:stop]) for first in range(max(0, stop - order), stop))
    return counts
