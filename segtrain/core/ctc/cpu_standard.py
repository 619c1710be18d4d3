"""Loss and gradient of standard CTC on the CPU, in one pass over the batch."""

import math
from typing import Any

import numpy as np
import torch
from numba import prange

from segtrain.core.ctc import cpu_chain, wide
from segtrain.core.ctc.cpu_chain import blank_index
from segtrain.core.ctc.cpu_softmax import softmax
from segtrain.core.ctc.labels import LabelBatch
from segtrain.core.ctc.simd import LANES, inlined
from segtrain.core.ctc.threads import launch, parallel_kernel, serial_kernel, share_of_items
from segtrain.core.ctc.wide import Wide

_GROUP = 8  # Neighbouring items share cache lines and pages in time-major input, so their softmax goes together.
_HISTORY_CELLS = 2**23  # A longer history is kept in blocks, each computed again for the backward pass.


def loss_and_gradient(
    scores: torch.Tensor, batch: LabelBatch, from_logits: bool, scales: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Of float32 or float64 scores [batch, time, classes]: float64 losses, and each item's gradient times its scale."""
    values = scores.numpy(force=True)
    classes = values.shape[2]
    if classes < LANES:
        values = np.pad(values, ((0, 0), (0, 0), (0, LANES - classes)), constant_values=-np.inf)
    items, time, width = values.shape
    time_major = values.swapaxes(0, 1).flags.c_contiguous
    stored = values.swapaxes(0, 1) if time_major else np.ascontiguousarray(values)
    layout = (time, width, width, items * width) if time_major else (time, width, time * width, width)
    # numpy asks for huge pages, which makes a large gradient much cheaper to touch.
    gradient, losses = np.empty(0 if scales is None else stored.size, values.dtype), np.empty(items)
    factors = np.zeros(items, values.dtype) if scales is None else scales.numpy().astype(values.dtype)
    tables = batch.labels.numpy(), batch.sizes.numpy(), batch.frames.numpy()
    limits = batch.blank, from_logits, _HISTORY_CELLS
    launch(standard_forward_backward, stored.reshape(-1), layout, tables, limits, factors, losses, gradient)
    if scales is None:
        return torch.from_numpy(losses), None
    shaped = gradient.reshape(stored.shape)[..., :classes]
    return torch.from_numpy(losses), torch.from_numpy(shaped.swapaxes(0, 1) if time_major else shaped)


@parallel_kernel
def standard_forward_backward(
    workers: int, scores: Any, layout: Any, tables: Any, limits: Any, scales: Any, losses: Any, gradient: Any
) -> None:
    time, classes, item_stride, stride = layout
    labels, sizes, frames = tables
    blank, from_logits, most_cells = limits
    for worker in prange(workers):
        pitch = 2 * labels.shape[1]
        block = max(1, min(time, max(most_cells // pitch, int(math.sqrt(time)))))
        cells = (block + 2 + time // block) * pitch
        history = np.empty(cells, scores.dtype), np.empty(cells, np.int32)
        state = np.empty(pitch + 2 * LANES, scores.dtype), np.empty(pitch + 2 * LANES, np.int32)
        scratch, products, skips = np.empty(classes, scores.dtype), np.empty(_GROUP), np.empty(pitch, np.int32)
        first, stop = share_of_items(frames, sizes, classes // 2, np.int64(worker), workers)
        for group in range(first, stop, _GROUP):
            end = min(stop, group + _GROUP)
            _begin(scores, layout, frames, from_logits, scales, group, end, scratch, products, losses, gradient)
            for index in range(group, end):
                item = labels[index], skips, sizes[index], frames[index], blank, stride
                out = gradient[index * item_stride :]
                total = _score(scores[index * item_stride :], item, block, history, state, scales[index], out)
                losses[index] = math.inf if total == -math.inf else losses[index] - total
                if len(gradient) and not math.isfinite(losses[index]):
                    for frame in range(frames[index]):
                        _fill(out[frame * stride :], classes, 0 if total == -math.inf else math.nan)


@inlined
def _fill(row: Any, count: int, value: float) -> None:
    for column in range(count):
        row[column] = value


@serial_kernel
def _begin(
    scores: Any,
    layout: Any,
    frames: Any,
    from_logits: bool,
    scales: Any,
    first: int,
    stop: int,
    scratch: Any,
    products: Any,
    losses: Any,
    gradient: Any,
) -> None:
    """Starts the losses with the softmax's log denominators, and the gradient with the softmax; or both with zero."""
    time, classes, item_stride, stride = layout
    wanted = len(gradient) > 0
    for item in range(first, stop):
        losses[item], products[item - first] = 0, 1
    for frame in range(time):
        for item in range(first, stop):
            at = item * item_stride + frame * stride
            if from_logits and frame < frames[item]:
                mantissa, exponent = softmax(scores[at : at + classes], scratch, scales[item], gradient[at:], wanted)
                losses[item] += exponent * wide.LN2
                products[item - first] *= mantissa
            elif wanted:
                _fill(gradient[at:], classes, 0)
            if frame % 32 == 31 or frame == time - 1:  # One logarithm serves many frames.
                losses[item] += math.log(products[item - first])
                products[item - first] = 1


@inlined
def _copy_row(history: Wide, pitch: int, source: int, destination: int) -> None:
    for at in range(0, pitch, LANES):
        wide.store(history, destination * pitch + at, wide.load(history, source * pitch + at))


@inlined
def _start_at(rows: Wide, pitch: int, pair: int) -> None:
    wide.clear(rows, 0, pitch)
    rows[1][blank_index(pair)] = 0


@serial_kernel
def _score(scores: Any, item: Any, block: int, history: Wide, state: Wide, scale: float, gradient: Any) -> float:
    """The log of the sum over all paths."""
    labels, skips, size, frames, _, _ = item
    pitch, needed = 2 * (size & -LANES) + 2 * LANES, size
    skips[0] = 1
    for pair in range(1, pitch // 2):
        skips[pair] = labels[pair] != labels[pair - 1]
        needed += pair < size and not skips[pair]
    if needed > frames:
        return -math.inf
    if frames == 0:
        return 0.0

    _start_at(history, pitch, 0)
    last = (frames - 1) // block * block
    for first in range(0, frames, block):
        if first:
            _copy_row(history, pitch, 0, block + first // block)
            _copy_row(history, pitch, block, 0)
        if math.isnan(cpu_chain.forward(scores, item, history, first, min(frames, first + block))):
            return math.nan
    end = (frames - last) * pitch
    total = wide.broadcast(history, end + blank_index(size))
    if size:
        total = wide.add(total, wide.broadcast(history, end + blank_index(size - 1) + LANES))
    wide.store(state, pitch, wide.normalise(total))
    log_total = wide.log_and_inverse(state, pitch)[0]
    if log_total == -math.inf or len(gradient) == 0:
        return log_total

    _start_at(state, pitch, size)
    live = size & -LANES, size & -LANES
    for first in range(last, -1, -block):
        stop = min(frames, first + block)
        if first < last:
            _copy_row(history, pitch, block + 1 + first // block, 0)
            cpu_chain.forward(scores, item, history, first, stop)
        live = cpu_chain.backward(scores, item, history, first, stop, state, live, scale, gradient)
    return log_total
