"""Times the words and letters of one utterance, in frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.base.clock import Clock
from segtrain.core.ctc import cpu_graph
from segtrain.core.ctc.graph import GraphBatch, WordChain
from segtrain.core.features import Frames, steady_and_quiet
from segtrain.core.text import Spelling
from segtrain.learning.chains import build_chain, decoding_scores, spellings_of, unknown_class
from segtrain.learning.examples import Edges
from segtrain.learning.model import BLANK, Model

Floats = NDArray[np.float64]

# Sounds decay more slowly than they begin, so a change is heard late: this much on synthetic speech with exact times.
_LAG_SECONDS = 0.005
_TONE_SECONDS = 0.6
_FADING_SECONDS, _AROUND_SECONDS = 0.1, 0.35
_STILL_LOUD, _RIPPLE = 0.35, 0.1  # Shares of the drop in log energy from the word to the pause.


@dataclass
class TimedWord:
    spelling: Spelling
    edges: Floats
    """Before each unit and after the last, in frames and their fractions."""
    fit: float
    """The mean log-likelihood ratio of its states on its frames."""
    estimated: bool
    """Whether the model knows none of its units."""
    placed: bool = True
    """False where a long recording gave no sure place for it."""


@dataclass
class Timing:
    words: list[TimedWord]
    fit: float
    stray: NDArray[np.float32]
    """For each frame, the probability that it is speech that no word explains."""


def likelihood_ratios(model: Model, frames: Frames) -> torch.Tensor:
    """Room tone is a pause, even of a kind that the model has never heard and takes for a hiss."""
    ratios = model.log_probs(frames) - model.network.prior.log().cpu()
    tone = torch.from_numpy(steady_and_quiet(frames[:, 0], model.settings.features.clock.frames_in(_TONE_SECONDS)))
    ratios[tone] = ratios[tone].clamp(max=-1)
    ratios[tone, BLANK] = 1
    return ratios


def time_words(
    model: Model, frames: Frames, words: Sequence[Sequence[Spelling]], corrected: Edges | None = None
) -> Timing | None:
    """None if the frames are too few."""
    ratios = likelihood_ratios(model, frames)
    scores, speech = decoding_scores(ratios, model)
    chain = build_chain(model, words, corrected, decoding=True)
    posteriors = _state_posteriors(scores, chain)
    if posteriors is None:
        return time_words(model, frames, words) if corrected else None
    if any(len(variants) > 1 for variants in words):
        occupancy = posteriors.max(axis=0)
        likeliest = [variants[occupancy[firsts].argmax()] for variants, firsts in zip(words, chain.branches)]
        chosen = build_chain(model, [[spelling] for spelling in likeliest], corrected, decoding=True)
        if (posteriors := _state_posteriors(scores, chosen)) is None:
            return time_words(model, frames, [[min(variants, key=len)] for variants in words], corrected)
        words, chain = [[spelling] for spelling in likeliest], chosen

    classes, states = chain.graph.classes, model.states
    known = (classes != BLANK) & (classes < unknown_class(model))
    time = posteriors.sum(axis=0) * known
    evidence = np.einsum("ts,ts->s", posteriors, ratios.numpy()[:, classes * known]) * known
    times, evidences = (np.bincount(chain.places, values)[1::2] for values in (time, evidence))
    firsts = [first + states * np.arange(len(spelling) + 1) for (first,), (spelling,) in zip(chain.branches, words)]
    crossings = _crossings(posteriors, np.concatenate(firsts))
    crossings[crossings < len(frames) - 1] -= _LAG_SECONDS / model.settings.features.clock.frame_seconds
    edges = np.split(crossings.clip(0), np.cumsum(list(map(len, firsts)))[:-1])
    if not corrected:
        _follow_fading(edges, frames[:, 0], model.settings.features.clock)
    timed = [
        TimedWord(spelling, edges[at], evidences[at] / max(times[at], 1e-6), not times[at])
        for at, (spelling,) in enumerate(words)
    ]
    stray = posteriors[:, chain.places % 2 == 0].sum(axis=1) * speech.numpy()
    return Timing(timed, float(evidence.sum() / max(time.sum(), 1e-6)), stray)


def _follow_fading(edges: list[Floats], energy: Frames, clock: Clock) -> None:
    """A model takes a fading sound for a pause, so a word before one goes on while it is still loud and falling."""
    longest, around = clock.frames_in(_FADING_SECONDS), clock.frames_in(_AROUND_SECONDS)
    energy = np.convolve(np.pad(energy, 1, "edge"), np.ones(3) / 3, "valid").astype(np.float32)
    for word, following in zip(edges, [*(round(word[0]) for word in edges[1:]), len(energy) + longest]):
        start, end = round(word[0]), round(word[-1])
        if following - end >= longest and start < end < len(energy):
            after = energy[end : min(following, end + around)]
            floor, peak = after.min(), energy[max(start, end - around) : end].max()
            falling = after < np.minimum.accumulate(after) + _RIPPLE * (peak - floor)
            word[-1] += min(longest, int((falling & (after > floor + _STILL_LOUD * (peak - floor))).argmin()))


def measure_fit(model: Model, frames: Frames, tokens: Sequence[str]) -> float:
    timing = time_words(model, frames, spellings_of(model, tokens))
    return timing.fit if timing else 0.0


def _state_posteriors(scores: torch.Tensor, chain: WordChain) -> NDArray[np.float32] | None:
    lengths, graphs = torch.tensor([len(scores)]), GraphBatch.of([chain.graph])
    total, posteriors = cpu_graph.forward_backward(scores[None], lengths, graphs, by_state=True)
    return posteriors[0, :, : len(chain.places)].numpy() if total.isfinite() else None


def _crossings(posteriors: NDArray[np.float32], states: NDArray[np.int64]) -> Floats:
    """The median time of reaching each state of a chain without branches. It has the least expected error."""
    frames = len(posteriors)
    reached = np.ones((frames + 2, len(states)), np.float32)
    reached[0], reached[1:-1] = 0, 1 - posteriors.cumsum(axis=1)[:, states - 1]
    after, columns = (reached >= 0.5).argmax(axis=0), np.arange(len(states))
    low, high = reached[after - 1, columns], reached[after, columns]
    return np.maximum.accumulate((after - 1.5 + (0.5 - low) / (high - low)).clip(0, frames))
