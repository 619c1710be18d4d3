"""Finds roughly where each word of a long recording lies, by one path through all of its audio and text.

Silence and steady noise are left out. On the rest, the transcript competes with a garbage state that scores a little
below random text. So music and untranscribed talk go to that state, however strong or weak the model is.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from segtrain.aligner.graph import NO_CLASS, PAUSE
from segtrain.aligner.long_recordings import text_path
from segtrain.aligner.long_recordings.text_path import FIRST_LETTER_COLUMN, GARBAGE_COLUMN, PAUSE_COLUMN
from segtrain.aligner.mismatches.faintness import FAINT, Faintness, faintness_of
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters, PathParameters, PlacementParameters
from segtrain.aligner.text import Text
from segtrain.audio import vad
from segtrain.audio.frontends.base import FrontEnd
from segtrain.base.arrays import Frames, Integers, Mask, Scores
from segtrain.corpus.frame_spans import FrameSpans

UNKNOWN_COLUMN = FIRST_LETTER_COLUMN
"""For the units that the model lacks."""
FIRST_UNIT_COLUMN = UNKNOWN_COLUMN + 1


class Placement(NamedTuple):
    spans: FrameSpans
    """The frames of each word that seems to be said."""
    is_untranscribed: Mask
    """For each frame."""
    has_faint_speaker: bool = False
    """Whether the recording's faint talk is in the transcript, and so is no cross-talk."""


def place_words(
    model: AlignerModel, frames: Frames, faintness: Faintness, text: Text, parameters: PlacementParameters
) -> Placement:
    """Scores the recording's speech in coarse steps, and finds the text's path through them."""
    speech = Speech.of(frames, faintness, model.front_end, parameters)
    if not len(speech):
        return Placement(FrameSpans.none_found(len(text.words)), np.zeros(len(frames), bool))
    scores, words = _scores_and_columns(model, speech, text)
    placement = find_places(scores, speech, text, words)
    if not _words_hold_faint_talk(placement.spans, scores, speech):
        return placement
    scores[:, FIRST_UNIT_COLUMN:] += speech.faint_penalties[:, None]
    evenly = replace(speech, faintness=np.zeros_like(faintness))
    return find_places(scores, evenly, text, words)._replace(has_faint_speaker=True)


def _words_hold_faint_talk(spans: FrameSpans, scores: Scores, speech: "Speech") -> bool:
    """Whether most of it has drawn words, although they pay for it."""
    frames = speech.frame_numbers[:, 0]
    faint_talk = frames[(speech.faintness[frames] > FAINT) & (scores[:, PAUSE_COLUMN] < 0)]
    # Starts and stops take turns, so a frame in a word has an odd number of edges behind it.
    is_in_word = np.searchsorted(spans[np.flatnonzero(spans.is_found)].edges, faint_talk, "right") % 2
    fewest_steps = speech.parameters.least_faint_talk_seconds / speech.parameters.step_seconds
    return bool(is_in_word.sum() > max(fewest_steps, len(faint_talk) / 2))


def places_to_learn_from(model: AlignerModel, frames: Frames, text: Text, parameters: Parameters) -> FrameSpans:
    """As `place_words`, but no word is placed if the text does not fit the audio, unless its own times vouch for it."""
    nowhere = FrameSpans.none_found(len(text.words))
    faintness = faintness_of(model.front_end.energy(frames), None, model.clock, parameters.faintness)
    speech = Speech.of(frames, faintness, model.front_end, parameters.placement)
    if not len(speech):
        return nowhere
    scores, words = _scores_and_columns(model, speech, text)
    spans = find_places(scores, speech, text, words).spans
    return spans if text.windows.is_found.mean() > 1 / 2 or _fits(scores, speech, text, words, spans) else nowhere


