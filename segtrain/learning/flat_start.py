"""First alignments from no model at all: one diagonal Gaussian for each state, re-estimated by forward-backward."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from segtrain.base.progress import Progress
from segtrain.core.ctc import backend
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.team import Team
from segtrain.learning.chains import state_scores, targets_from
from segtrain.learning.model import BLANK

FIRST_SCALE, LAST_SCALE = 0.02, 0.2
"""Of the log-likelihoods. Frames are far from independent, and a low scale keeps early guesses open."""
_PSEUDO_FRAMES = 5
_VARIANCE_FRAMES = 20
_QUIET_SHARE = 0.1


@dataclass
class Chains:
    """A batch's unchanged frames, and its graphs."""

    frames: Tensor
    lengths: Tensor
    graphs: GraphBatch


def _powers(frames: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(frames[..., :1]), frames, frames.square()], dim=-1)


def gaussian_targets(gaussians: Tensor, chains: Chains, scale: float = 0, triton: bool = True) -> Tensor:
    """`gaussians` is [1 + 2 * features, classes], and maps 1, x and x squared to log-likelihoods."""
    scale = scale or LAST_SCALE
    scaled = _powers(chains.frames) @ gaussians * scale
    general = scaled[..., 1:].logsumexp(dim=2, keepdim=True) - math.log(scaled.shape[2] - 1)
    scores, silent = state_scores(scaled - general, 1)
    return targets_from(backend.posteriors(scores, chains.lengths, chains.graphs, triton)[1], silent)


def flat_start(
    batches: Callable[[], Iterable[Chains]], classes: int, features: int, rounds: int, team: Team, progress: Progress
) -> tuple[Tensor, Tensor]:
    """The Gaussians, and each class's share of the frames. `batches` gives this rank's part of the data."""
    progress.start("Flat start", rounds)
    sums = torch.zeros(classes, 1 + 2 * features, dtype=torch.float64)
    for chains in batches():
        for frames, length in zip(chains.frames, chains.lengths.tolist()):
            quietest = frames[:length, 0].argsort(stable=True)[: max(1, int(_QUIET_SHARE * length))]
            sums[BLANK] += _powers(frames[quietest]).sum(dim=0)
    gaussians = _estimate(team.add_up(sums))
    for scale in np.geomspace(FIRST_SCALE, LAST_SCALE, rounds).tolist():
        sums.zero_()
        for chains in batches():
            sums += gaussian_targets(gaussians, chains, scale).flatten(0, 1).T @ _powers(chains.frames).flatten(0, 1)
        gaussians = _estimate(team.add_up(sums))
        progress.advance()
    return gaussians, ((sums[:, 0] + 1) / (sums[:, 0] + 1).sum()).float()


def _estimate(sums: Tensor) -> Tensor:
    """Each state also gets pseudo-frames of a standard normal, and its variance some of the mean variance."""
    first, second = sums[:, 1:].chunk(2, dim=1)
    counts = sums[:, :1] + _PSEUDO_FRAMES
    means = first / counts
    variances = (second + _PSEUDO_FRAMES) / counts - means.square()
    variances = (variances * counts + variances.mean(dim=0) * _VARIANCE_FRAMES) / (counts + _VARIANCE_FRAMES)
    constants = -0.5 * (means.square() / variances + variances.log()).sum(dim=1, keepdim=True)
    return torch.cat([constants, means / variances, -0.5 / variances], dim=1).T.float().contiguous()
