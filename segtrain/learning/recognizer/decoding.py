"""From a recogniser's output to words: greedily, or by a prefix beam search with a word list and n-grams."""

import heapq
import itertools
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from segtrain.base import limits
from segtrain.base.settings import DecodeSettings
from segtrain.core.arrays import Frames
from segtrain.core.ctc.search import greedy_decode
from segtrain.core.ngrams import END, START, Ngrams, Words
from segtrain.learning.recognizer.model import RecognizerModel
from segtrain.learning.training.standard_ctc import BLANK, FIRST_LETTER, SPACE

Labels = tuple[int, ...]

_CLASS_BEAM = 10.0  # A class this far below the frame's best is not tried.
_MOST_LABELS = 200  # Tried on a frame. With thousands of letters, an unsure model has them all within the class beam.
_SHORTEST_PIECE_SECONDS = 3
_LONGEST_PIECE_SECONDS = 12
_PAUSE_SECONDS = 0.3


class _Prefix(NamedTuple):
    words: Words
    letters: Labels
    """Of the word under way."""


@dataclass(slots=True)
class _PrefixScore:
    """The log probability of the paths that end in a blank, and of those that end in the prefix's last label."""

    blank: float = -math.inf
    label: float = -math.inf

    @property
    def total(self) -> float:
        return _log_add(self.blank, self.label)


_Beam = dict[_Prefix, _PrefixScore]


def split_words(labels: Sequence[int]) -> list[Labels]:
    return [tuple(word) for is_space, word in itertools.groupby(labels, SPACE.__eq__) if not is_space]


class Decoder:
    def __init__(self, model: RecognizerModel, settings: DecodeSettings, ngrams: Ngrams | None = None) -> None:
        self._model = model
        self._settings = settings
        self._ngrams = ngrams or Ngrams.of(model.ngram_counts, settings.order)
        self._history_length = max(map(len, self._ngrams.scores), default=1) - 1
        # Of words with the same letters, such as "its" and "it's", the likeliest comes last and stays.
        words = sorted(self._ngrams.words(), key=lambda word: self._ngrams.scores[(word,)])
        self._word_list = {tuple(model.labels([word])): word for word in words}
        self._word_beginnings: set[Labels] = set()
        for letters in self._word_list:
            self._word_beginnings.update(letters[:length] for length in range(len(letters) + 1))
        self._writes_capitals = all(form == form.upper() for form in model.typed_forms.values())

    def transcribe(self, frames: Frames) -> str:
        words: list[str] = []
        for piece in self._pieces(frames):
            log_probs = self._model.log_probs(piece)
            words += self._greedy_search(log_probs) if self._settings.beam == 1 else self._beam_search(log_probs)
        return " ".join(map(self._as_typed, words))

    def _pieces(self, frames: Frames) -> Iterator[Frames]:
        """A long recording is cut at its quietest moments, since attention costs the square of the length."""
        clock = self._model.clock
        if len(frames) <= clock.frames_in(limits.UTTERANCE_SECONDS):
            yield frames
            return
        shortest = clock.frames_in(_SHORTEST_PIECE_SECONDS)
        longest = clock.frames_in(_LONGEST_PIECE_SECONDS)
        pause = clock.frames_in(_PAUSE_SECONDS)
        while len(frames) > longest:
            energy = self._model.front_end.energy(frames[shortest:longest])
            quietest = int(np.convolve(energy, np.ones(pause), "valid").argmin())
            cut = shortest + quietest + pause // 2
            yield frames[:cut]
            frames = frames[cut:]
        yield frames

    def _as_typed(self, word: str) -> str:
        if word in self._model.typed_forms:
            return self._model.typed_forms[word]
        return word.upper() if self._writes_capitals else word

    def _word(self, letters: Labels) -> str:
        if letters in self._word_list:
            return self._word_list[letters]
        units = self._model.alphabet.units
        return unicodedata.normalize("NFC", "".join(units[label - FIRST_LETTER] for label in letters))

    def _greedy_search(self, log_probs: Tensor) -> Words:
        (labels,) = greedy_decode(log_probs)
        return tuple(map(self._word, split_words(labels)))

    def _beam_search(self, log_probs: Tensor) -> Words:
        beam = {_Prefix((), ()): _PrefixScore(blank=0.0)}
        for frame in log_probs.numpy():
            grown = self._advanced(beam, frame)
            best = heapq.nlargest(self._settings.beam, grown, key=lambda prefix: grown[prefix].total)
            beam = {prefix: grown[prefix] for prefix in best}

        sentences: dict[Words, float] = {}
        for prefix, score in beam.items():
            words, closing_score = self._closed(prefix)
            sentence_score = score.total + closing_score + self._language_score(words, END)
            sentences[words] = _log_add(sentences.get(words, -math.inf), sentence_score)
        return max(sentences, key=sentences.__getitem__)

    def _advanced(self, beam: _Beam, log_probs: NDArray[np.float32]) -> _Beam:
        """Every prefix that the beam can become on a frame with these log probabilities."""
        frame = log_probs.tolist()
        floor = max(frame) - _CLASS_BEAM
        labels = [label for label, log_prob in enumerate(frame) if log_prob > floor and label != BLANK]
        if len(labels) > _MOST_LABELS:
            labels = heapq.nlargest(min(self._settings.beam, _MOST_LABELS), labels, key=frame.__getitem__)
        grown: _Beam = defaultdict(_PrefixScore)
        for prefix, score in beam.items():
            total = score.total
            last_label = prefix.letters[-1] if prefix.letters else SPACE
            unchanged = grown[prefix]
            unchanged.blank = total + frame[BLANK]
            unchanged.label = _log_add(unchanged.label, score.label + frame[last_label])
            for label in labels:
                longer_prefix, text_score = self._extended(prefix, label)
                before = score.blank if label == last_label else total  # Only a blank parts two equal labels.
                longer = grown[longer_prefix]
                longer.label = _log_add(longer.label, before + frame[label] + text_score)
        return grown

    def _extended(self, prefix: _Prefix, label: int) -> tuple[_Prefix, float]:
        """A word outside the list pays as soon as its letters leave the list."""
        if label == SPACE:
            words, score = self._closed(prefix)
            return _Prefix(words, ()), score
        letters = (*prefix.letters, label)
        leaves_the_list = letters not in self._word_beginnings and prefix.letters in self._word_beginnings
        score = -self._settings.unknown_penalty if leaves_the_list else 0.0
        return _Prefix(prefix.words, letters), score

    def _closed(self, prefix: _Prefix) -> tuple[Words, float]:
        """The words once the one under way has ended, and what that adds to the score."""
        if not prefix.letters:
            return prefix.words, 0.0
        word = self._word(prefix.letters)
        score = self._language_score(prefix.words, word) + self._settings.word_bonus
        if prefix.letters not in self._word_list and prefix.letters in self._word_beginnings:
            score -= self._settings.unknown_penalty  # It begins a listed word, so it has not paid yet.
        return (*prefix.words, word), score

    def _language_score(self, earlier: Words, word: str) -> float:
        history = (START, *earlier)[-self._history_length :] if self._history_length else ()
        return self._settings.weight * self._ngrams.score(history, word)


def _log_add(first: float, second: float) -> float:
    high = max(first, second)
    low = min(first, second)
    if low == -math.inf:
        return high
    return high + math.log1p(math.exp(low - high))
