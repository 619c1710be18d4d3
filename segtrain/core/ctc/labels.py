"""Labels and lengths, checked on the host so that no kernel has to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

Integers = torch.Tensor | NDArray[Any] | Sequence[Any] | int


def on_host(**given: Integers) -> list[NDArray[np.int64]]:
    """Whole numbers as arrays. Everything that lies on a device comes over in one copy."""
    remote = {name: value for name, value in given.items() if isinstance(value, torch.Tensor) and not value.is_cpu}
    if remote:
        device = next(iter(remote.values())).device
        joined = torch.cat([value.detach().flatten().to(device) for value in remote.values()]).cpu()
        for (name, value), part in zip(remote.items(), joined.split([value.numel() for value in remote.values()])):
            given[name] = part.view(value.shape)
    arrays = []
    for name, numbers in given.items():
        array = numbers.numpy(force=True) if isinstance(numbers, torch.Tensor) else np.asarray(numbers)
        if array.dtype.kind not in "iub" and not (np.isfinite(array) & (array == np.floor(array))).all():
            raise ValueError(f"{name} must hold whole numbers")
        arrays.append(array.astype(np.int64, copy=False))
    return arrays


@dataclass
class LabelBatch:
    """A batch for the standard chain. Each row of `labels` ends in at least one blank, as padding."""

    labels: torch.Tensor  # [batch, width], int32
    sizes: torch.Tensor  # [batch]
    frames: torch.Tensor  # [batch]
    blank: int

    @classmethod
    def of(cls, targets: Integers, frames: Integers, sizes: Integers, shape: Sequence[int], blank: int) -> Self:
        """`targets` is padded or concatenated, and `shape` is the scores' [batch, time, classes]."""
        batch, time, classes = shape
        targets, frames, sizes = on_host(targets=targets, input_lengths=frames, target_lengths=sizes)
        frames, sizes = frames.ravel(), sizes.ravel()
        if not 0 <= blank < classes:
            raise ValueError(f"blank is {blank}, but the classes are 0 to {classes - 1}")
        for name, lengths in (("input_lengths", frames), ("target_lengths", sizes)):
            if len(lengths) != batch:
                raise ValueError(f"{name} has {len(lengths)} entries, but the scores have a batch of {batch}")
            if lengths.min(initial=0) < 0:
                raise ValueError(f"{name}[{lengths.argmin()}] is {lengths.min()}; lengths cannot be negative")
        if frames.max(initial=0) > time:
            raise ValueError(f"input_lengths[{frames.argmax()}] is {frames.max()}, but there are only {time} frames")
        longest = int(sizes.max(initial=0))
        _check_layout(targets, sizes, longest)
        used = np.arange(longest) < sizes[:, None]
        values = targets if targets.ndim == 1 else targets[:, :longest][used]
        wrong = (values.view(np.uint64) >= classes) | (values == blank)
        if wrong.any():
            item, position = np.argwhere(used)[wrong.argmax()]
            raise ValueError(
                f"label {position} of item {item} is {values[wrong.argmax()]}; "
                f"labels must lie in 0 to {classes - 1} and differ from the blank, {blank}"
            )
        labels = np.full((batch, (longest // 8 + 1) * 8), blank, np.int32)
        labels[:, :longest][used] = values
        return cls(torch.from_numpy(labels), torch.from_numpy(sizes.copy()), torch.from_numpy(frames.copy()), blank)


def _check_layout(targets: NDArray[np.int64], sizes: NDArray[np.int64], longest: int) -> None:
    if targets.ndim == 1:
        if sizes.sum() != len(targets) or longest > len(targets):
            raise ValueError(f"target_lengths add up to {sizes.sum()}, but there are {len(targets)} targets")
    elif targets.ndim != 2 or len(targets) != len(sizes):
        raise ValueError(f"targets have the shape {targets.shape}; expected [{len(sizes)}, labels] or one dimension")
    elif longest > targets.shape[1]:
        raise ValueError(f"target_lengths[{sizes.argmax()}] is {longest}, but targets has {targets.shape[1]} columns")


def frames_needed(labels: Sequence[int]) -> int:
    """Equal neighbours need a blank between them."""
    return len(labels) + sum(left == right for left, right in zip(labels, labels[1:]))  # noqa: RUF007
