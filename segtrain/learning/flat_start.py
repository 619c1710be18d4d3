"""First alignments from no model at all: one diagonal Gaussian for each state, re-estimated by forward-backward."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from segtrain.base.progress import Progress
from segtrain.core.ctc import backend
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.team import Team
from segtrain.learning.chains import state_scores, targets_from
from segtrain.learning.model import BLANK

_PSEUDO_FRAMES = 5
_VARIANCE_FRAMES = 20
_QUIET_SHARE = 0.1


@dataclass
class Chains:
    """A batch's unchanged frames, and its graphs."""

    frames: Tensor
    lengths: Tensor
    graphs: GraphBatch


def powers(frames: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(frames[..., :1]), frames, frames.square()], dim=-1)


def gaussian_targets(gaussians: Tensor, chains: Chains, scale: float, triton: bool = True) -> Tensor:
    """`gaussians` is [1 + 2 * features, classes], and maps 1, x and x squared to log-likelihoods."""
    scores, silent = state_scores(powers(chains.frames) @ gaussians, scale)
    return targets_from(backend.posteriors(scores, chains.lengths, chains.graphs, triton)[1], silent)


def flat_start(
    batches: Callable[[], Iterable[Chains]], means: Tensor, scales: Sequence[float], team: Team, progress: Progress
) -> tuple[Tensor, Tensor]:
    """The Gaussians, and each class's share of the frames.

    `batches` gives this rank's part of the data. The states start from `means`, [classes, features], except for the
    pause, which starts from the quietest frames. Each scale is one round.
    """
    progress.start("Flat start", len(scales))
    sums = torch.zeros(len(means), 1 + 2 * means.shape[1], dtype=torch.float64)
    for chains in batches():
        for frames, length in zip(chains.frames, chains.lengths.tolist()):
            quietest = frames[:length, 0].argsort(stable=True)[: max(1, int(_QUIET_SHARE * length))]
            sums[BLANK] += powers(frames[quietest]).sum(dim=0)
    gaussians = _estimate(team.add_up(sums))
    gaussians[:, 1:] = _as_weights(means, torch.ones_like(means))[:, 1:]
    for scale in scales:
        sums.zero_()
        for chains in batches():
            sums += gaussian_targets(gaussians, chains, scale).flatten(0, 1).T @ powers(chains.frames).flatten(0, 1)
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
    return _as_weights(means, variances)


def _as_weights(means: Tensor, variances: Tensor) -> Tensor:
    constants = -0.5 * (means.square() / variances + variances.log()).sum(dim=1, keepdim=True)
    return torch.cat([constants, means / variances, -0.5 / variances], dim=1).T.float().contiguous()
