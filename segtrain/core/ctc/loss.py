"""The CTC losses behind autograd."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.autograd.function import once_differentiable

from segtrain.core.ctc import backend
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.ctc.labels import Integers, LabelBatch

_REDUCTIONS = ("none", "sum", "mean", "finite_mean")
_ROUNDING = 1e-2  # Times the root of the frames: the smallest loss that float32 gets right to 1e-5 of its size.

_Scorer = Callable[[torch.Tensor, bool], tuple[torch.Tensor, torch.Tensor | None]]
"""scorer(scores, with_gradient) gives the loss and its gradient, which may be None if it was not asked for."""


class _PrecomputedGradient(torch.autograd.Function):
    """For a scorer that makes the gradient along with the loss, while the scores are still in the cache."""

    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, scorer: _Scorer, batch_first: bool) -> torch.Tensor:
        loss, gradient = scorer(scores, True)
        ctx.gradient = gradient
        ctx.scorer = scorer
        ctx.batch_first = batch_first
        ctx.save_for_backward(scores)
        return loss

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        # Letting go of the gradient spares autograd a copy. A second backward pass computes it again.
        gradient = ctx.gradient
        ctx.gradient = None
        if gradient is None:
            (scores,) = ctx.saved_tensors
            _, gradient = ctx.scorer(scores, True)
        if upstream.ndim > 0:  # A factor for each item.
            shape = (-1, 1, 1) if ctx.batch_first else (1, -1, 1)
            gradient.mul_(upstream.view(shape))
        elif not upstream.is_cpu or upstream.item() != 1:  # Reading it on a GPU would wait for the device.
            gradient.mul_(upstream)
        return gradient, None, None


def _differentiable(scores: torch.Tensor, scorer: _Scorer, batch_first: bool) -> torch.Tensor:
    if scores.requires_grad and torch.is_grad_enabled():
        return _PrecomputedGradient.apply(scores, scorer, batch_first)
    loss, _ = scorer(scores, False)
    return loss


def _result_type(scores: torch.Tensor) -> torch.dtype:
    return torch.float64 if scores.dtype == torch.float64 else torch.float32


def graph_loss(scores: torch.Tensor, lengths: torch.Tensor, graphs: GraphBatch) -> torch.Tensor:
    """Minus the log of the sum over all paths of each graph, [batch]. `scores` is [batch, time, classes]."""

    def scorer(values: torch.Tensor, _with_gradient: bool) -> tuple[torch.Tensor, torch.Tensor]:
        log_totals, posteriors = backend.posteriors(values, lengths, graphs)
        losses = -log_totals.to(_result_type(values))
        return losses, posteriors.neg_()

    return _differentiable(scores, scorer, batch_first=True)


def batch_loss(logits: torch.Tensor, batch: LabelBatch, triton: bool = True) -> torch.Tensor:
    """For training: the standard loss of each item of [batch, time, classes], with zero for an impossible one."""

    def scorer(values: torch.Tensor, with_gradient: bool) -> tuple[torch.Tensor, torch.Tensor | None]:
        scales = torch.ones(len(values), device=values.device) if with_gradient else None
        losses, gradient = backend.standard(values, batch, from_logits=True, scales=scales, triton=triton)
        return losses.float().masked_fill(losses.isposinf(), 0), gradient

    return _differentiable(logits, scorer, batch_first=True)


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
        return torch.compiler.disable(ctc_loss)(
            log_probs,
            targets,
            input_lengths,
            target_lengths,
            blank,
            reduction,
            zero_infinity,
            from_logits=from_logits,
            batch_first=batch_first,
            norm_by_times=norm_by_times,
        )
    check_scores(log_probs)
    if reduction not in _REDUCTIONS:
        raise ValueError(f"reduction is {reduction!r}; expected one of {', '.join(_REDUCTIONS)}")
    is_single_item = log_probs.ndim == 2
    if is_single_item:
        log_probs = log_probs.unsqueeze(0 if batch_first else 1)
        targets = torch.as_tensor(targets).reshape(1, -1)
    if batch_first:
        items, time, classes = log_probs.shape
    else:
        time, items, classes = log_probs.shape
    batch = LabelBatch.of(targets, input_lengths, target_lengths, (items, time, classes), blank)

    # The kernels scale each item's gradient as they write it, so a weighted sum costs no second pass.
    is_weighted_sum = reduction in ("sum", "mean")
    weights = _item_weights(batch, reduction)
    gradient_scales = weights
    if norm_by_times:
        gradient_scales = weights / np.maximum(batch.frames.numpy(), 1)

    def scorer(values: torch.Tensor, with_gradient: bool) -> tuple[torch.Tensor, torch.Tensor | None]:
        scores = values if batch_first else values.transpose(0, 1)
        scales = torch.from_numpy(gradient_scales) if with_gradient else None
        losses, gradient = backend.standard(scores, batch, from_logits, scales)
        if gradient is not None and not batch_first:
            gradient = gradient.transpose(0, 1)
        if scores.is_cpu and scores.dtype != torch.float64:
            _refine_near_zero(losses.numpy(), weights if is_weighted_sum else None, scores, batch, from_logits)
        if zero_infinity and reduction != "finite_mean":
            losses = losses.masked_fill(losses.isposinf(), 0)
        if is_weighted_sum:
            device_weights = torch.from_numpy(weights).to(losses.dtype).to(losses.device, non_blocking=True)
            losses = losses @ device_weights
        return losses.to(_result_type(values)), gradient

    loss = _differentiable(log_probs, scorer, batch_first)
    if reduction == "finite_mean":
        return _finite_mean(loss)
    if reduction == "none" and is_single_item:
        return loss[0]
    return loss


def _item_weights(batch: LabelBatch, reduction: str) -> NDArray[np.float64]:
    """The factor of each item's loss, [batch]."""
    target_lengths = batch.sizes.numpy()
    items = len(target_lengths)
    if reduction == "mean":
        return 1 / (np.maximum(target_lengths, 1) * items)
    return np.ones(items)


