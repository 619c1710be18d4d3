"""One diagonal Gaussian for each class, as the flat start and the second pass use them.

A frame's sufficient statistics are a one, its features and their squares. Their sums over a class's frames give that
class's Gaussian, and their product with the Gaussians' weights, [statistics, classes], gives the log-likelihoods.
"""

from dataclasses import dataclass
from typing import Generic

from segtrain.acoustic.softmax import log_sum_exp
from segtrain.acoustic.values import Values, library_of
from segtrain.audio.frontends.base import FrontEnd

_PROJECTED_COLUMNS = 39  # The strongest of a pretrained encoder's. Stored Gaussians depend on this number.


@dataclass(frozen=True)
class Gaussians(Generic[Values]):
    weights: Values
    prior: Values
    """Each class's share of the frames."""

    @property
    def columns(self) -> int:
        """Of the frames, that they model."""
        return len(self.weights) // 2

    def llrs(self, statistics: Values) -> Values:
        """Each class's log-likelihood ratio on each frame, against the mixture of all."""
        likelihoods = statistics @ self.weights
        return likelihoods - log_sum_exp(likelihoods + library_of(self.prior).log(self.prior))[..., None]


def feature_count(front_end: FrontEnd) -> int:
    """How many of a frame's columns the Gaussians model."""
    return front_end.own_size + min(front_end.projected_size, _PROJECTED_COLUMNS)


def sufficient_statistics(frames: Values, front_end: FrontEnd) -> Values:
    library = library_of(frames)
    features = frames[..., : feature_count(front_end)]
    return library.concatenate([library.ones_like(frames[..., :1]), features, features * features], axis=-1)
