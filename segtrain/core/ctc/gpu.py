"""Launches the Triton kernels, on the tensor's own device and current stream. Nothing here waits for the device."""

import math
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from segtrain.core.ctc import gpu_kernels, wide
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.ctc.labels import LabelBatch
from segtrain.core.ctc.wide import WideArray

_LARGEST_BLOCK = 1024  # Longer rows take several turns.
_WARP_SIZE = 32
_MAX_WARPS = 8


class _Trellises(NamedTuple):
    """A batch, as both `recursions` and `posteriors` take it. gpu_kernels.py describes the fields."""

    input_lengths: Tensor
    sizes: Tensor
    state_classes: Tensor
    history_mantissas: Tensor
    history_exponents: Tensor
    total_mantissas: Tensor
    total_exponents: Tensor
    row_size: int
    table_width: int
    blank: int
    STANDARD: bool


def loss_and_gradient(
    scores: Tensor, batch: LabelBatch, from_logits: bool, scales: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """The float64 losses [batch] of scores [batch, time, classes] with any strides.

    With `scales` [batch], it also returns each item's gradient times its scale, in the shape of the scores.
    """
    items, time, classes = scores.shape
    denominators = _empty_wide(scores, (items, time), torch.float64)
    if from_logits:
        _launch(
            gpu_kernels.denominators,
            scores,
            grid=(items * time,),
            longest_row=classes,
            input_lengths=batch.frames,
            denominator_mantissas=denominators.mantissas,
            denominator_exponents=denominators.exponents,
            classes=classes,
        )

    directions = 1 if scales is None else 2  # The loss alone needs no betas.
    trellises = _allocate(scores, batch.frames, batch.sizes, batch.labels, directions, batch.blank)
    _launch(
        gpu_kernels.recursions,
        scores,
        grid=(items, directions),
        longest_row=trellises.row_size,
        neighbours=None,
        weights=None,
        ends=None,
        windows=None,
        ARCS=0,
        **trellises._asdict(),
    )
    if from_logits:
        log_totals = _log_totals(trellises, shifts=denominators.exponents.sum(dim=1))
        losses = -log_totals + denominators.mantissas.log().sum(dim=1)
    else:
        losses = -_log_totals(trellises)
    is_empty = (batch.frames == 0) & (batch.sizes == 0)
    losses = losses.masked_fill(is_empty, 0)
    if scales is None:
        return losses, None

    gradient = _fixed_point_zeros(scores)
    _launch(
        gpu_kernels.posteriors,
        scores,
        grid=(items * time,),
        longest_row=max(trellises.row_size, classes),
        denominator_mantissas=denominators.mantissas,
        denominator_exponents=denominators.exponents,
        scales=scales.float().to(scores.device, non_blocking=True),
        gradient=gradient,
        gradient_item_stride=gradient.stride(0),
        gradient_frame_stride=gradient.stride(1),
        classes=classes,
        SOFTMAX=from_logits,
        **trellises._asdict(),
    )
    return losses, gradient.view(torch.float32)


def forward_backward(scores: Tensor, lengths: Tensor, graphs: GraphBatch) -> tuple[Tensor, Tensor]:
    """Log totals [batch] and posteriors [batch, time, classes] of scores [batch, time, classes] with any strides."""
    items, time, classes = scores.shape
    _, directions, arcs_per_state, _ = graphs.neighbours.shape
    trellises = _allocate(scores, lengths, graphs.sizes, graphs.classes, directions, blank=None)
    _launch(
        gpu_kernels.recursions,
        scores,
        grid=(items, directions),
        longest_row=trellises.row_size,
        neighbours=graphs.neighbours,
        weights=graphs.weights,
        ends=graphs.ends,
        windows=graphs.windows,
        ARCS=arcs_per_state,
        **trellises._asdict(),
    )
    posteriors = _fixed_point_zeros(scores)
    _launch(
        gpu_kernels.posteriors,
        scores,
        grid=(items * time,),
        longest_row=trellises.row_size,
        denominator_mantissas=None,
        denominator_exponents=None,
        scales=torch.full_like(trellises.total_mantissas, -1),  # The kernel writes scale * -posterior.
        gradient=posteriors,
        gradient_item_stride=posteriors.stride(0),
        gradient_frame_stride=posteriors.stride(1),
        classes=classes,
        SOFTMAX=False,
        **trellises._asdict(),
    )
    return _log_totals(trellises), posteriors.view(torch.float32)


def _allocate(
    scores: Tensor, input_lengths: Tensor, sizes: Tensor, state_classes: Tensor, directions: int, blank: int | None
) -> _Trellises:
    """With an empty history and empty totals. Only standard CTC has a blank."""
    items, time, _ = scores.shape
    is_standard = blank is not None
    table_width = state_classes.shape[1]
    row_size = 2 * table_width if is_standard else table_width  # A blank goes with each label.
    history = _empty_wide(scores, (items, directions, time, row_size), torch.float32)
    totals = _empty_wide(scores, (items,), torch.float32)
    return _Trellises(
        input_lengths=input_lengths,
        sizes=sizes,
        state_classes=state_classes,
        history_mantissas=history.mantissas,
        history_exponents=history.exponents,
        total_mantissas=totals.mantissas,
        total_exponents=totals.exponents,
        row_size=row_size,
        table_width=table_width,
        blank=0 if blank is None else blank,
        STANDARD=is_standard,
    )


def _empty_wide(scores: Tensor, shape: tuple[int, ...], mantissa_type: torch.dtype) -> WideArray:
    mantissas = scores.new_empty(shape, dtype=mantissa_type)
    exponents = scores.new_empty(shape, dtype=torch.int32)
    return WideArray(mantissas, exponents)


def _fixed_point_zeros(scores: Tensor) -> Tensor:
    """In the shape of the scores. Time is first in memory if the scores have it so, which spares autograd a copy."""
    items, time, classes = scores.shape
    item_stride, frame_stride, _ = scores.stride()
    if item_stride < frame_stride:
        return scores.new_zeros((time, items, classes), dtype=torch.int32).transpose(0, 1)
    return scores.new_zeros((items, time, classes), dtype=torch.int32)


def _log_totals(trellises: _Trellises, shifts: Tensor | int = 0) -> Tensor:
    """log(total / 2**shift), [batch]. The exponents are subtracted first, so that large scores cancel exactly."""
    mantissas = trellises.total_mantissas
    exponents = trellises.total_exponents
    logarithms = mantissas.double().log() + (exponents - shifts).double() * wide.LN2
    is_impossible = (exponents <= wide.IMPOSSIBLE) & ~mantissas.isnan()
    return logarithms.masked_fill(is_impossible, -math.inf)


def _launch(kernel: Any, scores: Tensor, grid: tuple[int, ...], longest_row: int, **arguments: Any) -> None:
    """Adds the arguments that describe the scores. `longest_row` is the most that a program goes through in a loop."""
    _, time, _ = scores.shape
    item_stride, frame_stride, class_stride = scores.stride()
    block = max(_WARP_SIZE, triton.next_power_of_2(longest_row))
    block = min(_LARGEST_BLOCK, block)
    try:
        with torch.cuda.device(scores.device) if scores.is_cuda else nullcontext():
            kernel[grid](
                scores=scores,
                item_stride=item_stride,
                frame_stride=frame_stride,
                class_stride=class_stride,
                time=time,
                BLOCK=block,
                num_warps=min(_MAX_WARPS, block // _WARP_SIZE),
                num_stages=1,  # Loads must not be moved ahead of the barrier that ends a frame.
                **arguments,
            )
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # Triton's compiler, driver and launcher share no exception class.
        raise RuntimeError(f"the Triton CTC kernel {kernel.fn.__name__} failed: {error}") from error
