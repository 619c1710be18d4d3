"""Finds roughly where each word of a long recording lies, by one path through all of its audio and text.

Silence and steady noise are left out. On the rest, the transcript competes with a garbage state that scores a little
below random text. So music and untranscribed talk go to that state, however strong or weak the model is.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from segtrain.aligner import text_path
from segtrain.aligner.model import NO_CLASS, PAUSE, AlignerModel
from segtrain.aligner.parameters import Placing, SearchRules
from segtrain.aligner.text import Text
from segtrain.aligner.text_path import FIRST_LETTER_COLUMN, GARBAGE_COLUMN, PAUSE_COLUMN, Scores, TextHmm
from segtrain.audio import vad
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames, Integers, Mask
from segtrain.base.clock import Clock
from segtrain.corpus.frame_spans import FrameSpans

UNKNOWN_COLUMN = FIRST_LETTER_COLUMN
"""For the units that the model lacks. Those that it has follow."""


@dataclass
class Placement:
    spans: FrameSpans
    """A word that seems not to be said is not found."""
    is_untranscribed: Mask
    """For each frame."""


@dataclass
class Speech:
    """The frames of a recording that may hold speech, in steps of several."""

    recording: Frames
    front_end: FrontEnd
    frame_numbers: Integers
    """[steps, frames a step]"""

    @classmethod
    def of(cls, frames: Frames, front_end: FrontEnd) -> Self:
        step_frames = max(1, front_end.clock.frames_in(Placing.STEP_SECONDS))
        numbers = np.flatnonzero(vad.may_be_speech(front_end.energy(frames), front_end.clock))
        step_count = len(numbers) // step_frames
        return cls(frames, front_end, numbers[: step_count * step_frames].reshape(step_count, step_frames))

    def __len__(self) -> int:
        return len(self.frame_numbers)

    def pooled(self, analyse: Callable[[Frames], Frames]) -> Frames:
        """[steps, columns]: the mean over each step of what `analyse` makes of the normalised frames."""
        _, step_frames = self.frame_numbers.shape
        parts = map(analyse, self._normalised_blocks())
        return np.concatenate([part.reshape(-1, step_frames, part.shape[1]).mean(axis=1) for part in parts])

    def _normalised_blocks(self) -> Iterator[Frames]:
        """Each stride is normalised by its surroundings, since level and speaker change over a long recording."""
        stride = Placing.CMVN_STRIDE_STEPS
        for block_start in range(0, len(self), Placing.BLOCK_STEPS):
            starts = range(block_start, min(len(self), block_start + Placing.BLOCK_STEPS), stride)
            yield np.concatenate([self._normalised(start, start + stride) for start in starts])

    def _normalised(self, start: int, stop: int) -> Frames:
        _, step_frames = self.frame_numbers.shape
        first = max(0, start - Placing.CMVN_CONTEXT_STEPS)
        numbers = self.frame_numbers[first : stop + Placing.CMVN_CONTEXT_STEPS].ravel()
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
    def is_at_seam(self) -> Mask:
        """Marks the steps in or after which a long pause was left out."""
        step_lengths = np.diff(self.frame_numbers[:, 0], append=self.frame_numbers[-1, -1])
        return step_lengths > self.front_end.clock.frames_in(Placing.SEAM_SECONDS)


class Search:
    """For one recording and its text, with any scores."""

    def __init__(self, speech: Speech, text: Text, columns: Sequence[Sequence[int]], rules: SearchRules) -> None:
        """`columns` has each word's, among the scores."""
        self._speech = speech
        self._hmm = TextHmm.of(columns, text.starts_line, speech.in_steps(text.windows), rules.costs)
        self._rules = rules

    def path(self, scores: Scores) -> Integers:
        """The state on each step. This fills in the scores of the garbage state and of unknown units."""
        counts = np.bincount(self._hmm.row.columns, minlength=scores.shape[1]).astype(np.float32)
        counts[GARBAGE_COLUMN] = 0
        counts[PAUSE_COLUMN] *= np.exp(-self._rules.costs.pause)
        scores[:, UNKNOWN_COLUMN] = 0
        random_text = text_path.random_text_scores(scores, counts / counts[FIRST_LETTER_COLUMN:].sum())
        scores[:, GARBAGE_COLUMN] = random_text - self._rules.garbage_margin
        scores[:, UNKNOWN_COLUMN] = scores[:, GARBAGE_COLUMN] - Placing.UNKNOWN_MARGIN
        scores[self._speech.is_at_seam, FIRST_LETTER_COLUMN:] = -Placing.SEAM_COST
        return text_path.find_path(scores, self._hmm)

    def columns_of(self, path: Integers) -> Integers:
        return self._hmm.row.columns[path].astype(np.int64)

    def placement(self, path: Integers, scores: Scores) -> Placement:
        is_garbage = self._hmm.is_garbage(path)
        is_untranscribed = np.zeros(len(self._speech.recording), bool)
        is_untranscribed[self._speech.frame_numbers[is_garbage & (scores[:, PAUSE_COLUMN] < 0)]] = True
        return Placement(self._speech.in_frames(self._hmm.word_spans(path)), is_untranscribed)


