"""Forward-backward over any left-to-right graph on the CPU. Time and memory follow the states' open windows."""

import math
from typing import Any

import numpy as np
import torch
from numba import prange

from segtrain.core.ctc import simd, wide
from segtrain.core.ctc.graph import GraphBatch
from segtrain.core.ctc.simd import LANES, inlined
from segtrain.core.ctc.threads import launch, parallel_kernel, serial_kernel, share_of_items
from segtrain.core.ctc.wide import Wide


def forward_backward(
    scores: torch.Tensor, lengths: torch.Tensor, graphs: GraphBatch, by_state: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """Log totals [batch] and posteriors [batch, time, classes], or [batch, time, states], of float scores."""
    values = scores.detach().contiguous().numpy()
    sizes, classes, neighbours, weights, ends, windows = (table.numpy() for table in graphs.tensors())
    columns = np.tile(np.arange(classes.shape[1], dtype=np.int32), (len(classes), 1)) if by_state else classes
    posteriors = np.zeros((*values.shape[:2], classes.shape[1] if by_state else values.shape[2]), values.dtype)
    totals = np.empty(len(values))
    tables = classes, columns, neighbours, weights.astype(values.dtype, copy=False), ends, windows
    launch(graph_forward_backward, values, lengths.numpy(), sizes, tables, totals, posteriors)
    return torch.from_numpy(totals), torch.from_numpy(posteriors)


@parallel_kernel
def graph_forward_backward(
    workers: int, scores: Any, lengths: Any, sizes: Any, tables: Any, totals: Any, posteriors: Any
) -> None:
    classes, columns, neighbours, weights, ends, windows = tables
    for worker in prange(workers):
        first, stop = share_of_items(lengths, sizes, 2 * LANES, np.int64(worker), workers)
        for item in range(first, stop):
            graph = classes[item], columns[item], neighbours[item], weights[item], ends[item], windows[item]
            bands = np.empty((lengths[item], 2), np.int64)
            cells, width = _find_bands(windows[item], sizes[item], bands), classes.shape[1]
            state = np.empty(width + LANES, scores.dtype), np.empty(width + LANES, np.int32)
            history = np.empty(cells, scores.dtype), np.empty(cells, np.int32)
            totals[item] = _score(scores[item], graph, bands, state, history, posteriors[item])


@serial_kernel
def _find_bands(windows: Any, size: int, bands: Any) -> int:
    """For each frame, whole vectors that cover the open states. Neither edge moves back. Returns their total size."""
    low, high, cells = 0, size, 0
    for frame in range(len(bands)):
        while low < size and windows[1, low] <= frame:
            low += 1
        bands[frame, 0] = low // LANES * LANES
    for frame in range(len(bands) - 1, -1, -1):
        while high > 0 and windows[0, high - 1] > frame:
            high -= 1
        bands[frame, 1] = max(bands[frame, 0], (high + LANES - 1) // LANES * LANES)
        cells += bands[frame, 1] - bands[frame, 0]
    return cells


@inlined
def _arrive(state: Wide, neighbours: Any, weights: Any, ends: Any, at: int, begins: bool) -> Wide:
    if begins:
        return simd.filled(state[0], 1), (simd.load(ends, at) * -1 + 1) * wide.ZERO
    total = wide.load(state, at)
    for arc in range(len(neighbours)):
        mantissa = simd.gather(state[0], neighbours[arc], at) * simd.load(weights[arc], at)
        total = wide.add(total, (mantissa, simd.gather(state[1], neighbours[arc], at)))
    return wide.normalise(total)


@inlined
def _emission(row: Any, classes: Any, windows: Any, at: int, frame: int) -> Wide:
    is_open = (simd.load(windows[0], at) < frame + 1) & (simd.load(windows[1], at) > frame)
    return wide.choose(is_open, wide.exp(simd.gather(row, classes, at)), wide.zero(row))


@serial_kernel
def _score(scores: Any, graph: Any, bands: Any, state: Wide, history: Wide, posteriors: Any) -> float:
    classes, columns, neighbours, weights, ends, windows = graph
    frames, spare = len(bands), len(classes)
    if frames == 0:
        return -math.inf
    # States are updated in place, against the direction of the arcs, so that each reads the previous frame.
    wide.clear(state, 0, spare + LANES)
    cell, witness = 0, simd.filled(scores, 0)
    for frame in range(frames):
        low, high = bands[frame]
        for at in range(high - LANES, low - 1, -LANES):
            emission = _emission(scores[frame], classes, windows, at, frame)
            witness = witness + emission[0]
            value = wide.multiply(_arrive(state, neighbours[0], weights[0], ends[0], at, frame == 0), emission)
            wide.store(state, at, value)
            wide.store(history, cell + at - low, value)
        wide.clear(state, bands[max(frame - 1, 0), 0], low)
        cell += high - low
    if math.isnan(simd.lane_sum(witness)):
        return math.nan

    total = wide.zero(scores)
    for final in range(spare):
        if ends[1, final]:
            total = wide.add(total, wide.broadcast(state, final))
    wide.store(state, spare, wide.normalise(total))
    log_total, inverse = wide.log_and_inverse(state, spare)
    if log_total == -math.inf:
        return log_total

    wide.clear(state, 0, spare)
    for frame in range(frames - 1, -1, -1):
        low, high = bands[frame]
        cell -= high - low
        for at in range(low, high, LANES):
            value = _arrive(state, neighbours[1], weights[1], ends[1], at, frame == frames - 1)
            wide.store(state, at, wide.multiply(value, _emission(scores[frame], classes, windows, at, frame)))
            simd.store(state[0], spare, wide.share(wide.load(history, cell + at - low), value, inverse))
            for lane in range(LANES):
                posteriors[frame, np.uint32(columns[at + lane])] += state[0][spare + lane]
        wide.clear(state, high, bands[min(frame + 1, frames - 1), 1])
    return log_total
