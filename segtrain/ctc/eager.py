"""Puts a kernel's loss and gradient behind eager autograd, with as little Python as can be."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from segtrain.ctc.derivatives import chain_rule
from segtrain.ctc.options import Scored

Scorer = Callable[[Tensor, bool], Scored]
"""scorer(scores, with_gradient), of [batch, time, classes]."""


def differentiable(scores: Tensor, scorer: Scorer, batch_first: bool) -> Tensor:
    """The scorer's loss, as a tensor that autograd can differentiate."""
    if scores.requires_grad and torch.is_grad_enabled():
        return _Loss.apply(scores, scorer, batch_first)
    return scorer(_swapped(scores.detach(), batch_first), False).loss


def _swapped(tensor: Tensor, batch_first: bool) -> Tensor:
    """Converts between the caller's order of axes and the kernels'."""
    return tensor if batch_first else tensor.transpose(0, 1)


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, scorer: Scorer, batch_first: bool) -> Tensor:
        loss, ctx.kernel_backward = scorer(_swapped(scores.detach(), batch_first), True)
        ctx.scorer = scorer
        ctx.batch_first = batch_first
        ctx.save_for_backward(scores)
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (scores,) = ctx.saved_tensors
        batch_first = ctx.batch_first
        # Letting go of the kernel's memory spares autograd a copy. A second backward pass computes it again.
        kernel_backward = ctx.kernel_backward or ctx.scorer(_swapped(scores.detach(), batch_first), True).backward
        ctx.kernel_backward = None
        if not torch.is_grad_enabled() and torch._C._has_storage(upstream):
            return _swapped(kernel_backward(upstream), batch_first), None, None

        # This pass is itself differentiated or vectorised, which only torch's own operators can follow.
        with torch.no_grad():
            ones = torch.ones(upstream.shape, dtype=upstream.dtype, device=upstream.device)
            gradient = _swapped(kernel_backward(ones), batch_first)
        return chain_rule(scores, gradient, upstream, batch_first), None, None
