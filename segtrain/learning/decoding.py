"""From a recogniser's output to words: greedily, or by a prefix beam search with a word list and n-grams."""

import heapq
import itertools
import math
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor

from segtrain.base import limits
from segtrain.base.settings import DecodeSettings
from segtrain.core.ctc.search import greedy_decode
from segtrain.core.features import Frames
from segtrain.core.ngrams import END, START, Ngrams, Words
from segtrain.learning.model import BLANK, SPACE, Model

Labels = tuple[int, ...]
_Prefix = tuple[Words, Labels]
"""The finished words, and the letters of the one under way."""

_UNLIKELY = -10.0  # A class this far below the frame's best is not tried.


def split_words(labels: Sequence[int]) -> list[Labels]:
    return [tuple(word) for is_space, word in itertools.groupby(labels, SPACE.__eq__) if not is_space]


class Decoder:
    def __init__(self, model: Model, settings: DecodeSettings, ngrams: Ngrams | None = None) -> None:
        self._model, self._settings = model, settings
        self._ngrams = ngrams or Ngrams.of(model.ngrams, settings.order)
        self._context = max(map(len, self._ngrams.scores), default=1) - 1
        # Of words with the same letters, such as "its" and "it's", the likeliest comes last and stays.
        words = sorted(self._ngrams.words(), key=lambda word: self._ngrams.scores[(word,)])
        self._words = {tuple(model.labels([word])): word for word in words}
        self._beginnings = {labels[:size] for labels in self._words for size in range(len(labels) + 1)}
        self._capitals = all(form == form.upper() for form in model.forms.values())

    def transcribe(self, frames: Frames) -> str:
        words: list[str] = []
        for log_probs in map(self._model.log_probs, self._pieces(frames)):
            greedy = self._settings.beam == 1
            words += map(self._word, split_words(greedy_decode(log_probs)[0])) if greedy else self._search(log_probs)
        return " ".join(self._model.forms.get(word, word.upper() if self._capitals else word) for word in words)

    def _pieces(self, frames: Frames) -> Iterator[Frames]:
        """A long recording is cut at its quietest moments, since attention costs the square of the length."""
        clock = self._model.settings.features.clock
        if len(frames) > clock.frames_in(limits.UTTERANCE_SECONDS):
            shortest, longest, pause = (clock.frames_in(seconds) for seconds in (3, 12, 0.3))
            while len(frames) > longest:
                loudness = np.convolve(frames[shortest:longest, 0], np.ones(pause), "valid")
                cut = shortest + int(loudness.argmin()) + pause // 2
                yield frames[:cut]
                frames = frames[cut:]
        yield frames

    def _word(self, labels: Labels) -> str:
        units = self._model.alphabet.units
        return self._words.get(labels) or unicodedata.normalize("NFC", "".join(units[at - SPACE - 1] for at in labels))

    def _word_score(self, words: Words, word: str) -> float:
        history = (START, *words)[-self._context :] if self._context else ()
        return self._settings.weight * self._ngrams.score(history, word)

    def _closed(self, prefix: _Prefix) -> tuple[Words, float]:
        words, letters = prefix
        if not letters:
            return words, 0.0
        word = self._word(letters)
        unpaid = letters not in self._words and letters in self._beginnings
        score = self._word_score(words, word) + self._settings.word_bonus - unpaid * self._settings.unknown_penalty
        return (*words, word), score

    def _extended(self, prefix: _Prefix, label: int) -> tuple[_Prefix, float]:
        """A word outside the list pays as soon as its letters leave the list."""
        if label == SPACE:
            words, score = self._closed(prefix)
            return (words, ()), score
        letters = (*prefix[1], label)
        leaves = letters not in self._beginnings and prefix[1] in self._beginnings
        return (prefix[0], letters), -leaves * self._settings.unknown_penalty

    def _search(self, log_probs: Tensor) -> Words:
        beam: dict[_Prefix, list[float]] = {((), ()): [0.0, -math.inf]}  # Ending in a blank, and in a label.
        for row in log_probs.tolist():
            floor = max(row) + _UNLIKELY
            labels = [label for label, score in enumerate(row) if score > floor and label != BLANK]
            grown: dict[_Prefix, list[float]] = {}
            for prefix, (paused, sounding) in beam.items():
                total, last = _add(paused, sounding), prefix[1][-1] if prefix[1] else SPACE
                ends = grown.setdefault(prefix, [-math.inf, -math.inf])
                ends[:] = total + row[BLANK], _add(ends[1], sounding + row[last])
                for label in labels:
                    longer, score = self._extended(prefix, label)
                    ends = grown.setdefault(longer, [-math.inf, -math.inf])
                    ends[1] = _add(ends[1], (paused if label == last else total) + row[label] + score)
            beam = dict(heapq.nlargest(self._settings.beam, grown.items(), key=lambda item: _add(*item[1])))
        sentences: dict[Words, float] = {}
        for prefix, ends in beam.items():
            words, score = self._closed(prefix)
            sentences[words] = _add(sentences.get(words, -math.inf), _add(*ends) + score + self._word_score(words, END))
        return max(sentences, key=sentences.__getitem__)


def _add(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
