"""Standard CTC on the CPU: the quick kernel first, and the wide one for the items that it gives up."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.compiled.simd import LANES
from segtrain.ctc import cpu_scaled, cpu_wide, recycling
from segtrain.ctc.labels import INPUT_LENGTH, TARGET_LENGTH, LabelBatch, Options, Scored
from segtrain.ctc.threads import Kernel, launch, serial_kernel

# The largest trellis for the quick kernel, which keeps all of it, and seldom has the range for a larger one.
_SCALED_CELLS = 2**21
_WIDE_CELLS = 2**23  # The cells that the wide kernel keeps at once.
_ROUNDING = 1e-2  # Times the root of the frames: the smallest loss that float32 gets right to 1e-5 of its size.

_Array = NDArray[Any]


class _Problem(NamedTuple):
    scores: _Array  # [batch, time, classes]
    table: _Array  # A `LabelBatch`'s.
    blank: int
    from_logits: bool
    scales: _Array | None  # [batch]: each item's factor in the gradient, if that is wanted

    def subset(self, chosen: NDArray[np.bool_]) -> "_Problem":
        scales = None if self.scales is None else self.scales[chosen]
        return self._replace(scores=self.scores[chosen], table=self.table[chosen], scales=scales)


def standard(
    scores: torch.Tensor, batch: LabelBatch, options: Options, with_gradient: bool, batch_first: bool = True
) -> Scored:
    """The standard loss of float32 or float64 scores, [batch, time, classes] or else [time, batch, classes].

    The gradient is made at once, while the scores are still in the processor's cache. After other work, the first use
    of each torch or numpy function costs as much as a few items do, so the usual batch goes through few of them.
    """
    values = scores.numpy(force=True)
    if not batch_first:
        values = values.swapaxes(0, 1)
    items, time, _ = values.shape
    table = batch.table.numpy()
    # The kernels scale each item's gradient as they write it, so a weighted sum costs no second pass.
    weights = np.empty(items)
    scales = np.empty(items, values.dtype)
    _fill_weights(table, options.reduction == "mean", options.norm_by_times, weights, scales)
    problem = _Problem(values, table, batch.blank, options.from_logits, scales if with_gradient else None)

    is_quick = values.itemsize == 4 and 2 * table.shape[1] * time <= _SCALED_CELLS
    losses, gradient = _solve_scaled(problem) if is_quick else _solve_wide(problem)
    is_summed = options.reduction != "none"
    total = _ordinary_total(losses, weights, _ROUNDING * math.sqrt(time))
    if math.isnan(total):
        if is_quick:
            _redo_given_up(losses, gradient, problem)
        if values.dtype == np.float32:
            _refine_near_zero(losses, weights if is_summed else None, problem)
        if options.from_logits:  # Rounding may take a certain item just below zero.
            np.maximum(losses, 0, out=losses)
        if options.zero_infinity:
            losses[losses == math.inf] = 0
        total = (losses * weights).sum()
    loss = torch.from_numpy(np.array(total if is_summed else losses, values.dtype))
    if not with_gradient:
        return Scored(loss, None)
    result = torch.from_numpy(gradient if batch_first else gradient.swapaxes(0, 1))

    def backward(upstream: torch.Tensor) -> torch.Tensor:
        if not is_summed:
            return result.mul_(upstream[:, None, None] if batch_first else upstream[:, None])
        return result if upstream.item() == 1 else result.mul_(upstream)

    return Scored(loss, backward)


@serial_kernel
def _fill_weights(table: Any, is_mean: bool, norm_by_times: bool, weights: Any, scales: Any) -> None:
    """Each item's factor in the loss, and in the gradient."""
    for item in range(len(table)):
        weights[item] = 1 / (len(table) * max(table[item, TARGET_LENGTH], 1)) if is_mean else 1
        scales[item] = weights[item] / max(table[item, INPUT_LENGTH], 1) if norm_by_times else weights[item]


@serial_kernel
def _ordinary_total(losses: Any, weights: Any, least: float) -> float:
    """The weighted sum, or NaN unless every loss is finite and above `least`."""
    total = 0.0
    for item in range(len(losses)):
        if not least < losses[item] < math.inf:
            return math.nan
        total += losses[item] * weights[item]
    return total


def _redo_given_up(losses: NDArray[np.float64], gradient: _Array, problem: _Problem) -> None:
    is_given_up = np.isnan(losses)
    if is_given_up.any():
        losses[is_given_up], exact_gradient = _solve_wide(problem.subset(is_given_up))
        if problem.scales is not None:
            gradient[is_given_up] = exact_gradient


def _solve_scaled(problem: _Problem) -> tuple[NDArray[np.float64], _Array]:
    turns_taken = np.zeros(len(problem.table), np.int64)
    return _run(cpu_scaled.KERNEL, problem, turns_taken)


def _solve_wide(problem: _Problem) -> tuple[NDArray[np.float64], _Array]:
    return _run(cpu_wide.KERNEL, problem, _WIDE_CELLS)


def _run(kernel: Kernel, problem: _Problem, *own_arguments: Any) -> tuple[NDArray[np.float64], _Array]:
    """The losses [batch], and the gradient in the shape and the order of the scores, or an empty one."""
    scores = problem.scores
    items, time, classes = scores.shape
    if classes < LANES:  # The kernels read whole vectors.
        padded = np.full((items, time, LANES), -np.inf, scores.dtype)
        padded[..., :classes] = scores
        losses, gradient = _run(kernel, problem._replace(scores=padded), *own_arguments)
        return losses, gradient[..., :classes]
    time_first = scores.swapaxes(0, 1)
    is_time_major = time_first.flags.c_contiguous
    contiguous = time_first if is_time_major else np.ascontiguousarray(scores)
    item_stride, frame_stride = (classes, items * classes) if is_time_major else (time * classes, classes)

    losses = np.empty(items)
    with_gradient = problem.scales is not None
    gradient = recycling.empty(contiguous.shape if with_gradient else (0, 0, 0), scores.dtype)
    scales = np.zeros(items, scores.dtype) if problem.scales is None else problem.scales

    # Plain arguments, because numba is slow to find the type of a named tuple that comes from Python.
    launch(
        kernel,
        items,
        contiguous.ravel(),
        time,
        classes,
        item_stride,
        frame_stride,
        problem.table,
        problem.blank,
        problem.from_logits,
        scales,
        losses,
        gradient.ravel(),
        *own_arguments,
    )
    return losses, gradient.swapaxes(0, 1) if is_time_major else gradient


def _refine_near_zero(losses: NDArray[np.float64], weights: NDArray[np.float64] | None, problem: _Problem) -> None:
    """Computes losses again in float64 where they are so near zero that float32's rounding would show in the result.

    `losses` [batch] is changed in place. With `weights` [batch], the result is their weighted sum.
    """
    frames = problem.table[:, INPUT_LENGTH]
    is_near_zero = np.abs(losses) < _ROUNDING * np.sqrt(frames)
    if not is_near_zero.any():
        return
    if weights is not None:
        total = np.nan_to_num(losses, posinf=0) @ weights
        smallest_exact_total = _ROUNDING * np.sqrt(frames @ weights**2)
        if abs(total) >= smallest_exact_total:
            return
    subset = problem.subset(is_near_zero)
    losses[is_near_zero], _ = _solve_wide(subset._replace(scores=subset.scores.astype(np.float64), scales=None))
