"""One diagonal Gaussian for each class, as the flat start and the second pass use them.

A frame's sufficient statistics are a one, its features and their squares. Their sums over a class's frames give that
class's Gaussian, and their product with the Gaussians' weights, [statistics, classes], gives the log-likelihoods.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from segtrain.aligner.scoring.scores import log_sum_exp
from segtrain.audio.frontends.base import FrontEnd

_PROJECTED_COLUMNS = 39  # The strongest of a pretrained encoder's. Stored Gaussians depend on this number.
_PRIOR_FRAMES = 5
_VARIANCE_SMOOTHING_FRAMES = 20


class Gaussians(NamedTuple):
    weights: Tensor
    prior: Tensor
    """Each class's share of the frames."""

    @classmethod
    def of(cls, sums: Tensor) -> Self:
        """Fits them to each class's summed statistics."""
        smoothed = sums[:, 0] + 1
        return cls(estimate_weights(sums), (smoothed / smoothed.sum()).float())

    @property
    def columns(self) -> int:
        """Of the frames, that they model."""
        return len(self.weights) // 2

    def llrs(self, statistics: Tensor) -> Tensor:
        """Each class's log-likelihood ratio on each frame, against the mixture of all."""
        likelihoods = statistics @ self.weights
        return likelihoods - log_sum_exp(likelihoods + self.prior.log())[..., None]


def feature_count(front_end: FrontEnd) -> int:
    """How many of a frame's columns the Gaussians model."""
    return front_end.own_size + min(front_end.projected_size, _PROJECTED_COLUMNS)


def sufficient_statistics(frames: Tensor, front_end: FrontEnd) -> Tensor:
    ones = frames.new_ones(*frames.shape[:-1], 1)
    features = frames[..., : feature_count(front_end)]
    return torch.cat([ones, features, features.square()], dim=-1)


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
