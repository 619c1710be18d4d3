"""Single best paths: forced alignment and greedy decoding."""

import math
from typing import Any

import numpy as np
import torch

from segtrain.ctc.kernel_cache import cached_jit
from segtrain.ctc.labels import Integers, LabelBatch
from segtrain.ctc.loss import check_scores


@cached_jit(nogil=True)
def _viterbi(scores: Any, classes: Any, path: Any) -> float:
    """Returns the best score through [time, classes] and, if there is such a path, fills `path` with its classes.

    `classes` has one entry for each state: the labels, with a blank around each. No path goes through a NaN.
    """
    states = len(classes)
    steps_back = np.empty((len(scores), states), np.int8)
    best = np.full(states, -math.inf)  # The score of the best path into each state, updated in place.
    best[0] = 0  # Before the first frame, so that a path begins in the first blank or in the first label.
    for frame in range(len(scores)):
        # Downward, so that every source still holds the previous frame.
        for state in range(min(2 * frame + 1, states - 1), -1, -1):
            can_skip = state >= 2 and classes[state] != classes[state - 2]
            step = 1 if state >= 1 and best[state - 1] > best[state] else 0
            if can_skip and best[state - 2] > best[state - step]:
                step = 2
            steps_back[frame, state] = step
            score = best[state - step] + scores[frame, classes[state]]
            best[state] = -math.inf if math.isnan(score) else score

    # A path ends in the final blank or in the last label.
    state = states - 2 if states > 1 and best[-2] >= best[-1] else states - 1
    path_score = best[state]
    if path_score > -math.inf:
        for frame in range(len(scores) - 1, -1, -1):
            path[frame] = classes[state]
            state -= steps_back[frame, state]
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
        classes = np.full(2 * size + 1, blank)
        classes[1::2] = batch.labels[item, :size].numpy()
        path_scores[item] = _viterbi(scores[item, :frames].double().contiguous().numpy(), classes, paths[item].numpy())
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
