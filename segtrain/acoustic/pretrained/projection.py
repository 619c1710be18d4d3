"""From an encoder's layer to a few columns on a front end's clock: mean removal, PCA whitening and interpolation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from segtrain.acoustic.pretrained.spec import SAMPLE_RATE, EncoderSpec
from segtrain.base.arrays import Frames, LayerFrames
from segtrain.base.clock import Clock

MOST_COLUMNS = 128
MEAN_SECONDS = 30
"""An utterance loses its own mean. In a longer one, each frame loses that of so much audio around it."""

_VARIANCE_FLOOR = 1e-4  # Of a standardised frame's. A direction that the sample lacks must not be blown up.
_FRAMES_AT_ONCE = 4096


def most_columns(encoder: EncoderSpec) -> int:
    """How many columns a projection can have. Standardising a frame takes away one direction."""
    return max(1, encoder.width - 1)


@dataclass(frozen=True)
class Projection:
    """Reduces one layer of an encoder to the few columns that a model takes beside its front end's."""

    encoder: EncoderSpec
    layer: int
    matrix: NDArray[np.float32]
    """[encoder.width, columns], with the strongest component first."""

    @classmethod
    def fit(cls, encoder: EncoderSpec, layer: int, excerpts: Iterable[LayerFrames], columns: int) -> Self:
        """Finds the principal components of some excerpts. No excerpt is longer than `MEAN_SECONDS`."""
        scatter = np.zeros((encoder.width, encoder.width))
        frame_count = 0
        for excerpt in excerpts:
            centred = excerpt.astype(np.float32)
            centred -= centred.mean(axis=0)
            scatter += centred.T @ centred
            frame_count += len(centred)
        variances, directions = np.linalg.eigh(scatter / frame_count)
        strongest = np.argsort(-variances)[:columns]
        matrix = directions[:, strongest] / np.sqrt(np.maximum(variances[strongest], _VARIANCE_FLOOR))
        matrix *= np.sign(matrix[np.abs(matrix).argmax(axis=0), np.arange(columns)])  # LAPACK's signs are arbitrary.
        return cls(encoder, layer, np.ascontiguousarray(matrix, np.float32))

    @property
    def columns(self) -> int:
        return self.matrix.shape[1]

    def joined(self, frames: Frames, clock: Clock, layer_chunks: Iterable[LayerFrames]) -> Frames:
        """Appends the projected columns to a front end's frames. The layer's chunks follow each other in time."""
        projected = np.concatenate([block for chunk in layer_chunks for block in self._projected(chunk)])
        self._remove_mean(projected)  # The projection is linear, and its result is the smaller array.
        joined = np.empty((len(frames), frames.shape[1] + self.columns), np.float32)
        joined[:, : -self.columns] = frames
        for first in range(0, len(frames), _FRAMES_AT_ONCE):
            block = joined[first : first + _FRAMES_AT_ONCE, -self.columns :]
            block[:] = self._interpolated(projected, np.arange(first, first + len(block)), clock)
        return joined

    def _projected(self, chunk: LayerFrames) -> Iterable[Frames]:
        for first in range(0, len(chunk), _FRAMES_AT_ONCE):
            yield np.asarray(chunk[first : first + _FRAMES_AT_ONCE], np.float32) @ self.matrix

    def _remove_mean(self, projected: Frames) -> None:
        window = self.encoder.frames_in(MEAN_SECONDS)
        if len(projected) <= window:
            projected -= projected.mean(axis=0)
            return
        from scipy.ndimage import uniform_filter1d  # Slow to import, and most corpora do without.

        projected -= uniform_filter1d(projected, window, axis=0, mode="reflect")

    def _interpolated(self, projected: Frames, frame_numbers: NDArray[np.integer], clock: Clock) -> Frames:
        """The projected columns, interpolated linearly at the centres of those frames of the clock."""
        centres = (frame_numbers * clock.hop + clock.window / 2) * (SAMPLE_RATE / clock.sample_rate)
        last = len(projected) - 1
        positions = ((centres - self.encoder.first_centre) / self.encoder.hop).clip(0, last)
        earlier = positions.astype(int)
        later = np.minimum(earlier + 1, last)
        fraction = (positions - earlier).astype(np.float32)[:, None]
        return projected[earlier] * (1 - fraction) + projected[later] * fraction
