"""Places the words of a long recording with no model of its language.

The starter scores each unit by a first guess at its sound. Then a Gaussian for each unit is fitted to the path that
this gives, and the path is found again with both, a few times.
"""

import math
from dataclasses import replace

import numpy as np
import torch

from segtrain.aligner import flat_start, guesses, placement, starter
from segtrain.aligner.guesses import Guess
from segtrain.aligner.parameters import Bootstrap
from segtrain.aligner.placement import Placement, Search, Speech
from segtrain.aligner.text import Text
from segtrain.aligner.text_path import GARBAGE_COLUMN, Scores
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames, Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import Alphabet


def place_words(front_end: FrontEnd, alphabet: Alphabet, frames: Frames, text: Text) -> Placement:
    """No word is found if the text fits hardly better than it does backwards, unless its times vouch for it."""
    speech = Speech.of(frames, front_end)
    if not len(speech):
        return placement.nowhere(speech, text)
    hearing = _Hearing(speech)
    for make_guess in (guesses.by_latin_forms, guesses.by_vowels_and_consonants):
        found, fits = hearing.place(text, make_guess(alphabet, text))
        if fits:
            return found
    return found if text.windows.is_found.mean() > 1 / 2 else placement.nowhere(speech, text)


class _Hearing:
    def __init__(self, speech: Speech) -> None:
        self._speech = speech
        self._letter_ratios = placement.likelihood_ratios(speech.pooled(self._starter_posteriors))
        size = flat_start.gaussian_size(speech.front_end)
        features = torch.from_numpy(speech.pooled(lambda frames: frames[:, :size]))
        self._statistics = flat_start.sufficient_statistics(features, size)

    def _starter_posteriors(self, frames: Frames) -> Frames:
        model = starter.model()
        own_frames = starter.in_its_terms(frames, self._speech.front_end)
        return placement.grouped_posteriors(model, own_frames, model.state_classes)

    def place(self, text: Text, guess: Guess) -> tuple[Placement, bool]:
        """Also says whether the text fits."""
        unit_ratios = self._letter_ratios[:, 1:] @ guess.shares
        unit_ratios[:, ~guess.shares.any(axis=0)] = 1
        first_scores = placement.scores_from(self._letter_ratios[:, 0], unit_ratios)
        search = Search(self._speech, text, guess.columns, guess.rules.search)
        scores = first_scores.copy()
        path = search.path(scores)
        for _ in range(guess.rules.rounds):
            scores = self._adapted(first_scores, search.columns_of(path), np.ones(len(path), bool))
            path = search.path(scores)
        found = search.placement(path, scores)
        return found, self._fits(text, guess, first_scores, search.columns_of(path), found.spans)

    def _adapted(self, first_scores: Scores, columns: Integers, is_learnt_from: Mask) -> Scores:
        """Adds the log-likelihood ratios of Gaussians that are fitted to these columns, one for each step."""
        _, column_count = first_scores.shape
        targets = torch.from_numpy(np.where(is_learnt_from, columns, GARBAGE_COLUMN))
        sums = torch.zeros(column_count, self._statistics.shape[1]).index_add_(0, targets, self._statistics)
        sums[GARBAGE_COLUMN] = 0
        gaussians, prior = flat_start.FlatStartResult.of(sums.double())
        likelihoods = self._statistics @ gaussians.weights
        likelihoods -= (likelihoods + prior.log()).logsumexp(dim=1, keepdim=True)
        scores: Scores = likelihoods.clamp_(min=Bootstrap.LEAST_LLR).mul_(Bootstrap.GAUSSIAN_SCALE).numpy()
        scores += Bootstrap.STARTER_SHARE * first_scores
        return scores

    def _fits(self, text: Text, guess: Guess, first_scores: Scores, columns: Integers, spans: FrameSpans) -> bool:
        """Better than backwards. A wrong text also finds places, so no Gaussian learns from the tested words."""
        found = np.flatnonzero(spans.is_found)
        tested_count = min(Bootstrap.TESTED_WORDS, len(found) // 2)
        if not tested_count:
            return False
        first, last = found[(len(found) - tested_count) // 2 :][[0, tested_count - 1]]
        step_frames = self._speech.frame_numbers
        is_tested = (spans.starts[first] <= step_frames[:, 0]) & (step_frames[:, 0] < spans.stops[last])
        scores = self._adapted(first_scores, columns, ~is_tested)[is_tested]
        excerpt = replace(self._speech, frame_numbers=step_frames[is_tested])
        unhinted = replace(text, windows=FrameSpans.none_found(len(spans)))[first : last + 1]
        words = guess.columns[first : last + 1]

        def total(order: slice) -> float:
            search = Search(excerpt, unhinted, words[order], guess.rules.search)
            return float(scores[np.arange(len(scores)), search.columns_of(search.path(scores))].sum())

        advantage = total(slice(None)) - total(slice(None, None, -1))
        unit_count = sum(map(len, words))
        return advantage >= Bootstrap.LEAST_ADVANTAGE * unit_count + Bootstrap.CHANCE_ADVANTAGE * math.sqrt(unit_count)
