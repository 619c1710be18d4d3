"""Fits `Habits` to a user's edges, and tells by cross-validation whether they help."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from segtrain.aligner import habits
from segtrain.aligner.alignment import time_text
from segtrain.aligner.habits import Habits
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import HabitFit
from segtrain.aligner.spans import Timeline
from segtrain.aligner.text import Text
from segtrain.aligner.word_times import word_times
from segtrain.audio.fine_spectrum import FineSpectrum
from segtrain.base.arrays import Floats, Frames, Integers, Mask
from segtrain.base.records import Line, is_aligned_by_line
from segtrain.corpus.frame_spans import JudgedEdges
from segtrain.text.alphabet import Alphabet


class Evidence(NamedTuple):
    """Edges that both the aligner and the user have placed."""

    rows: Integers
    features: NDArray[np.float32]
    shifts: Floats
    """From the aligner's edge to the user's, in seconds."""
    is_left: Mask

    def subset(self, chosen: Mask) -> "Evidence":
        return Evidence(self.rows[chosen], self.features[chosen], self.shifts[chosen], self.is_left[chosen])


@dataclass
class Lesson:
    """The fields' names are stored keys."""

    edges: int
    before_ms: float | None = None
    """The mean error of the aligner's own edges. None if there are too few to learn from."""
    after_ms: float | None = None
    """That of each fold, with the habits of the others."""
    is_applied: bool = False


def evidence_in(
    model: AlignerModel,
    frames: Frames,
    lines: Sequence[Line],
    seconds: float,
    spectrum: FineSpectrum,
    users: JudgedEdges,
) -> Evidence:
    """The aligner is not told of the user's edges."""
    text = Text.of(model.pronouncer, lines, model.clock)
    timing = time_text(model, frames, text, seconds, is_aligned_by_line(lines, seconds), corrected=None)
    timeline = Timeline(model.clock, len(frames), 0, seconds)
    words = word_times(timing, timeline, text.corrected, spectrum, habits=None)
    found = habits.outer_edges(words)
    edges = habits.word_edges(words, [word.spelling for word in timing.words], model.alphabet, seconds)
    is_given = ~np.isnan(users.seconds) & (edges.numbers >= 0)
    columns = edges.numbers[is_given], (users.seconds - found)[is_given], users.is_left[is_given]
    numbers, shifts, is_left = np.unique(np.column_stack(columns), axis=0)[: HabitFit.MOST_EDGES].T
    numbers = numbers.astype(np.int64)
    features = habits.candidate_features(spectrum, edges.times[numbers], edges.unit_seconds[numbers])
    return Evidence(edges.rows[numbers], features, shifts, is_left.astype(bool))


def learn(alphabet: Alphabet, of_utterances: Sequence[Evidence]) -> tuple[Habits | None, Lesson]:
    """Habits that gain nothing are not given."""
    count = sum(len(one.shifts) for one in of_utterances)
    if count < HabitFit.LEAST_EDGES:
        return None, Lesson(count)
    evidence = Evidence(*map(np.concatenate, zip(*of_utterances)))
    row_count = habits.row_count(alphabet)
    tolerance = _tolerance(evidence)
    # Each fold is a run of neighbours, so that few utterances both teach and test.
    folds = np.arange(count) * HabitFit.FOLDS // count
    predicted = np.zeros(count)
    for fold in range(HabitFit.FOLDS):
        weights = _fit(evidence.subset(folds != fold), row_count, tolerance)
        unseen = evidence.subset(folds == fold)
        predicted[folds == fold] = habits.median_shifts(habits.log_scores(weights, unseen.rows, unseen.features))

    before = _mean_error(evidence, np.zeros(count), tolerance)
    after = _mean_error(evidence, predicted, tolerance)
    is_applied = after < before
    lesson = Lesson(count, round(1000 * before, 1), round(1000 * after, 1), is_applied)
    return Habits(alphabet, _fit(evidence, row_count, tolerance)) if is_applied else None, lesson


def _tolerance(evidence: Evidence) -> float:
    """How far off an edge may be, in seconds, before this user moves it."""
    moves = np.abs(evidence.shifts[~evidence.is_left])
    small_move = np.percentile(moves, HabitFit.TOLERANCE_PERCENTILE) if len(moves) else 0
    return float(np.clip(small_move, *HabitFit.TOLERANCE_SECONDS))


def _mean_error(evidence: Evidence, predicted: Floats, tolerance: float) -> float:
    """An edge that was left may truly lie anywhere within the tolerance."""
    errors = np.abs(evidence.shifts - predicted)
    expected_errors = np.where(errors < tolerance, (tolerance + errors**2 / tolerance) / 2, errors)
    return float(np.where(evidence.is_left, expected_errors, errors).mean())


def _fit(evidence: Evidence, row_count: int, tolerance: float) -> Floats:
    """By maximum likelihood with a ridge penalty. An edge that was left is censored, and one out of reach ignored."""
    used_rows, features, shifts, is_left = evidence.subset(np.abs(evidence.shifts) <= HabitFit.REACH_SECONDS)
    distances = np.abs(habits.SHIFTS - shifts[:, None])
    set_targets = special.softmax(-0.5 * np.square(distances / HabitFit.TARGET_SECONDS), axis=1)
    log_tolerated = special.log_expit((tolerance - distances) / HabitFit.TOLERANCE_SOFTNESS_SECONDS)
    penalties = np.full((row_count, 1), HabitFit.PENALTY)
    penalties[habits.SHARED] = HabitFit.SHARED_PENALTY
    shape = row_count, features.shape[2]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(shape)
        log_posteriors = special.log_softmax(habits.log_scores(weights, used_rows, features), axis=1)
        log_near_enough = special.logsumexp(log_posteriors + log_tolerated, axis=1)
        left_targets = np.exp(log_posteriors + log_tolerated - log_near_enough[:, None])
        targets = np.where(is_left[:, None], left_targets, set_targets)
        log_likelihoods = np.where(is_left, log_near_enough, (set_targets * log_posteriors).sum(axis=1))
        by_edge = np.einsum("ec,ecf->ef", np.exp(log_posteriors) - targets, features)
        gradient = penalties * weights
        np.add.at(gradient, used_rows, by_edge[:, None])
        loss = 0.5 * (penalties * weights**2).sum() - log_likelihoods.sum()
        return loss, gradient.ravel()

    result = optimize.minimize(loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-6)
    fitted: Floats = result.x.reshape(shape)
    return fitted
