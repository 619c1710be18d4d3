"""Finds roughly where each word of a long recording lies, by one path through all of its audio and text.

Silence and steady noise are left out. On the rest, the transcript competes with a garbage state that scores a little
below random text. So music and untranscribed talk go to that state, however strong or weak the model is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from segtrain.aligner.graph import NO_CLASS, PAUSE
from segtrain.aligner.long_recordings import text_path
from segtrain.aligner.long_recordings.text_path import (
    FIRST_LETTER_COLUMN,
    GARBAGE_COLUMN,
    PAUSE_COLUMN,
    Scores,
    TextHmm,
)
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import PathParameters, PlacementParameters
from segtrain.aligner.text import Text
from segtrain.audio import vad
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames, Integers, Mask
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import Alphabet

UNKNOWN_COLUMN = FIRST_LETTER_COLUMN
"""For the units that the model lacks."""
FIRST_UNIT_COLUMN = UNKNOWN_COLUMN + 1


@dataclass
class Placement:
    spans: FrameSpans
    """A word that seems not to be said is not found."""
    is_untranscribed: Mask
    """For each frame."""

    @classmethod
    def nowhere(cls, text: Text, frames: Frames) -> Self:
        return cls(FrameSpans.none_found(len(text.words)), np.zeros(len(frames), bool))

    def count_untranscribed(self, least_frames: int) -> int:
        """How many gaps between words hold more untranscribed speech than that."""
        starts = self.spans.starts[self.spans.is_found]
        so_far = np.r_[0, self.is_untranscribed.cumsum()]
        return int(np.count_nonzero(np.diff(so_far[np.r_[0, starts, -1]]) > least_frames))


def place_words(model: AlignerModel, frames: Frames, text: Text, parameters: PlacementParameters) -> Placement:
    """Scores the recording's speech in coarse steps, and finds the text's path through them."""
    speech = Speech.of(frames, model.front_end, parameters)
    if not len(speech):
        return Placement.nowhere(text, frames)
    classes, unit_columns = _columns_of(model)
    ratios = speech.ratios(model.log_probs, classes)
    scores = path_scores(ratios[:, PAUSE], ratios[:, 1:], parameters)
    return find_places(scores, speech, text, word_columns(text, model.alphabet, unit_columns))


def find_places(scores: Scores, speech: "Speech", text: Text, columns: Sequence[Sequence[int]]) -> Placement:
    """Decodes the steps' scores, in which `columns` has each word's.

    Untranscribed talk that repeats a sentence can attract that sentence's text. So when the first path finds several
    untranscribed stretches, a coarse path is found with a tenfold penalty on them, and its places guide the final path.
    """
    parameters, clock = speech.parameters, speech.front_end.clock

    def placed(windows: FrameSpans, costs: PathParameters) -> Placement:
        search = Search(speech, text.starts_line, windows, columns, costs)
        return search.placement(search.path(scores), scores)

    found = placed(text.windows, parameters.path)
    if found.count_untranscribed(clock.frames_in(parameters.untranscribed_seconds)) <= 1:
        return found
    coarse = placed(text.windows, parameters.coarse_path).spans
    slack = clock.frames_in(parameters.coarse_slack_seconds)
    windows = FrameSpans(np.maximum(0, coarse.starts - slack), coarse.stops + slack)
    windows.forget(~coarse.is_found)
    windows.take_found(text.windows)
    return placed(windows, parameters.path)


def _columns_of(model: AlignerModel) -> tuple[Integers, Integers]:
    """The classes that each column sums, and each unit's column. Of tied states only the middle one counts."""
    if model.ties is None:
        return model.units.state_classes, FIRST_UNIT_COLUMN + np.arange(len(model.alphabet))
    middle_classes = model.ties[:, model.states_per_unit // 2]
    columns = np.where(middle_classes == NO_CLASS, UNKNOWN_COLUMN, FIRST_UNIT_COLUMN + middle_classes)
    return np.arange(model.class_count)[:, None], columns


def word_columns(text: Text, alphabet: Alphabet, unit_columns: Integers) -> list[list[int]]:
    """The column of each unit of each word's usual variant."""
    columns = unit_columns.tolist()
    numbered = (map(alphabet.number, usual) for usual, *_ in text.words)
    return [[UNKNOWN_COLUMN if number is None else columns[number] for number in word] for word in numbered]


def path_scores(pause_ratios: Frames, unit_ratios: Frames, parameters: PlacementParameters) -> Scores:
    """Turns likelihood ratios into the scores that a `Search` takes, [steps, columns]."""
    step_count, unit_count = unit_ratios.shape
    scores = np.ones((step_count, FIRST_UNIT_COLUMN + unit_count), np.float32)
    scores[:, PAUSE_COLUMN] = pause_ratios
    scores[:, FIRST_UNIT_COLUMN:] = unit_ratios
    scores += parameters.least_ratio
    np.log(scores, out=scores)
    scores *= parameters.scale
    return scores


@dataclass
class Speech:
    """The frames of a recording that may hold speech, in steps of several."""

    recording: Frames
    front_end: FrontEnd
    frame_numbers: Integers
    """[steps, frames a step]"""
    parameters: PlacementParameters

    @classmethod
    def of(cls, frames: Frames, front_end: FrontEnd, parameters: PlacementParameters) -> Self:
        step_frames = max(1, front_end.clock.frames_in(parameters.step_seconds))
        numbers = np.flatnonzero(vad.may_be_speech(front_end.energy(frames), front_end.clock))
        step_count = len(numbers) // step_frames
        return cls(frames, front_end, numbers[: step_count * step_frames].reshape(step_count, step_frames), parameters)

    def __len__(self) -> int:
        return len(self.frame_numbers)

    def ratios(self, log_probs: Callable[[Frames], Tensor], classes: Integers) -> Frames:
        """Likelihood ratios on each step: first the pause's, and then that of each row of `classes`.

        A unit's prior is mostly its share of the seconds around, so that a lasting noise speaks for no unit.
        """
        from scipy.ndimage import uniform_filter1d  # Slow to import, and only long recordings come here.

        def grouped_posteriors(frames: Frames) -> Frames:
            posteriors = log_probs(frames).exp().numpy()
            return np.column_stack([posteriors[:, PAUSE], posteriors[:, classes].sum(axis=2)])

        ratios = self.pooled(grouped_posteriors)
        local_share = self.parameters.local_prior_share
        for column, values in enumerate(ratios.T):
            prior = values.mean() + np.finfo(np.float32).tiny
            if column != PAUSE:
                nearby = uniform_filter1d(values, self.parameters.prior_steps).clip(min=0)
                prior = local_share * nearby + (1 - local_share) * prior
            values /= prior
        return ratios

    def pooled(self, analyse: Callable[[Frames], Frames]) -> Frames:
        """[steps, columns]: the mean over each step of what `analyse` makes of the normalised frames."""
        _, step_frames = self.frame_numbers.shape
        starts = range(0, len(self), self.parameters.cmvn_stride_steps)
        means = []
        for first in range(0, len(starts), self.parameters.block_strides):
            block = starts[first : first + self.parameters.block_strides]
            values = analyse(np.concatenate(list(map(self._normalised_stride, block))))
            means.append(values.reshape(-1, step_frames, values.shape[1]).mean(axis=1))
        return np.concatenate(means)

    def _normalised_stride(self, start: int) -> Frames:
        """Each is normalised by its surroundings, since level and speaker change over a long recording."""
        _, step_frames = self.frame_numbers.shape
        stop = start + self.parameters.cmvn_stride_steps
        first = max(0, start - self.parameters.cmvn_context_steps)
        numbers = self.frame_numbers[first : stop + self.parameters.cmvn_context_steps].ravel()
        context = self.front_end.renormalised(self.recording[numbers])
        return context[(start - first) * step_frames : (stop - first) * step_frames]

    def in_steps(self, spans: FrameSpans) -> FrameSpans:
        firsts = self.frame_numbers[:, 0]
        steps = FrameSpans(np.searchsorted(firsts, spans.starts), np.searchsorted(firsts, spans.stops))
        steps.forget(~spans.is_found)
        return steps

    def in_frames(self, steps: FrameSpans) -> FrameSpans:
        spans = FrameSpans(self.frame_numbers[steps.starts, 0], self.frame_numbers[steps.stops - 1, -1] + 1)
        spans.forget(~steps.is_found)
        return spans

    @property
    def is_at_long_pause(self) -> Mask:
        """Marks the steps in or after which a long pause was left out."""
        step_lengths = np.diff(self.frame_numbers[:, 0], append=self.frame_numbers[-1, -1])
        return step_lengths > self.front_end.clock.frames_in(self.parameters.parting_pause_seconds)


class Search:
    """Finds the path of one text through one recording's speech, with any scores. `columns` has each word's."""

    def __init__(
        self,
        speech: Speech,
        starts_line: Mask,
        windows: FrameSpans,
        columns: Sequence[Sequence[int]],
        costs: PathParameters,
    ) -> None:
        self._speech = speech
        self._hmm = TextHmm.of(columns, starts_line, speech.in_steps(windows), costs)

    def path(self, scores: Scores) -> Integers:
        """The state on each step. This fills in the scores of the garbage state and of unknown units."""
        costs, parameters = self._hmm.costs, self._speech.parameters
        counts = np.bincount(self._hmm.row.columns, minlength=scores.shape[1]).astype(np.float32)
        counts[GARBAGE_COLUMN] = 0
        counts[PAUSE_COLUMN] *= np.exp(-costs.pause)
        scores[:, UNKNOWN_COLUMN] = 0
        random_text = text_path.random_text_scores(scores, counts / counts[FIRST_LETTER_COLUMN:].sum())
        scores[:, GARBAGE_COLUMN] = random_text - costs.garbage_margin
        scores[:, UNKNOWN_COLUMN] = scores[:, GARBAGE_COLUMN] - parameters.unknown_margin
        scores[self._speech.is_at_long_pause, FIRST_LETTER_COLUMN:] = -parameters.parting_pause_cost
        return text_path.find_path(scores, self._hmm)

    def columns_of(self, path: Integers) -> Integers:
        return self._hmm.row.columns[path].astype(np.int64)

    def placement(self, path: Integers, scores: Scores) -> Placement:
        is_garbage = self.columns_of(path) == GARBAGE_COLUMN
        is_untranscribed = np.zeros(len(self._speech.recording), bool)
        is_untranscribed[self._speech.frame_numbers[is_garbage & (scores[:, PAUSE_COLUMN] < 0)]] = True
        return Placement(self._speech.in_frames(self._hmm.word_spans(path)), is_untranscribed)
