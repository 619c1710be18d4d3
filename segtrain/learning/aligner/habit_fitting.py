"""Fits `Habits` to a user's edges, and tells by cross-validation whether they help."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from segtrain.base.records import Line
from segtrain.base.wholes import is_aligned_in_parts
from segtrain.core.arrays import Floats, Frames, Integers
from segtrain.core.fine_spectrum import FineSpectrum
from segtrain.core.text import Alphabet
from segtrain.learning.aligner import habits
from segtrain.learning.aligner.alignment import time_text
from segtrain.learning.aligner.habits import Habits
from segtrain.learning.aligner.model import AlignerModel
from segtrain.learning.aligner.parameters import HabitFit
from segtrain.learning.aligner.spans import Timeline
from segtrain.learning.aligner.text import Text
from segtrain.learning.aligner.word_times import outer_edges, word_times


class Evidence(NamedTuple):
    """Edges that both the aligner and the user have placed."""

    rows: Integers
    features: NDArray[np.float32]
    shifts: Floats
    """From the aligner's edge to the user's, in seconds."""

    def subset(self, chosen: NDArray[np.bool_] | slice) -> "Evidence":
        return Evidence(self.rows[chosen], self.features[chosen], self.shifts[chosen])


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
    model: AlignerModel, frames: Frames, lines: Sequence[Line], seconds: float, spectrum: FineSpectrum, users: Floats
) -> Evidence:
    """`users` is [words, 2], with NaN for the edges that the user has not set. The aligner is not told of them."""
    text = Text.of(model.speller, lines, model.clock)
    timing = time_text(model, frames, text, seconds, is_aligned_in_parts(lines, seconds), corrected=None)
    timeline = Timeline(model.clock, len(frames), 0, seconds)
    found = outer_edges(word_times(timing, timeline, text.corrected, spectrum, habits=None))
    edges = habits.word_edges(found, [word.spelling for word in timing.words], model.alphabet, seconds)
    is_given = ~np.isnan(users) & (edges.numbers >= 0)
    pairs = np.unique(np.column_stack([edges.numbers[is_given], (users - found)[is_given]]), axis=0)
    numbers = pairs[: HabitFit.MOST_EDGES, 0].astype(np.int64)
    features = habits.candidate_features(spectrum, edges.times[numbers])
    return Evidence(edges.rows[numbers], features, pairs[: HabitFit.MOST_EDGES, 1])


def learn(alphabet: Alphabet, of_utterances: Sequence[Evidence]) -> tuple[Habits | None, Lesson]:
    """Habits whose gain may be chance are not given."""
    count = sum(len(one.shifts) for one in of_utterances)
    if count < HabitFit.LEAST_EDGES:
        return None, Lesson(count)
    evidence = Evidence(*map(np.concatenate, zip(*of_utterances)))
    row_count = habits.row_count(alphabet)
    # Each fold is a run of neighbours, so that few utterances both teach and test.
    folds = np.arange(count) * HabitFit.FOLDS // count
    predicted = np.zeros(count)
    for fold in range(HabitFit.FOLDS):
        weights = _fit(evidence.subset(folds != fold), row_count)
        unseen = evidence.subset(folds == fold)
        predicted[folds == fold] = habits.median_shifts(habits.log_scores(weights, unseen.rows, unseen.features))

    before = np.abs(evidence.shifts)
    after = np.abs(evidence.shifts - predicted)
    gains = before - after
    is_applied = bool(gains.mean() > HabitFit.LEAST_STANDARD_ERRORS * gains.std() / np.sqrt(count))
    lesson = Lesson(count, round(1000 * float(before.mean()), 1), round(1000 * float(after.mean()), 1), is_applied)
    return Habits(alphabet, _fit(evidence, row_count)) if is_applied else None, lesson


def _fit(evidence: Evidence, row_count: int) -> Floats:
    """The cross-entropy against the user's times, with a ridge penalty. An edge out of reach teaches nothing."""
    used_rows, features, shifts = evidence.subset(np.abs(evidence.shifts) <= HabitFit.REACH_SECONDS)
    targets = special.softmax(-0.5 * np.square((habits.SHIFTS - shifts[:, None]) / HabitFit.TARGET_SECONDS), axis=1)
    penalties = np.full((row_count, 1), HabitFit.UNIT_PENALTY)
    penalties[: habits.FIRST_UNIT_ROW] = HabitFit.KIND_PENALTY
    penalties[habits.SHARED] = HabitFit.SHARED_PENALTY
    shape = row_count, features.shape[2]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(shape)
        log_posteriors = special.log_softmax(habits.log_scores(weights, used_rows, features), axis=1)
        by_edge = np.einsum("ec,ecf->ef", np.exp(log_posteriors) - targets, features)
        gradient = penalties * weights
        np.add.at(gradient, used_rows, by_edge[:, None])
        loss = 0.5 * (penalties * weights**2).sum() - (targets * log_posteriors).sum()
        return loss, gradient.ravel()

    result = optimize.minimize(loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-6)
    fitted: Floats = result.x.reshape(shape)
    return fitted
