"""Fits the boundary adaptation to a user's edges, and tells by cross-validation whether it helps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from segtrain.aligner.clock import UtteranceClock
from segtrain.aligner.mismatches.faintness import faintness_of
from segtrain.aligner.parameters import AdaptationParameters
from segtrain.aligner.refinement import adaptation
from segtrain.aligner.refinement.adaptation import BoundaryAdaptation
from segtrain.aligner.refinement.edges import outer_edges
from segtrain.aligner.text import Text
from segtrain.aligner.timing import Aligner
from segtrain.audio.fine_spectrum import FineSpectrum
from segtrain.base.arrays import Floats, Frames, Integers, Mask
from segtrain.base.errors import SegtrainError
from segtrain.base.records import Line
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


def evidence_in(
    aligner: Aligner,
    frames: Frames,
    lines: Sequence[Line],
    seconds: float,
    spectrum: FineSpectrum,
    users: JudgedEdges,
) -> Evidence:
    """Aligns an utterance without the user's edges, and pairs each of those with the one that was found."""
    model, parameters = aligner.model, aligner.parameters
    text = Text.of(model.pronouncer, lines, model.clock, parameters.placement.hint_slack_seconds, corrected=None)
    faintness = faintness_of(model.front_end.energy(frames), spectrum, model.clock, parameters.faintness)
    findings, timed = aligner.time_text(frames, faintness, text, lines, seconds)
    if not timed:
        raise SegtrainError("none of its words is said")
    users = JudgedEdges(users.seconds[findings.said], users.is_left[findings.said])
    clock = UtteranceClock(model.clock, len(frames), 0, seconds)
    words = aligner.refine(timed, clock, text.corrected[findings.said], spectrum)
    edges = adaptation.word_edges(words, [word.spelling for word in timed], model.alphabet, seconds)
    is_given = ~np.isnan(users.seconds) & (edges.numbers >= 0)
    columns = edges.numbers[is_given], (users.seconds - outer_edges(words))[is_given], users.is_left[is_given]
    numbers, shifts, is_left = np.unique(np.column_stack(columns), axis=0)[: parameters.adaptation.most_edges].T
    numbers = numbers.astype(np.int64)
    features = adaptation.candidate_features(spectrum, edges.times[numbers], edges.unit_seconds[numbers])
    return Evidence(edges.rows[numbers], features, shifts, is_left.astype(bool))


def learn(
    alphabet: Alphabet, of_utterances: Sequence[Evidence], parameters: AdaptationParameters
) -> tuple[BoundaryAdaptation | None, dict[str, Any]]:
    """Gives no adaptation if the edges are too few, or if it would gain nothing.

    The figures for the run's summary are the mean error of the aligner's own edges, and that after cross-validation.
    """
    count = sum(len(one.shifts) for one in of_utterances)
    if count < parameters.least_edges:
        return None, {"edges": count, "before_ms": None, "after_ms": None, "is_applied": False}
    evidence = Evidence(*map(np.concatenate, zip(*of_utterances)))
    row_count = adaptation.row_count(alphabet)
    # The tolerance is how far off an edge may be, in seconds, before this user moves it.
    moves = np.abs(evidence.shifts[~evidence.is_left])
    small_move = np.percentile(moves, parameters.tolerance_percentile) if len(moves) else 0
    tolerance = float(np.clip(small_move, *parameters.tolerance_seconds))
    # Each fold is a run of neighbours, so that few utterances both teach and test.
    folds = np.arange(count) * parameters.folds // count
    predicted = np.zeros(count)
    for fold in range(parameters.folds):
        weights = _fit(evidence.subset(folds != fold), row_count, tolerance, parameters)
        unseen = evidence.subset(folds == fold)
        scores = adaptation.log_scores(weights, unseen.rows, unseen.features)
        predicted[folds == fold] = adaptation.median_shifts(scores)

    before = _mean_error(evidence, np.zeros(count), tolerance)
    after = _mean_error(evidence, predicted, tolerance)
    is_applied = after < before
    before_ms, after_ms = round(1000 * before, 1), round(1000 * after, 1)
    learnt = BoundaryAdaptation(alphabet, _fit(evidence, row_count, tolerance, parameters)) if is_applied else None
    return learnt, {"edges": count, "before_ms": before_ms, "after_ms": after_ms, "is_applied": is_applied}


def _mean_error(evidence: Evidence, predicted: Floats, tolerance: float) -> float:
    """An edge that was left may truly lie anywhere within the tolerance."""
    errors = np.abs(evidence.shifts - predicted)
    expected_errors = np.where(errors < tolerance, (tolerance + errors**2 / tolerance) / 2, errors)
    return float(np.where(evidence.is_left, expected_errors, errors).mean())


def _fit(evidence: Evidence, row_count: int, tolerance: float, parameters: AdaptationParameters) -> Floats:
    """The weights, by maximum likelihood with a ridge penalty. An edge that was left is a censored observation."""
    used_rows, features, shifts, is_left = evidence.subset(np.abs(evidence.shifts) <= adaptation.REACH_SECONDS)
    distances = np.abs(adaptation.SHIFTS - shifts[:, None])
    set_targets = special.softmax(-0.5 * np.square(distances / parameters.target_seconds), axis=1)
    log_tolerated = special.log_expit((tolerance - distances) / parameters.tolerance_softness_seconds)
    penalties = np.full((row_count, 1), parameters.penalty)
    penalties[adaptation.SHARED] = parameters.shared_penalty
    shape = row_count, features.shape[2]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(shape)
        log_posteriors = special.log_softmax(adaptation.log_scores(weights, used_rows, features), axis=1)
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
    return result.x.reshape(shape)
