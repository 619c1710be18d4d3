"""What a caller asks of the standard loss, and what a backend gives back."""

from collections.abc import Callable
from typing import NamedTuple

import torch


class Options(NamedTuple):
    """The options of `ctc_loss`, which describes them. The reduction is "none", "sum" or "mean"."""

    from_logits: bool
    reduction: str = "none"
    zero_infinity: bool = False
    norm_by_times: bool = False


Backward = Callable[[torch.Tensor], torch.Tensor]
"""From the upstream gradient, in the shape of the loss, to that of the scores. It may be called only once."""


class Scored(NamedTuple):
    """A backend's loss, and the way to its gradient."""

    loss: torch.Tensor
    """float64 for float64 scores, and otherwise float32."""
    backward: Backward | None
    """None unless the gradient was asked for."""


def result_type(scores: torch.Tensor) -> torch.dtype:
    return torch.float64 if scores.dtype == torch.float64 else torch.float32