def nowhere(speech: Speech, text: Text) -> Placement:
    return Placement(FrameSpans.none_found(len(text.words)), np.zeros(len(speech.recording), bool))


def place_words(model: AlignerModel, frames: Frames, text: Text) -> Placement:
    speech = Speech.of(frames, model.front_end)
    if not len(speech):
        return nowhere(speech, text)
    classes, column_of_unit = _columns_of(model)
    ratios = likelihood_ratios(speech.pooled(lambda block: grouped_posteriors(model, block, classes)))
    scores = scores_from(ratios[:, PAUSE], ratios[:, 1:])
    columns = text.columns(model.alphabet, column_of_unit, UNKNOWN_COLUMN)

    def placed(hinted: Text, rules: SearchRules) -> Placement:
        search = Search(speech, hinted, columns, rules)
        return search.placement(search.path(scores), scores)

    found = placed(text, Placing.SEARCH)
    if not _has_several_asides(found, model.clock):
        return found
    # Talk that repeats the transcript's sentences draws lines to itself. A path with few asides says where they belong.
    coarse = placed(text, Placing.WITH_FEW_ASIDES).spans
    slack = model.clock.frames_in(Placing.COARSE_SLACK_SECONDS)
    windows = FrameSpans(np.maximum(0, coarse.starts - slack), coarse.stops + slack)
    windows.forget(~coarse.is_found)
    windows.take_found(text.windows)
    return placed(replace(text, windows=windows), Placing.SEARCH)


def _has_several_asides(placement: Placement, clock: Clock) -> bool:
    starts = placement.spans.starts[placement.spans.is_found]
    sound_so_far = np.r_[0, placement.is_untranscribed.cumsum()]
    between_words = np.diff(sound_so_far[np.r_[0, starts, -1]])
    return int(np.count_nonzero(between_words > clock.frames_in(Placing.ASIDE_SECONDS))) > 1


def _columns_of(model: AlignerModel) -> tuple[Integers, Integers]:
    """The classes that each column sums, and each unit's column. Of tied states only the middle one counts."""
    if model.ties is None:
        return model.state_classes, UNKNOWN_COLUMN + 1 + np.arange(len(model.alphabet))
    middle_classes = model.ties[:, model.states_per_unit // 2]
    columns = np.where(middle_classes == NO_CLASS, UNKNOWN_COLUMN, UNKNOWN_COLUMN + 1 + middle_classes)
    return np.arange(model.class_count)[:, None], columns


def grouped_posteriors(model: AlignerModel, frames: Frames, classes: Integers) -> Frames:
    """[time, 1 + groups]: the pause's, and then the sum over each row of `classes`."""
    posteriors = model.log_probs(frames).exp().numpy()
    return np.column_stack([posteriors[:, PAUSE], posteriors[:, classes].sum(axis=2)])


def likelihood_ratios(posteriors: Frames) -> Frames:
    """In place. A unit's prior is mostly its share of the seconds around, so a lasting noise speaks for none."""
    from scipy.ndimage import uniform_filter1d  # Slow to import, and only long recordings come here.

    for column, values in enumerate(posteriors.T):
        prior = values.mean() + np.finfo(np.float32).tiny
        if column != PAUSE:
            nearby = uniform_filter1d(values, Placing.PRIOR_STEPS).clip(min=0)
            prior = Placing.LOCAL_PRIOR_SHARE * nearby + (1 - Placing.LOCAL_PRIOR_SHARE) * prior
        values /= prior
    return posteriors


def scores_from(pause_ratios: Frames, unit_ratios: Frames) -> Scores:
    """[steps, columns]"""
    step_count, unit_count = unit_ratios.shape
    scores = np.ones((step_count, UNKNOWN_COLUMN + 1 + unit_count), np.float32)
    scores[:, PAUSE_COLUMN] = pause_ratios
    scores[:, UNKNOWN_COLUMN + 1 :] = unit_ratios
    scores += Placing.LEAST_RATIO
    np.log(scores, out=scores)
    scores *= Placing.SCALE
    return scores
