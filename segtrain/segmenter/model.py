"""A segmenter's model: a network that scores word edges and pauses, and how long words are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from segtrain.acoustic.model import Model, on_device
from segtrain.audio import vad
from segtrain.base.arrays import Floats, Frames
from segtrain.base.records import UNTYPED
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.segmenter.semi_markov import Durations, Evidence

PAUSE = 0
EDGE = 1
_SURE_PAUSE = 30.0


@dataclass
class SegmenterModel(Model):
    durations: Sequence[float] = (0.0, 1.0)
    """The fields of `Durations`."""

    stored_fields: ClassVar[Mapping[str, str]] = {"durations": "durations"}
    duration_weight: ClassVar[float] = 0.7

    @property
    def class_count(self) -> int:
        """One output is for pauses and one for edges. They are separate decisions, and share no softmax."""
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
        """Gives the evidence that the cuts are made on. Steady noise is a pause, whatever the network hears in it."""
        is_speech = vad.has_syllables(self.front_end.energy(frames), self.clock)
        return Evidence(of_network.edge, np.where(is_speech, of_network.pause, _SURE_PAUSE))

    def labels(self, frames: Frames, words: FrameSpans) -> list[str]:
        """Labels the words. A segmenter knows only that they are words."""
        return [UNTYPED] * len(words)
