"""What every front end states and does."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, TypeVar

import numpy as np

from segtrain.audio import vad
from segtrain.audio.frontends import transforms
from segtrain.base.arrays import Floats, Frames, Samples
from segtrain.base.clock import Clock, to_samples
from segtrain.base.settings import FeatureSettings

_ArrayOrTensor = TypeVar("_ArrayOrTensor")

_CMVN_MARGIN_FRAMES = 25


class FrontEnd(ABC):
    """Turns samples into frames.

    A subclass gives the static features. Deltas and normalisation are the same for all. Threads share one.
    """

    energy_column: ClassVar[int]
    """The static feature that is the natural logarithm of a frame's energy."""
    projected_size = 0
    """The columns from a pretrained encoder that follow its own in a network's frames."""

    def __init__(self, settings: FeatureSettings) -> None:
        self.settings = settings

    @property
    @abstractmethod
    def static_size(self) -> int:
        """The features of a frame, without their deltas."""

    @abstractmethod
    def static_features(self, blocks: Iterable[Samples]) -> Frames:
        """[clock.frame_count(samples), static_size] of a mono signal that arrives in blocks of any size."""

    @functools.cached_property
    def clock(self) -> Clock:
        """The frames' length and shift, and the sample rate that the blocks have."""
        rate = self.settings.sample_rate
        window = to_samples(self.settings.window_ms / 1000, rate)
        hop = to_samples(self.settings.hop_ms / 1000, rate)
        return Clock(rate, window, hop)

    @property
    def mel_bands(self) -> int:
        """How many bands `remix_bands` takes. With none, augmentation leaves the frequency axis alone."""
        return 0

    def remix_bands(self, mixing: Floats) -> Floats:
        """From a linear map of the log mel bands, [bands, bands], to the same map of the static features."""
        raise NotImplementedError

    @property
    def own_size(self) -> int:
        """The columns that the front end makes itself: the static features and their deltas."""
        return self.static_size * (1 + self.settings.deltas)

    @property
    def size(self) -> int:
        """The columns of the frames that a network takes."""
        return self.own_size + self.projected_size

    def frames(self, blocks: Iterable[Samples]) -> Frames:
        """[time, own_size], as datasets store them: the static features, and then their deltas."""
        static = np.asarray(self.static_features(blocks), np.float32)
        if static.shape[1:] != (self.static_size,):  # A store keeps no shape, and would read other frames back.
            raise ValueError(f"{type(self).__name__} gave {static.shape}, but its static_size is {self.static_size}")
        if not self.settings.normalise:
            return transforms.with_deltas(static, self.settings.deltas)
        transforms.fill_digital_silence(static, self.energy_column)
        frames = transforms.with_deltas(static, self.settings.deltas)
        return transforms.cmvn(frames, self._spoken_span(frames), out=frames)

    def energy(self, frames: _ArrayOrTensor) -> _ArrayOrTensor:
        """The log energy of each frame of [..., size], as a view."""
        return frames[..., self.energy_column]  # type: ignore[index]

    def renormalised(self, frames: Frames, sample: slice = slice(None)) -> Frames:
        """A stretch of a long recording, normalised as an utterance is: by itself, or by a `sample` of its frames."""
        own = frames[:, : self.own_size]
        if self.settings.normalise:
            spoken = range(len(own))[sample][self._spoken_span(own[sample])]
            own = transforms.cmvn(own, slice(spoken.start, spoken.stop))
        projected = frames[:, self.own_size :]
        if not projected.size:
            return own
        return np.hstack([own, projected - projected[sample].mean(axis=0)])

    def _spoken_span(self, frames: Frames) -> slice:
        """Normalising over this span gives the same frames, however much silence surrounds the speech."""
        return vad.spoken_span(self.energy(frames), _CMVN_MARGIN_FRAMES)
