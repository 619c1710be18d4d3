"""Estimates the Gaussians of scoring/gaussians.py from each class's summed statistics."""

import torch
from torch import Tensor

from segtrain.aligner.scoring.gaussians import Gaussians, feature_count
from segtrain.audio.frontends.base import FrontEnd

_PRIOR_FRAMES = 5
_VARIANCE_SMOOTHING_FRAMES = 20


def fitted_gaussians(sums: Tensor) -> Gaussians[Tensor]:
    smoothed = sums[:, 0] + 1
    return Gaussians(estimate_weights(sums), (smoothed / smoothed.sum()).float())


def zero_sums(class_count: int, front_end: FrontEnd) -> Tensor:
    """[classes, statistics], to add frames to."""
    return torch.zeros(class_count, 1 + 2 * feature_count(front_end), dtype=torch.float64)


def estimate_weights(sums: Tensor) -> Tensor:
    """Each class also gets some frames of a standard normal, and its variance some frames of the mean variance."""
    size = sums.shape[1] // 2
    occupancies, totals, squares = sums.split([1, size, size], dim=1)
    counts = occupancies + _PRIOR_FRAMES
    means = totals / counts
    variances = (squares + _PRIOR_FRAMES) / counts - means.square()
    smoothed = variances * counts + variances.mean(dim=0) * _VARIANCE_SMOOTHING_FRAMES
    return weights_of(means, smoothed / (counts + _VARIANCE_SMOOTHING_FRAMES))


def weights_of(means: Tensor, variances: Tensor) -> Tensor:
    """Both are [classes, features]."""
    constants = -0.5 * (means.square() / variances + variances.log()).sum(dim=1, keepdim=True)
    weights = torch.cat([constants, means / variances, -0.5 / variances], dim=1)
    return weights.T.float().contiguous()
