"""A segmenter's model, which scores word edges, pauses and lengths, and cuts audio of any length by those scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from segtrain.acoustic.model import Model, on_device
from segtrain.audio import vad
from segtrain.audio.windows import Window, heard_in, windows
from segtrain.base.alignment import NO_SPEECH, WORDS, Alignment
from segtrain.base.arrays import Floats, Frames
from segtrain.base.records import UNTYPED, Span
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.segmenter.semi_markov import Durations, Evidence, best_words

PAUSE = 0
EDGE = 1
_SURE_PAUSE = 30.0

WINDOW_SECONDS = 10


@dataclass
class SegmenterModel(Model):
    durations: Sequence[float] = (0.0, 1.0)
    """The fields of `Durations`."""

    stored_fields: ClassVar[Mapping[str, str]] = {"durations": "durations"}
    duration_weight: ClassVar[float] = 0.7
    class_count = 2  # PAUSE and EDGE. They are separate decisions, and share no softmax.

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


def segment(model: SegmenterModel, frames: Frames, start: float, seconds: float) -> Alignment:
    """Finds the words in audio that begins at `start`. A word's confidence is the mean probability of its two edges."""
    evidence, edge_probabilities = _evidence(model, frames)
    spans = best_words(evidence, model.length_scores + model.settings.decode.word_bonus, model.clock)
    if not len(spans):
        return Alignment({WORDS: []}, confidence=0.0, reason=NO_SPEECH)
    confidences = (edge_probabilities[spans.starts] + edge_probabilities.take(spans.stops, mode="clip")) / 2

    def time(edge: int) -> float:
        return round(start + min(model.clock.edge_time(edge), seconds), 3)

    rows = zip(_labels(model, frames, spans), spans.starts.tolist(), spans.stops.tolist(), confidences.tolist())
    words = [Span(label, time(first), time(stop), round(confidence, 3)) for label, first, stop, confidence in rows]
    return Alignment({WORDS: words}, confidence=round(float(confidences.mean()), 3))


def _heard(model: SegmenterModel, frames: Frames) -> Iterator[tuple[Window, Frames]]:
    for window in windows(len(frames), model.clock, WINDOW_SECONDS):
        yield window, heard_in(window, frames, model.front_end)


def _evidence(model: SegmenterModel, frames: Frames) -> tuple[Evidence, Floats]:
    """Joins the evidence of all windows. Also gives the network's own probability of an edge on each frame."""
    by_window = []
    for window, heard in _heard(model, frames):
        of_network = model.network_evidence(heard)
        by_window.append([values[window.own_part] for values in (*model.evidence(heard, of_network), of_network.edge)])
    edge, pause, edge_logits = map(np.concatenate, zip(*by_window))
    return Evidence(edge, pause), (1 + np.tanh(edge_logits / 2)) / 2  # The logistic function, without overflow.


def _labels(model: SegmenterModel, frames: Frames, spans: FrameSpans) -> Iterator[str]:
    """Labels each word in the window where it begins, whose margin is as long as the longest word."""
    for window, heard in _heard(model, frames):
        own = spans[slice(*np.searchsorted(spans.starts, [window.own.start, window.own.stop]))]
        yield from model.labels(heard, own.shifted(-window.heard.start))
