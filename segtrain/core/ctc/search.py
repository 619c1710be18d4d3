"""Single best paths: forced alignment and greedy decoding."""

import math
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.core.ctc.graph import Graph, GraphBatch
from segtrain.core.ctc.kernel_cache import cached_jit
from segtrain.core.ctc.labels import Integers, LabelBatch
from segtrain.core.ctc.loss import check_scores
from segtrain.core.ctc.topology import ctc_graph


def best_path(scores: NDArray[Any], graph: Graph, beam: float = math.inf) -> tuple[NDArray[np.int32], float]:
    """The state on each frame of [time, classes], and the path's score, which is -inf if there is none.

    States at either end of the live range are dropped once they fall `beam` behind the best. Windows are ignored.
    """
    tables = GraphBatch.of([graph])
    classes, sources, weights, ends = (table[0].numpy() for table in tables.tensors()[1:5])
    reach = int((graph.destinations - graph.sources).max(initial=0))
    path, choices = np.zeros(len(scores), np.int32), np.empty((len(scores), len(graph.classes)), np.uint8)
    arcs = np.ascontiguousarray(sources[0].T).view(np.uint32), np.log(weights[0].T, dtype=np.float64, order="C")
    return path, _viterbi(np.ascontiguousarray(scores, np.float64), classes, *arcs, ends, reach, beam, choices, path)


@cached_jit(nogil=True)
def _viterbi(
    scores: Any, classes: Any, sources: Any, weights: Any, ends: Any, reach: int, beam: float, choices: Any, path: Any
) -> float:
    frames, size = choices.shape
    best, low, high = np.full(len(classes), -math.inf), 0, size
    for frame in range(frames):
        high, top = min(size, high + reach), -math.inf
        for state in range(high - 1, low - 1, -1):  # Downward, so that every source still holds the previous frame.
            value, choice = 0.0 if frame == 0 and ends[0, state] else best[state], 0
            for arc in range(sources.shape[1]):
                other = best[sources[state, arc]] + weights[state, arc]
                choice, value = arc + 1 if other > value else choice, max(value, other)
            best[state], choices[frame, state] = value + scores[frame, classes[state]], choice
            top = max(top, best[state])
        while low < high - 1 and not best[low] > top - beam:
            best[low] = -math.inf
            low += 1
        while high > low + 1 and not best[high - 1] > top - beam:
            high -= 1
            best[high] = -math.inf
    state, total = 0, -math.inf
    for final in range(low, high):
        if ends[1, final] and best[final] > total:
            state, total = final, best[final]
    if total > -math.inf:
        for frame in range(frames - 1, -1, -1):
            path[frame] = state
            if choices[frame, state]:
                state = numba.int64(sources[state, choices[frame, state] - 1])
    return total


def _batch_first(log_probs: torch.Tensor, batch_first: bool) -> torch.Tensor:
    check_scores(log_probs)
    if log_probs.ndim == 2:
        return log_probs.detach()[None]
    return log_probs.detach() if batch_first else log_probs.detach().transpose(0, 1)


def forced_align(
    log_probs: torch.Tensor,
    targets: Integers,
    input_lengths: Integers,
    target_lengths: Integers,
    blank: int = 0,
    *,
    batch_first: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The best standard CTC path of each item. The arguments are those of `ctc_loss`. It runs on the CPU.

    Returns:
        The class on each frame, [batch, time], with -1 past an item's end; and each path's summed score, [batch].
        An impossible item has -1 throughout and a score of -inf. A single item counts as a batch of one.
    """
    scores = _batch_first(log_probs, batch_first).cpu()
    if log_probs.ndim == 2:
        targets = torch.as_tensor(targets).reshape(1, -1)
    batch = LabelBatch.of(targets, input_lengths, target_lengths, scores.shape, blank)
    paths = torch.full(scores.shape[:2], -1)
    totals = torch.zeros(len(scores), dtype=torch.promote_types(scores.dtype, torch.float32))
    for item, (frames, size) in enumerate(zip(batch.frames.tolist(), batch.sizes.tolist())):
        if frames or size:
            graph = ctc_graph(batch.labels[item, :size].tolist(), blank)
            states, totals[item] = best_path(scores[item, :frames].double().numpy(), graph)
            if totals[item] > -math.inf:
                paths[item, :frames] = torch.from_numpy(graph.classes[states])
    return paths.to(log_probs.device), totals.to(log_probs.device)


def greedy_decode(
    log_probs: torch.Tensor, input_lengths: Integers | None = None, blank: int = 0, *, batch_first: bool = False
) -> list[list[int]]:
    """Each item's labels: the best class on every frame, with repeats merged and blanks removed."""
    scores = _batch_first(log_probs, batch_first)
    items, time = scores.shape[:2]
    lengths = [time] * items if input_lengths is None else input_lengths
    frames = LabelBatch.of([], lengths, [0] * items, scores.shape, blank).frames.tolist()
    merged = (row[:count].unique_consecutive() for row, count in zip(scores.argmax(dim=2).cpu(), frames))
    return [labels[labels != blank].tolist() for labels in merged]
