"""A segmenter's model: a network that scores word edges and pauses, and how long words are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from segtrain.acoustic.model import Model, on_device
from segtrain.base.arrays import Floats, Frames
from segtrain.base.records import UNTYPED
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.segmenter.semi_markov import Durations, Evidence

PAUSE = 0
EDGE = 1


@dataclass
class SegmenterModel(Model):
    durations: Sequence[float] = (0.0, 1.0)
    """The fields of `Durations`."""

    stored_fields: ClassVar[Mapping[str, str]] = {"durations": "durations"}
    duration_weight: ClassVar[float] = 0.7

    @property
    def class_count(self) -> int:
        """They are two separate decisions, and share no softmax."""
        return 2

    @property
    def length_scores(self) -> Floats:
        return Durations(*self.durations).scores(self.clock, self.duration_weight)

    @on_device
    def network_evidence(self, frames: Frames) -> Evidence:
        logits, _ = self.network(torch.tensor(frames[None], device=self.device))
        columns = logits.squeeze(0).numpy(force=True).astype(np.float64)
        return Evidence(columns[:, EDGE], columns[:, PAUSE])

    def evidence(self, frames: Frames, of_network: Evidence) -> Evidence:
        """What the cuts are made on."""
        return of_network

    def labels(self, frames: Frames, words: FrameSpans) -> list[str]:
        return [UNTYPED] * len(words)
