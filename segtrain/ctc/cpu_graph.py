"""Forward-backward over any left-to-right graph on the CPU. Time and memory follow the states' open windows."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.ctc import graph_scaled, graph_wide
from segtrain.ctc.graph import GraphBatch
from segtrain.ctc.threads import Kernel, launch


def forward_backward(
    scores: torch.Tensor,
    lengths: torch.Tensor,
    graphs: GraphBatch,
    by_state: bool = False,
    groups: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Log totals [batch] and posteriors [batch, time, classes] of float scores [batch, time, classes].

    With `by_state` the posteriors are [batch, time, states]. With a group's number for each of the batch's states, they
    are [batch, time, groups].
    """
    values = scores.detach().contiguous().numpy()
    items, _, columns = values.shape
    state_classes = graphs.classes.numpy()
    posterior_columns = state_classes
    if by_state:
        _, columns = state_classes.shape
        posterior_columns = np.tile(np.arange(columns, dtype=np.int32), (items, 1))
    elif groups is not None:
        columns = int(groups.max()) + 1
        posterior_columns = groups.numpy()
    # Plain arguments, because numba is slow to find the type of a named tuple that comes from Python.
    arguments = [
        values,
        lengths.numpy(),
        graphs.sizes.numpy(),
        state_classes,
        posterior_columns,
        graphs.neighbours.numpy(),
        graphs.weights.numpy().astype(values.dtype, copy=False),
        graphs.ends.numpy(),
        graphs.windows.numpy(),
    ]
    if values.dtype == np.float64:
        log_totals, posteriors = _run(graph_wide.KERNEL, arguments, columns)
    else:
        log_totals, posteriors = _run(graph_scaled.KERNEL, arguments, columns)
        is_given_up = np.isnan(log_totals)
        if is_given_up.all():
            log_totals, posteriors = _run(graph_wide.KERNEL, arguments, columns)
        elif is_given_up.any():
            subset = [argument[is_given_up] for argument in arguments]
            log_totals[is_given_up], posteriors[is_given_up] = _run(graph_wide.KERNEL, subset, columns)
    return torch.from_numpy(log_totals), torch.from_numpy(posteriors)


def _run(kernel: Kernel, arguments: list[NDArray[Any]], columns: int) -> tuple[NDArray[Any], NDArray[Any]]:
    scores, *_ = arguments
    items, time, _ = scores.shape
    log_totals = np.empty(items)
    posteriors = np.zeros((items, time, columns), scores.dtype)
    launch(kernel, items, *arguments, log_totals, posteriors)
    return log_totals, posteriors
