"""A word encoder's model, which spells a word segment and gives it a vector."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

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
        """Gives logits [words, time, classes] and unit vectors [words, size] for [words, length, features]."""
        logits, vectors = self.network(torch.tensor(segments, device=self.device))
        return logits.cpu(), vectors.numpy(force=True)

    def embed(self, segments: Iterable[Frames]) -> NDArray[np.float32]:
        """Gives the unit vectors [words, size] of any number of segments."""
        remaining = iter(segments)
        vectors = [np.empty((0, self.settings.model.embedding), np.float32)]
        while batch := list(itertools.islice(remaining, _SEGMENTS_AT_ONCE)):
            vectors.append(self.encode(np.stack(batch))[1])
        return np.concatenate(vectors)

    def embed_words(self, frames: Frames, words: Sequence[Span]) -> NDArray[np.float32]:
        """Cuts timed words, in any order, out of the frames as `prep` would, and gives their unit vectors."""
        return self.embed(self._segments_of(frames, words))

    def _segments_of(self, frames: Frames, words: Sequence[Span]) -> Iterator[Frames]:
        settings = self.settings.segments
        for first in range(0, len(words), _SEGMENTS_AT_ONCE):
            batch = words[first : first + _SEGMENTS_AT_ONCE]
            spans = [FrameSpans.of_words([word], 0, len(frames), self.clock) for word in batch]
            starts = np.concatenate([span.starts for span in spans])
            lengths = np.concatenate([span.lengths for span in spans])
            cut = CutWords.of(frames, starts, lengths, settings.max_frames, settings.resample_to, settings.method)
            yield from cut.segments
