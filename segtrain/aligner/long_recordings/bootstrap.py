"""Places the words of a long recording with no model of its language.

The built-in model scores each unit by a guess at its sound. Then a Gaussian for each unit is fitted to the path that
this gives, and the path is found again with both, a few times.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from segtrain.aligner import builtin
from segtrain.aligner.long_recordings import placement
from segtrain.aligner.long_recordings.placement import FIRST_UNIT_COLUMN, UNKNOWN_COLUMN, Speech
from segtrain.aligner.long_recordings.text_path import GARBAGE_COLUMN, Scores
from segtrain.aligner.parameters import BootstrapParameters, Parameters, PathParameters
from segtrain.aligner.scoring import gaussians
from segtrain.aligner.scoring.gaussians import Gaussians
from segtrain.aligner.text import Text
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames, Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import Alphabet

_IS_VOWEL = np.array([letter in "aeiou" for letter in builtin.LETTERS])
_ANY_VOWEL = (_IS_VOWEL / _IS_VOWEL.sum()).astype(np.float32)
_ANY_CONSONANT = (~_IS_VOWEL / (~_IS_VOWEL).sum()).astype(np.float32)


def place_words(
    front_end: FrontEnd, alphabet: Alphabet, frames: Frames, text: Text, parameters: Parameters
) -> FrameSpans:
    """Tries each guess in turn. No word is placed if the text fits with neither, unless its times vouch for it."""
    speech = Speech.of(frames, front_end, parameters.placement)
    nowhere = FrameSpans.none_found(len(text.words))
    if not len(speech):
        return nowhere
    bootstrap = _Bootstrap(speech, text, parameters.bootstrap)
    columns = placement.word_columns(text, alphabet, FIRST_UNIT_COLUMN + np.arange(len(alphabet)))
    for make_guess in (_by_latin_forms, _by_vowels_and_consonants):
        found, fits = bootstrap.place(make_guess(alphabet, columns, parameters.bootstrap))
        if fits:
            return found
    return found if text.windows.is_found.mean() > 1 / 2 else nowhere


@dataclass
class _Guess:
    """What the units of a text may sound like, in terms of the built-in model's letters."""

    shares: Frames
    """[letters, units]. A unit of which nothing is known has only zeros."""
    columns: list[list[int]]
    """Of each word's units, among the scores."""
    path: PathParameters
    rounds: int


def _by_latin_forms(alphabet: Alphabet, columns: list[list[int]], parameters: BootstrapParameters) -> _Guess:
    """Where the script leaves vowels unwritten, as Arabic and Devanagari do, one may follow each consonant."""
    shares = np.zeros((len(builtin.LETTERS), len(alphabet)), np.float32)
    for number, unit in enumerate(alphabet.units):
        rows = builtin.letters_of(unit)
        np.add.at(shares[:, number], rows, 1 / max(1, len(rows)))

    is_consonant = np.r_[np.zeros(FIRST_UNIT_COLUMN, bool), shares.any(axis=0) & ~shares[_IS_VOWEL].any(axis=0)]
    if is_consonant[np.concatenate(columns)].mean() > parameters.most_consonant_share:
        columns = [_with_vowels(word, is_consonant, vowel_column=len(is_consonant)) for word in columns]
        shares = np.column_stack([shares, _ANY_VOWEL])
    return _Guess(shares, columns, parameters.latin_path, parameters.latin_rounds)


def _with_vowels(word: list[int], is_consonant: Mask, vowel_column: int) -> list[int]:
    voiced = []
    for column, following in zip(word, [*word[1:], word[-1]]):
        voiced.append(column)
        if is_consonant[column] and is_consonant[following]:
            voiced.append(vowel_column)
    return voiced


def _by_vowels_and_consonants(alphabet: Alphabet, columns: list[list[int]], parameters: BootstrapParameters) -> _Guess:
    """For letters whose Latin forms mislead. The text alone gives the vowels away, in any alphabet."""
    numbered = ([column - FIRST_UNIT_COLUMN for column in word if column != UNKNOWN_COLUMN] for word in columns)
    shares = np.where(find_vowels(numbered, len(alphabet)), _ANY_VOWEL[:, None], _ANY_CONSONANT[:, None])
    return _Guess(shares, columns, parameters.vowel_path, parameters.vowel_rounds)


