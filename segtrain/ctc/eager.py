"""Puts a kernel's loss and gradient behind eager autograd, with as little Python as can be.

Where torch must transform a derivative, here and in traced.py, its own operators make that from the stored gradient.
"""

from typing import Any, NoReturn

import torch
from torch import Tensor

from segtrain.ctc import backend
from segtrain.ctc.labels import LabelBatch, Options, Scored


def loss(scores: Tensor, batch: LabelBatch, options: Options, batch_first: bool, triton: bool = True) -> Tensor:
    """The standard loss, as a tensor that autograd can differentiate."""

    def scorer(values: Tensor, with_gradient: bool) -> Scored:
        return backend.standard(values, batch, options, with_gradient, triton, batch_first)

    if scores.requires_grad and torch.is_grad_enabled():
        return _Loss.apply(scores, scorer, batch_first)
    return scorer(scores, with_gradient=False).loss


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, scorer: Any, batch_first: bool) -> Tensor:
        result, ctx.kernel_backward = scorer(scores, with_gradient=True)
        ctx.scorer = scorer
        ctx.batch_first = batch_first
        ctx.save_for_backward(scores)
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (scores,) = ctx.saved_tensors
        batch_first = ctx.batch_first
        # Letting go of the kernel's memory spares autograd a copy. A second backward pass computes it again.
        kernel_backward = ctx.kernel_backward or ctx.scorer(scores, with_gradient=True).backward
        ctx.kernel_backward = None
        if not torch.is_grad_enabled() and torch._C._has_storage(upstream):
            return kernel_backward(upstream), None, None

        # This pass is itself differentiated or vectorised, which only torch's own operators can follow.
        with torch.no_grad():
            ones = torch.ones(upstream.shape, dtype=upstream.dtype, device=upstream.device)
            gradient = kernel_backward(ones)
        return chain_rule(scores, gradient, upstream, batch_first), None, None


def chain_rule(scores: Tensor, gradient: Tensor, upstream: Tensor, batch_first: bool) -> Tensor:
    """The gradient of the scores, from that of the summed loss and from `upstream`, which has the loss's shape."""
    if upstream.ndim > 0:  # A factor for each item.
        upstream = upstream[:, None, None] if batch_first else upstream[:, None]
    return _FirstDerivative.apply(scores, gradient) * upstream


def directional_derivative(scores: Tensor, gradient: Tensor, tangent: Tensor, batch_first: bool) -> Tensor:
    """The derivative of each item's loss along `tangent`, as [batch]."""
    gradient = _FirstDerivative.apply(scores, gradient)
    products = gradient * tangent.where(gradient != 0, 0)  # The padding may hold anything.
    return products.sum(dim=(1, 2) if batch_first else (0, 2))


def _refuse(ctx: Any, *_arguments: Any) -> NoReturn:
    raise NotImplementedError("the CTC loss has no second derivative, and neither has torch's")


class _FirstDerivative(torch.autograd.Function):
    """Ties the gradient to the scores. As a constant, it would give a second derivative of zero without a word."""

    generate_vmap_rule = True
    backward = staticmethod(_refuse)
    jvp = staticmethod(_refuse)

    @staticmethod
    def forward(_scores: Tensor, gradient: Tensor) -> Tensor:
        return gradient.view_as(gradient)

    @staticmethod
    def setup_context(*_arguments: Any, **_named: Any) -> None:
        """There is nothing to keep, but torch.func takes only a function that has this method."""
