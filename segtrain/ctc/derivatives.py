"""The loss's derivatives from its stored gradient, in operators that torch can transform."""

from typing import Any, NoReturn

import torch
from torch import Tensor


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
