"""Turns a recogniser's scores into words: greedily, or by a prefix beam search with a word list and n-grams."""

import functools
import heapq
import itertools
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.audio import vad
from segtrain.base import limits
from segtrain.base.arrays import Frames, Integers
from segtrain.base.settings import DecodeSettings
from segtrain.ctc.search import greedy_decode
from segtrain.recognizer.model import RecognizerModel
from segtrain.recognizer.ngrams import END, START, Ngrams, Words, count_ngrams
from segtrain.recognizer.timing import SpeltWord, spikes_of
from segtrain.training.standard_ctc import BLANK, FIRST_LETTER, SPACE

_CLASS_BEAM = 10.0  # A class this far below the frame's best is not tried.
_MOST_LABELS = 200  # Bounds the classes tried on a frame, since an unsure model may have thousands within the beam.
_SHORTEST_CHUNK_SECONDS = 3
_LONGEST_CHUNK_SECONDS = 12
_PAUSE_SECONDS = 0.3
_LEAST_OPEN_SHARE = 0.01  # With fewer new words than this, or with an ARPA model, the vocabulary is closed.
_CLOSED_PENALTY = 12
_LETTER_BONUS = 3.0  # About what a letter costs, so that the letter model does not favour saying less.
_LETTER_ORDER = 5

Labels = tuple[int, ...]


class _Prefix(NamedTuple):
    """A hypothesis of the beam search: its finished words, and the letters of the word under way."""

    words: tuple[Labels, ...]
    letters: Labels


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
    """Recognises speech with a model and n-grams, which are those of its training text unless others are given."""

    def __init__(self, model: RecognizerModel, settings: DecodeSettings, ngrams: Ngrams | None = None) -> None:
        self._model = model
        self._settings = settings
        self._ngrams = ngrams or Ngrams.of(model.ngram_counts, settings.order)
        self._history_length = max(map(len, self._ngrams.scores), default=1) - 1

        # Of words with the same letters, such as "its" and "it's", the likeliest comes last and stays.
        words = sorted(self._ngrams.words(), key=lambda word: self._ngrams.scores[(word,)])
        self._word_list = {tuple(model.labels([word])): word for word in words}
        self._word_beginnings = {letters[:stop] for letters in self._word_list for stop in range(len(letters) + 1)}
        self._writes_capitals = all(form == form.upper() for form in model.typed_forms.values())

        # The Good-Turing estimate of the share of new words is the share of training words that occur only once.
        counts = [count for word, count in model.ngram_counts.items() if " " not in word and word not in (START, END)]
        new_share = 0 if ngrams else counts.count(1) / max(1, sum(counts))
        is_open = new_share >= _LEAST_OPEN_SHARE
        expected_penalty = -math.log(new_share) if is_open else _CLOSED_PENALTY
        self._unknown_penalty = expected_penalty if settings.unknown_penalty is None else settings.unknown_penalty
        self._letter_ngrams = None
        if is_open and settings.letter_weight:  # Each known word counts once, since new words resemble the rare ones.
            spellings = (list(map(str, letters)) for letters in self._word_list)
            self._letter_ngrams = Ngrams.of(count_ngrams(spellings, _LETTER_ORDER), _LETTER_ORDER)
        self._spelling_score = functools.lru_cache(maxsize=2**16)(self._uncached_spelling_score)

    def transcribe(self, frames: Frames) -> str:
        return " ".join(word.label for word in self.spelt_words(frames))

    def spelt_words(self, frames: Frames) -> list[SpeltWord]:
        """Recognises the words in audio of any length, each with the times of its letters."""
        spelt: list[SpeltWord] = []
        for chunk in _chunks(self._model, frames):
            spelt += self.decode(_log_probs(self._model, frames[chunk]), chunk.start)
        return spelt

    def decode(self, log_probs: Tensor, first_frame: int) -> list[SpeltWord]:
        """Finds the best words for the scores [time, classes] of a chunk that begins at `first_frame`."""
        if self._settings.beam == 1:
            words: Sequence[Labels] = split_words(greedy_decode(log_probs)[0])
        else:
            words = self._beam_search(log_probs)
        labels = [self._as_typed(self._word(letters)) for letters in words]
        return list(map(SpeltWord, labels, spikes_of(self._model, log_probs, words, first_frame)))

    def _as_typed(self, word: str) -> str:
        if word in self._model.typed_forms:
            return self._model.typed_forms[word]
        return word.upper() if self._writes_capitals else word

    def _word(self, letters: Labels) -> str:
        if letters in self._word_list:
            return self._word_list[letters]
        units = self._model.alphabet.units
        return unicodedata.normalize("NFC", "".join(units[label - FIRST_LETTER] for label in letters))

    def _beam_search(self, log_probs: Tensor) -> Sequence[Labels]:
        beam = {_Prefix((), ()): _PrefixScore(blank=0.0)}
        for frame in log_probs.numpy():
            grown = self._advanced(beam, frame)
            best = heapq.nlargest(self._settings.beam, grown, key=lambda prefix: grown[prefix].total)
            beam = {prefix: grown[prefix] for prefix in best}

        sentences: dict[tuple[Labels, ...], float] = {}
        for prefix, score in beam.items():
            words, closing_score = self._closed(prefix)
            sentence_score = score.total + closing_score + self._language_score(words, END)
            sentences[words] = _log_add(sentences.get(words, -math.inf), sentence_score)
        return max(sentences, key=sentences.__getitem__)

    def _advanced(self, beam: _Beam, log_probs: NDArray[np.float32]) -> _Beam:
        """Extends each prefix of the beam by one frame, which has these log probabilities."""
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
                before = score.blank if label == last_label else total  # A repeated label needs a blank between.
                longer = grown[longer_prefix]
                longer.label = _log_add(longer.label, before + frame[label] + text_score)
        return grown

    def _extended(self, prefix: _Prefix, label: int) -> tuple[_Prefix, float]:
        """Adds a label, and scores the text. An unlisted word pays its penalty once no listed word begins so."""
        if label == SPACE:
            words, score = self._closed(prefix)
            return _Prefix(words, ()), score
        letters = (*prefix.letters, label)
        leaves_the_list = letters not in self._word_beginnings and prefix.letters in self._word_beginnings
        score = -self._unknown_penalty if leaves_the_list else 0.0
        return _Prefix(prefix.words, letters), score + self._spelling_score(prefix.letters[1 - _LETTER_ORDER :], label)

    def _uncached_spelling_score(self, last_letters: Labels, label: int) -> float:
        """Scores how likely a word is to go on with `label` after these letters. SPACE ends the word."""
        if self._letter_ngrams is None:
            return 0.0
        history = (START, *map(str, last_letters))[1 - _LETTER_ORDER :]
        log_probability = self._letter_ngrams.score(history, END if label == SPACE else str(label))
        return self._settings.letter_weight * (log_probability + _LETTER_BONUS)

    def _closed(self, prefix: _Prefix) -> tuple[tuple[Labels, ...], float]:
        """Ends the word under way, and gives all the words and what the ending adds to the score."""
        if not prefix.letters:
            return prefix.words, 0.0
        word = self._word(prefix.letters)
        score = self._language_score(prefix.words, word) + self._settings.word_bonus
        score += self._spelling_score(prefix.letters[1 - _LETTER_ORDER :], SPACE)
        if prefix.letters not in self._word_list and prefix.letters in self._word_beginnings:
            score -= self._unknown_penalty  # It begins a listed word, so it has not paid yet.
        return (*prefix.words, prefix.letters), score

    def _language_score(self, earlier: tuple[Labels, ...], word: str) -> float:
        history: Words = ()
        if self._history_length:
            history = (START, *map(self._word, earlier[-self._history_length :]))[-self._history_length :]
        return self._settings.weight * self._ngrams.score(history, word)


