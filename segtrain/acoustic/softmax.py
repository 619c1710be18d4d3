"""Sums of exponentials over the classes of each frame. numpy would make several passes, and wait on each short row."""

import math
from typing import TYPE_CHECKING

import numpy as np

from segtrain.acoustic.products import VECTOR
from segtrain.acoustic.values import Values
from segtrain.base.arrays import Scores
from segtrain.compiled.kernel import kernel, part

if TYPE_CHECKING:
    from segtrain.compiled import simd, simd_exp, simd_rows


_NEGLIGIBLE = -60


def log_sum_exp(scores: Values, classes: slice = slice(None)) -> Values:
    """Over those of the last axis. An array is [time, classes]."""
    if not isinstance(scores, np.ndarray):  # Torch's own is ten times as slow where most terms underflow.
        largest = scores[..., classes].amax(dim=-1)
        terms = (scores[..., classes] - largest[..., None]).clamp_(min=_NEGLIGIBLE).exp_()
        return largest + terms.sum(dim=-1).log()
    first, stop, _ = classes.indices(scores.shape[1])
    sums = np.empty(len(scores), np.float32)
    _log_sums(np.ascontiguousarray(scores, np.float32), first, stop, sums)
    return sums


def log_softmax(scores: Scores) -> Scores:
    return scores - log_sum_exp(scores)[:, None]


def relative_ratios(scores: Scores, lowest: float) -> Scores:
    """exp(score - the frame's best), where a difference counts as `lowest` at least."""
    ratios = np.empty(scores.size + VECTOR, np.float32)
    _relative_ratios(np.ascontiguousarray(scores, np.float32), lowest, ratios)
    return ratios[: scores.size].reshape(scores.shape)


@part
def _largest(scores: Scores, start: int, stop: int) -> float:
    maxima = simd_rows.load_some(scores, start, stop - start)
    for place in range(start + VECTOR, stop, VECTOR):
        maxima = simd.at_least(maxima, simd_rows.load_some(scores, place, stop - place))
    return simd.lane_max(maxima)


@kernel
def _log_sums(scores: Scores, first_class: int, stop_class: int, sums: Scores) -> None:
    classes = scores.shape[1]
    for frame in range(len(scores)):
        start, stop = frame * classes + first_class, frame * classes + stop_class
        largest = _largest(scores, start, stop)
        totals = simd_rows.zeros()
        for place in range(start, stop, VECTOR):
            totals = totals + simd_exp.exp(simd_rows.load_some(scores, place, stop - place) - largest)
        sums[frame] = largest + math.log(simd.lane_sum(totals))


@kernel
def _relative_ratios(scores: Scores, lowest: float, ratios: Scores) -> None:
    """A frame's last vector reaches into the next frame, which is written after it."""
    classes = scores.shape[1]
    for frame in range(len(scores)):
        start, stop = frame * classes, (frame + 1) * classes
        largest = _largest(scores, start, stop)
        for place in range(start, stop, VECTOR):
            differences = simd_rows.load_some(scores, place, stop - place) - largest
            simd.store(ratios, place, simd_exp.exp(simd.at_least(differences, lowest)))
