"""First cuts of long recordings, with no model: a coarse flat start in a band around the diagonal.

Over minutes, equal Gaussians say nothing about where a letter lies. So the vowels, which the text alone gives away in
any alphabet, start out louder than the consonants, and the rhythm of syllables pulls the first alignment into place.
"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.base.progress import Progress
from segtrain.core.ctc.graph import GraphBatch, WordChain
from segtrain.core.ctc.search import best_path
from segtrain.core.features import Frames
from segtrain.core.team import Team
from segtrain.core.text import Spelling
from segtrain.learning.chains import build_chain, spellings_of, state_scores
from segtrain.learning.examples import Example
from segtrain.learning.flat_start import Chains, flat_start, powers
from segtrain.learning.long_recordings import Piece, local_frames, pieces_between, word_extents
from segtrain.learning.model import Model
from segtrain.learning.timing import measure_fit

_SECONDS = 8 * 60  # From the beginnings of the recordings: enough for a first model.
_STEP_SECONDS = 0.03
_BAND_STATES = 400
_ROUNDS = 30
_SCALES = 0.1, 0.4
_LOUDER = 0.6
_CLEAR_MARGIN = 0.35


def find_vowels(words: Iterable[Sequence[int]], letters: int) -> NDArray[np.bool_]:
    """Sukhotin's algorithm: vowels and consonants stand beside each other more often than beside their own kind."""
    beside = np.zeros((letters, letters))
    for word in words:
        for left, right in itertools.pairwise(word):
            beside[left, right] += left != right
    beside += beside.T
    vowels, totals = np.zeros(letters, bool), beside.sum(axis=1)
    while (totals * ~vowels).max() > 0:
        vowel = (totals * ~vowels).argmax()
        vowels[vowel], totals = True, totals - 2 * beside[vowel]
    # It may find the two kinds the wrong way round. Vowels are the kind with fewer letters.
    return vowels if vowels.sum() <= (beside.any(axis=1) & ~vowels).sum() else ~vowels


def first_pieces(model: Model, recordings: Iterable[tuple[Frames, list[str]]], progress: Progress) -> list[list[Piece]]:
    """For as many of the recordings as it takes. `model` has one state a letter, and gives only its alphabet."""
    clock, features = model.settings.features.clock, model.settings.features.size
    step, room = max(1, clock.frames_in(_STEP_SECONDS)), clock.frames_in(_SECONDS)
    excerpts = []
    for frames, tokens in recordings:
        if room < clock.frames_in(60):
            break
        excerpts.append(_excerpt(model, frames, [variants[:1] for variants in spellings_of(model, tokens)], room, step))
        room -= len(frames)
    spelt = (map(model.alphabet.number, variants[0]) for _, _, words in excerpts for variants in words)
    vowels = find_vowels(([number for number in word if number is not None] for word in spelt), len(model.alphabet))
    means = torch.zeros(1 + len(vowels), features)
    means[1:, 0] = torch.from_numpy(np.where(vowels, _LOUDER, -_LOUDER / 2))
    batches = [
        Chains(coarse[None], torch.tensor([len(coarse)]), GraphBatch.of([chain.graph])) for coarse, chain, _ in excerpts
    ]
    gaussians = flat_start(lambda: batches, means, np.geomspace(*_SCALES, _ROUNDS).tolist(), Team(), progress)[0]

    found = []
    for coarse, chain, words in excerpts:
        path, total = best_path(state_scores(powers(coarse) @ gaussians, _SCALES[1])[0].numpy(), chain.graph)
        edges = word_extents(chain, path) * step
        edges = edges[: (edges[:, 0] >= 0).sum()] if np.isfinite(total) else edges[:0]
        sizes = np.array([len(variants[0]) for variants in words])
        found.append(pieces_between(edges, sizes, len(coarse) * step, model) if len(edges) else [])
    return found


def has_learnt(model: Model, unseen: Iterable[Example]) -> bool:
    """A model also learns to fit wrong cuts. But then, on pieces it has not seen, the words fit as well backwards."""
    fits = [[measure_fit(model, one.frames, tokens) for tokens in (one.tokens, one.tokens[::-1])] for one in unseen]
    forwards, backwards = np.median(fits, axis=0) if fits else (0, 0)
    return bool(forwards - backwards > _CLEAR_MARGIN * model.typical_fit)


def _excerpt(
    model: Model, frames: Frames, words: list[list[Spelling]], most: int, step: int
) -> tuple[torch.Tensor, WordChain, list[list[Spelling]]]:
    """The diagonal runs in time spent speaking, so that pauses do not bend it."""
    spoken = np.cumsum(frames[:, 0] > np.percentile(frames[:, 0], 30)) + np.linspace(0, 1, len(frames))
    count, states = min(len(frames), most) // step, np.cumsum([1 + len(variants[0]) for variants in words])
    diagonal = spoken[: count * step : step] / spoken[-1] * states[-1]
    words = words[: np.searchsorted(states, diagonal[-1] + _BAND_STATES) + 1]
    chain = build_chain(model, words)
    graph, numbers = chain.graph, np.arange(len(chain.places))
    graph.opens[:], graph.closes[:] = (np.searchsorted(diagonal, numbers + side * _BAND_STATES) for side in (-1, 1))
    if len(frames) > most:
        graph.final = numbers[graph.closes >= count].tolist()
    coarse = local_frames(model, frames, 0, count * step).reshape(count, step, -1).mean(axis=1)
    return torch.from_numpy(coarse), chain, words
