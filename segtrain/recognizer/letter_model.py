"""Predicts, from the training text, how many words will be new to a recogniser and how those are spelt."""

import functools
from collections.abc import Iterable, Mapping

from segtrain.recognizer.ngrams import END, START, Ngrams, count_ngrams
from segtrain.training.standard_ctc import SPACE

Labels = tuple[int, ...]

_ORDER = 5


def new_word_share(ngram_counts: Mapping[str, int]) -> float:
    """Estimates the share of new words as Good and Turing do, by the training words that occur only once."""
    counts = [count for word, count in ngram_counts.items() if " " not in word and word not in (START, END)]
    return counts.count(1) / max(1, sum(counts))


class LetterModel:
    """N-grams of the letters within a word. Each known word counts once, since new words resemble the rare ones."""

    def __init__(self, words: Iterable[Labels]) -> None:
        spellings = (list(map(str, letters)) for letters in words)
        self._ngrams = Ngrams.of(count_ngrams(spellings, _ORDER), _ORDER)
        self._score = functools.lru_cache(maxsize=2**16)(self._uncached_score)

    def score(self, letters: Labels, label: int) -> float:
        """Gives the log probability that a word goes on with `label` after these letters. SPACE ends the word."""
        return self._score(letters[1 - _ORDER :], label)

    def _uncached_score(self, last_letters: Labels, label: int) -> float:
        history = (START, *map(str, last_letters))[1 - _ORDER :]
        return self._ngrams.score(history, END if label == SPACE else str(label))
