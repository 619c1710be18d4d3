"""An aligner's chain of states for a transcript, and the scores that its states take.

Speech that was not transcribed has two ways out. A pause always accepts some speech, at a low score. In decoding, a gap
may also take a detour that scores any speech nearly as well as the right letters do, but is dear to enter; so a false
start or an aside becomes one stretch, and the words around it stay together.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from segtrain.core.ctc.graph import ALWAYS, WordChain, word_gap_chain
from segtrain.core.text import Spelling
from segtrain.learning.examples import Edges
from segtrain.learning.model import BLANK, Model

_PAUSE_BONUS = 0.2
_TRAINING_PENALTY, _DECODING_PENALTY = 0.1, 0.5  # For speech in a pause.
_TRAINING_GAP, _DECODING_GAP = 0.3, 0.03  # The factor for a pause between two words.
_DETOUR_WEIGHT = 1e-5
_DETOUR_FIT = 0.45  # Of what the right letters typically score.
_SLACK = 1  # Frames by which a boundary may differ from a corrected one.
_SLOW_SECONDS, _FAST_SECONDS = 0.088, 0.072
_SLOW_SKIP, _FAST_SKIP = 0.001, 0.2


def spellings_of(model: Model, tokens: Sequence[str]) -> list[list[Spelling]]:
    """The variants of each token that is not bare punctuation."""
    return [model.speller.variants(token) for token in tokens if model.speller.is_word(token)]


def unknown_class(model: Model) -> int:
    """It follows the network's classes, and accepts any speech. The detour's class follows it."""
    return len(model.network.prior)


def chain_for_speed(seconds_a_unit: float) -> tuple[int, float]:
    """The states of a letter, and the factor for skipping one.

    Fast speech and silent letters need short chains. In slow speech, those only let words shrink into noise.
    """
    slowness = np.clip((seconds_a_unit - _FAST_SECONDS) / (_SLOW_SECONDS - _FAST_SECONDS), 0, 1)
    return 3 if slowness < 0.5 else 4, float(_FAST_SKIP * (_SLOW_SKIP / _FAST_SKIP) ** slowness)


def frames_required(words: Sequence[Sequence[Spelling]], states: int) -> int:
    return sum(min(map(len, variants)) * states // 2 + 1 for variants in words)


def build_chain(
    model: Model, words: Sequence[Sequence[Spelling]], corrected: Edges | None = None, decoding: bool = False
) -> WordChain:
    states, unknown = model.states, unknown_class(model)

    def classes(spelling: Spelling) -> list[int]:
        numbers = map(model.alphabet.number, spelling)
        return [unknown if at is None else 1 + at * states + state for at in numbers for state in range(states)]

    gap_weight, detour = (_DECODING_GAP, (unknown + 1, _DETOUR_WEIGHT)) if decoding else (_TRAINING_GAP, None)
    runs = [list(map(classes, variants)) for variants in words]
    chain = word_gap_chain(runs, BLANK, gap_weight, model.skip_weight, detour)
    if corrected:
        edges = np.array(corrected)
        lacking = [frames_required([variants], states) for variants in words] - (edges[:, 1] - edges[:, 0])
        slack = np.repeat(_SLACK + np.maximum(0, lacking), 2)
        chain.graph.opens[:] = np.r_[0, edges.ravel() - slack][chain.places]
        chain.graph.closes[:] = np.r_[edges.ravel() + slack, ALWAYS][chain.places]
    return chain


def state_scores(ratios: Tensor, scale: float, penalty: float = _TRAINING_PENALTY) -> tuple[Tensor, Tensor]:
    """From log-likelihood ratios to scores, which end with the unknown class's; and silence's share of a pause."""
    scaled = ratios * scale
    speech = scaled[..., 1:].logsumexp(dim=-1) - math.log(scaled.shape[-1] - 1)
    silence = scaled[..., BLANK] + _PAUSE_BONUS
    scaled[..., BLANK] = torch.logaddexp(silence, speech - penalty)
    return torch.cat([scaled, speech[..., None]], dim=-1), (silence - scaled[..., BLANK]).exp()


def decoding_scores(ratios: Tensor, model: Model) -> tuple[Tensor, Tensor]:
    """Scores that end with the detour's, and for each frame whether it sounds like speech."""
    scale = model.settings.aligner.scale
    scores = state_scores(ratios, scale, _DECODING_PENALTY)[0]
    speech = ratios[:, BLANK] < 0
    if speech.any():  # The mean over letters is lower for a sharper model, so it is set against this model's own fit.
        scores[:, -1] += _DETOUR_FIT * scale * model.typical_fit - scores[speech, -1].mean()
    return torch.cat([scores, torch.maximum(scores[:, BLANK], scores[:, -1])[:, None]], dim=1), speech


def targets_from(posteriors: Tensor, silent: Tensor) -> Tensor:
    """Stray and unknown speech train nothing."""
    posteriors[..., BLANK] *= silent
    return posteriors[..., :-1]
