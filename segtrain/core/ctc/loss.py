"""The CTC losses behind autograd."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from segtrain.core.ctc import backend
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.ctc.labels import Integers, LabelBatch

_REDUCTIONS = ("none", "sum", "mean", "finite_mean")
_ROUNDING = 1e-2  # Times the root of the frames: the smallest loss that float32 gets right to 1e-5 of its size.

_Scorer = Callable[[torch.Tensor, bool], tuple[torch.Tensor, torch.Tensor | None]]


class _Precomputed(torch.autograd.Function):
    """For a scorer that makes the gradient along with the loss, while the scores are still in the cache."""

    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, scorer: _Scorer, batch_axis: int) -> torch.Tensor:
        loss, ctx.gradient = scorer(scores, True)
        ctx.scorer, ctx.batch_axis = scorer, batch_axis
        ctx.save_for_backward(scores)
        return loss

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        # Letting go of the gradient spares autograd a copy. A second backward pass computes it again.
        gradient, ctx.gradient = ctx.gradient, None
        if gradient is None:
            gradient = ctx.scorer(*ctx.saved_tensors, True)[1]
        if upstream.ndim:
            gradient.mul_(upstream.view(-1, 1) if ctx.batch_axis else upstream.view(-1, 1, 1))
        elif not upstream.is_cpu or upstream.item() != 1:
            gradient.mul_(upstream)
        return gradient, None, None


def _differentiable(scores: torch.Tensor, scorer: _Scorer, batch_axis: int) -> torch.Tensor:
    if scores.requires_grad and torch.is_grad_enabled():
        return _Precomputed.apply(scores, scorer, batch_axis)
    return scorer(scores, False)[0]


def _result_type(scores: torch.Tensor) -> torch.dtype:
    return torch.float64 if scores.dtype == torch.float64 else torch.float32


def graph_loss(scores: torch.Tensor, lengths: torch.Tensor, graphs: GraphBatch) -> torch.Tensor:
    """Minus the log of the sum over all paths of each graph. `scores` is [batch, time, classes]."""

    def scorer(values: torch.Tensor, _wanted: bool) -> tuple[torch.Tensor, torch.Tensor]:
        totals, shares = backend.posteriors(values, lengths, graphs)
        return -totals.to(_result_type(values)), shares.neg_()

    return _differentiable(scores, scorer, 0)


def batch_loss(logits: torch.Tensor, batch: LabelBatch, triton: bool = True) -> torch.Tensor:
    """For training: the standard loss of each item of [batch, time, classes], with zero for an impossible one."""

    def scorer(values: torch.Tensor, wanted: bool) -> tuple[torch.Tensor, torch.Tensor | None]:
        scales = torch.ones(len(values), device=values.device) if wanted else None
        losses, gradient = backend.standard(values, batch, True, scales, triton)
        return losses.float().masked_fill(losses.isposinf(), 0), gradient

    return _differentiable(logits, scorer, 0)


def check_scores(scores: torch.Tensor) -> None:
    if not isinstance(scores, torch.Tensor) or not scores.is_floating_point():
        raise ValueError("log_probs must be a floating-point tensor")
    if scores.ndim not in (2, 3):
        raise ValueError(f"log_probs has {scores.ndim} dimensions; expected 3, or 2 for a single item")


def ctc_loss(
    log_probs: torch.Tensor,
    targets: Integers,
    input_lengths: Integers,
    target_lengths: Integers,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    from_logits: bool = False,
    batch_first: bool = False,
    norm_by_times: bool = False,
) -> torch.Tensor:
    """The CTC loss, called as `torch.nn.functional.ctc_loss` is.

    Args:
        log_probs: [time, batch, classes], or [time, classes] for one item. They need not be normalised: the gradient
            is the true derivative. Half-precision input gives a float32 loss.
        targets: [batch, labels] with any padding, or all items' labels in one row.
        input_lengths: each item's frames. What lies beyond them is never read.
        target_lengths: each item's labels.
        blank: the blank's class.
        reduction: "none"; "sum"; "mean", of each loss over its target length; or "finite_mean", the plain mean of
            the finite losses, which is 0 if there are none.
        zero_infinity: an impossible item counts 0, not infinity. Its gradient is zero either way. An item needs a
            frame for each label, and one more for each label that equals the one before it.
        from_logits: applies the log-softmax, which is faster and more exact than a separate one.
        batch_first: `log_probs` is [batch, time, classes].
        norm_by_times: divides each item's gradient by its frames, and leaves the loss alone.

    Raises:
        ValueError: for shapes, lengths or labels that do not fit, before any kernel runs.
    """
    if torch.compiler.is_compiling():  # As a decorator, this would import the compiler along with the module.
        arguments = log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity
        flags = {"from_logits": from_logits, "batch_first": batch_first, "norm_by_times": norm_by_times}
        return torch.compiler.disable(ctc_loss)(*arguments, **flags)
    check_scores(log_probs)
    if reduction not in _REDUCTIONS:
        raise ValueError(f"reduction is {reduction!r}; expected one of {', '.join(_REDUCTIONS)}")
    single, axis = log_probs.ndim == 2, 0 if batch_first else 1
    if single:
        log_probs = log_probs.unsqueeze(axis)
        targets = torch.as_tensor(targets).reshape(1, -1)
    items, time = log_probs.shape[axis], log_probs.shape[1 - axis]
    batch = LabelBatch.of(targets, input_lengths, target_lengths, (items, time, log_probs.shape[2]), blank)
    frames, summed = batch.frames.numpy(), reduction in ("sum", "mean")
    weights = 1 / (np.maximum(batch.sizes.numpy(), 1) * items) if reduction == "mean" else np.ones(items)
    scales = torch.from_numpy(weights / np.maximum(frames, 1) if norm_by_times else weights)

    def scorer(values: torch.Tensor, wanted: bool) -> tuple[torch.Tensor, torch.Tensor | None]:
        scores = values if batch_first else values.transpose(0, 1)
        losses, gradient = backend.standard(scores, batch, from_logits, scales if wanted else None)
        if scores.is_cpu and scores.dtype != torch.float64:
            _refine(losses.numpy(), weights if summed else None, scores, batch, from_logits)
        if zero_infinity and reduction != "finite_mean":
            losses = losses.masked_fill(losses.isposinf(), 0)
        if summed:
            losses = losses @ torch.from_numpy(weights).to(losses.dtype).to(losses.device, non_blocking=True)
        return losses.to(_result_type(values)), gradient if batch_first or gradient is None else gradient.transpose(
            0, 1
        )

    loss = _differentiable(log_probs, scorer, axis)
    if reduction == "finite_mean":
        possible = ~loss.isposinf()
        return loss.where(possible, 0).sum() / possible.sum().clamp(min=1)
    return loss[0] if single and reduction == "none" else loss


def _refine(losses: Any, weights: Any, scores: torch.Tensor, batch: LabelBatch, from_logits: bool) -> None:
    """Computes losses again in float64 where they are so near zero that float32's rounding would show in the result."""
    frames = batch.frames.numpy()
    near_zero = np.abs(losses) < _ROUNDING * np.sqrt(frames)
    if not near_zero.any():
        return
    if weights is not None:
        total = np.nan_to_num(losses, posinf=0) @ weights
        if abs(total) >= _ROUNDING * np.sqrt(frames @ weights**2):
            return
    chosen = torch.from_numpy(near_zero)
    subset = LabelBatch(batch.labels[chosen], batch.sizes[chosen], batch.frames[chosen], batch.blank)
    losses[near_zero] = backend.standard(scores.detach()[chosen].double(), subset, from_logits, None)[0].numpy()


class CTCLoss(torch.nn.Module):
    """`ctc_loss` as a module, in place of `torch.nn.CTCLoss`."""

    def __init__(
        self,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        from_logits: bool = False,
        batch_first: bool = False,
        norm_by_times: bool = False,
    ) -> None:
        super().__init__()
        self.blank, self.reduction, self.zero_infinity = blank, reduction, zero_infinity
        self.from_logits, self.batch_first, self.norm_by_times = from_logits, batch_first, norm_by_times

    def forward(
        self, log_probs: torch.Tensor, targets: Integers, input_lengths: Integers, target_lengths: Integers
    ) -> torch.Tensor:
        flags = {"from_logits": self.from_logits, "batch_first": self.batch_first, "norm_by_times": self.norm_by_times}
        return ctc_loss(
            log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity, **flags
        )
