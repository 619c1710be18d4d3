"""Trains a network to mark word edges and pauses: two binary decisions on each frame."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from segtrain.audio.windows import heard_in, windows
from segtrain.base.arrays import Frames, Integers
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.segmenter.model import EDGE, PAUSE, SegmenterModel
from segtrain.segmenter.segmentation import WINDOW_SECONDS
from segtrain.training import augmentation
from segtrain.training.examples import Example, Examples, padded
from segtrain.training.job import Job
from segtrain.training.objective import Batch, Forward, Objective

_EDGE_SPREAD_SECONDS = 0.015
_PAUSE_WEIGHT = 0.3


def window_examples(job: Job, words: Mapping[int, FrameSpans] | None = None) -> Examples:
    """Makes an example of each window in which the model will cut: of all audio, or of the utterances with `words`."""
    frame_counts = job.data.frame_counts
    utterances = range(len(frame_counts)) if words is None else words.keys()
    places = [
        (utterance, window)
        for utterance in utterances
        for window in windows(int(frame_counts[utterance]), job.clock, WINDOW_SECONDS)
    ]

    def read(number: int) -> Example:
        utterance, window = places[number]
        frames = heard_in(window, job.data.frames(utterance), job.front_end)
        if words is None:
            return Example(frames, tokens=[])
        spans = words[utterance]
        first = np.searchsorted(spans.stops, window.heard.start)
        stop = np.searchsorted(spans.starts, window.heard.stop)
        return Example(frames, tokens=[], corrected=spans[first:stop].shifted(-window.heard.start))

    return Examples.of(read, np.array([window.heard.stop - window.heard.start for _, window in places]))


@dataclass
class EdgeBatch(Batch):
    targets: Tensor
    """[batch, time, 2]"""
    lengths: Tensor


class EdgeObjective(Objective[SegmenterModel, EdgeBatch]):
    def words_of(self, example: Example) -> FrameSpans:
        """Gives the words whose edges are to be learnt. They may reach past the example's frames."""
        assert example.corrected is not None
        return example.corrected

    def batch(self, indices: Integers, random: np.random.Generator) -> EdgeBatch:
        augment = self.settings.augment
        items = []
        targets = []
        for index in indices:
            example = self.examples[index]
            frames = augmentation.change_spectrum(example.frames, augment, self.model.front_end, random)
            items.append(augmentation.mask_time(frames, augment, random))
            targets.append(self._targets(self.words_of(example), len(frames)))
        return EdgeBatch(padded(items), padded(targets), torch.tensor(list(map(len, items))))

    def _targets(self, words: FrameSpans, frame_count: int) -> Frames:
        """Makes the targets [time, 2]. An edge's target is a bell curve, since the word times are not exact."""
        frames = np.arange(frame_count)[:, None]
        distances = np.abs(frames - np.r_[words.starts, words.stops]).min(axis=1, initial=frame_count)
        targets = np.empty((frame_count, 2), np.float32)
        targets[:, EDGE] = np.exp(-0.5 * (distances * self.model.clock.frame_seconds / _EDGE_SPREAD_SECONDS) ** 2)
        targets[:, PAUSE] = ~((words.starts <= frames) & (frames < words.stops)).any(axis=1)
        return targets

    def loss(self, forward: Forward, batch: EdgeBatch, share_done: float) -> Tensor:
        logits, _ = forward(batch.frames, batch.lengths)
        losses = functional.binary_cross_entropy_with_logits(logits.float(), batch.targets, reduction="none")
        is_real = torch.arange(logits.shape[1], device=logits.device) < batch.lengths[:, None]
        return ((losses[..., EDGE] + _PAUSE_WEIGHT * losses[..., PAUSE]) * is_real).sum() / batch.lengths.sum()
