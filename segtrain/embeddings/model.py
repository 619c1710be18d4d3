"""A word encoder's model."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segtrain.acoustic.model import on_device
from segtrain.base.arrays import Frames
from segtrain.base.records import Span
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.corpus.segments import CutWords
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

    def embed_words(self, frames: Frames, words: Sequence[Span]) -> NDArray[np.float32]:
        """[words, size], for words of these frames in any order. They are cut as `prep` cuts them."""
        settings = self.settings.segments
        vectors = [np.empty((0, self.settings.model.embedding), np.float32)]
        for first in range(0, len(words), _SEGMENTS_AT_ONCE):
            batch = words[first : first + _SEGMENTS_AT_ONCE]
            spans = [FrameSpans.of_words([word], 0, len(frames), self.clock) for word in batch]
            starts = np.concatenate([span.starts for span in spans])
            lengths = np.concatenate([span.lengths for span in spans])
            cut = CutWords.of(frames, starts, lengths, settings.max_frames, settings.resample_to, settings.method)
            vectors.append(self.embed(cut.segments))
        return np.concatenate(vectors)