def _chunks(model: RecognizerModel, frames: Frames) -> Iterator[slice]:
    """Cuts a long recording at its quietest moments, since attention costs the square of the length."""
    clock = model.clock
    shortest = clock.frames_in(_SHORTEST_CHUNK_SECONDS)
    longest = clock.frames_in(_LONGEST_CHUNK_SECONDS)
    pause = clock.frames_in(_PAUSE_SECONDS)
    is_long = len(frames) > clock.frames_in(limits.UTTERANCE_SECONDS)
    start = 0
    while is_long and len(frames) - start > longest:
        energy = model.front_end.energy(frames[start + shortest : start + longest])
        quietest = int(np.convolve(energy, np.ones(pause), "valid").argmin())
        cut = start + shortest + quietest + pause // 2
        yield slice(start, cut)
        start = cut
    yield slice(start, len(frames))


def _log_probs(model: RecognizerModel, frames: Frames) -> Tensor:
    """Gives the network's scores, corrected so that steady noise is blank and a long pause ends a word."""
    step = model.settings.model.subsampling
    energy = model.front_end.energy(frames)
    log_probs = model.log_probs(frames)
    _force(log_probs, np.flatnonzero(~vad.has_syllables(energy, model.clock)[::step]), BLANK)

    # The network has learnt from single utterances, and so writes no space at a pause where one might end.
    is_pause = (log_probs.argmax(axis=1) == BLANK) & (vad.quietness(energy)[::step] > 0)
    starts, stops = np.flatnonzero(np.diff(is_pause, prepend=False, append=False)).reshape(-1, 2).T
    is_long = (stops - starts) * step >= model.clock.frames_in(_PAUSE_SECONDS)
    _force(log_probs, (starts + stops)[is_long] // 2, SPACE)
    return torch.from_numpy(log_probs)


def _force(log_probs: NDArray[np.float32], frames: Integers, label: int) -> None:
    log_probs[frames] = -2 * _CLASS_BEAM
    log_probs[frames, label] = 0


def _log_add(first: float, second: float) -> float:
    high = max(first, second)
    low = min(first, second)
    if low == -math.inf:
        return high
    return high + math.log1p(math.exp(low - high))
