"""Loss and gradient of standard CTC on the CPU, in one pass over the batch."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange

from segtrain.core.ctc import cpu_trellis, wide
from segtrain.core.ctc.cpu_softmax import softmax
from segtrain.core.ctc.cpu_trellis import Trellis, Workspace
from segtrain.core.ctc.labels import LabelBatch
from segtrain.core.ctc.simd import LANES, inlined
from segtrain.core.ctc.threads import items_of_worker, launch, parallel_kernel, serial_kernel
from segtrain.core.ctc.wide import WideArray

_GROUP_SIZE = 8  # Neighbouring items share cache lines and pages in time-major input, so their softmax goes together.
_HISTORY_CELLS = 2**23  # A longer history is kept in blocks, each computed again for the backward pass.
_FRAMES_PER_LOG = 32  # The softmax's denominators are multiplied up, so that one logarithm serves many frames.


class _Layout(NamedTuple):
    """Of the flat scores and gradient. A frame's classes start at item * item_stride + frame * frame_stride."""

    time: int
    classes: int
    item_stride: int
    frame_stride: int


def loss_and_gradient(
    scores: torch.Tensor, batch: LabelBatch, from_logits: bool, scales: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """The float64 losses [batch] of float32 or float64 scores [batch, time, classes].

    With `scales` [batch], it also returns each item's gradient times its scale, in the shape of the scores.
    """
    values = scores.numpy(force=True)
    items, time, classes = values.shape
    padded_classes = classes
    if classes < LANES:  # The softmax reads whole vectors.
        padded_classes = LANES
        values = np.pad(values, ((0, 0), (0, 0), (0, LANES - classes)), constant_values=-np.inf)

    time_first = values.swapaxes(0, 1)
    is_time_major = time_first.flags.c_contiguous
    if is_time_major:
        contiguous = time_first
        item_stride = padded_classes
        frame_stride = items * padded_classes
    else:
        contiguous = np.ascontiguousarray(values)
        item_stride = time * padded_classes
        frame_stride = padded_classes

    losses = np.empty(items)
    if scales is None:
        gradient = np.empty(0, values.dtype)
        item_scales = np.zeros(items, values.dtype)
    else:
        # numpy asks for huge pages, which makes a large gradient much cheaper to touch.
        gradient = np.empty(contiguous.size, values.dtype)
        item_scales = scales.numpy().astype(values.dtype)

    # Plain arguments, because numba is slow to find the type of a named tuple that comes from Python.
    launch(
        standard_forward_backward,
        contiguous.reshape(-1),
        time,
        padded_classes,
        item_stride,
        frame_stride,
        batch.labels.numpy(),
        batch.sizes.numpy(),
        batch.frames.numpy(),
        batch.blank,
        from_logits,
        _HISTORY_CELLS,
        item_scales,
        losses,
        gradient,
    )
    if scales is None:
        return torch.from_numpy(losses), None
    shaped_gradient = gradient.reshape(contiguous.shape)[..., :classes]
    if is_time_major:
        shaped_gradient = shaped_gradient.swapaxes(0, 1)
    return torch.from_numpy(losses), torch.from_numpy(shaped_gradient)


@parallel_kernel
def standard_forward_backward(
    workers: int,
    scores: Any,
    time: int,
    classes: int,
    item_stride: int,
    frame_stride: int,
    labels: Any,
    label_lengths: Any,
    input_lengths: Any,
    blank: int,
    from_logits: bool,
    max_history_cells: int,
    scales: Any,
    losses: Any,
    gradient: Any,
) -> None:
    """Fills `losses` [batch] and, unless it is empty, `gradient`. That is flat like `scores`: see `_Layout`."""
    for worker in prange(workers):
        layout = _Layout(time, classes, item_stride, frame_stride)
        padded_labels = labels.shape[1]
        row_size = 2 * padded_labels
        block_frames = _block_frames(time, max_history_cells // row_size)
        checkpoints = time // block_frames + 1
        history_cells = (1 + block_frames + checkpoints) * row_size

        history = WideArray(np.empty(history_cells, scores.dtype), np.empty(history_cells, np.int32))
        betas = WideArray(np.empty(row_size, scores.dtype), np.empty(row_size, np.int32))
        can_skip = np.empty(padded_labels, np.int32)
        lane_buffer = np.empty(LANES, scores.dtype)
        workspace = Workspace(history, betas, can_skip, lane_buffer)
        numerators = np.empty(classes, scores.dtype)
        products = np.empty(_GROUP_SIZE)

        softmax_cost = classes // 2  # For one frame, in labels.
        start, stop = items_of_worker(input_lengths, label_lengths, softmax_cost, np.int64(worker), workers)
        for group_start in range(start, stop, _GROUP_SIZE):
            group = range(group_start, min(stop, group_start + _GROUP_SIZE))
            _initialise(
                scores, layout, input_lengths, from_logits, scales, group, numerators, products, losses, gradient
            )
            for item in group:
                trellis = Trellis(labels[item], label_lengths[item], input_lengths[item], blank, frame_stride)
                item_scores = scores[item * item_stride :]
                item_gradient = gradient[item * item_stride :]
                log_total = cpu_trellis.forward_backward(
                    item_scores, trellis, workspace, block_frames, scales[item], item_gradient
                )
                if log_total == -math.inf:
                    losses[item] = math.inf
                else:
                    losses[item] -= log_total
                if len(gradient) > 0 and not math.isfinite(losses[item]):
                    # An impossible item has no gradient. A NaN spoils the item's whole gradient.
                    value = 0.0 if log_total == -math.inf else math.nan
                    for frame in range(input_lengths[item]):
                        _fill(item_gradient[frame * frame_stride :], classes, value)


@inlined
def _block_frames(time: int, max_rows: int) -> int:
    """How many frames of alphas the history keeps at once."""
    shortest = int(math.sqrt(time))  # Shorter blocks would spend more rows on checkpoints than they save.
    block_frames = min(time, max(max_rows, shortest))
    return max(1, block_frames)


@serial_kernel
def _initialise(
    scores: Any,
    layout: _Layout,
    input_lengths: Any,
    from_logits: bool,
    scales: Any,
    items: range,
    numerators: Any,
    products: Any,
    losses: Any,
    gradient: Any,
) -> None:
    """Starts the losses with the softmax's log denominators, and the gradient with the softmax; or both with zero.

    `numerators` [classes] and `products` [items] are scratch arrays.
    """
    with_gradient = len(gradient) > 0
    for item in items:
        losses[item] = 0
        products[item - items.start] = 1
    for frame in range(layout.time):
        takes_log = frame % _FRAMES_PER_LOG == _FRAMES_PER_LOG - 1 or frame == layout.time - 1
        for item in items:
            slot = item - items.start
            offset = item * layout.item_stride + frame * layout.frame_stride
            if from_logits and frame < input_lengths[item]:
                logits = scores[offset : offset + layout.classes]
                mantissa, exponent = softmax(logits, numerators, scales[item], gradient[offset:], with_gradient)
                losses[item] += exponent * wide.LN2
                products[slot] *= mantissa
            elif with_gradient:
                _fill(gradient[offset:], layout.classes, 0.0)
            if takes_log:
                losses[item] += math.log(products[slot])
                products[slot] = 1


@inlined
def _fill(row: Any, count: int, value: float) -> None:
    for column in range(count):
        row[column] = value
