"""Mixes channels down to one, without letting them cancel."""

import numpy as np

from segtrain.base.arrays import Samples

# The power of the channels' sum over the sum of their powers. It is 1 for unrelated channels, 2 for two equal ones,
# and 0 for opposite ones. An inverted copy at a third of the gain gives this.
_CANCELLING_RATIO = 0.4


class Covariance:
    """Tells whether channels would cancel in a mix. It is summed over blocks of [samples, channels]."""

    def __init__(self, channels: int) -> None:
        self._matrix = np.zeros((channels, channels))

    def add(self, block: Samples) -> None:
        centred = np.array(block.T, order="C")
        with np.errstate(all="ignore"):  # NaN and infinite samples are refused elsewhere.
            centred -= centred.mean(axis=1, keepdims=True)
            self._matrix += [[one @ other for other in centred] for one in centred]

    def cancels(self) -> bool:
        return bool(self._matrix.sum() < _CANCELLING_RATIO * self._matrix.trace())

    def in_phase_weights(self) -> Samples:
        """Weights for the mean, with every channel inverted that opposes the loudest."""
        loudest = self._matrix.diagonal().argmax()
        signs = np.where(self._matrix[loudest] < 0, -1, 1)
        return (signs / len(signs)).astype(np.float32)


def mean_weights(channels: int) -> Samples:
    return np.full(channels, 1 / channels, np.float32)


def to_mono(samples: Samples) -> Samples:
    """From [samples, channels] to [samples]: the mean, in phase if it would otherwise cancel."""
    channels = samples.shape[1]
    covariance = Covariance(channels)
    if len(samples):
        covariance.add(samples)
    weights = covariance.in_phase_weights() if covariance.cancels() else mean_weights(channels)
    return samples @ weights