def _fits(scores: Scores, speech: "Speech", text: Text, words: Sequence[Sequence[int]], spans: FrameSpans) -> bool:
    """A wrong text also finds places. So some words from the middle must score clearly better than in reverse order."""
    parameters = speech.parameters
    found = np.flatnonzero(spans.is_found)
    tested_count = min(parameters.tested_words, len(found))
    if not tested_count:
        return False
    first, last = found[(len(found) - tested_count) // 2 :][[0, tested_count - 1]]
    step_starts = speech.frame_numbers[:, 0]
    is_tested = (spans.starts[first] <= step_starts) & (step_starts < spans.stops[last])
    excerpt, tested_scores = replace(speech, frame_numbers=speech.frame_numbers[is_tested]), scores[is_tested]
    tested, starts_line = words[first : last + 1], text.starts_line[first : last + 1]

    def total(in_order: Sequence[Sequence[int]]) -> float:
        _, taken = excerpt.decode(
            tested_scores, in_order, starts_line, parameters.path, FrameSpans.none_found(len(tested))
        )
        return float(tested_scores[np.arange(len(taken)), taken].sum())

    unit_count = sum(map(len, tested))
    least = parameters.least_advantage * unit_count + parameters.chance_advantage * math.sqrt(unit_count)
    return total(tested) - total(tested[::-1]) >= least


def _scores_and_columns(model: AlignerModel, speech: "Speech", text: Text) -> tuple[Scores, list[list[int]]]:
    """The steps' scores, and the column of each unit of each word's usual variant."""
    if model.ties is None:  # A column sums a unit's states.
        classes, unit_columns = model.units.state_classes, FIRST_UNIT_COLUMN + np.arange(len(model.alphabet))
    else:  # Each class has a column, and a unit takes that of its middle state.
        classes = np.arange(model.class_count)[:, None]
        middle_classes = model.ties[:, model.states_per_unit // 2]
        unit_columns = np.where(middle_classes == NO_CLASS, UNKNOWN_COLUMN, FIRST_UNIT_COLUMN + middle_classes)
    ratios = speech.ratios(model.log_probs, classes)
    columns = unit_columns.tolist()
    numbered = (map(model.alphabet.number, usual) for usual, *_ in text.words)
    words = [[UNKNOWN_COLUMN if number is None else columns[number] for number in word] for word in numbered]
    scores = path_scores(ratios[:, PAUSE], ratios[:, 1:], speech.parameters)
    scores[:, FIRST_UNIT_COLUMN:] -= speech.faint_penalties[:, None]
    return scores, words


def find_places(scores: Scores, speech: "Speech", text: Text, words: Sequence[Sequence[int]]) -> Placement:
    """Decodes the steps' scores, of which `words` lists each word's columns.

    Untranscribed talk that repeats a sentence can attract that sentence's text. So when the first path finds several
    untranscribed stretches, a coarse path is found with a tenfold penalty on them, and its places guide the final path.
    """
    parameters, clock = speech.parameters, speech.front_end.clock

    def placed(costs: PathParameters, windows: FrameSpans) -> Placement:
        spans, columns = speech.decode(scores, words, text.starts_line, costs, windows)
        is_untranscribed = np.zeros(len(speech.recording), bool)
        is_untranscribed[speech.frame_numbers[(columns == GARBAGE_COLUMN) & (scores[:, PAUSE_COLUMN] < 0)]] = True
        return Placement(spans, is_untranscribed)

    spans, is_untranscribed, _ = first = placed(parameters.path, text.windows)
    so_far = np.r_[0, is_untranscribed.cumsum()]
    between_words = np.diff(so_far[np.r_[0, spans.starts[spans.is_found], -1]])
    if np.count_nonzero(between_words > clock.frames_in(parameters.untranscribed_seconds)) <= 1:
        return first

    coarse = placed(parameters.coarse_path, text.windows).spans
    slack = clock.frames_in(parameters.coarse_slack_seconds)
    windows = FrameSpans(np.maximum(0, coarse.starts - slack), coarse.stops + slack)
    windows.forget(~coarse.is_found)
    windows.take_found(text.windows)
    return placed(parameters.path, windows)


def path_scores(pause_ratios: Frames, unit_ratios: Frames, parameters: PlacementParameters) -> Scores:
    """Turns likelihood ratios into the scores that `Speech.decode` takes, [steps, columns]."""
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
    faintness: Faintness
    front_end: FrontEnd
    frame_numbers: Integers
    """[steps, frames a step]"""
    parameters: PlacementParameters

    @classmethod
    def of(cls, frames: Frames, faintness: Faintness, front_end: FrontEnd, parameters: PlacementParameters) -> Self:
        step_frames = max(1, front_end.clock.frames_in(parameters.step_seconds))
        numbers = np.flatnonzero(vad.may_be_speech(front_end.energy(frames), front_end.clock))
        step_count = len(numbers) // step_frames
        return cls(
            frames,
            faintness,
            front_end,
            numbers[: step_count * step_frames].reshape(step_count, step_frames),
            parameters,
        )

    def __len__(self) -> int:
        return len(self.frame_numbers)

    @property
    def faint_penalties(self) -> Frames:
        """[steps]: what the letters pay, and the garbage state does not."""
        return np.asarray(self.parameters.faint_word * self.faintness[self.frame_numbers[:, 0]])

    def ratios(self, log_probs: Callable[[Frames], Scores], classes: Integers) -> Frames:
        """Likelihood ratios on each step: first the pause's, and then that of each row of `classes`.

        A unit's prior is mostly its share of the seconds around, so that a lasting noise speaks for no unit.
        """
        from scipy.ndimage import uniform_filter1d  # Slow to import, and only long recordings come here.

        def grouped_posteriors(frames: Frames) -> Frames:
            posteriors = np.exp(log_probs(frames))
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

    def decode(
        self,
        scores: Scores,
        words: Sequence[Sequence[int]],
        starts_line: Mask,
        costs: PathParameters,
        windows: FrameSpans,
    ) -> tuple[FrameSpans, Integers]:
        """Finds the path of a text, whose words list their columns. Gives each word's frames, and each step's column.

        It fills in the scores of the garbage state and of unknown units.
        """
        firsts, lasts = self.frame_numbers[:, 0], self.frame_numbers[:, -1]
        step_windows = FrameSpans(np.searchsorted(firsts, windows.starts), np.searchsorted(firsts, windows.stops))
        step_windows.forget(~windows.is_found)
        hmm = text_path.text_hmm(words, starts_line, step_windows, costs)

        counts = np.bincount(hmm.columns, minlength=scores.shape[1]).astype(np.float32)
        counts[GARBAGE_COLUMN] = 0
        counts[PAUSE_COLUMN] *= np.exp(-costs.pause)
        scores[:, UNKNOWN_COLUMN] = 0
        random_text = text_path.random_text_scores(scores, counts / counts[FIRST_LETTER_COLUMN:].sum())
        scores[:, GARBAGE_COLUMN] = random_text - costs.garbage_margin
        scores[:, UNKNOWN_COLUMN] = scores[:, GARBAGE_COLUMN] - self.parameters.unknown_margin
        scores[:, GARBAGE_COLUMN] += self.faint_penalties
        parting_frames = self.front_end.clock.frames_in(self.parameters.parting_pause_seconds)
        is_at_long_pause = np.diff(firsts, append=lasts[-1]) > parting_frames
        scores[is_at_long_pause, FIRST_LETTER_COLUMN:] = -self.parameters.parting_pause_cost

        # For this path only, a pause takes faint speech as the garbage state does.
        own_pause = scores[:, PAUSE_COLUMN].copy()
        as_garbage = scores[:, GARBAGE_COLUMN] - self.parameters.loud_pause * (1 - self.faintness[firsts])
        scores[:, PAUSE_COLUMN] = np.maximum(own_pause, as_garbage)
        path = text_path.find_path(scores, hmm, costs)
        scores[:, PAUSE_COLUMN] = own_pause
        steps = hmm.word_spans(path)
        spans = FrameSpans(firsts[steps.starts], lasts[steps.stops - 1] + 1)
        spans.forget(~steps.is_found)
        return spans, hmm.columns[path].astype(np.int64)
