"""First pieces of long recordings, with no model: a coarse flat start in a band around the diagonal.

Over minutes, equal Gaussians say nothing about where a letter lies. So the vowels, which the text alone gives away in
any alphabet, start out louder than the consonants, and the rhythm of syllables pulls the first alignment into place.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from segtrain.base.progress import Progress
from segtrain.core.arrays import Frames, Mask
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.ctc.search import best_path
from segtrain.core.parallel.process_group import ProcessGroup
from segtrain.learning.aligner.flat_start import Gaussians, flat_start
from segtrain.learning.aligner.hmm import Hmm, Word, banded_hmm, unit_counts, usual_variants, word_spans, words_of
from segtrain.learning.aligner.model import FIRST_UNIT_CLASS, AlignerModel
from segtrain.learning.aligner.parameters import Bootstrap, FirstModel
from segtrain.learning.aligner.pieces import Piece, locally_normalised, pieces_between
from segtrain.learning.aligner.posteriors import HmmBatch
from segtrain.learning.aligner.timing import mean_llr
from segtrain.learning.training.examples import Example


@dataclass
class _Excerpt:
    """The beginning of a recording, and the words that it may reach."""

    coarse_frames: Tensor
    words: list[Word]
    hmm: Hmm

    def as_batch(self) -> HmmBatch:
        lengths = torch.tensor([len(self.coarse_frames)])
        return HmmBatch(self.coarse_frames[None], lengths, GraphBatch.of([self.hmm.graph]))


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
    while True:
        consonant_surplus = np.where(is_vowel, 0, surplus)
        if consonant_surplus.max() <= 0:
            break
        vowel = consonant_surplus.argmax()
        is_vowel[vowel] = True
        surplus -= 2 * contacts[vowel]

    # It may find the two kinds the wrong way round. Vowels are the kind with fewer letters.
    is_consonant = contacts.any(axis=1) & ~is_vowel
    return is_vowel if is_vowel.sum() <= is_consonant.sum() else ~is_vowel


def first_pieces(model: AlignerModel, recordings: Iterable[Example], progress: Progress) -> list[list[Piece]]:
    """For as many of the recordings as it takes. `model` has one state a unit, and gives only its alphabet."""
    pooling = max(1, model.clock.frames_in(Bootstrap.FRAME_SECONDS))
    frames_wanted = model.clock.frames_in(Bootstrap.SECONDS)
    excerpts = []
    for recording in recordings:
        if frames_wanted < model.clock.frames_in(Bootstrap.SHORTEST_EXCERPT_SECONDS):
            break
        words = usual_variants(words_of(model.speller, recording.tokens))
        excerpts.append(_excerpt(model, recording.frames, words, frames_wanted, pooling))
        frames_wanted -= len(recording.frames)

    batches = [excerpt.as_batch() for excerpt in excerpts]
    means = _first_means(model, [word for excerpt in excerpts for word in excerpt.words])
    scales = np.geomspace(Bootstrap.FIRST_SCALE, Bootstrap.LAST_SCALE, Bootstrap.ROUNDS).tolist()
    progress.start("Finding first pieces", len(scales))
    gaussians, _ = flat_start(lambda: batches, model.front_end, means, scales, ProcessGroup(), progress)
    return [_pieces_of(model, excerpt, gaussians, pooling) for excerpt in excerpts]


def has_learnt(model: AlignerModel, unseen: Sequence[Example]) -> bool:
    """A model also learns to match wrong pieces. But then, on pieces it has not seen, words match as well backwards."""
    if not unseen:
        return False
    forwards = np.median([mean_llr(model, piece.frames, piece.tokens) for piece in unseen])
    backwards = np.median([mean_llr(model, piece.frames, piece.tokens[::-1]) for piece in unseen])
    return bool(forwards - backwards > FirstModel.LEAST_MARGIN_SHARE * model.typical_llr)


def _excerpt(model: AlignerModel, frames: Frames, words: list[Word], most_frames: int, pooling: int) -> _Excerpt:
    coarse_count = min(len(frames), most_frames) // pooling
    used = slice(0, coarse_count * pooling)
    normalised = locally_normalised(model.front_end, frames[:, : model.front_end.own_size], used)
    coarse_frames = normalised.reshape(coarse_count, pooling, -1).mean(axis=1)

    # The diagonal runs in time spent speaking, so that pauses do not bend it. The ramp keeps it rising.
    energy = model.front_end.energy(frames)
    is_spoken = energy > np.percentile(energy, Bootstrap.SILENT_PERCENT)
    speaking_time = np.cumsum(is_spoken) + np.linspace(0, 1, len(frames))
    states_to_word_end = np.cumsum(1 + unit_counts(words))
    diagonal = speaking_time[used][::pooling] / speaking_time[-1] * states_to_word_end[-1]

    words_in_band = words[: np.searchsorted(states_to_word_end, diagonal[-1] + Bootstrap.BAND_STATES) + 1]
    hmm = banded_hmm(model, words_in_band, diagonal, may_end_early=len(frames) > most_frames)
    return _Excerpt(torch.from_numpy(coarse_frames), words_in_band, hmm)


def _first_means(model: AlignerModel, words: Sequence[Word]) -> Tensor:
    """[classes, features]: zero, except for the energy."""
    numbered_words = []
    for (spelling,) in words:
        numbers = map(model.alphabet.number, spelling)
        numbered_words.append([number for number in numbers if number is not None])
    is_vowel = find_vowels(numbered_words, len(model.alphabet))
    means = torch.zeros(model.class_count, model.front_end.own_size)
    energies = model.front_end.energy(means)
    unit_energies = np.where(is_vowel, Bootstrap.VOWEL_ENERGY, Bootstrap.CONSONANT_ENERGY)
    energies[FIRST_UNIT_CLASS:] = torch.from_numpy(unit_energies)
    return means


def _pieces_of(model: AlignerModel, excerpt: _Excerpt, gaussians: Gaussians, pooling: int) -> list[Piece]:
    scores = gaussians.emissions(excerpt.coarse_frames, Bootstrap.LAST_SCALE).scores
    path, total = best_path(scores.numpy(), excerpt.hmm.graph)
    spans = word_spans(excerpt.hmm, path)
    reached = spans[: np.count_nonzero(spans.is_found)]
    if not np.isfinite(total) or not len(reached):
        return []
    reached.starts *= pooling
    reached.stops *= pooling
    return pieces_between(reached, unit_counts(excerpt.words), len(excerpt.coarse_frames) * pooling, model.clock)
