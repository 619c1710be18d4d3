"""A back-off n-gram model, estimated from counts or read from a file in the ARPA text format."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from segtrain.base import limits
from segtrain.base.errors import SegtrainError
from segtrain.base.storage.files import numbered_lines, parse_number, read_text
from segtrain.text.tokens import fold

START = "<s>"
END = "</s>"
UNLISTED = "<unk>"

Words = tuple[str, ...]

_SECTION_HEADING = re.compile(r"\\(?P<order>[1-9])-grams:")
_LOG10_OF_ZERO = "-99"  # The format's customary stand-in for minus infinity.
_LN_10 = math.log(10)


@dataclass
class Ngrams:
    """Log probabilities by n-gram, and back-off weights by history. Both are natural logarithms."""

    scores: dict[Words, float]
    backoffs: dict[Words, float]

    @classmethod
    def of(cls, counts: Mapping[str, int], order: int) -> Self:
        """Estimates a model by interpolated Witten-Bell smoothing, which needs no tuning and suits little text."""
        followers: dict[Words, dict[str, int]] = defaultdict(dict)
        for ngram, count in counts.items():
            *earlier, word = ngram.split(" ")
            if len(earlier) < order:
                followers[tuple(earlier)][word] = count
        model = cls(scores={}, backoffs={})
        # Short histories go first, because each order is interpolated with the one below it.
        for history in sorted(followers, key=len):
            word_counts = followers[history]
            types = len(word_counts)
            tokens = sum(word_counts.values())
            for word, count in word_counts.items():
                lower_order = math.exp(model.score(history[1:], word)) if history else 1 / types
                probability = (count + types * lower_order) / (tokens + types)
                model.scores[*history, word] = math.log(probability)
            model.backoffs[history] = math.log(types / (tokens + types))
        return model

    def score(self, history: Words, word: str) -> float:
        """Gives the log probability of `word` after `history`. An unlisted word gets only the back-off weights."""
        backoff = 0.0
        for first in range(len(history) + 1):
            context = history[first:]
            log_probability = self.scores.get((*context, word))
            if log_probability is not None:
                return backoff + log_probability
            backoff += self.backoffs.get(context, 0)
        return backoff

    def words(self) -> list[str]:
        """Lists the vocabulary, without the special symbols."""
        unigrams = [ngram for ngram in self.scores if len(ngram) == 1]
        return [word for (word,) in unigrams if word not in (START, END, UNLISTED)]

    def folded(self) -> Self:
        """Merges the words that differ in case. Their probabilities add up, and as a history they become a mixture."""
        spellings: dict[Words, list[Words]] = defaultdict(list)
        for ngram in self.scores:
            spellings[tuple(map(fold, ngram))].append(ngram)

        model = type(self)(scores={}, backoffs={})
        for ngram, originals in spellings.items():
            first = originals[0]
            histories = self._mixture(spellings.get(ngram[:-1], [first[:-1]]))
            last_words = spellings.get(ngram[-1:], [first[-1:]])
            terms = [weight + self.score(history, word) for history, weight in histories for (word,) in last_words]
            model.scores[ngram] = _log_sum(terms)
            if any(original in self.backoffs for original in originals):
                terms = [weight + self.backoffs.get(history, 0) for history, weight in self._mixture(originals)]
                model.backoffs[ngram] = _log_sum(terms)
        return model

    def _mixture(self, histories: list[Words]) -> list[tuple[Words, float]]:
        """Each history with the logarithm of its share in their total probability."""
        if len(histories) == 1:
            return [(histories[0], 0.0)]
        joint = [sum(self.score(words[:at], word) for at, word in enumerate(words)) for words in histories]
        total = _log_sum(joint)
        return [(history, score - total) for history, score in zip(histories, joint)]


def _log_sum(terms: list[float]) -> float:
    return terms[0] if len(terms) == 1 else float(np.logaddexp.reduce(terms))


def count_ngrams(sentences: Iterable[Sequence[str]], order: int) -> Counter[str]:
    """Counts the n-grams up to `order`, each as its words joined by spaces. START occurs only in histories."""
    counts: Counter[str] = Counter()
    for sentence in sentences:
        words = [START, *sentence, END]
        for stop in range(2, len(words) + 1):
            earliest = max(0, stop - order)
            for first in range(earliest, stop):
                counts[" ".join(words[first:stop])] += 1
    return counts


def read_arpa(path: Path, encoding: str) -> Ngrams:
    text = read_text(path, limits.ANNOTATION_BYTES, encoding)
    return parse_arpa(text, str(path))


def parse_arpa(text: str, name: str) -> Ngrams:
    """Reads the n-grams, with natural logarithms for the file's base 10. Words that differ only in case become one."""
    model = Ngrams(scores={}, backoffs={})
    order = None
    for number, line in numbered_lines(text):
        heading = _SECTION_HEADING.fullmatch(line)
        if heading:
            order = int(heading["order"])
        elif line == "\\end\\" and model.scores:
            return model.folded()
        elif order is not None:
            _add_entry(model, line, order, f"{name}:{number}")
    raise SegtrainError(f"{name}: it is not a whole ARPA file, from \\data\\ to \\end\\; give the plain text form")


def _add_entry(model: Ngrams, line: str, order: int, place: str) -> None:
    """Adds a line that holds a log probability, `order` words and perhaps a back-off weight."""
    log_probability, *fields = line.split()
    if len(fields) not in (order, order + 1):
        raise SegtrainError(f"{place}: expected a probability and {order} words; build the model again")
    for table, log10 in zip((model.scores, model.backoffs), (log_probability, *fields[order:])):
        table[tuple(fields[:order])] = parse_number(log10.replace("-inf", _LOG10_OF_ZERO), place) * _LN_10
