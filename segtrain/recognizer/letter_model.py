"""What the training text says about words that it does not have: how many there will be, and how they are spelt."""

import functools
from collections.abc import Iterable, Mapping

from segtrain.recognizer.ngrams import END, START, Ngrams, count_ngrams
from segtrain.training.standard_ctc import SPACE

Labels = tuple[int, ...]

_ORDER = 5


def new_word_share(ngram_counts: Mapping[str, int]) -> float:
    """Good and Turing's estimate: the share of the training text's words that it has only once."""
    counts = [count for word, count in ngram_counts.items() if " " not in word and word not in (START, END)]
    return counts.count(1) / max(1, sum(counts))


class LetterModel:
    """N-grams of the letters within a word. They are counted in the word list, as a new word is like a rare one."""

    def __init__(self, words: Iterable[Labels]) -> None:
        spellings = (list(map(str, letters)) for letters in words)
        self._ngrams = Ngrams.of(count_ngrams(spellings, _ORDER), _ORDER)
        self._score = functools.lru_cache(maxsize=2**16)(self._uncached_score)

    def score(self, letters: Labels, label: int) -> float:
        """The log probability that a word which begins so goes on with the label. SPACE ends it."""
        return self._score(letters[1 - _ORDER :], label)

    def _uncached_score(self, last_letters: Labels, label: int) -> float:
        history = (START, *map(str, last_letters))[1 - _ORDER :]
        return self._ngrams.score(history, END if label == SPACE else str(label))