def find_vowels(words: Iterable[Sequence[int]], letter_count: int) -> Mask:
    """Sukhotin's algorithm: vowels and consonants stand beside each other more often than beside their own kind."""
    contacts = np.zeros((letter_count, letter_count))
    for word in words:
        for left, right in itertools.pairwise(word):
            if left != right:
                contacts[left, right] += 1
                contacts[right, left] += 1

    is_vowel = np.zeros(letter_count, bool)
    surplus = contacts.sum(axis=1)  # Of contacts with consonants over contacts with vowels.
    while (consonant_surplus := np.where(is_vowel, 0, surplus)).max() > 0:
        vowel = consonant_surplus.argmax()
        is_vowel[vowel] = True
        surplus -= 2 * contacts[vowel]

    # It may find the two kinds the wrong way round. Vowels are the kind with fewer letters.
    is_consonant = contacts.any(axis=1) & ~is_vowel
    return is_vowel if is_vowel.sum() <= is_consonant.sum() else ~is_vowel


class _Bootstrap:
    """Holds what all guesses share: the built-in model's ratios for the speech, and its sufficient statistics."""

    def __init__(self, speech: Speech, text: Text, parameters: BootstrapParameters) -> None:
        self._speech = speech
        self._text = text
        self._parameters = parameters
        model, front_end = builtin.model(), speech.front_end
        self._letter_ratios = speech.ratios(
            lambda frames: model.log_probs(builtin.converted(frames, front_end)), model.units.state_classes
        )
        features = speech.pooled(lambda frames: frames[:, : gaussians.feature_count(front_end)])
        self._statistics = gaussians.sufficient_statistics(torch.from_numpy(features), front_end)

    def place(self, guess: _Guess) -> tuple[FrameSpans, bool]:
        """Where the words lie by that guess, and whether the text fits there."""
        unit_ratios = self._letter_ratios[:, 1:] @ guess.shares
        unit_ratios[:, ~guess.shares.any(axis=0)] = 1
        first_scores = placement.path_scores(self._letter_ratios[:, 0], unit_ratios, self._speech.parameters)
        text = guess.columns, self._text.starts_line, guess.path, self._text.windows
        spans, columns = self._speech.decode(first_scores.copy(), *text)
        for _ in range(guess.rounds):
            scores = self._adapted(first_scores, columns)
            spans, columns = self._speech.decode(scores, *text)
        return spans, self._fits(guess, first_scores, columns, spans)

    def _adapted(self, first_scores: Scores, columns: Integers) -> Scores:
        """Adds the log-likelihood ratios of Gaussians that are fitted to the steps' columns. Garbage teaches none."""
        parameters = self._parameters
        targets = torch.from_numpy(columns)
        sums = torch.zeros(first_scores.shape[1], self._statistics.shape[1]).index_add_(0, targets, self._statistics)
        sums[GARBAGE_COLUMN] = 0
        weights, prior = Gaussians.of(sums.double())
        likelihoods = self._statistics @ weights
        likelihoods -= (likelihoods + prior.log()).logsumexp(dim=1, keepdim=True)
        scores = likelihoods.clamp_(min=parameters.least_llr).mul_(parameters.gaussian_scale).numpy()
        scores += parameters.builtin_share * first_scores
        return scores

    def _fits(self, guess: _Guess, first_scores: Scores, columns: Integers, spans: FrameSpans) -> bool:
        """Whether some words from the middle score clearly better than they do in reverse order.

        A wrong text also finds places, and Gaussians would learn those. So none learns from the tested words.
        """
        parameters = self._parameters
        found = np.flatnonzero(spans.is_found)
        tested_count = min(parameters.tested_words, len(found) // 2)
        if not tested_count:
            return False
        first, last = found[(len(found) - tested_count) // 2 :][[0, tested_count - 1]]
        step_frames = self._speech.frame_numbers
        is_tested = (spans.starts[first] <= step_frames[:, 0]) & (step_frames[:, 0] < spans.stops[last])
        scores = self._adapted(first_scores, np.where(is_tested, GARBAGE_COLUMN, columns))[is_tested]
        excerpt = replace(self._speech, frame_numbers=step_frames[is_tested])
        words, starts_line = guess.columns[first : last + 1], self._text.starts_line[first : last + 1]

        def total(in_order: list[list[int]]) -> float:
            _, taken = excerpt.decode(scores, in_order, starts_line, guess.path, FrameSpans.none_found(len(words)))
            return float(scores[np.arange(len(scores)), taken].sum())

        unit_count = sum(map(len, words))
        least = parameters.least_advantage * unit_count + parameters.chance_advantage * math.sqrt(unit_count)
        return total(words) - total(words[::-1]) >= least
