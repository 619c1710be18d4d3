"""Trains a network on word times to mark word edges and pauses: two binary decisions on each frame."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from segtrain.audio.windows import heard_in, windows
from segtrain.base.arrays import Frames, Integers
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.segmenter.model import EDGE, PAUSE, WINDOW_SECONDS, SegmenterModel
from segtrain.segmenter.semi_markov import Durations
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from segtrain.training import augmentation
from segtrain.training.examples import Example, Examples, padded
from segtrain.training.job import Job
from segtrain.training.objective import Batch, Forward, Objective
from segtrain.training.task import Phase, Training

_ENOUGH_WORDS = 500

_EDGE_SPREAD_SECONDS = 0.015
_PAUSE_WEIGHT = 0.3


def phases(job: Job) -> Iterator[Phase]:
    pronouncer = Pronouncer(job.settings.text)
    words = _words_by_utterance(job, pronouncer)
    lengths = np.concatenate([spans.lengths for spans in words.values()])
    job.warn_if_little(len(lengths), _ENOUGH_WORDS, "words")
    durations = Durations.of(lengths * job.clock.frame_seconds)
    model = job.new_model(SegmenterModel, pronouncer, Alphabet([]), durations=list(durations))
    objective = EdgeObjective(model, window_examples(job, words), job.group, job.progress)
    objective.facts["word_ms"] = round(1000 * durations.mean_seconds)
    yield Training(objective)


def _words_by_utterance(job: Job, pronouncer: Pronouncer) -> dict[int, FrameSpans]:
    """Finds the frames of each utterance's words. Doubtful utterances are left out, unless they hold most words."""
    trusted: dict[int, FrameSpans] = {}
    doubtful: dict[int, FrameSpans] = {}
    for number, utterance in enumerate(job.data.utterances()):
        words = [word for word in utterance.words if pronouncer.is_word(word.label)]
        frame_count = int(job.data.frame_counts[number])
        if 0 < len(words) <= frame_count:
            spans = FrameSpans.of_words(words, utterance.start, frame_count, job.clock)
            (doubtful if utterance.doubtful else trusted)[number] = spans
    if sum(len(spans) for spans in trusted.values()) > sum(len(spans) for spans in doubtful.values()):
        return trusted
    return dict(sorted((trusted | doubtful).items()))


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
