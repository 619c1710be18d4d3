"""Launches the Triton kernels, on the tensor's own device and current stream. Nothing here waits for the device.

The kernels compute in wide numbers, which they store packed into int64. Loops with run-time bounds are `while` loops,
which Triton's interpreter runs on any NumPy. Every kernel's arguments begin with the scores, [batch, time, classes],
their three strides, and the time. `totals` [batch] is the sum over all paths.
"""

from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from segtrain.ctc import gpu_graph, gpu_standard
from segtrain.ctc.graph import GraphBatch
from segtrain.ctc.labels import FIRST_LABEL, LabelBatch, Options, Scored

_WARP_SIZE = 32
_LARGEST_BLOCK = 1024  # Longer rows take several turns.
_LARGEST_STRIP = 2048
_STEPS_AHEAD = 4
# A recursion waits on each step, so it wants many threads. The other kernels have a program for every frame.
_RECURSION_WARPS = 16
_ROW_WARPS = 4


class _Trellises(NamedTuple):
    """What the standard recursions fill and the gradient reads, in the order of the kernels' arguments."""

    table: Tensor
    row_size: int
    denominators: Tensor | None
    history: Tensor
    totals: Tensor


def standard(scores: Tensor, batch: LabelBatch, options: Options, with_gradient: bool) -> Scored:
    """The standard loss of scores [batch, time, classes] with any strides. The backward pass makes the gradient."""
    items, time, classes = scores.shape
    row_size = batch.table.shape[1] - FIRST_LABEL
    denominators = None
    if options.from_logits:
        denominators = scores.new_empty((items, time), dtype=torch.int64)
        arguments = batch.table, row_size, denominators, classes
        _launch(gpu_standard.softmax_denominators, (items * time, 1), _block(classes), _ROW_WARPS, scores, *arguments)

    directions = 2 if with_gradient else 1  # The loss alone needs no betas.
    history = scores.new_empty((items, directions, time, row_size), dtype=torch.int64)
    trellises = _Trellises(batch.table, row_size, denominators, history, history.new_empty(items))
    losses = scores.new_empty(items, dtype=torch.float32)
    strip = _block(row_size, _LARGEST_STRIP)
    _launch(
        gpu_standard.standard_recursions,
        (items, directions),
        strip,
        _RECURSION_WARPS,
        scores,
        *trellises,
        losses,
        batch.blank,
        items,
        options.reduction == "mean",
        options.zero_infinity,
        row_size > strip,
        _STEPS_AHEAD,
    )

    def backward(upstream: Tensor) -> Tensor:
        return _gradient(scores, trellises, upstream, batch.blank, options)

    loss = losses if options.reduction == "none" else losses.sum()
    return Scored(loss, backward if with_gradient else None)


def _gradient(scores: Tensor, trellises: _Trellises, upstream: Tensor, blank: int, options: Options) -> Tensor:
    items, time, classes = scores.shape
    item_stride, frame_stride, _ = scores.stride()
    # Time is first in memory if the scores have it so, which spares autograd a copy.
    is_time_major = item_stride < frame_stride
    row_strides = (classes, items * classes) if is_time_major else (time * classes, classes)
    gradient = scores.new_empty_strided(scores.shape, (*row_strides, 1), dtype=torch.float32)
    _launch(
        gpu_standard.standard_gradient,
        (items * time, 1),
        _block(classes),
        _ROW_WARPS,
        scores,
        *trellises,
        upstream,
        upstream.stride(0) if upstream.ndim else 0,
        gradient,
        *row_strides,
        classes,
        blank,
        items,
        options.reduction == "mean",
        options.norm_by_times,
        _block(trellises.row_size, _LARGEST_BLOCK // _ROW_WARPS),
    )
    return gradient


def forward_backward(scores: Tensor, lengths: Tensor, graphs: GraphBatch) -> tuple[Tensor, Tensor]:
    """Log totals [batch] and posteriors [batch, time, classes] of scores [batch, time, classes] with any strides."""
    items, time, classes = scores.shape
    _, directions, arcs_per_state, row_size = graphs.neighbours.shape
    states = lengths.contiguous(), graphs.sizes, graphs.classes
    history = scores.new_empty((items, directions, time, row_size), dtype=torch.int64)
    totals = history.new_empty(items)
    log_totals = scores.new_empty(items, dtype=torch.float64)
    _launch(
        gpu_graph.graph_recursions,
        (items, directions),
        _block(row_size),
        _RECURSION_WARPS,
        scores,
        *states,
        graphs.neighbours,
        graphs.weights,
        graphs.ends,
        graphs.windows,
        history,
        totals,
        log_totals,
        row_size,
        arcs_per_state,
    )
    posteriors = scores.new_zeros((items, time, classes), dtype=torch.float32)
    arguments = *states, history, totals, posteriors, row_size, classes
    _launch(gpu_graph.graph_posteriors, (items * time, 1), _ROW_WARPS * _WARP_SIZE, _ROW_WARPS, scores, *arguments)
    return log_totals, posteriors


def _block(row_size: int, largest: int | None = None) -> int:
    power_of_two = 1 << (row_size - 1).bit_length()
    return max(_WARP_SIZE, min(power_of_two, largest or _LARGEST_BLOCK))


def _launch(kernel: Any, grid: tuple[int, int], block: int, most_warps: int, scores: Tensor, *arguments: Any) -> None:
    """Launches a kernel on the scores' device. `block` becomes the kernel's last argument."""
    _, time, _ = scores.shape
    try:
        with torch.cuda.device(scores.get_device()) if scores.is_cuda else nullcontext():
            kernel[grid](
                scores,
                *scores.stride(),
                time,
                *arguments,
                block,
                num_warps=min(most_warps, block // _WARP_SIZE),
                num_stages=1,  # Loads must not be moved ahead of a barrier.
                enable_fp_fusion=False,  # The arithmetic of the interpreter, whatever a version's default is.
            )
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # Triton's compiler, driver and launcher share no exception class.
        raise RuntimeError(f"the Triton CTC kernel {kernel.fn.__name__} failed: {error}") from error
