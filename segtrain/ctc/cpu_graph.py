"""Forward-backward over a batch of graphs on the CPU: what checks the GPU's kernel, and stands in for it."""

import numpy as np
import torch

from segtrain.ctc import graph_wide
from segtrain.ctc.graph import GraphBatch
from segtrain.ctc.threads import launch


def forward_backward(
    scores: torch.Tensor, lengths: torch.Tensor, graphs: GraphBatch
) -> tuple[torch.Tensor, torch.Tensor]:
    """Log totals [batch] and posteriors [batch, time, classes] of float scores [batch, time, classes]."""
    values = scores.detach().contiguous().numpy()
    log_totals = np.empty(len(values))
    posteriors = np.zeros_like(values)
    # Plain arguments, because numba is slow to find the type of a named tuple that comes from Python.
    launch(
        graph_wide.KERNEL,
        len(values),
        values,
        lengths.numpy(),
        graphs.sizes.numpy(),
        graphs.classes.numpy(),
        graphs.neighbours.numpy(),
        graphs.weights.numpy().astype(values.dtype, copy=False),
        graphs.ends.numpy(),
        graphs.windows.numpy(),
        log_totals,
        posteriors,
    )
    return torch.from_numpy(log_totals), torch.from_numpy(posteriors)
