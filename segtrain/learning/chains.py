"""An aligner's chain of states for a transcript, and the scores that its states take."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from segtrain.core.ctc.graph import ALWAYS, WordChain, word_gap_chain
from segtrain.core.text import Spelling
from segtrain.learning.examples import Edges
from segtrain.learning.model import BLANK, Model

PAUSE_BONUS = 0.2
STRAY_SCORE = -0.1
GAP_WEIGHT = 0.3
STRAY_WEIGHT = 1e-4
SKIP_WEIGHT = 0.0
_SLACK = 1  # Frames by which a boundary may differ from a corrected one.


def spellings_of(model: Model, tokens: Sequence[str]) -> list[list[Spelling]]:
    """The variants of each token that is not bare punctuation."""
    return [model.speller.variants(token) for token in tokens if model.speller.is_word(token)]


def unknown_class(model: Model) -> int:
    """It follows the network's classes, and accepts any speech."""
    return len(model.network.prior)


def shortest_frames(spelling: Spelling, states: int) -> int:
    return len(spelling) * states // 2 + 1 if SKIP_WEIGHT else len(spelling) * states


def frames_required(words: Sequence[Sequence[Spelling]], states: int) -> int:
    return sum(min(shortest_frames(variant, states) for variant in variants) for variants in words)


def build_chain(model: Model, words: Sequence[Sequence[Spelling]], corrected: Edges | None = None) -> WordChain:
    states, unknown = model.settings.aligner.states, unknown_class(model)

    def classes(spelling: Spelling) -> list[int]:
        numbers = map(model.alphabet.number, spelling)
        return [
            unknown if number is None else 1 + number * states + state for number in numbers for state in range(states)
        ]

    chain = word_gap_chain(
        [list(map(classes, variants)) for variants in words],
        BLANK,
        GAP_WEIGHT,
        SKIP_WEIGHT,
        (unknown + 1, STRAY_WEIGHT),
    )
    if corrected:
        edges = np.array(corrected)
        lacking = [frames_required([variants], states) for variants in words] - (edges[:, 1] - edges[:, 0])
        slack = np.repeat(_SLACK + np.maximum(0, lacking), 2)
        chain.graph.opens[:] = np.r_[0, edges.ravel() - slack][chain.places]
        chain.graph.closes[:] = np.r_[edges.ravel() + slack, ALWAYS][chain.places]
    return chain


def state_scores(ratios: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """From each class's log-likelihood ratio to scores, with two more classes: unknown speech, and the detour.

    The detour accepts silence and any speech, which soaks up what was not transcribed. The second result marks
    the frames where it is silence. A ratio of zero is what speech in general scores.
    """
    scaled = ratios * scale
    silence = scaled[..., BLANK].add_(PAUSE_BONUS)
    added = torch.stack([torch.zeros_like(silence), silence.clamp(min=STRAY_SCORE)], dim=-1)
    return torch.cat([scaled, added], dim=-1), silence > STRAY_SCORE


def targets_from(posteriors: Tensor, silent: Tensor) -> Tensor:
    """Stray and unknown speech train nothing."""
    posteriors[..., BLANK] += posteriors[..., -1] * silent
    return posteriors[..., :-2]
