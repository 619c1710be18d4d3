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
        _launch(gpu_kernels.denominators, (items * time,), classes, (*source, sums, shifts, time, classes))
    history, totals = _buffers(scores, 1 if scales is None else 2, 2 * width)
    chain, shape = (*source, batch.sizes, batch.labels), (time, 2 * width, width)
    arguments: tuple[Any, ...] = *chain, None, None, None, None, *history, *totals, *shape, batch.blank, 0
    _launch(gpu_kernels.recursions, (items, history[0].shape[1]), 2 * width, arguments)
    losses = -_logarithm(*totals, shifts.sum(dim=1) if from_logits else 0)
    losses = losses + sums.log().sum(dim=1) if from_logits else losses
    losses = losses.masked_fill((batch.frames == 0) & (batch.sizes == 0), 0)
    if scales is None:
        return losses, None
    out, factors = _zeros_like(scores), scales.float().to(scores.device, non_blocking=True)
    output = factors, out, *out.stride()[:2], *shape, classes
    arguments = *chain, *history, *totals, sums, shifts, *output, batch.blank, True, from_logits
    _launch(gpu_kernels.posteriors, (items * time,), max(2 * width, classes), arguments)
    return losses, out.view(torch.float32)


def forward_backward(scores: Tensor, lengths: Tensor, graphs: GraphBatch) -> tuple[Tensor, Tensor]:
    """Log totals [batch] and posteriors [batch, time, classes]."""
    items, time, classes = scores.shape
    arcs, width = graphs.neighbours.shape[2:]
    source, shape = (scores, *scores.stride(), lengths), (time, width, width)
    history, totals = _buffers(scores, 2, width)
    _launch(gpu_kernels.recursions, (items, 2), width, (*source, *graphs.tensors(), *history, *totals, *shape, 0, arcs))
    out = _zeros_like(scores)
    output = torch.full_like(totals[0], -1), out, *out.stride()[:2], *shape, classes
    arguments = *source, graphs.sizes, graphs.classes, *history, *totals, None, None, *output, 0, False, False
    _launch(gpu_kernels.posteriors, (items * time,), width, arguments)
    return _logarithm(*totals, 0), out.view(torch.float32)


def _logarithm(mantissas: Tensor, exponents: Tensor, shifts: Tensor | int) -> Tensor:
    """Of wide numbers over 2**shifts. The exponents are subtracted first, so that large scores cancel exactly."""
    logarithms = mantissas.double().log() + (exponents - shifts).double() * wide.LN2
    return logarithms.masked_fill((exponents <= wide.IMPOSSIBLE) & ~mantissas.isnan(), -math.inf)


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


def _launch(kernel: Any, grid: tuple[int, ...], row: int, arguments: tuple[Any, ...]) -> None:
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
