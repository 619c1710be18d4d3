"""Single best paths: forced alignment and greedy decoding."""

import math
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray

from segtrain.ctc.graph import Graph, GraphBatch
from segtrain.ctc.graph_axes import BACKWARD, FORWARD
from segtrain.ctc.kernel_cache import cached_jit
from segtrain.ctc.labels import Integers, LabelBatch
from segtrain.ctc.loss import check_scores
from segtrain.ctc.topology import ctc_graph

_SELF_LOOP = 0  # As a backpointer. Arc a into the state is a + 1.


def best_path(scores: NDArray[Any], graph: Graph, beam: float = math.inf) -> tuple[NDArray[np.int32], float]:
    """Viterbi: the state on each frame of [time, classes], and the path's score, which is -inf if there is none.

    States at either end of the live range are dropped once they fall `beam` behind the best. Windows are ignored.
    """
    tables = GraphBatch.of([graph])
    reach = int((graph.destinations - graph.sources).max(initial=0))
    # A state's arcs lie side by side. Unsigned indices spare numba's test for a negative one.
    sources = np.ascontiguousarray(tables.neighbours.numpy()[0, FORWARD].T).view(np.uint32)
    log_weights = np.log(tables.weights.numpy()[0, FORWARD].T, dtype=np.float64, order="C")
    ends = tables.ends.numpy()[0]
    backpointers = np.empty((len(scores), len(graph.classes)), np.uint8)
    path = np.zeros(len(scores), np.int32)
    path_score = _viterbi(
        np.ascontiguousarray(scores, np.float64),
        tables.classes.numpy()[0],
        sources,
        log_weights,
        ends[FORWARD],
        ends[BACKWARD],
        reach,
        beam,
        backpointers,
        path,
    )
    return path, path_score


@cached_jit(nogil=True)
def _viterbi(
    scores: Any,
    state_classes: Any,
    sources: Any,
    log_weights: Any,
    is_initial: Any,
    is_final: Any,
    reach: int,
    beam: float,
    backpointers: Any,
    path: Any,
) -> float:
    """Returns the best path's score and, if there is such a path, fills `path` [time].

    `sources` and `log_weights` are [padded states, arcs a state], and `backpointers` is scratch, [time, states].
    No arc leads more than `reach` states ahead.
    """
    frames, state_count = backpointers.shape
    best = np.full(len(state_classes), -math.inf)  # The score of the best path into each state, updated in place.
    live_start = 0
    live_stop = state_count
    for frame in range(frames):
        live_stop = min(state_count, live_stop + reach)
        frame_best = -math.inf
        # Downward, so that every source still holds the previous frame.
        for state in range(live_stop - 1, live_start - 1, -1):
            starts_path = frame == 0 and is_initial[state]
            arriving = 0.0 if starts_path else best[state]
            backpointer = _SELF_LOOP
            for arc in range(sources.shape[1]):
                candidate = best[sources[state, arc]] + log_weights[state, arc]
                backpointer = arc + 1 if candidate > arriving else backpointer
                arriving = max(arriving, candidate)
            best[state] = arriving + scores[frame, state_classes[state]]
            backpointers[frame, state] = backpointer
            frame_best = max(frame_best, best[state])

        # `not >` also drops a NaN.
        threshold = frame_best - beam
        while live_stop - live_start > 1 and not best[live_start] > threshold:
            best[live_start] = -math.inf
            live_start += 1
        while live_stop - live_start > 1 and not best[live_stop - 1] > threshold:
            live_stop -= 1
            best[live_stop] = -math.inf

    last_state = 0
    path_score = -math.inf
    for state in range(live_start, live_stop):
        if is_final[state] and best[state] > path_score:
            last_state = state
            path_score = best[state]
    if path_score == -math.inf:
        return path_score

    state = last_state
    for frame in range(frames - 1, -1, -1):
        path[frame] = state
        backpointer = backpointers[frame, state]
        if backpointer != _SELF_LOOP:
            state = numba.int64(sources[state, backpointer - 1])
    return path_score


def _as_batch(log_probs: torch.Tensor, batch_first: bool) -> torch.Tensor:
    """The scores, checked and detached, as [batch, time, classes]."""
    check_scores(log_probs)
    scores = log_probs.detach()
    if scores.ndim == 2:
        return scores.unsqueeze(0)
    return scores if batch_first else scores.transpose(0, 1)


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
    scores = _as_batch(log_probs, batch_first).cpu()
    if log_probs.ndim == 2:
        targets = torch.as_tensor(targets).reshape(1, -1)
    batch = LabelBatch.of(targets, input_lengths, target_lengths, scores.shape, blank)
    items, time, _ = scores.shape
    paths = torch.full((items, time), -1)
    path_scores = torch.zeros(items, dtype=torch.promote_types(scores.dtype, torch.float32))
    for item, (frames, size) in enumerate(zip(batch.frames.tolist(), batch.sizes.tolist())):
        if frames or size:
            graph = ctc_graph(batch.labels[item, :size].tolist(), blank)
            states, path_score = best_path(scores[item, :frames].double().numpy(), graph)
            path_scores[item] = path_score
            if path_scores[item] > -math.inf:
                paths[item, :frames] = torch.from_numpy(graph.classes[states])
    return paths.to(log_probs.device), path_scores.to(log_probs.device)


def greedy_decode(
    log_probs: torch.Tensor, input_lengths: Integers | None = None, blank: int = 0, *, batch_first: bool = False
) -> list[list[int]]:
    """Each item's labels: the best class on every frame, with repeats merged and blanks removed."""
    scores = _as_batch(log_probs, batch_first)
    items, time, _ = scores.shape
    if input_lengths is None:
        input_lengths = [time] * items
    # A batch without labels, to check the lengths and the blank.
    batch = LabelBatch.of([], input_lengths, [0] * items, scores.shape, blank)
    best_classes = scores.argmax(dim=2).cpu()
    decoded = []
    for path, frames in zip(best_classes, batch.frames.tolist()):
        merged = path[:frames].unique_consecutive()
        decoded.append(merged[merged != blank].tolist())
    return decoded
