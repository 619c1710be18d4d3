"""Launches the Triton kernels, on the tensor's own device and current stream. Nothing here waits for the device."""

import math
from contextlib import nullcontext
from typing import Any

import torch
import triton
from torch import Tensor

from segtrain.core.ctc import gpu_kernels, wide
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.ctc.labels import LabelBatch

_LARGEST_BLOCK = 1024  # Longer rows take several turns.


def loss_and_gradient(
    scores: Tensor, batch: LabelBatch, from_logits: bool, scales: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """Of scores [batch, time, classes] with any strides: float64 losses, and each item's gradient times its scale."""
    items, time, classes = scores.shape
    width, source = batch.labels.shape[1], (scores, *scores.stride(), batch.frames)
    sums = scores.new_empty((items, time), dtype=torch.float64)
    shifts = torch.empty_like(sums, dtype=torch.int32)
    if from_logits:
        _launch(gpu_kernels.denominators, (items * time,), classes, *source, sums, shifts, time, classes)
    history, totals = _buffers(scores, 1 if scales is None else 2, 2 * width)
    tables, shape = (batch.labels, None, None, None, None), (time, 2 * width, width)
    grid = items, history[0].shape[1]
    _launch(
        gpu_kernels.recursions,
        grid,
        2 * width,
        *source,
        batch.sizes,
        *tables,
        *history,
        *totals,
        *shape,
        batch.blank,
        0,
    )
    # The exponents are subtracted first, so that large scores cancel exactly.
    exponents = shifts.sum(dim=1) - totals[1] if from_logits else -totals[1]
    losses = exponents.double() * wide.LN2 - totals[0].double().log() + (sums.log().sum(dim=1) if from_logits else 0)
    losses = losses.masked_fill((totals[1] <= wide.IMPOSSIBLE) & ~totals[0].isnan(), math.inf)
    losses = losses.masked_fill((batch.frames == 0) & (batch.sizes == 0), 0)
    if scales is None:
        return losses, None
    out, factors = _zeros_like(scores), scales.float().to(scores.device, non_blocking=True)
    arguments = (
        *source,
        batch.sizes,
        batch.labels,
        *history,
        *totals,
        sums,
        shifts,
        factors,
        out,
        *out.stride()[:2],
        *shape,
    )
    _launch(
        gpu_kernels.posteriors,
        (items * time,),
        max(2 * width, classes),
        *arguments,
        classes,
        batch.blank,
        True,
        from_logits,
    )
    return losses, out.view(torch.float32)


def forward_backward(scores: Tensor, lengths: Tensor, graphs: GraphBatch) -> tuple[Tensor, Tensor]:
    """Log totals [batch] and posteriors [batch, time, classes]."""
    items, time, classes = scores.shape
    arcs, width = graphs.neighbours.shape[2:]
    source, shape = (scores, *scores.stride(), lengths), (time, width, width)
    history, totals = _buffers(scores, 2, width)
    _launch(gpu_kernels.recursions, (items, 2), width, *source, *graphs.tensors(), *history, *totals, *shape, 0, arcs)
    out, factors = _zeros_like(scores), torch.full_like(totals[0], -1)
    arguments = (
        *source,
        graphs.sizes,
        graphs.classes,
        *history,
        *totals,
        None,
        None,
        factors,
        out,
        *out.stride()[:2],
        *shape,
    )
    _launch(gpu_kernels.posteriors, (items * time,), width, *arguments, classes, 0, False, False)
    log_totals = totals[0].double().log() + totals[1].double() * wide.LN2
    return log_totals.masked_fill((totals[1] <= wide.IMPOSSIBLE) & ~totals[0].isnan(), -math.inf), out.view(
        torch.float32
    )


def _buffers(scores: Tensor, directions: int, pitch: int) -> list[tuple[Tensor, Tensor]]:
    """The history and the totals, as wide numbers."""
    items, time, _ = scores.shape
    return [
        (scores.new_empty(shape, dtype=torch.float32), scores.new_empty(shape, dtype=torch.int32))
        for shape in ((items, directions, time, pitch), (items,))
    ]


def _zeros_like(scores: Tensor) -> Tensor:
    """With time first in memory if the scores have it so, which spares autograd a copy."""
    if scores.stride(0) < scores.stride(1):
        return scores.new_zeros(scores.transpose(0, 1).shape, dtype=torch.int32).transpose(0, 1)
    return scores.new_zeros(scores.shape, dtype=torch.int32)


def _launch(kernel: Any, grid: tuple[int, ...], row: int, *arguments: Any) -> None:
    """The first argument is the scores, and `row` is the longest row that a program goes through."""
    scores = arguments[0]
    block = min(_LARGEST_BLOCK, max(32, triton.next_power_of_2(row)))
    try:
        with torch.cuda.device(scores.device) if scores.is_cuda else nullcontext():
            # One stage: loads must not be moved ahead of the barrier that ends a frame.
            kernel[grid](*arguments, block, num_warps=min(8, block // 32), num_stages=1)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # Triton's compiler, driver and launcher share no exception class.
        raise RuntimeError(f"the Triton CTC kernel {kernel.fn.__name__} failed: {error}") from error
