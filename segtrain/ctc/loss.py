"""The CTC losses, as PyTorch code calls them."""

import operator

import torch

from segtrain.ctc import eager, traced
from segtrain.ctc.labels import Integers, LabelBatch, Options

_REDUCTIONS = ("none", "sum", "mean", "finite_mean")


def batch_loss(logits: torch.Tensor, batch: LabelBatch, triton: bool = True) -> torch.Tensor:
    """For training: the sum of the standard losses of [batch, time, classes], with zero for an impossible item."""
    options = Options(from_logits=True, reduction="sum", zero_infinity=True)
    return eager.loss(logits, batch, options, batch_first=True, triton=triton)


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
    blank: int | torch.Tensor = 0,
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
    check_scores(log_probs)
    if reduction not in _REDUCTIONS:
        raise ValueError(f"reduction is {reduction!r}; expected one of {', '.join(_REDUCTIONS)}")
    is_single_item = log_probs.ndim == 2
    if is_single_item:
        log_probs = log_probs.unsqueeze(0 if batch_first else 1)
        targets = torch.as_tensor(targets).reshape(1, -1)
    if reduction == "finite_mean":
        options = Options(bool(from_logits), "none", False, bool(norm_by_times))
    else:
        options = Options(bool(from_logits), reduction, bool(zero_infinity), bool(norm_by_times))

    if traced.is_needed(log_probs):
        loss = traced.loss(log_probs, targets, input_lengths, target_lengths, blank, options, batch_first)
    else:
        time, items, classes = log_probs.shape
        shape = log_probs.shape if batch_first else (items, time, classes)
        batch = LabelBatch.of(targets, input_lengths, target_lengths, shape, operator.index(blank))
        loss = eager.loss(log_probs, batch, options, batch_first)

    if reduction == "finite_mean":
        return _finite_mean(loss)
    if reduction == "none" and is_single_item:
        return loss[0]
    return loss


torch.fx.wrap("ctc_loss")  # So that symbolic tracing records a `CTCLoss` as one call.


def _finite_mean(losses: torch.Tensor) -> torch.Tensor:
    is_possible = ~losses.isposinf()
    total = losses.where(is_possible, 0).sum()
    count = is_possible.sum().clamp(min=1)
    return total / count


class CTCLoss(torch.nn.CTCLoss):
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
        super().__init__(blank, reduction, zero_infinity)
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
