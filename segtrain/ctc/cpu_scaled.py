"""The quick kernel of standard CTC on the CPU, for float32. It gives up any item that it cannot prove exact."""

import math
from typing import Any

import numpy as np
from numba import prange

from segtrain.ctc import scaled_emissions, scaled_trellis
from segtrain.ctc.cpu_trellis import trellis_of
from segtrain.ctc.labels import FIRST_LABEL, INPUT_LENGTH, TARGET_LENGTH
from segtrain.ctc.scaled_emissions import Emissions
from segtrain.ctc.scaled_trellis import Workspace
from segtrain.ctc.simd import LANES, aligned, gives_arrays
from segtrain.ctc.threads import Kernel, items_of_worker, parallel_kernel, worker_kernel


@worker_kernel
def scaled_forward_backward(
    worker: int,
    workers: int,
    scores: Any,
    time: int,
    classes: int,
    item_stride: int,
    frame_stride: int,
    table: Any,
    blank: int,
    from_logits: bool,
    scales: Any,
    losses: Any,
    gradient: Any,
) -> None:
    """Fills `losses` [batch], with NaN for an item that it gives up, and the gradient unless that is empty.

    The scores and the gradient are flat. A frame's classes start at item * item_stride + frame * frame_stride.
    """
    emissions, workspace = allocate(time, classes, table.shape[1] - FIRST_LABEL)
    softmax_cost = classes // 2  # For one frame, in labels.
    start, stop = items_of_worker(table[:, INPUT_LENGTH], table[:, TARGET_LENGTH], softmax_cost, worker, workers)
    for item in range(start, stop):
        trellis = trellis_of(table[item], blank, frame_stride)
        item_scores = scores[item * item_stride :]
        item_gradient = gradient[item * item_stride :]
        if len(gradient) > 0:
            for frame in range(trellis.input_length, time):
                scaled_emissions.clear_row(item_gradient, frame * frame_stride, classes)
        if trellis.input_length == 0:
            losses[item] = math.inf if trellis.label_length > 0 else 0.0
            continue
        if from_logits:
            # Workers that began on the same frame would each have the system clear the same new page of the gradient.
            first_frame = worker * trellis.input_length // workers
            scaled_emissions.from_logits(
                item_scores, classes, trellis, first_frame, emissions, scales[item], item_gradient
            )
        else:
            scaled_emissions.from_log_probs(item_scores, classes, trellis, emissions, item_gradient)
        losses[item] = -scaled_trellis.forward_backward(trellis, emissions, workspace, scales[item], item_gradient)


@gives_arrays
def allocate(time: int, classes: int, padded_labels: int) -> tuple[Emissions, Workspace]:
    row_size = 2 * padded_labels
    emissions = Emissions(
        numerators=aligned(time * padded_labels, np.float32),
        factors=aligned(time, np.float64),
        rows=aligned(scaled_emissions.rows_at_once(classes) * scaled_emissions.row_size_for(classes), np.float32),
    )
    workspace = Workspace(
        history=aligned((1 + time) * row_size, np.float64),
        betas=aligned(row_size, np.float64),
        can_skip=aligned(padded_labels, np.float64),
        lane_buffer=aligned(np.int64(LANES), np.float32),
    )
    return emissions, workspace


@parallel_kernel
def _on_threads(workers: int, *arguments: Any) -> None:
    for worker in prange(workers):
        scaled_forward_backward(np.int64(worker), workers, *arguments)


KERNEL = Kernel(scaled_forward_backward, _on_threads)
