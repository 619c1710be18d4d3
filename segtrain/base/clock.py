"""The one place that converts between samples, frames and seconds."""

import math
from dataclasses import dataclass


def to_samples(seconds: float, sample_rate: int) -> int:
    return math.floor(seconds * sample_rate + 0.5)


def to_seconds(samples: float, sample_rate: int) -> float:
    return samples / sample_rate


@dataclass(frozen=True)
class Clock:
    """Converts between frames and seconds for one front end.

    Frame i covers `window` samples from sample i * hop. Edge i lies midway between the centres of frames i - 1 and i.
    """

    sample_rate: int
    window: int
    hop: int

    @property
    def frame_seconds(self) -> float:
        return to_seconds(self.hop, self.sample_rate)

    def frames_in(self, seconds: float) -> int:
        return round(seconds / self.frame_seconds)

    def frame_count(self, samples: int) -> int:
        """How many frames that many samples give. The last frame is completed with zeros."""
        return 1 + max(0, math.ceil((samples - self.window) / self.hop))

    def edge_time(self, edge: float) -> float:
        return to_seconds(edge * self.hop + (self.window - self.hop) / 2, self.sample_rate)

    def nearest_edge(self, seconds: float) -> int:
        return round((seconds - self.edge_time(0)) / self.frame_seconds)
