"""Cuts audio of any length into labelled words."""

from collections.abc import Iterator

import numpy as np

from segtrain.audio.windows import Window, heard_in, windows
from segtrain.base.alignment import NO_SPEECH, WORDS, Alignment
from segtrain.base.arrays import Floats, Frames
from segtrain.base.records import Span
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.segmenter.model import SegmenterModel
from segtrain.segmenter.semi_markov import Evidence, best_words

WINDOW_SECONDS = 10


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
