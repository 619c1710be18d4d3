"""A word encoder's model."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.acoustic.model import on_device
from segtrain.base.arrays import Frames
from segtrain.training.standard_ctc import CtcModel

_SEGMENTS_AT_ONCE = 512


class WordsModel(CtcModel):
    embeds = True

    @on_device
    def encode(self, segments: Frames) -> tuple[Tensor, NDArray[np.float32]]:
        """From [words, length, features] to logits [words, output frames, classes] and unit vectors [words, size]."""
        logits, vectors = self.network(torch.tensor(segments, device=self.device))
        return logits.cpu(), vectors.numpy(force=True)

    def embed(self, segments: Frames) -> NDArray[np.float32]:
        """The unit vectors of any number of segments."""
        vectors = np.empty((len(segments), self.settings.model.embedding), np.float32)
        for first in range(0, len(segments), _SEGMENTS_AT_ONCE):
            batch = slice(first, first + _SEGMENTS_AT_ONCE)
            _, vectors[batch] = self.encode(segments[batch])
        return vectors