def _finite_mean(losses: torch.Tensor) -> torch.Tensor:
    is_possible = ~losses.isposinf()
    total = losses.where(is_possible, 0).sum()
    count = is_possible.sum().clamp(min=1)
    return total / count


def _refine_near_zero(
    losses: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    scores: torch.Tensor,
    batch: LabelBatch,
    from_logits: bool,
) -> None:
    """Computes losses again in float64 where they are so near zero that float32's rounding would show in the result.

    `losses` [batch] is changed in place. With `weights` [batch], the result is their weighted sum.
    """
    frames = batch.frames.numpy()
    is_near_zero = np.abs(losses) < _ROUNDING * np.sqrt(frames)
    if not is_near_zero.any():
        return
    if weights is not None:
        total = np.nan_to_num(losses, posinf=0) @ weights
        smallest_exact_total = _ROUNDING * np.sqrt(frames @ weights**2)
        if abs(total) >= smallest_exact_total:
            return
    chosen = torch.from_numpy(is_near_zero)
    subset = LabelBatch(batch.labels[chosen], batch.sizes[chosen], batch.frames[chosen], batch.blank)
    subset_scores = scores.detach()[chosen].double()
    exact_losses, _ = backend.standard(subset_scores, subset, from_logits, scales=None)
    losses[is_near_zero] = exact_losses.numpy()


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
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity
        self.from_logits = from_logits
        self.batch_first = batch_first
        self.norm_by_times = norm_by_times

    def forward(
        self, log_probs: torch.Tensor, targets: Integers, input_lengths: Integers, target_lengths: Integers
    ) -> torch.Tensor:
        return ctc_loss(
            log_probs,
            targets,
            input_lengths,
            target_lengths,
            self.blank,
            self.reduction,
            self.zero_infinity,
            from_logits=self.from_logits,
            batch_first=self.batch_first,
            norm_by_times=self.norm_by_times,
        )
